"""Landsat Collection 2 products and Sentinel-1 rasters, each as (collection id, image)."""

import re

import numpy as np

from .model import INDEX, TIME, Date, Image
from .rasters import first_layer, stored_bands
from .sentinel2 import acquired

SENTINEL_1 = "COPERNICUS/S1_GRD"
LANDSAT = [f"LANDSAT/{craft}/C02/T1_{kind}" for craft in ("LT05", "LE07", "LC08", "LC09") for kind in ("L2", "TOA")]


def landsat(metadata_file):
    product, values = metadata_file.name.removesuffix("_MTL.txt"), {}
    if not (parts := re.fullmatch(r"(L[CET]0\d)_L([12])\w\w_(\d{6})_(\d{8})_\d{8}_02_T1", product)):
        return None
    for key, text in re.findall(r'(\w+) = "?([^"\r\n]*)', metadata_file.read_text(encoding="utf-8")):
        values.setdefault(key, float(text) if re.fullmatch(r"-?\d+\.?\d*([eE][-+]?\d+)?", text) else text)
    craft, level, place, day = parts.groups()

    def reflectance(name):
        gain, bias = (values[f"REFLECTANCE_{term}_BAND_{name[1:]}"] for term in ("MULT", "ADD"))
        return lambda counts, ok: ((counts * gain + bias) / np.sin(np.radians(values["SUN_ELEVATION"])), ok)

    layers = {}
    for path in sorted(metadata_file.parent.glob(f"{product}_*.TIF")):
        name = path.stem.removeprefix(f"{product}_")
        if name.startswith("QA_"):
            layers[name] = first_layer(path).whole()
        elif level == "2":
            layers[name] = first_layer(path).without(0)
        elif f"REFLECTANCE_MULT_BAND_{name[1:]}" in values:
            layers[name] = first_layer(path).without(0).then(reflectance(name), "float32")
    if not layers:
        return None
    time = Date.of(f"{values['DATE_ACQUIRED']}T{values.get('SCENE_CENTER_TIME', '10:00:00')[:8]}")
    properties = {k: v for k, v in values.items() if "GROUP" not in k} | {
        INDEX: f"{craft}_{place}_{day}",
        TIME: time.millis,
    }
    ordered = dict(sorted(layers.items(), key=lambda item: item[0].startswith("QA_")))
    return f"LANDSAT/{craft}/C02/T1_{'L2' if level == '2' else 'TOA'}", _image(ordered, properties)


def sentinel1(path, layers, tags):
    """Backscatter in dB. The pass is descending unless the file's name or tags say ascending."""
    layers = {name: layers[name].then(lambda *both: both, "float64") for name in ("VV", "VH") if name in layers}
    if not layers or not (time := acquired(path, tags, first := next(iter(layers.values())))):
        return None
    ascending = re.search(r"(?<![A-Z])ASC", f"{path.stem} {' '.join(tags.values())}".upper())
    properties = {
        INDEX: path.stem,
        TIME: time.millis,
        "instrumentMode": "IW",
        "transmitterReceiverPolarisation": list(layers),
        "orbitProperties_pass": "ASCENDING" if ascending else "DESCENDING",
        "relativeOrbitNumber_start": int(tags.get("relativeOrbitNumber_start", 1)),
        "platform_number": "A",
        "resolution": "H",
        "resolution_meters": 10,
    }
    return SENTINEL_1, _image(layers | {"angle": first.filled(38, "float32")}, properties)


def _image(layers, properties):
    footprint = next(iter(layers.values())).footprint()
    return Image(stored_bands(layers), properties | {"system:footprint": footprint.in_lonlat()}, footprint)
