"""Assess on withheld fields, then train the map's model the same way on all samples."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from classify.accuracy import Accuracy
from classify.storage import dumps, loads
from features.acquisitions import Schedule
from features.recipe import Recipe
from pipeline.cache import key_of
from pipeline.job import Job
from pipeline.model import Merge, Model, Origin, dump_model, parse_model
from pipeline.stages.assessment import assess_candidates, learner_for, main_candidate
from pipeline.stages.pictures import CloseUps, candidate_maps, clearest_period, close_up_window, true_colour
from pipeline.stages.sampling import Extracted, pixel_indices
from pipeline.stages.smoothing import SmoothingTuner
from pipeline.stages.suspects import suspect_labels


@dataclass(frozen=True, eq=False)
class Learned:
    """`key` changes whenever the model would."""

    model: Model
    model_file: bytes
    key: str
    summary: dict[str, Any]
    close_ups: CloseUps


def learn(
    job: Job, recipe: Recipe, extracted: Extracted, schedule: Schedule, origin: Origin, imagery_key: str
) -> Learned:
    config, engine, table, pixels = job.config, job.engine, extracted.table, extracted.pixels
    merge = Merge.of(table.classes, config.classes)
    main = main_candidate(config)
    learner = learner_for(main.classifier, config)
    window = close_up_window(engine.grid, pixels)
    xy = pixels[["x", "y"]].to_numpy()

    def compute() -> dict[str, Any]:
        tuner = SmoothingTuner(
            engine, config, lambda trained: Model(recipe, trained, merge, origin), *pixel_indices(pixels)
        )
        assessment = assess_candidates(table, xy, config, engine, tuner)
        chosen = table.columns(assessment.features)
        model = Model(recipe, engine.train(learner, chosen), merge, origin, tuner.postprocessing(main))
        candidates = {
            candidate: replace(model, trained=trained, postprocessing=tuner.postprocessing(candidate))
            for candidate, trained in assessment.trained.items()
        }
        return {
            "model": np.frombuffer(dump_model(model), np.uint8),
            "summary": json.dumps(assessment.summary | {"suspects": suspect_labels(chosen, pixels, config.seed)}),
            "true_colour": true_colour(engine, recipe, clearest_period(schedule), window),
            "maps": candidate_maps(engine, candidates, window),
        }

    settings = (config.selection, config.assessment, config.map.smoothing, config.map.minimum_pixels, main, learner)
    model_key = key_of(imagery_key, recipe, table, xy, merge, origin, settings)
    stored = job.cache.fetch("train", key_of(model_key, pixels[["row", "sample_id"]].to_numpy()), compute, dumps, loads)
    summary, model_file = json.loads(stored["summary"]), stored["model"].tobytes()
    summary["merged_into"] = {
        name: merge.legend.names[code - 1] for name, code in zip(table.classes, merge.codes, strict=True)
    }
    if len(merge.legend.names) < len(table.classes):
        summary["merged_accuracy"] = _merged(summary["accuracy"]["matrix"], merge)
    # The map is made from the saved bytes, so `predict` with that file gives the same map.
    model = parse_model(model_file)
    close_ups = CloseUps(window, stored["true_colour"], stored["maps"])
    return Learned(model, model_file, model_key, summary | _describe(model), close_ups)


def _describe(model: Model) -> dict[str, Any]:
    post, estimator = model.postprocessing, model.trained.estimator
    described: dict[str, Any] = {"smoothing": {"strength": post.strength, "minimum_pixels": post.minimum_pixels}}
    if model.trained.learner.name == "auto":
        ranked = np.argsort(-estimator.feature_importances_, kind="stable")
        described["importances"] = {
            model.features[i]: round(float(estimator.feature_importances_[i]), 6) for i in ranked
        }
        described["ensemble"] = {"trees": estimator.tree_share_, "kernel": round(1 - estimator.tree_share_, 3)}
    return described


def _merged(matrix: list[list[int]], merge: Merge) -> dict[str, Any]:
    """The accuracy of the map's own classes, within which a confusion no longer counts."""
    into = np.eye(len(merge.legend.names), dtype=int)[np.array(merge.codes) - 1]
    return Accuracy.from_matrix(into.T @ np.array(matrix) @ into, merge.legend.names).as_dict()
