"""Read the recipe's features at the samples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from features.errors import InputError
from features.notes import Note
from features.recipe import Recipe, dated
from pipeline.engines.base import Imagery, Sampled
from pipeline.inputs.labels import class_order
from pipeline.inputs.pixels import Located
from pipeline.inputs.rejections import rejections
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
    """The samples' features. `table` and `profile` have a row for each of `pixels`.

    Each row of the user's file is among `pixels` or in `rejected`.
    """

    pixels: pd.DataFrame
    table: TrainingTable
    profile: np.ndarray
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
    if len(classes) < 2:
        raise InputError(
            f"samples: a map needs two classes, and the usable samples have {len(classes)}. Of the others, "
            f"{len(unseen)} are under cloud or outside the scenes. Check --label, the dates and the samples' places."
        )
    values = sampled.values[seen]
    if not (finite := np.isfinite(values).all(axis=0)).all():
        raise InputError(f"features.formulas: {names[finite.argmin()]} overflows at some samples. Rewrite it.")
    labels = pd.Categorical(pixels["label"], classes).codes.astype(np.int64)
    everything = TrainingTable(tuple(names), classes, values, labels, pixels["group"].to_numpy(np.int64))
    profile = everything.columns(profile_layers(recipe)[1]).values
    notes = [*located.notes, *_cloud_notes(located, sampled)]
    return Extracted(pixels, everything.columns(recipe.features), profile, rejected, notes)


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
