"""Sentinel-1."""

from collections.abc import Iterable

from features.scaling import Scaling
from features.sensors.definition import Collection, SensorDefinition

COLLECTION = "COPERNICUS/S1_GRD"


class Sentinel1(SensorDefinition):
    """The Sentinel-1 radars. Any raster with a VV or VH band is theirs, whatever its name."""

    def earth_engine(self) -> Iterable[Collection]:
        yield Collection(COLLECTION, self.sensor(), "GRD", self.metres, self.bands, Scaling())


DEFINITION = Sentinel1(
    name="sentinel-1", title="Sentinel-1", bands=("VV", "VH"), file_pattern="", level="RTC", radar=True
)
