"""`auto`: extra trees and a kernel model, weighted by cross-validation on whole fields."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import partial
from operator import call
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.ensemble import ExtraTreesClassifier
from threadpoolctl import threadpool_limits

from classify.base import PixelClassifier, check_setting, check_shapes, fit_scaling
from classify.kernel_ridge import KernelModel
from classify.kernels.blocks import standardise_clipped
from classify.kernels.descent import TILE
from classify.kernels.distances import BATCH
from classify.kernels.trees import MAX_TREES, Trees
from classify.splits import Split, tuning_folds
from features.parallel import core_count, map_threads
from selection.table import turns

# With few fields, cross-validation is mostly noise. The usual share counts for as much as this many fields.
USUAL_TREE_SHARE, USUAL_SHARE_FIELDS = 1 / 3, 100
# A ratio can be wild where its divisor is near zero, so the kernel sees values only within these quantiles.
CLIP_QUANTILES = (0.002, 0.998)
SHARE_OF_FEATURES_AT_A_SPLIT, MOST_FEATURES_AT_A_SPLIT = 0.25, 60
MOST_COLUMNS, MOST_ROWS, MOST_TUNING_ROWS, TUNING_TREES = 600, 20_000, 3_000, 25
VALUES_WORTH_THREADS = 100_000
# The kernel model takes this many pixels at a time, which stay in a core's cache. It is an odd number of vectors.
PIECE = 29 * 32


@dataclass(eq=False, repr=False)
class AutoClassifier(PixelClassifier):
    """The default classifier. `tree_share` fixes the trees' weight, and the kernel model has the rest.

    Fitted: `tree_share_`; `trees_` and their `feature_importances_`; and `kernel_`, which reads the `columns_`,
    clipped to `low_` and `high_` and standardised by `mean_` and `scale_`.
    """

    n_estimators: int = 100
    _: KW_ONLY
    landmarks: int = 400
    tree_share: float | None = None

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Class probabilities (rows, classes) for `X` (rows, features): the members' weighted mean, as float32."""
        return self._map_blocks(lambda block: self._probabilities(block).T, X)

    def member_shares(self) -> dict[str, float]:
        """The weight of each member in the ensemble. They add up to 1."""
        return {"trees": self.tree_share_, "kernel": round(1 - self.tree_share_, 3)}

    def tuned_settings(self) -> dict[str, Any]:
        return {"tree_share": self.tree_share_}

    def check_state(self) -> None:
        classes, columns, kernel = len(self.classes_), len(self.columns_), self.kernel_
        self.trees_.check(self.n_features_in_, classes)
        if self.columns_.min() < 0 or self.columns_.max() >= self.n_features_in_:
            raise ValueError("it reads features that it does not have")
        landmarks, directions = len(kernel.landmarks) // BATCH * BATCH, len(kernel.projection)
        shapes = [(directions, columns), (landmarks, directions), (classes, landmarks), (classes,)]
        check_shapes(
            *((array, (columns,)) for array in (self.low_, self.high_, self.mean_, self.scale_)),
            *zip(kernel, shapes, strict=True),
        )

    def _fit(self, X: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> None:
        check_setting("n_estimators", self.n_estimators, 1, MAX_TREES, whole=True)
        check_setting("landmarks", self.landmarks, 1, 5_000, whole=True)
        check_setting("tree_share", self.tree_share, 0, 1)
        groups = np.arange(len(X)) if groups is None else groups
        order = _fields_in_turn(codes, groups, np.random.default_rng(self._seed()))[:MOST_ROWS]
        X, codes, groups = X[order], codes[order], groups[order]
        # The last bits of a threaded matrix product depend on the number of threads.
        with threadpool_limits(1):
            some = slice(MOST_TUNING_ROWS)
            share = self.tree_share
            self.tree_share_ = self._best_tree_share(X[some], codes[some], groups[some]) if share is None else share
            self._fit_members(X, codes, groups)

    def _fit_members(self, X: np.ndarray, codes: np.ndarray, groups: np.ndarray) -> None:
        tried, threads = features_at_a_split(X.shape[1]), core_count() if X.size >= VALUES_WORTH_THREADS else 1
        forest = ExtraTreesClassifier(self.n_estimators, max_features=tried, random_state=self._seed(), n_jobs=threads)
        fits = (partial(forest.fit, X, codes), partial(self._fit_kernel, X, codes, len(np.unique(groups))))
        list(map_threads(call, fits))
        # Set once both are done, since a model's file lists attributes in the order in which they were set.
        self.trees_, self.feature_importances_ = (
            Trees.from_forest(forest),
            forest.set_params(n_jobs=1).feature_importances_,
        )

    def _fit_kernel(self, X: np.ndarray, codes: np.ndarray, fields: int) -> None:
        targets = np.eye(len(self.classes_))[codes]
        low, high = np.quantile(X, CLIP_QUANTILES, axis=0).astype(np.float32)
        # A rare class may lie wholly past a quantile.
        middles = np.array([np.median(X[codes == code], axis=0) for code in range(len(self.classes_))])
        low, high = np.minimum(low, middles.min(axis=0)), np.maximum(high, middles.max(axis=0))
        clipped = X.clip(low, high)
        mean, scale = fit_scaling(clipped)
        scaled = (clipped - mean) / scale
        self.columns_ = _most_telling(scaled, targets)
        self.low_, self.high_, self.mean_, self.scale_ = (array[self.columns_] for array in (low, high, mean, scale))
        self.kernel_ = KernelModel.fit(scaled[:, self.columns_], targets, fields, self.landmarks)

    def _best_tree_share(self, X: np.ndarray, codes: np.ndarray, groups: np.ndarray) -> float:
        """The share with the least squared error on withheld fields, drawn towards the usual one."""

        def withheld_scores(split: Split) -> np.ndarray:
            train, test = split
            fold = AutoClassifier(TUNING_TREES, landmarks=self.landmarks, random_state=self._seed())
            fold.classes_, own_codes = np.unique(codes[train], return_inverse=True)
            fold._fit_members(X[train], own_codes, groups[train])
            scores = np.zeros((2, len(self.classes_), len(test)))
            scores[:, fold.classes_] = fold._member_scores(np.ascontiguousarray(X[test].T))
            return scores

        folds = tuning_folds(codes, groups, self._seed())
        if not folds:
            return USUAL_TREE_SHARE
        trees, kernel = np.concatenate(list(map_threads(withheld_scores, folds)), axis=2)
        tested = np.concatenate([test for _, test in folds])
        missed, gap = np.eye(len(self.classes_))[codes[tested]].T - kernel, trees - kernel
        best = np.clip((missed * gap).sum() / (np.square(gap).sum() or 1), 0, 1)
        fields = len(np.unique(groups[tested]))
        return round(float(fields * best + USUAL_SHARE_FIELDS * USUAL_TREE_SHARE) / (fields + USUAL_SHARE_FIELDS), 3)

    def _member_scores(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pixels, bounds = block.shape[1], np.array([self.low_, self.high_, self.mean_, 1 / self.scale_], np.float32)
        pieces = [
            self.kernel_.scores(standardise_clipped(block, start, min(start + PIECE, pixels), self.columns_, bounds))
            for start in range(0, pixels, PIECE)
        ]
        return self.trees_.probabilities(block).T, np.concatenate(pieces, axis=1)[:, :pixels]

    def _probabilities(self, block: np.ndarray) -> np.ndarray:
        trees, kernel = self._member_scores(block)
        total = kernel * np.float32(1 - self.tree_share_)
        total += (trees * self.tree_share_).astype(np.float32)
        np.maximum(total, 0, out=total)
        return total / total.sum(axis=0)

    def _block_pixels(self) -> int:
        # Every tree must vote, so sorting more pixels by likeness saves less than it costs.
        return 2 * TILE

    def _classify(self, block: np.ndarray) -> np.ndarray:
        return self._probabilities(block).argmax(axis=0)


def features_at_a_split(features: int) -> int:
    """How many features a tree tries at a split: more than the usual root, since in a time series many say little."""
    return max(min(int(SHARE_OF_FEATURES_AT_A_SPLIT * features), MOST_FEATURES_AT_A_SPLIT), math.isqrt(features))


def _fields_in_turn(codes: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An order of rows whose every beginning is a fair sample: a row of each class, then of each field, and so on."""
    order = rng.permutation(len(codes))
    turn = turns(groups[order], np.arange(len(order)))
    turn[np.unique(codes[order], return_index=True)[1]] = -1
    return order[np.argsort(turn, kind="stable")]


def _most_telling(scaled: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The columns whose variance the classes explain best, where there are too many for a covariance matrix."""
    explained = (np.square(targets.T @ scaled) / targets.sum(axis=0)[:, None]).sum(axis=0)
    return np.sort(np.argsort(-explained, kind="stable")[:MOST_COLUMNS])
