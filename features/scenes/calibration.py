"""The scale and offset of optical scenes, by the order of evidence."""

import math
import re
from dataclasses import replace

import numpy as np

from features.scaling import TEN_THOUSANDTHS, Scaling
from features.scenes import names, offsets, safe
from features.scenes.evidence import Basis, strongest
from features.scenes.files import header
from features.scenes.scene import UNCALIBRATED, Alternative, Scene, StoredBand
from features.scenes.settings import SceneSettings
from features.scenes.stack import Stack
from features.scenes.survey import stored_sample
from features.sensors import sensor_named

MAX_REFLECTANCE = 2
EIGHT_BIT = Scaling(divisor=255)


def linear_scaling(scale: float, bias: float) -> Scaling:
    """value × scale + bias, in Sentinel-2's exact form when the scale is 1/10000."""
    if abs(scale * safe.QUANTIFICATION - 1) < 1e-6:
        return Scaling(round(bias * safe.QUANTIFICATION, 2), safe.QUANTIFICATION)
    return Scaling(gain=scale, bias=bias)


def declared_scaling(scale: float, offset: float) -> Scaling:
    """The scaling of a scale and an offset as metadata gives them. Some writers give the offset in stored units."""
    return linear_scaling(scale, offset * scale if abs(offset) > 1 > scale else offset)


def tagged_scaling(layer: StoredBand) -> Scaling | None:
    """The scaling that a band's own file declares."""
    head = header(layer.source)
    scale, bias = head.scales[layer.index - 1], head.offsets[layer.index - 1]
    if scale != 1 and scale > 0:
        return declared_scaling(scale, bias)
    if bias == safe.OFFSET:
        return Scaling(bias, safe.QUANTIFICATION)
    factor = re.fullmatch(r"[1-9][\d.]*", head.tags.get("REFLECTANCE_SCALE_FACTOR", ""))
    return Scaling(divisor=float(factor[0])) if factor else None


def is_float(layer: StoredBand) -> bool:
    return np.dtype(header(layer.source).dtype(layer.index)).kind == "f"


def stored_values(layer: StoredBand) -> np.ndarray:
    """A cheap sample of a band's stored values, without those that mean no data."""
    stored = stored_sample(layer, exact=False)
    return stored[~np.isin(stored, layer.nodata) & (np.abs(stored) < 1e30)]


def holds_fractions(layer: StoredBand) -> bool:
    """Whether a band's stored values are reflectance already. An empty band of floats is taken to be."""
    if not is_float(layer):
        return False
    stored = stored_values(layer)
    return not stored.size or bool(np.percentile(stored, 90) <= MAX_REFLECTANCE)


def _is_eight_bit(scene: Scene) -> bool:
    layer = scene.key_layer
    if not is_float(layer):
        return np.dtype(header(layer.source).dtype(layer.index)).itemsize == 1
    return not offsets.has_baselines(scene.sensor) and stored_values(layer).max() <= 255


def _baseline(stack: Stack) -> tuple[Basis, float]:
    stated = re.fullmatch(r"\d+\.\d+", stack.header.tags.get("PROCESSING_BASELINE", ""))
    named = ((basis, names.baseline_in(hint)) for basis, hint in stack.hints)
    return strongest((Basis.METADATA, float(stated[0]) if stated else None), *named, otherwise=0.0)


def _with_baseline(scene: Scene, stack: Stack) -> Scene:
    """A Sentinel-2 raster with the offset of its baseline, which many tools remove without saying so."""
    basis, baseline = _baseline(stack)
    if baseline < safe.FIRST_OFFSET_BASELINE:
        return scene.decided_by(offset=basis)
    offset = safe.baseline_offset(baseline)
    return replace(offsets.with_offset(scene, offset), alternative=safe.other_offset(offset)).decided_by(offset=basis)


