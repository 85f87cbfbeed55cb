"""`cropmap predict`: apply a saved model to another season or region."""

from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from classify.familiarity import Familiarity
from features.acquisitions import Schedule, match_schedule
from features.calendar import Timetable
from features.errors import InputError
from features.sensors.definition import UNKNOWN_LEVEL
from pipeline.cache import key_of
from pipeline.config.loading import in_season
from pipeline.config.schema import Config
from pipeline.engines.base import Imagery
from pipeline.engines.constants import lattice
from pipeline.job import open_job
from pipeline.maps.rasters import UNFAMILIARITY
from pipeline.model import Model, load_model, model_file
from pipeline.results import AccuracyFigures, FeatureShift, PredictSummary
from pipeline.stages.delivery import DELIVERED_FILES, Delivery, deliver
from pipeline.stages.inputs import area_inputs_for
from pipeline.stages.preparation import prepare
from pipeline.stages.provenance import describe_job


def predict(model_path: Path, config: Config, today: date | None = None) -> PredictSummary:
    """Map with the model in a file or a run folder."""
    model_path = model_file(model_path).absolute()
    model = load_model(model_path)
    access, simulated = (
        config.earthengine.with_orbit_of(model.recipe.series),
        config.simulated or model.origin.simulated,
    )
    config = in_season(config.model_copy(update={"earthengine": access, "simulated": simulated}), today)[0]
    config.require("imagery")

    def scheduler(timetable: Timetable, *rest: Any) -> Schedule:
        if not config.dates and config.season and (config.season.isdecimal() or config.season == "latest"):
            # The model's own periods are moved to that year.
            timetable = replace(timetable, periods=())
        return match_schedule(model.recipe.series, timetable, *rest)

    with open_job(config, "predict", (*DELIVERED_FILES, UNFAMILIARITY.file)) as job:
        with job.stopwatch.stage("inputs"):
            area_inputs = area_inputs_for(config)
            header = describe_job("predict", config.model_copy(update={"samples": None}), [model_path])
        with job.stopwatch.stage("scenes", "Looking at the scenes"):
            imagery = prepare(config, today, job.cache, scheduler).for_job("predict", model_path)
            _check_level(model, imagery.schedule)
        key = key_of(imagery.job_key, header.inputs)
        if earlier := job.finished_earlier(key, PredictSummary):
            return earlier

        model = replace(model, recipe=replace(model.recipe, series=imagery.schedule.series))
        with job.stopwatch.stage("shift", "Comparing the features with the training data"):
            table, shift = model.trained.table, _feature_shift(imagery, model)
            familiarity = Familiarity.of(table.values, table.labels, table.groups)
        delivery = Delivery(model, header.inputs[str(model_path)], area_inputs, [], familiarity)
        own = {"classifier": model.trained.learner.name, "model": model.origin, "shift": shift}
        unknown = AccuracyFigures(overall=None, kappa=None)
        return deliver(job, imagery, delivery, key, partial(PredictSummary.of, header, accuracy=unknown, **own))


def _check_level(model: Model, schedule: Schedule) -> None:
    levels = {scene.level for scene in schedule.used if scene.sensor.name == model.recipe.sensor.name}
    if model.origin.level != UNKNOWN_LEVEL and (others := levels - {model.origin.level, UNKNOWN_LEVEL}):
        raise InputError(
            f"imagery: the model was trained on {model.origin.level} scenes, and these are {others.pop()}. The "
            "atmosphere makes their reflectances differ. Give scenes of the same level, or train again."
        )


def _feature_shift(imagery: Imagery, model: Model) -> list[FeatureShift]:
    """How each feature over the region compares with the training table. The furthest moved come first."""
    sampled = imagery.sample(model.recipe, model.features, *lattice(imagery))
    new, old = sampled.values[sampled.clear_days > 0].astype(float), model.trained.table.values.astype(float)
    if len(new) == 0:
        return []
    spread = old.std(axis=0)
    shift = np.divide(new.mean(axis=0) - old.mean(axis=0), spread, out=np.zeros_like(spread), where=spread > 0)
    outside = ((new < old.min(axis=0)) | (new > old.max(axis=0))).mean(axis=0)
    return [
        FeatureShift(
            feature=model.features[i],
            training_mean=old[:, i].mean(),
            mean=new[:, i].mean(),
            shift_in_deviations=round(shift[i], 3),
            share_outside_training_range=round(outside[i], 4),
        )
        for i in np.argsort(-abs(shift), kind="stable")
    ]
