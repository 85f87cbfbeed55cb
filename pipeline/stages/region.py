"""Read unlabelled pixels of the whole region, so that a model can be fitted to it and not only to the samples."""

from dataclasses import dataclass, replace

import numpy as np

from classify.region import (
    Pixels,
    RegionFit,
    SamplePixels,
    area_ranges,
    fit_to_region,
    own_columns,
    plan_gaps,
    spread_pixels,
    unshared_gaps,
)
from classify.region.pixels import REGION_PIXELS
from features.errors import InputError
from features.recipe import Recipe
from pipeline.engines.base import Imagery
from pipeline.model import Merge
from pipeline.results import LikelyArea, RegionFacts
from pipeline.stages.sampling import Extracted, pixel_indices
from pipeline.training import TrainingTable

# Under a mask, this many times more pixels are looked up in it, once, and those on cropland are thinned.
MASK_LOOKS = 16
NOTICEABLE_GAP = 0.05


@dataclass(frozen=True, eq=False)
class Region:
    """The region's `pixels` beside the `samples`, which are the rows of `table` and then copies of them with gaps.

    The classes of `table` end with other land, which no sample has.
    """

    recipe: Recipe
    table: TrainingTable
    samples: SamplePixels
    pixels: Pixels
    seed: int

    @classmethod
    def read(cls, imagery: Imagery, recipe: Recipe, extracted: Extracted) -> "Region":
        """Sample the land inside the boundary and the mask, and copy its gaps onto the samples."""
        table, seed, places = extracted.table, imagery.config.seed, _spread_over(imagery)
        read = imagery.sample(recipe, recipe.features, *places.T)
        usable = (read.clear_days > 0) & np.isfinite(read.values).all(axis=1)
        pixels, own = Pixels(read.values, places, read.clear).rows(usable), pixel_indices(extracted.pixels)
        not_copied = np.zeros(len(table.labels), bool)
        samples = SamplePixels(table.values, np.c_[own], extracted.clear, table.labels, table.groups, not_copied)
        if plan := plan_gaps(recipe, samples, pixels, seed):
            read = imagery.sample(recipe, [layer.name for layer in recipe.composites], *plan.places.T)
            samples = samples.joined(plan.copies(recipe, read.values, read.clear))
        other = Merge.other_class(table.classes, imagery.config.classes)
        classes = (*table.classes, f"{other} (unsampled)" if other in table.classes else other)
        return cls(recipe, replace(table, classes=classes), samples, pixels, seed)

    def fit(self, train: np.ndarray | None = None) -> tuple[TrainingTable, RegionFit]:
        """The fit from the table's rows `train`, or from all. The rows to train on begin with those, in their order."""
        samples, pixels, sampled = self.samples, self.pixels, self.table.classes[:-1]
        if train is not None:
            kept = np.isin(samples.groups, self.table.groups[train])
            samples, pixels = samples.rows(kept), pixels.without(samples.places[~kept])
        fit = fit_to_region(samples, pixels, len(sampled), self.seed, own_columns(self.recipe))
        if len(sampled) == 1 and not len(fit.other):
            raise InputError(
                f"samples: all are {sampled[0]}, and no land of the region could be told apart from them. Check "
                "--label, add more fields, or add samples of other land."
            )
        values, labels, groups = fit.training_rows(samples)
        return replace(self.table, values=values, labels=labels, groups=groups), fit

    def facts(self, fit: RegionFit, other_class: str, weights: tuple[float, ...] | None = None) -> RegionFacts:
        """What the summary says of a fit."""
        gaps = unshared_gaps(self.samples, self.pixels) if len(self.pixels) else ()
        return RegionFacts(
            pixels=len(self.pixels),
            other_class=other_class,
            other_share=round(fit.shares[-1], 4),
            unshared_gaps={
                period.label: round(gap, 4)
                for period, gap in zip(self.recipe.periods, gaps, strict=False)
                if gap >= NOTICEABLE_GAP
            },
            copies=self.samples.copied.sum(),
            weights=dict(zip(self.table.classes, weights or (), strict=False)),
        )


def _spread_over(imagery: Imagery) -> np.ndarray:
    """The rows and columns (pixels, 2) of an even spread of pixels on the land that is mapped."""
    count = REGION_PIXELS * (MASK_LOOKS if imagery.mask else 1)
    places = spread_pixels(imagery.grid.shape.yx, lambda some: imagery.in_region(*some.T), count)
    if imagery.mask:
        places = places[imagery.unmasked(*places.T)]
    return places[np.linspace(0, len(places) - 1, min(len(places), REGION_PIXELS)).astype(int)]


def likely_areas(fit: RegionFit, matrix: np.ndarray, merge: Merge, hectares: np.ndarray) -> dict[str, LikelyArea]:
    """How far the mapped `hectares` of each class may be off. `matrix` counts the assessment's errors by field."""
    names, into = merge.legend.names, np.array([*merge.codes, 0][: len(fit.shares)]) - 1
    return {
        name: LikelyArea(
            low_ha=round(one.low, 2),
            high_ha=round(one.high, 2),
            reason=one.reason,
            confused_with=None if one.confused_with is None else names[one.confused_with],
            weak=one.weak,
        )
        for name, one in zip(names, area_ranges(fit, matrix, hectares, into), strict=True)
    }
