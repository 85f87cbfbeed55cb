"""Any scikit-learn forest as plain arrays, and prediction from them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from classify.kernels import descent
from classify.kernels.blocks import pad_to_words

MAX_TREES = np.iinfo(np.int16).max


def block_pixels(features: int) -> int:
    """The block size that suits `Trees`. The more pixels it sorts, the more alike are those that travel together."""
    return descent.TILE * min(max(400 // features, 1), 15)


class Trees(NamedTuple):
    """A forest's splits, tree after tree, with each parent before its children.

    A node number n ≥ 0 is a split, and n < 0 is the leaf whose class shares are `leaf_shares[~n]`. The first rows of
    `leaf_shares` are the identity, so a pure leaf of class c is `~c`.
    """

    roots: np.ndarray
    """(trees,) int32 node numbers."""
    features: np.ndarray
    """(splits,) int32."""
    thresholds: np.ndarray
    """(splits,) float32. A float32 value that is at most this goes to the first child."""
    children: np.ndarray
    """(splits, 2) int32 node numbers."""
    leaf_shares: np.ndarray
    """(classes + impure leaves, classes) float64."""

    @classmethod
    def from_forest(cls, forest: Any) -> "Trees":
        """The trees of a fitted `RandomForestClassifier` or `ExtraTreesClassifier`."""
        if len(forest.estimators_) > MAX_TREES:
            raise ValueError(f"A forest may have at most {MAX_TREES:,} trees.")
        roots, features, thresholds, children, shares = [], [], [], [], [np.eye(forest.n_classes_)]
        splits, leaves = 0, forest.n_classes_
        for tree in (estimator.tree_ for estimator in forest.estimators_):
            values, is_split = tree.value[:, 0], tree.children_left >= 0
            impure = ~is_split & (np.count_nonzero(values, axis=1) > 1)
            leaf_rows = np.where(impure, leaves + impure.cumsum() - 1, values.argmax(axis=1))
            numbers = np.where(is_split, splits + is_split.cumsum() - 1, ~leaf_rows)
            roots.append(numbers[0])
            features.append(tree.feature[is_split])
            thresholds.append(tree.threshold[is_split])
            children.append(numbers[np.column_stack([tree.children_left, tree.children_right])[is_split]])
            shares.append(values[impure])
            splits, leaves = splits + is_split.sum(), leaves + impure.sum()
        exact = np.concatenate(thresholds)
        nearest = exact.astype(np.float32)
        return cls(
            np.array(roots, dtype=np.int32),
            np.concatenate(features).astype(np.int32),
            np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest),
            np.concatenate(children).astype(np.int32),
            np.concatenate(shares),
        )

    def check(self, features: int, classes: int) -> None:
        """Raise ValueError unless every walk stays inside these arrays and ends."""
        splits, leaves = len(self.features), len(self.leaf_shares)
        layout = [(array.dtype, array.shape) for array in self]
        expected = [(len(self.roots),), (splits,), (splits,), (splits, 2), (leaves, classes)]
        nodes = np.concatenate([self.roots, self.children], axis=None)
        if not (
            layout == list(zip(["int32", "int32", "float32", "int32", "float64"], expected, strict=True))
            and 0 < len(self.roots) <= MAX_TREES
            and leaves >= classes
            and ((self.features >= 0) & (self.features < features)).all()
            and ((nodes >= -leaves) & (nodes < splits)).all()
            and ((self.children < 0) | (self.children > np.arange(splits)[:, None])).all()
        ):
            raise ValueError("its trees are malformed")

    def classify(self, block: np.ndarray) -> np.ndarray:
        """Each pixel's class index, exactly as scikit-learn's `predict` gives it."""
        codes = np.empty(block.shape[1], dtype=np.int16)
        for pixels, tile in self._tiles_of_like_pixels(block):
            votes, shares = descent.tally(tile, len(pixels), tuple(self), True)
            winners, unsure = descent.leaders(votes, len(self.roots))
            if shares.size:
                descent.settle(tile, np.flatnonzero(unsure[: len(pixels)] >= 0), votes, shares, tuple(self), winners)
            codes[pixels] = winners[: len(pixels)]
        return codes

    def probabilities(self, block: np.ndarray) -> np.ndarray:
        """(pixels, classes) float64: scikit-learn's `predict_proba`, to rounding where leaves are impure."""
        result = np.empty((block.shape[1], self.leaf_shares.shape[1]))
        for pixels, tile in self._tiles_of_like_pixels(block):
            votes, shares = descent.tally(tile, len(pixels), tuple(self), False)
            descent.scatter_means(votes, shares, len(self.roots), pixels, result)
        return result

    def _tiles_of_like_pixels(self, block: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(pixel numbers, their values). Pixels that share a leaf of the first tree share much of their other paths."""
        count = block.shape[1]
        block = pad_to_words(np.ascontiguousarray(block, dtype=np.float32))
        order = descent.first_leaves(block, tuple(self))[:count].argsort(kind="stable")
        for start in range(0, count, descent.TILE):
            pixels = order[start : start + descent.TILE]
            yield pixels, descent.gather(block, pixels)
