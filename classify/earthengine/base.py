"""The base of every classifier on Earth Engine: a function from the feature stack to an image of classes."""

from typing import Any, NamedTuple

import ee
import numpy as np


class TrainingRows(NamedTuple):
    """A training table: float32 `values` (rows, features), and each row's whole-number label and group."""

    values: np.ndarray
    labels: np.ndarray
    groups: np.ndarray


class ImageClassifier:
    """A classifier of Earth Engine images. A subclass writes `_choose`, and `probabilities` if it has any to give.

    `estimator` is the local classifier, fitted on `rows`. Where the service does the training it is unfitted, and
    holds only the settings. `classes` are the labels of `rows`, in order. `features` is always an image with one band
    for each column of `rows`, in that order.
    """

    sent: tuple[int, int] | None = None
    """How many of the table's rows and features travel with a request, where the service trains on them."""

    def __init__(self, estimator: Any, rows: TrainingRows) -> None:
        self.estimator, self.classes = estimator, np.unique(rows.labels)

    @classmethod
    def check_settings(cls, estimator: Any) -> None:
        """Raise InputError if the unfitted `estimator` has a setting that Earth Engine cannot follow."""

    @classmethod
    def tuned_settings(cls, estimator: Any, rows: TrainingRows) -> dict[str, Any]:
        """Settings of the unfitted `estimator` that are chosen here before the service trains it."""
        return {}

    def _choose(self, features: ee.Image) -> ee.Image:
        """Each pixel's index into `classes`."""
        raise NotImplementedError

    def labels(self, features: ee.Image) -> ee.Image:
        """Each pixel's class, as one band of values from `classes`."""
        return self._choose(features).remap(list(range(len(self.classes))), self.classes.tolist()).rename("label")

    def probabilities(self, features: ee.Image) -> ee.Image:
        """A band for each of `classes`, named by `band_names`, adding up to 1. By default the winner takes all."""
        return one_hot(self._choose(features), len(self.classes)).rename(self.band_names)

    @property
    def band_names(self) -> list[str]:
        """The names of the bands that `probabilities` gives."""
        return [f"p{label}" for label in self.classes]


def standardised(features: ee.Image, centre: np.ndarray, scale: np.ndarray) -> ee.Image:
    """(features - centre) / scale, band by band, in float32."""
    return features.subtract(float_constant(centre)).divide(float_constant(scale)).toFloat()


def float_constant(values: np.ndarray) -> ee.Image:
    """A float32 band for each value. A plain constant is float64, and makes that of all that it touches."""
    return ee.Image.constant(shortest_digits(values)).toFloat()


def shortest_digits(values: np.ndarray) -> list:
    """Nested lists of the shortest decimals that still mean the same float32 values."""
    return np.asarray(values, np.float32).astype(str).astype(float).tolist()


def one_hot(indices: ee.Image, classes: int) -> ee.Image:
    """A float band for each class, which is 1 where `indices` names that class and 0 elsewhere."""
    return ee.Image.constant(list(range(classes))).eq(indices).toFloat()


def position_of_greatest(scores: ee.Image) -> ee.Image:
    """The number of the greatest band. The first wins a tie."""
    return scores.toArray().arrayArgmax().arrayGet(0)
