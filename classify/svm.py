"""The support vector machine, and the search for its cost and kernel width."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import pdist, squareform
from sklearn import config_context
from sklearn.svm import SVC

from classify.base import ScaledClassifier, check_setting, fit_scaling
from classify.splits import sample_rows, tuning_folds
from classify.support_vectors import SupportVectors
from features.limits import MAX_SAMPLES
from features.parallel import map_threads

COSTS = (1.0, 4.0, 16.0, 64.0)
# Multiples of 1 / features.
GAMMAS = (1 / 16, 1 / 4, 1.0, 4.0, 16.0)

_TUNING_ROWS = 2_000


@dataclass(eq=False, repr=False, kw_only=True)
class SVMClassifier(ScaledClassifier):
    """An RBF support vector machine on features scaled to unit variance.

    `C` and `gamma` are tuned where they are None, by cross-validation that keeps groups whole. Training time grows
    with the square of the rows, so a table longer than `max_rows` is thinned to about that many, class by class.

    Fitted: `mean_` and `scale_` (features,), `C_`, `gamma_`, and `support_vectors_`, which are plain arrays.
    """

    C: float | None = None
    gamma: float | None = None
    max_rows: int = 20_000

    def check_state(self) -> None:
        super().check_state()
        self._check_support_vectors()

    def _check_support_vectors(self) -> None:
        self.support_vectors_.check(self.n_features_in_, len(self.classes_))

    def _fit(self, X: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> None:
        check_setting("C", self.C, 1e-6, 1_000_000)
        check_setting("gamma", self.gamma, 1e-9, 10_000)
        check_setting("max_rows", self.max_rows, 1, MAX_SAMPLES, whole=True)
        self.mean_, self.scale_ = fit_scaling(X)
        rng = np.random.default_rng(self._seed())
        rows = np.sort(sample_rows(codes, _TUNING_ROWS, rng))
        self.C_, self.gamma_ = _tune(
            (X[rows] - self.mean_) / self.scale_,
            codes[rows],
            None if groups is None else groups[rows],
            COSTS if self.C is None else (self.C,),
            tuple(gamma / X.shape[1] for gamma in GAMMAS) if self.gamma is None else (self.gamma,),
            int(rng.integers(2**31)),
        )
        rows = np.sort(sample_rows(codes, self.max_rows, rng))
        self._train((X[rows] - self.mean_) / self.scale_, codes[rows])

    def _train(self, scaled: np.ndarray, codes: np.ndarray) -> None:
        self.support_vectors_ = SupportVectors.train(scaled, codes, self.C_, self.gamma_)

    def _classify_scaled(self, scaled: np.ndarray) -> np.ndarray:
        return self.support_vectors_.classify(scaled)


def _tune(
    scaled: np.ndarray,
    codes: np.ndarray,
    groups: np.ndarray | None,
    costs: tuple[float, ...],
    gammas: tuple[float, ...],
    seed: int,
) -> tuple[float, float]:
    """The (cost, gamma) with the fewest errors, or the middle of each where there is nothing to go on."""
    middle = len(costs) // 2, len(gammas) // 2
    splits = tuning_folds(codes, groups, seed)
    if len(costs) * len(gammas) == 1 or not splits:
        return costs[middle[0]], gammas[middle[1]]
    distances = squareform(pdist(scaled, "sqeuclidean"))

    def count_errors(split: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        train, test = split
        errors = np.zeros((len(costs), len(gammas)))
        if np.ptp(codes[train]) == 0:
            return errors
        within, across = distances[np.ix_(train, train)], distances[np.ix_(test, train)]
        with config_context(assume_finite=True):
            for column, gamma in enumerate(gammas):
                kernel, test_kernel = np.exp(-gamma * within), np.exp(-gamma * across)
                for row, cost in enumerate(costs):
                    svc = SVC(C=cost, kernel="precomputed", random_state=0).fit(kernel, codes[train])
                    errors[row:, column] = np.count_nonzero(svc.predict(test_kernel) != codes[test])
                    if np.abs(svc.dual_coef_).max() < cost:  # No weight is at its bound, so more cost changes nothing.
                        break
        return errors

    # Each count is noisy, so its neighbours have a say. Ties go towards the middle of the grid.
    errors = gaussian_filter(np.sum(list(map_threads(count_errors, splits)), axis=0), 0.4, mode="nearest")
    errors += 1e-6 * np.hypot(*(np.indices(errors.shape) - np.reshape(middle, (2, 1, 1))))
    row, column = np.unravel_index(errors.argmin(), errors.shape)
    return costs[row], gammas[column]
