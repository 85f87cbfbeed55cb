"""Sorting the bands of one file into dates, by what they are called."""

import re
from collections import Counter
from collections.abc import Iterable

from features.scenes import names
from features.scenes.stack import mask_rules
from features.sensors.definition import plain

# Earth Engine's reducers, in the order in which they stand for a period when a file holds several.
REDUCERS = ("median", "p50", "mean", "mode", "first", "last", "max", "min")
_REDUCER = re.compile(rf"(?<![a-z0-9])({'|'.join(REDUCERS)}|p\d\d?)(?![a-z0-9])", re.IGNORECASE)

Group = tuple[str, dict[str, int]]
"""What the names of one date's bands have in common, and each band's index in the file."""


def parse(text: str | None) -> tuple[str, str | None]:
    """A band's description as (the rest of it, its band): B4_1 gives ("1", "B4")."""
    if not text or names.is_side_layer(text):
        return "", None
    if band := names.band_name(text) or names.MASK_ALIASES.get(plain(text)):
        return text.partition("(")[2] if names.time_in(text) else "", band
    if alias := re.search(r"(?i)(?<![a-z])(data_?mask|clm|cloud_?mask)(?![a-z])", text):
        return (text[: alias.start()] + text[alias.end() :]).strip("_-. "), names.MASK_ALIASES[plain(alias[1])]
    return names.split_band(text)


def _reducer_rank(rest: str) -> int:
    reducer = _REDUCER.search(rest)
    if not reducer:
        return -1
    return REDUCERS.index(reducer[1].lower()) if reducer[1].lower() in REDUCERS else len(REDUCERS)


def _may_be_a_date(label: str) -> bool:
    return not label or label.isdigit() or bool(names.time_in(label) or names.month_in(label))


def group_by_date(parsed: Iterable[tuple[str, str | None]]) -> list[Group]:
    """The dates in a file, in its order, from the (rest, band) of each of its bands.

    Bands belong together when the rest of their names is the same, apart from a reducer. A name that comes again
    starts another date.
    """
    named = [(index, rest, band) for index, (rest, band) in enumerate(parsed, 1) if band]
    labels = {rest: _REDUCER.sub("", rest).strip("_-. ") for _, rest, _ in named}
    if any(not labels[rest] and band not in mask_rules() for _, rest, band in named):
        # Beside plain names, B8_contrast or ratio_B8_B4 is something made from a band.
        named = [(index, rest, band) for index, rest, band in named if _may_be_a_date(labels[rest])]
    days = {time.date() for label in labels.values() if (time := names.time_in(label))}
    if len({band for _, _, band in named}) == len(named) and len(days) < 2:
        label = max((labels[rest] for _, rest, _ in named), key=lambda label: bool(names.time_in(label)), default="")
        return [(label, {band: index for index, _, band in named})] if named else []
    met: Counter[tuple[str, str]] = Counter()
    groups: dict[tuple[str, int], dict[str, tuple[int, int]]] = {}
    for index, rest, band in named:
        group, claim = groups.setdefault((labels[rest], met[rest, band]), {}), (_reducer_rank(rest), index)
        group[band] = min(group.get(band, claim), claim)
        met[rest, band] += 1
    return [(label, {band: index for band, (_, index) in group.items()}) for (label, _), group in groups.items()]
