"""Rank a table's columns, trace a forest's kappa against their number, and keep a small subset near the best."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from features.parallel import map_threads
from selection.correlation import rank_by_merit
from selection.elimination import rank_by_elimination
from selection.forest import Forests
from selection.multisurf import rank_by_multisurf
from selection.ranking import Ranking
from selection.relief import rank_by_relief
from selection.table import Table

TREES = 100
MAX_ROWS = 5_000
MAX_MULTISURF_ROWS = 500
TOLERANCE = 0.0025

_RANKERS: dict[str, Callable[[Table, int], Ranking]] = {
    "rf-rfe": lambda table, seed: rank_by_elimination(table, TREES, seed),
    "relieff": lambda table, seed: rank_by_relief(table),
    "cfs": lambda table, seed: rank_by_merit(table),
    "multisurf": lambda table, seed: rank_by_multisurf(table.thinned(MAX_MULTISURF_ROWS, seed)),
}
METHODS = tuple(_RANKERS)


@dataclass(frozen=True, eq=False)
class Choice:
    """One method's ranking, its curve, and the subset read from the curve.

    `order` holds every column index, best first, and `importances` one value for each column. `kappas[i]` is
    the out-of-bag kappa of a forest on the first `sizes[i]` of `order`. `subset` is the start of `order`.
    """

    method: str
    order: np.ndarray
    importances: np.ndarray
    sizes: np.ndarray
    kappas: np.ndarray
    subset: np.ndarray


def choose_subset(
    method: str, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None, seed: int = 0, max_size: int = 50
) -> Choice:
    """Choose at most `max_size` columns of `X` (rows, columns; finite) that tell the classes `y` apart.

    Rows that share a value of `groups`, such as the pixels of a field, are held out together. A table of over
    5,000 rows is thinned to that many. The result does not depend on the order of the rows. The kappas come from
    the rows that made the ranking, so they are optimistic: assess the subset on other rows.
    """
    if method not in METHODS:
        raise ValueError(f"There is no selection method {method!r}. Choose from {', '.join(METHODS)}.")
    if max_size < 1:
        raise ValueError(f"max_size must be at least 1, not {max_size}.")
    if seed < 0:
        raise ValueError(f"seed must be 0 or more, not {seed}.")
    table = Table.of(X, y, groups).sorted().thinned(MAX_ROWS, seed)
    ranking = _RANKERS[method](table, seed)
    kappas = kappa_curve(table, ranking.order[:max_size], seed)
    sizes = np.arange(1, len(kappas) + 1)
    return Choice(method, ranking.order, ranking.importances, sizes, kappas, ranking.order[: size_near_best(kappas)])


def kappa_curve(table: Table, order: np.ndarray, seed: int) -> np.ndarray:
    """The out-of-bag kappa of a forest on the first 1, 2, … of the columns in `order`. Rows are sorted by class."""
    # Another seed than the ranking's, whose columns were picked to suit its own bootstrap samples.
    forests = Forests(Table(table.values[:, order], table.classes, table.groups), TREES, seed + 1)
    return np.array(list(map_threads(forests.kappa, (np.arange(size + 1) for size in range(len(order))))))


def size_near_best(kappas: np.ndarray) -> int:
    """The smallest size whose smoothed kappa is within TOLERANCE of the best, or the largest if none beats chance.

    One forest's kappa is noisier than the gains being weighed, so each is averaged with the sizes from half to
    one and a half times its own. The window is narrow where the curve is steep, and wide where it is flat.
    """
    smooth = np.array([kappas[at - at // 2 : at + at // 2 + 1].mean() for at in range(len(kappas))])
    if smooth.max() <= 0:
        return len(kappas)
    return int(np.argmax(smooth >= smooth.max() - TOLERANCE)) + 1


def overlap(choices: Iterable[Choice]) -> dict[int, tuple[str, ...]]:
    """Each column that two or more subsets share, with the methods that chose it. The most shared come first."""
    methods: dict[int, tuple[str, ...]] = {}
    for choice in choices:
        for column in map(int, choice.subset):
            methods[column] = (*methods.get(column, ()), choice.method)
    shared = sorted((column for column in methods if len(methods[column]) > 1), key=lambda c: (-len(methods[c]), c))
    return {column: methods[column] for column in shared}
