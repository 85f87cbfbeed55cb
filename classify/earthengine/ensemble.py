"""`auto` on Earth Engine. Its kernel model is exact. Its extra trees would not fit in a request, so the service's own
random forest stands in for them, and the assessment is of the map that this makes."""

import ee
import numpy as np

from classify.earthengine.algebra import laplace_scores
from classify.earthengine.base import ImageClassifier, position_of_greatest, standardised
from classify.earthengine.trained import forest_form
from classify.ensemble import AutoClassifier, features_at_a_split
from classify.forest import ForestClassifier


class EnsembleForm(ImageClassifier):
    def __init__(self, fitted: AutoClassifier, values: np.ndarray, labels: np.ndarray) -> None:
        self.fitted, self.classes = fitted, fitted.classes_
        settings = ForestClassifier(
            fitted.n_estimators, max_features=features_at_a_split(values.shape[1]), random_state=fitted.random_state
        )
        self.forest = forest_form(settings, values, labels)

    def probabilities(self, features: ee.Image) -> ee.Image:
        fitted, share = self.fitted, self.fitted.tree_share_
        low, high = (ee.Image.constant(bound.tolist()) for bound in (fitted.low_, fitted.high_))
        clipped = features.select(fitted.columns_.tolist()).max(low).min(high)
        kernel = laplace_scores(fitted.kernel_, standardised(clipped, fitted.mean_, fitted.scale_), self.band_names)
        total = kernel.multiply(1 - share).add(self.forest.probabilities(features).multiply(share)).max(0)
        return total.divide(total.reduce(ee.Reducer.sum())).toFloat().rename(self.band_names)

    def _choose(self, features: ee.Image) -> ee.Image:
        return position_of_greatest(self.probabilities(features))
