"""The ensemble `auto` on Earth Engine.

Its kernel model is exact. Its extra trees would not fit in a request, so the service's own random forest stands in for
them, and the assessment is of the map that this makes.
"""

import ee

from classify.earthengine.algebra import laplace_scores
from classify.earthengine.base import ImageClassifier, TrainingRows, position_of_greatest, standardised
from classify.earthengine.trained import ServiceForest
from classify.ensemble import AutoClassifier, features_at_a_split
from classify.forest import ForestClassifier


class ImageEnsemble(ImageClassifier):
    """An `AutoClassifier` on images: its kernel model as array algebra, and a forest that the service grows."""

    sends_rows = True

    def __init__(self, estimator: AutoClassifier, rows: TrainingRows) -> None:
        super().__init__(estimator, rows)
        tried = features_at_a_split(rows.values.shape[1])
        settings = ForestClassifier(estimator.n_estimators, max_features=tried, random_state=estimator.random_state)
        self.forest = ServiceForest(settings, rows)

    def probabilities(self, features: ee.Image) -> ee.Image:
        fitted, share = self.estimator, self.estimator.tree_share_
        low, high = (ee.Image.constant(bound.tolist()) for bound in (fitted.low_, fitted.high_))
        clipped = features.select(fitted.columns_.tolist()).max(low).min(high)
        kernel = laplace_scores(fitted.kernel_, standardised(clipped, fitted.mean_, fitted.scale_), self.band_names)
        total = kernel.multiply(1 - share).add(self.forest.probabilities(features).multiply(share)).max(0)
        return total.divide(total.reduce(ee.Reducer.sum())).toFloat().rename(self.band_names)

    def _choose(self, features: ee.Image) -> ee.Image:
        return position_of_greatest(self.probabilities(features))
