"""Satellite scenes as the input of rules, whose layers are the recipe's features."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from classify.rules.arrays import Patch
from classify.rules.compiler import compile_tree
from classify.rules.steps import Plan
from classify.rules.tree import RuleTree
from features.builder import build_recipe
from features.local.windows import Block
from features.recipe import Recipe, dated
from features.sensors import ROLES
from pipeline.engines.base import Imagery, RuleClassifier
from pipeline.engines.constants import fit_constants
from pipeline.engines.masks import Polygons, covered
from pipeline.engines.pictures import true_colour
from pipeline.maps.geodesy import pixel_size
from pipeline.maps.previews import preview_grid


class SceneLayers:
    """The layers of an engine's imagery, and a tree's `plan` on them."""

    def __init__(self, tree: RuleTree, imagery: Imagery) -> None:
        self.imagery, self.grid = imagery, imagery.grid
        recipe = build_recipe(imagery.schedule.series, imagery.config.features)
        self.features: Mapping[str, str] = _features_by_name(recipe)
        self.plan = compile_tree(tree, list(self.features), pixel_size(self.grid))
        self.recipe = fit_constants(imagery, recipe)
        self._region = Polygons.of(imagery.region)

    def read(self, window: Block, names: Sequence[str]) -> Patch:
        render, recipe, place = self.imagery.render, self.recipe, self.grid[window.slices]
        valid = covered(self._region, place)
        if valid.any():
            # With no median to fall back on, the key band is NaN just where no day was clear.
            key_band = dated(recipe.sensor.key_band, recipe.periods[0])
            valid &= np.isfinite(render(replace(recipe, medians={}), [key_band], place)[0])
        if not (names and valid.any()):
            return Patch({name: np.zeros(valid.shape, np.float32) for name in names}, valid)
        wanted = list(dict.fromkeys(self.features[name] for name in names))
        halo = recipe.halo(wanted)
        images = np.nan_to_num(render(recipe, wanted, place.pad(halo))[:, *Block(halo, halo, *valid.shape).slices])
        return Patch({name: images[wanted.index(self.features[name])] for name in names}, valid)

    def classifier(self, plan: Plan) -> RuleClassifier:
        return self.imagery.rule_classifier(plan, self)

    def true_colour(self, window: Block | None) -> np.ndarray:
        """uint8 (rows, columns, 3) of a window, or of everything on the preview grid."""
        return true_colour(self.imagery, self.recipe, self.grid[window.slices] if window else preview_grid(self.grid))


def _features_by_name(recipe: Recipe) -> dict[str, str]:
    """Each name that rules may use, and its feature. A band also goes by its role, and a lone period by no date."""
    names = {name: name for name in (*recipe.features, *recipe.layers)}
    for series in recipe.series:
        for period in series.periods:
            bands = {role: band for role in ROLES if (band := series.sensor.band_for(role))}
            names |= {dated(role, period): dated(band, period) for role, band in bands.items()}
    if len(recipe.periods) == 1:
        ending = dated("", recipe.periods[0])
        names = {name.removesuffix(ending): feature for name, feature in names.items()} | names
    return names
