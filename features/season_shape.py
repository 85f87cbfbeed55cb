"""Features of a season's shape, which hold when a crop is sown a little earlier or later than the samples were."""

from itertools import pairwise

from features.formula import sum_of
from features.indices import indices_for
from features.recipe import Formula, Series, dated


def shape_formulas(series: Series) -> list[Formula]:
    """The formulas of the season's shape that the sensor's bands allow, each after those that it uses."""
    periods, indices = series.periods, indices_for(series.sensor)
    if len(periods) < 2 or "NDVI" not in indices:
        return []

    def each(name: str) -> str:
        return ", ".join(dated(name, period) for period in periods)

    at_peak = [f"({dated('NDVI', period)} == NDVI_max)" for period in periods]
    days = [f"{peak} * {period.middle - periods[0].middle}" for peak, period in zip(at_peak, periods, strict=True)]
    expressions = {
        "NDVI_max": f"max({each('NDVI')})",
        "NDVI_amplitude": f"NDVI_max - min({each('NDVI')})",
        "NDVI_peak_day": f"{sum_of(days)} / {sum_of(at_peak)}",
        **{dated("NDVI_change", b): f"{dated('NDVI', b)} - {dated('NDVI', a)}" for a, b in pairwise(periods)},
    }
    if "NDYI" in indices:
        # Yellow over a full canopy is rapeseed in flower. Yellow without one is soil or stubble.
        blooms = (f"{dated('NDYI', period)} * {dated('NDVI', period)}" for period in periods)
        expressions["flowering"] = f"max({', '.join(blooms)})"
    return [Formula(name, expression) for name, expression in expressions.items()]
