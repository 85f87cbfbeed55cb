"""Fit a recipe's constants to sampled pixels. Each becomes a formula, which is saved with the model."""

from dataclasses import replace

import numpy as np

from features.builder import GREY, GUIDE
from features.errors import InputError
from features.formula import sum_of
from features.recipe import Formula, Recipe, dated

GREY_RANGE_PERCENTILES = (1, 99)
GUIDES = 6
# Guides are scaled so that neighbours this many times further apart than usual are 1 apart.
EDGE_CONTRAST = 2.0
# Sentinel-2's sharpest bands.
GUIDE_ROLES = ("blue", "green", "red", "nir")


def fit_recipe(
    recipe: Recipe, composites: np.ndarray, grey_levels: int, neighbours: np.ndarray | None = None
) -> Recipe:
    """The recipe with its medians, grey levels and guides fitted to sampled pixels.

    `composites` is (pixels, layers), NaN where never clear. Guides need `neighbours`: touching pairs.
    """
    columns = {layer.name: composites[:, i].astype(np.float64) for i, layer in enumerate(recipe.composites)}
    medians = {}
    for name, values in columns.items():
        if np.isnan(values).all():
            raise InputError(f"{name} has no clear value anywhere in the region. Check the imagery for that band.")
        medians[name] = float(np.float32(np.nanmedian(values)))

    def pixels(names: list[str]) -> np.ndarray:
        return np.column_stack([np.nan_to_num(columns[name], nan=medians[name]) for name in names])

    greys = []
    for period in recipe.periods if recipe.textures else ():
        names = [dated(band, period) for band in recipe.sensor.bands]
        greys.append(Formula(dated(GREY, period), _grey_expression(names, pixels(names), grey_levels)))
    sharp = [band for role in GUIDE_ROLES if (band := recipe.sensor.band_for(role))] or recipe.sensor.bands
    names = [dated(band, period) for period in recipe.periods for band in sharp]
    guides = [] if neighbours is None else _guides(names, pixels(names), neighbours)
    return replace(
        recipe, formulas=(*recipe.formulas, *greys, *guides), guides=tuple(g.name for g in guides), medians=medians
    )


def _principal_axes(pixels: np.ndarray) -> np.ndarray:
    """The principal axes of some pixels.

    Rows, the widest first. The sign of each is arbitrary, so it is chosen to make brighter ground higher.
    """
    centred = pixels - pixels.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors.T[::-1]
    return axes * np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)


def _weighted_sum(weights: np.ndarray, names: list[str]) -> str:
    # Seven digits hide the last-bit differences between one machine's linear algebra and another's.
    return sum_of([f"{weight:.7g} * {name}" for weight, name in zip(weights, names, strict=True)])


def _grey_expression(names: list[str], pixels: np.ndarray, levels: int) -> str:
    """The first principal component, cut into equal steps."""
    axis = _principal_axes(pixels)[0]
    low, high = np.percentile(pixels @ axis, GREY_RANGE_PERCENTILES)
    scale = levels / (high - low) if high > low else 0.0
    return f"clamp(floor({_weighted_sum(axis * scale, names)} - {low * scale:.7g}), 0, {levels - 1})"


def _guides(names: list[str], pixels: np.ndarray, neighbours: np.ndarray) -> list[Formula]:
    """The season's first principal components, in which a field's edge shows if it does on any date."""
    spread = np.where(np.ptp(pixels, axis=0) > 0, pixels.std(axis=0), 1.0)
    axes = _principal_axes(pixels / spread)[:GUIDES] / spread
    gaps = np.linalg.norm((pixels[neighbours[:, 0]] - pixels[neighbours[:, 1]]) @ axes.T, axis=1)
    usual = np.median(gaps[gaps > 0]) if gaps.any() else 1e-3
    return [
        Formula(f"{GUIDE}{number}", _weighted_sum(axis / (EDGE_CONTRAST * usual), names))
        for number, axis in enumerate(axes, 1)
    ]
