"""Whether a pixel looks like anything that a model was trained on."""

from dataclasses import dataclass

import numpy as np
from numba import njit

SHARE_OF_TRAINING_INSIDE = 0.99
# A class's spread is drawn towards the whole table's, as if by this many extra fields, so a rare class has one too.
PRIOR_FIELDS = 1


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The spread of each class in the training table, by which pixels unlike all of them are found.

    A pixel's distance from a class is its mean squared standard score. It is unfamiliar past `limit` from all.
    `centres` and `scales` are float64, shaped (classes, features).
    """

    centres: np.ndarray
    scales: np.ndarray
    limit: float

    @classmethod
    def of(cls, values: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> "Familiarity":
        """Measure a table of `values` (rows, features), given each row's class and field."""
        table = values.astype(np.float64)
        overall = np.where(np.ptp(table, axis=0) > 0, table.var(axis=0), 1.0)
        centres, scales = [], []
        for label in np.unique(labels):
            own, fields = table[labels == label], len(np.unique(groups[labels == label]))
            centres.append(own.mean(axis=0))
            scales.append(np.sqrt((fields * own.var(axis=0) + PRIOR_FIELDS * overall) / (fields + PRIOR_FIELDS)))
        unlimited = cls(np.array(centres), np.array(scales), np.inf)
        limit = np.quantile(unlimited.distance(values.T), SHARE_OF_TRAINING_INSIDE)
        return cls(unlimited.centres, unlimited.scales, float(limit))

    def distance(self, stack: np.ndarray) -> np.ndarray:
        """Each pixel's distance to the nearest class, as float32 (pixels,), for `stack` (features, pixels)."""
        return _nearest(np.ascontiguousarray(stack, np.float32), *np.array([self.centres, 1 / self.scales], np.float32))


@njit(cache=True, nogil=True)
def _nearest(stack: np.ndarray, centres: np.ndarray, inverse_scales: np.ndarray) -> np.ndarray:
    nearest = np.full(stack.shape[1], np.inf, np.float32)
    total = np.empty(512, np.float32)
    for start in range(0, len(nearest), len(total)):
        best = nearest[start : start + len(total)]
        for label in range(len(centres)):
            total[:] = 0
            for feature in range(len(stack)):
                values = stack[feature, start : start + len(total)]
                centre, inverse_scale = centres[label, feature], inverse_scales[label, feature]
                for i in range(len(best)):
                    score = (values[i] - centre) * inverse_scale
                    total[i] += score * score
            for i in range(len(best)):
                best[i] = min(best[i], total[i] * np.float32(1 / len(stack)))
    return nearest
