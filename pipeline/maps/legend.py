"""A map's classes, with their codes and colours."""

import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from features.errors import InputError
from features.limits import MAX_CLASSES, refuse_past

OUTSIDE = 0
MASKED = 254
UNOBSERVED = 255
OTHER_COLOUR = "#bdbdbd"

# The first pattern that a name matches wins, so "winter fallow" and "油菜花" come before broader words.
FITTING_COLOURS = (
    (r"\b(others?|non.?crops?)\b|其他|其它|非作物", OTHER_COLOUR),
    (r"fallow|休耕|闲田|冬闲", "#c9b08a"),
    (r"\b(rape|rapeseed|canola|colza)\b|油菜", "#f5dc1e"),
    (r"\bwheat\b|小麦", "#4daf4a"),
    (r"barley|大麦|青稞", "#a6761d"),
    (r"\b(maize|corn)\b|玉米", "#ff8c1a"),
    (r"\b(rice|paddy)\b|稻|水田", "#35c4c4"),
    (r"\bsoy|大豆", "#8c6bb1"),
    (r"cotton|棉", "#f4b6d2"),
    (r"\b(vineyards?|vines?|grapes?)\b|葡萄", "#7a1f6b"),
    (r"\b(water|rivers?|lakes?|ponds?)\b|水体|水域|水面|^水$|河|湖|塘", "#2b6fd6"),
    (r"\b(forests?|woods?|woodland|trees?)\b|林", "#14532d"),
    (r"grass|meadow|pasture|草", "#b8e186"),
    (r"\broads?\b|路", "#4d4d4d"),
    (r"built|building|urban|residential|artificial|settlement|建筑|建设|居民|城镇", "#d7301f"),
    (r"\b(bare|soil|barren)\b|裸", "#8c5a3c"),
)


def to_rgb(colour: str) -> tuple[int, ...]:
    """The three bytes of "#rrggbb"."""
    return tuple(bytes.fromhex(colour[1:]))


def _spread_colours(taken: list[str], count: int) -> list[str]:
    """Choose each colour as far as it can be from those before it, and from black and white."""
    candidates = np.array(list(itertools.product(range(40, 241, 25), repeat=3)))
    sensitivity = np.array([3, 4, 2])
    distance = np.full(len(candidates), np.inf)
    fixed = [to_rgb(colour) for colour in ("#000000", "#ffffff", *taken)]
    chosen = []
    for step in range(len(fixed) + count):
        rgb = fixed[step] if step < len(fixed) else candidates[distance.argmax()]
        distance = np.minimum(distance, (candidates - rgb) ** 2 @ sensitivity)
        chosen.append("#{:02x}{:02x}{:02x}".format(*rgb))
    return chosen[len(fixed) :]


@dataclass(frozen=True)
class Legend:
    """Class names and their "#rrggbb" colours. The first class has code 1, the next 2, and so on."""

    names: tuple[str, ...]
    colours: tuple[str, ...]

    @classmethod
    def for_classes(cls, names: Iterable[object], colours: Mapping[str, str] | None = None) -> "Legend":
        """A legend in the order given. A class that `colours` does not name gets a fitting or a distinct colour."""
        classes = tuple(dict.fromkeys(str(name) for name in names))
        remedy = "Merge the rare ones with classes.rename."
        refuse_past(MAX_CLASSES, len(classes), "classes on the map, counting any for other land", remedy)
        chosen = {name: colour.lower() for name, colour in (colours or {}).items() if name in classes}
        for name, colour in chosen.items():
            if not re.fullmatch("#[0-9a-f]{6}", colour):
                raise InputError(f"The colour of {name!r} is {colour!r}. Write it like '#4daf4a'.")
        for name in classes:
            words = name.casefold().replace("_", " ")
            fitting = next((colour for pattern, colour in FITTING_COLOURS if re.search(pattern, words)), None)
            if fitting and fitting not in chosen.values():
                chosen.setdefault(name, fitting)
        rest = [name for name in classes if name not in chosen]
        chosen.update(zip(rest, _spread_colours(list(chosen.values()), len(rest)), strict=True))
        return cls(classes, tuple(chosen[name] for name in classes))

    @property
    def codes(self) -> dict[str, int]:
        """Class name → code."""
        return {name: code for code, name in enumerate(self.names, 1)}

    @property
    def columns(self) -> slice:
        """Where the classes lie along an axis that is indexed by code."""
        return slice(1, len(self.names) + 1)
