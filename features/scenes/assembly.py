"""Making a scene of a raster that has no product metadata."""

from dataclasses import replace

import numpy as np

from features.scenes import calibration, embeddings, offsets, radar
from features.scenes.evidence import Basis, Evidence
from features.scenes.files import header
from features.scenes.identity import Identity
from features.scenes.masks import cloud_mask
from features.scenes.scene import Mask, Scene
from features.scenes.settings import SceneSettings
from features.scenes.stack import CLOUD_BAND, Stack
from features.scenes.survey import stored_sample
from features.sensors.registry import OTHER

BORDER_SHARE = 0.01


def _has_black_border(stack: Stack) -> bool:
    """Whether zero is fill in a picture.

    In a picture zero is also the deepest shadow, but that is never a large share of every band.
    """
    if "alpha" in stack.layers:
        return False
    samples = (stored_sample(layer) for layer in stack.layers.values())
    return all(np.sum(stored == 0) > BORDER_SHARE * stored.size for stored in samples)


def _no_data(stack: Stack, identity: Identity, settings: SceneSettings) -> tuple[float, ...]:
    # Zero is fill in satellite products, and in exports from Earth Engine, which do not declare it.
    is_picture = identity.definition is OTHER and stack.header.dtypes[0] == "uint8"
    fill = () if is_picture and not _has_black_border(stack) else (0,)
    nodata = (*fill, -9999, -32768) if settings.nodata is None else (settings.nodata,)
    saturated = (65535,) if offsets.has_baselines(identity.definition.sensor()) else ()
    return *nodata, *saturated, *(stack.product.nodata if stack.product else ())


def masks_of(stack: Stack, settings: SceneSettings) -> tuple[Mask, ...]:
    """The masks among a stack's layers."""
    return tuple(
        cloud_mask(stack.layers[name], rule.name, settings) if rule == CLOUD_BAND else Mask(rule, stack.layers[name])
        for name, rule in stack.masks.items()
        if name.lower() not in map(str.lower, settings.ignore_masks)
    )


def scene_of(name: str, stack: Stack, identity: Identity, settings: SceneSettings) -> Scene:
    """The scene that a stack holds, in reflectance or dB."""
    definition, product = identity.definition, stack.product if identity.basis == Basis.PRODUCT else None
    sensor, nodata = definition.sensor(identity.bands.values()), _no_data(stack, identity, settings)
    by_name = {new: stack.layers[old] for old, new in identity.bands.items()}
    layers = tuple((band, replace(by_name[band], nodata=nodata)) for band in sensor.bands)
    grid = min((header(layer.source).grid for _, layer in layers), key=lambda grid: abs(grid.affine.determinant))
    tags, own_name, *folders = (hint for _, hint in stack.hints)
    level = product.level if product else definition.raster_level(list(stack.layers), [f"{own_name} {tags}", *folders])
    evidence = Evidence(identity.basis, stack.date_basis, mask=Basis.PRODUCT if product else Basis.METADATA)
    scene = Scene(name, sensor, level, stack.time, grid, layers, masks_of(stack, settings), evidence=evidence)
    if definition.embedding:
        return embeddings.as_vectors(scene, settings)
    return radar.in_decibels(scene, stack, settings) if sensor.radar else calibration.of_raster(scene, stack, settings)
