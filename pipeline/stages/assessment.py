"""Choose features and measure accuracy, with every choice made inside the training rows."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from classify.accuracy import assess, overall_interval
from classify.region import field_matrix
from classify.splits import Split, make_splits, too_small_to_assess
from pipeline.config.schema import Config
from pipeline.console import progress
from pipeline.model import Merge
from pipeline.results import AccuracyFigures, Assessed, ClassifierResult, SelectorResult, WithheldAccuracy
from pipeline.stages.method import PlainMethod
from pipeline.training import Candidate, TrainingTable
from selection.curve import Choice, choose_subset, overlap

SELECTOR_JUDGE = "rf"


@dataclass(frozen=True, eq=False)
class Assessment:
    """The findings, and the map's `field_matrix`: errors (mapped, true) with each field as 1, and other land last.

    `outcomes` has the true `class`, the `mapped` class and the `field` of each row, each time that it was tested.
    """

    summary: Assessed
    outcomes: pd.DataFrame
    field_matrix: np.ndarray


def split_table(table: TrainingTable, xy: np.ndarray | None, config: Config) -> list[Split]:
    """The rows to train and to test on, as the [assessment] settings have it."""
    names, scheme = np.array(table.classes)[table.labels], config.assessment.model_dump(exclude={"compare"})
    return make_splits(names, table.groups, seed=config.seed, xy=xy, **scheme)


def assess_candidates(method: PlainMethod, xy: np.ndarray | None, whole: TrainingTable | None = None) -> Assessment:
    """Assess each selector and classifier. `whole` is the method's training rows from all samples, if they differ."""
    table, config = method.table, method.config
    settings, main = config.assessment, method.main
    selectors = list(dict.fromkeys(name for name in (main.selector, *config.selection.compare) if name))
    by_selector = [Candidate(name, SELECTOR_JUDGE) for name in selectors]
    by_classifier = [Candidate(main.selector, name) for name in dict.fromkeys((main.classifier, *settings.compare))]
    candidates = list(dict.fromkeys([*by_classifier, *by_selector]))
    splits = split_table(table, xy, config)
    predicted: dict[Candidate, list[np.ndarray]] = defaultdict(list)
    with progress("Choosing features and assessing", len(splits) * (len(selectors) + len(candidates))) as advance:
        for split in splits:
            choices: dict[str | None, Choice] = {}
            rows, fit = method.training_rows(split[0])
            for name in selectors:
                choices[name] = _choose(name, rows, config)
                advance()
            for candidate in candidates:
                narrowed = rows.columns(_subset(table, choices.get(candidate.selector)))
                predicted[candidate].append(method.predict(candidate, narrowed, fit, split))
                advance()
    if len(splits) > 1:
        # No one split speaks for the rest, so the map's features are chosen the same way from all rows.
        choices = {name: _choose(name, whole or table, config) for name in selectors}

    tests, sampled = [test for _, test in splits], table.classes[: table.labels.max() + 1]
    # Other land is right for samples of the class that it joins, and is an error for the rest.
    names = np.array([*sampled, Merge.other_class(sampled, config.classes)], dtype=object)
    if not any((labels == len(sampled)).any() for own in predicted.values() for labels in own):
        names = names[:-1]
    accuracies = {candidate: _pooled(table, names, tests, predicted[candidate]) for candidate in candidates}
    tested = np.concatenate(tests)
    accuracy = WithheldAccuracy.of(
        accuracies[main],
        **settings.model_dump(exclude={"compare"}),
        tested_pixels=len(np.unique(tested)),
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
    mapped = np.array([list(names).index(name) for name in names])[np.concatenate(predicted[main])]
    outcomes = {"class": names[table.labels[tested]], "mapped": names[mapped], "field": table.groups[tested]}
    return Assessment(
        summary, pd.DataFrame(outcomes), field_matrix(table.labels[tested], mapped, table.groups[tested], len(sampled))
    )


def _choose(method: str, table: TrainingTable, config: Config) -> Choice:
    size = config.selection.max_features
    return choose_subset(method, table.values, table.labels, groups=table.groups, seed=config.seed, max_size=size)


def _subset(table: TrainingTable, choice: Choice | None) -> tuple[str, ...]:
    return table.features if choice is None else tuple(table.features[column] for column in choice.subset)


def _pooled(
    table: TrainingTable, names: np.ndarray, tests: list[np.ndarray], predicted: list[np.ndarray]
) -> AccuracyFigures:
    """One error matrix over all splits, its interval, and each split's accuracy. `names` are those of the labels."""
    tested, mapped = np.concatenate(tests), names[np.concatenate(predicted)]
    truth = names[table.labels]
    pooled = assess(truth[tested], mapped, dict.fromkeys(names))
    return AccuracyFigures(
        **pooled.as_dict(),
        overall_by_split=[np.mean(truth[test] == names[own]) for test, own in zip(tests, predicted, strict=True)],
        overall_ci95=overall_interval(truth[tested] == mapped, table.groups[tested]),
    )


def _describe(table: TrainingTable, choice: Choice, accuracy: AccuracyFigures) -> SelectorResult:
    return SelectorResult(
        selector=choice.method,
        features=list(_subset(table, choice)),
        sizes=choice.sizes.tolist(),
        kappas=np.nan_to_num(choice.kappas).round(5).tolist(),
        importances={table.features[column]: float(f"{choice.importances[column]:.5g}") for column in choice.order},
        accuracy=accuracy,
    )
