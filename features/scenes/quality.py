"""Checking that a scene's masks hold what their names promise, before any is trusted."""

from dataclasses import replace

import numpy as np

from features.errors import InputError
from features.scaling import Scaling
from features.scenes import clouds
from features.scenes.calibration import is_float
from features.scenes.scene import ALPHA, UNCALIBRATED, Mask, Scene
from features.scenes.settings import SceneSettings
from features.scenes.survey import MIN_PIXELS, Survey, stored_sample
from features.sensors import QualityBand, landsat, sentinel2

# Earth Engine's QA60 is empty between these days, whatever the sky.
QA60_GAP = ("2022-01-25", "2024-02-28")
_LANDSAT = landsat.DEFINITION.scaling
# How to undo what an export does to a mask when it scales the whole image to reflectance.
UNDOINGS = (
    Scaling(),
    Scaling(gain=10_000),
    Scaling(offset=1000),
    Scaling(gain=10_000, bias=1000),
    Scaling(offset=-1000),
    Scaling(gain=1 / _LANDSAT.scale, bias=-_LANDSAT.stored_offset),
)
FILL = (255, -9999, -32768, 65_535)
# Lossy compression leaves some values out of range.
IN_RANGE = 0.9


def _fits(rule: QualityBand, values: np.ndarray) -> bool:
    return bool(np.mean((values > -0.1) & (values < rule.highest + 0.1)) >= IN_RANGE)


def _decoded(mask: Mask, scene: Scene) -> Mask:
    """The mask with the scaling that gives back its classes or bits."""
    rule = mask.rule
    if not (rule.classes or rule.bits) or rule == ALPHA:
        return mask
    has_floats = is_float(mask.layer)
    if rule.bits and not has_floats:
        return mask
    stored = stored_sample(mask.layer, exact=has_floats or rule.otherwise is not None)
    stored = stored[(stored != 0) & ~np.isin(stored, FILL) & (np.abs(stored) < 1e30)]
    if not stored.size:
        # The flags that the sample missed may be scaled in any way.
        return replace(mask, rule=replace(rule, bits=0)) if rule.bits else mask
    for undoing in UNDOINGS:
        values = undoing.apply(stored)
        if (np.abs(values - np.rint(values)) < 0.02).all() and values.max() > 0.5:
            is_other = rule.otherwise and values.max() > rule.highest + 0.5
            if _fits(meant := rule.otherwise if is_other and rule.otherwise else rule, values):
                return Mask(meant, replace(mask.layer, scaling=undoing))
    # Resampling and averaging blend the values of a mask, which is then as good as its nearest ones.
    for undoing in UNDOINGS[: 2 if rule.classes else 1]:
        if _fits(rule, values := undoing.apply(stored)) and values.max() > (1 if rule.classes else 7):
            return replace(mask, layer=replace(mask.layer, scaling=undoing))
    raise InputError(
        f"The mask {rule.name} of {scene.id} holds values from {stored.min():g} to {stored.max():g}, which are not its "
        f'classes or flags. Export it unchanged, or screen by colour with scenes.ignore_masks = ["{rule.name}"].'
    )


def _says_nothing(mask: Mask, scene: Scene) -> bool:
    """Whether a mask is empty where the scene is not: an SCL of zeros, or a QA60 of the years in which it was."""
    if mask.rule.name == sentinel2.SCL.name and not scene.version:
        return not stored_sample(mask.layer, exact=False).any() and Survey(scene).seen.sum() >= MIN_PIXELS
    in_gap = QA60_GAP[0] <= str(scene.day) <= QA60_GAP[1] or not scene.dated
    return mask.rule.name == sentinel2.QA60.name and in_gap and not Survey(replace(scene, masks=(mask,))).cloudy.any()


def with_checked_masks(scene: Scene, settings: SceneSettings) -> Scene:
    """The scene with the masks that are wanted and say something, each read as its values show."""
    ignored = {name.lower() for name in settings.ignore_masks}
    masks = [mask for mask in scene.masks if mask.rule.name.lower() not in ignored]
    masks = [mask if mask.rule.name in clouds.PLAIN_MASKS else _decoded(mask, scene) for mask in masks]
    return replace(scene, masks=tuple(mask for mask in masks if not _says_nothing(mask, scene)))


def refuse_inverted_mask(scene: Scene) -> None:
    """Stop if a mask of 0 and 1 marks the ground and leaves the cloud. Tools differ on which is which."""
    plain = tuple(mask for mask in scene.masks if mask.rule in [QualityBand(name) for name in clouds.PLAIN_MASKS])
    if not (plain and scene.sensor.band_for("blue") and scene.sensor.band_for("red")) or scene.level == UNCALIBRATED:
        return
    survey = Survey(replace(scene, masks=plain))
    white = clouds.looks_cloudy(scene, survey.band, clouds.usual_haze_limit(scene.level))
    marked = white[survey.seen & survey.cloudy]
    if survey.share(white) > 0.7 and len(marked) >= MIN_PIXELS and marked.mean() < 0.2:
        raise InputError(
            f"The cloud mask {plain[0].layer.source.name} marks the clear ground of {scene.id} and leaves its cloud. "
            f"If 0 means cloud in it, set scenes.cloud_values = [0]. If it is right, set scenes.cloud_threshold = 1."
        )
