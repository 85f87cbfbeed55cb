"""The periods of imagery that comes once a year: one for each calendar year that the season lies in."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date

from features.calendar import Timetable, label_periods
from features.errors import InputError, NotEnoughImagery
from features.recipe import Period
from features.scenes.scene import UNDATED

# A year's vector says next to nothing about a month at its edge, and would be long in coming.
FEWEST_DAYS = 32


def _years_asked(timetable: Timetable) -> list[int]:
    """The years that hold more than a month of the timetable's span, or else the one that holds most of it."""
    start, end = timetable.periods[0].start, timetable.periods[-1].end
    days = {
        year: (min(end, date(year, 12, 31)) - max(start, date(year, 1, 1))).days + 1
        for year in range(start.year, end.year + 1)
    }
    return [year for year in days if days[year] >= FEWEST_DAYS] or [max(reversed(days), key=days.__getitem__)]


def _periods(years: Sequence[int], held: Collection[int], today: date) -> tuple[Period, ...]:
    missing = [year for year in years if year not in held]
    if missing and UNDATED.year in held:
        raise InputError(
            f"imagery: the embedding has no year, and {missing[0]} is needed. Put the year in the name of its file or "
            f"folder, as in embedding_{missing[0]}.tif."
        )
    has = f"The imagery has {', '.join(map(str, sorted(held))) or 'no year'} for this region."
    if missing and held and missing[0] > max(held) and missing[0] >= today.year - 1:
        raise NotEnoughImagery(
            f"There is no embedding of {missing[0]} yet: a year is published some time after it has ended. {has} Run "
            "again later, or give an earlier --season."
        )
    if missing or not years:
        raise InputError(f"imagery: there is no embedding of {missing[0] if missing else 'the region'}. {has}")
    return label_periods([(date(year, 1, 1), date(year, 12, 31)) for year in years])


def plan_years(timetable: Timetable, held: Collection[int], today: date) -> tuple[Period, ...]:
    """The periods for training, given the years that the imagery holds. With no dates or season, all those."""
    return _periods(_years_asked(timetable) if timetable.periods else sorted(held), held, today)


def match_years(
    trained: Sequence[Period], timetable: Timetable, held: Collection[int], today: date
) -> tuple[Period, ...]:
    """A model's periods, under their labels, in the years asked for or else the latest."""
    if timetable.periods:
        years = _years_asked(timetable)
    else:
        last = timetable.season or max(held, default=today.year)
        years = [period.end.year + last - trained[-1].end.year for period in trained]
    if len(years) != len(trained):
        raise InputError(
            f"dates: the model was trained on {', '.join(str(period.end.year) for period in trained)}, and these dates "
            f"lie in {', '.join(map(str, years))}. Give as many years, or --season with the last of them."
        )
    return tuple(replace(new, label=old.label) for old, new in zip(trained, _periods(years, held, today), strict=True))
