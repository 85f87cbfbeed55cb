"""The one check of every scene after calibration, whatever its source: against physics and against the other dates.

Where the scene's source is known to deliver a second scaling under the same label, and only that one fits, the pixels
decide. Anything else stops the run, or leaves out an item of a catalogue.
"""

from dataclasses import replace

from features.errors import InputError
from features.notes import Note, joined
from features.parallel import map_threads
from features.scenes import offsets, other_dates, physics, remedies
from features.scenes.evidence import Basis
from features.scenes.scene import Found, Scene
from features.scenes.settings import EVERY_SCENE, SceneSettings, as_table, is_named
from features.scenes.survey import Survey
from features.sensors.registry import OTHER

TRUST = "If its values are right, set scenes.check_values = false."
SHOWN = 5


def _by_alternative(scene: Scene) -> Scene:
    """The scene under its other scaling."""
    assert scene.alternative
    other, decided = scene.alternative.scaling, replace(scene, alternative=None).decided_by(offset=Basis.PIXELS)
    if offsets.has_baselines(scene.sensor):
        return offsets.with_offset(decided, other.offset)
    return decided.rescaled(lambda _: other).decided_by(scale=Basis.PIXELS)


def _is_contradicted(survey: Survey) -> bool:
    """Whether a scene's own pixels speak for its other scaling."""
    scene = survey.scene
    if not scene.alternative:
        return False
    if scene.alternative.scaling.offset:
        return offsets.plainly_has_offset(survey)
    # A wrong offset leaves the darkest ground negative, and a wrong scale nearly all of it.
    by_offset = physics.SOME if scene.alternative.likely else physics.MANY
    return physics.negative_share(survey) > (by_offset if offsets.has_baselines(scene.sensor) else physics.MOST)


def _decided_alone(scene: Scene) -> tuple[Survey, Note | None]:
    """The scene under the scaling that its own pixels allow, and what is still impossible about it."""
    survey = Survey(scene)
    if _is_contradicted(survey) and not physics.wrong_units(other := Survey(_by_alternative(scene))):
        return other, None
    return survey, physics.wrong_units(survey)


