"""Correlation-based feature selection (Hall 1999), as Weka's CfsSubsetEval with a greedy forward search."""

import math
from dataclasses import dataclass

import numpy as np

from features.parallel import map_threads, spans
from selection.compiled import helper, kernel
from selection.discretise import mdl_bins, n_log_n
from selection.ranking import Ranking
from selection.table import Table

NO_CORRELATION = 1e-6
CELLS_A_TASK = 2**15


@dataclass(frozen=True)
class ForwardSearch(Ranking):
    """The ranking that CFS's forward search gives.

    `importances` are correlations with the class, and `merits[k - 1]` is the merit of the first k of `order`.
    """

    merits: np.ndarray
    redundancy: np.ndarray

    def subset(self, locally_predictive: bool = False) -> np.ndarray:
        """The columns taken before the merit first fails to rise, and at least one.

        With `locally_predictive`, each other column then joins, best first, if it correlates with the class
        at least as well as with every column already in.
        """
        size = 1 + int(np.argmin(np.append(np.diff(self.merits) > 0, False)))
        chosen = list(self.order[:size])
        if locally_predictive:
            for column in np.argsort(-self.importances, kind="stable"):
                if column not in chosen and self.redundancy[column, chosen].max() <= self.importances[column]:
                    chosen.append(column)
        return np.array(chosen)


def rank_by_merit(table: Table) -> ForwardSearch:
    """Rank columns by CFS: add, one at a time, the one that gives the highest merit, until all are in."""
    correlations = _correlations(table)
    columns = len(correlations) - 1
    order, merits = np.arange(columns), np.empty(columns)
    _search_forward(correlations, np.zeros(columns), order, merits)
    return ForwardSearch(order, correlations[-1, :-1].astype(np.float64), merits, correlations[:-1, :-1])


def _correlations(table: Table) -> np.ndarray:
    """Symmetrical uncertainty between the binned columns, with the class as one more. float32, as in Weka."""
    rows, columns = table.values.shape
    bins = np.empty((columns + 1, rows), np.uint32)
    bins[-1] = table.classes
    correlations = np.zeros((columns + 1, columns + 1), np.float32)
    logs = n_log_n(rows)
    tasks = spans(columns, max(1, CELLS_A_TASK // rows))

    def discretise(span: tuple[int, int]) -> None:
        bins[slice(*span)] = mdl_bins(table.values[:, slice(*span)], table.classes)

    def correlate(span: tuple[int, int]) -> None:
        _correlate(bins, sizes, entropies, logs, *span, np.zeros(4 * sizes.max() ** 2, np.uint32), correlations)

    spread = map_threads if len(tasks) > 2 else map
    list(spread(discretise, tasks))
    counts = [np.bincount(column) for column in bins]
    sizes = np.array([len(count) for count in counts])
    entropies = logs[rows] - np.add.reduceat(logs[np.concatenate(counts)], np.cumsum(sizes) - sizes)
    list(spread(correlate, tasks))
    return correlations


@helper
def _joint_entropy(a: np.ndarray, b: np.ndarray, pitch: int, cells: int, logs: np.ndarray, counts: np.ndarray) -> float:
    """The entropy of the pairs of bins, times the rows. `counts` is zero before and after."""
    for row in range(len(a)):
        # Neighbouring rows often share a cell. Four copies of it keep each from waiting for the last one's write.
        counts[np.uint64((np.int64(a[row]) * pitch + b[row]) * 4 + (row & 3))] += 1
    entropy = logs[len(a)]
    for cell in range(0, 4 * cells, 4):
        entropy -= logs[counts[cell] + counts[cell + 1] + counts[cell + 2] + counts[cell + 3]]
        counts[cell] = counts[cell + 1] = counts[cell + 2] = counts[cell + 3] = 0
    return entropy


@kernel
def _correlate(
    bins: np.ndarray,
    sizes: np.ndarray,
    entropies: np.ndarray,
    logs: np.ndarray,
    start: int,
    stop: int,
    counts: np.ndarray,
    correlations: np.ndarray,
) -> None:
    """Correlate columns start:stop with every later one."""
    for a in range(start, stop):
        for b in range(a + 1, len(bins)):
            correlation = 0.0
            if sizes[a] > 1 and sizes[b] > 1:
                joint = _joint_entropy(bins[a], bins[b], sizes[b], sizes[a] * sizes[b], logs, counts)
                correlation = 2 - 2 * joint / (entropies[a] + entropies[b])
            if correlation < NO_CORRELATION:
                # Weka calls such a pair of features wholly redundant, which keeps one-bin columns out of the subset.
                correlation = 0.0 if b == len(bins) - 1 else 1.0
            correlations[a, b] = correlations[b, a] = correlation


@kernel
def _search_forward(correlations: np.ndarray, shared: np.ndarray, order: np.ndarray, merits: np.ndarray) -> None:
    """Sort `order` into the order of selection. `shared` sums each column's correlations with those taken."""
    with_class = correlations[-1]
    relevance = redundancy = 0.0
    for size in range(len(order)):
        best, merits[size] = size, -1.0
        for place in range(size, len(order)):
            column = order[place]
            merit = (relevance + with_class[column]) / math.sqrt(size + 1 + 2 * (redundancy + shared[column]))
            if merit > merits[size] or (merit == merits[size] and column < order[best]):
                best, merits[size] = place, merit
        taken = order[best]
        order[best], order[size] = order[size], taken
        relevance += with_class[taken]
        redundancy += shared[taken]
        for column in range(len(order)):
            shared[column] += correlations[taken, column]
