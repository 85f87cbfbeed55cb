"""What every classifier shares: checking input, coding labels, scaling, and predicting in blocks on all cores."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from classify.kernels.blocks import standardise
from features.errors import InputError
from features.limits import MAX_CLASSES, MAX_FEATURES, refuse_past
from features.parallel import map_threads

# A block of this many values stays in a core's own cache.
BLOCK_VALUES = 110_000


@dataclass(eq=False, repr=False, kw_only=True)
class PixelClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that is quick on millions of rows.

    A subclass declares its settings as dataclass fields, writes `_fit` and `_classify`, and keeps what it learns as
    plain arrays and numbers, in attributes whose names end in an underscore.
    """

    random_state: Any = None

    def _fit(self, X: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> None:
        """Learn from finite float32 `X` (rows, features) and each row's index into `classes_`."""
        raise NotImplementedError

    def _classify(self, block: np.ndarray) -> np.ndarray:
        """Indices into `classes_` for a finite, contiguous float32 block (features, pixels). Runs on many threads."""
        raise NotImplementedError

    def check_state(self) -> None:
        """Raise ValueError if fitted arrays, as read from a file, could lead a kernel outside its memory."""

    def tuned_settings(self) -> dict[str, Any]:
        """Settings that let a fit on like rows skip the tuning that this one did."""
        return {}

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train on `X` (rows, features). Rows that share a value of `groups` stay together in any tuning."""
        table, labels = validate_data(self, X, y, dtype=np.float32, order="C")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        refuse_past(MAX_CLASSES, len(self.classes_), "classes", "Check that the label is a class, not an id.")
        refuse_past(MAX_FEATURES, table.shape[1], "features", "Choose fewer.")
        if groups is not None:
            groups = np.unique(groups, return_inverse=True)[1]
            if groups.shape != codes.shape:
                raise InputError(f"There are {len(codes):,} rows but {groups.size:,} groups. Give one for each row.")
        self._fit(table, codes, groups)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each row of `X` (rows, features), which is read as float32 and may have any layout."""
        codes = self._map_blocks(self._classify, X)
        return self.classes_.take(codes)

    def _map_blocks(self, work: Callable[[np.ndarray], np.ndarray], X: ArrayLike) -> np.ndarray:
        """Join what `work` gives, pixels first, for each block of `X`. A table of floats is never copied whole."""
        check_is_fitted(self)
        table = validate_data(self, X, reset=False, dtype=(np.float32, np.float64), ensure_all_finite=False)
        step = self._block_pixels()

        def run(start: int) -> np.ndarray:
            return work(_as_block(table[start : start + step]))

        if len(table) <= step:
            return run(0)
        return np.concatenate(list(map_threads(run, range(0, len(table), step))))

    def _block_pixels(self) -> int:
        # An odd multiple of 64 suits the kernels' vectors and keeps the block's rows on different cache lines.
        return 64 * (min(max(BLOCK_VALUES // 64 // self.n_features_in_, 16), 128) | 1)

    def _seed(self) -> int:
        """`random_state` as an integer, whichever of scikit-learn's forms it was given in."""
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))


class ScaledClassifier(PixelClassifier):
    """A classifier of standard scores (x − `mean_`) / `scale_`, whose `_fit` sets those two (features,) arrays.

    A subclass writes `_classify_scaled` in place of `_classify`, and `_shapes` for the rest of what it learns.
    """

    mean_: np.ndarray
    scale_: np.ndarray

    def _classify_scaled(self, scaled: np.ndarray) -> np.ndarray:
        """Indices into `classes_` for a block (features, pixels) as `standardise` leaves it, padding and all."""
        raise NotImplementedError

    def _shapes(self, features: int, classes: int) -> dict[str, tuple[int, ...]]:
        """The shape that each fitted array must have, by its attribute's name."""
        return {}

    def check_state(self) -> None:
        features = self.n_features_in_
        shapes = {"mean_": (features,), "scale_": (features,)} | self._shapes(features, len(self.classes_))
        check_shapes(*((getattr(self, name), shape) for name, shape in shapes.items()))

    def _classify(self, block: np.ndarray) -> np.ndarray:
        return self._classify_scaled(standardise(block, self.mean_, self.scale_))[: block.shape[1]]


def fit_scaling(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each column of `X` (rows, features), as float64. A constant one gets 1."""
    return X.mean(axis=0, dtype=np.float64), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0, dtype=np.float64), 1.0)


def check_setting(name: str, value: Any, least: float, most: float, *, whole: bool = False) -> None:
    """Raise InputError unless a classifier's setting is a number from `least` to `most`, or None."""
    if value is not None and not (isinstance(value, Integral if whole else Real) and least <= float(value) <= most):
        kind = "whole number" if whole else "number"
        raise InputError(f"The classifier's setting {name} is {value!r}. Give a {kind} from {least:,} to {most:,}.")


def check_shapes(*expected: tuple[np.ndarray, tuple[int, ...]]) -> None:
    """Raise ValueError unless each (array, shape) pair agrees."""
    if any(np.shape(array) != shape for array, shape in expected):
        raise ValueError("its arrays do not fit together")


def _as_block(rows: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        block = np.array(rows.T, dtype=np.float32, order="C")
    if not np.isfinite(block).all():
        raise InputError(
            "The features contain NaN, infinity or a value too large for float32. Fill or drop those rows."
        )
    return block
