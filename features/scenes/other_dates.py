"""Finding the scenes that differ from the other dates of their place by one step or one factor in every band."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from features.grid import footprint
from features.scenes import clouds
from features.scenes.offsets import MOSTLY_CLEAR
from features.scenes.scene import Scene
from features.scenes.survey import MIN_PIXELS, Survey
from features.sensors.definition import UNKNOWN_LEVEL

VISIBLE = ("blue", "green", "red")
INFRARED = ("nir", "swir1", "swir2")
DARK_END = 5
# How far the dark end of a band may move with the season. Haze moves the infrared too little, and drying soil or a
# harvest moves the blue too little.
SEASON_BLUE, SEASON_VISIBLE, SEASON_INFRARED = 0.03, 0.04, 0.08
LEAST_CONTRAST = 0.8
# Blue − red / 2 over clear land in a smoggy winter, from above the atmosphere.
HAZIEST_AIR = 0.12
# Rain darkens bare soil by up to a half. Cloud, shadow and growth change some bands by much more than others.
LEAST_FACTOR, FACTOR_SPREAD = 2.5, 1.25


@dataclass(frozen=True, eq=False)
class _Date:
    """A scene on the pixels that it shares with the other dates of its place."""

    survey: Survey
    haze_limit: float

    @cached_property
    def floor(self) -> float:
        """The dark end of its bluest band."""
        role = self.survey.scene.sensor.reflective_roles[0]
        return _dark_end(self.survey.role(role)[self.survey.clear])

    def ground(self, less: float) -> np.ndarray:
        """The pixels that are clear, and show no haze once `less` is taken off. None are if the scene is cloudy."""
        survey, scene = self.survey, self.survey.scene
        clear = survey.clear
        if scene.sensor.band_for("blue") and scene.sensor.band_for("red"):
            clear = clear & ~clouds.looks_cloudy(scene, lambda name: survey.band(name) - less, self.haze_limit)
        return clear & (clear.sum() > MOSTLY_CLEAR * survey.seen.sum())


def _percentile(values: np.ndarray, rank: float) -> float:
    values = values[np.isfinite(values)]
    return float(np.percentile(values, rank)) if len(values) >= MIN_PIXELS else np.nan


def _dark_end(values: np.ndarray) -> float:
    return _percentile(values, DARK_END)


def _contrast(values: np.ndarray) -> float:
    return _percentile(values, 100 - DARK_END) - _dark_end(values)


def _has_same_pattern(one: Survey, other: Survey, pixels: np.ndarray) -> bool:
    """Whether the same fields are bright on both dates, which they are not under cloud."""
    band = one.scene.sensor.key_band
    a, b = one.band(band)[pixels], other.band(band)[pixels]
    return _contrast(a - b) <= _contrast(b)


def _is_step_above(bright: Survey, dark: Survey, pixels: np.ndarray, step: float) -> bool:
    roles = bright.scene.sensor.reflective_roles
    # With no blue, only the infrared can tell an offset from a field that has dried, and only a mask from haze.
    if "blue" not in roles and bright.scene.cloud_source == "none" and not _has_same_pattern(bright, dark, pixels):
        return False
    infrared = SEASON_INFRARED if "blue" in roles else SEASON_BLUE
    for role in (role for role in (*VISIBLE, *INFRARED) if role in roles):
        rise = _dark_end(bright.role(role)[pixels]) - _dark_end(dark.role(role)[pixels])
        if abs(rise - step) > (SEASON_BLUE if role == "blue" else SEASON_VISIBLE if role in VISIBLE else infrared):
            return False
    # A veil of cloud lowers the contrast, or is uneven and raises the middle by more than the dark end.
    telling = [role for role in roles if role in ("red", "nir")] or roles
    if all(_contrast(bright.role(r)[pixels]) < LEAST_CONTRAST * _contrast(dark.role(r)[pixels]) for r in telling):
        return False
    one, other = (survey.role(roles[0])[pixels] for survey in (bright, dark))
    return abs(_percentile(one - other, 50) - step) < SEASON_VISIBLE


def _by_place(surveys: list[Survey]) -> list[list[Survey]]:
    """The scenes of each place, all surveyed on the pixels of its first."""
    places: list[list[Survey]] = []
    for survey in surveys:
        own = footprint(survey.scene.grid)
        for place in places:
            first = place[0].scene
            if first.grid == survey.scene.grid:
                place.append(survey if survey.is_on_pixels_of(place[0]) else Survey(survey.scene, first))
                break
            if own.intersection(ground := footprint(first.grid)).area > 0.5 * ground.area:
                place.append(Survey(survey.scene, first))
                break
        else:
            places.append([survey])
    return places


def _haze_limit(place: list[Survey]) -> float:
    """The most haze that clear ground shows at a place. Above the atmosphere, that is as on its clearest date."""
    if place[0].scene.level not in (*clouds.TOP_OF_ATMOSPHERE, UNKNOWN_LEVEL):
        return clouds.HAZE_LIMIT_SURFACE
    hazes = [_percentile((one.role("blue") - one.role("red") / 2)[one.clear], 100 - DARK_END) for one in place]
    clearest = min(filter(np.isfinite, hazes), default=0) + clouds.OVERCAST_ALLOWANCE / 2
    return float(np.clip(clearest, clouds.usual_haze_limit(place[0].scene.level), HAZIEST_AIR))


def _steps_in(place: list[Survey], step: float) -> tuple[list[Scene], list[Scene]]:
    limit = _haze_limit(place)
    dates = [_Date(survey, limit) for survey in place]
    apart = [(a, b) for a in dates for b in dates if abs(a.floor - b.floor - step) < step / 2]
    lowered = {date: date.ground(step) for date in {a for a, _ in apart}}
    plain = {date: date.ground(0) for date in {b for _, b in apart}}
    steps = {
        (a, b): _is_step_above(a.survey, b.survey, shared, step)
        for a, b in apart
        if (shared := lowered[a] & plain[b]).sum() >= 5 * MIN_PIXELS
    }

    def is_usually_a_step(date: _Date, side: int) -> bool:
        results = [is_step for pair, is_step in steps.items() if pair[side] is date]
        return bool(results) and 2 * sum(results) >= len(results)

    bright = [date for date in dates if is_usually_a_step(date, 0)]
    dark = [date for date in dates if any((other, date) in steps for other in bright)]
    if len(dark) < len(bright):
        # The dark ones are the odd ones, so each must stand apart from most of the others.
        dark = [date for date in dark if is_usually_a_step(date, 1)]
    # One hazy day lies a step above one dark day by chance. An offset divides most of the clear dates.
    if not dark or 2 * len({*bright, *dark}) <= sum(date in bright or date.ground(0).any() for date in dates):
        return [], []
    return [date.survey.scene for date in bright], [date.survey.scene for date in dark]


def steps_between(surveys: list[Survey], step: float) -> list[tuple[list[Scene], list[Scene]]]:
    """For each place where there are any: the scenes that lie `step` above others in every band, and those others."""
    return [pair for place in _by_place(surveys) if (pair := _steps_in(place, step))[0]]


def _land_spectrum(survey: Survey) -> np.ndarray | None:
    """The median blue, red and near infrared of a scene that is mostly clear land."""
    if survey.clear.sum() < max(5 * MIN_PIXELS, MOSTLY_CLEAR * survey.seen.sum()):
        return None
    blue, red, nir = middles = np.array([_percentile(survey.role(r)[survey.clear], 50) for r in ("blue", "red", "nir")])
    return middles if nir > 1.3 * red and blue > 0 and red > 0 else None


def in_other_units(surveys: list[Survey]) -> list[tuple[Scene, float]]:
    """The scenes that are several times as bright or as dark as is usual for their place, each with that factor."""
    odd = []
    for place in _by_place(surveys):
        spectra = [(survey.scene, own) for survey in place if (own := _land_spectrum(survey)) is not None]
        for scene, own in spectra if len(spectra) > 2 else ():
            ratios = own / np.median([other for peer, other in spectra if peer is not scene], axis=0)
            is_even = ratios.max() < FACTOR_SPREAD * ratios.min()
            if is_even and (ratios.min() > LEAST_FACTOR or ratios.max() < 1 / LEAST_FACTOR):
                odd.append((scene, float(np.median(ratios))))
    return odd
