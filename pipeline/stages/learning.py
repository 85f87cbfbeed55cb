"""Assess on withheld fields, then train the map's model the same way on all samples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from classify.accuracy import assess, overall_interval
from classify.region import near_chance
from features.recipe import Recipe
from pipeline.cache import Arrays, key_of
from pipeline.engines.base import Imagery
from pipeline.engines.pictures import close_up_block, close_ups
from pipeline.maps.previews import CloseUps
from pipeline.model import Merge, Model, dump_model, parse_model
from pipeline.results import AccuracyFigures, Learning, LikelyArea, Origin
from pipeline.stages.assessment import Assessment, assess_candidates
from pipeline.stages.method import MapMethod
from pipeline.stages.region import Region, likely_areas
from pipeline.stages.sampling import Extracted, pixel_indices
from pipeline.stages.suspects import suspect_labels
from pipeline.training import learner_for


@dataclass(frozen=True, eq=False)
class Learned:
    """The map's model, its file, and what was found on the way. `key` changes whenever the model would.

    `likely` says how far each class's mapped hectares may be off, where the model was fitted to the region.
    """

    model: Model
    model_file: bytes
    key: str
    summary: Learning
    close_ups: CloseUps
    likely: Callable[[np.ndarray], dict[str, LikelyArea]] | None


def learn(imagery: Imagery, recipe: Recipe, extracted: Extracted, region: Region | None) -> Learned:
    """Choose features, assess and train, unless the cache has the result."""
    config, schedule, table, pixels = imagery.config, imagery.schedule, extracted.table, extracted.pixels
    level = next(scene.level for scene in schedule.used if scene.sensor.name == recipe.sensor.name)
    origin = Origin(season=schedule.season, level=level, engine=imagery.engine, simulated=config.simulated)
    merge = Merge.of(table.classes, config.classes, other_land=bool(region))
    places, xy = np.array(pixel_indices(pixels)), pixels[["x", "y"]].to_numpy()
    method = MapMethod(table, places, imagery, region, lambda trained: Model(recipe, trained, merge, origin))
    main = method.main
    rows, fit = method.training_rows(None)

    def compute() -> Arrays:
        assessment = assess_candidates(method, xy, rows)
        features = assessment.summary.features
        model = method.final_model(main, rows.columns(features), fit)
        model = replace(model, origin=Origin.of(origin, near_chance=near_chance(assessment.field_matrix)))
        if fit and not len(fit.other):
            model = _without_other_land(model, Merge.of(table.classes, config.classes))
        models = {f"{one.selector or 'none'}/{one.classifier}": own for one, own in method.models.items()}
        pictures = close_ups(imagery, recipe, models if len(models) > 1 else {}, pixels)
        other = Merge.other_class(table.classes, config.classes)
        summary = _describe(
            assessment,
            model,
            {name: merge.legend.names[code - 1] for name, code in zip(table.classes, merge.codes, strict=False)},
            suspects=suspect_labels(table.columns(features), pixels, config.seed),
            **({"region_fit": region.facts(fit, other, model.postprocessing.weights)} if region and fit else {}),
        )
        return {
            "model": np.frombuffer(dump_model(model), np.uint8),
            "summary": np.frombuffer(summary.model_dump_json(exclude_unset=True).encode(), np.uint8),
            "field_matrix": assessment.field_matrix,
            "true_colour": pictures.true_colour,
            **pictures.maps,
        }

    settings = config.selection, config.assessment, config.map, main, learner_for(main.classifier, config)
    model_key = key_of(imagery.key, imagery.mask_key, recipe, table, xy, merge, origin, settings)
    stored = imagery.cache.arrays("train", key_of(model_key, pixels[["row", "sample_id"]].to_numpy()), compute)
    model_file, summary = stored.pop("model").tobytes(), Learning.model_validate_json(stored.pop("summary").tobytes())
    # The map is made from the saved bytes, so `predict` with that file gives the same map.
    model, matrix = parse_model(model_file), stored.pop("field_matrix")
    pictures = CloseUps(imagery.grid[close_up_block(imagery.grid, pixels).slices], stored.pop("true_colour"), stored)
    likely = partial(likely_areas, fit, matrix, model.merge) if fit else None
    return Learned(model, model_file, model_key, summary, pictures, likely)


def _without_other_land(model: Model, merge: Merge) -> Model:
    """A model that was given no row of other land, without that class."""
    table, post = model.trained.table, model.postprocessing
    trained = replace(model.trained, table=replace(table, classes=table.classes[:-1]))
    return replace(
        model, trained=trained, merge=merge, postprocessing=replace(post, weights=post.weights and post.weights[:-1])
    )


def _describe(assessment: Assessment, model: Model, merged_into: dict[str, str], **fields: Any) -> Learning:
    estimator = model.trained.estimator
    if hasattr(estimator, "member_shares"):
        weights = estimator.feature_importances_
        fields["importances"] = {
            model.features[i]: round(float(weights[i]), 6) for i in np.argsort(-weights, kind="stable")
        }
        fields["ensemble"] = estimator.member_shares()
    if any(name != shown for name, shown in merged_into.items()):
        # Within one of the map's own classes, a confusion no longer counts.
        truth, mapped = (assessment.outcomes[side].replace(merged_into) for side in ("class", "mapped"))
        merged = assess(truth, mapped, dict.fromkeys([*model.merge.legend.names, *mapped]))
        interval = overall_interval(truth == mapped, assessment.outcomes["field"])
        fields["merged_accuracy"] = AccuracyFigures(**merged.as_dict(), overall_ci95=interval)
    return Learning.of(assessment.summary, merged_into=merged_into, **fields)
