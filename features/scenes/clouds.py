"""What counts as cloud, in each kind of mask and where there is none."""

from collections.abc import Callable
from functools import lru_cache
from xml.etree import ElementTree

import numpy as np
import shapely

from features.errors import InputError
from features.scaling import Scaling
from features.scenes.archives import read_bytes
from features.scenes.scene import Mask, Scene, Source
from features.sensors import QualityBand

# A MSK_CLOUDS_B00.gml, which holds polygons and not pixels.
OUTLINES = QualityBand("GML")
# Masks of no known product, whose values the user may have to explain.
MASK_FILE, MASK_BAND = PLAIN_MASKS = ("mask file", "mask band")
TOP_OF_ATMOSPHERE = ("L1C", "L1")
HAZE_LIMIT_TOP = 0.08
HAZE_LIMIT_SURFACE = 0.06
OVERCAST_ALLOWANCE = 0.02
THICK_CLOUD_BLUE = 0.3
DARKEST_CLOUD_NIR = 0.15


def flagged(mask: Mask, stored: np.ndarray) -> np.ndarray:
    """Where a mask's stored values mean an unusable pixel."""
    rule, scaling = mask.rule, mask.layer.scaling
    if scaling != Scaling() or (rule.classes and stored.dtype.kind == "f"):
        stored = np.rint(scaling.apply(stored))
    if rule.bits:
        return np.nan_to_num(stored).astype(np.int32) & rule.bits != 0
    if rule.threshold is not None:
        return stored >= rule.threshold
    if rule.classes is None:
        return stored > 0
    found = np.zeros(stored.shape, bool)
    for value in rule.classes:
        found |= stored == value
    return found


def usual_haze_limit(level: str) -> float:
    """The spectral test's limit. Air scatters blue, so clear land is hazier from above the atmosphere."""
    return HAZE_LIMIT_TOP if level in TOP_OF_ATMOSPHERE else HAZE_LIMIT_SURFACE


def looks_cloudy(scene: Scene, band: Callable[[str], np.ndarray], limit: float) -> np.ndarray:
    """Where a scene fails the spectral test.

    The haze-optimised transform of Zhang et al. (2002): over clear land, blue is close to half of red.
    """
    blue, red = (band(str(scene.sensor.band_for(role))) for role in ("blue", "red"))
    hazy = (blue - np.float32(0.5) * red > limit) | (blue > THICK_CLOUD_BLUE)
    # Muddy water and grey streets are bluish too, but dark in the near infrared.
    nir = scene.sensor.band_for("nir") or scene.sensor.band_for("nir_narrow")
    return hazy & ~(band(nir) < DARKEST_CLOUD_NIR) if nir and hazy.any() else hazy


@lru_cache(maxsize=256)
def cloud_outlines(source: Source) -> shapely.STRtree:
    """The opaque and cirrus polygons of a MSK_CLOUDS_B00.gml, in the tile's CRS."""
    polygons = []
    try:
        for polygon in ElementTree.fromstring(read_bytes(source)).iterfind(".//{*}Polygon"):
            shell, *holes = (
                np.array((ring.text or "").split(), float).reshape(-1, int(ring.get("srsDimension", 2)))[:, :2]
                for ring in polygon.iterfind(".//{*}posList")
            )
            polygons.append(shapely.Polygon(shell, holes))
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"The cloud mask {source.name} is damaged ({error}). Download the product again.") from None
    return shapely.STRtree(polygons)
