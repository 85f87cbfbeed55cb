"""Turn the dates, windows and seasons that users ask for into periods."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise

from pydantic import Field

from features.errors import InputError
from features.recipe import Period
from features.settings import Settings

Span = tuple[date, date]

MOST_PERIODS = 12
SHORTEST_PERIOD_DAYS = 15
_MONTH_DAY = r"\d{1,2}-\d{1,2}"
_DAY = re.compile(r"(?:(\d{4})[-/.]?)?(\d{1,2})[-/.](\d{1,2})|(\d{4})(\d\d)(\d\d)")
_WINDOW = re.compile(r"(.{3,10}?) *(?:\.\.|/|~|:| to ) *(.{3,10})")


class CalendarSettings(Settings):
    """How a season's year becomes periods. A season takes the year in which it ends."""

    start: str = Field("01-01", pattern=f"^{_MONTH_DAY}$")
    """The season's first day, as month-day. It may lie before New Year, such as "10-01"."""
    end: str = Field("12-31", pattern=f"^{_MONTH_DAY}$")
    """The season's last day."""
    period_days: int | None = Field(None, ge=1, le=366)
    """The length of each composite. By default a season has up to 12 periods of at least 15 days."""
    tolerance_days: int = Field(15, ge=0, le=90)
    """A single date moved to another year becomes a window of this many days either side."""


@dataclass(frozen=True)
class Timetable:
    """The periods and season that were asked for. With no periods, they follow from the scenes that there are."""

    periods: tuple[Period, ...] = ()
    season: int | None = None
    named_by_user: bool = False

    @property
    def spans(self) -> list[Span] | None:
        return [(period.start, period.end) for period in self.periods] or None


def make_timetable(dates: Sequence[str], season: str | None, calendar: CalendarSettings, today: date) -> Timetable:
    """The timetable of the settings `dates` and `season`.

    `season` is a year, "latest", or a window. "latest" is the last season that has begun.
    """
    if season is None:
        if dates and not any(_has_year(text) for text in dates):
            raise InputError(f"dates: {dates[0]} has no year. Give one, or add --season with a year or 'latest'.")
        return _in_season(dates, None, calendar) if dates else Timetable()
    if season == "latest":
        candidates = (_in_season(dates, year, calendar) for year in range(today.year + 1, today.year - 2, -1))
        return next(timetable for timetable in candidates if timetable.periods[0].start <= today)
    if re.fullmatch(r"(19|20)\d\d", season):
        return _in_season(dates, int(season), calendar)
    if dates or not _has_year(season):
        raise InputError(
            f"season: {season!r} is not a year such as 2027, or 'latest'. A window such as 2026-10-01/2027-06-30 "
            "is taken too, but not together with dates."
        )
    start, end = _span(season, "season")
    return Timetable(cut_into_periods(start, end, calendar.period_days), end.year)


def _in_season(dates: Sequence[str], year: int | None, calendar: CalendarSettings) -> Timetable:
    if not dates:
        assert year is not None
        [(start, end)] = _recurring([f"{calendar.start}/{calendar.end}"], year, "calendar")
        return Timetable(cut_into_periods(start, end, calendar.period_days), year)
    if year is not None and not any(_has_year(text) for text in dates):
        periods = widen(label_periods(_recurring(dates, year, "dates")), calendar.tolerance_days)
        return Timetable(periods, year)
    periods = label_periods([_span(text, "dates") for text in dates])
    own_year = periods[-1].end.year
    if year in (None, own_year):
        return Timetable(periods, own_year, named_by_user=True)
    return Timetable(widen(shift(periods, year - own_year), calendar.tolerance_days), year)


def _has_year(text: str) -> bool:
    return bool(re.search(r"\d{4}", text))


