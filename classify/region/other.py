"""Which region pixels are land that nobody sampled."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from classify.region.comparison import Comparison, weighted_quantile
from classify.region.distance import strangeness, twins
from classify.region.likeness import forest_likeness

# Levels of likeness. Nearly all sampled land lies above the first, and about seven eighths of it above the second.
# The line between sampled and other land is drawn between them.
LOW, HIGH = 0.3, 0.6
# Levels are crossed gradually, over this width, so that a few samples more or less change little.
RAMP = 0.2
# The share of withheld samples above a level is much the same in every data set: a logistic curve with this middle
# and scale. It counts for as much as this many fields.
USUAL_MIDDLE, USUAL_SCALE, USUAL_FIELDS = 0.93, 0.17, 30
# The line may cut off at most this share of the pixels of fields that are otherwise kept, such as their edges.
MOST_EDGE_LOSS = 0.07
# Other land is taken up gradually as its evidence grows by this many standard errors. The more classes were sampled,
# the less likely it is that common land was left out, and the more evidence it takes to begin.
EVIDENCE_RAMP, EVIDENCE_TO_BEGIN = 1.5, {2: 1.0, 6: 2.0}
TESTED_LEVELS = (0.4, 0.6)
# Of the land that is left, what lies further from the samples than one of these shares of them do is other land too,
# if this many times more of it does than of the samples. Past some times the last distance, it always is.
FAR_SHARES, FAR_EXCESS, ALWAYS_FAR = (0.94, 0.96, 0.98), 2.5, 1.4
FEWEST_FIELDS = 5


@dataclass(frozen=True, eq=False)
class OtherLand:
    """Masks of the region's pixels: those `found` to be other land, and those near the line, on either side."""

    found: np.ndarray
    rare: np.ndarray
    """The part of what was found that only its distance gave away."""
    doubtful: np.ndarray


@dataclass(frozen=True, eq=False)
class _Withheld:
    """The samples' likeness, each without its own field. The weights add up to 1."""

    likeness: np.ndarray
    weights: np.ndarray
    groups: np.ndarray

    @property
    def fields(self) -> float:
        """How many fields of equal weight would say as much."""
        return self.weights.sum() ** 2 / np.square(np.bincount(self.groups, self.weights)).sum()

    def above(self, level: float) -> float:
        return (_above(self.likeness, level) * self.weights).sum()

    def edge_level(self) -> float:
        """The level below which `MOST_EDGE_LOSS` lies, counting only the fields that on the whole are like the rest."""
        usual = np.bincount(self.groups, self.weights * self.likeness) / np.bincount(self.groups, self.weights)
        return weighted_quantile(np.where(usual[self.groups] > HIGH, self.likeness, HIGH), self.weights, MOST_EDGE_LOSS)


def find_other_land(both: Comparison, rng: np.random.Generator) -> OtherLand:
    """The forests find land that is common, however like a crop. Distance finds land that is rare but extreme."""
    samples = both.samples
    if both.groups.max() + 1 < FEWEST_FIELDS:
        nothing = np.zeros(len(both.squares) - samples, bool)
        return OtherLand(nothing, nothing, ~nothing)
    by_class, twin = forest_likeness(both, rng), twins(both)
    own, likeness = np.split(by_class.sum(axis=1), [samples])
    # Each class's samples speak for its share of the region.
    shares = np.bincount(by_class[samples:][likeness > 0.5].argmax(axis=1), minlength=both.classes) + 1
    weights = both.weights * (shares / np.bincount(both.labels, both.weights))[both.labels]
    withheld = _Withheld(own, weights / weights.sum(), both.groups)
    begin = np.interp(both.classes, list(EVIDENCE_TO_BEGIN), list(EVIDENCE_TO_BEGIN.values()))
    belief = np.clip((_evidence(withheld, likeness) - begin) / EVIDENCE_RAMP, 0, 1)
    share = belief * (1 - _sampled_share(withheld, likeness))

    ranked = np.argsort(np.where(twin, np.inf, likeness), kind="stable")[: round(share * len(likeness))]
    unlike = np.isin(np.arange(len(likeness)), ranked) & ~twin
    line = likeness[ranked[-1]] if len(ranked) else -1
    far = _far(strangeness(both, rng), replace(withheld, weights=withheld.weights * (own > line)), ~unlike) & ~twin
    return OtherLand(unlike | far, far & ~unlike, (likeness > LOW) & (likeness < HIGH + RAMP) & ~twin & ~far)


def _far(distance: np.ndarray, withheld: _Withheld, left: np.ndarray) -> np.ndarray:
    """A mask of the region pixels that are too far from every sample, judged by those that are `left`."""
    own, region = np.split(distance, [len(withheld.weights)])
    if not left.any() or not withheld.weights.any():
        return np.zeros(len(region), bool)
    for share in FAR_SHARES:
        limit = weighted_quantile(own, withheld.weights, share)
        if (region[left] > limit).mean() > FAR_EXCESS * (1 - share + 1 / withheld.fields):
            return region > limit
    return region > ALWAYS_FAR * limit


def _above(likeness: np.ndarray, level: float) -> np.ndarray:
    return ((likeness - level) / RAMP + 0.5).clip(0, 1)


def _evidence(withheld: _Withheld, region: np.ndarray) -> float:
    """By how many standard errors more of the region than of the samples is unlike the samples."""
    kept = np.array([withheld.above(level) for level in TESTED_LEVELS])
    excess = kept - [_above(region, level).mean() for level in TESTED_LEVELS]
    variance = (1 - kept + 1 / withheld.fields) * np.maximum(kept, 0.5) * (1 / withheld.fields + 1 / len(region))
    return float((excess / np.sqrt(variance)).max())


def _sampled_share(withheld: _Withheld, region: np.ndarray) -> float:
    """The share of the region that is of the sampled classes, from the likeness of its pixels.

    The region's share above a level, divided by the samples', is that share if no other land lies above the level.
    As much other land is taken to lie above the higher level as is seen between the two.
    """

    def ceiling(level: float) -> float:
        usual, fields = expit((USUAL_MIDDLE - level) / USUAL_SCALE), withheld.fields
        kept = (fields * withheld.above(level) + USUAL_FIELDS * usual) / (fields + USUAL_FIELDS)
        return min(_above(region, level).mean() / kept, 1)

    least = _above(region, np.clip(withheld.edge_level(), LOW, HIGH)).mean()
    return float(np.clip(2 * ceiling(HIGH) - ceiling(LOW), least, ceiling(LOW)))
