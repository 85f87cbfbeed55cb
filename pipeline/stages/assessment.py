"""Choose features and measure accuracy, with every choice made inside the training rows."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from classify.accuracy import assess
from classify.splits import Split, make_splits, too_small_to_assess
from pipeline.config.schema import Config
from pipeline.console import progress
from pipeline.results import AccuracyFigures, Assessed, ClassifierResult, SelectorResult, WithheldAccuracy
from pipeline.stages.smoothing import SmoothingTuner
from pipeline.training import Candidate, Trained, Trainer, TrainingTable, learner_for, main_candidate
from selection.curve import Choice, choose_subset, overlap

SELECTOR_JUDGE = "rf"


@dataclass(frozen=True, eq=False)
class Assessment:
    """The findings, and each candidate as it was fitted on the last split's training rows."""

    trained: dict[Candidate, Trained]
    summary: Assessed


def split_table(table: TrainingTable, xy: np.ndarray | None, config: Config) -> list[Split]:
    """The rows to train and to test on, as the [assessment] settings have it."""
    names, scheme = np.array(table.classes)[table.labels], config.assessment.model_dump(exclude={"compare"})
    return make_splits(names, table.groups, seed=config.seed, xy=xy, **scheme)


def assess_candidates(
    table: TrainingTable, xy: np.ndarray | None, config: Config, trainer: Trainer, tuner: SmoothingTuner | None = None
) -> Assessment:
    """Assess each selector and classifier. With a `tuner` it is the final map that is assessed, smoothing and all."""
    settings, main = config.assessment, main_candidate(config)
    selectors = list(dict.fromkeys(method for method in (main.selector, *config.selection.compare) if method))
    by_selector = [Candidate(method, SELECTOR_JUDGE) for method in selectors]
    by_classifier = [Candidate(main.selector, name) for name in dict.fromkeys((main.classifier, *settings.compare))]
    candidates = list(dict.fromkeys([*by_classifier, *by_selector]))
    splits = split_table(table, xy, config)
    predicted: dict[Candidate, list[np.ndarray]] = defaultdict(list)
    trained = {}
    with progress("Choosing features and assessing", len(splits) * (len(selectors) + len(candidates))) as advance:
        for train, test in splits:
            choices: dict[str | None, Choice] = {}
            for method in selectors:
                choices[method] = _choose(method, table.rows(train), config)
                advance()
            for candidate in candidates:
                narrowed = table.columns(_subset(table, choices.get(candidate.selector)))
                fit = trained[candidate] = trainer.train(
                    learner_for(candidate.classifier, config), narrowed.rows(train)
                )
                if tuner and tuner.applies_to(candidate):
                    predicted[candidate].append(tuner.predict(candidate, fit, train, test))
                else:
                    predicted[candidate].append(trainer.predict(fit, narrowed.values[test]))
                advance()
    if len(splits) > 1:
        # No one split speaks for the rest, so the map's features are chosen the same way from all rows.
        choices = {method: _choose(method, table, config) for method in selectors}

    tests = [test for _, test in splits]
    accuracies = {candidate: _pooled(table, tests, predicted[candidate]) for candidate in candidates}
    tested = np.unique(np.concatenate(tests))
    accuracy = WithheldAccuracy.of(
        accuracies[main],
        **settings.model_dump(exclude={"compare"}),
        tested_pixels=len(tested),
        tested_fields=len(np.unique(table.groups[tested])),
        too_small_to_assess=[table.classes[i] for i in too_small_to_assess(table.labels, table.groups)],
    )
    summary = Assessed(
        accuracy=accuracy,
        features=list(_subset(table, choices.get(main.selector))),
        selector=main.selector,
        classifier=main.classifier,
        selectors=[_describe(table, choices[c.selector], accuracies[c]) for c in by_selector],
        overlap={table.features[column]: list(methods) for column, methods in overlap(choices.values()).items()},
        classifiers=[ClassifierResult(classifier=c.classifier, accuracy=accuracies[c]) for c in by_classifier],
    )
    return Assessment(trained, summary)


def _choose(method: str, table: TrainingTable, config: Config) -> Choice:
    size = config.selection.max_features
    return choose_subset(method, table.values, table.labels, groups=table.groups, seed=config.seed, max_size=size)


def _subset(table: TrainingTable, choice: Choice | None) -> tuple[str, ...]:
    return table.features if choice is None else tuple(table.features[column] for column in choice.subset)


def _pooled(table: TrainingTable, tests: list[np.ndarray], predicted: list[np.ndarray]) -> AccuracyFigures:
    """One error matrix over all splits, with each split's own overall accuracy."""
    names = np.array(table.classes, dtype=object)
    pooled = assess(names[table.labels[np.concatenate(tests)]], names[np.concatenate(predicted)], table.classes)
    by_split = [float(np.mean(table.labels[test] == own)) for test, own in zip(tests, predicted, strict=True)]
    return AccuracyFigures(**pooled.as_dict(), overall_by_split=by_split)


def _describe(table: TrainingTable, choice: Choice, accuracy: AccuracyFigures) -> SelectorResult:
    return SelectorResult(
        selector=choice.method,
        features=list(_subset(table, choice)),
        sizes=choice.sizes.tolist(),
        kappas=np.nan_to_num(choice.kappas).round(5).tolist(),
        importances={table.features[column]: float(f"{choice.importances[column]:.5g}") for column in choice.order},
        accuracy=accuracy,
    )
