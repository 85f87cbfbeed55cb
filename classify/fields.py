"""Which sample points lie in one field, judged without a field id from their places and their features.

Two points of one field are near copies, so testing on one after training on the other flatters a classifier. Each point
is paired with its nearest neighbours of the same class, and a pair is joined if it is more alike than distant points of
that class tend to be. How much more is set by the Benjamini–Hochberg rule: where neighbours are no more alike than
strangers, or no more often of one class, as with one point in each field, next to none is joined.
"""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from classify.base import fit_scaling
from features.errors import InputError
from features.parallel import spans

# The diagonal in metres that a joined group may reach, so that a chain of like fields ends.
WIDEST_FIELD = 800.0
NEIGHBOURS = 5
# The most that may be alike by chance among joined pairs. It is high because a wrong join costs little.
FALSE_JOINS = 0.5
# Strangers are points of one class, this many times as far apart as the usual point and its farthest neighbour.
STRANGER_DISTANCE = 2.0
STRANGER_PAIRS, FEWEST_STRANGER_PAIRS = 4_000, 200
# Standard scores are held within this, so that one wild feature cannot part two points.
CLIP = 4


def join_fields(
    xy: ArrayLike, labels: ArrayLike, values: ArrayLike, groups: ArrayLike, widest: float = WIDEST_FIELD
) -> np.ndarray:
    """Group ids (rows,) in which nearby samples of one class that look like one field are joined.

    `xy` (rows, 2) is in metres, `values` (rows, features) is finite, and `labels` and `groups` are (rows,). No group
    is divided, and joined ones take the least of their ids. Their centres span at most `widest` metres. Which rows
    are joined does not depend on their order.

    >>> join_fields([[0, 0], [5000, 0]], ["wheat", "wheat"], [[0.3], [0.3]], [7, 8]).tolist()
    [7, 8]
    """
    places, table = np.asarray(xy, float), np.asarray(values, np.float32)
    codes = np.unique(labels, return_inverse=True)[1]
    ids, members = np.unique(groups, return_inverse=True)
    if places.shape != (len(codes), 2) or table.ndim != 2 or not len(table) == len(members) == len(codes):
        raise InputError("Finding fields needs an x, a y, a label, a row of features and a group for every sample.")
    if not (np.isfinite(places).all() and np.isfinite(table).all()):
        raise InputError("Finding fields needs finite coordinates and features. Fill or drop the other samples.")
    if len(ids) < 2:
        return ids[members]

    # Rows, and then groups, are put in an order that depends on their content alone.
    order = np.lexsort((table.sum(axis=1, dtype=float), *places.T, codes))
    _, first, node_of_row = np.unique(members[order], return_index=True, return_inverse=True)
    node_of_row = np.argsort(np.argsort(first))[node_of_row]
    first, sizes = order[np.sort(first)], np.bincount(node_of_row)[:, None]
    order, starts = order[np.argsort(node_of_row, kind="stable")], sizes.cumsum() - sizes[:, 0]
    centres, looks = (np.add.reduceat(array[order], starts) / sizes.astype(array.dtype) for array in (places, table))
    mean, scale = fit_scaling(looks)
    looks = ((looks - mean.astype(np.float32)) / scale.astype(np.float32)).clip(-CLIP, CLIP)

    roots = _join(_alike_pairs(centres, codes[first], looks, widest), centres, widest)
    least = np.full(len(ids), len(ids))
    np.minimum.at(least, roots, members[first])
    joined = np.empty(len(ids), np.intp)
    joined[members[first]] = least[roots]
    return ids[joined[members]]


def _alike_pairs(centres: np.ndarray, codes: np.ndarray, looks: np.ndarray, widest: float) -> np.ndarray:
    """The (pairs, 2) of neighbours of one class that are more alike than chance explains, the most alike first."""
    metres, nearest = KDTree(centres).query(centres, min(NEIGHBOURS + 1, len(centres)))
    pairs = np.column_stack([np.arange(len(centres)).repeat(nearest.shape[1]), nearest.ravel()])
    a, b = pairs.T
    # Each must be among the other's nearest, of any class, so that a pair seldom reaches across another field.
    mutual = (nearest[b] == a[:, None]).any(axis=1)
    pairs = pairs[(a < b) & mutual & (codes[a] == codes[b]) & (metres.ravel() <= widest)]

    rng, strangers = np.random.default_rng(0), {}
    for code in np.unique(codes):
        own = np.flatnonzero(codes == code)
        drawn = rng.choice(own, (min(STRANGER_PAIRS, len(own) ** 2), 2))
        apart = _distances(centres, drawn) > STRANGER_DISTANCE * min(np.median(metres[own, -1]), widest)
        strangers[code] = np.sort(_distances(looks, drawn[apart]))
    pooled = np.sort(np.concatenate(list(strangers.values())))
    gaps, chances = _distances(looks, pairs), np.empty(len(pairs))
    for code, own in strangers.items():
        usual, here = own if len(own) >= FEWEST_STRANGER_PAIRS else pooled, codes[pairs[:, 0]] == code
        chances[here] = (usual.searchsorted(gaps[here], "right") + 1) / (len(usual) + 1)

    order = np.lexsort((gaps, chances))
    # A farmer's fields of one crop look alike too. But with one point in each, the nearest is often another crop.
    allowed = FALSE_JOINS * _clustering(nearest[:, :2], codes) ** 2
    passing = np.flatnonzero(chances[order] * len(order) <= allowed * np.arange(1, len(order) + 1))
    return pairs[order[: passing.max(initial=-1) + 1]]


def _clustering(closest: np.ndarray, codes: np.ndarray) -> float:
    """How often two points that are each other's nearest share a class: 0 as by chance, and 1 always.

    `closest` (points, 2) holds each point and its nearest other, in either order where they coincide.
    """
    points = np.arange(len(codes))
    other = np.where(closest[:, 0] == points, closest[:, 1], closest[:, 0])
    unlike = (codes != codes[other])[other[other] == points]
    by_chance = 1 - np.square(np.bincount(codes) / len(codes)).sum()
    return max(1 - unlike.sum() / (by_chance * len(unlike) or 1), 0.0)


def _distances(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The distance between the two `points` of each pair, a few thousand at a time to bound the memory."""
    parts = (pairs[start:stop] for start, stop in spans(len(pairs), 4_096))
    return np.concatenate([[], *(np.linalg.norm(points[part[:, 0]] - points[part[:, 1]], axis=1) for part in parts)])


@njit(cache=True, nogil=True)
def _join(pairs: np.ndarray, centres: np.ndarray, widest: float) -> np.ndarray:
    """Each point's root, after joining `pairs` in turn wherever the joined box's diagonal stays within `widest`."""
    parents, low, high = np.arange(len(centres)), centres.copy(), centres.copy()
    for pair in pairs:
        a, b = _root(parents, pair[0]), _root(parents, pair[1])
        corner, opposite = np.minimum(low[a], low[b]), np.maximum(high[a], high[b])
        if np.hypot(opposite[0] - corner[0], opposite[1] - corner[1]) <= widest:
            parents[b], low[a], high[a] = a, corner, opposite
    return np.array([_root(parents, point) for point in range(len(parents))])


@njit(cache=True, nogil=True)
def _root(parents: np.ndarray, point: int) -> int:
    while parents[point] != point:
        parents[point] = parents[parents[point]]
        point = parents[point]
    return point
