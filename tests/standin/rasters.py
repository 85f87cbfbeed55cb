"""Stored pixels, read on first use, as bands."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import rasterio
import shapely

from .geometry import Geometry
from .model import Band, Node, Source
from .pixeltypes import NAMED
from .projection import Grid, Projection, cell, crs_name


@dataclass(frozen=True, eq=False)
class Layer:
    """One band's pixels. `load()` gives (values, valid), each of shape (height, width). `valid` may be weights."""

    grid: Grid
    dtype: str
    load: object

    @classmethod
    def of_array(cls, values, projection, valid=True):
        stored = values, np.broadcast_to(valid, values.shape)
        return cls(Grid(projection, *values.shape[::-1]), values.dtype.name, lambda: stored)

    def then(self, function, dtype=None):
        """A layer of `function(values, valid)` on the same grid."""
        return Layer(self.grid, dtype or self.dtype, cache(lambda: function(*self.load())))

    def without(self, nodata):
        return self.then(lambda values, valid: (values, valid & (values != nodata)))

    def whole(self):
        """Every pixel is data, whatever the file says."""
        return self.then(lambda values, _: (values, np.ones(values.shape, bool)))

    def filled(self, value, dtype, valid=True):
        shape = self.grid.height, self.grid.width
        return Layer.of_array(np.broadcast_to(np.array(value, dtype), shape), self.grid.projection, valid)

    def footprint(self):
        projection, box = self.grid.projection, shapely.box(0, 0, self.grid.width, self.grid.height)
        return Geometry(shapely.transform(box, projection.to_crs, interleaved=False), projection.crs)

    def at(self, pixels):
        grid = self.grid

        def locate():
            cols, rows = map(cell, pixels.centres(grid.projection))
            inside = (cols >= 0) & (cols < grid.width) & (rows >= 0) & (rows < grid.height)
            return (rows * grid.width + cols) * inside, inside

        positions, inside = pixels.remember(grid, locate)
        # Flattening would copy an array that is broadcast.
        values, valid = (
            each.take(positions) if each.flags.c_contiguous else each.flat[positions] for each in self.load()
        )
        mask = valid * inside
        return np.where(mask, values, 0).astype(NAMED[self.dtype].dtype, copy=False), mask


def stored_bands(layers, scenes=1, key=None):
    """The bands of one stored image, from {name: layer}. Reading it counts as so many `scenes` of the catalogue."""
    grid, footprint = (first := next(iter(layers.values()))).grid, first.footprint()
    source = Source(key or object(), grid, footprint, scenes)
    return [
        Band(name, NAMED[layer.dtype], Node(layer.at, source=source), layer.grid.projection)
        for name, layer in layers.items()
    ]


def open_layers(path):
    """A file's layers by band description (b1, b2, … where there is none), and its tags."""

    def read(index):
        with rasterio.open(path) as raster:
            values = raster.read(index, masked=True)
        return values.data, ~np.ma.getmaskarray(values) & np.isfinite(values.data)

    with rasterio.open(path) as raster:
        grid = Grid(Projection(crs_name(raster.crs or "EPSG:4326"), raster.transform[:6]), raster.width, raster.height)
        return {
            name or f"b{index}": Layer(grid, dtype, cache(lambda index=index: read(index)))
            for index, name, dtype in zip(raster.indexes, raster.descriptions, raster.dtypes, strict=True)
        }, raster.tags()


def first_layer(path):
    return next(iter(open_layers(path)[0].values()))
