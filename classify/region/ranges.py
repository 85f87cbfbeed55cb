"""How far each class's mapped area may be off, and why. This is a judgement from the fit, not a sampling interval."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from classify.region.fit import RegionFit

Reason = Literal["confusion", "unsampled land", "few fields", "gaps"]
REASONS: tuple[Reason, ...] = ("confusion", "unsampled land", "few fields", "gaps")

# How much each doubt adds to a range. They are set so that about nine ranges in ten hold the truth.
CHANCE_ERRORS, CONFUSED, DOUBTFUL, GAPPED, FEW_FIELDS = 1.5, 0.15, 1.6, 0.1, 2.0
# A class is too weak to quote when its area may be off by more than this share, when the map is right about it less
# often than this, or when it has fewer fields than this.
WEAK_SPREAD, WEAK_ACCURACY, WEAK_FIELDS = 0.5, 0.5, 5
NEXT_TO_NONE = 0.02
# A model is little better than chance below this kappa, or when its kappa is within this many standard errors of 0.
CHANCE_KAPPA, CHANCE_KAPPA_ERRORS = 0.2, 2


@dataclass(frozen=True)
class AreaRange:
    """Where the true area of a class of the map probably lies, in the units of `mapped`."""

    mapped: float
    low: float
    high: float
    reason: Reason
    """What widens the range most."""
    confused_with: int | None
    """The class of the map that it trades most land with, if any."""
    weak: bool
    """Whether the class is too uncertain to quote."""


def field_matrix(labels: np.ndarray, predicted: np.ndarray, groups: np.ndarray, classes: int) -> np.ndarray:
    """The error matrix (mapped, true) of withheld pixels, with each field counting for 1. Other land comes last."""
    _, field, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    side = classes + 1
    return np.bincount(predicted * side + labels, 1 / sizes[field], side**2).reshape(side, side)


def area_ranges(
    fit: RegionFit, matrix: np.ndarray, mapped: np.ndarray, merged_into: np.ndarray | None = None
) -> list[AreaRange]:
    """A range for each class of the map, whose areas are `mapped`.

    `fit` is that of the map's model, and `matrix` is the assessment's `field_matrix`. `merged_into` gives the map's
    class, counted from 0, for each of the fit's. By default they are the same. It may be -1 for other land where the
    map has none.
    """
    merged_into = np.arange(len(fit.shares)) if merged_into is None else merged_into
    into = (merged_into == np.c_[: len(mapped)]).astype(float)
    total, holds_other = mapped.sum(), into[:, -1] > 0
    shares, fields = mapped / (total or 1), into[:, :-1] @ fit.fields[:-1]
    flows, doubts = _doubts(fit, matrix, into)
    spread = np.linalg.norm(doubts, axis=0)
    # A range also reaches half way to the fit's estimate, where the weights stopped short of it.
    towards = (shares + into @ fit.shares) / 2
    low, high = (np.minimum(shares, towards) - spread).clip(0), (np.maximum(shares, towards) + spread).clip(max=1)
    right = np.diag(flows) / np.maximum(flows.sum(axis=0), flows.sum(axis=1)).clip(1e-12)
    weak = (high - low > 2 * WEAK_SPREAD * shares) | (right < WEAK_ACCURACY) | ((fields < WEAK_FIELDS) & ~holds_other)

    # Where next to no unsampled land was found, it may widen a range, but is no reason to give.
    doubts[REASONS.index("unsampled land")] *= fit.shares[-1] >= NEXT_TO_NONE
    ranges = []
    for one, traded in enumerate(_traded(flows)):
        rival, reason = int(traded.argmax()) if traded.any() else None, REASONS[doubts[:, one].argmax()]
        if reason == "confusion" and fields[one] < 2 * WEAK_FIELDS and not holds_other[one]:
            reason = "few fields"
        elif reason == "confusion" and (rival is None or not fields[rival] or not fields[one]):
            reason = "unsampled land"
        area = float(mapped[one])
        bounds = min(float(low[one] * total), area), max(float(high[one] * total), area)
        ranges.append(AreaRange(area, *bounds, reason, rival, bool(weak[one])))
    return ranges


def _doubts(fit: RegionFit, matrix: np.ndarray, into: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The region's error matrix (mapped, true) and each doubt (reasons, classes), as shares and by the map's classes.

    `into` (the map's classes, the fit's) is 1 where one is part of the other.
    """
    shares, sampled = fit.shares, np.arange(len(matrix)) < len(matrix) - 1
    tested, estimated, holds_other = matrix.sum(axis=0), into @ shares, into[:, -1] > 0
    # Each class is given half a field right and half a field at random, so a few fields never make it faultless.
    rates = into @ (matrix + (np.outer(shares, sampled) + np.eye(len(matrix))) / 2) / (tested + (1 + sampled) / 2)
    flows = rates * shares @ into.T
    variance = (rates * (1 - rates) * shares**2 * sampled / (tested + 1)).sum(axis=1)
    variance += estimated * (1 - estimated) / max(2 * len(fit.held), 1)
    doubtful = into @ fit.doubtful
    # What the crops may lose, other land may gain.
    doubtful[holds_other] = doubtful[~holds_other].sum()
    doubts = [
        np.hypot(CHANCE_ERRORS * np.sqrt(variance.clip(0)), CONFUSED * _traded(flows).sum(axis=1)),
        DOUBTFUL * doubtful,
        FEW_FIELDS * into @ (shares * sampled / np.maximum(fit.fields, 1)),
        GAPPED * into @ fit.gapped,
    ]
    return flows, np.array(doubts)


def _traded(flows: np.ndarray) -> np.ndarray:
    return (flows + flows.T) * (1 - np.eye(len(flows)))


def near_chance(matrix: np.ndarray) -> bool:
    """Whether a `field_matrix` shows a model that is little better than chance.

    With one sampled class there is nothing to confuse, and that means losing over half of its fields to other land.
    """
    fields, true = matrix.sum(), matrix.sum(axis=0)
    right = np.trace(matrix) / fields
    if np.count_nonzero(true) < 2:
        return bool(right < 0.5)
    chance = matrix.sum(axis=1) @ true / fields**2
    error = np.sqrt(chance / (1 - chance) / fields)
    return bool((right - chance) / (1 - chance) < max(CHANCE_KAPPA, CHANCE_KAPPA_ERRORS * error))
