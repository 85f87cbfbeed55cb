"""The minimum-distance classifier."""

import numpy as np

from classify.base import ScaledClassifier, fit_scaling
from classify.kernels.blocks import best_rows
from classify.kernels.linear import weighted_sums


class MinimumDistanceClassifier(ScaledClassifier):
    """The class whose mean is nearest, once each feature is scaled to unit variance. Nothing in it is random.

    Fitted: `mean_` and `scale_` (features,), and `centres_` (classes, features) in scaled units.
    """

    def _shapes(self, features: int, classes: int) -> dict[str, tuple[int, ...]]:
        return {"centres_": (classes, features)}

    def _fit(self, X: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> None:
        self.mean_, self.scale_ = fit_scaling(X)
        means = np.array([X[codes == code].mean(axis=0, dtype=np.float64) for code in range(len(self.classes_))])
        self.centres_ = (means - self.mean_) / self.scale_

    def _classify_scaled(self, scaled: np.ndarray) -> np.ndarray:
        # x·c − |c|²/2 is greatest for the nearest centre c.
        return best_rows(weighted_sums(self.centres_, -np.square(self.centres_).sum(axis=1) / 2, scaled))
