"""Treat a table's BAND_date columns as a time series: fill its gaps and derive features, as for imagery."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from features.builder import FeatureSettings, build_recipe
from features.local.evaluator import Evaluator
from features.recipe import Period, Recipe, Series, dated
from features.sensors import LANDSAT, SENTINEL_1, SENTINEL_2, Sensor

_COLUMN = re.compile(r"([A-Za-z][A-Za-z0-9]*)_(\d{4}-?\d\d-?\d\d|\d{4}-?\d\d|\d{4})")
_ANY_LEAP_YEAR = 2000


@dataclass(frozen=True)
class TableRecipe:
    """A recipe whose composites are a table's columns.

    `columns` and `scales` give the table's column and divisor for each of the recipe's composites.

    `others` gives the median of every other column, which fills its gaps.
    """

    recipe: Recipe | None
    columns: dict[str, str]
    scales: dict[str, float]
    others: dict[str, float]

    @classmethod
    def fit(cls, table: pd.DataFrame, settings: FeatureSettings) -> "TableRecipe":
        """The recipe for a table's columns. `table` holds numbers, with NaN for gaps."""
        series, columns = _find_series(list(table.columns))
        medians = table.median().fillna(0.0)
        scales = _scales(columns, medians)
        recipe = None
        if series:
            # A table has no neighbouring pixels. It may already hold indices, and then its own are kept.
            recipe = build_recipe(series, settings.model_copy(update={"textures": ()}))
            absent = {layer.name for layer in recipe.composites} - set(columns)
            held = set(table.columns) - set(columns.values())
            recipe = replace(
                recipe,
                features=tuple(name for name in recipe.features if name not in absent | held),
                medians={name: float(medians[column]) / scales[name] for name, column in columns.items()},
            )
        return cls(recipe, columns, scales, medians.drop(list(columns.values())).to_dict())

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        """Float32 features with no gaps."""
        others = table[list(self.others)].fillna(self.others).astype(np.float32)
        if self.recipe is None:
            return others
        observations = _TableObservations(table, self)
        values = Evaluator(self.recipe, self.recipe.features).evaluate(observations)[:, 0]
        names = [self.columns.get(name, name) for name in self.recipe.features]
        return pd.concat([pd.DataFrame(values.T, table.index, names), others], axis=1)


class _TableObservations:
    def __init__(self, table: pd.DataFrame, layout: TableRecipe) -> None:
        self.shape = (1, len(table))
        self.table, self.layout = table, layout

    def composite(self, series: Series, period: Period, into: Mapping[str, np.ndarray]) -> None:
        for band, values in into.items():
            name = dated(band, period)
            if name in self.layout.columns:
                values[:] = self.table[self.layout.columns[name]].to_numpy() / self.layout.scales[name]
            else:
                values[:] = np.nan


def _scales(columns: dict[str, str], medians: pd.Series) -> dict[str, float]:
    """Each column's divisor. Reflectance is often stored times 10,000, and EVI needs it from 0 to 1."""
    optical = [name for name in columns if not name.startswith(SENTINEL_1.bands)]
    stored_whole = medians[[columns[name] for name in optical]].median() > 10
    return {name: 10_000.0 if stored_whole and name in optical else 1.0 for name in columns}


def _find_series(names: list[str]) -> tuple[list[Series], dict[str, str]]:
    stamped = [(name, _band_name(match[1]), match[2]) for name in names if (match := _COLUMN.fullmatch(name))]
    series: list[Series] = []
    columns: dict[str, str] = {}
    for sensor in (replace(SENTINEL_2, bands=(*SENTINEL_2.bands, "B1", "B9", "B10")), LANDSAT, SENTINEL_1):
        own = {(band, stamp.replace("-", "")): name for name, band, stamp in stamped if band in sensor.bands}
        periods = _periods(list(dict.fromkeys(stamp for _, stamp in own)))
        if periods:
            bands = tuple(band for band in sensor.bands if any(band == present for present, _ in own))
            series.append(Series(Sensor(sensor.name, bands, sensor.radar), periods))
            columns |= {f"{band}_{stamp}": name for (band, stamp), name in own.items()}
    return series, columns


def _band_name(text: str) -> str:
    upper = re.sub(r"^B0", "B", text.upper())
    return text.lower() if text.lower() in LANDSAT.bands else upper


def _periods(stamps: list[str]) -> tuple[Period, ...]:
    """The periods that columns' date stamps name.

    Empty unless every stamp is YYYYMMDD, YYYYMM or MMDD. The last kind is taken in the columns' order.
    """
    periods: list[Period] = []
    try:
        for stamp in stamps:
            if len(stamp) == 4:
                day = date(_ANY_LEAP_YEAR, int(stamp[:2]), int(stamp[2:]))
                while periods and day < periods[-1].start:
                    day = date.fromordinal(day.toordinal() + 365)
            else:
                day = date(int(stamp[:4]), int(stamp[4:6]), int(stamp[6:] or 15))
            periods.append(Period(stamp, day, day))
    except ValueError:
        return ()
    return tuple(sorted(periods, key=lambda period: period.start))
