"""What follows the classifier: smoothing that stops at field edges, weights, a minimum mapping unit, and confidence.

Each level of smoothing averages a pixel's class probabilities with those of eight others, 1, 2, 4 or 8 pixels away.
A neighbour at squared distance d in the guide layers weighs 1 / (1 + d)², so land across an edge counts for little.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from classify.kernels.blocks import best_rows

UNSET = 255
# The strengths of smoothing that are tried.
# A fourth level gains only in very large fields, and makes every sample four times dearer to assess.
STRENGTHS = (0, 1, 2, 3)
# Probabilities are held this far from 0 and 1 before their log-odds are taken.
MARGIN = 1e-3
# Samples that show few errors say little of the slope, and must not make a toss-up look sure. It is drawn towards 1.
SLOPE_PRIOR = 4
# The most that a map claims for other land, in per cent. No sample vouches for it, and it may be a crop under haze.
OTHER_LAND_CONFIDENCE = 40
_STRETCH = 512


@dataclass(frozen=True)
class PostProcessing:
    """The settings of what follows the classifier.

    `strength` counts the levels of smoothing, and `minimum_pixels` is the minimum mapping unit. `calibration` is the
    slope and intercept from the log-odds of a pixel's class to those of its being right. Each class's smoothed
    probability is multiplied by its entry in `weights`.
    """

    strength: int = 0
    minimum_pixels: int = 0
    calibration: tuple[float, float] | None = None
    weights: tuple[float, ...] | None = None

    @property
    def steps(self) -> list[int]:
        """How many pixels away each level of smoothing looks."""
        return [2**level for level in range(self.strength)]

    @property
    def growth_rounds(self) -> int:
        """The rounds of growth that let the neighbours of a clump that is too small cover it."""
        return math.isqrt(self.minimum_pixels) + 1 if self.minimum_pixels > 1 else 0

    @property
    def halo(self) -> int:
        """How many pixels away the probabilities that decide a pixel can lie."""
        return sum(self.steps) + max(self.minimum_pixels - 1, 0) + self.growth_rounds

    def apply(self, probabilities: np.ndarray, guides: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Smooth and label a block. Returns uint8 labels (rows, columns) and the smoothed probabilities.

        `probabilities` and `guides` are float32 (classes or guides, rows, columns). Pixels that are not `seen` take no
        part. Results within `halo` of the edge are not to be used.
        """
        classes, height, width = probabilities.shape
        flat, weights = probabilities.reshape(classes, -1), seen.ravel().astype(np.float32)
        for step in self.steps:
            offsets = np.array([step * (down * width + right) for down in (-1, 0, 1) for right in (-1, 0, 1)])
            flat = _smooth(flat, guides.reshape(len(guides), -1), weights, offsets)
        if self.weights:
            flat = flat * np.array(self.weights, np.float32)[:, None]
            flat /= np.maximum(flat.sum(axis=0), np.float32(1e-30))
        labels = best_rows(flat).astype(np.uint8).reshape(height, width)
        if self.growth_rounds:
            labels = self._without_small_clumps(labels, seen, classes)
        return labels, flat.reshape(probabilities.shape)

    def _without_small_clumps(self, labels: np.ndarray, seen: np.ndarray, classes: int) -> np.ndarray:
        from skimage.measure import label

        # Corners connect, or a road that runs aslant would fall apart.
        clumps = label(np.where(seen, labels, UNSET), background=UNSET, connectivity=2)
        small = seen & (np.bincount(clumps.ravel())[clumps] < self.minimum_pixels)
        grown = np.pad(np.where(seen & ~small, labels, UNSET), 1, constant_values=UNSET)
        _grow(grown, np.argwhere(small) + 1, self.growth_rounds, classes)
        return np.where(grown[1:-1, 1:-1] == UNSET, labels, grown[1:-1, 1:-1])

    def confidence(self, chances: np.ndarray) -> np.ndarray:
        """The chance in per cent, from 1 to 100, that pixels are right whose class has these probabilities."""
        assert self.calibration is not None
        slope, intercept = self.calibration
        return np.floor(100 / (1 + np.exp(-slope * log_odds(chances) - intercept)) + 0.5).clip(1, 100).astype(np.uint8)


def log_odds(chances: np.ndarray) -> np.ndarray:
    """ln(p / (1 − p)) of probabilities, which are first held within `MARGIN` of 0 and 1."""
    held = chances.clip(MARGIN, 1 - MARGIN)
    return np.log(held / (1 - held))


def fit_calibration(chances: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """The slope and intercept of Platt's scaling, from withheld pixels' `chances` and whether each was `right`.

    Its targets stop short of 0 and 1, so few samples never give certainty.
    """
    inputs = np.column_stack([log_odds(chances.astype(float)), np.ones(len(chances))])
    targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores, tilt = inputs @ weights, weights[0] - 1
        misfit = (np.logaddexp(0, scores) - targets * scores).sum() + SLOPE_PRIOR * tilt**2 / 2
        return misfit, inputs.T @ (expit(scores) - targets) + [SLOPE_PRIOR * tilt, 0]

    from scipy.optimize import minimize
    from scipy.special import expit

    slope, intercept = minimize(loss, [1.0, 0.0], jac=True, bounds=[(0, 5), (-10, 10)]).x
    return round(float(slope), 4), round(float(intercept), 4)


@njit(cache=True, nogil=True, error_model="numpy")
def _smooth(probabilities: np.ndarray, guides: np.ndarray, seen: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    smoothed = np.zeros_like(probabilities)
    weights, total = np.empty(_STRETCH, np.float32), np.empty(_STRETCH, np.float32)
    one, reach = np.float32(1), offsets.max()
    for start in range(reach, seen.size - reach, _STRETCH):
        n = min(_STRETCH, seen.size - reach - start)
        total[:] = 0
        for offset in offsets:
            other = start + offset
            weights[:] = 0
            for guide in range(len(guides)):
                here, there = guides[guide, start : start + n], guides[guide, other : other + n]
                for i in range(n):
                    weights[i] += (here[i] - there[i]) * (here[i] - there[i])
            counts = seen[other : other + n]
            for i in range(n):
                weights[i] = counts[i] / ((one + weights[i]) * (one + weights[i]))
                total[i] += weights[i]
            for label in range(len(probabilities)):
                into, there = smoothed[label, start : start + n], probabilities[label, other : other + n]
                for i in range(n):
                    into[i] += weights[i] * there[i]
        for label in range(len(probabilities)):
            into = smoothed[label, start : start + n]
            for i in range(n):
                into[i] /= max(total[i], np.float32(1e-30))
    return smoothed


@njit(cache=True, nogil=True)
def _grow(labels: np.ndarray, places: np.ndarray, rounds: int, classes: int) -> None:
    """Fill unset places in rounds, each with the commonest class beside it. The lowest wins a tie."""
    votes, chosen = np.zeros(classes, np.int64), np.full(len(places), UNSET, np.uint8)
    for _ in range(rounds):
        for place in range(len(places)):
            if chosen[place] == UNSET:
                votes[:] = 0
                for row in range(places[place, 0] - 1, places[place, 0] + 2):
                    for column in range(places[place, 1] - 1, places[place, 1] + 2):
                        if labels[row, column] != UNSET:
                            votes[labels[row, column]] += 1
                if votes.max() > 0:
                    chosen[place] = votes.argmax()
        for place in range(len(places)):
            labels[places[place, 0], places[place, 1]] = chosen[place]
