"""Checking by the pixels that the offset of Sentinel-2's baseline 04.00 is removed exactly once."""

from dataclasses import replace
from datetime import date

import numpy as np

from features.errors import InputError
from features.scenes.safe import OFFSET, QUANTIFICATION
from features.scenes.scene import Scene
from features.scenes.survey import Survey
from features.sensors import SENTINEL_2, Sensor

FIRST_DAY = date(2022, 1, 25)
TILE_WIDTHS = (10_980, 5_490, 1_830)
MIN_PIXELS = 20
# Atmospheric correction leaves water and shadow a little below zero, but not this far.
TOO_DARK = -0.03
MANY = 0.1
SOME = 0.02


def has_baselines(sensor: Sensor) -> bool:
    """Whether the sensor is the one that has this offset."""
    return sensor.name == SENTINEL_2.name


def with_offset(scene: Scene, offset: float) -> Scene:
    """The scene with `offset`, in ten-thousandths of reflectance, in place of its own."""
    return scene.rescaled(lambda band: replace(band.scaling, offset=offset * band.scaling.divisor / QUANTIFICATION))


def _dark_bands(scene: Scene) -> list[str]:
    return list(dict.fromkeys(filter(None, (scene.sensor.key_band, scene.sensor.band_for("blue")))))


def negative_share(scene: Scene) -> float:
    """The share of clear pixels that are well below zero, in red or blue."""
    survey = Survey(scene)
    bands = [survey.band(name) for name in _dark_bands(scene)]
    negative = np.any([values < TOO_DARK for values in bands], axis=0)
    if not negative.any():
        return 0
    clear = np.isfinite(bands[0]) & ~survey.cloudy()
    return float(negative[clear].mean()) if clear.sum() >= MIN_PIXELS else 0


def refuse_negatives(scene: Scene, remedy: str) -> None:
    """Stop if many clear pixels are well below zero."""
    if negative_share(scene) > MANY:
        raise InputError(
            f"Many reflectances of {scene.id} are negative, so its offset seems to be removed twice. {remedy}"
        )


def checked_product(scene: Scene, stated: float | None) -> Scene:
    """A product's scene, once its pixels agree with its offset.

    A product that a tool has cropped or converted may have lost the offset that its metadata still lists.
    """
    layer = scene.layers[0][1]
    is_as_shipped = layer.source.name.endswith(".jp2") and scene.grid.width in TILE_WIDTHS
    if is_as_shipped or not layer.scaling.offset:
        return scene
    if stated == 0 and negative_share(scene) > SOME:
        return with_offset(scene, 0)
    refuse_negatives(scene, "If its files were changed after download, set scenes.offset = 0.")
    return scene


def _has_dark_pixels(survey: Survey) -> bool:
    bands = (survey.band(name) for name in _dark_bands(survey.scene))
    return any(np.sum(values < 0.09) > 0.002 * np.isfinite(values).sum() for values in bands)


def _has_bright_vegetation(survey: Survey) -> bool:
    """Whether vegetation is as bright as the offset would make it.

    Dense vegetation reflects under 0.06 in the red. Here it reflects 0.1 more, and nothing is darker than that.
    """
    if not {"B4", "B8"} <= set(survey.scene.sensor.bands) or _has_dark_pixels(survey):
        return False
    red, nir = survey.band("B4"), survey.band("B8")
    # Haze narrows the step to near infrared, and only SCL can be relied on to mark haze.
    lush = red[(nir - red > (0.15 if survey.scene.cloud_source == "SCL" else 0.25)) & ~survey.cloudy()]
    return len(lush) >= MIN_PIXELS and np.percentile(lush, 10) < 0.16


def plainly_has_offset(scene: Scene) -> bool:
    """Whether the pixels leave no doubt that they hold the offset.

    Thin cloud brightens vegetation too, so this needs an SCL by which most of the scene is clear.
    """
    survey = Survey(scene)
    if scene.cloud_source != "SCL" or not _has_bright_vegetation(survey):
        return False
    return survey.cloudy()[np.isfinite(survey.band(scene.sensor.key_band))].mean() < 0.4


def refuse_forgotten_offset(scenes: list[Scene]) -> None:
    """Stop if Sentinel-2 rasters that are read without an offset hold one.

    Thin cloud is ruled out by a scene's mask, or by there being no dark pixel in any scene of its era.
    """
    scenes = [scene for scene in scenes if has_baselines(scene.sensor) and not scene.layers[0][1].scaling.offset]
    for era in ([s for s in scenes if s.day >= FIRST_DAY], [s for s in scenes if s.day < FIRST_DAY]):
        suspects = [scene for scene in era if _has_bright_vegetation(Survey(scene))]
        if suspects and any(_has_dark_pixels(Survey(scene)) for scene in era):
            suspects = list(filter(plainly_has_offset, suspects))
        else:
            suspects = [s for s in suspects if s.cloud_source != "SCL" or plainly_has_offset(s)]
        if suspects:
            raise InputError(
                f"{suspects[0].id} seems to hold the offset that Sentinel-2 has had since baseline 04.00: even its "
                f"greenest fields reflect over 0.1 in the red. Set scenes.offset = {OFFSET}, with scenes.offset_from "
                f"= {FIRST_DAY} if older scenes lack it, or scenes.offset = 0 if the values are right."
            )
