"""Which region pixels are land that nobody sampled."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from classify.region.comparison import Comparison, weighted_quantile
from classify.region.distance import strangeness, twins
from classify.region.likeness import forest_likeness

# Levels of likeness. Hardly any sampled land lies below the first, and about an eighth of it below the second.
PLAINLY_UNLIKE, UNLIKE = 0.2, 0.6
# As more of what is unlike the samples is plainly so, from the first of these shares to the second, the line between
# sampled and other land falls from its highest to the emptiest of the low levels.
PLAINNESS, HIGHEST_LINE, LOW_LINES = (0.3, 0.82), 0.55, (0.25, 0.3, 0.35, 0.4, 0.45)
# Land within this of the line is doubtful, and still counts for this much where nothing points to other land.
DOUBT, LEAST_DOUBT = 0.15, 0.2
# Levels are crossed gradually, over this width, so that a few pixels more or less change little.
RAMP = 0.2
# The line may cut off at most this share of the pixels of fields that are otherwise kept, such as their edges.
MOST_EDGE_LOSS = 0.07
# Other land is taken up gradually as its evidence grows by this many standard errors. The more classes were sampled,
# the less likely it is that common land was left out, and the more evidence it takes to begin.
EVIDENCE_RAMP, EVIDENCE_TO_BEGIN = 1.5, {2: 1.5, 4: 2.8}
TESTED_LEVELS = (0.3, 0.45, 0.6)
# Of the land that is left, what lies further from the samples than one of these shares of them do is other land too,
# if some times more of it does than of the samples. Well past the last distance, it always is.
FAR_SHARES, ALWAYS_FAR = (0.94, 0.96, 0.98), 1.4
# How many times more. Where other land is plainly unlike the crops, their edges with it are far too, so it takes more.
FAR_EXCESS = (2.2, 5.0)
FEWEST_FIELDS = 5
# Haze, shadow and seams may change each pixel only a little, but change them all. A tract is a circle of this many
# pixels' radius, or else of this many region pixels, and is other land where this share of it is somewhat far from the
# samples: further than the last share of them are.
TRACT_RADIUS, TRACT_PIXELS, TRACT_SHARE, SOMEWHAT_FAR = 15, 20, 0.6, 0.85


@dataclass(frozen=True, eq=False)
class OtherLand:
    """What was made of each region pixel."""

    found: np.ndarray
    """A mask of other land."""
    rare: np.ndarray
    """The part of what was found that only its distance gave away."""
    doubtful: np.ndarray
    """From 0 to 1, how easily it could be on the other side of the line."""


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
        edges = np.where((usual[self.groups] > UNLIKE) & (self.likeness < usual[self.groups] - RAMP), self.likeness, 1)
        return weighted_quantile(edges, self.weights, MOST_EDGE_LOSS)


def find_other_land(both: Comparison, rng: np.random.Generator) -> OtherLand:
    """The forests find land that is common, however like a crop. Distance finds land that is rare but extreme."""
    samples = both.samples
    if both.groups.max() + 1 < FEWEST_FIELDS:
        nothing = np.zeros(len(both.squares) - samples, bool)
        return OtherLand(nothing, nothing, np.ones(len(nothing)))
    by_class, twin = forest_likeness(both, rng), twins(both)
    own, likeness = np.split(by_class.sum(axis=1), [samples])
    # Each class's samples speak for its share of the region.
    shares = np.bincount(by_class[samples:][likeness > 0.5].argmax(axis=1), minlength=both.classes) + 1
    weights = both.weights * (shares / np.bincount(both.labels, both.weights))[both.labels]
    withheld = _Withheld(own, weights / weights.sum(), both.groups)
    distance = strangeness(both, rng)
    somewhat_far = distance[samples:] > weighted_quantile(distance[:samples], withheld.weights, SOMEWHAT_FAR)
    around = _tracts_around(both.places)

    def in_tracts(far: np.ndarray) -> np.ndarray:
        return far & (far[around].mean(axis=1) > TRACT_SHARE)

    # Haze in one place is no evidence against the land elsewhere.
    begin = np.interp(both.classes, list(EVIDENCE_TO_BEGIN), list(EVIDENCE_TO_BEGIN.values()))
    belief = np.clip((_evidence(withheld, likeness[~in_tracts(somewhat_far)]) - begin) / EVIDENCE_RAMP, 0, 1)
    plainly, somewhat = (1 - _above(likeness, level).mean() for level in (PLAINLY_UNLIKE, UNLIKE))
    plainness = float(np.interp(plainly / (somewhat or 1), PLAINNESS, (0, 1)))
    line = _line(withheld, likeness, plainness)
    share = belief * (1 - _above(likeness, line).mean())

    ranked = np.argsort(np.where(twin, np.inf, likeness), kind="stable")[: round(share * len(likeness))]
    unlike = np.isin(np.arange(len(likeness)), ranked) & ~twin
    kept = own > (likeness[ranked[-1]] if len(ranked) else -1)
    excess = float(np.interp(plainness, (0, 1), FAR_EXCESS))
    like_samples = replace(withheld, weights=withheld.weights * kept)
    tracts = in_tracts(somewhat_far & ~unlike)
    far = ~twin & (tracts | _far(distance, like_samples, ~unlike & ~tracts, excess))
    near_line = (np.abs(likeness - line) < DOUBT) & ~twin & ~far
    return OtherLand(unlike | far, far & ~unlike, near_line * max(belief, LEAST_DOUBT))


def _far(distance: np.ndarray, withheld: _Withheld, left: np.ndarray, excess: float) -> np.ndarray:
    """A mask of the region pixels that are too far from every sample, judged by those that are `left`."""
    own, region = np.split(distance, [len(withheld.weights)])
    if not left.any() or not withheld.weights.any():
        return np.zeros(len(region), bool)
    usual = [weighted_quantile(own, withheld.weights, share) for share in FAR_SHARES]
    limits, tails = np.array([*usual, ALWAYS_FAR * usual[-1]]), 1 - np.array([*FAR_SHARES, 1])
    # A nearer limit is taken only if the land that it adds is itself mostly beyond what the samples explain.
    gains = (region[left] > limits[:, None]).mean(axis=1) - excess * (tails + (tails > 0) / withheld.fields)
    return region > limits[gains.argmax()]


def _tracts_around(places: np.ndarray) -> np.ndarray:
    """For each region pixel, the indices of its nearest, which together span more than a few fields."""
    tree = KDTree(places)
    within_reach = np.median(tree.query_ball_point(places[:: len(places) // 100 + 1], TRACT_RADIUS, return_length=True))
    return tree.query(places, int(np.clip(within_reach, TRACT_PIXELS, len(places) // 2)))[1]


def _above(likeness: np.ndarray, level: float) -> np.ndarray:
    return ((likeness - level) / RAMP + 0.5).clip(0, 1)


def _evidence(withheld: _Withheld, region: np.ndarray) -> float:
    """By how many standard errors more of the region than of the samples is unlike the samples."""
    if not len(region):
        return 0.0
    kept = np.array([withheld.above(level) for level in TESTED_LEVELS])
    excess = kept - [_above(region, level).mean() for level in TESTED_LEVELS]
    variance = (1 - kept + 1 / withheld.fields) * np.maximum(kept, 0.5) * (1 / withheld.fields + 1 / len(region))
    return float((excess / np.sqrt(variance)).max())


def _line(withheld: _Withheld, region: np.ndarray, plainness: float) -> float:
    """The likeness at which as much sampled land is lost below as other land is taken in above.

    Where other land is plainly unlike the samples, little of it reaches the sampled land, and the line is low. Where
    it is only a little unlike them, much of it hides above any line, and a high one makes up for that.
    """
    crowding = [(_above(region, level - RAMP / 2) - _above(region, level + RAMP / 2)).sum() for level in LOW_LINES]
    low = LOW_LINES[int(np.argmin(crowding))]
    line = np.interp(plainness, (0, 1), (HIGHEST_LINE, low))
    return float(min(line, max(withheld.edge_level(), LOW_LINES[2])))
