"""The settings that would make a scene's values possible, worded for a message. Each is tried on the pixels first."""

import json

from features.scaling import TEN_THOUSANDTHS, Scaling
from features.scenes import calibration, offsets, physics, safe
from features.scenes.scene import Scene
from features.scenes.settings import SceneSettings, as_table
from features.scenes.survey import MIN_PIXELS, Survey
from features.sensors import landsat

LANDSAT_LEVEL_2 = landsat.DEFINITION.scaling
FRACTIONS = {
    Scaling(): "reflectance from 0 to 1",
    Scaling(0.1): "reflectance with Sentinel-2's offset removed twice",
    Scaling(gain=0.275, bias=-0.2): "the numbers of Landsat Collection 2, Level 2, divided by 10,000",
    Scaling(gain=10_000): "reflectance that was divided by 10,000 twice",
}
WHOLE_NUMBERS = {
    TEN_THOUSANDTHS: "reflectance × 10,000",
    Scaling(1000, 10_000): "reflectance × 10,000 with Sentinel-2's offset removed twice",
    LANDSAT_LEVEL_2: "the numbers of Landsat Collection 2, Level 2",
    Scaling(divisor=65_535): "reflectance × 65,535",
    Scaling(divisor=100): "reflectance in per cent",
    Scaling(divisor=1_000): "reflectance × 1,000",
}


def number(value: float) -> str:
    """A scale or an offset as TOML, with no exponent."""
    return f"{float(f'{value:.6g}') + 0:.12f}".rstrip("0").rstrip(".")


def read_as(scene: Scene) -> str:
    """How a scene was read, and on what evidence."""
    scaling, evidence = scene.key_layer.scaling, scene.evidence
    return (
        f"It was read with the scale {number(scaling.scale)} ({evidence.scale}) and the offset "
        f"{number(scaling.stored_offset)} ({evidence.offset})."
    )


def setting(key: str, values: dict[str, float], for_all: bool, settings: SceneSettings) -> str:
    """The setting that gives scenes these `values`, and keeps what the user gave the others."""
    if for_all and len(set(values.values())) == 1:
        return f"scenes.{key} = {number(next(iter(values.values())))}"
    table = as_table(getattr(settings, key)) | values
    entries = (f"{json.dumps(name, ensure_ascii=False)} = {number(value)}" for name, value in table.items())
    return f"scenes.{key} = {{{', '.join(entries)}}}"


def exclusion(scenes: list[Scene], settings: SceneSettings) -> str:
    """The setting that leaves scenes out."""
    return f"scenes.exclude = {json.dumps([*settings.exclude, *(scene.id for scene in scenes)], ensure_ascii=False)}"


def is_possible(scene: Scene, scaling: Scaling) -> bool:
    """Whether the scene's values could be reflectance under `scaling`."""
    if scaling.offset > 0 and physics.wrong_units(Survey(scene)) != physics.NEGATIVE:
        return False  # adding 0.1 would make anything that is too dark possible
    survey = Survey(scene.rescaled(lambda _: scaling))
    return not (physics.wrong_units(survey) or physics.wrong_bands(survey))


def likely_units(scene: Scene) -> Scaling | None:
    """The first of the usual ways to store reflectance under which the scene's values are possible."""
    forms = FRACTIONS if calibration.holds_fractions(scene.key_layer) else WHOLE_NUMBERS
    return next((scaling for scaling in forms if is_possible(scene, scaling)), None)


def for_units(wrong: list[Scene], right: list[Scene], settings: SceneSettings) -> str:
    """What to set for scenes whose values are impossible, so that the `right` ones stay so."""
    scaling = likely_units(wrong[0])
    if scaling is None:
        return "No usual scale fits it. Export it again, or set scenes.scale and scenes.offset as its provider states."
    own = wrong[0].key_layer.scaling
    if scaling.scale >= 10 * own.scale:
        # A date in the same units can pass for dark water.
        dim = [scene for scene in right if scene.key_layer.scaling == own and Survey(scene).clear.sum() >= MIN_PIXELS]
        wrong = [*wrong, *(scene for scene in dim if is_possible(scene, scaling))]
        right = [scene for scene in right if scene not in wrong]
    alike = [scene.id for scene in wrong if is_possible(scene, scaling)]
    # A scene with nothing clear passed for want of pixels, and says nothing against a setting for all.
    is_mixed = len(alike) < len(wrong) or any(Survey(scene).clear.sum() >= MIN_PIXELS for scene in right)
    for_all = not (is_mixed or settings.offset_from)
    scale = setting("scale", dict.fromkeys(alike, scaling.scale), for_all, settings)
    offset = setting("offset", dict.fromkeys(alike, scaling.stored_offset), for_all, settings)
    return f"If it holds {(FRACTIONS | WHOLE_NUMBERS)[scaling]}, set {scale} and {offset}."


def for_step(odd: list[Scene], step: float, rest: list[Scene], settings: SceneSettings) -> str:
    """The setting that adds `step` to the reflectance of the `odd` scenes, and not to that of the `rest`."""
    scalings = {scene.id: scene.key_layer.scaling for scene in odd}
    values = {name: round(own.stored_offset + step / own.scale, 2) for name, own in scalings.items()}
    is_by_era = rest and max(scene.day for scene in rest) < offsets.FIRST_DAY <= min(scene.day for scene in odd)
    if is_by_era and set(values.values()) == {safe.OFFSET} and settings.offset is None:
        return f"scenes.offset = {safe.OFFSET} and scenes.offset_from = {offsets.FIRST_DAY}"
    return setting("offset", values, not (rest or settings.offset_from), settings)
