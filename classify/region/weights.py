"""Class weights, or repeated rows, that bring a classifier's map to the region's shares."""

import numpy as np

# No class is weighed more than this many times up or down, so the pixels that a classifier is sure of keep their class.
MOST_WEIGHT = 6.0
# A class keeps at least this share of the pixels that it has unweighed.
LEAST_KEPT = 0.15
# Calls closer than about this, in log probability, count for both classes, which makes the counts smooth.
CLOSE_CALL = 0.08
# Where the counts hardly depend on a weight, this keeps it near 1.
PULL = 0.002
MOST_REPEATS = 4


def matching_weights(probabilities: np.ndarray, shares: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """A weight for each class, under which the likeliest classes of `probabilities` (pixels, classes) have `shares`.

    Hectares are counts of pixels, so it is the counts that are matched and not the mean probabilities. That needs no
    calibration, and serves any classifier that ranks its pixels. A weight is drawn towards 1 as its `trust` falls to 0.
    """
    from scipy.optimize import minimize
    from scipy.special import logsumexp

    if not len(probabilities):
        return np.ones(len(shares))
    logs = np.log(probabilities.astype(np.float64) + 1e-6)
    plain = np.bincount(logs.argmax(axis=1), minlength=len(shares)) / len(logs)
    wanted = np.maximum(shares, LEAST_KEPT * plain)
    wanted /= wanted.sum()
    pull = PULL * np.sqrt(wanted) + 1e-6

    # Its slope is the counts less those wanted, and it is convex.
    def loss(shifts: np.ndarray) -> tuple[float, np.ndarray]:
        sharp = (logs + shifts) / CLOSE_CALL
        totals = logsumexp(sharp, axis=1, keepdims=True)
        misfit = CLOSE_CALL * totals.mean() - (wanted * shifts).sum() + (pull * shifts**2).sum() / 2
        return misfit, np.exp(sharp - totals).mean(axis=0) - wanted + pull * shifts

    bounds = [(-np.log(MOST_WEIGHT), np.log(MOST_WEIGHT))] * len(shares)
    shifts = minimize(loss, np.zeros(len(shares)), jac=True, bounds=bounds, tol=1e-8).x
    return np.exp(shifts * trust).round(3)


def repeated_rows(labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Indices of training rows, each once or more, whose classes come nearer to `shares`.

    It stands in for weights where a classifier gives no probabilities.
    """
    counts = np.bincount(labels, minlength=len(shares))
    wanted = shares * len(labels) / np.maximum(counts, 1)
    least = max(wanted[counts > 0].min(), wanted[counts > 0].max() / MOST_REPEATS, 1e-9)
    return np.arange(len(labels)).repeat(np.rint(wanted / least).clip(1).astype(int)[labels])
