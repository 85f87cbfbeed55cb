"""A series on Earth Engine: tiles mosaicked by day, days reduced by their median, and gaps filled along time."""

from collections.abc import Sequence

import ee

from features.earthengine.granules import Granule
from features.recipe import Period, Series


def _on_top(images: Sequence[ee.Image]) -> ee.Image:
    """Each pixel from the last image that has it."""
    return ee.ImageCollection(list(images)).mosaic()


def _days(granules: Sequence[Granule], series: Series, period: Period, bands: list[str]) -> list[ee.Image]:
    return [_on_top([granule.values(bands) for granule in tiles]) for tiles in series.days(period, granules)]


def clear_days(granules: Sequence[Granule], series: Series) -> ee.Image:
    """On how many days of the series each pixel was clear."""
    days = [day for period in series.periods for day in _days(granules, series, period, [series.sensor.key_band])]
    return ee.ImageCollection(days).count().unmask(0, False).toUint16().rename("clear_days")


def days_by_period(granules: Sequence[Granule], series: Series) -> list[ee.Image]:
    """On how many days of each period each pixel was clear."""
    by_period = [_days(granules, series, period, [series.sensor.key_band]) for period in series.periods]
    return [ee.ImageCollection(days).count().unmask(0, False) if days else ee.Image.constant(0) for days in by_period]


def filled_series(granules: Sequence[Granule], series: Series, bands: list[str]) -> dict[Period, ee.Image]:
    """Each period's float32 image of `bands`, masked only where no period is clear.

    All bands go through each step together, so the expression does not grow with their number.
    """
    seen = {
        period: ee.ImageCollection(days).median().toFloat()
        for period in series.periods
        if (days := _days(granules, series, period, bands))
    }
    origin = series.periods[0].middle
    times = {period: image.multiply(0).add(period.middle - origin).toFloat() for period, image in seen.items()}

    def nearest(periods: list[Period]) -> tuple[ee.Image, ee.Image]:
        return _on_top([seen[p] for p in periods]), _on_top([times[p] for p in periods]).toDouble()

    def filled(period: Period) -> ee.Image:
        before = [other for other in seen if other.middle < period.middle]
        after = [other for other in reversed(seen) if other.middle > period.middle]
        sides = [nearest(periods) for periods in (before, after) if periods]
        choices = [values for values, _ in sides]
        if before and after:
            (earlier, start), (later, end) = sides
            share = start.multiply(-1).add(period.middle - origin).divide(end.subtract(start))
            choices.append(later.toDouble().subtract(earlier).multiply(share).add(earlier).toFloat())
        if period in seen:
            choices.append(seen[period])
        return _on_top(choices or [ee.Image.constant([0] * len(bands)).toFloat().rename(bands).updateMask(0)])

    return {period: filled(period) for period in series.periods}
