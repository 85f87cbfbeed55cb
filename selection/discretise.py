"""Supervised bins by Fayyad and Irani's (1993) minimum description length rule, as Weka's CFS makes them."""

import math

import numpy as np

from selection.compiled import helper, kernel

TIE = 1e-9


def n_log_n(rows: int) -> np.ndarray:
    """n·ln(n) for n in 0..rows. Counts c that sum to n have entropy (n·ln n − Σ c·ln c) / n."""
    counts = np.arange(rows + 1.0)
    return counts * np.log(np.maximum(counts, 1))


def mdl_bins(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The bin, counted from 0, of each of `values` (rows, columns), as uint32 (columns, rows)."""
    columns = values.T.copy()
    rows = len(classes)
    bins = np.empty(columns.shape, np.uint32)
    ordered = np.empty(rows), np.empty(rows, np.uint32)
    scratch = np.empty((3, classes.max() + 1), np.uint32), np.empty(rows, np.int64)
    _bin_columns(columns, np.argsort(columns).view(np.uintp), classes, n_log_n(rows), *ordered, *scratch, bins)
    return bins


@helper
def _tally(classes: np.ndarray, counts: np.ndarray) -> None:
    for label in range(len(counts)):
        counts[label] = 0
    for at in range(len(classes)):
        counts[classes[at]] += 1


@helper
def _entropy(counts: np.ndarray, logs: np.ndarray) -> tuple[float, int]:
    """The entropy of `counts` in nats, and how many of them are not zero."""
    total, cells, present = 0, 0.0, 0
    for label in range(len(counts)):
        total += counts[label]
        cells += logs[counts[label]]
        present += counts[label] > 0
    return (logs[total] - cells) / total, present


@helper
def _accepted_cut(values: np.ndarray, classes: np.ndarray, logs: np.ndarray, counts: np.ndarray) -> int:
    """How many of the sorted rows lie below the most informative cut, or 0 if it does not pay for its description."""
    size, whole, left, right = len(values), counts[0], counts[1], counts[2]
    _tally(classes, whole)
    entropy, present = _entropy(whole, logs)
    if present == 1:
        return 0
    _tally(classes[:0], left)
    cells = logs[size] - entropy * size
    least, cut, cuts = entropy * size, 0, 0
    for at in range(size - 1):
        label = classes[at]
        below = np.uint64(left[label])
        above, one = whole[label] - below, np.uint64(1)
        cells += logs[below + one] - logs[below] + logs[above - one] - logs[above]
        left[label] = below + one
        if values[at] < values[at + 1]:
            cuts += 1
            information = logs[at + 1] + logs[size - at - 1] - cells
            if information < least - TIE:
                least, cut = information, at + 1
    if cut == 0:
        return 0
    # The rule treats both sides alike, so only the shorter is counted.
    _tally(classes[:cut] if 2 * cut < size else classes[cut:], left)
    for label in range(len(whole)):
        right[label] = whole[label] - left[label]
    left_entropy, left_present = _entropy(left, logs)
    right_entropy, right_present = _entropy(right, logs)
    # ln(3^k - 2), written so that it cannot overflow. As in Weka, the cut is one of `cuts`, not one of size - 1.
    cost = math.log(cuts) + present * math.log(3) + math.log(1 - 2 * math.exp(-present * math.log(3)))
    cost -= present * entropy - left_present * left_entropy - right_present * right_entropy
    return cut if entropy * size - least > cost else 0


@kernel
def _bin_columns(
    columns: np.ndarray,
    orders: np.ndarray,
    classes: np.ndarray,
    logs: np.ndarray,
    values: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    stops: np.ndarray,
    bins: np.ndarray,
) -> None:
    for column in range(len(columns)):
        order = orders[column]
        for at in range(len(order)):
            values[at], labels[at] = columns[column, order[at]], classes[order[at]]
        start, depth, number = 0, 0, 0
        stops[0] = len(order)
        while depth >= 0:
            stop = stops[depth]
            cut = _accepted_cut(values[start:stop], labels[start:stop], logs, counts)
            if cut:
                depth += 1
                stops[depth] = start + cut
            else:
                for at in range(start, stop):
                    bins[column, order[at]] = number
                start, depth, number = stop, depth - 1, number + 1
