"""Find the pairs of columns in a table that hold coordinates."""

import re
from typing import NamedTuple

import pandas as pd

from pipeline.inputs import columns
from pipeline.inputs.columns import columns_named, name_key
from pipeline.inputs.crsnames import ANY_DATUM, system_named
from pipeline.inputs.labels import label_key

DEGREE_NAMES = columns.LONGITUDE_NAMES, columns.LATITUDE_NAMES
GRID_NAMES = columns.X_NAMES, columns.Y_NAMES
QUALIFIERS = re.compile(r"gps|decimal|degrees?|deg|dms|dd|centroid|cent(er|re)")
LONGITUDE_WORD = re.compile(r"longitude|经度|(?<![a-z])(?:long?|lng)(?![a-z])")
LATITUDE_WORD = re.compile(r"latitude|纬度|(?<![a-z])lat(?![a-z])")
# Where the phone was when a form was opened, which may be the office.
RECORDED_UNASKED = re.compile(r"start\W?_?geopoint|background\W?_?geopoint|^_geolocation")


class Pair(NamedTuple):
    """The columns of longitudes or eastings, and of latitudes or northings."""

    x: str
    y: str

    @property
    def system(self) -> str | None:
        """The coordinate system that the headers name."""
        return system_named(self.x, nicknames=True) or system_named(self.y, nicknames=True)


def usual_columns(table: pd.DataFrame, names: tuple[str, ...]) -> list[str]:
    """The filled columns that have one of `names`, or else one with a datum or a word such as "decimal"."""
    qualified = [name for name in table if name_key(name) in names or _without_qualifiers(name) in names]
    found = [name for name in qualified if system_named(name, nicknames=True)]
    plain = [name for name in columns_named(table, names) if name not in found]
    found += plain or [name for name in qualified if name not in found]
    return [name for name in found if table[name].notna().any()]


def _without_qualifiers(name: str) -> str:
    return QUALIFIERS.sub("", name_key(ANY_DATUM.sub("", label_key(name))))


def question_pairs(table: pd.DataFrame) -> list[Pair]:
    """Filled pairs named after one question, as Kobo's `_plot_latitude`, ODK's `plot-Latitude` or `样点纬度`."""

    def by_question(word: re.Pattern[str]) -> dict[str, str]:
        spaced = {name: label_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) for name in table}
        return {word.sub("*", text): name for name, text in spaced.items() if word.search(text)}

    xs, ys = by_question(LONGITUDE_WORD), by_question(LATITUDE_WORD)
    return [Pair(x, ys[question]) for question, x in xs.items() if question in ys and table[x].notna().any()]


def is_asked_for(name: str) -> bool:
    """Whether a column answers a question, and is not one that a survey app fills by itself."""
    return not RECORDED_UNASKED.search(label_key(name))
