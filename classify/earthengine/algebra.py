"""Classifiers that are trained here and run on Earth Engine as array algebra, with their weights as constants."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import ee
import numpy as np

from classify.earthengine.base import ImageClassifier, TrainingRows, position_of_greatest, shortest_digits, standardised
from classify.familiarity import Familiarity
from classify.kernel_ridge import KernelModel
from classify.support_vectors import SupportVectors
from features.earthengine.client import slices
from features.earthengine.literals import Constant
from features.limits import refuse_past

# A weight takes about 13 bytes of a request.
MOST_WEIGHTS = 450_000
# The service holds a whole tile of each array at once, so long ones are worked through in pieces.
LONGEST_ARRAY = 64


def _matrix(values: np.ndarray) -> ee.Image:
    """A constant 2-D array image. A vector becomes a column."""
    return ee.Image(ee.Array(Constant(shortest_digits(np.reshape(values, (len(values), -1))))).toDouble())


def _affine(weights: np.ndarray, biases: np.ndarray, column: ee.Image) -> ee.Image:
    return _matrix(weights).matrixMultiply(column).add(_matrix(biases))


def _reduced(column: ee.Image, reducer: ee.Reducer) -> ee.Image:
    return column.arrayReduce(reducer, [0]).arrayGet(ee.Image.constant([0, 0]))


def _squared_length(column: ee.Image) -> ee.Image:
    return _reduced(column.multiply(column), ee.Reducer.sum())


def _pieces(rows: np.ndarray) -> list[np.ndarray]:
    return slices(rows, LONGEST_ARRAY)


class ArrayClassifier(ImageClassifier):
    """A classifier that was fitted here, as array algebra on images. Its estimator has `mean_` and `scale_`."""

    def __init__(self, estimator: Any, rows: TrainingRows) -> None:
        super().__init__(estimator, rows)
        remedy = "Use fewer features, or a smaller model: lower parameters.max_rows, hidden or prototypes."
        refuse_past(MOST_WEIGHTS, self._weight_count(), "weights to send to Earth Engine", remedy)

    def _weight_count(self) -> int:
        return sum(value.size for value in vars(self.estimator).values() if isinstance(value, np.ndarray))

    def _column(self, features: ee.Image) -> ee.Image:
        return standardised(features, self.estimator.mean_, self.estimator.scale_).toArray().toArray(1)

    def _scores(self, column: ee.Image) -> ee.Image:
        """A band for each class. The greatest wins."""
        raise NotImplementedError

    def _choose(self, features: ee.Image) -> ee.Image:
        return position_of_greatest(self._scores(self._column(features)))


class _ArrayLogOdds(ArrayClassifier):
    """A classifier whose scores are logarithms of probabilities, apart from a term that all classes share."""

    def probabilities(self, features: ee.Image) -> ee.Image:
        scores = self._scores(self._column(features))
        odds = scores.subtract(scores.reduce(ee.Reducer.max())).exp()
        return odds.divide(odds.reduce(ee.Reducer.sum())).toFloat().rename(self.band_names)


class ArrayGaussian(_ArrayLogOdds):
    """A fitted `GaussianClassifier` on images."""

    def _scores(self, column: ee.Image) -> ee.Image:
        fitted = self.estimator
        distances = [
            _squared_length(_matrix(whitener).matrixMultiply(column.subtract(_matrix(centre))))
            for whitener, centre in zip(fitted.whiteners_, fitted.centres_, strict=True)
        ]
        return ee.Image.cat(distances).divide(-2).add(ee.Image.constant(fitted.constants_.tolist()))


class ArrayNetwork(_ArrayLogOdds):
    """A fitted `NetworkClassifier` on images."""

    def _scores(self, column: ee.Image) -> ee.Image:
        fitted = self.estimator
        scores = _matrix(fitted.output_biases_)
        for units in _pieces(np.arange(len(fitted.hidden_biases_))):
            hidden = _affine(fitted.hidden_weights_[units], fitted.hidden_biases_[units], column).tanh()
            scores = scores.add(_matrix(fitted.output_weights_[:, units]).matrixMultiply(hidden))
        return scores.arrayProject([0]).arrayFlatten([self.band_names])


class ArrayLVQ(ArrayClassifier):
    """A fitted `LVQClassifier` on images."""

    def _scores(self, column: ee.Image) -> ee.Image:
        fitted = self.estimator

        def nearest(owner: int) -> ee.Image:
            pieces = _pieces(np.flatnonzero(fitted.owners_ == owner))
            sums = [_affine(fitted.weights_[rows], fitted.biases_[rows], column) for rows in pieces]
            return ee.Image.cat([_reduced(each, ee.Reducer.max()) for each in sums]).reduce(ee.Reducer.max())

        return ee.Image.cat([nearest(owner) for owner in range(len(self.classes))])


class ArraySVMTree(ArrayClassifier):
    """A fitted `SVMTreeClassifier` on images."""

    def _weight_count(self) -> int:
        return sum(svm.vectors.size + 2 * len(svm.vectors) for svm in self.estimator.forks_)

    def _choose(self, features: ee.Image) -> ee.Image:
        column = self._column(features)

        def answer(node: int) -> ee.Image:
            if node < 0:
                return ee.Image.constant(int(~node)).toInt()
            first, second = map(answer, self.estimator.children_[node])
            return second.where(_margin(self.estimator.forks_[node], column).gt(0), first)

        return answer(0 if self.estimator.forks_ else ~0)


def _margin(svm: SupportVectors, column: ee.Image) -> ee.Image:
    """A two-class SVM's decision value, which is positive for its first class."""
    weights, gamma, length = svm.weights.sum(axis=1), svm.gamma, _squared_length(column)
    terms = [ee.Image.constant(float(svm.biases[0, 1])).toDouble()]
    for rows in _pieces(np.flatnonzero(weights)):
        vectors = svm.vectors[rows]
        # |x - v|² = |x|² - 2 (v·x - |v|² / 2), which needs no array of differences.
        nearness = _affine(vectors, np.square(vectors, dtype=float).sum(axis=1) / -2, column)
        kernel = nearness.multiply(2).subtract(length).multiply(gamma).exp()
        terms.append(_reduced(kernel.multiply(_matrix(weights[rows])), ee.Reducer.sum()))
    return ee.Image.cat(terms).reduce(ee.Reducer.sum())


