"""Making a scene of a raster that has no product metadata: its sensor, level, scale and offset."""

import re
import zlib
from dataclasses import replace
from datetime import date, datetime

import numpy as np

from features.errors import InputError
from features.scenes import names, offsets, safe
from features.scenes.files import header
from features.scenes.landsat import LEVEL_2_SCALING
from features.scenes.rasters import NAME_THE_BANDS, Stack, UnnamedBands
from features.scenes.scene import UNCALIBRATED, UNKNOWN_LEVEL, Layer, Mask, NotAScene, Scaling, Scene
from features.scenes.settings import SceneSettings
from features.scenes.survey import Survey, stored_sample
from features.sensors import LANDSAT, SENTINEL_1, SENTINEL_2

# Earth Engine's QA60 is empty between these days, whatever the sky.
QA60_GAP = (date(2022, 1, 25), date(2024, 2, 28))
MAX_REFLECTANCE = 2
BORDER_SHARE = 0.01


def _rescaled(scene: Scene, scaling: Scaling) -> Scene:
    return replace(scene, layers=tuple((name, replace(layer, scaling=scaling)) for name, layer in scene.layers))


def _linear_scaling(scale: float, bias: float) -> Scaling:
    """value × scale + bias, in Sentinel-2's exact form when the scale is 1/10000."""
    if abs(scale * safe.QUANTIFICATION - 1) < 1e-6:
        return Scaling(round(bias * safe.QUANTIFICATION, 2), safe.QUANTIFICATION)
    return Scaling(gain=scale, bias=bias)


def _tagged_scaling(layer: Layer) -> Scaling | None:
    head = header(layer.source)
    scale, bias = head.scales[layer.index - 1], head.offsets[layer.index - 1]
    if scale == 1:
        return Scaling(bias, safe.QUANTIFICATION) if bias == safe.OFFSET else None
    # Some writers give the offset in stored units.
    return _linear_scaling(scale, bias * scale if bias == safe.OFFSET else bias)


def _with_tagged_scaling(scene: Scene) -> Scene | None:
    tagged = [(name, layer, _tagged_scaling(layer)) for name, layer in scene.layers]
    layers = tuple((name, replace(layer, scaling=scaling)) for name, layer, scaling in tagged if scaling)
    return replace(scene, layers=layers) if len(layers) == len(tagged) else None


def _level(stack: Stack, sensor: str) -> str:
    if sensor == SENTINEL_2.name:
        if "SCL" in stack.layers:
            return "L2A"
        for hint in stack.hints:
            if stated := re.search(r"(?:L|Level-)(1C|2A)|(?<![a-z])(SR|BOA|TOA)(?![a-z])", hint, re.IGNORECASE):
                return "L1C" if stated[0].upper().endswith(("1C", "TOA")) else "L2A"
        return "L1C" if "B10" in stack.layers else UNKNOWN_LEVEL
    if sensor == LANDSAT.name:
        if any(band.startswith("SR_") for band in stack.layers) or re.search("_L2S[PR]_", stack.hints[0]):
            return "L2"
        return "L1" if re.search("_L1[TG][PTS]_|TOA", stack.hints[0]) else UNKNOWN_LEVEL
    return "RTC" if sensor == SENTINEL_1.name else UNKNOWN_LEVEL


def _radar(scene: Scene, stack: Stack, stored: np.ndarray, settings: SceneSettings) -> Scene:
    words = set().union(*map(names.words_in, stack.hints))
    orbits = [name for name in ("ascending", "descending") if words & {name, name[:3], name[:4]}]
    scene = replace(scene, orbit=orbits[0] if len(orbits) == 1 else None)
    scene = _with_tagged_scaling(scene) or scene
    middle = np.median(scene.layers[0][1].scaling.apply(stored)) if stored.size else -1
    if not -50 < middle < 5:
        raise InputError(
            f"{stack.name} does not hold calibrated backscatter: its median is {middle:g}. Calibrate and "
            "terrain-correct it, and save it as dB or power."
        )
    decibels = {"dB": 0, "power": 10, "amplitude": 20}[settings.radar_units or ("dB" if middle < 0 else "power")]
    if decibels and middle < 0 < stored.size:
        raise InputError(f'{stack.name} holds negative values, so it is in dB. Set scenes.radar_units = "dB".')
    layers = [(name, replace(layer, scaling=replace(layer.scaling, decibels=decibels))) for name, layer in scene.layers]
    return replace(scene, layers=tuple(layers))


