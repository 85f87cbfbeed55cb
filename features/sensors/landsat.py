"""Landsat 4 to 9."""

import re
from collections.abc import Iterable, Sequence
from itertools import product

from features.scaling import TEN_THOUSANDTHS, Scaling
from features.sensors.definition import UNKNOWN_LEVEL, Collection, QualityBand, SensorDefinition, numbered

BANDS = ("blue", "green", "red", "nir", "swir1", "swir2")
TM_ROLES = dict(zip(("B1", "B2", "B3", "B4", "B5", "B7"), BANDS, strict=True))
OLI_ROLES = dict(zip(("B2", "B3", "B4", "B5", "B6", "B7"), BANDS, strict=True))
# Fill, dilated cloud, cirrus, cloud, cloud shadow and snow.
QA_PIXEL = QualityBand("QA_PIXEL", bits=0b111111)
# Collection 1: fill, cloud, and medium or high confidence of snow.
BQA = QualityBand("BQA", bits=1 | 1 << 4 | 1 << 10)
# Collection 1's surface reflectance: fill, cloud shadow, snow and cloud.
PIXEL_QA = QualityBand("pixel_qa", bits=0b111001)


class Landsat(SensorDefinition):
    """The Landsat satellites, whose band numbers moved up by one with Landsat 8."""

    def roles_in(self, text: str) -> dict[str, str] | None:
        """The roles of band numbers, if `text` names a satellite."""
        match = re.search(self.file_pattern, text, re.IGNORECASE)
        return None if not match else OLI_ROLES if (match[1] or match[2]) in "89" else TM_ROLES

    def recognise(self, bands: Sequence[str], masks: Sequence[str], hint: str) -> dict[str, str] | None:
        if {"B8A", "B12"} & set(bands):
            return None
        roles = OLI_ROLES if QA_PIXEL.name in masks and "B10" in bands else self.roles_in(hint)
        if not numbered(bands):
            return {band: band for band in bands} if roles else None
        # Band 6 of the older satellites is thermal, so it has no surface reflectance.
        roles = roles or (OLI_ROLES if "SR_B6" in bands else TM_ROLES if {"SR_B5", "SR_B7"} <= set(bands) else None)
        return roles and {band: role for band in bands if (role := roles.get(band.removeprefix("SR_")))}

    def raster_level(self, bands: Sequence[str], hints: Sequence[str]) -> str:
        if any(band.startswith("SR_") for band in bands) or re.search("_L2S[PR]_", hints[0]):
            return "L2"
        return "L1" if re.search("_L1[TG][PTS]_|TOA", hints[0]) else UNKNOWN_LEVEL

    def raster_scaling(self, level: str) -> Scaling:
        return self.scaling if level == "L2" else TEN_THOUSANDTHS

    def item_level(self, about: str) -> str | None:
        return None if re.search(r"_L1[TG]|-l1\b", about) else self.level

    def earth_engine(self) -> Iterable[Collection]:
        for craft, tier in product(("LT04", "LT05", "LE07", "LC08", "LC09"), ("T1", "T2")):
            name, top = f"LANDSAT/{craft}/C02/{tier}", tuple(self.roles_in(craft) or ())
            surface = tuple(f"SR_{band}" for band in top)
            yield Collection(f"{name}_L2", self.sensor(), "L2", self.metres, surface, self.scaling, (QA_PIXEL,))
            yield Collection(f"{name}_TOA", self.sensor(), "L1", self.metres, top, Scaling(), (QA_PIXEL,))


DEFINITION = Landsat(
    name="landsat",
    title="Landsat",
    bands=BANDS,
    other_names={"nir_narrow": "nir"},
    file_pattern=r"(?<![a-z0-9])(?:L[CETO]0?([45789])|(?:landsat|lsat|L)[ _-]?([45789])(?!\d))",
    stac_pattern="landsat",
    level="L2",
    scaling=Scaling(gain=2.75e-5, bias=-0.2),
    masks=(QA_PIXEL, BQA, PIXEL_QA),
    metres=30,
)
