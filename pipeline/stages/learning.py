"""Assess on withheld fields, then train the map's model the same way on all samples."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from classify.accuracy import Accuracy
from features.recipe import Recipe
from pipeline.cache import Arrays, key_of
from pipeline.engines.base import Imagery
from pipeline.engines.pictures import close_up_block, close_ups
from pipeline.maps.previews import CloseUps
from pipeline.model import Merge, Model, dump_model, parse_model
from pipeline.results import AccuracyFigures, Assessed, Learning, Origin
from pipeline.stages.assessment import assess_candidates
from pipeline.stages.sampling import Extracted, pixel_indices
from pipeline.stages.smoothing import SmoothingTuner
from pipeline.stages.suspects import suspect_labels
from pipeline.training import learner_for, main_candidate


@dataclass(frozen=True, eq=False)
class Learned:
    """The map's model, its file, and what was found on the way. `key` changes whenever the model would."""

    model: Model
    model_file: bytes
    key: str
    summary: Learning
    close_ups: CloseUps


def learn(imagery: Imagery, recipe: Recipe, extracted: Extracted) -> Learned:
    """Choose features, assess and train, unless the cache has the result."""
    config, schedule, table, pixels = imagery.config, imagery.schedule, extracted.table, extracted.pixels
    level = next(scene.level for scene in schedule.used if scene.sensor.name == recipe.sensor.name)
    origin = Origin(season=schedule.season, level=level, engine=imagery.engine, simulated=config.simulated)
    merge, main, xy = Merge.of(table.classes, config.classes), main_candidate(config), pixels[["x", "y"]].to_numpy()
    learner = learner_for(main.classifier, config)

    def compute() -> Arrays:
        tuner = SmoothingTuner(imagery, lambda trained: Model(recipe, trained, merge, origin), *pixel_indices(pixels))
        assessment = assess_candidates(table, xy, config, imagery.trainer, tuner)
        chosen = table.columns(assessment.summary.features)
        model = Model(recipe, imagery.trainer.train(learner, chosen), merge, origin, tuner.postprocessing(main))
        candidates = {
            f"{one.selector or 'none'}/{one.classifier}": replace(
                model, trained=trained, postprocessing=tuner.postprocessing(one)
            )
            for one, trained in assessment.trained.items()
            if len(assessment.trained) > 1
        }
        pictures = close_ups(imagery, recipe, candidates, pixels)
        summary = _describe(assessment.summary, model, suspects=suspect_labels(chosen, pixels, config.seed))
        return {
            "model": np.frombuffer(dump_model(model), np.uint8),
            "summary": np.frombuffer(summary.model_dump_json(exclude_unset=True).encode(), np.uint8),
            "true_colour": pictures.true_colour,
            **pictures.maps,
        }

    settings = (config.selection, config.assessment, config.map.smoothing, config.map.minimum_pixels, main, learner)
    model_key = key_of(imagery.key, recipe, table, xy, merge, origin, settings)
    key = key_of(model_key, imagery.mask_key, pixels[["row", "sample_id"]].to_numpy())
    stored = imagery.cache.arrays("train", key, compute)
    model_file, summary = stored.pop("model").tobytes(), Learning.model_validate_json(stored.pop("summary").tobytes())
    pictures = CloseUps(imagery.grid[close_up_block(imagery.grid, pixels).slices], stored.pop("true_colour"), stored)
    # The map is made from the saved bytes, so `predict` with that file gives the same map.
    return Learned(parse_model(model_file), model_file, model_key, summary, pictures)


def _describe(assessed: Assessed, model: Model, **fields: Any) -> Learning:
    estimator, classes, merge = model.trained.estimator, model.trained.table.classes, model.merge
    if hasattr(estimator, "member_shares"):
        weights = estimator.feature_importances_
        fields["importances"] = {
            model.features[i]: round(float(weights[i]), 6) for i in np.argsort(-weights, kind="stable")
        }
        fields["ensemble"] = estimator.member_shares()
    if len(merge.legend.names) < len(classes):
        # Within one of the map's own classes, a confusion no longer counts.
        into = np.eye(len(merge.legend.names), dtype=int)[np.array(merge.codes) - 1]
        merged = Accuracy.from_matrix(into.T @ np.array(assessed.accuracy.matrix) @ into, merge.legend.names)
        fields["merged_accuracy"] = AccuracyFigures(**merged.as_dict())
    merged_into = {name: merge.legend.names[code - 1] for name, code in zip(classes, merge.codes, strict=True)}
    return Learning.of(assessed, merged_into=merged_into, **fields)
