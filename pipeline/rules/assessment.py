"""Assess a tree against a reference, and tune it where that is asked for."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from classify.rules.agreement import accuracy_over, class_kappas, cross_tabulate
from classify.rules.blocks import LayerSource
from classify.rules.steps import Plan
from classify.rules.tree import RuleTree
from features.errors import InputError
from features.local.windows import Block
from features.parallel import map_threads
from pipeline.config.schema import Config
from pipeline.engines.base import Rasters, RuleClassifier
from pipeline.maps.legend import MASKED
from pipeline.maps.rasters import CLASS_MAP
from pipeline.results import RuleAccuracy, RuleTuning
from pipeline.rules.holdout import Holdout, Labels, draw_examples
from pipeline.rules.reference import Reference

log = logging.getLogger(__name__)


class RuleLayers(LayerSource, Protocol):
    """What rules run on, which is a photograph or scenes on either engine, and a tree's `plan` there."""

    plan: Plan

    def classifier(self, plan: Plan) -> RuleClassifier:
        """What maps with this plan, or with one that has other numbers."""

    def true_colour(self, window: Block | None) -> np.ndarray:
        """uint8 (rows, columns, 3) of a window, or of everything on the preview grid."""


def class_codes(rasters: Rasters) -> np.ndarray:
    """A block's classes, with 0 wherever it has none."""
    return rasters[CLASS_MAP.name] * (rasters[CLASS_MAP.name] < MASKED)


def assess(classifier: RuleClassifier, reference: Reference, parts: Sequence[Labels]) -> list[RuleAccuracy]:
    """The accuracy on each part of the reference."""
    tree = classifier.plan.tree

    def tabulate(block: Block) -> np.ndarray:
        mapped = class_codes(classify(block))
        return np.array([cross_tabulate(tree, mapped, labels(block)) for labels in parts])

    with classifier.workers() as (classify, threads):
        totals = np.sum(list(map_threads(tabulate, reference.blocks, threads)), axis=0)
    return [_described(tree, counts, reference) for counts in totals]


def _described(tree: RuleTree, counts: np.ndarray, reference: Reference) -> RuleAccuracy:
    accuracy = accuracy_over(tree, counts, reference.covered)
    if not accuracy.matrix.any():
        raise InputError("No labelled pixel with data is left to assess. Label more places where the image has data.")
    return RuleAccuracy(**accuracy.as_dict(), class_kappa=class_kappas(accuracy), pixels=int(accuracy.matrix.sum()))


def tune_and_assess(
    source: RuleLayers, reference: Reference, config: Config
) -> tuple[RuleClassifier, RuleAccuracy, RuleTuning]:
    """The classifier that makes the map, its accuracy on withheld blocks, and how it was tuned."""
    from classify.rules.tuning import tune

    plan = source.plan
    settings, holdout = config.rules, Holdout(reference, config.assessment.test_share, config.seed)

    def fitted_to(labels: Labels, start: RuleTree, effort: float) -> RuleClassifier:
        examples = draw_examples(source, plan.inputs, reference, labels, config.seed)
        tuned = tune(replace(plan, tree=start), examples, settings.optimiser, effort, config.seed)
        return source.classifier(replace(plan, tree=tuned))

    [untuned] = assess(source.classifier(plan), reference, [holdout.withheld])
    log.info("Tuning on %d of %d blocks", holdout.blocks - holdout.withheld_blocks, holdout.blocks)
    classifier = fitted_to(holdout.fitted, plan.tree, settings.effort)
    withheld, fitted = assess(classifier, reference, [holdout.withheld, holdout.fitted])
    if settings.refit:
        log.info("Tuning again on all of the reference")
        classifier = fitted_to(reference.read, classifier.plan.tree, settings.effort / 2)
    before, after = plan.tree.values, classifier.plan.tree.values
    changed = {name: {"from": before[name], "to": after[name]} for name in before if before[name] != after[name]}
    tuning = RuleTuning(
        optimiser=settings.optimiser,
        block_pixels=holdout.side,
        blocks=holdout.blocks,
        withheld_blocks=holdout.withheld_blocks,
        refitted=settings.refit,
        untuned=untuned,
        on_fitted_blocks=fitted,
        changed=changed,
    )
    return classifier, withheld, tuning
