"""Making a scene of a raster that has no product metadata: its sensor, level, scale and offset."""

import re
import zlib
from dataclasses import replace
from datetime import date, datetime

import numpy as np

from features.errors import InputError
from features.scaling import TEN_THOUSANDTHS, Scaling
from features.scenes import names, offsets, safe
from features.scenes.embeddings import as_vectors
from features.scenes.files import header
from features.scenes.rasters import NAME_THE_BANDS, Stack, UnnamedBands
from features.scenes.scene import ALPHA, UNCALIBRATED, Mask, NotAScene, Scene, StoredBand
from features.scenes.settings import SceneSettings
from features.scenes.survey import Survey, stored_sample
from features.sensors import sensor_named, sentinel2
from features.sensors.registry import OTHER, quality_bands

# Earth Engine's QA60 is empty between these days, whatever the sky.
QA60_GAP = (date(2022, 1, 25), date(2024, 2, 28))
MAX_REFLECTANCE = 2
BORDER_SHARE = 0.01


def _rescaled(scene: Scene, scaling: Scaling) -> Scene:
    return scene.rescaled(lambda _: scaling)


def _linear_scaling(scale: float, bias: float) -> Scaling:
    """value × scale + bias, in Sentinel-2's exact form when the scale is 1/10000."""
    if abs(scale * safe.QUANTIFICATION - 1) < 1e-6:
        return Scaling(round(bias * safe.QUANTIFICATION, 2), safe.QUANTIFICATION)
    return Scaling(gain=scale, bias=bias)


def _tagged_scaling(layer: StoredBand) -> Scaling | None:
    head = header(layer.source)
    scale, bias = head.scales[layer.index - 1], head.offsets[layer.index - 1]
    if scale == 1:
        return Scaling(bias, safe.QUANTIFICATION) if bias == safe.OFFSET else None
    # Some writers give the offset in stored units.
    return _linear_scaling(scale, bias * scale if bias == safe.OFFSET else bias)


def _with_tagged_scaling(scene: Scene) -> Scene | None:
    tagged = {band: scaling for _, band in scene.layers if (scaling := _tagged_scaling(band))}
    return scene.rescaled(tagged.__getitem__) if all(band in tagged for _, band in scene.layers) else None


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
    return scene.rescaled(lambda band: replace(band.scaling, decibels=decibels))


def _sentinel_offset(scene: Scene, stack: Stack) -> Scene:
    """Remove the offset if the product's baseline has one and the pixels still do."""
    stated = re.fullmatch(r"\d+\.\d+", stack.header.tags.get("PROCESSING_BASELINE", ""))
    baseline = float(stated[0]) if stated else next(filter(None, map(names.baseline_in, stack.hints)), 0)
    if baseline < safe.FIRST_OFFSET_BASELINE:
        return scene
    shifted = offsets.with_offset(scene, safe.OFFSET)
    return scene if offsets.negative_share(shifted) > offsets.SOME else shifted


def _stored_type(layer: StoredBand) -> np.dtype:
    return np.dtype(header(layer.source).dtype(layer.index))


def _odd_type_scaling(band: StoredBand, usual: np.dtype) -> Scaling:
    """A band's scaling. One saved as another type than the rest may hold 0–1 beside ten-thousandths, or the reverse."""
    if _stored_type(band).kind == usual.kind or not (stored := stored_sample(band)).size:
        return band.scaling
    is_fraction = _stored_type(band).kind == "f" and np.percentile(stored, 90) <= MAX_REFLECTANCE
    divisor = 1 if is_fraction else safe.QUANTIFICATION
    return Scaling(band.scaling.offset * divisor / band.scaling.divisor, divisor)


