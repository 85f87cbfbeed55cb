"""Turn a tally into the tables of areas by class and by zone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.csvfile import write_csv
from pipeline.maps.geodesy import M2_PER_HA
from pipeline.maps.legend import MASKED, UNOBSERVED, Legend
from pipeline.results import LikelyArea

UNITS_PER_HA = {"ha": 1.0, "km2": 0.01, "mu": 15.0}
NO_ZONE, MASKED_LAND, UNOBSERVED_LAND = "(no zone)", "(masked)", "(unobserved)"
DECIMALS = 6


@dataclass(frozen=True)
class AreaTables:
    """Areas of one map. Class areas + `masked_ha` + `unobserved_ha` = `region_ha`.

    `classes` is areas.csv. It has `class` and `mapped_ha`, `_km2` and `_mu`. With an estimate it also has
    `estimated_ha`, `_km2` and `_mu`, `se_ha`, `ci95_ha` (a half-width), `ci95_low_ha`, `ci95_high_ha`, `cv`, `samples`
    and whatever measures of accuracy the estimator gave. Without one, a run's has `likely_low_ha`, `likely_high_ha`
    and `too_weak`.

    `zones` holds mapped hectares, with a row for each zone and a column for each class. It adds up to the region, so
    it has a `NO_ZONE` row and `MASKED_LAND` and `UNOBSERVED_LAND` columns where there is such land.
    """

    classes: pd.DataFrame
    zones: pd.DataFrame | None
    region_ha: float
    masked_ha: float
    unobserved_ha: float

    @property
    def is_estimated(self) -> bool:
        """Whether there are estimates with intervals, and not only mapped areas."""
        return "estimated_ha" in self.classes


def mapped_hectares(tally: np.ndarray, legend: Legend) -> pd.Series:
    """Each class's mapped area, over all rows of `tally`."""
    return pd.Series(tally[:, legend.columns].sum(axis=0) / M2_PER_HA, pd.Index(legend.names, name="class"))


def area_tables(
    tally: np.ndarray,
    legend: Legend,
    estimates: pd.DataFrame | None = None,
    zone_names: Sequence[str] = (),
    likely: Mapping[str, LikelyArea] | None = None,
) -> AreaTables:
    """The tables for a tally of m², shaped (zones + 1, 256), and any `estimates` in hectares from `classify`."""
    mapped = mapped_hectares(tally, legend)
    if estimates is not None:
        mapped = mapped.reindex(mapped.index.union(estimates.index, sort=False), fill_value=0)
    classes = _in_units("mapped", mapped)
    if estimates is not None:
        area, margin = estimates["area"], estimates["area_ci95"]
        interval = {
            "se_ha": estimates["se"],
            "ci95_ha": margin,
            "ci95_low_ha": (area - margin).clip(lower=0),
            "ci95_high_ha": area + margin,
        }
        rest = estimates.drop(columns=["area", "se", "area_ci95", "mapped_area"], errors="ignore")
        classes = classes.join([_in_units("estimated", area).assign(**interval), rest.astype({"samples": "Int64"})])
    elif likely:
        ranges = [(likely[name].low_ha, likely[name].high_ha, likely[name].weak) for name in legend.names]
        classes = classes.join(pd.DataFrame(ranges, classes.index, ["likely_low_ha", "likely_high_ha", "too_weak"]))
    masked, unobserved = tally[:, [MASKED, UNOBSERVED]].sum(axis=0) / M2_PER_HA
    return AreaTables(
        classes.rename_axis("class").reset_index(),
        _zone_table(tally, legend, zone_names) if len(zone_names) else None,
        float(mapped.sum() + masked + unobserved),
        float(masked),
        float(unobserved),
    )


def write_tables(tables: AreaTables, folder: Path, marks: Mapping[str, bool]) -> None:
    """Write areas.csv and any zones.csv, which has a row for each zone and class. `marks` become last columns."""
    write_csv(tables.classes.round(DECIMALS).assign(**marks), folder / "areas.csv")
    if tables.zones is not None:
        zones = _in_units("mapped", tables.zones.stack()).round(DECIMALS).reset_index()
        write_csv(zones.assign(**marks), folder / "zones.csv")


def _in_units(kind: str, hectares: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({f"{kind}_{unit}": hectares * factor for unit, factor in UNITS_PER_HA.items()})


def _zone_table(tally: np.ndarray, legend: Legend, names: Sequence[str]) -> pd.DataFrame:
    unclassified = {MASKED_LAND: MASKED, UNOBSERVED_LAND: UNOBSERVED}
    codes = legend.codes | {name: code for name, code in unclassified.items() if tally[:, code].any()}
    table = pd.DataFrame(
        np.roll(tally[:, list(codes.values())], -1, axis=0) / M2_PER_HA,
        pd.Index([*names, NO_ZONE], name="zone"),
        pd.Index(list(codes), name="class"),
    )
    return table if table.iloc[-1].any() else table.iloc[:-1]
