"""Reading one window of one scene."""

from collections.abc import Callable
from functools import partial

import numpy as np
import shapely
from odc.geo.geobox import GeoBox
from rasterio.features import rasterize

from features.errors import InputError
from features.grid import pixel_metres
from features.scenes import clouds
from features.scenes.files import header
from features.scenes.pixels import FileBand
from features.scenes.placement import Lattice, Scatter, place, place_points
from features.scenes.scene import ALPHA, Mask, Scene, StoredBand

# Overviews blend pixels, so only previews use them: windows at least this many times coarser than the scene.
PREVIEW_FACTOR = 3.5


class _Pixels:
    """A whole window or the (rows, columns) `points` of it, with what has been worked out for them so far."""

    def __init__(self, geobox: GeoBox, points: tuple[np.ndarray, np.ndarray] | None = None) -> None:
        self.geobox, self.points = geobox, points
        self.shape = np.broadcast(*points).shape if points else (geobox.height, geobox.width)
        self.gathered: dict[tuple, np.ndarray] = {}
        self._placed: list[tuple[GeoBox, Lattice | Scatter]] = []

    def on(self, file: GeoBox) -> Lattice | Scatter:
        where = next((where for grid, where in self._placed if grid is file or grid == file), None)
        if where is None:
            where = place_points(self.geobox, file, *self.points) if self.points else place(self.geobox, file)
            self._placed.append((file, where))
        return where


def physical(layer: StoredBand, stored: np.ndarray) -> np.ndarray:
    """A layer's stored values as float32 reflectance or dB, with NaN where there is no data."""
    values = layer.scaling.apply(stored)
    if not stored.size:
        return values
    low, high = stored.min(), stored.max()
    for missing in {*layer.nodata, header(layer.source).nodata[layer.index - 1]}:
        if missing is not None and not (missing < low or missing > high or np.isnan(missing)):
            np.copyto(values, np.nan, where=stored == stored.dtype.type(missing))
    if stored.dtype.kind == "f" and not -1e30 < low <= high < 1e30:
        values[~(np.abs(stored) < 1e30)] = np.nan
    return values


class SceneReader:
    """The pixels of `scene` on `geobox`, by nearest neighbour. It is cheap to make, and belongs to one thread.

    The geobox may overhang the scene, be coarser, or be in another CRS. A pixel's value does not depend on the
    window around it. Each call returns a new array, which the caller may change.
    """

    def __init__(self, scene: Scene, geobox: GeoBox) -> None:
        self.scene = scene
        self.geobox = geobox
        self._layers = dict(scene.layers)
        self._window = _Pixels(geobox)
        self._picked = self._window
        self._metres = pixel_metres(geobox)
        self._is_preview = self._metres >= PREVIEW_FACTOR * pixel_metres(scene.grid)

    def band(self, name: str) -> np.ndarray:
        """Reflectance in 0–1, or dB for radar, as float32 (rows, columns). NaN at no-data and outside the scene."""
        return self._band(name, self._window)

    def cloudy(self) -> np.ndarray:
        """True (rows, columns) at cloud, shadow and snow, and where the scene's mask says that a pixel is unusable."""
        return self._cloudy(self._window)

    def band_at(self, name: str, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """`band(name)[rows, cols]`, decoding only the blocks that hold those pixels."""
        return self._band(name, self._pick(rows, cols))

    def cloudy_at(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """`cloudy()[rows, cols]`, decoding only the blocks that hold those pixels."""
        return self._cloudy(self._pick(rows, cols))

    def _pick(self, rows: np.ndarray, cols: np.ndarray) -> _Pixels:
        last = self._picked.points
        if not (last and np.array_equal(last[0], rows) and np.array_equal(last[1], cols)):
            self._picked = _Pixels(self.geobox, (np.array(rows), np.array(cols)))
        return self._picked

    def _band(self, name: str, pixels: _Pixels) -> np.ndarray:
        if name not in self._layers:
            raise InputError(f"The scene {self.scene.id} has no band {name}. It has {', '.join(self._layers)}.")
        layer = self._layers[name]
        values = self._read(layer, pixels, partial(physical, layer), np.nan)
        for mask in self.scene.masks:
            if mask.rule == ALPHA:
                values[self._flagged(mask, pixels)] = np.nan
        return values

    def _cloudy(self, pixels: _Pixels) -> np.ndarray:
        cloudy = np.zeros(pixels.shape, bool)
        if self.scene.haze_limit is not None:
            cloudy |= clouds.looks_cloudy(self.scene, lambda name: self._band(name, pixels), self.scene.haze_limit)
        for mask in self.scene.masks:
            cloudy |= self._outlined(mask, pixels) if mask.rule == clouds.OUTLINES else self._flagged(mask, pixels)
        return cloudy

    def _flagged(self, mask: Mask, pixels: _Pixels) -> np.ndarray:
        return self._read(mask.layer, pixels, partial(clouds.flagged, mask), False)

    def _read(self, layer: StoredBand, pixels: _Pixels, convert: Callable, fill: float) -> np.ndarray:
        head = header(layer.source)
        overview = None
        if self._is_preview:
            factor = self._metres / pixel_metres(head.grid) * (1 + 1e-6)
            overview = max((at for at, size in enumerate(head.overviews) if size <= factor), default=None)
        companions: tuple[int, ...] = ()
        if head.interleaved:
            layers = (layer, *self._layers.values(), *(mask.layer for mask in self.scene.masks))
            companions = tuple(sorted({other.index for other in layers if other.source.path == layer.source.path}))
        band = FileBand(layer.source, overview, layer.index, companions, pixels.gathered)
        return band.read(pixels.on(band.header.grid), pixels.shape, convert, fill)

    def _outlined(self, mask: Mask, pixels: _Pixels) -> np.ndarray:
        """Cloud polygons, tested at the centres of the scene's own pixels so that the window plays no part."""
        cloudy = np.zeros(pixels.shape, bool)
        outlines, grid = clouds.cloud_outlines(mask.layer.source), self.scene.grid
        where = pixels.on(grid)
        if not (where.rows.size and where.cols.size and len(outlines)):
            return cloudy
        rows, cols = where.rows, where.cols
        if isinstance(where, Lattice):
            rows, cols = (
                at if again is None else at[again] for at, again in zip((rows, cols), where.repeats, strict=True)
            )
            rows = rows[:, None]
        top, left = rows.min(), cols.min()
        box = grid[top : rows.max() + 1, left : cols.max() + 1]
        near = outlines.geometries[outlines.query(shapely.box(*box.boundingbox))]
        if not len(near):
            return cloudy
        if box.height * box.width <= 16 * cloudy.size:
            burnt = rasterize(near, tuple(box.shape), transform=box.affine, dtype="uint8").view(bool)
            cloudy[where.target] = burnt[rows - top, cols - left]
        else:
            x, y = np.broadcast_arrays(*(grid.affine @ (cols + 0.5, rows + 0.5)))
            inside = np.zeros(x.size, bool)
            inside[shapely.STRtree(shapely.points(x.ravel(), y.ravel())).query(near, "intersects")[1]] = True
            cloudy[where.target] = inside.reshape(x.shape)
        return cloudy
