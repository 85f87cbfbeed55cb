"""Sentinel-2."""

import re
from collections.abc import Iterable, Sequence

from features.sensors.definition import ROLES, UNKNOWN_LEVEL, Collection, QualityBand, SensorDefinition, numbered
from features.sensors.landsat import DEFINITION as LANDSAT

# In the order of the band_id in the metadata.
ALL_BANDS = ("B1", "B2", "B3", "B4", "B5", "B6", "B7", "B8", "B8A", "B9", "B10", "B11", "B12")
CLOUD_SCORES = "GOOGLE/CLOUD_SCORE_PLUS/V1/S2_HARMONIZED"
# No data, defective, cloud shadow, medium and high probability of cloud, cirrus and snow.
SCL = QualityBand("SCL", classes=(0, 1, 3, 8, 9, 10, 11), highest=11)
# Opaque cloud and cirrus.
QA60 = QualityBand("QA60", bits=1 << 10 | 1 << 11, may_be_empty=True)
# Earth Engine's copy of the third band of MSK_CLASSI. It is masked before February 2024.
SNOW = QualityBand("MSK_CLASSI_SNOW_ICE", may_be_empty=True, marks_cloud=False)


class Sentinel2(SensorDefinition):
    """The Sentinel-2 satellites, at Level 1C and 2A."""

    def recognise(self, bands: Sequence[str], masks: Sequence[str], hint: str) -> dict[str, str] | None:
        numbers = numbered(bands)
        if not numbers:
            return super().recognise(bands, masks, hint) if set(bands) <= set(ROLES) else None
        # Many tools call any file's bands B1, B2, …, and Landsat has a B8 too.
        counts_from_one = numbers == {f"B{number + 1}" for number in range(len(numbers))}
        is_doubtful = counts_from_one or LANDSAT.recognise(bands, masks, hint) is not None
        if "B8A" in numbers or (not is_doubtful and (self.is_named_in(hint) or {"B8", "B12"} & numbers)):
            return {band: band for band in bands if band in self.bands}
        return None

    def raster_level(self, bands: Sequence[str], hints: Sequence[str]) -> str:
        if SCL.name in bands:
            return "L2A"
        for hint in hints:
            if stated := re.search(r"(?:L|Level-)(1C|2A)|(?<![a-z])(SR|BOA|TOA)(?![a-z])", hint, re.IGNORECASE):
                return "L1C" if stated[0].upper().endswith(("1C", "TOA")) else "L2A"
        return "L1C" if "B10" in bands else UNKNOWN_LEVEL

    def item_level(self, about: str) -> str | None:
        return "L1C" if "L1C" in about.upper() else "L2A"

    def earth_engine(self) -> Iterable[Collection]:
        for name, level, masks in (
            ("COPERNICUS/S2_HARMONIZED", "L1C", (QA60, SNOW)),
            ("COPERNICUS/S2_SR_HARMONIZED", "L2A", (QA60, SCL)),
        ):
            yield Collection(name, self.sensor(), level, self.metres, self.bands, self.scaling, masks, CLOUD_SCORES)


DEFINITION = Sentinel2(
    name="sentinel-2",
    title="Sentinel-2",
    bands=tuple(ROLES.values()),
    other_names=ROLES,
    file_pattern=r"(?<![a-z0-9])(s2[a-d]?(?![a-z0-9])|sentinel|T\d\d[A-Z]{3}_)",
    stac_pattern=r"^(?!.*landsat).*(sentinel.?2|\bs2)",
    masks=(SCL, QA60, SNOW),
)
