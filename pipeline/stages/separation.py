"""Measure how well samples' classes separate, and whether they do so better when the samples are moved."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from pipeline.inputs.groups import join_rows

# Samples this near each other may share a field wherever they are moved to, so they are not compared.
NEAR_METRES = 300.0
MOST_ALIKE = 10
# Added to each axis's variance before whitening, so that axes of noise do not grow as large as the rest.
SHRINKAGE = 0.3
PATCH_NEIGHBOURS = 5
FEWEST_PATCHES = 8


@dataclass(frozen=True)
class Comparison:
    """The separation of some samples where they are and once moved, and the chance of so large a gain by luck."""

    in_place: float
    moved: float
    p_value: float
    count: int
    clustering: float
    """How often the nearest samples on the ground share a class: 0 as by chance, 1 always."""

    @property
    def is_clear(self) -> bool:
        """Whether the moved samples are better beyond doubt."""
        # Classes that lie apart on the ground can land on different land by luck, more often than the test allows.
        return self.p_value < (0.005 if self.clustering < 0.3 else 0.00001) and self._gains(0.15, 2.0)

    @property
    def is_likely(self) -> bool:
        """Whether they are probably better."""
        return self.p_value < 0.02 and self._gains(0.1, 1.5)

    def _gains(self, least: float, times_luck: float) -> bool:
        # Labels that mean nothing reach about 1 / sqrt(count) at their luckiest.
        return self.moved >= max(self.in_place + least, 2 * self.in_place, times_luck / np.sqrt(self.count))


def separation(values: np.ndarray, labels: np.ndarray, metres: np.ndarray) -> np.ndarray:
    """For each sample, how often the distant samples most like it share its class: 0 as by chance, about 1 always.

    `values` is shaped (samples, layers), and `metres` (samples, 2).
    """
    distant = cdist(metres, metres) > NEAR_METRES
    same = (labels[:, None] == labels) & distant
    looks = _whitened(values)
    order = np.where(distant, cdist(looks, looks), np.inf).argsort(axis=1, kind="stable")
    # A rare class has few samples to be like, so only as many are counted.
    counted = np.clip(same.sum(axis=1), 1, MOST_ALIKE)
    hits = np.take_along_axis(same, order, axis=1).cumsum(axis=1)[np.arange(len(labels)), counted - 1]
    chance = same.sum(axis=1) / np.maximum(distant.sum(axis=1), 1)
    return (hits / counted - chance) / max(1 - chance.mean(), 1e-9)


def compare_places(in_place: np.ndarray, moved: np.ndarray, labels: np.ndarray, metres: np.ndarray) -> Comparison:
    """Compare the layers under samples with the layers where they would be moved to, by a paired t-test."""
    if len(labels) < FEWEST_PATCHES:
        return Comparison(0.0, 0.0, 1.0, len(labels), 0.0)
    before, after = separation(in_place, labels, metres), separation(moved, labels, metres)
    nearest = KDTree(metres).query(metres, PATCH_NEIGHBOURS + 1)[1]
    patches, chance = _patches(labels, metres, nearest), (labels[:, None] == labels).mean()
    clustering = ((labels[nearest[:, 1:]] == labels[:, None]).mean() - chance) / max(1 - chance, 1e-9)
    gains = np.bincount(patches, after - before) / np.bincount(patches)
    p_value = 1.0
    if len(gains) >= FEWEST_PATCHES:
        p_value = stats.t.sf(gains.mean() / max(stats.sem(gains), 1e-9), len(gains) - 1)
    return Comparison(max(float(before.mean()), 0.0), float(after.mean()), float(p_value), len(labels), clustering)


def _whitened(values: np.ndarray) -> np.ndarray:
    """The layers on uncorrelated axes, so that brightness, which all bands share, does not decide what is alike."""
    centred = values.astype(float) - values.mean(axis=0, dtype=float)
    scores = np.clip(centred / np.maximum(centred.std(axis=0), 1e-12), -3, 3)
    variances, axes = np.linalg.eigh(scores.T @ scores / len(scores))
    return scores @ axes / np.sqrt(variances + SHRINKAGE)


def _patches(labels: np.ndarray, metres: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """A number for each patch of neighbouring samples of one class, which counts as one piece of evidence.

    A village's worth of one crop may be moved into a forest, and would all look alike there.
    """
    cells = np.unique(np.c_[metres // NEAR_METRES, labels], axis=0, return_inverse=True)[1].ravel()
    inner = np.flatnonzero((labels[nearest] == labels[:, None]).all(axis=1))
    surrounded = nearest[inner].ravel(), np.repeat(inner, PATCH_NEIGHBOURS + 1)
    return join_rows(len(labels), [(np.arange(len(labels)), cells), surrounded])
