"""A run's features, classes and samples as Earth Engine objects, and an interactive map of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ee
import pandas as pd

from features.earthengine import literals
from features.errors import InputError
from features.projection import transformer
from features.recipe import Recipe
from pipeline.engines.base import Imagery
from pipeline.engines.earthengine.engine import EarthEngineImagery
from pipeline.engines.earthengine.images import published
from pipeline.engines.pictures import clearest_period, colour_bands
from pipeline.maps.geodesy import LONLAT
from pipeline.maps.rasters import CLASS_MAP
from pipeline.model import Model

MOST_SAMPLES_DRAWN = 20_000
CLIENT_RETRIES = 5


def features_of(imagery: Imagery, recipe: Recipe, names: Sequence[str]) -> ee.Image:
    """A float32 band for each name."""
    assert isinstance(imagery, EarthEngineImagery)
    return _in_region(imagery, imagery.evaluator(recipe).image(names))


def _in_region(imagery: EarthEngineImagery, image: ee.Image) -> ee.Image:
    # The user's own calls have no retries but the client's, which ours replace.
    ee.data.setMaxRetries(CLIENT_RETRIES)
    bounded = image.updateMask(imagery.inside()).clip(literals.rectangle(imagery.grid))
    return bounded.setDefaultProjection(literals.projection_of(imagery.grid))


@dataclass(frozen=True, eq=False)
class RunImages:
    """The Earth Engine side of a `Run`, which describes each method."""

    imagery: EarthEngineImagery
    model: Model

    def projection(self) -> ee.Projection:
        return literals.projection_of(self.imagery.grid)

    def classified(self, exact: bool = True) -> ee.Image:
        return _in_region(self.imagery, published(self.imagery.images(self.model, exact).rasters()[CLASS_MAP.name]))

    def probabilities(self) -> ee.Image:
        chances = self.imagery.images(self.model).post_processed(self.model.postprocessing)[1]
        named = chances.rename(list(self.model.trained.table.classes))
        return _in_region(self.imagery, named.updateMask(self.classified().mask()))

    def points(self, samples: pd.DataFrame) -> ee.FeatureCollection:
        if "x" not in samples:
            raise InputError("A prediction has no samples of its own. Open the run that its model comes from.")
        codes = dict(zip(self.model.trained.table.classes, self.model.merge.codes, strict=True))
        drawn = samples[["x", "y"]].assign(code=samples["class"].map(codes))[:: -(-len(samples) // MOST_SAMPLES_DRAWN)]
        return literals.points(drawn.to_numpy().tolist(), ["code"], self.imagery.grid)

    def show(self, samples: pd.DataFrame) -> Any:
        try:
            import geemap
        except ImportError:
            raise InputError("The interactive map needs geemap. Install cropmap[notebook].") from None
        recipe, legend, grid = self.model.recipe, self.model.merge.legend, self.imagery.grid
        view, bands = geemap.Map(ee_initialize=False), list(dict.fromkeys(colour_bands(self.imagery)))
        stretch = {"min": -20, "max": 0} if recipe.sensor.radar else {"min": 0.02, "max": 0.3, "gamma": 1.3}
        view.add_layer(
            features_of(self.imagery, recipe, bands), stretch, f"Imagery {clearest_period(self.imagery.schedule)}"
        )
        colours = {"min": 1, "max": max(len(legend.names), 2), "palette": list(legend.colours)}
        if recipe.halo(self.model.features) or self.model.postprocessing.halo:
            view.add_layer(self.classified(exact=False), colours, "Classes (quick look)")
            view.add_layer(self.classified(), colours, "Classes (exact, when zoomed in)", shown=False)
        else:
            view.add_layer(self.classified(), colours, "Classes")
        if "x" in samples:
            points = self.points(samples)
            dots = [
                points.filter(ee.Filter.eq("code", code)).style(color="black", fillColor=colour, width=1, pointSize=4)
                for code, colour in enumerate(legend.colours, 1)
            ]
            view.add_layer(ee.ImageCollection(dots).mosaic(), {}, "Samples")
        view.add_legend(keys=list(legend.names), colors=list(legend.colours))
        west, south, east, north = transformer(grid.crs, LONLAT).transform_bounds(*grid.boundingbox)
        view.center = (south + north) / 2, (west + east) / 2
        view.zoom = max(1, 18 - int(max(grid.shape) * grid.transform.a / 300).bit_length())
        return view
