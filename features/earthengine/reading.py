"""Bring an image's values home, at chosen pixels or on a window. A masked value arrives as NaN."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Protocol

import ee
import numpy as np
from odc.geo.geobox import GeoBox

from features.earthengine import literals
from features.earthengine.client import Client, slices
from features.earthengine.failures import PIXEL_BYTES, TILE_SIDE, WIDEST_IMAGE, TimedOut
from features.errors import ServiceError
from features.local.windows import Block, blocks_of

# Stands for a masked value on the way, since sampleRegions drops a point where any band is masked. It is exact in
# float32, and never leaves this module.
_MASKED = -(2.0**100)
_POSITION = "point_position_"
POINTS_AT_ONCE, VALUES_AT_ONCE = 10_000, 400_000
POINTS_IN_A_TASK = 50_000
# A table asset has at most 1,000 columns.
MOST_COLUMNS = 7 * WIDEST_IMAGE


class TableTasks(Protocol):
    """Batch tasks that compute what a request has no time for."""

    @property
    def tables_needed(self) -> bool:
        """Whether a request of this job has timed out, so that the next would too."""

    def table(self, build: Callable[[int], ee.FeatureCollection]) -> ee.FeatureCollection:
        """The table that `build(tile_scale)` describes, once a task has stored it."""


class _NeedsTask(Exception):
    """Ends all the requests of one reading."""


def _unmarked(values: np.ndarray) -> np.ndarray:
    values[values == _MASKED] = np.nan
    return values


def by_server_tile(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """An order that keeps neighbours together, since the service computes a whole tile for any one of its pixels."""
    return np.lexsort((columns // TILE_SIDE, rows // TILE_SIDE))


def narrow_parts(image: ee.Image, count: int) -> list[ee.Image]:
    """An image of `count` bands, as images that each fit in a tile."""
    parts = slices(range(count), WIDEST_IMAGE)
    return [image.select(list(part)) for part in parts] if len(parts) > 1 else [image]


def _marked_parts(image: ee.Image, count: int) -> list[tuple[ee.Image, list[str]]]:
    """The `narrow_parts` with no masked pixel, each with its bands' names."""
    parts = zip(narrow_parts(image, count), slices([f"b{band}" for band in range(count)], WIDEST_IMAGE), strict=True)
    return [(part.toFloat().unmask(_MASKED, False).toFloat().rename(names), names) for part, names in parts]


def sampled(
    parts: Sequence[ee.Image], points: ee.FeatureCollection, grid: GeoBox, tile_scale: int
) -> ee.FeatureCollection:
    """The points, with a property for each band of each image."""
    for part in parts:
        points = part.sampleRegions(
            points, projection=literals.projection_of(grid), tileScale=tile_scale, geometries=True
        )
    return points


def read_pixels(
    client: Client,
    image: ee.Image,
    count: int,
    grid: GeoBox,
    rows: np.ndarray,
    columns: np.ndarray,
    tasks: TableTasks | None = None,
    least_tile_scale: int = 1,
) -> np.ndarray:
    """Float32 (pixels, bands) of an image with `count` bands. What times out is left to `tasks`, if there are any."""
    if count > MOST_COLUMNS:
        wide = [list(bands) for bands in slices(range(count), MOST_COLUMNS)]
        rest = grid, rows, columns, tasks, least_tile_scale
        return np.hstack([read_pixels(client, image.select(bands), len(bands), *rest) for bands in wide])
    parts, groups = zip(*_marked_parts(image, count), strict=True)
    names, order = [name for group in groups for name in group], by_server_tile(rows, columns)
    centres = np.column_stack(grid.transform @ (columns + 0.5, rows + 0.5))
    values, at_once = np.empty((len(rows), count), np.float32), min(POINTS_AT_ONCE, VALUES_AT_ONCE // count)

    def table(chosen: np.ndarray, tile_scale: int) -> ee.FeatureCollection:
        listed = [[x, y, position] for (x, y), position in zip(centres[chosen].tolist(), chosen.tolist(), strict=True)]
        return sampled(parts, literals.points(listed, [_POSITION], grid), grid, max(tile_scale, least_tile_scale))

    def take(found: list[list[float]], chosen: np.ndarray) -> None:
        answers = np.array(found, float).reshape(-1, count + 1)
        if sorted(answers[:, 0]) != sorted(chosen):
            raise ServiceError(f"Earth Engine returned {len(found):,} rows for {len(chosen):,} points. Run again.")
        values[answers[:, 0].astype(int)] = answers[:, 1:]

    def ask(chosen: np.ndarray, tile_scale: int) -> None:
        # One answer, since each page of a table would carry the whole expression again.
        listed = table(chosen, tile_scale).reduceColumns(ee.Reducer.toList(count + 1), [_POSITION, *names])
        try:
            take(client.value(listed.get("list")), chosen)
        except TimedOut:
            if tasks is None:
                raise
            raise _NeedsTask from None

    if not (tasks and tasks.tables_needed):
        with suppress(_NeedsTask):
            client.in_batches(f"points of {count} bands", ask, order, at_once)
            return _unmarked(values)
    assert tasks
    for chosen in slices(order, POINTS_IN_A_TASK):
        stored = client.rows(tasks.table(partial(table, chosen)))
        take([[row["properties"][name] for name in (_POSITION, *names)] for row in stored], chosen)
    return _unmarked(values)


def quadrants(window: GeoBox) -> list[GeoBox]:
    """A window in up to four parts."""
    return [window[block.slices] for block in blocks_of(window, math.ceil(max(window.shape) / 2))]


def read_bands(
    client: Client, image: ee.Image, names: Sequence[str], window: GeoBox, side: int, dtype: type
) -> np.ndarray:
    """An image of the bands `names`, with no masked pixel, as (bands, rows, columns), in tiles of at most `side`."""
    values: np.ndarray = np.empty((len(names), *window.shape.yx), dtype)
    # The service counts one more byte for each value's mask.
    fitting = math.isqrt(PIXEL_BYTES // (len(names) * (values.itemsize + 1)))

    def read(tile: GeoBox, _: int) -> None:
        column, row = (round(value) for value in ~window.transform @ (tile.transform.c, tile.transform.f))
        request = {"expression": image, "fileFormat": "NUMPY_NDARRAY", "grid": literals.pixel_grid(tile)}
        records = client.call(lambda: ee.data.computePixels(dict(request)))
        for band, name in enumerate(names):
            values[band, *Block(row, column, *tile.shape.yx).slices] = records[name]

    tiles = [window[block.slices] for block in blocks_of(window, min(side, fitting))]
    kind = f"windows of {len(names)} bands"
    list(client.each(lambda tile: client.shrinking(kind, read, tile, quadrants, lambda it: math.prod(it.shape)), tiles))
    return values


def read_window(client: Client, image: ee.Image, count: int, window: GeoBox) -> np.ndarray:
    """Float32 (bands, rows, columns) of an image with `count` bands."""
    side = client.settings.tile_size
    parts = [read_bands(client, *part, window, side, np.float32) for part in _marked_parts(image, count)]
    return _unmarked(np.concatenate(parts))