def _optical(scene: Scene, stack: Stack, stored: np.ndarray, settings: SceneSettings) -> Scene:
    offset = settings.offset_on(scene.day) or 0
    dtype = _stored_type(scene.key_layer)
    top = np.percentile(stored, 90) if stored.size else 0
    is_sentinel = offsets.has_baselines(scene.sensor)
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
    elif (own := sensor_named(scene.sensor.name).raster_scaling(scene.level, stack.name.name)) != TEN_THOUSANDTHS:
        return _rescaled(scene, own)
    else:
        scene = _rescaled(scene, Scaling(offset, safe.QUANTIFICATION))
        if scene.level == "L1":
            return replace(scene, level=UNCALIBRATED)
    if not settings.scale:
        scene = scene.rescaled(lambda band: _odd_type_scaling(band, dtype))
    if is_sentinel and settings.offset is None and not settings.scale:
        scene = _sentinel_offset(scene, stack)
    remedy = "Set scenes.offset = 0, or scenes.offset_from if only the later scenes hold it."
    offsets.refuse_negatives(scene, remedy if offset else "Export it again, or undo that with scenes.offset = 1000.")
    return scene


def _without_empty_qa60(scene: Scene) -> Scene:
    qa60 = tuple(mask for mask in scene.masks if mask.rule == sentinel2.QA60)
    in_gap = QA60_GAP[0] <= scene.day <= QA60_GAP[1] or not scene.dated
    if qa60 and in_gap and not Survey(replace(scene, masks=qa60)).cloudy().any():
        return replace(scene, masks=tuple(mask for mask in scene.masks if mask not in qa60))
    return scene


def _has_black_border(stack: Stack) -> bool:
    """Whether zero is fill in a picture.

    In a picture zero is also the deepest shadow, but that is never a large share of every band.
    """
    if "alpha" in stack.layers:
        return False
    samples = (stored_sample(layer) for layer in stack.layers.values())
    return all(np.sum(stored == 0) > BORDER_SHARE * stored.size for stored in samples)


def scene_of(stack: Stack, time: datetime, settings: SceneSettings) -> Scene:
    """The scene that a stack holds, in reflectance or dB."""
    rules = {name: rule for name, rule in {**quality_bands(), ALPHA.name: ALPHA}.items() if name in stack.layers}
    bands = [band for band in stack.layers if band not in rules]
    if not bands:
        raise NotAScene("it is a mask", "是掩膜文件")
    known = names.identify(bands, list(rules), stack.hints)
    if not known and stack.named_by_user and set(bands) <= set(sentinel2.ALL_BANDS):
        known = sentinel2.DEFINITION, {band: band for band in bands if band in sentinel2.DEFINITION.bands}
    if not known:
        fault, listed = NotAScene if len(bands) == 1 else UnnamedBands, ", ".join(bands)
        raise fault(
            f"its bands ({listed}) mean different things on different satellites. {NAME_THE_BANDS}",
            f"其波段（{listed}）在不同卫星上含义不同。{NAME_THE_BANDS.zh}",
        )
    definition, renamed = known
    if not renamed:
        raise NotAScene("it holds none of the bands that are used", "不含任何所需波段")
    sensor = definition.sensor(renamed.values())
    by_name = {new: stack.layers[old] for old, new in renamed.items()}
    # Zero is fill in satellite products, and in exports from Earth Engine, which do not declare it.
    is_picture = definition is OTHER and stack.header.dtypes[0] == "uint8"
    fill = () if is_picture and not _has_black_border(stack) else (0,)
    nodata = (*fill, -9999, -32768) if settings.nodata is None else (settings.nodata,)
    if offsets.has_baselines(sensor):
        nodata = (*nodata, 65535)
    layers = tuple((band, replace(by_name[band], nodata=nodata)) for band in sensor.bands)
    grid = min((header(layer.source).grid for _, layer in layers), key=lambda grid: abs(grid.affine.determinant))
    masks = tuple(Mask(rule, stack.layers[name]) for name, rule in rules.items())
    level = definition.raster_level(list(stack.layers), stack.hints)
    scene = Scene(str(stack.name), sensor, level, time, grid, layers, masks)
    stored = Survey(scene).band(sensor.key_band)
    seen = np.isfinite(stored)
    # Exports of neighbouring tiles share a grid and a day, but cover different parts of it.
    scene = replace(_without_empty_qa60(scene), part=f"{zlib.crc32(seen.tobytes()):x}")
    if definition.embedding:
        return as_vectors(scene, settings)
    return (_radar if sensor.radar else _optical)(scene, stack, stored[seen], settings)
