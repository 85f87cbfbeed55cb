"""Scores that are functions of a pixel's distance to stored points: Mahalanobis, and Gaussian and Laplace kernels."""

import math
from typing import Any

import numpy as np
from numba import njit

from classify.kernels.blocks import LANES, best_rows, load, splat
from selection.lanes import multiply_add, power_of_two, square_root, store, where

# Support vectors that share one pass over the features.
BATCH = 4


@njit(cache=True, nogil=True)
def gaussian_scores(scaled: np.ndarray, means: np.ndarray, whiteners: np.ndarray, constants: np.ndarray) -> np.ndarray:
    """Log-likelihoods (classes, pixels): constant − |W(x − mean)|²/2.

    `whiteners` holds each class's W, as float32 lower-triangular (classes, features, features).
    """
    features, width = scaled.shape
    scores = np.empty((len(means), width), dtype=np.float32)
    centred = np.empty((features, LANES), dtype=np.float32)
    zero = splat(0.0)
    for code in range(len(means)):
        for pixel in range(0, width, LANES):
            distance = zero
            for row in range(features):
                store(centred, row * LANES, load(scaled, row * width + pixel) - splat(means[code, row]))
            for row in range(features):
                total = zero
                for feature in range(row + 1):
                    total = multiply_add(splat(whiteners[code, row, feature]), load(centred, feature * LANES), total)
                distance = multiply_add(total, total, distance)
            store(scores, code * width + pixel, multiply_add(distance, splat(-0.5), splat(constants[code])))
    return scores


@njit(inline="always")
def _fill_strip(strip: np.ndarray, block: np.ndarray, pixel: int, factor: float) -> Any:
    """Copy one vector of pixels, times `factor`, to where their features lie together. Returns their |x|²."""
    length = splat(0.0)
    for feature in range(len(block)):
        x = load(block, feature * block.shape[1] + pixel)
        store(strip, feature * LANES, x * splat(factor))
        length = multiply_add(x, x, length)
    return length


@njit(inline="always")
def _add_products(strip: np.ndarray, points: np.ndarray, row: int, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Four running sums, each plus the dot product of the strip with one of the batch of `points` from `row`."""
    for feature in range(len(strip)):
        x = load(strip, feature * LANES)
        a = multiply_add(x, splat(points[row, feature]), a)
        b = multiply_add(x, splat(points[row + 1, feature]), b)
        c = multiply_add(x, splat(points[row + 2, feature]), c)
        d = multiply_add(x, splat(points[row + 3, feature]), d)
    return a, b, c, d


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
        length = _fill_strip(strip, scaled, pixel, 2 * rate)
        for at in range(0, sums.size, LANES):
            store(sums, at, zero)
        for batch in range(len(vectors) // BATCH):
            row = batch * BATCH
            a, b = multiply_add(length, fall, splat(starts[row])), multiply_add(length, fall, splat(starts[row + 1]))
            c = multiply_add(length, fall, splat(starts[row + 2]))
            d = multiply_add(length, fall, splat(starts[row + 3]))
            a, b, c, d = _add_products(strip, vectors, row, a, b, c, d)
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
                ours = load(sums, (first * classes + second) * LANES)
                theirs = load(sums, (second * classes + first) * LANES)
                wins = where(ours + theirs + splat(biases[first, second]) > zero, one, zero)
                store(votes, first * width + pixel, load(votes, first * width + pixel) + wins)
                store(votes, second * width + pixel, load(votes, second * width + pixel) + one - wins)
    return best_rows(votes)


@njit(inline="always")
def _falling(squared_distances: Any) -> Any:
    return power_of_two(square_root(squared_distances) * splat(-1 / math.log(2)))


@njit(cache=True, nogil=True)
def laplace_scores(points: np.ndarray, landmarks: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Class scores (classes, pixels): shares + weights @ exp(−|point − landmark|), for whole batches of landmarks."""
    directions, width = points.shape
    lengths = np.zeros(len(landmarks), np.float32)
    for row in range(len(landmarks)):
        for direction in range(directions):
            lengths[row] += landmarks[row, direction] ** 2
    scores = np.empty((len(shares), width), np.float32)
    strip, sums = np.empty((directions, LANES), np.float32), np.empty((len(shares), LANES), np.float32)
    for pixel in range(0, width, LANES):
        length = _fill_strip(strip, points, pixel, -2.0)
        for label in range(len(shares)):
            store(sums, label * LANES, splat(shares[label]))
        for batch in range(len(landmarks) // BATCH):
            row = batch * BATCH
            a, b = length + splat(lengths[row]), length + splat(lengths[row + 1])
            c, d = length + splat(lengths[row + 2]), length + splat(lengths[row + 3])
            a, b, c, d = _add_products(strip, landmarks, row, a, b, c, d)
            a, b, c, d = _falling(a), _falling(b), _falling(c), _falling(d)
            for label in range(len(shares)):
                total = multiply_add(a, splat(weights[label, row]), load(sums, label * LANES))
                total = multiply_add(b, splat(weights[label, row + 1]), total)
                total = multiply_add(c, splat(weights[label, row + 2]), total)
                store(sums, label * LANES, multiply_add(d, splat(weights[label, row + 3]), total))
        for label in range(len(shares)):
            store(scores, label * width + pixel, load(sums, label * LANES))
    return scores
