"""Read the recipe's features at the samples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from classify.fields import join_fields
from classify.region import own_columns
from features.errors import InputError
from features.notes import Note
from features.recipe import Recipe, dated
from pipeline.config.schema import Config
from pipeline.engines.base import Imagery, Sampled
from pipeline.inputs.labels import class_order
from pipeline.inputs.pixels import Located
from pipeline.inputs.rejections import rejections
from pipeline.maps.geodesy import pixel_size
from pipeline.stages.datum_check import check_datum
from pipeline.training import TrainingTable

SELDOM_CLEAR = 2 / 3
UNSEEN = Note("it is under cloud or outside the scenes on every date", "各期均被云遮挡或不在影像范围内")


def pixel_indices(pixels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of located pixels."""
    return pixels["pixel_row"].to_numpy(np.int64), pixels["pixel_col"].to_numpy(np.int64)


def profile_layers(recipe: Recipe) -> tuple[str, list[str]]:
    """What the report plots through the season, and its layer in each period."""
    name = "NDVI" if dated("NDVI", recipe.periods[0]) in recipe.layers else recipe.sensor.key_band
    return name, [dated(name, period) for period in recipe.periods]


@dataclass(frozen=True, eq=False)
class Extracted:
    """The samples' features. `table`, `profile` and `clear` periods have a row for each of `pixels`.

    Each row of the user's file is among `pixels` or in `rejected`.
    """

    pixels: pd.DataFrame
    table: TrainingTable
    profile: np.ndarray
    clear: np.ndarray
    rejected: pd.DataFrame
    notes: list[Note]


def extract(imagery: Imagery, recipe: Recipe, located: Located) -> Extracted:
    """Read the features, drop the pixels that were never seen, and reject the samples that are left with none."""
    names = list(dict.fromkeys([*recipe.features, *profile_layers(recipe)[1]]))
    sampled = imagery.sample(recipe, names, *pixel_indices(located.pixels))
    seen = sampled.clear_days > 0
    pixels = located.pixels[seen].reset_index(drop=True)
    unseen = located.pixels[~located.pixels["row"].isin(pixels["row"])].drop_duplicates("row")
    rejected = pd.concat([located.rejected, rejections(unseen, UNSEEN)]).sort_values("row", ignore_index=True)
    classes = tuple(class_order(pixels["label"]))
    if len(classes) < fewest_classes(imagery.config):
        raise InputError(
            f"samples: a map needs two classes, and the usable samples have {len(classes)}. Of the others, "
            f"{len(unseen)} are under cloud or outside the scenes. Check --label, the dates and the samples' places."
        )
    values = sampled.values[seen]
    if not (finite := np.isfinite(values).all(axis=0)).all():
        raise InputError(f"features.formulas: {names[finite.argmin()]} overflows at some samples. Rewrite it.")
    labels = pd.Categorical(pixels["label"], classes).codes.astype(np.int64)
    groups, joining = _with_fields_joined(imagery, recipe, pixels, labels, values)
    pixels = pixels.assign(group=groups)
    everything = TrainingTable(tuple(names), classes, values, labels, pixels["group"].to_numpy(np.int64))
    profile = everything.columns(profile_layers(recipe)[1]).values
    notes = [*located.notes, *joining, *_cloud_notes(located, sampled)]
    notes += check_datum(imagery, recipe, located.datum, pixels, everything)
    return Extracted(pixels, everything.columns(recipe.features), profile, sampled.clear[seen], rejected, notes)


def fewest_classes(config: Config) -> int:
    """How many classes the samples need. One will do where the rest of the region can be found as other land."""
    return 1 if config.map.fit_to_region else 2


def _with_fields_joined(
    imagery: Imagery, recipe: Recipe, pixels: pd.DataFrame, labels: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, list[Note]]:
    """Each pixel's field, where points that name none are joined if they look like one, and a note on that."""
    given, loose = pixels["group"].to_numpy(np.int64), pixels.groupby("group")["loose"].transform("all").to_numpy()
    metres, groups = np.c_[pixel_indices(pixels)] * pixel_size(imagery.grid), given.copy()
    groups[loose] = join_fields(metres[loose], labels[loose], values[loose][:, own_columns(recipe)], given[loose])
    before, after = len(np.unique(given[loose])), len(np.unique(groups[loose]))
    if before == after:
        return given, []
    en = f"{before:,} points name no field, and by their places and looks they lie in {after:,}."
    zh = f"{before:,} 个样点未注明地块，按位置和光谱判断分属 {after:,} 个地块。"
    if imagery.config.map.fit_to_region:
        return groups, [
            Note(f"{en} Each of those stays on one side of a split.", f"{zh}同一地块不会被拆分到训练和检验两侧。")
        ]
    en += " Without map.fit_to_region each is taken for a field, which flatters the accuracy. Add a field_id column."
    return given, [Note(en, f"{zh}关闭 map.fit_to_region 时每个样点视为一个地块，精度会偏高。请添加 field_id 列。")]


def _cloud_notes(located: Located, sampled: Sampled) -> list[Note]:
    """Notes on classes that were seldom clear. Withheld samples share that cloud, so the accuracy does not show it."""
    most_days = pd.Series(sampled.clear_days).groupby(located.pixels["label"].to_numpy()).max()
    usual = np.median(sampled.clear_days)
    return [
        Note(
            f"No sample of {name} was clear on more than {days} of the usual {usual:g} days, so its clear fields may "
            "be missed. Add samples of it elsewhere, or other dates.",
            f"{name} 的样本最多只有 {days} 天无云（通常为 {usual:g} 天），无云的地块可能被漏分。"
            "请补充别处的样本或其他日期。",
        )
        if days
        else Note(
            f"Every sample of {name} is under cloud or outside the scenes, so that class is mapped as the others.",
            f"{name} 的样本均被云遮挡或不在影像范围内，该类被分入了其他类别。",
        )
        for name, days in most_days[most_days <= SELDOM_CLEAR * usual].items()
    ]
