"""Landsat 4 to 9 products with an MTL file: Collection 2, Collection 1 and older."""

import json
import math
import re
from datetime import datetime
from pathlib import PurePosixPath
from xml.etree import ElementTree

from features.errors import InputError
from features.scaling import Scaling
from features.scenes.archives import read_bytes
from features.scenes.evidence import Basis, Evidence
from features.scenes.files import header, with_sidecars
from features.scenes.scene import NO_IMAGES, Mask, NotAScene, Scene, Source, StoredBand
from features.sensors.landsat import BQA, DEFINITION, OLI_ROLES, QA_PIXEL, TM_ROLES

METADATA = re.compile(r"(.+)_MTL\.(txt|json|xml)", re.IGNORECASE)
# Solar irradiance of bands 1–5 and 7 in W/(m² µm), from Chander, Markham and Helder (2009).
IRRADIANCE = {
    "4": (1983, 1795, 1539, 1028, 219.8, 83.49),
    "5": (1983, 1796, 1536, 1031, 220.0, 83.44),
    "7": (1997, 1812, 1533, 1039, 230.8, 84.90),
}


def _facts(source: Source) -> dict[str, str]:
    """The first value of each key: a Level-2 file repeats its keys further down for the Level-1 product."""
    text = read_bytes(source).decode("latin-1")
    pairs: list[tuple[str, str]] = []
    if source.path.lower().endswith(".xml"):
        pairs = [(element.tag, element.text or "") for element in ElementTree.fromstring(text).iter()]
    elif source.path.lower().endswith(".json"):
        json.loads(text, object_pairs_hook=lambda group: pairs.extend((key, str(value)) for key, value in group))
    else:
        pairs = re.findall(r'^\s*(\w+)\s*=\s*"?([^"\r\n]*)', text, re.MULTILINE)
    return dict(reversed(pairs))


def _radiance(facts: dict[str, str], number: str) -> tuple[float, float]:
    if f"RADIANCE_MULT_BAND_{number}" in facts:
        return float(facts[f"RADIANCE_MULT_BAND_{number}"]), float(facts[f"RADIANCE_ADD_BAND_{number}"])
    low, high, first, last = (float(facts[f"{key}_BAND{number}"]) for key in ("LMIN", "LMAX", "QCALMIN", "QCALMAX"))
    gain = (high - low) / (last - first)
    return gain, low - gain * first


def _top_of_atmosphere(facts: dict[str, str], band: str, time: datetime) -> Scaling:
    number = band[1:]
    sun = math.sin(math.radians(float(facts["SUN_ELEVATION"])))
    if sun <= 0:
        raise NotAScene("it was taken at night", "为夜间成像")
    if f"REFLECTANCE_MULT_BAND_{number}" in facts:
        gain, bias = (float(facts[f"REFLECTANCE_{key}_BAND_{number}"]) for key in ("MULT", "ADD"))
        return Scaling(gain=gain / sun, bias=bias / sun)
    by_day = 1 - 0.01672 * math.cos(math.radians(0.9856 * (time.timetuple().tm_yday - 4)))
    distance = float(facts.get("EARTH_SUN_DISTANCE", by_day))
    irradiance = IRRADIANCE[facts["SPACECRAFT_ID"].strip()[-1]][list(TM_ROLES).index(band)]
    factor = math.pi * distance**2 / (irradiance * sun)
    gain, bias = _radiance(facts, number)
    return Scaling(gain=gain * factor, bias=bias * factor)


def _scene(name: str, facts: dict[str, str], files: dict[PurePosixPath, Source]) -> Scene:
    roles = DEFINITION.roles_in(facts["SPACECRAFT_ID"])
    if not roles or facts.get("SENSOR_ID") == "MSS":
        raise NotAScene("Landsat's MSS sensor is not supported", "不支持 Landsat 的 MSS 传感器")
    day = facts.get("DATE_ACQUIRED") or facts["ACQUISITION_DATE"]
    time = datetime.fromisoformat(f"{day.strip()}T{facts.get('SCENE_CENTER_TIME', '00:00:00')[:8]}")
    level = "L2" if facts.get("PROCESSING_LEVEL", "").startswith("L2") else "L1"
    images = {}
    for path, source in files.items():
        # Before 2012, band 4 was called B40.
        ending = re.search(r"_((?:SR_)?B\d|QA_PIXEL|BQA)(0?)\.TIFF?$", path.name.upper())
        if ending and not (ending[2] and roles is OLI_ROLES) and "_ST_" not in path.name.upper():
            images[ending[1]] = with_sidecars(source)
    prefix = "SR_" if level == "L2" else ""
    layers = []
    for band, role in roles.items():
        if prefix + band in images:
            scaling = DEFINITION.scaling if level == "L2" else _top_of_atmosphere(facts, band, time)
            layers.append((role, StoredBand(images[prefix + band], 1, scaling, (0,))))
    if not layers:
        raise NotAScene(*NO_IMAGES)
    collection = int(facts.get("COLLECTION_NUMBER", 0))
    # The BQA of products older than Collection 1 has other bits, and is not used.
    rules = (QA_PIXEL, BQA) if collection else (QA_PIXEL,)
    masks = tuple(Mask(rule, StoredBand(images[rule.name])) for rule in rules if rule.name in images)
    sensor = DEFINITION.sensor(dict(layers))
    grid = header(layers[0][1].source).grid
    if grid.crs is None:
        raise NotAScene("it has no georeferencing", "没有地理参考")
    evidence = Evidence(mask=Basis.PRODUCT)
    return Scene(name, sensor, level, time, grid, tuple(layers), masks, version=1 + collection, evidence=evidence)


def read_product(name: str, files: dict[PurePosixPath, Source]) -> list[Scene]:
    """The scene called `name`, as surface reflectance for Level 2 and top-of-atmosphere reflectance for Level 1."""
    metadata = next(source for path, source in files.items() if METADATA.fullmatch(path.name))
    try:
        return [_scene(name, _facts(metadata), files)]
    except InputError:
        raise
    except (KeyError, ValueError, ZeroDivisionError, ElementTree.ParseError) as error:
        problem = f"lacks {error.args[0]}" if isinstance(error, KeyError) else f"is damaged ({error})"
        raise InputError(f"{metadata.name} {problem}. Download the product again.") from None
