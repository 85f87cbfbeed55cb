"""The sampled classes' shares of the region, by expectation-maximisation (Saerens et al. 2002).

The probabilities come from quick forms of the default classifier's two members, whichever classifier makes the map.
They are calibrated on withheld fields by a temperature and a bias for each class (Alexandari et al. 2020).
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from classify.kernel_ridge import KernelModel
from classify.kernels.blocks import pad_to_words
from classify.region.comparison import Comparison
from classify.region.trees import withheld_votes
from classify.splits import make_splits, too_small_to_assess
from features.parallel import map_threads

TREES, TAUGHT_SHARE, MOST_TREE_ROWS = 100, 0.75, 1_000
KERNEL_FOLDS, MOST_KERNEL_ROWS, MOST_LANDMARKS, MOST_KERNEL_COLUMNS, KERNEL_CLIP = 4, 450, 300, 350, 5
SELF_TAUGHT_SAMPLES, SELF_TAUGHT_PIXELS, BLENDS = 250, 450, 500
# Added to a probability before its logarithm is taken.
FLOOR = 0.01
# Each member's sharpness is drawn towards this, and each bias towards 0, as firmly as by about one field.
USUAL_SHARPNESS = 0.9
ROUNDS = 60
# A class's share is half trusted with this many fields, if they are always recognised.
HALF_TRUSTED_FIELDS = 0.5
# The region is taken to hold this share of pixels that are split evenly among the classes, so that none vanishes.
EVEN_SHARE = 0.005


def class_chances(both: Comparison, sampled: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each class's chance (pixels, classes) at the region pixels of the mask `sampled`, and the trust in its share.

    Trust runs from 0 to 1. It is low for a class that has few fields or is seldom recognised, whose share would
    otherwise swell with any land that is like no class, or shrink to nothing.
    """
    if both.classes == 1 or not sampled.any():
        return np.full((sampled.sum(), both.classes), 1 / both.classes), np.ones(both.classes)
    values = np.ascontiguousarray(both.values[:, np.concatenate([np.ones(both.samples, bool), sampled])])
    scores = np.log(np.array([_tree_chances(both, values, rng), _kernel_chances(both, values, rng)]) + FLOOR)
    weights = both.field_weights()
    fields = np.bincount(both.labels, weights)
    # A class's only field cannot be recognised without itself, and says nothing of how sure the members may be.
    weights = weights * ~np.isin(both.labels, too_small_to_assess(both.labels, both.groups))
    sharpness, biases = _calibrate(scores[:, : both.samples], both.labels, weights)
    chances = softmax(np.einsum("m,mrc->rc", sharpness, scores) + biases, axis=1)
    recognised = np.bincount(both.labels, weights * chances[np.arange(both.samples), both.labels]) / fields
    telling = fields * recognised**2
    trust = telling / (telling + HALF_TRUSTED_FIELDS)
    chances = _with_own_shares(chances[both.samples :], fields / fields.sum(), trust)
    # The first estimate errs with the luck of the samples, and the second with the shape of the region's classes.
    second = np.eye(both.classes)[_self_taught(both, values, chances.argmax(axis=1), rng)]
    part = (chances * trust).sum(axis=1, keepdims=True) / 2
    return (1 - part) * chances + part * second, trust