def laplace_scores(model: KernelModel, scaled: Callable[[np.ndarray], ee.Image], band_names: list[str]) -> ee.Image:
    """`KernelModel.scores` as a band for each class. `scaled` gives the standard scores of some of its columns."""
    shares = [
        _matrix(model.projection[:, columns]).matrixMultiply(scaled(columns).toArray().toArray(1))
        for columns in _pieces(np.arange(model.projection.shape[1]))
    ]
    point = reduce(ee.Image.add, shares)
    scores, length = _matrix(model.shares), _squared_length(point)
    for rows in _pieces(np.arange(len(model.landmarks))):
        landmarks = model.landmarks[rows]
        squared = _affine(-2 * landmarks, np.square(landmarks, dtype=float).sum(axis=1), point).add(length)
        scores = scores.add(_matrix(model.weights[:, rows]).matrixMultiply(squared.abs().sqrt().multiply(-1).exp()))
    return scores.arrayProject([0]).arrayFlatten([band_names])


def is_unfamiliar(familiarity: Familiarity, features: ee.Image) -> ee.Image:
    """An image that is 1 where a pixel's `features` are unlike every class of the training data, and else 0."""
    count = familiarity.centres.shape[1]
    parts = [(features.select(columns.tolist()), columns) for columns in _pieces(np.arange(count))]

    def distance(centre: np.ndarray, scale: np.ndarray) -> ee.Image:
        squares = [standardised(part, centre[columns], scale[columns]).pow(2) for part, columns in parts]
        return reduce(ee.Image.add, [each.reduce(ee.Reducer.sum()) for each in squares]).divide(count)

    distances = list(map(distance, familiarity.centres, familiarity.scales))
    return ee.Image.cat(distances).reduce(ee.Reducer.min()).gt(familiarity.limit)
