"""What a sensor is to either engine: its bands, names, cloud masks, scaling and Earth Engine collections."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from features.notes import Note
from features.scaling import TEN_THOUSANDTHS, Scaling

# The parts of the spectrum that formulas can name, each with the band that plays it on Sentinel-2.
ROLES = {
    "blue": "B2",
    "green": "B3",
    "red": "B4",
    "rededge1": "B5",
    "rededge2": "B6",
    "rededge3": "B7",
    "nir": "B8",
    "nir_narrow": "B8A",
    "swir1": "B11",
    "swir2": "B12",
}
UNKNOWN_LEVEL = "unknown"


@dataclass(frozen=True)
class Sensor:
    """A family of scenes whose bands can be mixed in one run, with the bands at hand. Saved models hold this.

    Sentinel-2 keeps its own band names. Other optical sensors name a band by its role (`red`, `nir`, …), since
    band numbers mean different things on different satellites.
    """

    name: str
    bands: tuple[str, ...]
    radar: bool = False
    orbit: str | None = None
    """A radar's direction, "ascending" or "descending", where it is known."""

    def band_for(self, role: str) -> str | None:
        """The band that plays `role`, if the sensor has one."""
        return next((band for band in (role, ROLES.get(role)) if band in self.bands), None)

    @property
    def reflective_roles(self) -> tuple[str, ...]:
        """The roles of its bands that hold reflectance. Radar, indices and other plain bands have none."""
        return tuple(role for role in ROLES if self.band_for(role))

    @property
    def key_band(self) -> str:
        """The band that decides whether a pixel was seen, whichever bands a map reads."""
        return self.band_for("red") or self.bands[0]


@dataclass(frozen=True)
class QualityBand:
    """A band that flags unusable pixels: by any of `bits`, by `classes`, from `threshold` up, or else above 0."""

    name: str
    bits: int = 0
    classes: tuple[int, ...] | None = None
    threshold: float | None = None
    may_be_empty: bool = False
    """On Earth Engine it is masked or absent in some scenes, so it cannot be a scene's only screen."""
    marks_cloud: bool = True
    """False where it marks only something else, such as snow, so that a scene with no other mask is still screened."""
    highest: int = 65_535
    """The highest value that it can hold, apart from a fill value of 255."""
    otherwise: "QualityBand | None" = None
    """What a band of this name is if it holds higher values."""


@dataclass(frozen=True)
class Collection:
    """An image collection on Earth Engine. `stored_names` are its own names for `sensor.bands`."""

    id: str
    sensor: Sensor
    level: str
    metres: int
    stored_names: tuple[str, ...]
    scaling: Scaling
    masks: tuple[QualityBand, ...] = ()
    cloud_scores: str | None = None
    """The id of the Cloud Score+ collection that matches it."""


@dataclass(frozen=True, kw_only=True)
class SensorDefinition:
    """All that both engines know of one sensor. A subclass can tell its files and levels by other signs."""

    name: str
    title: str
    bands: tuple[str, ...]
    """The bands that are used, each named by its role where it has one."""
    other_names: Mapping[str, str] = field(default_factory=dict)
    """The provider's names for bands, in files and STAC assets, such as {"B3": "red"}."""
    file_pattern: str
    """A regular expression, of any case, that finds the sensor in a file's name, tags or folders."""
    stac_pattern: str | None = None
    """One that finds it in a STAC item's id, collection or platform. Without it, items are not read."""
    level: str = UNKNOWN_LEVEL
    """The processing level of its usual product, which `scaling` and `collections` describe."""
    scaling: Scaling = TEN_THOUSANDTHS
    masks: tuple[QualityBand, ...] = ()
    metres: int = 10
    collections: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Earth Engine collection ids, each with its names for `bands`."""
    radar: bool = False
    embedding: bool = False
    """Whether its images are learned vectors, one for each calendar year, which are used whole and as they are."""
    signed_bytes: Scaling | None = None
    """What the values of an int8 raster stand for, where it is also delivered so."""
    credit: Note | None = None
    """What its licence asks a report to say."""

    def sensor(self, bands: Iterable[str] | None = None) -> Sensor:
        """The sensor with `bands`, or with all of its own, in the usual order."""
        bands = list(self.bands if bands is None else bands)
        return Sensor(
            self.name, tuple(dict.fromkeys(b for b in (*ROLES, *self.bands, *bands) if b in bands)), self.radar
        )

    def own_name(self, text: str) -> str | None:
        """The band that a file or an asset calls `text`, if it is used."""
        known = {**{band: band for band in self.bands}, **self.other_names}
        return next((band for name, band in known.items() if plain(name) == plain(text)), None)

    def is_named_in(self, hint: str) -> bool:
        return hint == self.name or bool(re.search(self.file_pattern, hint, re.IGNORECASE))

    def recognise(self, bands: Sequence[str], masks: Sequence[str], hint: str) -> dict[str, str] | None:
        """Its own name for each of a raster's `bands` that it uses, or None if the raster is not its own."""
        own = {band: name for band in bands if (name := self.own_name(band))}
        return own if own and self.is_named_in(hint) else None

    def raster_level(self, bands: Sequence[str], hints: Sequence[str]) -> str:
        """The level of a raster with those bands and masks. `hints` are its name and tags, then its folders."""
        return self.level

    def raster_scaling(self, level: str) -> Scaling:
        """What the whole numbers of a raster stand for, where nothing else says."""
        return self.scaling

    def item_level(self, about: str) -> str | None:
        """The level of a STAC item, or None for Level 1 that cannot be read without its product's metadata."""
        return self.level

    def earth_engine(self) -> Iterable[Collection]:
        """Its collections on Earth Engine."""
        sensor = self.sensor()
        for name, stored in self.collections.items():
            in_order = tuple(stored[self.bands.index(band)] for band in sensor.bands)
            yield Collection(name, sensor, self.level, self.metres, in_order, self.scaling, self.masks)


def plain(name: str) -> str:
    """A band's name without case, separators or a leading zero."""
    return re.sub(r"^b0(?=\d)", "b", re.sub(r"[\s_-]", "", name.lower()))


def numbered(bands: Iterable[str]) -> set[str]:
    """The bands that are known only by a number, whose meaning depends on the satellite."""
    return {band for band in bands if re.fullmatch(r"(SR_)?B(8A|\d+)", band)}