def _tree_chances(both: Comparison, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    known = np.zeros((TREES, values.shape[1]), bool)
    known[:, : both.samples] = (rng.random((TREES, both.groups.max() + 1)) < TAUGHT_SHARE)[:, both.groups]
    taught = known.copy()
    chances = np.maximum(both.weights, both.weights.mean()) / both.weights.mean()
    taught[:, : both.samples] &= rng.random((TREES, both.samples)) < chances * MOST_TREE_ROWS / chances.sum()
    labels = np.pad(both.labels, (0, values.shape[1] - both.samples))
    return withheld_votes(values, labels, taught, ~known, 1, int(rng.integers(2**31)))


def _kernel_chances(both: Comparison, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each sample by the fold that withheld it, and each region pixel by the mean of the folds."""
    chances = np.zeros((values.shape[1], both.classes))
    if len(too_small_to_assess(both.labels, both.groups)) == both.classes:
        return chances
    folds = make_splits(both.labels, both.groups, scheme="folds", folds=KERNEL_FOLDS, seed=int(rng.integers(2**31)))
    turns = rng.random(both.samples) / both.field_weights()

    def scores(train: np.ndarray) -> np.ndarray:
        rows = train[np.argsort(turns[train], kind="stable")[:MOST_KERNEL_ROWS]]
        return _kernel(values, rows, both.labels[rows], len(np.unique(both.groups[rows])), both.classes)

    for (_, test), fold in zip(folds, map_threads(scores, [train for train, _ in folds]), strict=True):
        chances[test] = fold[test]
        chances[both.samples :] += fold[both.samples :] / len(folds)
    return chances


def _self_taught(both: Comparison, values: np.ndarray, guesses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The region's classes by a model of some samples and some `guesses`. Its borders lie where pixels are few.

    It also learns blends of two rows under the greater part's class. A pixel on a field's edge is such a blend, and
    would otherwise fall to whichever class varies more.
    """
    own = np.argsort(rng.random(both.samples) / both.field_weights(), kind="stable")[:SELF_TAUGHT_SAMPLES]
    rows, labels = (
        np.r_[own, both.samples + rng.permutation(len(guesses))[:SELF_TAUGHT_PIXELS]],
        np.r_[both.labels, guesses],
    )
    evenly = 1 / np.bincount(labels[rows])[labels[rows]]
    greater, lesser = rng.choice(rows, (2, BLENDS), p=evenly / evenly.sum())
    part = rng.uniform(0.5, 1, BLENDS).astype(np.float32)
    values = np.hstack([values, values[:, greater] * part + values[:, lesser] * (1 - part)])
    rows, labels = rng.permutation(np.r_[rows, len(labels) + np.arange(BLENDS)]), np.r_[labels, labels[greater]]
    return _kernel(values, rows, labels[rows], len(rows) // 3, both.classes)[both.samples : -BLENDS].argmax(axis=1)


def _kernel(values: np.ndarray, rows: np.ndarray, labels: np.ndarray, fields: int, classes: int) -> np.ndarray:
    """Every row's chances (rows, classes) by a kernel model of some `rows`, which have `labels`."""
    values = values[:: -(-len(values) // MOST_KERNEL_COLUMNS)].clip(-KERNEL_CLIP, KERNEL_CLIP)
    present, codes = np.unique(labels, return_inverse=True)
    model = KernelModel.fit(values[:, rows].T.astype(float), np.eye(len(present))[codes], fields, MOST_LANDMARKS)
    chances = np.zeros((values.shape[1], classes))
    chances[:, present] = model.scores(pad_to_words(np.ascontiguousarray(values)))[:, : len(chances)].T.clip(0)
    return chances / chances.sum(axis=1, keepdims=True)


def _calibrate(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each member's sharpness and each class's bias, for log probabilities shaped (members, rows, classes)."""
    members, _, classes = scores.shape
    truth, usual = np.eye(classes)[labels], np.r_[np.full(members, USUAL_SHARPNESS), np.zeros(classes)]
    firmness = np.r_[np.full(members, 2.0), np.full(classes, 0.3)]

    def loss(settings: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.einsum("m,mrc->rc", settings[:members], scores) + settings[members:]
        logs = logits - logsumexp(logits, axis=1, keepdims=True)
        errors, drift = (np.exp(logs) - truth) * weights[:, None], settings - usual
        slopes = np.r_[np.einsum("rc,mrc->m", errors, scores), errors.sum(axis=0)]
        return (firmness * drift**2).sum() / 2 - (weights[:, None] * truth * logs).sum(), slopes + firmness * drift

    bounds = [(0, None)] * members + [(None, None)] * classes
    settings = minimize(loss, usual, jac=True, bounds=bounds, tol=1e-6).x.round(4)
    return settings[:members], settings[members:]


def _with_own_shares(chances: np.ndarray, trained_shares: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """The chances as they are in a region whose class shares are their mean."""
    shares = trained_shares
    for _ in range(ROUNDS):
        moved = chances * (shares / trained_shares) ** trust
        moved /= moved.sum(axis=1, keepdims=True)
        shares = (1 - EVEN_SHARE) * moved.mean(axis=0) + EVEN_SHARE / len(shares)
    return moved
