"""`cropmap predict`: apply a saved model to another season or region."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from classify.familiarity import Familiarity
from features.acquisitions import Schedule, match_schedule
from features.errors import InputError
from features.scenes.scene import UNKNOWN_LEVEL
from pipeline.cache import key_of
from pipeline.config.schema import Config
from pipeline.job import Job, in_season, open_job
from pipeline.model import Model, load_model, model_file
from pipeline.rules.masking import mask_by_rules
from pipeline.runfolder import file_hash
from pipeline.stages.delivery import DELIVERED_FILES, Delivery, area_inputs_for, deliver, finished_earlier
from pipeline.stages.provenance import describe_job, hash_inputs
from pipeline.stages.sampling import lattice, sample


def predict(model_path: Path, config: Config, today: date | None = None) -> dict[str, Any]:
    """Map with the model in a file or run folder, and return what summary.json holds. It holds no accuracy."""
    today = today or date.today()
    model_path = model_file(model_path)
    model = load_model(model_path)
    config = config.model_copy(update={"earthengine": config.earthengine.with_orbit_of(model.recipe.series)})
    config, timetable = in_season(
        config.model_copy(update={"simulated": config.simulated or model.origin.simulated}), today
    )
    if (config.season and config.season.isdecimal()) or config.season == "latest":
        # The model's own periods are moved to that year, unless others are named.
        timetable = timetable if config.dates else replace(timetable, periods=())
    with open_job(config, timetable, "predict", (*DELIVERED_FILES, "unfamiliar.tif")) as job:
        engine, stage = job.engine, job.stopwatch.stage
        with stage("inputs"):
            area_inputs = area_inputs_for(config)
            inputs = hash_inputs(config.model_copy(update={"samples": None}), [model_path])
        with stage("scenes", "Looking at the scenes"):
            schedule = match_schedule(model.recipe.series, timetable, engine.survey, config.calendar, today)
            _check_level(model, schedule)
            imagery_key = engine.choose(schedule)
        key = key_of(config.model_dump(exclude={"compute"}), inputs, imagery_key, schedule)
        if earlier := finished_earlier(job, key):
            return earlier
        mask_by_rules(job, schedule, imagery_key)

        with stage("shift", "Comparing the features with the training data"):
            model = engine.adopt(replace(model, recipe=replace(model.recipe, series=schedule.series)))
            table = model.trained.table
            familiarity = Familiarity.of(table.values, table.labels, table.groups)
            shift = _feature_shift(job, model, imagery_key)
        summary = describe_job("predict", config, inputs) | {
            "classifier": model.trained.learner.name,
            "accuracy": {"overall": None, "kappa": None},
            "model": vars(model.origin),
            "smoothing": {
                "strength": model.postprocessing.strength,
                "minimum_pixels": model.postprocessing.minimum_pixels,
            },
            "shift": shift,
            "notes": [],
        }
        return deliver(
            job, Delivery(model, schedule, imagery_key, file_hash(model_path), area_inputs, familiarity), summary, key
        )


def _check_level(model: Model, schedule: Schedule) -> None:
    levels = {scene.level for scene in schedule.used if scene.sensor.name == model.recipe.sensor.name}
    if model.origin.level != UNKNOWN_LEVEL and (others := levels - {model.origin.level, UNKNOWN_LEVEL}):
        raise InputError(
            f"imagery: the model was trained on {model.origin.level} scenes, and these are {others.pop()}. The "
            "atmosphere makes their reflectances differ. Give scenes of the same level, or train again."
        )


def _feature_shift(job: Job, model: Model, imagery_key: str) -> list[dict[str, Any]]:
    """How each feature over the region compares with the training table. The furthest moved come first."""
    sampled = sample(job, model.recipe, model.features, *lattice(job.engine), imagery_key)
    new, old = sampled.values[sampled.clear_days > 0].astype(float), model.trained.table.values.astype(float)
    if len(new) == 0:
        return []
    spread = old.std(axis=0)
    shift = np.divide(new.mean(axis=0) - old.mean(axis=0), spread, out=np.zeros_like(spread), where=spread > 0)
    outside = ((new < old.min(axis=0)) | (new > old.max(axis=0))).mean(axis=0)
    return [
        {
            "feature": model.features[i],
            "training_mean": old[:, i].mean(),
            "mean": new[:, i].mean(),
            "shift_in_deviations": round(shift[i], 3),
            "share_outside_training_range": round(outside[i], 4),
        }
        for i in np.argsort(-abs(shift), kind="stable")
    ]
