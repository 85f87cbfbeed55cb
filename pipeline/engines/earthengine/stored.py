"""The season's composites as a scratch asset. The scenes are read once, and sampling, folds and the map read this."""

import math
from dataclasses import dataclass
from functools import cached_property

import ee
import shapely
from odc.geo.geobox import GeoBox

from classify.postprocessing import STRENGTHS, PostProcessing
from features.earthengine import literals
from features.earthengine.composites import SceneComposites, StoredComposites, stored_bands
from features.recipe import Series
from pipeline.config.schema import Config
from pipeline.engines.earthengine.chain import Chain, Order, tile_side_for
from pipeline.engines.earthengine.cropland import Cropland
from pipeline.engines.earthengine.ledger import COMPOSITES

# A project has room for 250 GB of assets unless it has asked for more.
MOST_STORED_BYTES = 150e9
OUTLINE_TOLERANCE = 4
_CROPLAND = "cropland"


def reach_of(config: Config) -> int:
    """How many pixels away a value can lie that decides a pixel of the map."""
    strength = config.map.smoothing if isinstance(config.map.smoothing, int) else max(STRENGTHS)
    texture = config.features.texture_radius if config.features.textures else 0
    return texture + PostProcessing(strength, config.map.minimum_pixels).halo


def outline_around(region: shapely.Geometry, grid: GeoBox, reach: int) -> shapely.Geometry:
    """A simple outline of all the pixels within `reach` of a region. An export skips the tiles outside it."""
    # Windows are square, and so reach furthest along their diagonals.
    pixels = OUTLINE_TOLERANCE + math.sqrt(2) * (reach + 2)
    return region.simplify(OUTLINE_TOLERANCE * grid.transform.a).buffer(1.1 * pixels * grid.transform.a, quad_segs=2)


def stored_bytes(config: Config, region: shapely.Geometry, grid: GeoBox, series: tuple[Series, ...]) -> float | None:
    """The size before compression of the composites that a run stores, or None if it stores none.

    In a region too large for that, the samples lie in few of its tiles.
    """
    size = 4 * region.area / grid.transform.a**2 * sum(len(one.periods) * (len(one.sensor.bands) + 1) for one in series)
    return size if config.earthengine.composites != "none" and size <= MOST_STORED_BYTES else None


@dataclass(frozen=True, eq=False)
class StoredSeason:
    """A region's composites and its mask, in an asset that is made when something first needs it."""

    chain: Chain
    scenes: SceneComposites
    series: tuple[Series, ...]
    grid: GeoBox
    region: shapely.Geometry
    reach: int
    mask: Cropland | None

    @cached_property
    def order(self) -> Order:
        bands = stored_bands(self.scenes, self.series)
        bands += [self.mask.image.toFloat().rename(_CROPLAND)] if self.mask else []
        outline = literals.outline(outline_around(self.region, self.grid, self.reach), self.grid)
        return self.chain.scratch_order(
            COMPOSITES,
            literals.stacked(bands).clip(outline),
            grid=self.grid.pad(self.reach + 1),
            tile_side=tile_side_for(len(bands), 1),
            versions=(self.mask.version if self.mask else None,),
        )

    @cached_property
    def composites(self) -> StoredComposites:
        return StoredComposites(ee.Image(self.chain.asset_of(self.order)))

    @property
    def cropland(self) -> ee.Image:
        return self.composites.image.select(_CROPLAND).unmask(0, False).gt(0)

    def obtain(self) -> None:
        """See that the asset is there."""
        self.chain.obtain(self.order)
