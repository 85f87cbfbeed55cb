"""Block classifiers whose rasters are Earth Engine images. A block is fetched, where others would compute it."""

from collections.abc import Callable, Mapping

import ee
import numpy as np
import shapely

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
    """Images on the grid of `evaluator`. `needs` is called before they are computed, to make what they read.

    On the way, an image may be `bands` wide and reach `halo` pixels past a tile.
    """

    def __init__(
        self,
        client: Client,
        region: shapely.Geometry,
        evaluator: Evaluator,
        images: Images,
        bands: int = 0,
        halo: int = 0,
        needs: Callable[[], object] = tuple,
    ) -> None:
        self.client, self.region, self.evaluator, self.images = client, region, evaluator, images
        self.bands, self.halo, self.needs = bands, halo, needs
        self.grid, self.rasters = evaluator.grid, tuple(RASTERS[name] for name in images)
        self.blocks, self.threads = blocks_of(self.grid, client.settings.tile_size), client.settings.concurrency

    def __call__(self, block: Block) -> Rasters:
        window, names = self.grid[block.slices], list(self.images)
        if not self.region.intersects(window.extent.geom):
            return {name: np.full(window.shape.yx, OUTSIDE, np.uint8) for name in names}
        self.needs()
        stack, side = ee.Image.cat(list(self.images.values())), self.client.settings.tile_size
        return dict(zip(names, read_bands(self.client, stack, names, window, side, np.uint8), strict=True))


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
