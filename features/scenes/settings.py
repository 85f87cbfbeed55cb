"""The [scenes] table of the config."""

import datetime
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import Field, PositiveFloat, field_validator

from features.settings import Settings

Value = TypeVar("Value")
EVERY_SCENE = "*"
# A scene is named after its file, less this.
_SUFFIX = re.compile(r"\.(tiff?|jp2|img|vrt|dat|nc|safe|zip)$", re.IGNORECASE)


def is_named(pattern: str, name: str, day: datetime.date | None = None) -> bool:
    """Whether a setting's `pattern` is a scene's day, name, path or folder. In it, * matches any text."""
    if day and pattern in (f"{day}", f"{day:%Y%m%d}"):
        return True
    pattern, path = pattern.replace("\\", "/").strip("/").replace("[", "[[]").lower(), name.lower()
    return any(fnmatchcase(f"/{text}/", f"*/{pattern}/*") for text in (path, path.rpartition(".")[0]))


def _entry(table: Mapping[str, Value], name: str, day: datetime.date | None) -> Value | None:
    """The value for a scene. A key without * wins, and then the longest."""
    keys = sorted(table, key=lambda key: ("*" in key, -len(key)))
    return next((table[key] for key in keys if is_named(_SUFFIX.sub("", key), name, day)), None)


def as_table(setting: float | Mapping[str, float] | None) -> dict[str, float]:
    """A setting that is one number for all scenes, or a table of them, as a table."""
    return {} if setting is None else dict(setting) if isinstance(setting, Mapping) else {EVERY_SCENE: setting}


class SceneSettings(Settings):
    """How to read local scenes and STAC catalogues. Providers' own products need none of these."""

    bands: tuple[str, ...] | dict[str, int | str] | None = None
    """Names for the bands of rasters that do not name them: a list in the file's order, such as ["blue", "green",
    "red", "nir"], or a table of band numbers or file name endings, such as {red = "_30.tif", nir = "_40.tif"}."""

    only_bands: tuple[str, ...] | None = None
    """Use only these optical bands, when some scenes lack the others."""

    exclude: tuple[str, ...] = ()
    """Scenes or files to leave out, by name or by day, such as ["2022-03-12", "*_T50SNA_*"]."""

    scale: PositiveFloat | dict[str, PositiveFloat] | None = None
    """Reflectance is (value + offset) × scale, whatever the metadata says. 0.0001 is usual. A table gives it for some
    scenes only, by name or by day."""

    offset: float | dict[str, float] | None = None
    """Added to the stored values, whatever the metadata says: -1000 for Sentinel-2 of baseline 04.00 or later, unless
    it has been removed already. A table such as {2022-03-12 = -1000} gives it for some scenes only."""

    offset_from: datetime.date | None = None
    """Apply `offset` only to scenes of this day or later, in a folder that holds old and new baselines."""

    nodata: float | None = None
    """The stored value that means no data, in rasters that do not declare it."""

    date: datetime.date | None = None
    """The day of a single image, or of those in a folder that have no date in their names or metadata."""

    dates: tuple[datetime.date, ...] | dict[str, datetime.date] | None = None
    """The days in a file that holds several, in its order. Or a table of each file's day, by its name."""

    crs: str | None = None
    """The CRS of rasters that give none or a wrong one, such as "EPSG:32650"."""

    sensor: str | None = None
    """The optical sensor to use when a folder holds several: "sentinel-2", "landsat" or "other". It also tells whose
    band numbers rasters have: "sentinel-2", or a satellite such as "landsat-8"."""

    level: str | None = None
    """The processing level to use when a folder holds several, such as "L2A" or "L1C"."""

    cloud_masks: Path | None = None
    """A folder or glob of cloud masks, matched to scenes by date. 0 is clear and 1 is cloud."""

    cloud_values: tuple[int, ...] | None = None
    """The values that mean cloud or shadow, in masks that hold several classes."""

    cloud_threshold: float | None = None
    """The value from which a pixel is cloud, in masks that hold a probability."""

    ignore_masks: tuple[str, ...] = ()
    """The scenes' own masks that are not to be used, such as ["SCL"]."""

    check_values: bool = True
    """Test each scene's values against physics and the other dates. Turn it off only if they are known to be right."""

    spectral_test: bool = True
    """Screen scenes that have no cloud information by their colour. Turn it off for imagery known to be clear."""

    radar_units: Literal["dB", "power", "amplitude"] | None = None
    """What Sentinel-1 rasters hold. By default negative values are dB and positive ones are power."""

    collection: str | None = None
    """The collection of a STAC catalogue. By default its Sentinel-2 Level-2A collection."""

    token_url: str | None = None
    """The address that issues tokens for a catalogue signed like the Planetary Computer, which needs no setting."""

    cache: Path | None = None
    """Where pixels fetched from a catalogue are kept. By default cropmap/scenes in the user's cache folder."""

    cache_gb: float = Field(20, ge=0)
    """The cache is trimmed to this size, oldest first, when a run starts. 0 keeps nothing on disk."""

    timeout: float = Field(60, gt=0)
    """Seconds to wait for a catalogue or its files to answer."""

    retries: int = Field(5, ge=0, le=10)
    """How often a failed request is tried again, waiting twice as long each time. A busy server gets four more
    tries, which makes two minutes in all."""

    @field_validator("crs")
    @classmethod
    def _is_a_crs(cls, text: str | None) -> str | None:
        if text is not None:
            import pyproj  # the settings must load quickly

            try:
                pyproj.CRS(text)
            except pyproj.exceptions.CRSError:
                raise ValueError(f'{text!r} is not a CRS. Write it as in scenes.crs = "EPSG:32650".') from None
        return text

    def excludes(self, name: str, day: datetime.date | None = None) -> bool:
        """Whether the user has left out a scene or a file."""
        return any(is_named(pattern, name, day) for pattern in self.exclude)

    def scale_of(self, name: str, day: datetime.date) -> float | None:
        """The scale that the user gave for a scene, if any."""
        return _entry(as_table(self.scale), name, day)

    def offset_of(self, name: str, day: datetime.date) -> float | None:
        """The offset that the user gave for a scene, if any."""
        table = as_table(self.offset)
        if self.offset_from and day < self.offset_from:
            table.pop(EVERY_SCENE, None)
        return _entry(table, name, day)

    def date_of(self, name: str) -> datetime.date | None:
        """The day that the user gave for a file by its name, if any."""
        return _entry(self.dates, name, None) if isinstance(self.dates, dict) else None