def _span(text: str, key: str, year: int | None = None) -> Span:
    """A day or a window. `year` stands in where the text has none, and then the ends may be in either order."""
    text = text.strip()
    splits = [(text, text)] if _DAY.fullmatch(text) else [m.groups() for m in [_WINDOW.fullmatch(text)] if m]
    try:
        [(start, end)] = [(_day(first, year), _day(last, year)) for first, last in splits]
    except (ValueError, TypeError):
        raise InputError(
            f"{key}: {text!r} is not a date. Write 2022-04-21, or a window as 2022-04-01/2022-04-30. "
            "Either all dates have a year or none has."
        ) from None
    if year is None and end < start:
        raise InputError(f"{key}: the window {text} ends before it starts.")
    return start, end


def _day(text: str, year: int | None) -> date:
    match = _DAY.fullmatch(text)
    if not match:
        raise ValueError(text)
    own_year, month, day = match.groups()[:3] if match[2] else match.groups()[3:]
    return date(int(own_year or year), int(month), int(day))  # type: ignore[arg-type]


def _recurring(texts: Sequence[str], year: int, key: str) -> list[Span]:
    """Place month-days, given in the season's order, so that the last falls in `year`."""
    leap_year = 2000
    days = [day for text in texts for day in _span(text, key, leap_year)]
    new_years = [0]
    for earlier, later in pairwise(days):
        new_years.append(new_years[-1] + (later < earlier))
    placed = [_in_year(day, year - new_years[-1] + passed) for day, passed in zip(days, new_years, strict=True)]
    if (placed[-1] - placed[0]).days > 366:
        raise InputError(f"{key}: {', '.join(texts)} span more than a year. List them in the season's order.")
    return list(zip(placed[::2], placed[1::2], strict=True))


def _in_year(day: date, year: int) -> date:
    if (day.month, day.day) == (2, 29):
        return date(year, 3, 1) - timedelta(1)
    return day.replace(year=year)


def label_periods(spans: Sequence[Span]) -> tuple[Period, ...]:
    """Periods in order of time, labelled MMDD by their first day, with the year where two would collide."""
    spans = sorted(set(spans))
    for (_, end), (start, _) in pairwise(spans):
        if start <= end:
            raise InputError(f"dates: {start} falls in two periods. Give windows that do not overlap.")
    uses = Counter(f"{start:%m%d}" for start, _ in spans)
    return tuple(
        Period(f"{start:%m%d}" if uses[f"{start:%m%d}"] == 1 else f"{start:%Y%m%d}", start, end) for start, end in spans
    )


def cut_into_periods(start: date, end: date, period_days: int | None) -> tuple[Period, ...]:
    """Windows of nearly equal length that cover the span."""
    days = (end - start).days + 1
    count = round(days / period_days) if period_days else min(MOST_PERIODS, days // SHORTEST_PERIOD_DAYS)
    count = max(count, 1)
    edges = [start + timedelta(math.floor(days * i / count)) for i in range(count + 1)]
    return label_periods([(first, following - timedelta(1)) for first, following in pairwise(edges)])


def shift(periods: Sequence[Period], years: int) -> tuple[Period, ...]:
    """The same places in another season, under the same labels."""

    def moved(period: Period) -> Period:
        start = _in_year(period.start, period.start.year + years)
        if period.start == period.end:
            return replace(period, start=start, end=start)
        # Moving the day after the end keeps neighbouring windows touching in a leap year.
        following = period.end + timedelta(1)
        return replace(period, start=start, end=_in_year(following, following.year + years) - timedelta(1))

    return tuple(moved(period) for period in periods)


def widen(periods: Sequence[Period], days: int) -> tuple[Period, ...]:
    """Give each single date a window either side, stopping short of its neighbours' windows."""
    widened = list(periods)
    for i, period in enumerate(periods):
        if period.start == period.end:
            before = ((period.start - periods[i - 1].end).days - 1) // 2 if i else days
            after = (periods[i + 1].start - period.end).days // 2 if i + 1 < len(periods) else days
            start, end = period.start - timedelta(min(days, before)), period.end + timedelta(min(days, after))
            widened[i] = replace(period, start=start, end=end)
    return tuple(widened)
