"""Fit a recipe's constants to the region: the medians that fill gaps, grey levels, and the guides of smoothing."""

import numpy as np

from features.fitting import fit_recipe
from features.recipe import Recipe
from pipeline.engines.base import Imagery

PATCHES, PATCH_POINTS, PATCH_STEP = 16, 16, 4
FEWEST_PIXELS_TO_FIT = 100


def fit_constants(imagery: Imagery, recipe: Recipe, samples: tuple[np.ndarray, np.ndarray] | None = None) -> Recipe:
    """The recipe with constants from a lattice, so that they owe nothing to any sample or its label.

    Where the scenes cover little of the region, the rows and columns of `samples` show where, and are added.
    """
    names = [layer.name for layer in recipe.composites]
    rows, columns = lattice(imagery)
    values = imagery.sample(recipe, names, rows, columns).values
    left = np.flatnonzero((np.diff(rows) == 0) & (np.diff(columns) == 1))
    if samples and np.isfinite(values).sum(axis=0).min() < FEWEST_PIXELS_TO_FIT:
        values = np.vstack([values, imagery.sample(recipe, names, *samples).values])
    return fit_recipe(recipe, values, imagery.config.features.grey_levels, np.column_stack([left, left + 1]))


def lattice(imagery: Imagery) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns of pixels spread over the region, in a few patches so that few blocks are read."""
    shape = np.array(imagery.grid.shape.yx)[:, None]
    centres = _in_region(imagery, (np.indices((61, 59)).reshape(2, -1) + 0.5) / [[61], [59]] * shape)
    # Steps of the golden ratio along the rows never fall into line with the columns.
    chosen = (
        centres[:, (np.arange(1, PATCHES + 1) * 0.618034 % 1 * centres.shape[1]).astype(int)]
        if centres.size
        else centres
    )
    steps = (np.arange(PATCH_POINTS) - PATCH_POINTS // 2) * PATCH_STEP
    # Columns come in touching pairs, which show how much neighbours usually differ.
    offsets = np.array(np.meshgrid(steps, [*steps[::2], *steps[::2] + 1])).reshape(2, -1)
    pixels = np.unique((chosen[:, :, None] + offsets[:, None]).reshape(2, -1), axis=1)
    rows, columns = _in_region(imagery, pixels[:, ((pixels >= 0) & (pixels < shape)).all(axis=0)])
    return rows, columns


def _in_region(imagery: Imagery, pixels: np.ndarray) -> np.ndarray:
    pixels = pixels.astype(np.int64)
    return pixels[:, imagery.in_region(*pixels)]
