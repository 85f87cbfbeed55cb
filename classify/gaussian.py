"""Gaussian maximum likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from classify.base import ScaledClassifier, check_setting, fit_scaling
from classify.kernels.blocks import best_rows, pad_to_words
from classify.kernels.distances import gaussian_scores
from classify.splits import tuning_folds
from features.errors import InputError
from features.limits import refuse_past

# Tried in this order, so the first stands where nothing does better.
BORROWED_ROWS = (1.0, 0.25, 4.0, 16.0)

# In scaled units. It keeps constant and duplicated features from making a covariance singular.
_VARIANCE_FLOOR = 1e-4
_MAX_ENTRIES = 50_000_000


@dataclass(eq=False, repr=False, kw_only=True)
class GaussianClassifier(ScaledClassifier):
    """The class under whose normal distribution a pixel is likeliest.

    A class with few samples for its number of features has no usable covariance of its own. Each therefore borrows
    from the pooled covariance of all classes, as if it had `borrowed_rows` more samples for each feature. Where that is
    None it is tuned, by cross-validation that keeps groups whole. `priors` is "equal", as is usual in remote sensing,
    or "samples" for each class's share of the training rows.

    Fitted: `mean_` and `scale_` (features,), and in scaled units `centres_` (classes, features), lower-triangular
    `whiteners_` (classes, features, features) and `constants_` (classes,). The score of a scaled pixel z is
    constant − |whitener · (z − centre)|² / 2.
    """

    borrowed_rows: float | None = None
    priors: str = "equal"

    def _shapes(self, features: int, classes: int) -> dict[str, tuple[int, ...]]:
        return {"centres_": (classes, features), "whiteners_": (classes, features, features), "constants_": (classes,)}

    def _fit(self, X: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> None:
        if self.priors not in ("equal", "samples"):
            raise InputError(f'The setting priors is {self.priors!r}. Give "equal" or "samples".')
        check_setting("borrowed_rows", self.borrowed_rows, 0, 1_000_000)
        entries = len(self.classes_) * X.shape[1] ** 2
        refuse_past(_MAX_ENTRIES, entries, "covariances to estimate", "Choose fewer features, or another classifier.")
        self.mean_, self.scale_ = fit_scaling(X)
        scaled = (X - self.mean_) / self.scale_
        self.borrowed_rows_ = self._tune(scaled, codes, groups) if self.borrowed_rows is None else self.borrowed_rows
        self.centres_, scatters, sizes = _moments(scaled, codes)
        self.whiteners_, self.constants_ = self._distributions(scatters, sizes, self.borrowed_rows_)

    def _tune(self, scaled: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> float:
        errors = np.zeros(len(BORROWED_ROWS))
        for train, test in tuning_folds(codes, groups, self._seed()):
            present, train_codes = np.unique(codes[train], return_inverse=True)
            centres, scatters, sizes = _moments(scaled[train], train_codes)
            block = pad_to_words(scaled[test].T.astype(np.float32, order="C"))
            for index, borrowed_rows in enumerate(BORROWED_ROWS):
                winners = _likeliest(block, centres, *self._distributions(scatters, sizes, borrowed_rows))
                errors[index] += np.count_nonzero(present[winners[: len(test)]] != codes[test])
        return BORROWED_ROWS[errors.argmin()]

    def _distributions(
        self, scatters: np.ndarray, sizes: np.ndarray, borrowed_rows: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each class's whitener and constant."""
        identity = np.eye(scatters.shape[1])
        freedom, borrowed = sizes.sum() - len(sizes), borrowed_rows * len(identity)
        pooled = scatters.sum(axis=0) / max(freedom, 1)
        # The pooled covariance may be short of samples too, and borrows in turn from its own diagonal.
        pooled += (np.diag(pooled.diagonal()) - pooled) * borrowed / max(freedom + borrowed, 1)
        whiteners = np.empty(scatters.shape, dtype=np.float32)
        for code, size in enumerate(sizes):
            covariance = (scatters[code] + borrowed * pooled) / max(size - 1 + borrowed, 1) + _VARIANCE_FLOOR * identity
            whiteners[code] = solve_triangular(np.linalg.cholesky(covariance), identity, lower=True)
        constants = np.log(whiteners.diagonal(axis1=1, axis2=2), dtype=np.float64).sum(axis=1)
        return whiteners, constants + (np.log(sizes / sizes.sum()) if self.priors == "samples" else 0)

    def _classify_scaled(self, scaled: np.ndarray) -> np.ndarray:
        return _likeliest(scaled, self.centres_, self.whiteners_, self.constants_)


def _moments(scaled: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's mean, its summed squares and products about that mean, and its number of rows."""
    sizes = np.bincount(codes)
    centres = np.array([scaled[codes == code].mean(axis=0) for code in range(len(sizes))])
    deviations = (scaled[codes == code] - centre for code, centre in enumerate(centres))
    return centres, np.array([rows.T @ rows for rows in deviations]), sizes


def _likeliest(scaled: np.ndarray, centres: np.ndarray, whiteners: np.ndarray, constants: np.ndarray) -> np.ndarray:
    return best_rows(gaussian_scores(scaled, centres.astype(np.float32), whiteners, constants))
