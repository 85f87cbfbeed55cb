"""Which pixels of a window lie inside the region, and which are cropland."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
import rasterio
import shapely
from odc.geo.geobox import GeoBox
from rasterio.errors import RasterioError
from rasterio.features import rasterize

from features.errors import InputError
from features.local.windows import LARGEST_BLOCK, blocks_of
from features.scenes.files import raster_files
from features.scenes.pixels import FileBand
from features.scenes.placement import place
from features.scenes.scene import Source
from pipeline.cache import key_of
from pipeline.inputs.geometry import reproject
from pipeline.inputs.layers import read_layer
from pipeline.maps.geodesy import LONLAT
from pipeline.runfolder import file_hash

RASTER_SUFFIXES = (".tif", ".tiff", ".img", ".jp2")


class Mask(Protocol):
    """Some part of the land."""

    def covers(self, window: GeoBox) -> np.ndarray:
        """Which pixels of the window lie in it."""


def covered(mask: Mask | None, window: GeoBox) -> np.ndarray:
    """Which pixels of the window lie in a mask, where None is all land."""
    return mask.covers(window) if mask else np.ones(window.shape.yx, bool)


@dataclass(frozen=True, eq=False)
class Polygons:
    """Polygons in the grid's CRS. A pixel is inside if its centre is."""

    shapes: np.ndarray

    @classmethod
    def of(cls, region: shapely.Geometry | None) -> "Polygons | None":
        """One outline, where there is one."""
        return None if region is None else cls(np.array([region]))

    @property
    def key(self) -> str:
        """A hash of the shapes themselves, whatever files they were read from."""
        return key_of(np.frombuffer(b"".join(shapely.to_wkb(self.shapes)), np.uint8))

    @cached_property
    def _index(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)

    def covers(self, window: GeoBox) -> np.ndarray:
        margin = 2 * abs(window.transform.a)
        bounds = window.boundingbox.buffered(margin, margin)
        near = shapely.clip_by_rect(self.shapes[self._index.query(shapely.box(*bounds))], *bounds)
        near = near[shapely.area(near) > 0]
        if len(near) == 0:
            return np.zeros(window.shape.yx, bool)
        return rasterize(near, window.shape.yx, transform=window.transform, dtype="uint8").view(bool)


@dataclass(frozen=True)
class RasterMask:
    """A raster whose `values` are cropland."""

    source: Source
    values: tuple[float, ...]
    key: str = ""
    """A hash of the values and of every file that it is read from."""

    def covers(self, window: GeoBox) -> np.ndarray:
        band = FileBand(self.source, None, 1, (1,))
        return band.read(place(window, band.header.grid), window.shape.yx, lambda v: np.isin(v, self.values), False)


def outline_on(grid: GeoBox, boundary: shapely.Geometry) -> shapely.Geometry:
    """A boundary in longitude and latitude, in the grid's CRS."""
    return shapely.make_valid(reproject(np.array([boundary]), LONLAT, grid.crs))[0]


def read_mask(path: Path, values: tuple[int, ...], grid: GeoBox) -> Polygons | RasterMask:
    """The cropland in a file of polygons or a raster. One that leaves none of the grid is refused."""
    if not path.exists():
        raise InputError(f"mask: {path} does not exist. Name a file of polygons or a raster.")
    if path.suffix.lower() in RASTER_SUFFIXES:
        cropland = _cropland_values(path, values)
        mask = RasterMask(Source.local(path), cropland, key_of(cropland, list(map(file_hash, raster_files(path)))))
        if not any(mask.covers(grid[block.slices]).any() for block in blocks_of(grid, LARGEST_BLOCK)):
            raise InputError(
                f"mask: no pixel of {path} in the region is {' or '.join(f'{value:g}' for value in mask.values)}, so "
                "the map would be empty. Check that it is of this place, its CRS, and map.mask_values."
            )
        return mask
    shapes = read_layer(path).to_crs(str(grid.crs)).geometry.to_numpy()
    shapes = shapes[shapely.get_dimensions(shapes) == 2]
    if not shapely.intersects(shapes, grid.extent.geom).any():
        raise InputError(f"mask: no polygon of {path} touches the region. Check that it is of this place, and its CRS.")
    return Polygons(shapes)


def _cropland_values(path: Path, stated: tuple[int, ...]) -> tuple[float, ...]:
    """The stated values, or else the one value besides 0 and no-data."""
    try:
        with rasterio.open(path) as raster:
            if raster.crs is None:
                raise InputError(f"mask: {path} has no coordinate system. Save it with one.")
            if stated:
                return stated
            present: set[float] = set()
            for _, window in raster.block_windows(1):
                values = raster.read(1, window=window, masked=True).compressed()
                present.update(np.unique(values[(values != 0) & np.isfinite(values)]).tolist())
                if len(present) > 1:
                    break
    except RasterioError:
        raise InputError(f"mask: {path} cannot be read as a raster. Copy or download it again.") from None
    if len(present) != 1:
        found = (
            f"several values, such as {' and '.join(f'{v:g}' for v in sorted(present)[:2])}" if present else "only 0"
        )
        raise InputError(f"mask: {path} holds {found}. Say which are cropland, as in --set map.mask_values=40.")
    return tuple(present)