class _Check:
    """The check of the optical scenes that were found. `surveys` holds those that are still in use, by id."""

    def __init__(self, found: Found, settings: SceneSettings) -> None:
        self.found, self.settings = found, settings
        self.surveys: dict[str, Survey] = {}

    def run(self) -> None:
        looks = list(map_threads(_decided_alone, filter(physics.is_reflectance, self.found.optical)))
        self.surveys = {survey.scene.id: survey for survey, _ in looks}
        if self._units([(survey.scene, fault) for survey, fault in looks if fault]):
            self._bands()
            for step in (offsets.SENTINEL_STEP, offsets.LANDSAT_STEP):
                self._other_dates(step)
                self._forgotten_offset(step)
            self._other_units()
        stated = self.found.scenes
        self.found.scenes = [self.surveys[scene.id].scene if scene.id in self.surveys else scene for scene in stated]
        if decided := [old.id for old, new in zip(stated, self.found.scenes, strict=True) if old is not new]:
            listed = joined([*decided[:SHOWN], *["…"] * (len(decided) > SHOWN)])
            self.found.note(
                f"The pixels of {listed} rule out the stated scale or offset, so the other usual one was taken.",
                f"{listed.zh} 的像元值与所标注的比例或偏移量不符，已改用另一种常见的换算方式。",
            )

    def _reject(self, scenes: list[Scene], reason: Note, message: str) -> None:
        # What a setting has caused is not the provider's fault.
        if any(Basis.SETTING in (scene.evidence.scale, scene.evidence.offset) for scene in scenes):
            raise InputError(message)
        self.found.reject(scenes, reason, message)
        for scene in scenes:
            del self.surveys[scene.id]

    def _units(self, faults: list[tuple[Scene, Note]]) -> bool:
        """Refuse values that cannot be reflectance. False if they are raw counts, of which no more can be said."""
        if not faults:
            return True
        (first, fault), wrong = faults[0], [scene for scene, _ in faults]
        may_be_counts = (
            first.sensor.name == OTHER.name
            and first.evidence.scale == Basis.ASSUMED
            and fault in (physics.TOO_BRIGHT, physics.TOO_DARK)
            and remedies.likely_units(first) != remedies.LANDSAT_LEVEL_2
        )
        if may_be_counts and not self.settings.spectral_test:
            self.found.note(
                f"{first.id} is taken to hold raw counts, since {fault}.",
                f"{first.id} 按原始 DN 值处理：若作为反射率，则{fault.zh}。",
            )
            return False
        right = [survey.scene for survey in self.surveys.values() if survey.scene not in wrong]
        remedy = remedies.for_units(wrong, right, self.settings)
        remedy += " If it holds raw counts, set scenes.spectral_test = false." * may_be_counts
        remedy += f" To leave it out, set {remedies.exclusion([first], self.settings)}." * bool(right)
        self._reject(wrong, fault, f"{first.id} cannot be reflectance: {fault}. {remedies.read_as(first)} {remedy}")
        return True

    def _bands(self) -> None:
        # Products and catalogues name their bands beyond doubt.
        for survey in (survey for survey in self.surveys.values() if not survey.scene.version):
            if fault := physics.wrong_bands(survey):
                scene = survey.scene
                raise InputError(
                    f"The bands of {scene.id} cannot be {', '.join(scene.sensor.bands)} of {scene.sensor.name} "
                    f"({scene.evidence.sensor}): {fault}. Name the satellite whose band numbers it has, as in "
                    f'scenes.sensor = "landsat-8" or "sentinel-2", or list its bands in order in scenes.bands. {TRUST}'
                )

    def _is_vouched_for(self, scene: Scene) -> bool:
        """Whether the user has given this scene its offset by name."""
        named = as_table(self.settings.offset).keys() - {EVERY_SCENE}
        return not scene.overruled and any(is_named(key, scene.id, scene.day) for key in named)

    def _corrected(self, scenes: list[Scene], step: float) -> list[Survey] | None:
        """The scenes under their alternatives, if each has one that adds `step` and is possible."""
        if not all(scene.alternative and (step < 0 or scene.alternative.likely) for scene in scenes):
            return None
        surveys = [Survey(_by_alternative(scene)) for scene in scenes]
        for scene, survey in zip(scenes, surveys, strict=True):
            old, new = scene.key_layer.scaling, survey.scene.key_layer.scaling
            is_step = abs(new.stored_offset * new.scale - old.stored_offset * old.scale - step) < 1e-3
            if not is_step or physics.negative_share(survey) > physics.SOME:
                return None
        return surveys

    def _other_dates(self, step: float) -> None:
        for bright, dark in other_dates.steps_between(list(self.surveys.values()), step):
            # Of two sides of one size either may be the odd one, and then only one of them may be open to doubt.
            sides = [(bright, -step)] * (len(bright) <= len(dark)) + [(dark, step)] * (len(dark) <= len(bright))
            corrections = [surveys for side in sides if (surveys := self._corrected(*side))]
            if len(corrections) == 1:
                self.surveys |= {survey.scene.id: survey for survey in corrections[0]}
                continue
            odd, change = sides[0]
            # Ground that is dark without being negative proves that it holds no offset, not that it lost one.
            if change > 0 and not any(scene.key_layer.scaling.stored_offset for scene in dark):
                odd, change = bright, -step
            if all(map(self._is_vouched_for, odd)):
                continue
            en, zh = ("brighter", "高") if change < 0 else ("darker", "低")
            reason = Note(f"it is {step:g} {en} than other dates in every band", f"各波段均比其他日期{zh} {step:g}")
            rest = dark if change < 0 else bright
            message = (
                f"{odd[0].id} is {step:g} {en} than {rest[0].id} in every band, as when "
                f"only some scenes hold an offset. {remedies.read_as(odd[0])} Set "
                f"{remedies.for_step(odd, change, rest, self.settings)}, or {remedies.exclusion(odd, self.settings)} "
                f"if it is haze. {TRUST}"
            )
            if len(corrections) == 2 or len(odd) >= len(rest):
                raise InputError(message)
            self._reject(odd, reason, message)

    def _other_units(self) -> None:
        for scene, factor in other_dates.in_other_units(list(self.surveys.values())):
            reason = Note(
                f"it is {factor:.1f} times as bright as other dates in every band",
                f"各波段亮度均为其他日期的 {factor:.1f} 倍",
            )
            message = (
                f"{scene.id} seems to have another scale: {reason}. {remedies.read_as(scene)} Give it its own in a "
                f"table in scenes.scale, or set {remedies.exclusion([scene], self.settings)}. {TRUST}"
            )
            self._reject([scene], reason, message)

    def _forgotten_offset(self, step: float) -> None:
        """Refuse scenes that hold an offset which nothing declares, or which a setting has overruled."""

        def is_open_to_doubt(scene: Scene) -> bool:
            is_told = scene.version or scene.evidence.offset in (Basis.SETTING, Basis.PRODUCT)
            # With the spectral test off, a sensor that is not known may hold raw counts.
            is_told = is_told or (scene.sensor.name == OTHER.name and not self.settings.spectral_test)
            has_none = not scene.key_layer.scaling.stored_offset
            return offsets.usual_step(scene) == step and has_none and (scene.overruled or not is_told)

        surveys = [survey for survey in self.surveys.values() if is_open_to_doubt(survey.scene)]
        if holding := [survey.scene for survey in offsets.holding_offset(surveys, step)]:
            first = holding[0]
            rest = [survey.scene for survey in self.surveys.values() if offsets.has_dark_pixels(survey, step)]
            odd = holding if rest else [survey.scene for survey in surveys]
            remedy = f"Set {remedies.for_step(odd, -step, rest, self.settings)}."
            remedy += f" {TRUST}" if first.overruled else " If its values are right, set scenes.offset = 0."
            raise InputError(
                f"{first.id} seems to hold the offset that its provider adds: even its greenest fields reflect over "
                f"{step:g} in the red. {remedies.read_as(first)} {remedy}"
            )


def verify_scenes(found: Found, settings: SceneSettings) -> None:
    """Leave in `found` only scenes whose values are possible, each under the scaling that makes them so."""
    if settings.check_values:
        _Check(found, settings).run()
