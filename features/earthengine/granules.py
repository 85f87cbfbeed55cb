"""The images of a collection on Earth Engine, in physical units and with their clouds masked."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce

import ee

from features.errors import InputError
from features.notes import Note
from features.scenes.clouds import THICK_CLOUD_BLUE, usual_haze_limit
from features.sensors import QualityBand, Sensor, sensor_title
from features.sensors.definition import Collection
from features.sensors.registry import SENSORS
from features.sensors.sentinel1 import COLLECTION

RADAR = COLLECTION
# Sentinel-1's border noise is darker than any land, and lies at the two sides of the swath.
DARKEST_DECIBELS = -30
INCIDENCE_DEGREES = (30.6, 45.3)


def collection_named(name: str) -> Collection:
    """The collection with that id, among those of all sensors."""
    known = {collection.id: collection for sensor in reversed(SENSORS) for collection in sensor.earth_engine()}
    if name in known:
        return known[name]
    if f"{name}_HARMONIZED" in known:
        raise InputError(f"imagery: the values of {name} jump by 1000 in January 2022. Use {name}_HARMONIZED.")
    listed = ", ".join(other for other in known if not other.startswith("LANDSAT/"))
    raise InputError(
        f"imagery: {name} is neither a folder nor a collection that cropmap knows. Use {listed}, or Landsat "
        "Collection 2, such as LANDSAT/LC08/C02/T1_L2 or LANDSAT/LC08/C02/T1_TOA."
    )


def _unflagged(image: ee.Image, mask: QualityBand) -> ee.Image:
    if mask.may_be_empty:
        # A masked band would erase the scene, and a missing one would fail. The zeros get its name only if it is free.
        band = image.addBands(ee.Image.constant(0).rename(mask.name)).select(mask.name).unmask(0, False).toInt()
    else:
        band = image.select(mask.name)
    if mask.bits:
        return band.bitwiseAnd(mask.bits).eq(0)
    if mask.threshold is not None:
        return band.lt(mask.threshold)
    return band.lte(0) if mask.classes is None else band.remap(list(mask.classes), [0] * len(mask.classes), 1)


@dataclass(frozen=True)
class Granule:
    """One image of a collection. `least_score` is the Cloud Score+ of a clear pixel, or None where it has no score."""

    collection: Collection
    index: str
    day: date
    crs: str
    least_score: float | None = None
    orbit: str | None = None

    @property
    def id(self) -> str:
        return f"{self.collection.id}/{self.index}"

    @property
    def sensor(self) -> Sensor:
        return self.collection.sensor

    @property
    def _needs_spectral_test(self) -> bool:
        """Whether its masks may say nothing, so that it is screened by colour as a local scene would be."""
        has_bands = all(map(self.sensor.band_for, ("blue", "red")))
        return has_bands and self.least_score is None and all(mask.may_be_empty for mask in self.collection.masks)

    @property
    def cloud_source(self) -> str:
        """The tests that screen it, such as "QA60, SCL"."""
        tests = {mask.name: mask.marks_cloud for mask in self.collection.masks}
        tests |= {"Cloud Score+": self.least_score is not None, "spectral test": self._needs_spectral_test}
        return ", ".join(name for name, used in tests.items() if used) or "none"

    def selected(self, bands: list[str]) -> ee.Image:
        """The collection's own numbers under our band names."""
        names = dict(zip(self.sensor.bands, self.collection.stored_names, strict=True))
        return ee.Image(self.id).select([names[band] for band in bands], bands)

    def stored(self, bands: list[str]) -> ee.Image:
        """The `selected` bands, with a radar's speckle reduced."""
        if not self.sensor.radar:
            return self.selected(bands)
        power = ee.Image.constant(10).pow(self.selected(bands).updateMask(self.clear()).divide(10))
        return power.focalMean(1, "square", "pixels").log10().multiply(10).rename(bands)

    def _physical(self, bands: list[str]) -> ee.Image:
        image, scaling = self.stored(bands).toDouble(), self.collection.scaling
        if scaling.gain:
            return image.multiply(scaling.gain).add(scaling.bias)
        return (image.add(scaling.offset) if scaling.offset else image).divide(scaling.divisor)

    def values(self, bands: list[str]) -> ee.Image:
        """Float32 reflectance or dB, masked wherever the pixel is not clear."""
        return self._physical(bands).toFloat().updateMask(self.clear())

    def clear(self) -> ee.Image:
        """1 where a pixel is usable, and 0 or masked elsewhere."""
        image, collection = ee.Image(self.id), self.collection
        tests = [_unflagged(image, mask) for mask in collection.masks]
        if collection.sensor.radar:
            angle, (steepest, flattest) = image.select("angle"), INCIDENCE_DEGREES
            tests += [image.select("VV").gt(DARKEST_DECIBELS), angle.gt(steepest), angle.lt(flattest)]
        if self.least_score is not None:
            score = image.linkCollection(ee.ImageCollection(collection.cloud_scores), ["cs"]).select("cs")
            tests.append(score.gte(self.least_score))
        if self._needs_spectral_test:
            blue, red = (self._physical([str(collection.sensor.band_for(role))]) for role in ("blue", "red"))
            haze = blue.subtract(red.multiply(0.5))
            tests += [haze.lte(usual_haze_limit(collection.level)), blue.lte(THICK_CLOUD_BLUE)]
        return reduce(ee.Image.And, tests or [self.selected([self.sensor.key_band]).mask().gt(0)])


def imagery_notes(granules: Sequence[Granule]) -> list[Note]:
    """What users should know about the scenes: which lack a cloud score, and which radar passes were used."""
    notes = []
    optical = [granule for granule in granules if granule.collection.cloud_scores]
    if unscored := [granule for granule in optical if granule.least_score is None]:
        first, title = unscored[0], sensor_title(unscored[0].sensor.name)
        notes.append(
            Note(
                f"Cloud Score+ has nothing for {len(unscored)} of the {len(optical)} {title} scenes, the first on "
                f"{first.day}. They were masked by {first.cloud_source} alone.",
                f"{len(optical)} 景 {title} 影像中有 {len(unscored)} 景没有 Cloud Score+ 数据（最早为 {first.day}），"
                f"仅用 {first.cloud_source.replace('spectral test', '光谱阈值检测')} 去云。",
            )
        )
    if radar := next((granule for granule in granules if granule.orbit), None):
        title, way = sensor_title(radar.sensor.name), "升轨" if radar.orbit == "ascending" else "降轨"
        notes.append(Note(f"Only {title}'s {radar.orbit} passes were used.", f"仅使用了 {title} 的{way}影像。"))
    return notes
