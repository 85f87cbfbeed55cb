"""Kernel ridge regression on class indicators, with a Laplace kernel and a distance that is learned from the data.

The distance starts as that of a discriminant. A first fit then shows in which directions the class changes, by the
mean outer product of its gradients, and the second fit keeps those directions alone.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from classify.kernels.distances import BATCH, laplace_scores
from classify.kernels.linear import weighted_sums

DIRECTIONS = 32
FIRST_FIT_ROWS, GRADIENT_ROWS = 1_000, 400
# The kernel falls to 1/e at this many times the mean distance between rows.
WIDTH = 2.0
RIDGE = 0.02
LANDMARKS_PER_FIELD, FEWEST_LANDMARKS = 2, 48
# The covariance within classes is drawn towards its diagonal by at least this much, and wholly with this few fields.
LEAST_SHRINKAGE, FIELDS_TO_TRUST_NO_CORRELATION = 0.1, 10
# Keeps a feature that is constant within every class from being stretched without bound.
_LEAST_SPREAD = 1e-3
_ROWS_AT_ONCE = 4_000


class KernelModel(NamedTuple):
    """A fitted kernel ridge model, as plain arrays.

    Class scores are `shares + weights @ exp(-|projection @ x - landmark|)`. All arrays are float32.
    """

    projection: np.ndarray
    """(directions, features)."""
    landmarks: np.ndarray
    """(landmarks, directions), in whole batches."""
    weights: np.ndarray
    """(classes, landmarks)."""
    shares: np.ndarray
    """(classes,): each one's share of the training rows."""

    @classmethod
    def fit(cls, scaled: np.ndarray, targets: np.ndarray, fields: int, landmarks: int) -> "KernelModel":
        """Fit standard scores `scaled` (rows, features) to one-hot `targets` (rows, classes).

        The rows come from `fields` fields. The first, `landmarks` at most, become the landmarks.
        """
        whitener = _within_class_whitener(scaled, targets, fields)
        shares = targets.mean(axis=0)
        targets = targets - shares
        projection = whitener @ _telling_directions(scaled[:FIRST_FIT_ROWS] @ whitener, targets[:FIRST_FIT_ROWS])
        first = scaled[:FIRST_FIT_ROWS] @ projection
        projection /= _width(_distances(first, first))
        points = scaled @ projection
        # A field's pixels are near copies, so more landmarks than this would only learn the fields by heart.
        chosen = points[: min(landmarks, max(LANDMARKS_PER_FIELD * fields, FEWEST_LANDMARKS))]
        normal, moments = RIDGE * np.exp(-_distances(chosen, chosen)) + 1e-8 * np.eye(len(chosen)), 0.0
        for start in range(0, len(points), _ROWS_AT_ONCE):
            kernel = np.exp(-_distances(points[start : start + _ROWS_AT_ONCE], chosen))
            normal, moments = normal + kernel.T @ kernel, moments + kernel.T @ targets[start : start + _ROWS_AT_ONCE]
        weights = np.linalg.solve(normal + 1e-12 * np.trace(normal) * np.eye(len(chosen)), moments)
        padding = ((0, -len(chosen) % BATCH), (0, 0))
        arrays = projection.T, np.pad(chosen, padding), np.pad(weights, padding).T, shares
        return cls(*(np.ascontiguousarray(array, np.float32) for array in arrays))

    def scores(self, scaled: np.ndarray) -> np.ndarray:
        """Class scores (classes, pixels) of a block from `standardise`. They sum to 1; some may be negative."""
        points = weighted_sums(self.projection, np.zeros(len(self.projection)), scaled)
        return laplace_scores(points, self.landmarks, self.weights, self.shares)


def _within_class_whitener(scaled: np.ndarray, targets: np.ndarray, fields: int) -> np.ndarray:
    """A (features, features) matrix that makes the rows vary about alike in every direction within a class."""
    residuals = scaled - targets @ (targets.T @ scaled / targets.sum(axis=0)[:, None])
    spread = np.maximum(residuals.std(axis=0), _LEAST_SPREAD)
    residuals /= spread
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(scaled))
    shrinkage = np.clip(FIELDS_TO_TRUST_NO_CORRELATION / fields, LEAST_SHRINKAGE, 1)
    return axes / spread[:, None] / np.sqrt((1 - shrinkage) * variances.clip(0) + shrinkage)


def _distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    squared = np.square(rows).sum(axis=1)[:, None] + np.square(others).sum(axis=1) - 2 * rows @ others.T
    return np.sqrt(np.maximum(squared, 0, out=squared), out=squared)


def _width(distances: np.ndarray) -> float:
    return WIDTH * float(distances.mean()) or 1.0


def _telling_directions(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The (dimensions, directions) in which the class changes most, each stretched by how much it does."""
    distances = _distances(points, points)
    width = _width(distances)
    kernel = np.exp(-distances / width)
    weights = linalg.solve(kernel + RIDGE * np.eye(len(points)), targets, assume_a="pos", check_finite=False)
    # The kernel has no gradient at its own peak.
    near = distances[:GRADIENT_ROWS]
    slopes = np.divide(kernel[:GRADIENT_ROWS], near, out=np.zeros_like(near), where=near > 0.01 * width)
    outer = np.zeros((points.shape[1],) * 2)
    for column in weights.T:
        pulls = slopes * column
        gradients = pulls @ points - pulls.sum(axis=1)[:, None] * points[:GRADIENT_ROWS]
        outer += gradients.T @ gradients
    changes, directions = np.linalg.eigh(outer)
    return (directions * (changes.clip(0) / (changes.max() or 1.0)) ** 0.25)[:, -DIRECTIONS:]
