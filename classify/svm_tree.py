"""A binary decision tree with a support vector machine at each fork."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from classify.base import check_shapes
from classify.kernels.blocks import pad_to_words
from classify.support_vectors import SupportVectors
from classify.svm import SVMClassifier
from features.parallel import map_threads


class SVMTreeClassifier(SVMClassifier):
    """A tree of two-class SVMs.

    Divides the classes in two again and again, the most separable first, since an early mistake is never undone.

    The settings and their tuning are those of `SVMClassifier`. Fitted, besides its scaling: `forks_`, the two-class
    `SupportVectors` of each fork, and `children_` (forks, 2), which says where each of its two answers leads. A child n
    ≥ 0 is a later fork, and n < 0 is the class `~n`. Fork 0 is the root.
    """

    def _check_support_vectors(self) -> None:
        forks = len(self.classes_) - 1
        check_shapes((self.children_, (forks, 2)))
        nodes = [node for node in range(-forks - 1, forks) if node != 0] if forks else []
        if len(self.forks_) != forks or sorted(self.children_.ravel().tolist()) != nodes:
            raise ValueError("its tree of classes is malformed")
        for svm in self.forks_:
            svm.check(self.n_features_in_, 2)

    def _train(self, scaled: np.ndarray, codes: np.ndarray) -> None:
        self.children_ = _class_tree(scaled, codes)

        def train_fork(children: np.ndarray) -> SupportVectors:
            first, second = (np.isin(codes, self._classes_under(child)) for child in children)
            rows = first | second
            return SupportVectors.train(scaled[rows], second[rows].astype(np.intp), self.C_, self.gamma_)

        self.forks_ = list(map_threads(train_fork, self.children_))

    def _classes_under(self, node: int) -> list[int]:
        return [~node] if node < 0 else [code for child in self.children_[node] for code in self._classes_under(child)]

    def _classify_scaled(self, scaled: np.ndarray) -> np.ndarray:
        nodes = np.full(scaled.shape[1], 0 if self.forks_ else ~0)
        for fork, svm in enumerate(self.forks_):
            pixels = np.flatnonzero(nodes == fork)
            sides = svm.classify(pad_to_words(scaled.take(pixels, axis=1)) if fork else scaled)
            nodes[pixels] = self.children_[fork].take(sides[: len(pixels)])
        return ~nodes


def _class_tree(scaled: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The `children_` of the tree of classes.

    Single linkage, which makes the least separable pair across each fork as separable as it can be.

    Two classes' separability is the distance between their means, over the sum of their spreads along that line.
    """
    classes = codes.max() + 1
    if classes == 1:
        return np.empty((0, 2), dtype=np.intp)
    members = [scaled[codes == code] for code in range(classes)]
    centres = np.array([rows.mean(axis=0) for rows in members])
    lines = [centres - centre for centre in centres]
    # Both are too large by the length of the line, which cancels.
    gaps = np.array([np.square(towards).sum(axis=1) for towards in lines])
    spreads = np.array([(rows @ towards.T).std(axis=0) for rows, towards in zip(members, lines, strict=True)])
    merges = linkage(squareform(gaps / (spreads + spreads.T + 1e-9), checks=False), "single")[::-1, :2].astype(np.intp)
    return np.where(merges < classes, ~merges, 2 * classes - 2 - merges)
