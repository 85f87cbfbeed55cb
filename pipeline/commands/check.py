"""`cropmap check`: try a job's settings, access, samples and scenes, without doing the job or writing anything."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from features.acquisitions import Acquisition, Schedule, Survey, plan_schedule
from features.calendar import Span, Timetable
from features.errors import InputError
from features.notes import Note
from features.scenes.release import reading_scenes
from pipeline.cache import StageCache
from pipeline.config.loading import in_season
from pipeline.config.places import is_asset_id
from pipeline.config.schema import Config
from pipeline.console import Stopwatch
from pipeline.inputs.labels import class_order
from pipeline.model import Merge
from pipeline.stages.inputs import RunInputs, read_run_inputs

if TYPE_CHECKING:
    from pipeline.engines.earthengine.parity import Parity


@dataclass(frozen=True, eq=False)
class Checked(RunInputs):
    """What a run would start from, what it would note, and how the engines compare if that was asked."""

    notes: list[Note]
    parity: "Parity | None" = None


def check(
    config: Config,
    parity: bool = False,
    today: date | None = None,
    on_survey: Callable[[list[Acquisition]], object] = len,
) -> Checked:
    """Raise what a run would raise before its slow work. `on_survey` is shown all scenes, even if none is of use."""
    config = in_season(config, today)[0]
    if parity and not is_asset_id(config.require("imagery")):
        raise InputError("--parity compares Earth Engine with the local engine. Give a collection as --imagery.")

    def scheduler(timetable: Timetable, survey: Survey, *rest: Any) -> Schedule:
        def watched(spans: list[Span] | None) -> list[Acquisition]:
            on_survey(scenes := survey(spans))
            return scenes

        return plan_schedule(timetable, watched, *rest)

    with reading_scenes():
        inputs = read_run_inputs(config, today, StageCache(), Stopwatch(), scheduler)
    notes = list(inputs.imagery.notes)
    if located := inputs.located:
        notes += [*located.notes, *Merge.of(tuple(class_order(located.pixels["label"])), config.classes).notes]
    if not parity:
        return Checked(**vars(inputs), notes=notes)
    from pipeline.engines.earthengine.parity import compare_engines

    return Checked(**vars(inputs), notes=notes, parity=compare_engines(inputs.imagery, inputs.recipe))
