"""What a classifier is on Earth Engine: a function from the feature stack to an image of classes."""

import ee
import numpy as np


class ImageClassifier:
    """A subclass writes `_choose`, and `probabilities` if it has any to give.

    `classes` are the whole-number labels that it was trained on, in order. `features` is an image with one band for
    each column of the training table, in that table's order.
    """

    classes: np.ndarray

    def _choose(self, features: ee.Image) -> ee.Image:
        """Each pixel's index into `classes`."""
        raise NotImplementedError

    def labels(self, features: ee.Image) -> ee.Image:
        """One band, of values from `classes`."""
        return self._choose(features).remap(list(range(len(self.classes))), self.classes.tolist()).rename("label")

    def probabilities(self, features: ee.Image) -> ee.Image:
        """A band for each of `classes`, named by `band_names`, adding up to 1. By default the winner takes all."""
        indices = ee.Image.constant(list(range(len(self.classes))))
        return indices.eq(self._choose(features)).toFloat().rename(self.band_names)

    @property
    def band_names(self) -> list[str]:
        return [f"p{label}" for label in self.classes]


def standardised(features: ee.Image, centre: np.ndarray, scale: np.ndarray) -> ee.Image:
    """(features - centre) / scale, band by band, in float64."""
    return features.toDouble().subtract(ee.Image.constant(centre.tolist())).divide(ee.Image.constant(scale.tolist()))


def position_of_greatest(scores: ee.Image) -> ee.Image:
    """The number of the greatest band. The first wins a tie."""
    return scores.toArray().arrayArgmax().arrayGet(0)