def _sentinel_offset(scene: Scene, stack: Stack) -> Scene:
    """Remove the offset if the product's baseline has one and the pixels still do."""
    stated = re.fullmatch(r"\d+\.\d+", stack.header.tags.get("PROCESSING_BASELINE", ""))
    baseline = float(stated[0]) if stated else next(filter(None, map(names.baseline_in, stack.hints)), 0)
    if baseline < safe.FIRST_OFFSET_BASELINE:
        return scene
    shifted = offsets.with_offset(scene, safe.OFFSET)
    return scene if offsets.negative_share(shifted) > offsets.SOME else shifted


def _stored_type(layer: Layer) -> np.dtype:
    return np.dtype(header(layer.source).dtype(layer.index))


def _with_odd_types_rescaled(scene: Scene, usual: np.dtype) -> Scene:
    """A band that was saved as another type may hold 0–1 beside ten-thousandths, or the reverse."""
    layers = []
    for name, layer in scene.layers:
        if _stored_type(layer).kind != usual.kind and (stored := stored_sample(layer)).size:
            is_fraction = _stored_type(layer).kind == "f" and np.percentile(stored, 90) <= MAX_REFLECTANCE
            divisor = 1 if is_fraction else safe.QUANTIFICATION
            layer = replace(layer, scaling=Scaling(layer.scaling.offset * divisor / layer.scaling.divisor, divisor))
        layers.append((name, layer))
    return replace(scene, layers=tuple(layers))


def _optical(scene: Scene, stack: Stack, stored: np.ndarray, settings: SceneSettings) -> Scene:
    offset = settings.offset_on(scene.day) or 0
    dtype = _stored_type(dict(scene.layers)[scene.sensor.key_band])
    top = np.percentile(stored, 90) if stored.size else 0
    is_sentinel = scene.sensor.name == SENTINEL_2.name
    tagged = _with_tagged_scaling(scene)
    if settings.scale:
        scene = _rescaled(scene, _linear_scaling(settings.scale, offset * settings.scale))
        if (top + offset) * settings.scale > MAX_REFLECTANCE:
            raise InputError(
                f"With scenes.scale = {settings.scale:g}, {stack.name} has reflectances far above 1. Correct the "
                "scale: 0.0001 is usual."
            )
    elif tagged and settings.offset is None:
        offsets.refuse_negatives(tagged, "Its offset tag is wrong: set scenes.offset = 0.")
        return tagged
    elif dtype.kind == "f" and top <= MAX_REFLECTANCE:
        scene = _rescaled(scene, Scaling(offset / safe.QUANTIFICATION if offset == safe.OFFSET else offset))
    elif dtype.itemsize == 1 or (dtype.kind == "f" and not is_sentinel and stored.max() <= 255):
        return replace(_rescaled(scene, Scaling(offset, 255)), level=UNCALIBRATED)
    elif scene.level == "L2" and "_01_T" not in stack.name.name:
        return _rescaled(scene, LEVEL_2_SCALING)
    else:
        scene = _rescaled(scene, Scaling(offset, safe.QUANTIFICATION))
        if scene.level == "L1":
            return replace(scene, level=UNCALIBRATED)
    if not settings.scale:
        scene = _with_odd_types_rescaled(scene, dtype)
    if is_sentinel and settings.offset is None and not settings.scale:
        scene = _sentinel_offset(scene, stack)
    remedy = "Set scenes.offset = 0, or scenes.offset_from if only the later scenes hold it."
    offsets.refuse_negatives(scene, remedy if offset else "Export it again, or undo that with scenes.offset = 1000.")
    return scene


