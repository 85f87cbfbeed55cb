"""Decide which scenes and periods a run uses, from a survey of how clear each scene is over the region."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise

from features.annual import match_years, plan_years
from features.calendar import (
    MOST_PERIODS,
    CalendarSettings,
    Span,
    Timetable,
    cut_into_periods,
    label_periods,
    shift,
    widen,
)
from features.errors import InputError, NotEnoughImagery
from features.recipe import Period, Series
from features.scenes.evidence import Reading
from features.scenes.scene import UNDATED
from features.sensors import Sensor
from features.sensors.registry import is_embedding

# The few pixels that a mask leaves in an overcast scene are mostly haze and shadow.
LEAST_CLEAR_SHARE = 0.05
# Providers take a few days to publish a scene.
PUBLISHING_DELAY = timedelta(3)
SEARCH_AROUND = timedelta(45)
RADAR_REACH_DAYS = 12
# Scenes are of several seasons if they span more than the first number of days, with a break longer than the second.
# An unbroken record may run on past a year, to take in a winter crop's sowing and a summer crop's harvest.
SEVERAL_SEASONS = ((330, 180), (366, 90), (550, 0))


@dataclass(frozen=True)
class Acquisition:
    """One scene, as a survey of the region found it. `covered` and `clear` are shares of the region."""

    id: str
    day: date
    sensor: Sensor
    level: str
    covered: float
    clear: float
    cloud_source: str
    reading: Reading | None = None
    """How its files are read, and on what evidence. A collection on Earth Engine leaves nothing to decide."""

    @property
    def usable(self) -> bool:
        return self.clear > 0 and self.clear >= LEAST_CLEAR_SHARE * self.covered


Survey = Callable[[list[Span] | None], list[Acquisition]]
"""The scenes of some spans, or all. Embeddings come whatever the spans, since their years are chosen from them."""


@dataclass(frozen=True)
class Schedule:
    """The series of a run, and every scene that was considered. `empty` lists periods with no usable scene."""

    series: tuple[Series, ...]
    acquisitions: tuple[Acquisition, ...]
    season: int
    provisional: bool = False
    empty: tuple[Period, ...] = ()

    def is_used(self, scene: Acquisition) -> bool:
        return scene.usable and any(
            series.sensor.name == scene.sensor.name and period.holds(scene.day)
            for series in self.series
            for period in series.periods
        )

    @property
    def used(self) -> tuple[Acquisition, ...]:
        return tuple(scene for scene in self.acquisitions if self.is_used(scene))


def plan_schedule(timetable: Timetable, survey: Survey, calendar: CalendarSettings, today: date) -> Schedule:
    """The schedule for training. Periods with no usable scene are left out, since they would teach nothing."""
    scenes = survey(timetable.spans)
    if annual := [scene for scene in scenes if is_embedding(scene.sensor)]:
        years = plan_years(timetable, _years_of(annual), today)
        return Schedule((Series(_shared_sensor(annual), years),), tuple(scenes), years[-1].end.year)
    main = _main_scenes(scenes)
    periods = timetable.periods or _periods_from(main, scenes, calendar)
    seen = _check_coverage(replace(timetable, periods=periods), main, survey, today)
    series = [Series(_shared_sensor([s for s in main if any(p.holds(s.day) for p in seen)]), seen)]
    if not series[0].sensor.radar:
        # Radar sees through the cloud that emptied an optical period, so it is looked for in all of them.
        windows = widen(periods, RADAR_REACH_DAYS)
        if windows != periods and timetable.spans:
            scenes = _with_radar(scenes, survey, windows)
        radar = [scene for scene in scenes if scene.sensor.radar and scene.usable]
        if radar_periods := _holding(windows, radar):
            series.append(Series(_shared_sensor(radar), radar_periods))
    return Schedule(
        tuple(series),
        tuple(scenes),
        timetable.season or periods[-1].end.year,
        provisional=bool(timetable.periods) and _under_way(periods[-1], seen, today),
        empty=tuple(period for period in periods if period not in seen),
    )


def match_schedule(
    trained: Sequence[Series], timetable: Timetable, survey: Survey, calendar: CalendarSettings, today: date
) -> Schedule:
    """The schedule for applying a model: its periods, under their labels, moved to the dates or season asked for."""
    if is_embedding(trained[0].sensor):
        return _match_annual(trained[0], timetable, survey, today)
    periods = trained[0].periods
    if timetable.periods:
        if len(timetable.periods) != len(periods):
            raise InputError(
                f"dates: the model has {len(periods)} periods ({', '.join(map(str, periods))}), and "
                f"{len(timetable.periods)} were given. Give one for each, or --season with a year."
            )
        moved = tuple(replace(new, label=old.label) for old, new in zip(periods, timetable.periods, strict=True))
        years = round((moved[-1].middle - periods[-1].middle) / 365.25)
        scenes = survey(timetable.spans)
    else:
        if timetable.season is None:
            scenes = survey(None)
            days = sorted({scene.day for scene in _main_scenes(scenes)})
            if len(periods) == len(days) == 1 and UNDATED.date() in (periods[0].start, *days):
                # There is no date to match by, and only one way to pair them.
                periods = (replace(periods[0], start=days[0], end=days[0]),)
            years = _best_shift(periods, _main_scenes(scenes), calendar)
        else:
            years = timetable.season - periods[-1].end.year
            scenes = survey(Timetable(widen(shift(periods, years), calendar.tolerance_days)).spans)
        moved = shift(periods, years)
        if _holding(moved, _main_scenes(scenes)) != moved:
            moved = widen(moved, calendar.tolerance_days)
    main = _main_scenes(scenes)
    if main and is_embedding(main[0].sensor):
        raise InputError(f"imagery: the model needs {trained[0].sensor.name} scenes, and this is an embedding.")
    seen = _check_coverage(replace(timetable, periods=moved), main, survey, today)
    series = [Series(trained[0].sensor, moved), *(replace(s, periods=shift(s.periods, years)) for s in trained[1:])]
    for radar in series[1:]:
        scenes = _with_radar(scenes, survey, radar.periods)
    schedule = Schedule(
        tuple(series),
        tuple(scenes),
        moved[-1].end.year,
        provisional=_under_way(moved[-1], seen, today),
        empty=tuple(period for period in moved if period not in seen),
    )
    _check_sensors(schedule, main)
    if 2 * len(seen) < len(moved):
        raise InputError(
            f"imagery: only {len(seen)} of the model's {len(moved)} periods have a clear scene. There is none for "
            f"{', '.join(map(str, schedule.empty))}. Add scenes, or give --dates with one date for each period."
        )
    return schedule


def _years_of(scenes: list[Acquisition]) -> set[int]:
    return {scene.day.year for scene in scenes if scene.usable}


def _match_annual(trained: Series, timetable: Timetable, survey: Survey, today: date) -> Schedule:
    year = timetable.season
    scenes = survey(timetable.spans or ([(date(year, 1, 1), date(year, 12, 31))] if year else None))
    if not any(is_embedding(scene.sensor) for scene in scenes):
        raise InputError(f"imagery: the model needs {trained.sensor.name} images of the region, and this has none.")
    periods = match_years(trained.periods, timetable, _years_of(_main_scenes(scenes)), today)
    schedule = Schedule((replace(trained, periods=periods),), tuple(scenes), periods[-1].end.year)
    _check_sensors(schedule, _main_scenes(scenes))
    return schedule


def _check_sensors(schedule: Schedule, main: list[Acquisition]) -> None:
    for series in schedule.series:
        scenes = [scene for scene in schedule.used if scene.sensor.name == series.sensor.name]
        if not scenes or set(series.sensor.bands) - set(_shared_sensor(scenes).bands):
            raise InputError(
                f"imagery: the model needs {series.sensor.name} scenes with {', '.join(series.sensor.bands)}, and "
                f"this is {main[0].sensor.name} with {', '.join(main[0].sensor.bands)}. Give the same kind of imagery."
            )


def _with_radar(scenes: list[Acquisition], survey: Survey, periods: Sequence[Period]) -> list[Acquisition]:
    radar = [scene for scene in survey([(p.start, p.end) for p in periods]) if scene.sensor.radar]
    return [*(scene for scene in scenes if not scene.sensor.radar), *radar]


def _main_scenes(scenes: list[Acquisition]) -> list[Acquisition]:
    """The usable optical scenes, or the radar ones where there is nothing but radar."""
    return [scene for scene in [s for s in scenes if not s.sensor.radar] or scenes if scene.usable]


def _shared_sensor(scenes: list[Acquisition]) -> Sensor:
    """The sensor with every band that any scene has. A band that one scene lacks is a gap there."""
    widest = max((scene.sensor for scene in scenes), key=lambda sensor: len(sensor.bands))
    bands = dict.fromkeys([*widest.bands, *(band for scene in scenes for band in scene.sensor.bands)])
    return replace(widest, bands=tuple(bands))


def _holding(periods: Sequence[Period], scenes: list[Acquisition]) -> tuple[Period, ...]:
    return tuple(period for period in periods if any(period.holds(scene.day) for scene in scenes))


def _periods_from(main: list[Acquisition], scenes: list[Acquisition], calendar: CalendarSettings) -> tuple[Period, ...]:
    days = sorted({scene.day for scene in main})
    if not days:
        remedy = "Add clear scenes."
        if any(scene.cloud_source == "spectral test" for scene in scenes):
            remedy += " Raw counts can look like cloud: for those, set scenes.spectral_test = false."
        if scenes and not any(scene.covered for scene in scenes):
            raise InputError(f"imagery: none of the {len(scenes)} scenes has data in the region. Check the boundary.")
        raise InputError(f"imagery: all {len(scenes)} scenes are cloudy or empty over the region. {remedy}")
    _refuse_several_seasons(days, sorted({scene.day for scene in scenes if days[0] <= scene.day <= days[-1]}))
    if len(days) <= MOST_PERIODS and calendar.period_days is None:
        return label_periods([(day, day) for day in days])
    return cut_into_periods(days[0], days[-1], calendar.period_days)


def _refuse_several_seasons(clear_days: list[date], all_days: list[date]) -> None:
    first, last = clear_days[0], clear_days[-1]
    gap, resumed = max((((b - a).days, b) for a, b in pairwise(all_days)), default=(0, last))
    are_several = any((last - first).days > most and gap > pause for most, pause in SEVERAL_SEASONS)
    if first == UNDATED.date() or not are_several:
        return
    start = max(resumed if gap > SEVERAL_SEASONS[1][1] else first, last - timedelta(364))
    raise InputError(
        f"imagery: the scenes run from {first} to {last}, which is more than one season, and a field's crop changes "
        f"between seasons. Say which to map, as in --season {last.year} or --season {start}/{last}."
    )


def _best_shift(periods: Sequence[Period], main: list[Acquisition], calendar: CalendarSettings) -> int:
    """The years to move by so that most periods meet a scene. Of equals, the latest season wins."""

    def covered(years: int) -> int:
        return len(_holding(widen(shift(periods, years), calendar.tolerance_days), main))

    shifts = {scene.day.year - period.start.year for scene in main for period in periods}
    return max(shifts, key=lambda years: (covered(years), years), default=0)


def _under_way(period: Period, seen: Sequence[Period], today: date) -> bool:
    """Whether more scenes may yet arrive for the period."""
    return today <= period.end + PUBLISHING_DELAY and (period.start < period.end or period not in seen)


def _check_coverage(timetable: Timetable, main: list[Acquisition], survey: Survey, today: date) -> tuple[Period, ...]:
    """The periods that have a usable scene. Raises where those are too few to go on."""
    periods = timetable.periods
    seen = _holding(periods, main)
    overdue = [period for period in periods if period not in seen and not _under_way(period, seen, today)]
    if _under_way(periods[-1], seen, today) and 2 * len(seen) < len(periods):
        raise NotEnoughImagery(
            f"Not enough imagery yet: {len(seen)} of {len(periods)} periods have a clear scene, and half are needed. "
            f"The season runs until {periods[-1].end}. Run again later."
        )
    if overdue and any(scene.day == UNDATED.date() for scene in main):
        raise InputError(
            f"imagery: {main[0].id} has no date, and {len(periods)} periods are needed. Give a scene for each, with "
            "its date in its file name, as in scene_20220312.tif."
        )
    if overdue and (timetable.named_by_user or not seen):
        raise InputError(_no_scene_message(overdue[0], survey))
    return seen


def _no_scene_message(period: Period, survey: Survey) -> str:
    around = survey([(period.start - SEARCH_AROUND, period.end + SEARCH_AROUND)])
    clear: dict[date, float] = {}
    for scene in _main_scenes(around):
        clear[scene.day] = min(1.0, clear.get(scene.day, 0.0) + scene.clear)
    good = [day for day, share in clear.items() if share >= 0.5] or list(clear)
    nearest = sorted(sorted(good, key=lambda day: abs(day.toordinal() - period.middle))[:3])
    problem = "only cloudy or empty scenes" if any(period.holds(scene.day) for scene in around) else "no scene"
    listed = ", ".join(f"{day} ({clear[day]:.0%} clear)" for day in nearest)
    remedy = (
        f"The nearest clear dates are {listed}."
        if nearest
        else f"None is clear within {SEARCH_AROUND.days} days. `cropmap check` lists the scenes."
    )
    return f"dates: there is {problem} over the region for {period}. {remedy}".replace("is only", "are only")
