"""Evaluate a recipe as an `ee.Image`, with the values that `features.local.evaluator` gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import ee
import numpy as np
from odc.geo.geobox import GeoBox

from features.earthengine.composites import Composites, SceneComposites
from features.earthengine.granules import Granule
from features.earthengine.literals import BandStack, projection_of, stacked
from features.formula import evaluate, parse
from features.recipe import Composite, Formula, Neighbour, Recipe, Texture

_LARGEST = float(np.finfo(np.float32).max)
_TESTS = ("lt", "lte", "gt", "gte", "eq", "neq")
_SPELLED_OUT: dict[str, Callable[..., ee.Image]] = {
    # normalizedDifference would mask a pixel where either band is negative.
    "nd": lambda a, b: a.subtract(b).divide(a.add(b)),
    "and": lambda a, b: a.neq(0).And(b.neq(0)).toDouble(),
    "or": lambda a, b: a.neq(0).Or(b.neq(0)).toDouble(),
    "where": lambda test, a, b: b.where(test.neq(0), a),
}
# One neighbour in each direction of the co-occurrence matrix, as cells of a 3 × 3 kernel.
_DIRECTIONS = ((0, 0), (0, 1), (0, 2), (1, 0))


@dataclass(frozen=True)
class ImageOperators:
    """The formula language on one-band images. Every value is float64, and Earth Engine's x / 0 is 0 already."""

    layers: Mapping[str, ee.Image]

    def number(self, value: float) -> ee.Image:
        return ee.Image.constant(value).toDouble()

    def layer(self, name: str) -> ee.Image:
        return self.layers[name].toDouble()

    def apply(self, operator: str, arguments: list[ee.Image]) -> ee.Image:
        if operator in _SPELLED_OUT:
            return _SPELLED_OUT[operator](*arguments)
        result = getattr(ee.Image, operator)(*arguments)
        return result.toDouble() if operator in _TESTS else result


@dataclass(frozen=True, eq=False)
class Evaluator:
    """A recipe's layers as images made from `granules`. Nothing is sent until an image is asked for.

    Ask on `grid` to get the map's own values. Textures are held to its pixels whatever is asked, which fails for a
    coarse view of a wide area. With `pinned` off they follow the view's pixels: fit to look at, not to measure.
    """

    recipe: Recipe
    granules: Sequence[Granule]
    grid: GeoBox
    pinned: bool = True
    stored: Composites | None = None
    """What to read in place of the granules."""

    @property
    def composites(self) -> Composites:
        return self.stored or SceneComposites(self.granules)

    def image(self, names: Sequence[str]) -> ee.Image:
        """One float32 band for each name. A pixel is masked only if it is never clear and there is no fitted median."""
        return BandStack(self.bands(names))

    def bands(self, names: Sequence[str]) -> list[ee.Image]:
        """The bands of `image`, each by itself."""
        layers = self.layers(names)
        return [layers[name].rename(name) for name in names]

    def clear_days(self) -> ee.Image:
        """On how many days the main series saw each pixel."""
        days = stacked(self.composites.days(self.recipe.series[0]))
        return days.reduce(ee.Reducer.sum()).toUint16().rename("clear_days")

    def layers(self, names: Sequence[str]) -> dict[str, ee.Image]:
        """One-band float32 images of `names` and of all that they need. Other bands are not read."""
        steps = self.recipe.steps(names)
        wanted = {(step.series, step.band) for step in steps if isinstance(step, Composite)}
        filled = {
            series: self.composites.filled(series, bands)
            for series in self.recipe.series
            if (bands := [band for band in series.sensor.bands if (series, band) in wanted])
        }
        layers: dict[str, ee.Image] = {}
        for step in steps:
            match step:
                case Composite():
                    image = filled[step.series][step.period, step.band]
                    if step.name in self.recipe.medians:
                        image = image.unmask(self.recipe.medians[step.name], False)
                case Formula():
                    image = evaluate(parse(step.expression), ImageOperators(layers)).clamp(-_LARGEST, _LARGEST)
                case Texture():
                    image = _texture(self.on_grid(layers[step.grey].toUint8().rename("grey")), step)
                case Neighbour():
                    source = self.on_grid(layers[step.source])
                    image = source.translate(-step.right, -step.down, "pixels", projection_of(self.grid))
            layers[step.name] = image.toFloat()
        return layers

    def on_grid(self, image: ee.Image) -> ee.Image:
        return image.reproject(projection_of(self.grid)) if self.pinned else image


def _texture(grey: ee.Image, texture: Texture) -> ee.Image:
    if texture.statistic != "corr":
        return grey.glcmTexture(texture.radius).select(f"grey_{texture.statistic}")
    # What the service's own corr is where a direction's pairs are all alike is not known. For a symmetric matrix it
    # equals 1 - contrast / (2 var), and x / 0 = 0 then gives the 1 that the local engine has.
    total = ee.Image.constant(0).toDouble()
    for cell in _DIRECTIONS:
        weights = [[int((row, column) == cell) for column in range(3)] for row in range(3)]
        one_way = grey.glcmTexture(texture.radius, ee.Kernel.fixed(3, 3, weights, 1, 1)).toDouble()
        total = total.add(one_way.select("grey_contrast").divide(one_way.select("grey_var")))
    return total.divide(-2 * len(_DIRECTIONS)).add(1)
