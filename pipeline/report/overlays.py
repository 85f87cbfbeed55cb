"""The map's rasters as images for the page, each with its legend."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from features.notes import Note
from pipeline.areas.tables import MASKED_LAND, UNOBSERVED_LAND
from pipeline.maps.legend import MASKED, OUTSIDE, UNOBSERVED, Legend, to_rgb
from pipeline.maps.rasters import CLASS_MAP, CLEAR_DAYS, CONFIDENCE, FAMILIAR, UNFAMILIAR, UNFAMILIARITY
from pipeline.report.glossary import term
from pipeline.report.wording import Words

# Classes' own colours keep away from white and black.
UNCLASSIFIED = {MASKED: (MASKED_LAND, "#f3efe4"), UNOBSERVED: (UNOBSERVED_LAND, "#17171c")}
RAMP = ("#f0f9b8", "#c0e6b5", "#73c8bd", "#2fa4c2", "#2167ac", "#1d2e83")


class Key(NamedTuple):
    """An entry of a legend, which stands for the values from `low` to `high`."""

    low: int
    high: int
    colour: str
    name: Words


CONFIDENCE_KEYS = (
    Key(1, 49, "#b2182b", "< 50%"),
    Key(50, 69, "#ef8a62", "50–69%"),
    Key(70, 89, "#fbe3c4", "70–89%"),
    Key(90, 100, "#4393c3", "90–100%"),
)
FAMILIARITY_KEYS = (
    Key(FAMILIAR, FAMILIAR, "#dfe8ea", Note("Like the training data", "与训练数据相似")),
    Key(UNFAMILIAR, UNFAMILIAR, "#c2185b", Note("Unlike the training data", "与训练数据不相似")),
)
OTHER_LAND_KEYS = (
    FAMILIARITY_KEYS[0]._replace(name=Note("Like some sample", "与某类样本相似")),
    FAMILIARITY_KEYS[1]._replace(name=Note("Unlike every sample", "与所有样本都不相似")),
)


@dataclass(frozen=True)
class MapOverlay:
    """A coloured raster as a data URL. No two `keys` share a colour, so a pixel's colour tells its key."""

    title: Note
    image: str
    keys: Sequence[Key]


def photograph(rgb: np.ndarray, lossless: bool = False) -> str:
    """uint8 RGB or grey pixels as a data URL."""
    image = Image.fromarray(rgb)
    return _data_url(image, "png") if lossless else _data_url(image, "jpeg", quality=80)


def _data_url(image: Image.Image, kind: str, **options: int) -> str:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _painted(title: Note, values: np.ndarray, keys: Sequence[Key], inside: np.ndarray | None = None) -> MapOverlay:
    entries, colours = np.zeros(256, np.uint8), ["#ffffff"]
    for entry, key in enumerate(keys, 1):
        entries[key.low : key.high + 1] = entry
        nearby = (f"#{int(key.colour[1:], 16) ^ nudge:06x}" for nudge in range(256))
        colours.append(next(colour for colour in nearby if colour not in colours[1:]))
    image = Image.fromarray(entries[values] if inside is None else entries[values] * inside)
    image.putpalette([byte for colour in colours for byte in to_rgb(colour)])
    keys = [key._replace(colour=colour) for key, colour in zip(keys, colours[1:], strict=True)]
    return MapOverlay(title, _data_url(image, "png", transparency=0, compress_level=4), keys)


def class_overlay(codes: np.ndarray, legend: Legend) -> MapOverlay:
    """Class codes in their legend's colours."""
    keys = [Key(code, code, legend.colours[code - 1], name) for name, code in legend.codes.items()]
    keys += [Key(c, c, colour, term(name)) for c, (name, colour) in UNCLASSIFIED.items() if (codes == c).any()]
    return _painted(Note("Classes", "分类结果"), codes, keys)


def map_overlays(rasters: Mapping[str, np.ndarray], legend: Legend, is_run: bool = False) -> dict[str, MapOverlay]:
    """An overlay for each of a run's rasters, with the classes first. In a run, unfamiliar land is its other land."""
    codes = rasters[CLASS_MAP.name]
    styles = {
        CONFIDENCE.name: (Note("Confidence", "置信度"), CONFIDENCE_KEYS),
        UNFAMILIARITY.name: (Note("Unfamiliar land", "模型陌生区域"), FAMILIARITY_KEYS),
        CLEAR_DAYS.name: (Note("Clear days", "晴空观测天数"), _day_keys(int(np.max(rasters.get(CLEAR_DAYS.name, 0))))),
    }
    if is_run:
        styles[UNFAMILIARITY.name] = Note("Other land", "样本以外的地类"), OTHER_LAND_KEYS
    return {CLASS_MAP.name: class_overlay(codes, legend)} | {
        name: _painted(title, rasters[name], keys, codes != OUTSIDE)
        for name, (title, keys) in styles.items()
        if name in rasters
    }


def _day_keys(most: int) -> list[Key]:
    keys = [Key(0, 0, UNCLASSIFIED[UNOBSERVED][1], Note("Never clear", "无晴空观测"))]
    groups = np.array_split(np.arange(1, most + 1), min(most, len(RAMP))) if most else []
    for days, shade in zip(groups, np.linspace(0, len(RAMP) - 1, len(groups)).round(), strict=True):
        low, high = int(days[0]), int(days[-1])
        span = str(low) if low == high else f"{low}–{high}"
        keys.append(Key(low, high, RAMP[int(shade)], Note(f"{span} day{'s' * (high > 1)}", f"{span} 天")))
    return keys
