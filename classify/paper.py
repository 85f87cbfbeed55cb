"""The winning method of Chen et al. (2023): RF-RFE, then a random forest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from classify.base import PixelClassifier
from classify.forest import ForestClassifier
from classify.kernels.trees import block_pixels
from classify.splits import tuning_folds


@dataclass(eq=False, repr=False)
class PaperClassifier(PixelClassifier):
    """A forest on the features that RF-RFE keeps. How many to keep is chosen within the training rows.

    Fitted: `subset_`, the column numbers of those features, and `forest_`, a `ForestClassifier` on them.
    """

    n_estimators: int = 100

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Class probabilities (rows, classes) for `X` (rows, features): the trees' mean class shares."""
        return self._map_blocks(lambda block: self.forest_.trees_.probabilities(block[self.subset_]), X)

    def check_state(self) -> None:
        subset = self.subset_
        if subset.ndim != 1 or subset.dtype.kind != "i" or ((subset < 0) | (subset >= self.n_features_in_)).any():
            raise ValueError("it chooses features that it does not have")
        self.forest_.trees_.check(len(subset), len(self.classes_))

    def _fit(self, X: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> None:
        from selection import choose_subset

        seed = self._seed()
        self.subset_ = np.arange(X.shape[1])
        if tuning_folds(codes, groups, seed):
            self.subset_ = np.array(choose_subset("rf-rfe", X, codes, groups=groups, seed=seed).subset, dtype=np.intp)
        self.forest_ = ForestClassifier(self.n_estimators, random_state=seed).fit(X[:, self.subset_], codes)

    def _block_pixels(self) -> int:
        return block_pixels(self.n_features_in_)

    def _classify(self, block: np.ndarray) -> np.ndarray:
        return self.forest_.trees_.classify(block[self.subset_])
