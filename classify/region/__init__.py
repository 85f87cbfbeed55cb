"""Fit a model to the region, and not only to its samples, from a few thousand unlabelled pixels.

1. `spread_pixels` says which pixels to read, and `plan_gaps` copies their gaps onto the samples. Both are done once.
2. `fit_to_region` finds the land that nobody sampled and the classes' shares, once for each fold and once for the map.
   Its `training_rows` train any classifier, and its `weights` bring that classifier's map to the shares.
3. `area_ranges` and `near_chance` say how far the result can be trusted.
"""

from classify.region.fit import RegionFit, fit_to_region
from classify.region.gaps import GapPlan, plan_gaps, unshared_gaps
from classify.region.pixels import Pixels, SamplePixels, own_columns, spread_pixels
from classify.region.ranges import AreaRange, area_ranges, field_matrix, near_chance
from classify.region.weights import repeated_rows

__all__ = [
    "AreaRange",
    "GapPlan",
    "Pixels",
    "RegionFit",
    "SamplePixels",
    "area_ranges",
    "field_matrix",
    "fit_to_region",
    "near_chance",
    "own_columns",
    "plan_gaps",
    "repeated_rows",
    "spread_pixels",
    "unshared_gaps",
]
