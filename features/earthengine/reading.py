"""Bring an image's values home, at chosen pixels or on a window. A masked value arrives as NaN."""

import math
from collections.abc import Sequence

import ee
import numpy as np
from odc.geo.geobox import GeoBox

from features.earthengine import literals
from features.earthengine.client import Client, slices
from features.earthengine.failures import PAGE_SIZE, PIXEL_BANDS, PIXEL_BYTES
from features.errors import ServiceError
from features.local.windows import Block, blocks_of

# Stands for a masked value on the way, since sampleRegions drops a point where any band is masked. It is exact in
# float32, and never leaves this module.
_MASKED = -(2.0**100)
_SERVER_TILE = 256
_POSITION = "point_position_"


def _marked(image: ee.Image) -> ee.Image:
    return image.toFloat().unmask(_MASKED, False).toFloat()


def _unmarked(values: np.ndarray) -> np.ndarray:
    values[values == _MASKED] = np.nan
    return values


def by_server_tile(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """An order that keeps neighbours together, since the service computes a whole tile for any one of its pixels."""
    return np.lexsort((columns // _SERVER_TILE, rows // _SERVER_TILE))


def read_pixels(
    client: Client, image: ee.Image, count: int, grid: GeoBox, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Float32 (pixels, bands) of an image with `count` bands. Each request asks for one page of points."""
    names = [f"b{band}" for band in range(count)]
    marked = _marked(image).rename(names)
    centres = np.column_stack(grid.transform @ (columns + 0.5, rows + 0.5))
    values = np.empty((len(rows), count), np.float32)

    def read(chosen: np.ndarray, tile_scale: int) -> None:
        listed = [[x, y, position] for position, (x, y) in enumerate(centres[chosen].tolist())]
        sampled = marked.sampleRegions(
            literals.points(listed, [_POSITION], grid), projection=literals.projection_of(grid), tileScale=tile_scale
        )
        found = sorted((row["properties"] for row in client.rows(sampled)), key=lambda row: row[_POSITION])
        if [row[_POSITION] for row in found] != list(range(len(chosen))):
            raise ServiceError(f"Earth Engine returned {len(found):,} rows for {len(chosen):,} points. Run again.")
        values[chosen] = [[row[name] for name in names] for row in found]

    client.in_batches(read, by_server_tile(rows, columns), PAGE_SIZE)
    return _unmarked(values)


def quadrants(window: GeoBox) -> list[GeoBox]:
    """A window in up to four parts."""
    return [window[block.slices] for block in blocks_of(window, math.ceil(max(window.shape) / 2))]


def read_bands(
    client: Client, image: ee.Image, names: Sequence[str], window: GeoBox, side: int, dtype: type
) -> np.ndarray:
    """The bands `names` of an image with no masked pixel, as (bands, rows, columns), in tiles of at most `side`."""
    values: np.ndarray = np.empty((len(names), *window.shape.yx), dtype)
    # The service counts one more byte for each value's mask.
    fitting = math.isqrt(PIXEL_BYTES // (min(len(names), PIXEL_BANDS) * (values.itemsize + 1)))

    def read(tile: GeoBox, _: int) -> None:
        column, row = (round(value) for value in ~window.transform @ (tile.transform.c, tile.transform.f))
        for bands in slices(range(len(names)), PIXEL_BANDS):
            request = {
                "expression": image.select([names[band] for band in bands]),
                "fileFormat": "NUMPY_NDARRAY",
                "grid": literals.pixel_grid(tile),
            }
            records = client.call(lambda: ee.data.computePixels(request))  # noqa: B023
            for band in bands:
                values[band, *Block(row, column, *tile.shape.yx).slices] = records[names[band]]

    tiles = [window[block.slices] for block in blocks_of(window, min(side, fitting))]
    list(client.each(lambda tile: client.shrinking(read, tile, quadrants), tiles))
    return values


def read_window(client: Client, image: ee.Image, count: int, window: GeoBox) -> np.ndarray:
    """Float32 (bands, rows, columns) of an image with `count` bands."""
    names = [f"b{band}" for band in range(count)]
    marked = _marked(image).rename(names)
    return _unmarked(read_bands(client, marked, names, window, client.settings.tile_size, np.float32))
