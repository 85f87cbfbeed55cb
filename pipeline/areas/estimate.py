"""The result of estimating areas, and the checks that points and squares share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from features.notes import Note
from pipeline.areas.notes import NoEstimate, naming
from pipeline.areas.tables import mapped_hectares
from pipeline.maps.legend import Legend

FEWEST_UNITS = 20
FEW_FOR_A_CLASS = 10
# How far the map's classified land may reach beyond the land that was sampled.
COVERAGE_NOTED, COVERAGE_REFUSED = 0.001, 0.05


@dataclass(frozen=True)
class MapView:
    """All that estimation needs of a map, which may therefore be on a server.

    `tally` is m² by zone and code. `codes_at(lon, lat)` gives the code under each point. `file_codes` turns the values
    in the map's file into the legend's codes, where they differ.
    """

    legend: Legend
    tally: np.ndarray
    codes_at: Callable[[np.ndarray, np.ndarray], np.ndarray]
    file_codes: Mapping[int, int] | None = None

    @property
    def mapped_ha(self) -> pd.Series:
        """Each class's mapped area."""
        return mapped_hectares(self.tally, self.legend)

    @property
    def names_by_value(self) -> dict[int, str]:
        """The class that each value in the map's file stands for."""
        names = dict(enumerate(self.legend.names, 1))
        return (
            {value: names[code] for value, code in self.file_codes.items() if code in names}
            if self.file_codes
            else names
        )

    def classes_at(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """The class name under each point, or None where the land is outside, masked or unobserved."""
        names = np.full(256, None, object)
        names[self.legend.columns] = self.legend.names
        return names[np.asarray(self.codes_at(lon, lat), np.uint8)]


@dataclass(frozen=True)
class Estimate:
    """Areas estimated from a probability sample.

    `method` is a key of `notes.METHODS`. `table` is in hectares, laid out as `classify.estimate_area` returns it.
    `counts` holds points by map class (rows) and reference class (columns), and is None for squares. `used` counts
    points or squares. `unused` has the `row`, `id`, `label` and `reason` of the file's other rows.
    """

    method: str
    table: pd.DataFrame
    counts: pd.DataFrame | None
    used: int
    unused: pd.DataFrame
    notes: tuple[Note, ...]


def unused_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a `reason`, for `Estimate.unused`."""
    return rows.loc[rows["reason"] != "", ["id", "label", "reason"]].rename_axis("row").reset_index()


def check_size(used: int) -> None:
    """Raise when the sample is too small for a normal interval to mean anything."""
    if used < FEWEST_UNITS:
        raise NoEstimate(
            f"Only {used} labelled samples lie on the map's classified land, and an interval needs {FEWEST_UNITS}.",
            f"位于已分类土地上的有效样本只有 {used} 个，计算置信区间至少需要 {FEWEST_UNITS} 个。",
        )


def check_response(answered: np.ndarray) -> list[Note]:
    """Account for planned units with no usable label. `answered` is a mask in the design's order.

    That order is random, so stopping early does no harm. Picking and choosing does.
    """
    planned, used = len(answered), int(answered.sum())
    check_size(used)
    skipped = int(np.flatnonzero(answered)[-1]) + 1 - used
    if skipped > used:
        raise NoEstimate(
            f"Only {used:,} of {planned:,} planned samples have a usable label, and most were skipped, so the rest "
            "are no longer a random sample. Label more, in the order of their ids.",
            f"计划的 {planned:,} 个样本中只有 {used:,} 个有效，多数被跳过，其余样本已不是随机样本。"
            "请按编号顺序补充调查。",
        )
    missing = Note(
        f"{planned - used:,} of {planned:,} planned samples have no usable label. The estimate assumes that they are "
        "like the others; if they were missed because of what is there, it is biased.",
        f"计划的 {planned:,} 个样本中有 {planned - used:,} 个没有有效类别。估计假定它们与其余样本相似；"
        "若缺失与地物类别有关，结果将有偏差。",
    )
    return [missing] if used < planned else []


def check_coverage(classified_ha: float, sampled_ha: float, doubt_ha: float = 0.0) -> list[Note]:
    """Compare the map's classified land with the land that the sample stands for, which is known to ± `doubt_ha`."""
    gap = (abs(classified_ha - sampled_ha) - doubt_ha) / classified_ha
    en = f"The sample stands for {sampled_ha:,.0f} ha, and this map classifies {classified_ha:,.0f} ha."
    zh = f"样本代表的面积为 {sampled_ha:,.0f} 公顷，而本图已分类面积为 {classified_ha:,.0f} 公顷。"
    if gap > COVERAGE_REFUSED:
        raise NoEstimate(
            f"{en} Draw a sample from this map with cropmap plan.", f"{zh}请用 cropmap plan 对本图重新抽样。"
        )
    note = Note(f"{en} The estimates are for the sampled land.", f"{zh}估计值仅针对抽样范围。")
    return [note] if gap > COVERAGE_NOTED else []


def rough_intervals(table: pd.DataFrame) -> list[Note]:
    """Name the classes whose interval rests on too little to be taken at its word."""
    rare = table.index[table["samples"] < FEW_FOR_A_CLASS]
    return naming(
        rare,
        f"Under {FEW_FOR_A_CLASS} samples found these classes, so their intervals are rough",
        f"以下类别的样本少于 {FEW_FOR_A_CLASS} 个，其置信区间仅供参考",
    ) + naming(
        table.index[table["se"] <= 1e-6 * table["area"]].difference(rare, sort=False),
        "The sample met no error in these classes, so their intervals have no width, though errors too rare for it "
        "to meet may exist",
        "样本未发现以下类别的误差，因此区间宽度为零，但仍可能存在样本未能发现的少量误差",
    )
