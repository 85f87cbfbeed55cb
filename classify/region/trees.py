"""Small extra trees, each grown on rows of its own and asked only about rows that it did not see.

scikit-learn spends longer setting up such a tree than this takes to grow it, and a run grows thousands.
"""

import numpy as np
from numba import njit

from classify.ensemble import features_at_a_split
from features.parallel import map_threads

TREES_AT_ONCE, MOST_TRIES = 25, 40
_UNUSED = -1


def withheld_votes(
    values: np.ndarray, labels: np.ndarray, taught: np.ndarray, asked: np.ndarray, leaf: int, seed: int
) -> np.ndarray:
    """(rows, classes): the mean class shares in the leaves that each row reaches, over the trees that it is `asked` of.

    `values` is float32 (features, rows), and `taught` and `asked` are masks (trees, rows). A node of `leaf` rows or
    fewer is not split. A row that no tree is asked about has equal shares.
    """
    seeds = np.random.PCG64(seed).random_raw(len(taught)) | np.uint64(1)
    classes, tries = int(labels.max()) + 1, min(features_at_a_split(len(values)), MOST_TRIES)
    taught, asked = np.ascontiguousarray(taught), np.ascontiguousarray(asked)

    def grow(start: int) -> np.ndarray:
        part = slice(start, start + TREES_AT_ONCE)
        return _vote(values, labels.astype(np.int64), taught[part], asked[part], seeds[part], classes, tries, leaf)

    votes = np.sum(list(map_threads(grow, range(0, len(taught), TREES_AT_ONCE))), axis=0) + 1e-9
    return votes / votes.sum(axis=1, keepdims=True)


@njit(cache=True, nogil=True)
def _random(state: np.ndarray) -> float:
    """From 0 to 1, by Marsaglia's xorshift."""
    bits = state[0]
    bits ^= bits << np.uint64(13)
    bits ^= bits >> np.uint64(7)
    bits ^= bits << np.uint64(17)
    state[0] = bits
    return (bits >> np.uint64(11)) / 2.0**53


@njit(cache=True, nogil=True)
def _partition(values: np.ndarray, rows: np.ndarray, feature: int, threshold: float) -> int:
    """Put the rows that are at most `threshold` first, and count them."""
    first = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[i], rows[first] = rows[first], row
        first += values[feature, row] <= threshold
    return first


@njit(cache=True, nogil=True, error_model="numpy")
def _best_split(
    values: np.ndarray, labels: np.ndarray, rows: np.ndarray, counts: np.ndarray, tries: int, state: np.ndarray
) -> tuple[int, float]:
    """The feature and threshold with the least Gini impurity, or a feature of -1 where none that is tried varies."""
    best, best_feature, best_threshold = 0.0, _UNUSED, 0.0
    below = np.empty_like(counts)
    for _ in range(tries):
        feature = int(_random(state) * len(values))
        column = values[feature]
        low = high = column[rows[0]]
        for row in rows:
            low, high = min(low, column[row]), max(high, column[row])
        threshold = low + _random(state) * (np.float64(high) - low)
        if threshold >= high:
            continue
        below[:] = 0
        for row in rows:
            below[labels[row]] += column[row] <= threshold
        size, left, right = 0, 0, 0
        for label in range(len(counts)):
            size += below[label]
            left += below[label] ** 2
            right += (counts[label] - below[label]) ** 2
        purity = left / size + right / (len(rows) - size)
        if purity > best:
            best, best_feature, best_threshold = purity, feature, threshold
    return best_feature, best_threshold


@njit(cache=True, nogil=True, error_model="numpy")
def _vote(
    values: np.ndarray,
    labels: np.ndarray,
    taught: np.ndarray,
    asked: np.ndarray,
    seeds: np.ndarray,
    classes: int,
    tries: int,
    leaf: int,
) -> np.ndarray:
    votes, counts = np.zeros((values.shape[1], classes)), np.zeros(classes, np.int64)
    for tree in range(len(seeds)):
        state = seeds[tree : tree + 1].copy()
        bag, waiting = np.nonzero(taught[tree])[0], np.nonzero(asked[tree])[0]
        nodes = [(0, len(bag), 0, len(waiting))]
        while nodes:
            start, stop, first, last = nodes.pop()
            if first == last or start == stop:
                continue
            rows, others = bag[start:stop], waiting[first:last]
            counts[:] = 0
            for row in rows:
                counts[labels[row]] += 1
            feature, threshold = _UNUSED, 0.0
            if len(rows) > leaf and counts[labels[rows[0]]] < len(rows):
                feature, threshold = _best_split(values, labels, rows, counts, tries, state)
            if feature == _UNUSED:
                for label in range(classes):
                    if counts[label]:
                        for row in others:
                            votes[row, label] += counts[label] / len(rows)
                continue
            middle = start + _partition(values, rows, feature, threshold)
            between = first + _partition(values, others, feature, threshold)
            nodes.append((start, middle, first, between))
            nodes.append((middle, stop, between, last))
    return votes
