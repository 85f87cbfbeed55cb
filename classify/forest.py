"""The random forest: scikit-learn grows it, and our kernel predicts with it."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.ensemble import RandomForestClassifier

from classify.base import PixelClassifier, check_setting
from classify.kernels.trees import MAX_TREES, Trees, block_pixels
from features.errors import InputError
from features.limits import MAX_SAMPLES
from features.parallel import core_count

# Below this, threads spend longer waiting for the interpreter than growing trees.
_ROWS_WORTH_THREADS = 1_000


@dataclass(eq=False, repr=False)
class ForestClassifier(PixelClassifier):
    """A random forest that predicts exactly as scikit-learn's does with the same settings and seed.

    Each tree's bootstrap sample has at most `max_tree_rows` rows, which bounds the time to train and the size of the
    trees. Fitted: `trees_`, a `Trees` of plain arrays, and `feature_importances_` by impurity.
    """

    n_estimators: int = 100
    _: KW_ONLY
    criterion: str = "gini"
    max_features: Any = "sqrt"
    max_depth: int | None = None
    min_samples_leaf: int = 1
    max_tree_rows: int = 20_000

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Class probabilities (rows, classes) for `X` (rows, features): the trees' mean class shares."""
        return self._map_blocks(lambda block: self.trees_.probabilities(block), X)

    def check_state(self) -> None:
        self.trees_.check(self.n_features_in_, len(self.classes_))

    def _fit(self, X: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> None:
        check_setting("n_estimators", self.n_estimators, 1, MAX_TREES, whole=True)
        check_setting("max_tree_rows", self.max_tree_rows, 1, MAX_SAMPLES, whole=True)
        forest = RandomForestClassifier(
            self.n_estimators,
            criterion=self.criterion,
            max_features=self.max_features,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            max_samples=self.max_tree_rows if len(X) > self.max_tree_rows else None,
            n_jobs=core_count() if len(X) >= _ROWS_WORTH_THREADS else 1,
            random_state=self.random_state,
        )
        try:
            forest.fit(X, codes)
        except ValueError as error:  # The table has been checked, so a setting is at fault.
            raise InputError(str(error)) from error
        self.trees_ = Trees.from_forest(forest)
        self.feature_importances_ = forest.set_params(n_jobs=1).feature_importances_

    def _block_pixels(self) -> int:
        return block_pixels(self.n_features_in_)

    def _classify(self, block: np.ndarray) -> np.ndarray:
        return self.trees_.classify(block)
