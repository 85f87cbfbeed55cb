"""What the names of files and bands tell: the band, the satellite, the level and the date."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from features.sensors import ROLES
from features.sensors.definition import SensorDefinition, plain
from features.sensors.registry import SENSORS, quality_bands

ALIASES = {"nir08": "nir_narrow", "swir16": "swir1", "swir22": "swir2", "rededge": "rededge1", "nearinfrared": "nir"}

_USUAL_BANDS = r"(?:sr_)?b(?:and)?_?(?:8a|\d\d?)|red[_-]?edge[_-]?[123]?(?<![_-])|nir08|swir16|swir22"
_DATE = re.compile(
    r"(?<!\d)((?:19[7-9]|20\d)\d)([-_./]?)(\d\d)\2(\d\d)(?:[T_ ]?(\d\d)[:_-]?(\d\d)(?:[:_-]?(\d\d))?)?(?!\d)",
    re.IGNORECASE,
)
_DAY_OF_YEAR = re.compile(r"(?:L[CETO]\d{7}|doy|\.)((?:19|20)\d\d)([0-3]\d\d)(?!\d)")


def _known_names() -> list[str]:
    """Roles, and every sensor's names for its bands and masks, the longest first."""
    own = (name for sensor in SENSORS for name in (*sensor.bands, *sensor.other_names))
    return sorted({*ROLES, *own, *quality_bands()}, key=lambda name: (-len(name), name))


def band_name(text: str | None) -> str | None:
    """The usual spelling of a band's name: B02, b2 and Band 2 give B2, and "Red edge 1" gives rededge1."""
    bare = plain(re.split(r"[,(]", text or "")[0])
    if numbered := re.fullmatch(r"(sr)?b(?:and)?0?(8a|\d\d?)(?:[126]0m)?", bare):
        return f"{'SR_' if numbered[1] else ''}B{numbered[2].upper()}"
    known = {plain(name): name for name in (*_known_names(), *ROLES)} | ALIASES
    return known.get(re.sub(r"^(?:sigma|gamma)0(v[vh])(?:db)?$", r"\1", bare))


def split_band(stem: str) -> tuple[str, str | None]:
    """A one-band file's name as (what its sister files share, its band)."""
    # GRASS numbers Landsat bands 10, 20, …
    if grass := re.fullmatch(r"((?:lsat|landsat)_?\d.*[_.])([1-7])0?", stem, re.IGNORECASE):
        return grass[1].rstrip("_."), f"B{grass[2]}"
    bands = "|".join([_USUAL_BANDS, *map(re.escape, _known_names())])
    matches = list(re.finditer(rf"(?<![a-z0-9])({bands})(?![a-z0-9])", stem, re.IGNORECASE))
    if not matches:
        return stem, None
    match = matches[-1]
    rest = re.sub(r"^_[126]0m", "", stem[match.end() :])
    return (stem[: match.start()].rstrip("_-. ") + rest).strip("_-. "), band_name(match[1])


def time_in(text: str) -> datetime | None:
    """The first date in a name or a tag, with its time of day if that follows."""
    for match in _DATE.finditer(text):
        year, _, month, day, *clock = match.groups()
        try:
            midnight = datetime(int(year), int(month), int(day))
        except ValueError:
            continue
        hours, minutes, seconds = (int(part or 0) for part in clock)
        return midnight + timedelta(hours=hours, minutes=minutes, seconds=seconds) if hours < 24 else midnight
    if by_day := _DAY_OF_YEAR.search(text):
        return datetime(int(by_day[1]), 1, 1) + timedelta(int(by_day[2]) - 1)
    return None


def baseline_in(text: str) -> float | None:
    """The processing baseline in a Sentinel-2 product's name: 4.0 for _N0400_."""
    match = re.search(r"_N(\d{4})_", text)
    return int(match[1]) / 100 if match else None


def words_in(text: str) -> set[str]:
    """The runs of letters in a name, in lower case."""
    return set(re.findall(r"[a-z]+", text.lower()))


def identify(
    bands: Sequence[str], masks: Sequence[str], hints: Sequence[str]
) -> tuple[SensorDefinition, dict[str, str]] | None:
    """A raster's sensor, and its name for each of `bands` that it uses. None where band numbers are ambiguous.

    `hints` are the file's name and tags, then its folders, since B4 is red on Sentinel-2 and near infrared on
    Landsat 7. A sensor's own mask is the last hint.
    """
    by_mask = [sensor.name for sensor in SENSORS if any(mask.name in masks for mask in sensor.masks)]
    tries = ((sensor, sensor.recognise(bands, masks, hint)) for hint in (*hints, *by_mask) for sensor in SENSORS)
    return next(((sensor, renamed) for sensor, renamed in tries if renamed is not None), None)
