"""The ranking methods as scikit-learn selectors."""

from abc import abstractmethod
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from selection.correlation import rank_by_merit
from selection.elimination import rank_by_elimination
from selection.multisurf import rank_by_multisurf
from selection.ranking import Ranking
from selection.relief import rank_by_relief
from selection.table import Table


@dataclass(eq=False, repr=False)
class _RankingSelector(SelectorMixin, BaseEstimator):
    n_features_to_select: int | float | None = None

    @abstractmethod
    def _rank(self, table: Table) -> tuple[Ranking, np.ndarray | None]:
        """The ranking, and the method's own subset if it has one."""

    def _fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        values, labels = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        table = Table.of(values, labels, groups)
        if labels.dtype.kind not in "biuSU":
            check_classification_targets(labels)
        columns = self.n_features_in_
        size = self._size_asked(columns)
        ranking, subset = self._rank(table)
        if subset is None or self.n_features_to_select is not None:
            subset = ranking.order[:size]
        self.ranking_ = np.argsort(ranking.order) + 1
        self.feature_importances_ = ranking.importances
        self.support_ = np.zeros(columns, bool)
        self.support_[subset] = True
        self.n_features_ = len(subset)
        return self

    def _size_asked(self, columns: int) -> int:
        asked = 0.5 if self.n_features_to_select is None else self.n_features_to_select
        if isinstance(asked, Integral) and asked >= 1:
            return int(asked)
        if isinstance(asked, float) and 0 < asked <= 1:
            return max(1, int(asked * columns))
        raise ValueError(f"n_features_to_select must be a count from 1, a fraction up to 1.0 or None, not {asked!r}.")

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestRFE(_RankingSelector):
    """Recursive elimination by a random forest's out-of-bag permutation importance.

    `n_features_to_select` is a count or a fraction, by default half. `step` features are dropped after each forest,
    or a tenth of them while over 100 remain. `ranking_` (1 is best) is the reverse order of elimination.
    `feature_importances_` is the rise in out-of-bag error, as a fraction, in the first forest, which has every feature.
    """

    n_estimators: int = 100
    step: int = 1
    random_state: int | np.random.RandomState | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rank the columns of `X` (rows, features). Rows that share a value of `groups` are drawn together."""
        return self._fit(X, y, groups)

    def _rank(self, table: Table) -> tuple[Ranking, None]:
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        check_scalar(self.step, "step", Integral, min_val=1)
        random = check_random_state(self.random_state)
        seed = self.random_state if isinstance(self.random_state, int) else random.randint(2**31 - 1)
        return rank_by_elimination(table, self.n_estimators, seed, self.step), None


@dataclass(eq=False, repr=False, kw_only=True)
class ReliefF(_RankingSelector):
    """ReliefF on every row, with each class's misses weighted by its prior.

    `n_features_to_select` is a count or a fraction, by default half. `n_neighbors` rows are taken from each class,
    or all that it has. `feature_importances_` holds the weights, from -1 to 1, and `ranking_` their order (1 is best).
    """

    n_neighbors: int = 10

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rank the columns of `X` (rows, features). A row has no neighbours that share its value of `groups`."""
        return self._fit(X, y, groups)

    def _rank(self, table: Table) -> tuple[Ranking, None]:
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        return rank_by_relief(table, self.n_neighbors), None


@dataclass(eq=False, repr=False, kw_only=True)
class CFS(_RankingSelector):
    """Correlation-based feature selection by forward search, on symmetrical uncertainty between MDL bins.

    By default it keeps the features taken while the merit rises, and `locally_predictive` adds Weka's closing step.
    `n_features_to_select`, a count or a fraction, keeps the top of the ranking instead. `ranking_` (1 is best) is
    the order of selection, and `feature_importances_` each feature's correlation with the class, from 0 to 1.
    `merits_[k - 1]` is the merit of the best k, and `merit_` the merit at which the search stops.
    """

    locally_predictive: bool = False

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Rank the columns of `X` (rows, features)."""
        return self._fit(X, y)

    def _rank(self, table: Table) -> tuple[Ranking, np.ndarray]:
        search = rank_by_merit(table)
        self.merits_ = search.merits
        self.merit_ = float(search.merits[len(search.subset()) - 1])
        return search, search.subset(self.locally_predictive)


class MultiSURF(_RankingSelector):
    """skrebate's MultiSURF, with any number of labels taken as classes and every feature as a quantity.

    `n_features_to_select` is a count or a fraction, by default half. `feature_importances_` holds the weights,
    and `ranking_` their order (1 is best). Time and memory grow with the square of the rows.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Rank the columns of `X` (rows, features)."""
        return self._fit(X, y)

    def _rank(self, table: Table) -> tuple[Ranking, None]:
        return rank_by_multisurf(table), None