def of_raster(scene: Scene, stack: Stack, settings: SceneSettings) -> Scene:
    """A raster's scene in reflectance: by its tags, else its product, else its sensor and the range of its values."""
    key, product = scene.key_layer, stack.product
    usual = product.scaling if product else sensor_named(scene.sensor.name).raster_scaling(scene.level)
    tagged, has_scale = tagged_scaling(key), settings.scale_of(scene.id, scene.day) is not None
    # Fractions are no evidence against a product's name, but they cannot be its whole numbers either.
    are_fractions = not tagged and holds_fractions(key)
    if not (tagged or are_fractions or has_scale) and _is_eight_bit(scene):
        scene = replace(scene.rescaled(lambda _: EIGHT_BIT), level=UNCALIBRATED)
        return scene.decided_by(scale=Basis.PIXELS, offset=Basis.ASSUMED)

    def scaling(band: StoredBand) -> Scaling:
        # A band that was saved as another type than the rest may hold 0–1 beside whole numbers, or the reverse.
        is_like_key = is_float(band) == is_float(key) and not tagged
        is_fraction = are_fractions if is_like_key else not tagged_scaling(band) and holds_fractions(band)
        return tagged_scaling(band) or (Scaling() if is_fraction else tagged or usual)

    basis, _ = strongest(
        (Basis.METADATA, tagged),
        (Basis.PIXELS, Scaling() if are_fractions else None),
        (Basis.PRODUCT, usual if product and not are_fractions else None),
        (Basis.NAME, usual if usual != TEN_THOUSANDTHS and not are_fractions else None),
        otherwise=usual,
    )
    scene = scene.rescaled(scaling).decided_by(scale=basis, offset=Basis.ASSUMED if are_fractions else basis)
    if basis == Basis.NAME:
        # Exports are often scaled to reflectance × 10,000, and keep their names.
        return replace(scene, alternative=Alternative(TEN_THOUSANDTHS, likely=False))
    if basis == Basis.ASSUMED and scene.level == "L1" and not has_scale:
        return replace(scene, level=UNCALIBRATED)
    if product and are_fractions:
        return scene.decided_by(offset=Basis.PRODUCT)
    is_untold = not (tagged or product) and offsets.has_baselines(scene.sensor)
    return _with_baseline(scene, stack) if is_untold else scene


def _stated(own: Scaling, scale: float | None, offset: float | None) -> Scaling:
    """A band's scaling under the user's settings. Its own offset stays if its own scale does."""
    if scale is None or math.isclose(scale, own.scale, rel_tol=1e-3):
        if offset is None:
            return own
        scale, same = own.scale, True
    else:
        offset, same = offset or 0, False
    if scale == 1 and abs(offset) > MAX_REFLECTANCE:
        offset /= safe.QUANTIFICATION
    elif abs(offset) < 1 and scale < 0.01:
        offset /= scale  # it is in reflectance, as Landsat's −0.2 is
    return replace(own, offset=offset) if same and own.gain is None else linear_scaling(scale, offset * scale)


def with_settings(scene: Scene, settings: SceneSettings) -> Scene:
    """An optical scene of any source with the user's scale and offset, which no other evidence overrules."""
    scale, offset = settings.scale_of(scene.id, scene.day), settings.offset_of(scene.id, scene.day)
    if scene.sensor.radar or (scale is None and offset is None):
        return scene
    stated = scene.rescaled(lambda band: _stated(band.scaling, scale, offset))
    own, new = scene.key_layer.scaling, stated.key_layer.scaling
    if scale is not None:
        stated = stated.decided_by(scale=Basis.SETTING)
    if offset is None and own == new:
        is_of_scale = scene.alternative and scene.alternative.scaling.scale != own.scale
        return replace(stated, alternative=None) if is_of_scale else stated
    overruled = own.scale == new.scale and own.stored_offset < 0 <= new.stored_offset
    stated = stated.decided_by(offset=Basis.ASSUMED if offset is None else Basis.SETTING)
    return replace(stated, alternative=None, overruled=overruled)
