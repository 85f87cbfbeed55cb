"""The sensors that are known, and how one more is added."""

from collections.abc import Sequence

from features.sensors.definition import QualityBand, Sensor, SensorDefinition, numbered
from features.sensors.embedding import DEFINITION as EMBEDDING
from features.sensors.landsat import DEFINITION as LANDSAT
from features.sensors.sentinel1 import DEFINITION as SENTINEL_1
from features.sensors.sentinel2 import DEFINITION as SENTINEL_2


class _Other(SensorDefinition):
    """Any other optical imagery whose bands have names that mean the same everywhere."""

    def recognise(self, bands: Sequence[str], masks: Sequence[str], hint: str) -> dict[str, str] | None:
        return None if numbered(bands) else {band: band for band in bands}


# Cloud, its surroundings, shadow and snow, in Harmonized Landsat Sentinel-2.
FMASK_BITS = QualityBand("Fmask", bits=0b11110)
# Cloud, shadow and snow. The programs called Fmask number them in different orders, but all from 2 to 4.
FMASK = QualityBand("Fmask", classes=(2, 3, 4), highest=5, otherwise=FMASK_BITS)
OTHER = _Other(name="other", title="other", bands=(), file_pattern="", masks=(FMASK,))
# A raster or an item belongs to the first of these that recognises it.
SENSORS: list[SensorDefinition] = [SENTINEL_1, EMBEDDING, SENTINEL_2, LANDSAT, OTHER]


def register_sensor(definition: SensorDefinition) -> None:
    """Make a sensor known to both engines, ahead of the others and in place of any that has its name."""
    SENSORS[:] = [definition, *(known for known in SENSORS if known.name != definition.name)]


def sensor_named(name: str) -> SensorDefinition:
    """The definition of a `Sensor.name`. A model may name one that is not registered here: that gets a bare one."""
    bare = SensorDefinition(name=name, title=name, bands=(), file_pattern="")
    return next((known for known in SENSORS if known.name == name), bare)


def is_embedding(sensor: Sensor) -> bool:
    """Whether a sensor's images are learned vectors, one for each calendar year."""
    return sensor_named(sensor.name).embedding


def sensor_title(name: str) -> str:
    """A sensor's name as reports show it."""
    return sensor_named(name).title


def quality_bands() -> dict[str, QualityBand]:
    """The cloud masks of all sensors, by name."""
    return {mask.name: mask for known in SENSORS for mask in known.masks}
