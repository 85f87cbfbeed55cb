"""Ask the imagery whether samples in China are in another datum than the one that they were read in.

GCJ-02 and BD-09 lie some hundred metres from WGS 84, and nothing in the numbers shows it. But samples in the wrong
place hardly tell their classes apart, and in the right place they do.
"""

import numpy as np
import pandas as pd

from classify.region import own_columns
from features.errors import InputError
from features.notes import Note
from features.projection import transformer
from features.recipe import Recipe
from pipeline.engines.base import Imagery
from pipeline.inputs.china import in_china, other_readings
from pipeline.inputs.crs import WGS84
from pipeline.maps.geodesy import pixel_size
from pipeline.stages.separation import FEWEST_PATCHES, Comparison, compare_places, separation
from pipeline.training import TrainingTable

MOST_POINTS = 400
MOST_LAYERS = 16
# Of one class, one point is taken from each square of this side.
SPACING_METRES = 75.0
# Classes that separate this well are in the right place, and no more imagery is read.
WELL_SEPARATED = 0.35


def check_datum(
    imagery: Imagery, recipe: Recipe, datum: str | None, pixels: pd.DataFrame, table: TrainingTable
) -> list[Note]:
    """Raise if the classes separate clearly better in another datum. `table` has a row for each of `pixels`.

    Weaker evidence gives a note. So does any evidence against the user's own setting, which is never overruled.
    """
    places = np.column_stack(transformer(imagery.grid.crs, WGS84).transform(pixels["x"], pixels["y"]))
    if datum is None or len(table.classes) < 2 or not in_china(places).all():
        return []
    metres = pixels[["pixel_row", "pixel_col"]].to_numpy() * pixel_size(imagery.grid)
    chosen = _spread_points(metres, table, imagery.config.seed)
    table, metres = table.rows(chosen).columns(_few_layers(recipe)), metres[chosen]
    if len(chosen) < FEWEST_PATCHES or not table.features:
        return []
    if separation(table.values, table.labels, metres).mean() >= WELL_SEPARATED:
        return []
    likely = {}
    for other, values in _layers_at(imagery, recipe, table.features, other_readings(places[chosen], datum)).items():
        seen = np.isfinite(values).all(axis=1)
        comparison = compare_places(table.values[seen], values[seen], table.labels[seen], metres[seen])
        if comparison.is_likely:
            likely[other] = comparison
    if not likely:
        return []
    best = max(likely, key=lambda other: likely[other].moved)
    finding = _finding(datum, best, likely[best])
    if likely[best].is_clear and not imagery.config.sample_file.crs:
        raise InputError(f'samples: {finding} If they really are in {datum}, set it to "{datum}".')
    return [finding]


def _spread_points(metres: np.ndarray, table: TrainingTable, seed: int) -> np.ndarray:
    """The positions of a bounded number of pixels, each in the middle of its field."""
    middles = pd.DataFrame(metres).groupby(table.groups).transform("mean").to_numpy()
    central = np.argsort(np.hypot(*(metres - middles).T), kind="stable")
    chosen = central[np.unique(np.c_[table.groups, table.labels][central], axis=0, return_index=True)[1]]
    squares = np.c_[metres // SPACING_METRES, table.labels][chosen]
    chosen = chosen[np.unique(squares, axis=0, return_index=True)[1]]
    return np.random.default_rng(seed).permutation(chosen)[:MOST_POINTS]


def _few_layers(recipe: Recipe) -> list[str]:
    """Some features of the pixel alone. They are drawn, since every nth could be one band on each date."""
    drawn = np.random.default_rng(0).permutation(own_columns(recipe))[:MOST_LAYERS]
    return [recipe.features[column] for column in sorted(drawn)]


def _layers_at(
    imagery: Imagery, recipe: Recipe, names: tuple[str, ...], places: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The layers at each set of longitudes and latitudes, NaN where unseen. One call, as each costs a pass."""
    grid = imagery.grid
    x, y = transformer(WGS84, grid.crs).transform(*np.concatenate(list(places.values())).T)
    columns, rows = np.floor(~grid.transform @ (x, y)).astype(np.int64)
    inside = (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
    values = np.full((len(rows), len(names)), np.nan, np.float32)
    if inside.any():
        sampled = imagery.sample(recipe, names, rows[inside], columns[inside])
        values[inside] = np.where(sampled.clear_days[:, None] > 0, sampled.values, np.nan)
    return dict(zip(places, np.split(values, len(places)), strict=True))


def _finding(datum: str, other: str, comparison: Comparison) -> Note:
    before, after = f"{comparison.in_place:.2f}", f"{comparison.moved:.2f}"
    return Note(
        f"The coordinates were read as {datum}, but look like {other}, which lies some hundred metres away. In the "
        f"imagery the classes separate by {before} as read and by {after} as {other}, where 0 is chance and 1 is "
        f'perfect. Amap and Tencent maps give GCJ-02, and Baidu BD-09. Set sample_file.crs = "{other}".',
        f"样本坐标按 {datum} 读取，但更像是相差数百米的 {other}：影像上的类别可分性现为 {before}，按 {other} 则为 "
        f"{after}（0 为随机，1 为完全可分）。高德、腾讯地图为 GCJ-02，百度地图为 BD-09。"
        f'请设置 sample_file.crs = "{other}"。',
    )
