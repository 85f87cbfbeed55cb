"""What a job is expected to cost on Earth Engine. It is an estimate, from Google's benchmarks of a Sentinel-2 median.

The rates are those of https://developers.google.com/earth-engine/guides/computation_benchmarks, over three regions.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from features.acquisitions import Schedule
from features.earthengine.failures import TILE_SIDE
from features.local.windows import blocks_of

FREE_HOURS_A_MONTH = 150
# How often a pixel is seen in 0, 3, 6 and 12 months, at one pass in five days.
LOOKS = (0, 18, 36, 73)
# The least and the most EECU-hours at each of those.
HOURS_A_MILLION_PIXELS = ((0, 0.09, 0.13, 0.25), (0, 0.10, 0.29, 0.38))
HOURS_A_THOUSAND_POINTS = ((0, 0.55, 0.9, 1.9), (0, 1.3, 1.9, 3.5))


@dataclass(frozen=True)
class Cost:
    """The price of reading a region's scenes, in which each of `pixels` is seen `looks` times on average.

    Hours are EECU-hours, as the least and the most to expect.
    """

    pixels: int
    looks: float
    stored_bytes: float | None
    """The size of the composites that a run stores, or None if it stores none."""

    @classmethod
    def of(cls, outline: shapely.Geometry, grid: GeoBox, schedule: Schedule, stored_bytes: float | None) -> "Cost":
        """The cost of the tiles that an outline touches."""
        tiles = blocks_of(grid, TILE_SIDE)
        touched = shapely.intersects(outline, [shapely.box(*grid[tile.slices].boundingbox) for tile in tiles])
        pixels = sum(tile.height * tile.width for tile, counts in zip(tiles, touched, strict=True) if counts)
        return cls(pixels, sum(scene.covered for scene in schedule.used), stored_bytes)

    def _rate(self, table: tuple[tuple[float, ...], ...]) -> np.ndarray:
        return np.array([np.interp(self.looks, LOOKS, row) for row in table]) * max(self.looks / LOOKS[-1], 1)

    @property
    def one_pass(self) -> np.ndarray:
        """The hours for computing every pixel once."""
        return self._rate(HOURS_A_MILLION_PIXELS) * self.pixels / 1e6

    def of_points(self, points: int) -> np.ndarray:
        """The hours for reading the scenes at scattered points, which never cost more than all the tiles."""
        return np.minimum(self._rate(HOURS_A_THOUSAND_POINTS) * points / 1e3, self.one_pass)

    def of_run(self, samples: int, region_pixels: int) -> np.ndarray:
        """The hours for a run with so many samples, and so many pixels for the fit to the region."""
        if self.stored_bytes is not None:
            return self.one_pass
        # Without stored composites, the samples are read for the table, for their gaps, and in about two more rounds
        # of folds. The region's pixels are read for the fit, and for the weights.
        return self.one_pass + 4 * self.of_points(samples) + 2 * self.of_points(region_pixels)
