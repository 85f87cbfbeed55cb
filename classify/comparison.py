"""Several classifiers on the same splits and seeds, and whether their differences could be chance."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from classify.accuracy import Accuracy, assess, mcnemar
from classify.registry import make_classifier
from classify.splits import Split
from features.errors import InputError

History = dict[str, list[float]]


@dataclass(frozen=True, eq=False)
class Standing:
    """One classifier's result. A seed's figures pool the test rows of all splits.

    `overall` and `kappa` are means over the seeds. Each spread is their standard deviation, and NaN with one seed.
    `pooled` sums the seeds' error matrices, and gives the accuracy of each class. `seconds` is the median time to fit
    and predict one split. `p_value` is McNemar's against the best classifier, which itself has None. `histories` holds
    each seed's `history_` on the first split, and is empty for a classifier that keeps none. `right` (seeds,
    test rows) says which predictions were right.
    """

    name: str
    overall: float
    overall_spread: float
    kappa: float
    kappa_spread: float
    seconds: float
    p_value: float | None
    pooled: Accuracy
    by_seed: tuple[Accuracy, ...]
    histories: tuple[History, ...]
    right: np.ndarray


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `compare`: each classifier's standing, by falling overall accuracy.

    `groups` numbers the group of each test row, split after split.
    """

    standings: tuple[Standing, ...]
    classes: tuple[Any, ...]
    seeds: tuple[int, ...]
    groups: np.ndarray

    @property
    def best(self) -> Standing:
        """The standing with the highest overall accuracy."""
        return self.standings[0]

    def __getitem__(self, name: str) -> Standing:
        return {standing.name: standing for standing in self.standings}[name]

    def p_between(self, a: Standing, b: Standing) -> float:
        """McNemar's p-value for any two standings on these splits and seeds."""
        return _p_value(a.right, b.right, self.groups)

    def table(self) -> pd.DataFrame:
        """One row for each classifier, best first, as comparison.csv holds it."""
        figures = ("overall", "kappa", "seconds", "overall_spread", "kappa_spread", "p_value")
        return pd.DataFrame(
            {
                "classifier": standing.name,
                **{figure: getattr(standing, figure) for figure in figures},
                **{
                    f"{kind}_{name}": value
                    for kind in ("producers", "users")
                    for name, value in zip(self.classes, getattr(standing.pooled, kind), strict=True)
                },
            }
            for standing in self.standings
        ).astype({"p_value": float})


@dataclass
class _Runs:
    """What one classifier gave, in the order of seeds and then splits."""

    predictions: list[np.ndarray] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    histories: list[History] = field(default_factory=list)


