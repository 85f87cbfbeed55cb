"""Images small enough for a page: their grid, and the sets of them that the reports take."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from odc.geo.geobox import GeoBox

from features.local.windows import Block
from features.recipe import Period

PREVIEW_SIDE = 2000


@dataclass(frozen=True, eq=False)
class CloseUps:
    """One small window: uint8 RGB, and map codes by "selector/classifier", where "none" is no selector."""

    window: GeoBox
    true_colour: np.ndarray
    maps: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Pictures:
    """The images of a run, on `grid`: uint8 RGB (rows, columns, 3), and each `RasterOutput` by name."""

    grid: GeoBox
    true_colour: np.ndarray
    period: Period
    rasters: dict[str, np.ndarray]
    region: shapely.Geometry | None = None
    zones: dict[str, shapely.Geometry] = field(default_factory=dict)
    """Outlines by name. These, `region` and the samples' x and y are in the grid's CRS."""
    samples: pd.DataFrame | None = None
    close_ups: CloseUps | None = None


@dataclass(frozen=True, eq=False)
class RulePictures:
    """The images of a rule tree's map: uint8 RGB and codes on the preview grid, then every pixel of `window`."""

    true_colour: np.ndarray
    codes: np.ndarray
    window: Block
    close_true_colour: np.ndarray
    close_codes: np.ndarray
    close_reference: np.ndarray | None
    close_layers: dict[str, np.ndarray]


def preview_step(grid: GeoBox) -> int:
    """How many of the grid's pixels one of its preview's spans."""
    return math.ceil(max(grid.shape) / PREVIEW_SIDE)


def preview_grid(grid: GeoBox) -> GeoBox:
    """The grid with pixels a whole number of times wider, so that it fits a page."""
    step = preview_step(grid)
    shape = math.ceil(grid.height / step), math.ceil(grid.width / step)
    return GeoBox(shape, grid.transform @ Affine.scale(step), grid.crs)


def thin_into(preview: np.ndarray, image: np.ndarray, block: Block, step: int) -> None:
    """Copy the pixels that lie under the centres of the preview's, which are `step` times as wide."""
    down, right = (step // 2 - block.row) % step, (step // 2 - block.column) % step
    thinned = image[down::step, right::step]
    top, left = (block.row + down) // step, (block.column + right) // step
    preview[top : top + thinned.shape[0], left : left + thinned.shape[1]] = thinned
