"""The ensemble `auto` on Earth Engine.

Its kernel model is exact. Its extra trees would not fit in a request, so the service's own random forest stands in for
them, and the assessment is of the map that this makes.
"""

import ee
import numpy as np

from classify.earthengine.algebra import laplace_scores
from classify.earthengine.base import ImageClassifier, TrainingRows, float_constant, position_of_greatest, standardised
from classify.earthengine.trained import ServiceForest
from classify.ensemble import AutoClassifier, features_at_a_split
from classify.forest import ForestClassifier


class ImageEnsemble(ImageClassifier):
    """An `AutoClassifier` on images: its kernel model as array algebra, and a forest that the service grows."""

    def __init__(self, estimator: AutoClassifier, rows: TrainingRows) -> None:
        super().__init__(estimator, rows)
        tried = features_at_a_split(rows.values.shape[1])
        settings = ForestClassifier(estimator.n_estimators, max_features=tried, random_state=estimator.random_state)
        self.forest = ServiceForest(settings, rows, estimator.feature_importances_)
        self.sent = self.forest.sent

    def probabilities(self, features: ee.Image) -> ee.Image:
        fitted, share = self.estimator, self.estimator.tree_share_

        def scaled(some: np.ndarray) -> ee.Image:
            low, high = float_constant(fitted.low_[some]), float_constant(fitted.high_[some])
            clipped = features.select(fitted.columns_[some].tolist()).max(low).min(high)
            return standardised(clipped, fitted.mean_[some], fitted.scale_[some])

        kernel = laplace_scores(fitted.kernel_, scaled, self.band_names)
        total = kernel.multiply(1 - share).add(self.forest.probabilities(features).multiply(share)).max(0)
        return total.divide(total.reduce(ee.Reducer.sum())).toFloat().rename(self.band_names)

    def _choose(self, features: ee.Image) -> ee.Image:
        return position_of_greatest(self.probabilities(features))