def _without_empty_qa60(scene: Scene) -> Scene:
    qa60 = tuple(mask for mask in scene.masks if mask.kind == "QA60")
    in_gap = QA60_GAP[0] <= scene.day <= QA60_GAP[1] or not scene.dated
    if qa60 and in_gap and not Survey(replace(scene, masks=qa60)).cloudy().any():
        return replace(scene, masks=tuple(mask for mask in scene.masks if mask not in qa60))
    return scene


def _has_black_border(stack: Stack) -> bool:
    """In a picture zero is also the deepest shadow, but that is never a large share of every band."""
    if "alpha" in stack.layers:
        return False
    samples = (stored_sample(layer) for layer in stack.layers.values())
    return all(np.sum(stored == 0) > BORDER_SHARE * stored.size for stored in samples)


def scene_of(stack: Stack, time: datetime, settings: SceneSettings) -> Scene:
    """The scene that a stack holds, in reflectance or dB."""
    bands = [band for band in stack.layers if band != "alpha" and band not in names.MASK_BANDS]
    if not bands:
        raise NotAScene("it is a mask", "是掩膜文件")
    hints = [*stack.hints, "sentinel-2"] if stack.layers.keys() & {"SCL", "QA60"} else stack.hints
    if {"QA_PIXEL", "B10"} <= stack.layers.keys():
        hints = ["landsat 8"]
    identities = [names.identify(bands, hint) for hint in hints]
    known = [identity for identity in identities if identity]
    if not known and stack.named_by_user and set(bands) <= set(names.SENTINEL_2_BANDS):
        known = [(SENTINEL_2.name, {band: band for band in bands if band in SENTINEL_2.bands})]
    if not known:
        fault = NotAScene if len(bands) == 1 else UnnamedBands
        listed = ", ".join(bands)
        raise fault(
            f"its bands ({listed}) mean different things on different satellites. {NAME_THE_BANDS}",
            f"其波段（{listed}）在不同卫星上含义不同。{NAME_THE_BANDS.zh}",
        )
    sensor_name, renamed = known[0]
    if not renamed:
        raise NotAScene("it holds none of the bands that are used", "不含任何所需波段")
    sensor = names.sensor_with(sensor_name, renamed.values())
    by_name = {new: stack.layers[old] for old, new in renamed.items()}
    # Zero is fill in satellite products, and in exports from Earth Engine, which do not declare it.
    is_picture = sensor_name == names.OTHER and stack.header.dtypes[0] == "uint8"
    fill = () if is_picture and not _has_black_border(stack) else (0,)
    nodata = (*fill, -9999, -32768) if settings.nodata is None else (settings.nodata,)
    if sensor_name == SENTINEL_2.name:
        nodata = (*nodata, 65535)
    layers = tuple((band, replace(by_name[band], nodata=nodata)) for band in sensor.bands)
    grid = min((header(layer.source).grid for _, layer in layers), key=lambda grid: abs(grid.affine.determinant))
    masks = tuple(Mask(kind, stack.layers[kind]) for kind in (*names.MASK_BANDS, "alpha") if kind in stack.layers)
    scene = Scene(str(stack.name), sensor, _level(stack, sensor_name), time, grid, layers, masks)
    stored = Survey(scene).band(sensor.key_band)
    seen = np.isfinite(stored)
    # Exports of neighbouring tiles share a grid and a day, but cover different parts of it.
    scene = replace(_without_empty_qa60(scene), part=f"{zlib.crc32(seen.tobytes()):x}")
    return (_radar if sensor.radar else _optical)(scene, stack, stored[seen], settings)
