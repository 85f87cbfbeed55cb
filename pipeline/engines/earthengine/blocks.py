"""Block classifiers whose rasters are Earth Engine images. A block is fetched, where others would compute it."""

from collections.abc import Callable, Mapping

import ee
import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from classify.rules.earthengine import RuleImages
from classify.rules.steps import Plan
from features.earthengine import literals
from features.earthengine.client import Client
from features.earthengine.evaluator import Evaluator
from features.earthengine.reading import read_bands, read_window
from features.local.windows import Block, blocks_of
from pipeline.engines.base import BlockClassifier, Rasters, RuleClassifier
from pipeline.maps.legend import OUTSIDE, UNOBSERVED
from pipeline.maps.rasters import CLASS_MAP, RASTERS

Images = dict[str, ee.Image]
"""uint8 images with no masked pixel, by the name of each `RasterOutput`."""


class ServerBlocks(BlockClassifier):
    """Images on the grid of `evaluator`. `rough` gives cheaper ones, where there are any, for a preview."""

    def __init__(
        self,
        client: Client,
        region: shapely.Geometry,
        evaluator: Evaluator,
        images: Images,
        rough: Callable[[], Images] | None = None,
    ) -> None:
        self.client, self.region, self.evaluator, self.images, self.rough = client, region, evaluator, images, rough
        self.grid, self.rasters = evaluator.grid, tuple(RASTERS[name] for name in images)
        self.blocks, self.threads = blocks_of(self.grid, client.settings.tile_size), client.settings.concurrency

    def touches(self, window: GeoBox) -> bool:
        """Whether any of the region lies in the window."""
        return self.region.intersects(window.extent.geom)

    def read(self, images: Images, window: GeoBox, side: int) -> Rasters:
        """The images on a window, fetched in pieces of `side` pixels."""
        stack = ee.Image.cat(list(images.values()))
        return dict(zip(images, read_bands(self.client, stack, list(images), window, side, np.uint8), strict=True))

    def __call__(self, block: Block) -> Rasters:
        if self.touches(window := self.grid[block.slices]):
            return self.read(self.images, window, self.client.settings.tile_size)
        return {name: np.full(window.shape.yx, OUTSIDE, np.uint8) for name in self.images}


class ServerRuleBlocks(ServerBlocks, RuleClassifier):
    """A plan at work on Earth Engine. `layers` are its inputs, and `inside` is 1 in the region and 0 outside."""

    def __init__(
        self,
        client: Client,
        region: shapely.Geometry,
        plan: Plan,
        layers: Mapping[str, ee.Image],
        evaluator: Evaluator,
        inside: ee.Image,
    ) -> None:
        valid = inside.And(evaluator.clear_days().gt(0))
        self.plan, self._rules = plan, RuleImages(plan, layers, valid, literals.projection_of(evaluator.grid))
        codes = self._rules.codes().where(inside.And(valid.Not()), UNOBSERVED)
        super().__init__(client, region, evaluator, {CLASS_MAP.name: codes.rename(CLASS_MAP.name)})

    def layers(self, block: Block) -> dict[str, np.ndarray]:
        if not (names := list(self.plan.layers)):
            return {}
        image = ee.Image.cat([self._rules.layer(name) for name in names])
        return dict(zip(names, read_window(self.client, image, len(names), self.grid[block.slices]), strict=True))
