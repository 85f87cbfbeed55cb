"""How like the samples each pixel is, by forests that never saw the pixel's own field."""

import numpy as np

from classify.region.comparison import Comparison, weighted_quantile
from classify.region.trees import withheld_votes

TREES, LEAF_ROWS, TAUGHT_SHARE, MOST_TREE_SAMPLES = 200, 4, 0.7, 600
# A class with many samples is thinned to this many times the smallest, so that it does not crowd that one out.
MOST_IMBALANCE, NEVER_THINNED_BELOW = 1.5, 30
# Keeps the odds finite where no tree votes for the region.
ODDS_FLOOR = 0.1
# A class with a field or two is hardly recognised without them, and must not make all land seem like it. So its
# middling odds have a floor, and are drawn towards those of all the samples as if by this many fields.
LEAST_ODDS, POOLED_FIELDS = 0.3, 3


def forest_likeness(both: Comparison, rng: np.random.Generator) -> np.ndarray:
    """(rows, classes): how common pixels like each row are in each class, against how common they are in the region.

    Trees learn to tell each class from as many region pixels, with whole squares left out. The odds are scaled so that
    a class's middling sample has 1 in all. Land of a sampled class then scatters around 1, and other land is near 0.
    """
    samples, classes = both.samples, both.classes
    sizes = np.bincount(both.labels, both.weights)
    chances = both.weights * np.minimum(max(MOST_IMBALANCE * sizes.min(), NEVER_THINNED_BELOW) / sizes, 1)[both.labels]
    chances = np.minimum(chances * min(MOST_TREE_SAMPLES / chances.sum(), 1), 1)
    pixels = len(both.squares) - samples
    chances = np.concatenate([chances, np.full(pixels, chances.sum() / pixels)])

    known = (rng.random((TREES, both.squares.max() + 1), np.float32) < TAUGHT_SHARE)[:, both.squares]
    taught = known & (rng.random(known.shape, np.float32) < chances)
    labels = np.concatenate([both.labels, np.full(pixels, classes)])
    votes = withheld_votes(both.values, labels, taught, ~known, LEAF_ROWS, int(rng.integers(2**31)))
    odds = votes[:, :classes] / (votes[:, classes:] + ODDS_FLOOR)
    totals = odds[:samples].sum(axis=1)
    members = [np.ones(samples, bool), *(both.labels == np.c_[:classes])]
    middles = [max(weighted_quantile(totals[own], both.weights[own], 0.5), LEAST_ODDS) for own in members]
    fields = np.bincount(both.labels, both.field_weights())
    return odds / (middles[0] * (np.array(middles[1:]) / middles[0]) ** (fields / (fields + POOLED_FIELDS)))
