"""The signs in a scene's own pixels that it still holds the offset which its provider adds to every value."""

from dataclasses import replace
from datetime import date

import numpy as np

from features.grid import pixel_metres
from features.scenes.safe import OFFSET, QUANTIFICATION
from features.scenes.scene import Scene
from features.scenes.survey import MIN_PIXELS, Survey
from features.sensors import SENTINEL_2, Sensor, landsat
from features.sensors.registry import OTHER

FIRST_DAY = date(2022, 1, 25)
# In reflectance: what Sentinel-2 has added since baseline 04.00, and what Landsat Collection 2 adds.
SENTINEL_STEP = -OFFSET / QUANTIFICATION
LANDSAT_STEP = -landsat.DEFINITION.scaling.bias
# Dense vegetation reflects less than this in the red.
LUSH_RED = 0.06
MOSTLY_CLEAR = 0.6


def has_baselines(sensor: Sensor) -> bool:
    """Whether the sensor is the one whose offset depends on the processing baseline."""
    return sensor.name == SENTINEL_2.name


def with_offset(scene: Scene, offset: float) -> Scene:
    """The scene with `offset`, in ten-thousandths of reflectance, in place of its own."""
    return scene.rescaled(lambda band: replace(band.scaling, offset=offset * band.scaling.divisor / QUANTIFICATION))


def usual_step(scene: Scene) -> float | None:
    """The reflectance that the scene's provider may have added, if it adds any."""
    is_landsat = scene.sensor.name == landsat.DEFINITION.name
    if is_landsat or scene.key_layer.scaling.gain == landsat.DEFINITION.scaling.gain:
        return LANDSAT_STEP
    # Libraries that load Sentinel-2 from a catalogue name its bands by role, and the file then names no sensor.
    bands = scene.sensor.bands if scene.sensor.name == OTHER.name else ()
    is_unnamed = "blue" in bands and ("swir1" in bands or pixel_metres(scene.grid) == 10)
    return SENTINEL_STEP if has_baselines(scene.sensor) or is_unnamed else None


def has_dark_pixels(survey: Survey, step: float) -> bool:
    """Whether some pixels are darker than the offset alone would make them."""
    return any(np.sum(survey.role(role) < step - 0.01) > 0.002 * survey.seen.sum() for role in ("red", "blue"))


def has_bright_vegetation(survey: Survey, step: float) -> bool:
    """Whether dense vegetation is as bright as the offset would make it, and nothing is darker than that."""
    if has_dark_pixels(survey, step):
        return False
    red, nir = survey.role("red"), survey.role("nir")
    # Haze narrows the step to near infrared, and only SCL can be relied on to mark haze.
    lush = red[(nir - red > (0.15 if survey.scene.cloud_source == "SCL" else 0.25)) & survey.clear]
    return len(lush) >= MIN_PIXELS and bool(np.percentile(lush, 10) < step + LUSH_RED)


def plainly_has_offset(survey: Survey, step: float = SENTINEL_STEP) -> bool:
    """Whether the pixels leave no doubt that they hold the offset.

    Thin cloud brightens vegetation too, so this needs an SCL by which most of the scene is clear.
    """
    if survey.scene.cloud_source != "SCL" or not has_bright_vegetation(survey, step):
        return False
    return bool(survey.clear.sum() > MOSTLY_CLEAR * survey.seen.sum())


def holding_offset(surveys: list[Survey], step: float) -> list[Survey]:
    """Those of some scenes of one provider that seem to hold its offset.

    Thin cloud is ruled out by a scene's mask, or by there being no dark pixel in any scene of its era.
    """
    found = []
    for is_new in (True, False):
        era = [survey for survey in surveys if (survey.scene.day >= FIRST_DAY) == is_new]
        suspects = [survey for survey in era if has_bright_vegetation(survey, step)]
        is_mixed = suspects and any(has_dark_pixels(survey, step) for survey in era)
        found += [s for s in suspects if plainly_has_offset(s, step) or not (is_mixed or s.scene.cloud_source == "SCL")]
    return found