def compare(
    X: ArrayLike,
    y: ArrayLike,
    names: Iterable[str],
    *,
    splits: Sequence[Split] | None = None,
    test: tuple[ArrayLike, ArrayLike] | None = None,
    groups: ArrayLike | None = None,
    test_groups: ArrayLike | None = None,
    seeds: Iterable[int] = range(5),
    params: Mapping[str, Mapping[str, Any]] | None = None,
    patches: ArrayLike | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Comparison:
    """Fit each named classifier under each seed on each split of `X` (rows, features), and score it on the rest.

    Give either `splits`, as (training rows, test rows), or `test`, a separate (X, y) with the same columns. `groups`
    and `test_groups` say which rows come from one field. `params` holds settings by classifier name. A classifier
    with a `patch_size` reads `patches` instead of `X`: one row for each of `X`, then one for each of `test`.
    `progress(name, done, total)` is called after each fit.
    """
    names, seeds, params = list(dict.fromkeys(names)), tuple(dict.fromkeys(seeds)), params or {}
    if not names or not seeds:
        raise InputError("A comparison needs at least one classifier and one seed.")
    if bool(splits) == (test is not None):
        raise InputError("A comparison needs either splits or a test table, and not both.")
    table, labels, units = _checked(X, y, groups)
    if test is not None:
        more, more_labels, more_units = _checked(_same_columns(test[0], X), test[1], test_groups)
        splits = [(np.arange(len(table)), len(table) + np.arange(len(more)))]
        table, labels = np.vstack([table, more]), np.concatenate([labels, more_labels])
        units = np.concatenate([units, len(units) + more_units])
    splits = list(splits or ())
    if any(np.isin(units[tested], units[trained]).any() for trained, tested in splits):
        raise InputError("A split trains and tests on the same row or group. Make the splits with the same groups.")
    patch_table = table if patches is None else _checked(patches, labels, None)[0]
    classes, codes = np.unique(labels, return_inverse=True)

    runs = {name: _Runs() for name in names}
    work = list(product(seeds, enumerate(splits), names))
    # Each is made once before any is fitted, and they take turns, so that a wrong name or setting is met early.
    reads_patches = {name: hasattr(make_classifier(name, **params.get(name, {})), "patch_size") for name in names}
    for done, (seed, (number, (trained, tested)), name) in enumerate(work, 1):
        model = make_classifier(name, seed, **params.get(name, {}))
        rows = patch_table if reads_patches[name] else table
        started = time.perf_counter()
        model.fit(rows[trained], labels[trained], groups=None if groups is None else units[trained])
        predicted = model.predict(rows[tested])
        runs[name].seconds.append(time.perf_counter() - started)
        runs[name].predictions.append(np.searchsorted(classes, predicted).astype(np.int32))
        if number == 0 and getattr(model, "history_", None):
            runs[name].histories.append(model.history_)
        if progress:
            progress(name, done, len(work))

    tested = np.concatenate([rows for _, rows in splits])
    standings = _rank(runs, codes[tested], units[tested], classes)
    return Comparison(standings, standings[0].pooled.classes, seeds, units[tested])


def _checked(X: ArrayLike, y: ArrayLike, groups: ArrayLike | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The table, its labels, and each row's group as a number. Without groups, each row is its own."""
    table, labels = np.asarray(X), np.asarray(y)
    units = np.arange(labels.size) if groups is None else np.unique(groups, return_inverse=True)[1]
    if table.ndim != 2 or not len(table) or not labels.shape == units.shape == (len(table),):
        raise InputError(
            f"A table of shape {table.shape} has {labels.size:,} labels and {units.size:,} groups. "
            "Give at least one row, and a label and a group for each."
        )
    return table, labels, units


def _same_columns(test: ArrayLike, training: ArrayLike) -> ArrayLike:
    if isinstance(test, pd.DataFrame) and isinstance(training, pd.DataFrame):
        if missing := [name for name in training if name not in test]:
            raise InputError(f"The test table has no column {missing[0]!r}. Give it all the training table's features.")
        return test[training.columns]
    if np.shape(test)[1:] != np.shape(training)[1:]:
        raise InputError(f"The test table's shape is {np.shape(test)}, but it needs {np.shape(training)[1]} columns.")
    return test


def _p_value(a: np.ndarray, b: np.ndarray, groups: np.ndarray) -> float:
    """McNemar's p-value for two (seeds, test rows) arrays of which predictions were right.

    A row tested under several seeds or splits stays in its one group, so repeats add no false evidence.
    """
    return mcnemar(np.ones(a.size, dtype=bool), a.ravel(), b.ravel(), np.tile(groups, len(a)))


def _rank(runs: dict[str, _Runs], truth: np.ndarray, groups: np.ndarray, classes: np.ndarray) -> tuple[Standing, ...]:
    predictions = {name: np.concatenate(run.predictions).reshape(-1, len(truth)) for name, run in runs.items()}
    right = {name: predicted == truth for name, predicted in predictions.items()}
    order = sorted(runs, key=lambda name: -right[name].sum())

    def standing(name: str) -> Standing:
        matrices = [assess(truth, predicted, range(len(classes))).matrix for predicted in predictions[name]]
        by_seed = tuple(Accuracy.from_matrix(matrix, classes) for matrix in matrices)
        overall, kappa = pd.Series([a.overall for a in by_seed]), pd.Series([a.kappa for a in by_seed])
        return Standing(
            name=name,
            overall=float(overall.mean()),
            overall_spread=float(overall.std()),
            kappa=float(kappa.mean()),
            kappa_spread=float(kappa.std()),
            seconds=float(np.median(runs[name].seconds)),
            p_value=None if name == order[0] else _p_value(right[order[0]], right[name], groups),
            pooled=Accuracy.from_matrix(np.sum(matrices, axis=0), classes),
            by_seed=by_seed,
            histories=tuple(runs[name].histories),
            right=right[name],
        )

    return tuple(map(standing, order))
