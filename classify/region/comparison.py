"""Samples and region pixels side by side, in the form that each step of the fit works on."""

from dataclasses import dataclass

import numpy as np

from classify.region.gaps import gap_weights
from classify.region.pixels import Pixels, SamplePixels

# A field's pixels are near copies, so it counts for at most this many.
PIXELS_A_FIELD = 5
MOST_SAMPLE_ROWS = 3_000
# Squares are about as wide as a field, and narrower where the region would have few of them.
SQUARE_SIDES, FEWEST_SQUARES = (3, 10), 200
# A ratio can be wild where its divisor is near zero.
WILDEST_SCORE = 12
# This share of a feature's median is added before its logarithm is taken.
LOG_FLOOR = 0.05


@dataclass(frozen=True, eq=False)
class Comparison:
    """Sample rows, and after them region pixels. Classes and fields are counted from 0 with none left out."""

    values: np.ndarray
    """Float32 (features, rows), as standard scores among the samples."""
    labels: np.ndarray
    groups: np.ndarray
    weights: np.ndarray
    """What each sample row counts for, from 0 to about 1."""
    squares: np.ndarray
    """For every row, the small square of the grid that it lies in. A field lies wholly in that of its first pixel."""
    places: np.ndarray
    """(region pixels, 2): the row and the column."""

    @classmethod
    def of(cls, samples: SamplePixels, region: Pixels, columns: np.ndarray, rng: np.random.Generator) -> "Comparison":
        """Both tables are in their own `order`."""
        _, field, sizes = np.unique(samples.groups, return_inverse=True, return_counts=True)
        samples = samples.rows(_fair_rows(samples.labels, rng.random(len(samples)) * sizes[field]))
        _, first, field = np.unique(samples.groups, return_index=True, return_inverse=True)
        # Fields are numbered by where they lie, since the caller's numbers may follow the order of a file's rows.
        groups = np.argsort(np.argsort(first))[field]
        originals = np.bincount(groups, ~samples.copied).clip(1, PIXELS_A_FIELD)
        weights = gap_weights(samples, region)
        weights *= (originals / np.bincount(groups, weights))[groups]

        table = np.vstack([samples.values[:, columns], region.values[:, columns]]).astype(np.float64)
        # Light and soil scale a reflectance, so bands are compared by their logarithms.
        positive = table.min(axis=0) > 0
        table[:, positive] = np.log(table[:, positive] + LOG_FLOOR * np.median(table[:, positive], axis=0))
        own = table[: len(samples)]
        low, high = np.quantile(own, (0.005, 0.995), axis=0)
        spread = own.clip(low, high).std(axis=0)
        spread = np.where(spread > 0, spread, np.maximum(table.std(axis=0), 1e-6))
        scores = (table - np.median(own, axis=0)) / spread
        values = np.ascontiguousarray(scores.clip(-WILDEST_SCORE, WILDEST_SCORE).T, np.float32)

        side = int(np.clip(np.sqrt(np.prod(np.ptp(region.places, axis=0) + 1.0) / FEWEST_SQUARES), *SQUARE_SIDES))
        down, across = (np.vstack([samples.places[first[field]], region.places]).astype(np.int64) // side).T
        squares = np.unique((down << 32) + across, return_inverse=True)[1]
        return cls(values, np.unique(samples.labels, return_inverse=True)[1], groups, weights, squares, region.places)

    @property
    def samples(self) -> int:
        """How many of the rows are samples."""
        return len(self.labels)

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    def field_weights(self) -> np.ndarray:
        """Weights of the sample rows that add up to 1 in each field."""
        return self.weights / np.bincount(self.groups, self.weights)[self.groups]


def weighted_quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    """The value below which `share` of the weight lies."""
    order = np.argsort(values, kind="stable")
    middles = weights[order].cumsum() - weights[order] / 2
    return float(np.interp(share * weights.sum(), middles, values[order]))


def _fair_rows(labels: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """The rows with the earliest turns, and one at least of each class."""
    turns[np.unique(labels, return_index=True)[1]] = -1
    return np.sort(np.argsort(turns, kind="stable")[:MOST_SAMPLE_ROWS])
