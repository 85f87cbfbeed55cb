"""Words in both languages, and figures as text.

A page is given `Note`s, which show in the reader's language, and plain strings, which show in both. All are escaped.
"""

import math

from markupsafe import Markup, escape

from features.notes import Language, Note

Words = str | Note
NO_FIGURE = "–"


def say(en: str, zh: str, /, **values: object) -> Note:
    """Fill each wording's {fields}. Users' text belongs in `values`, where braces mean nothing.

    >>> say("{n:,} ha of {crop}", "{crop} {n:,} 公顷", n=1200, crop=Note("wheat", "小麦")).zh
    '小麦 1,200 公顷'
    """

    def filled(wording: str, language: Language) -> str:
        return wording.format_map({k: v.text(language) if isinstance(v, Note) else v for k, v in values.items()})

    return Note(filled(en, "en"), filled(zh, "zh"))


def counted(count: int, one: str, many: str, zh: str) -> Note:
    """A number with its noun. `zh` includes the measure word."""
    return Note(f"{count:,} {one if count == 1 else many}", f"{count:,} {zh}")


def as_html(value: object) -> object:
    """A value ready for the page. A Note becomes both of its wordings, of which the style sheet shows one."""
    if not isinstance(value, Note):
        return value
    if value.en == value.zh:
        return escape(value.en)
    return Markup('<span class="en" lang="en">{}</span><span class="zh" lang="zh-Hans">{}</span>').format(
        value.en, value.zh
    )


def name(words: object) -> object:
    """A user's name for something, which may break at underscores and cannot turn the text around it."""
    if isinstance(words, Note):
        return as_html(words)
    return Markup(f"<bdi>{str(escape(words)).replace('_', '_<wbr>')}</bdi>")


def number(value: float | None, decimals: int = 0, sign: bool = False) -> str:
    """A number as text, with thousands separated, a true minus, and a dash where there is no figure."""
    if value is None or math.isnan(value):
        return NO_FIGURE
    return f"{value:{'+' if sign else ''}z,.{decimals}f}".replace("-", "−")


def amount(value: float | None, decimals: int = 0) -> str:
    """As `number`, except that a little is never shown as nothing."""
    if value is not None and 0 < value < 0.5 * 10**-decimals:
        return f"<{10**-decimals:.{decimals}f}"
    return number(value, decimals)


def percent(share: float | None, decimals: int = 1) -> str:
    """A share from 0 to 1 as a percentage."""
    text = amount(None if share is None else share * 100, decimals)
    return text if text == NO_FIGURE else f"{text}%"


def interval(ends: tuple[float, float] | None) -> Words:
    """An accuracy's 95% interval in brackets, or nothing where it has none."""
    if ends is None:
        return ""
    return say(" (95% interval {a} to {b})", "（95% 置信区间 {a} 至 {b}）", a=percent(ends[0]), b=percent(ends[1]))


def hectare_decimals(largest: float) -> int:
    """The decimals that give about four digits in the largest of a table's areas."""
    return 0 if largest >= 10_000 else 1 if largest >= 50 else 2
