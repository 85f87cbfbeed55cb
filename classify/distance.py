"""The minimum-distance classifier."""

from typing import Any

import numpy as np

from classify.base import PixelClassifier, check_shapes, fit_scaling
from classify.kernels.blocks import best_rows, standardise
from classify.kernels.linear import weighted_sums


class MinimumDistanceClassifier(PixelClassifier):
    """The class whose mean is nearest, once each feature is scaled to unit variance. Nothing in it is random.

    Fitted: `mean_` and `scale_` (features,), and `centres_` (classes, features) in scaled units.
    """

    def __init__(self, *, random_state: Any = None) -> None:
        self.random_state = random_state

    def check_state(self) -> None:
        features = (self.n_features_in_,)
        check_shapes((self.mean_, features), (self.scale_, features), (self.centres_, (len(self.classes_), *features)))

    def _fit(self, X: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> None:
        self.mean_, self.scale_ = fit_scaling(X)
        means = np.array([X[codes == code].mean(axis=0, dtype=np.float64) for code in range(len(self.classes_))])
        self.centres_ = (means - self.mean_) / self.scale_

    def _classify(self, block: np.ndarray) -> np.ndarray:
        # x·c − |c|²/2 is greatest for the nearest centre c.
        biases = -np.square(self.centres_).sum(axis=1) / 2
        scores = weighted_sums(self.centres_, biases, standardise(block, self.mean_, self.scale_))
        return best_rows(scores)[: block.shape[1]]
