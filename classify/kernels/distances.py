"""Scores that are functions of a pixel's distance to stored points: Mahalanobis, and Gaussian and Laplace kernels."""

import math
from typing import Any

import numpy as np
from numba import njit

from classify.kernels.lanes import (
    LANES,
    add,
    best_rows,
    is_positive,
    load,
    multiply_add,
    pad_to_words,
    power_of_two,
    splat,
    square_root,
    store,
)

# Support vectors that share one pass over the features.
BATCH = 4
# Far past any real value, and small enough that its square is finite.
_FURTHEST = 1e12


def standardise(block: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """(block − mean) / scale as float32, padded to whole vectors."""
    return _standardise(pad_to_words(block), mean, scale)


@njit(cache=True, nogil=True, error_model="numpy")
def _standardise(block: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    scaled = np.empty(block.shape, dtype=np.float32)
    for feature in range(block.shape[0]):
        centre, factor = mean[feature], 1 / scale[feature]
        for pixel in range(block.shape[1]):
            scaled[feature, pixel] = min(max((block[feature, pixel] - centre) * factor, -_FURTHEST), _FURTHEST)
    return scaled


@njit(cache=True, nogil=True)
def standardise_clipped(
    block: np.ndarray, start: int, stop: int, columns: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Part of a block, padded to whole vectors. The rows of float32 `bounds` are low, high, mean and 1 / scale."""
    scaled = np.empty((len(columns), -((start - stop) // LANES) * LANES), dtype=np.float32)
    for row in range(len(columns)):
        low, high, mean, factor = bounds[0, row], bounds[1, row], bounds[2, row], bounds[3, row]
        values = block[columns[row], start:stop]
        for pixel in range(len(values)):
            scaled[row, pixel] = (min(max(values[pixel], low), high) - mean) * factor
        scaled[row, len(values) :] = 0
    return scaled


@njit(cache=True, nogil=True)
def gaussian_scores(scaled: np.ndarray, means: np.ndarray, whiteners: np.ndarray, constants: np.ndarray) -> np.ndarray:
    """(classes, pixels): constant − |W(x − mean)|²/2, for float32 lower-triangular W (classes, features, features)."""
    features, width = scaled.shape
    scores = np.empty((len(means), width), dtype=np.float32)
    centred = np.empty((features, LANES), dtype=np.float32)
    zero = splat(0.0)
    for code in range(len(means)):
        for pixel in range(0, width, LANES):
            distance = zero
            for row in range(features):
                values = load(scaled, row * width + pixel)
                store(centred, row * LANES, add(values, splat(-means[code, row])))
            for row in range(features):
                total = zero
                for feature in range(row + 1):
                    total = multiply_add(splat(whiteners[code, row, feature]), load(centred, feature * LANES), total)
                distance = multiply_add(total, total, distance)
            store(scores, code * width + pixel, multiply_add(distance, splat(-0.5), splat(constants[code])))
    return scores


@njit(cache=True, nogil=True)
def one_against_one_winners(
    scaled: np.ndarray, vectors: np.ndarray, owners: np.ndarray, weights: np.ndarray, biases: np.ndarray, gamma: float
) -> np.ndarray:
    """Each pixel's class under `SupportVectors`, which come in whole batches of one class."""
    features, width = scaled.shape
    classes = len(biases)
    # The kernel is 2 ** (rate · (2·x·v − |x|² − |v|²)).
    rate = gamma / math.log(2)
    starts = np.zeros(len(vectors), dtype=np.float32)
    for row in range(len(vectors)):
        for feature in range(features):
            starts[row] -= rate * vectors[row, feature] ** 2
    votes = np.zeros((classes, width), dtype=np.float32)
    sums = np.empty((classes, classes, LANES), dtype=np.float32)
    strip = np.empty((features, LANES), dtype=np.float32)
    zero, one, fall = splat(0.0), splat(1.0), splat(-rate)
    for pixel in range(0, width, LANES):
        length = zero
        for feature in range(features):
            x = load(scaled, feature * width + pixel)
            store(strip, feature * LANES, multiply_add(x, splat(2 * rate), zero))
            length = multiply_add(x, x, length)
        for at in range(0, sums.size, LANES):
            store(sums, at, zero)
        for batch in range(len(vectors) // BATCH):
            row = batch * BATCH
            a, b = multiply_add(length, fall, splat(starts[row])), multiply_add(length, fall, splat(starts[row + 1]))
            c = multiply_add(length, fall, splat(starts[row + 2]))
            d = multiply_add(length, fall, splat(starts[row + 3]))
            for feature in range(features):
                x = load(strip, feature * LANES)
                a = multiply_add(x, splat(vectors[row, feature]), a)
                b = multiply_add(x, splat(vectors[row + 1, feature]), b)
                c = multiply_add(x, splat(vectors[row + 2, feature]), c)
                d = multiply_add(x, splat(vectors[row + 3, feature]), d)
            a, b, c, d = power_of_two(a), power_of_two(b), power_of_two(c), power_of_two(d)
            owner = owners[row]
            for rival in range(classes):
                if rival != owner:
                    at = (owner * classes + rival) * LANES
                    total = multiply_add(a, splat(weights[row, rival]), load(sums, at))
                    total = multiply_add(b, splat(weights[row + 1, rival]), total)
                    total = multiply_add(c, splat(weights[row + 2, rival]), total)
                    store(sums, at, multiply_add(d, splat(weights[row + 3, rival]), total))
        for first in range(classes):
            for second in range(first + 1, classes):
                ours, theirs = (
                    load(sums, (first * classes + second) * LANES),
                    load(sums, (second * classes + first) * LANES),
                )
                wins = is_positive(add(add(ours, theirs), splat(biases[first, second])))
                at = first * width + pixel
                store(votes, at, add(wins, load(votes, at)))
                at = second * width + pixel
                store(votes, at, multiply_add(wins, splat(-1.0), add(load(votes, at), one)))
    return best_rows(votes)


@njit(inline="always")
def _falling(squared_distances: Any) -> Any:
    return power_of_two(multiply_add(square_root(squared_distances), splat(-1 / math.log(2)), splat(0.0)))


@njit(cache=True, nogil=True)
def laplace_scores(points: np.ndarray, landmarks: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(classes, pixels): shares + weights @ exp(−|point − landmark|), for landmarks in whole batches."""
    directions, width = points.shape
    lengths = np.zeros(len(landmarks), np.float32)
    for row in range(len(landmarks)):
        for direction in range(directions):
            lengths[row] += landmarks[row, direction] ** 2
    scores = np.empty((len(shares), width), np.float32)
    strip, sums = np.empty((directions, LANES), np.float32), np.empty((len(shares), LANES), np.float32)
    zero = splat(0.0)
    for pixel in range(0, width, LANES):
        length = zero
        for direction in range(directions):
            x = load(points, direction * width + pixel)
            store(strip, direction * LANES, multiply_add(x, splat(-2.0), zero))
            length = multiply_add(x, x, length)
        for label in range(len(shares)):
            store(sums, label * LANES, splat(shares[label]))
        for batch in range(len(landmarks) // BATCH):
            row = batch * BATCH
            a, b = add(length, splat(lengths[row])), add(length, splat(lengths[row + 1]))
            c, d = add(length, splat(lengths[row + 2])), add(length, splat(lengths[row + 3]))
            for direction in range(directions):
                x = load(strip, direction * LANES)
                a = multiply_add(x, splat(landmarks[row, direction]), a)
                b = multiply_add(x, splat(landmarks[row + 1, direction]), b)
                c = multiply_add(x, splat(landmarks[row + 2, direction]), c)
                d = multiply_add(x, splat(landmarks[row + 3, direction]), d)
            a, b, c, d = _falling(a), _falling(b), _falling(c), _falling(d)
            for label in range(len(shares)):
                total = multiply_add(a, splat(weights[label, row]), load(sums, label * LANES))
                total = multiply_add(b, splat(weights[label, row + 1]), total)
                total = multiply_add(c, splat(weights[label, row + 2]), total)
                store(sums, label * LANES, multiply_add(d, splat(weights[label, row + 3]), total))
        for label in range(len(shares)):
            store(scores, label * width + pixel, load(sums, label * LANES))
    return scores
