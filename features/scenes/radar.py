"""The units and the orbit of Sentinel-1 rasters."""

from dataclasses import replace

import numpy as np

from features.errors import InputError
from features.scenes import names
from features.scenes.calibration import tagged_scaling
from features.scenes.evidence import Basis
from features.scenes.scene import Scene
from features.scenes.settings import SceneSettings
from features.scenes.stack import Stack
from features.scenes.survey import Survey


def in_decibels(scene: Scene, stack: Stack, settings: SceneSettings) -> Scene:
    """The scene as backscatter in dB. One that cannot be calibrated backscatter stops the run."""
    words = set().union(*(names.words_in(hint) for _, hint in stack.hints))
    orbits = [name for name in ("ascending", "descending") if words & {name, name[:3], name[:4]}]
    scene = replace(scene, orbit=orbits[0] if len(orbits) == 1 else None)
    scene = scene.rescaled(lambda band: tagged_scaling(band) or band.scaling)
    survey = Survey(scene)
    values = survey.band(scene.sensor.key_band)[survey.seen]
    middle = np.median(values) if values.size else -1
    if not -50 < middle < 5:
        raise InputError(
            f"{stack.shown} does not hold calibrated backscatter: its median is {middle:g}. Calibrate and "
            "terrain-correct it, and save it as dB or power."
        )
    decibels = {"dB": 0, "power": 10, "amplitude": 20}[settings.radar_units or ("dB" if middle < 0 else "power")]
    if decibels and middle < 0 < values.size:
        raise InputError(f'{stack.shown} holds negative values, so it is in dB. Set scenes.radar_units = "dB".')
    basis = Basis.SETTING if settings.radar_units else Basis.PIXELS
    return scene.rescaled(lambda band: replace(band.scaling, decibels=decibels)).decided_by(scale=basis, offset=basis)
