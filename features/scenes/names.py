"""What the names of files and bands tell: the band, the baseline and the date."""

import re
from datetime import datetime, timedelta

from features.sensors import ROLES
from features.sensors.definition import plain
from features.sensors.registry import SENSORS, quality_bands

# Bands that any raster may carry: 0 where it has no data, and 1 where it is cloudy.
DATA_MASK, CLOUD_MASK = "alpha", "cloud_mask"
ALIASES = {"nir08": "nir_narrow", "swir16": "swir1", "swir22": "swir2", "rededge": "rededge1", "nearinfrared": "nir",
           "qualitysceneclassification": "SCL", "sceneclassification": "SCL",
           "sceneclassificationmap": "SCL"}  # fmt: skip
MASK_ALIASES = {"datamask": DATA_MASK, "clm": CLOUD_MASK, "cloudmask": CLOUD_MASK}
# Layers that are named after a band, but hold its angles, flags, temperature or statistics.
SIDE_WORDS = {"zenith", "azimuth", "angle", "angles", "detfoo", "qualit", "footprint", "defect", "saturated",
              "saturation", "uncertainty", "stddev", "std", "variance", "count"}  # fmt: skip
MONTHS = ("january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november",
          "december")  # fmt: skip
MID_MONTH = 15

_USUAL_BANDS = (
    r"(?:sr_)?b(?:and)?_?(?:0?8a|\d\d?)|red[_-]?edge[_-]?[123]?(?<![_-])|nir08|swir16|swir22"
    r"|(?:quality_)?scene_classification(?:_map)?"
)
_YEAR = r"(?<!\d)(?P<year>(?:19[7-9]|20\d)\d)"
_MONTH_NAME = rf"(?<![a-z])(?P<month>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTHS)}|sept)(?![a-z])"
_DATE = re.compile(
    r"(?<!\d)((?:19[7-9]|20\d)\d)([-_./]?)(\d\d)\2(\d\d)"
    # A time of day may follow, or the date that ends a span.
    r"(?:[T_ ]?(?!\d{4}[-_./]\d\d[-_./]\d\d)(\d\d)[:_-]?(\d\d)(?:[:_-]?(\d\d))?)?(?!\d)",
    re.IGNORECASE,
)
_SPELLED_DATES = (
    rf"(?<!\d)(?P<day>\d\d)-?{_MONTH_NAME}-?{_YEAR}(?!\d)",
    rf"{_YEAR}年(?P<month>\d\d?)月(?P<day>\d\d?)日",
    rf"{_YEAR}([-.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?!\d)",
)
_MONTH_FORMS = (
    rf"{_YEAR}[-_ ]?{_MONTH_NAME}",
    rf"{_MONTH_NAME}[-_ ]?{_YEAR}(?!\d)",
    rf"{_YEAR}(?:[-_./年]m?|m)(?P<month>\d\d?)(?![\dm])",
    # Six digits after a Landsat satellite are its path and row.
    rf"(?<!L[CETO]0\d_){_YEAR}(?P<month>\d\d)(?!\d)",
    # Where a day comes first too, nothing tells which is the month.
    rf"(?<![a-z\d])(?<!\d\d[-_.])(?P<month>\d\d)[-_.]{_YEAR}(?!\d)",
)
_DAY_OF_YEAR = re.compile(r"(?:L[CETO]\d{7}|doy|\.A?)((?:19|20)\d\d)([0-3]\d\d)(?!\d)")


def _known_names() -> list[str]:
    """Roles, and every sensor's names for its bands and masks, the longest first."""
    own = (name for sensor in SENSORS for name in (*sensor.bands, *sensor.other_names))
    return sorted({*ROLES, *own, *quality_bands()}, key=lambda name: (-len(name), name))


def band_name(text: str | None) -> str | None:
    """The usual spelling of a band's name: B02, b2 and Band 2 give B2, and "Red edge 1" gives rededge1."""
    head = re.split(r"[,(]", text or "")[0].strip()
    # Earth Engine numbers a repeated band, and B1_1 is not B11.
    if re.search(r"\d[\s_-]+\d+$", head):
        return None
    bare = plain(head)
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
    # A01 is an embedding's band, but beside another band's name it is a sheet's number.
    match = max(reversed(matches), key=lambda match: not re.fullmatch(r"[Aa]\d\d", match[1]))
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
    return _first_date(_SPELLED_DATES, text)


def month_in(text: str) -> datetime | None:
    """The middle of the month that a name gives with its year, as in 2022_04, 202204 or April_2022."""
    return _first_date(_MONTH_FORMS, text)


def _first_date(forms: tuple[str, ...], text: str) -> datetime | None:
    for match in (match for form in forms for match in re.finditer(form, text, re.IGNORECASE)):
        month = match["month"].lower()
        number = int(month) if month.isdigit() else [name[:3] for name in MONTHS].index(month[:3]) + 1
        try:
            return datetime(int(match["year"]), number, int(match.groupdict().get("day", MID_MONTH)))
        except ValueError:
            continue
    return None


def days_in(text: str) -> list[datetime]:
    """Every date that a name gives in figures."""
    return [time for match in _DATE.finditer(text) if (time := time_in(match[0]))]


def baseline_in(text: str) -> float | None:
    """The processing baseline in a Sentinel-2 product's name: 4.0 for _N0400_."""
    match = re.search(r"_N(\d{4})_", text)
    return int(match[1]) / 100 if match else None


def words_in(text: str) -> set[str]:
    """The runs of letters in a name, in lower case."""
    return set(re.findall(r"[a-z]+", text.lower()))


def is_side_layer(text: str) -> bool:
    """Whether a name is that of a layer which describes a band, such as view_zenith_B2 or Landsat's ST_B10."""
    return bool(words_in(text) & SIDE_WORDS or re.search(r"(?<![A-Za-z])(ST|MSK_[A-Z]+)_B\d", text))
