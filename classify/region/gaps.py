"""Copies of the samples that lack the periods which parts of the region lack.

A filled gap is unlike anything that a clear sample shows. The copies are computed here, from the samples' composites,
so an engine is asked once however many kinds of gap there are.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from classify.region.pixels import Pixels, SamplePixels
from features.local.evaluator import Evaluator
from features.recipe import Period, Recipe, Series, dated

# Gaps over less of the region than this are not worth reading the samples again for.
LEAST_GAPPED_SHARE = 0.01
# There are this many times more copies than the gaps' share of the region, and at most one for each sample pixel.
COPIES_BY_SHARE, MOST_COPIES = 4, 1_500
MOST_PATCH_PIXELS = 20_000
RAKING_ROUNDS, MOST_RAKING = 8, 20


@dataclass(frozen=True, eq=False)
class GapPlan:
    """Which `originals` are copied, and in which periods each copy is still `clear`.

    `halo` is how far away the pixels lie that a feature reads.
    """

    originals: SamplePixels
    clear: np.ndarray
    halo: int

    @property
    def places(self) -> np.ndarray:
        """(pixels, 2): where the composites must be read. Those of a sample at the grid's edge lie past it."""
        side = 2 * self.halo + 1
        offsets = np.indices((side, side)).reshape(2, -1).T - self.halo
        return (self.originals.places[:, None] + offsets).reshape(-1, 2)

    def copies(self, recipe: Recipe, composites: np.ndarray, clear: np.ndarray) -> SamplePixels:
        """The copies, from the recipe's `composites` (places, composites) and their `clear` periods, at `places`."""
        side = 2 * self.halo + 1
        clear = clear & self.clear.repeat(side**2, axis=0)
        observations = _Composites(recipe, composites, clear, (len(self.originals) * side, side))
        values = Evaluator(recipe, recipe.features).evaluate(observations)[:, self.halo :: side, self.halo].T
        copies = replace(self.originals, values=values, clear=self.clear, copied=np.ones(len(values), bool))
        return copies.rows(np.isfinite(values).all(axis=1))


def plan_gaps(recipe: Recipe, samples: SamplePixels, region: Pixels, seed: int) -> GapPlan | None:
    """Deal the gaps of region pixels to sample pixels at random, or None where the region has next to none.

    No label is read, and a copy stays in its field, so one plan serves every fold.
    """
    gapped = region.rows(region.order()).clear
    gapped = gapped[~gapped[:, region.clear.any(axis=0)].all(axis=1)]
    if not len(gapped) or (share := len(gapped) / len(region)) < LEAST_GAPPED_SHARE:
        return None
    rng, halo = np.random.default_rng(seed), recipe.halo(recipe.features)
    samples = samples.rows(samples.order())
    clear = samples.clear & gapped[rng.integers(len(gapped), size=len(samples))]
    useful = (clear != samples.clear).any(axis=1) & clear[:, : len(recipe.periods)].any(axis=1)
    most = min(round(COPIES_BY_SHARE * share * len(samples)), MOST_COPIES, MOST_PATCH_PIXELS // (2 * halo + 1) ** 2)
    # Small fields get their turn as often as large ones.
    _, field, sizes = np.unique(samples.groups, return_inverse=True, return_counts=True)
    order = np.argsort(rng.random(len(samples)) * sizes[field], kind="stable")
    chosen = np.sort(order[useful[order]][:most])
    return GapPlan(samples.rows(chosen), clear[chosen], halo) if len(chosen) else None


def gap_weights(samples: SamplePixels, region: Pixels) -> np.ndarray:
    """A weight for each sample row, with a mean of 1, under which each period is clear as often as in the region."""
    weights = np.ones(len(samples))
    for _ in range(RAKING_ROUNDS):
        for clear, wanted in zip(samples.clear.T, region.clear.mean(axis=0), strict=True):
            if clear.any() and not clear.all():
                now = weights[clear].sum() / weights.sum()
                weights *= np.where(clear, wanted / now, (1 - wanted) / (1 - now))
                weights = (weights / weights.mean()).clip(1 / MOST_RAKING, MOST_RAKING)
    return weights / weights.mean()


def unshared_gaps(samples: SamplePixels, region: Pixels) -> np.ndarray:
    """For each period, by how much the share of the region that lacks it passes that of the samples themselves."""
    return (samples.clear[~samples.copied].mean(axis=0) - region.clear.mean(axis=0)).clip(0)


class _Composites:
    """Patches of composites, stacked into one tall image, as the evaluator's `Observations`."""

    def __init__(self, recipe: Recipe, values: np.ndarray, clear: np.ndarray, shape: tuple[int, int]) -> None:
        self.shape = shape
        self._values = dict(zip((layer.name for layer in recipe.composites), values.T, strict=True))
        periods = ((series, period) for series in recipe.series for period in series.periods)
        self._clear = dict(zip(periods, clear.T, strict=True))

    def composite(self, series: Series, period: Period, into: Mapping[str, np.ndarray]) -> None:
        for band, values in into.items():
            values[:] = np.where(self._clear[series, period], self._values[dated(band, period)], np.nan)
