"""A fitted RBF support vector machine as plain arrays: libsvm trains it, and our kernel predicts with it."""

from typing import NamedTuple

import numpy as np
from sklearn.svm import SVC

from classify.base import check_shapes
from classify.kernels.distances import BATCH, one_against_one_winners


class SupportVectors(NamedTuple):
    """A fitted SVM, which holds one contest for each pair of classes with the kernel exp(−gamma·|x − v|²).

    Class i beats a later class j where `biases[i, j]` + Σ kernel · weight is positive. The sum runs over i's vectors
    with `weights[:, j]` and j's vectors with `weights[:, i]`. The first class with the most wins is chosen.
    """

    vectors: np.ndarray
    """(vectors, features) float32, in scaled units. Vectors of no weight fill each class up to a multiple of four."""
    owners: np.ndarray
    """(vectors,) int32: the class of each."""
    weights: np.ndarray
    """(vectors, classes) float32, which is 0 for a vector's own class."""
    biases: np.ndarray
    """(classes, classes) float32, above the diagonal."""
    gamma: float

    @classmethod
    def train(cls, scaled: np.ndarray, codes: np.ndarray, cost: float, gamma: float) -> "SupportVectors":
        """Train on standard scores `scaled` (rows, features), whose `codes` hold every value up to their greatest."""
        classes = codes.max() + 1
        support, weights, biases = codes[:0], np.zeros((0, classes)), np.zeros((classes, classes), dtype=np.float32)
        if classes > 1:
            # libsvm's training is not random. The seed only keeps scikit-learn off the global generator.
            svc = SVC(C=cost, gamma=gamma, random_state=0).fit(scaled, codes)
            sign = -1 if classes == 2 else 1  # scikit-learn turns a two-class machine round
            support, weights = svc.support_, np.zeros((len(svc.support_), classes))
            weights[codes[support, None] != np.arange(classes)] = sign * svc.dual_coef_.T.ravel()
            biases[np.triu_indices(classes, 1)] = sign * svc.intercept_
        # libsvm lists its vectors class by class.
        counts = np.bincount(codes[support], minlength=classes)
        fillers = -counts % BATCH
        ends = np.repeat(counts.cumsum(), fillers)
        return cls(
            np.insert(scaled[support], ends, 0, axis=0).astype(np.float32, order="C"),
            np.repeat(np.arange(classes, dtype=np.int32), counts + fillers),
            np.insert(weights, ends, 0, axis=0).astype(np.float32, order="C"),
            biases,
            float(gamma),
        )

    def check(self, features: int, classes: int) -> None:
        """Raise ValueError unless the kernel would stay inside these arrays."""
        count = len(self.owners)
        check_shapes(
            (self.vectors, (count, features)),
            (self.owners, (count - count % BATCH,)),
            (self.weights, (count, classes)),
            (self.biases, (classes, classes)),
        )
        if self.owners.dtype != np.int32 or ((self.owners < 0) | (self.owners >= classes)).any():
            raise ValueError("its support vectors belong to unknown classes")

    def classify(self, scaled: np.ndarray) -> np.ndarray:
        """Each pixel's class index, for a block that `standardise` made."""
        return one_against_one_winners(scaled, *self)
