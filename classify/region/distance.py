"""How far pixels lie from the nearest sample, which shows rare and extreme land that the forests pass over."""

import numpy as np

from classify.region.comparison import Comparison, weighted_quantile

FOLDS, MOST_COLUMNS, MOST_NEIGHBOURS = 3, 240, 1_200
# Added to the samples' variance in every direction, and more with few fields. A standard score's variance is 1.
LEAST_VARIANCE, FIELDS_FOR_UNIT_VARIANCE = 0.02, 3
# A pixel that is nearer to a sample than all but this share of other fields' samples are is that sample's twin.
TWINS, TWIN_COLUMNS = 0.05, 64
_ROWS_AT_ONCE = 500


def strangeness(both: Comparison, rng: np.random.Generator) -> np.ndarray:
    """For each row, its distance to the nearest sample of other fields, stretched where the samples vary little.

    Roofs, haze and shadow break the ties between bands that fields keep, even where each band alone is usual.
    """
    points = both.values[np.sort(rng.permutation(len(both.values))[:MOST_COLUMNS])].T
    fields = both.groups.max() + 1
    folds = np.r_[rng.permutation(fields)[both.groups], np.arange(len(points) - both.samples)] % FOLDS
    distance = np.empty(len(points))
    for fold in range(FOLDS):
        known = np.flatnonzero(folds[: both.samples] != fold)
        covariance = np.atleast_2d(np.cov(points[known].T, aweights=both.weights[known], bias=True))
        variances, axes = np.linalg.eigh(covariance)
        axes = (axes / np.sqrt(variances.clip(0) + LEAST_VARIANCE + FIELDS_FOR_UNIT_VARIANCE / fields)).astype(
            np.float32
        )
        known = rng.permutation(known)[:MOST_NEIGHBOURS]
        distance[folds == fold] = _nearest(_squared(points[folds == fold] @ axes, points[known] @ axes))
    return distance


def twins(both: Comparison) -> np.ndarray:
    """A mask of the region pixels that are all but copies of a sample, as those of a sampled field are."""
    samples, region = np.split(both.values[:: -(-len(both.values) // TWIN_COLUMNS)].T.copy(), [both.samples])
    some = slice(None, None, -(-both.samples // _ROWS_AT_ONCE))
    apart = np.where(both.groups[some, None] == both.groups, np.inf, _squared(samples[some], samples))
    nearest = [_nearest(_squared(part, samples)) for part in np.array_split(region, -(-len(region) // _ROWS_AT_ONCE))]
    return np.concatenate(nearest) < weighted_quantile(_nearest(apart), both.weights[some], TWINS)


def _squared(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    squared = points @ (-2 * others.T)
    squared += np.square(others).sum(axis=1)
    squared += np.square(points).sum(axis=1, keepdims=True)
    return squared


def _nearest(squared: np.ndarray) -> np.ndarray:
    return np.sqrt(squared.min(axis=1).clip(0))
