"""One fit to the region, as a stage makes for each fold and for the map's own model."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from classify.region.comparison import Comparison
from classify.region.gaps import unshared_gaps
from classify.region.other import find_other_land
from classify.region.pixels import Pixels, SamplePixels
from classify.region.shares import class_chances
from classify.region.weights import matching_weights

FEWEST_REGION_PIXELS = 50
# A gap casts doubt where the share of the region that has it passes the samples' by this much.
UNSHARED_GAP = 0.1
# Other land has rows in proportion to its share of the region, within these bounds. With under the first it has none.
FEWEST_OTHER_ROWS, ENOUGH_OTHER_ROWS, MOST_OTHER_ROWS = 3, 300, 1_200


@dataclass(frozen=True, eq=False)
class RegionFit:
    """What a classifier needs to fit the region. Arrays by class hold the sampled classes, and last other land."""

    other: Pixels
    """Region pixels to train as other land. There may be none."""
    other_groups: np.ndarray
    """Their made-up fields, whose numbers follow the samples'."""
    held: Pixels
    """Pixels that stand for the region and train nothing. The classifier's probabilities there give its weights."""
    held_shares: np.ndarray
    """By class, its estimated share of those."""
    shares: np.ndarray
    """By class, its estimated share of the region."""
    fields: np.ndarray
    """By class, how many fields it has."""
    trust: np.ndarray
    """By class, how far its share is relied on, from 0 to 1."""
    doubtful: np.ndarray
    """By class, the share of the region that lies near the line between it and other land."""
    gapped: np.ndarray
    """By class, the share of the region that it has where periods are missing that the samples have."""

    def training_rows(self, samples: SamplePixels) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values, labels and groups to select features and train on: the samples, then other land."""
        return (
            np.concatenate([samples.values, self.other.values]),
            np.concatenate([samples.labels, np.full(len(self.other), len(self.shares) - 1)]),
            np.concatenate([samples.groups, self.other_groups]),
        )

    def weights(self, probabilities: np.ndarray) -> np.ndarray:
        """By class, what to multiply a classifier's probabilities by, given those (pixels, classes) at `held`."""
        return matching_weights(probabilities, self.held_shares, self.trust)


def fit_to_region(
    samples: SamplePixels, region: Pixels, classes: int, seed: int = 0, columns: np.ndarray | None = None
) -> RegionFit:
    """Find the land that nobody sampled, and estimate each class's share of the region.

    `classes` counts the sampled classes, some of which a fold may lack, and other land has that number as its label.
    Land is compared by the features `columns`, or by all. The order of rows does not matter.
    """
    samples, region = samples.rows(samples.order()), region.rows(region.order())
    present = np.unique(samples.labels)
    fields = np.bincount(np.unique(np.c_[samples.labels, samples.groups], axis=0)[:, 0], minlength=classes + 1)
    if len(region) < FEWEST_REGION_PIXELS:
        none, shares, zeros = region.rows(np.arange(0)), fields / fields.sum(), np.zeros(classes + 1)
        return RegionFit(none, np.arange(0), none, shares, shares, fields, zeros, zeros, zeros)

    rng = np.random.default_rng(seed)
    both = Comparison.of(samples, region, np.arange(region.values.shape[1]) if columns is None else columns, rng)
    held = rng.permutation(len(region)) % 2 == 0
    chances, trust = np.zeros((len(region), classes + 1)), np.ones(classes + 1)
    # The last bits of a threaded matrix product depend on the number of threads.
    with threadpool_limits(1):
        land = find_other_land(both, rng)
        found = land.found & ((land.found & ~held).sum() >= FEWEST_OTHER_ROWS)
        chances[np.ix_(~found, present)], trust[present] = class_chances(both, ~found, rng)
    chances[found, classes] = 1

    in_proportion = len(samples) * found.sum() / max((~found).sum(), 1)
    count = int(np.clip(in_proportion, ENOUGH_OTHER_ROWS, MOST_OTHER_ROWS))
    rows = np.flatnonzero(found & ~held)
    # Rare kinds of land come first, or too few of their rows would be left to learn them from.
    rows = np.sort(rows[np.argsort(rng.random(len(rows)) - land.rare[rows] / 2, kind="stable")[:count]])
    squares, groups = np.unique(both.squares[both.samples :][rows], return_inverse=True)
    fields[classes] = len(squares)
    gapped = ~region.clear[:, unshared_gaps(samples, region) > UNSHARED_GAP].all(axis=1)
    # Only other land trains, so all the rest is held. The half of it that is held stands twice, for the whole.
    held = np.r_[np.flatnonzero(~found | held), np.flatnonzero(found & held)]
    return RegionFit(
        other=region.rows(rows),
        other_groups=groups + samples.groups.max() + 1,
        held=region.rows(held),
        held_shares=chances[held].mean(axis=0),
        shares=chances.mean(axis=0),
        fields=fields,
        trust=trust,
        doubtful=(chances * land.doubtful[:, None]).mean(axis=0),
        gapped=chances[gapped].sum(axis=0) / len(region),
    )
