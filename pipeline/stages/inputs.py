"""All that a run reads and checks before its slow work. `check` starts with this too, so the two cannot disagree."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from features.acquisitions import plan_schedule
from features.builder import build_recipe
from features.errors import InputError
from features.recipe import Recipe
from pipeline.areas.stage import AreaInputs, read_area_inputs, refuse_replacing_inputs
from pipeline.cache import StageCache
from pipeline.config.places import is_asset_id
from pipeline.config.schema import Config
from pipeline.console import Stopwatch
from pipeline.engines.base import Imagery
from pipeline.inputs.labels import class_order
from pipeline.inputs.pixels import Located, locate
from pipeline.inputs.samples import read_samples, samples_from_frame
from pipeline.model import Merge
from pipeline.stages.preparation import Scheduler, prepare
from pipeline.stages.sampling import fewest_classes
from pipeline.training import learner_for, main_candidate


@dataclass(frozen=True, eq=False)
class RunInputs:
    """The imagery, the features to read from it, and the samples on its grid, which are None if none were named."""

    imagery: Imagery
    recipe: Recipe
    located: Located | None
    samples_read: int
    areas: AreaInputs


def read_run_inputs(
    config: Config, today: date | None, cache: StageCache, stopwatch: Stopwatch, scheduler: Scheduler = plan_schedule
) -> RunInputs:
    """Files come first, since a fault in one should not wait for the survey."""
    place, reading = config.samples, (config.label, config.sample_file, config.classes)
    with stopwatch.stage("inputs"):
        learner = learner_for(main_candidate(config).classifier, config)
        learner.make()
        samples = read_samples(place, *reading) if place and not is_asset_id(place) else None
        areas = area_inputs_for(config)
    with stopwatch.stage("scenes", "Looking at the scenes"):
        imagery = prepare(config, today, cache, scheduler)
        recipe = learner.recipe_from(build_recipe(imagery.schedule.series, config.features))
        if place is None:
            return RunInputs(imagery, recipe, None, 0, areas)
        samples = samples or samples_from_frame(imagery.read_table("samples"), *reading, place)
        located = locate(samples, imagery.grid, imagery.region, config.sample_file, config.seed)
    classes = tuple(class_order(located.pixels["label"]))
    if len(classes) < fewest_classes(config):
        raise InputError(
            f"samples: a map needs two classes, and those in the region have {len(classes)}. Check --label."
        )
    Merge.of(classes, config.classes)
    return RunInputs(imagery, recipe, located, samples.read, areas)


def area_inputs_for(config: Config) -> AreaInputs:
    """The reference, zones and parcels. Reference labels are renamed and merged as the training labels are."""
    settings = config.areas
    if config.out:
        refuse_replacing_inputs(settings, config.out)
    if settings.reference and config.samples and settings.reference.resolve() == Path(config.samples).resolve():
        raise InputError(
            f"{settings.reference} is both the training and the reference sample, so it cannot show the map's errors. "
            "Draw a separate one with `cropmap plan`."
        )
    return read_area_inputs(settings, config.classes)
