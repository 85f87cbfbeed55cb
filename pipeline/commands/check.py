"""`cropmap check`: try a job's settings, access, samples and scenes, without doing the job or writing anything."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING, Any

from classify.region.pixels import REGION_PIXELS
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
from pipeline.engines.constants import fit_constants
from pipeline.engines.cost import Cost
from pipeline.model import Merge
from pipeline.results import RegionFacts
from pipeline.stages.inputs import RunInputs, read_run_inputs
from pipeline.stages.region import Region
from pipeline.stages.sampling import extract, pixel_indices

if TYPE_CHECKING:
    from pipeline.engines.earthengine.parity import Parity

MOST_HOURS_TO_CHECK = 0.25


@dataclass(frozen=True, eq=False)
class Checked(RunInputs):
    """What a run would start from, what it would note, what the samples miss, and how the engines compare."""

    notes: list[Note]
    region_fit: RegionFacts | None = None
    parity: "Parity | None" = None
    cost: Cost | None = None
    eecu_hours: tuple[float, float] | None = None
    """The least and the most that a run on Earth Engine is expected to cost. It is an estimate."""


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
        checked = _with_cost(inputs, cost) if (cost := inputs.imagery.cost()) else _with_samples_read(inputs)
    if not parity:
        return checked
    from pipeline.engines.earthengine.parity import compare_engines

    return replace(checked, parity=compare_engines(inputs.imagery, inputs.recipe))


def _with_cost(inputs: RunInputs, cost: Cost) -> Checked:
    """Estimate a run's cost. The samples' features are read only if that is cheap."""
    samples = 0 if inputs.located is None else len(inputs.located.pixels)
    region = REGION_PIXELS if inputs.imagery.config.map.fit_to_region else 0
    hours = (2 * cost.of_points(samples) + cost.of_points(region))[1]
    if inputs.located is None or hours <= MOST_HOURS_TO_CHECK:
        checked = _with_samples_read(inputs)
    else:
        unread = Note(
            f"The scenes were not read at the samples, which could cost {hours:.1f} EECU-hours. The run will report "
            "samples under cloud, unsampled land and gaps.",
            f"未读取样本处的影像（可能耗费 {hours:.1f} EECU 小时）。"
            "正式运行时将报告被云遮挡的样本、未采样的地类和缺失。",
        )
        checked = Checked(**vars(inputs), notes=[*inputs.imagery.notes, unread])
    low, high = cost.of_run(samples, region).tolist()
    return replace(checked, cost=cost, eecu_hours=(low, high))


def _with_samples_read(inputs: RunInputs) -> Checked:
    """Read the samples' features, and compare them with the region's."""
    if (located := inputs.located) is None:
        return Checked(**vars(inputs), notes=list(inputs.imagery.notes))
    imagery, classes, facts = inputs.imagery, inputs.imagery.config.classes, None
    recipe = fit_constants(imagery, inputs.recipe, pixel_indices(located.pixels))
    extracted = extract(imagery, recipe, located)
    if imagery.config.map.fit_to_region:
        region = Region.read(imagery, recipe, extracted)
        facts = region.facts(region.fit()[1], Merge.other_class(extracted.table.classes, classes))
    notes = [*imagery.notes, *extracted.notes, *Merge.of(extracted.table.classes, classes).notes]
    usable = replace(located, pixels=extracted.pixels, rejected=extracted.rejected)
    return Checked(**vars(replace(inputs, located=usable)), notes=notes, region_fit=facts)
