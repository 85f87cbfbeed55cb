"""Which pixel of a file lies under the centre of each pixel of a window."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from affine import Affine
from odc.geo.geobox import GeoBox

from features.projection import transformer

# A centre on the edge between two pixels must fall the same way whatever the rounding of the window's origin.
NUDGE = 1e-6
# Reprojection is exact at every STEP-th pixel, and wherever interpolating between those could change the answer.
STEP = 16


@dataclass(frozen=True)
class Lattice:
    """A placement by whole rows and columns.

    The window's part `target` shows the file's `rows` × `cols`, both strictly ascending.

    Where the file is coarser, `repeats` says which of those each row and each column of the target shows.
    """

    rows: np.ndarray
    cols: np.ndarray
    target: tuple[slice, slice]
    repeats: tuple[np.ndarray | None, np.ndarray | None]


@dataclass(frozen=True)
class Scatter:
    """A placement pixel by pixel. The pixels where `target` is true show the file's (rows[i], cols[i])."""

    rows: np.ndarray
    cols: np.ndarray
    target: np.ndarray


def _apply(affine: Affine, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return affine.a * x + affine.b * y + affine.c, affine.d * x + affine.e * y + affine.f


def _position(window: GeoBox, file: GeoBox, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Fractional (row, column) in the file, stacked on the first axis."""
    x, y = _apply(window.affine, cols + 0.5, rows + 0.5)
    if window.crs != file.crs:
        x, y = transformer(window.crs, file.crs).transform(x, y)
    with np.errstate(invalid="ignore"):
        if file.crs and file.crs.geographic:
            x = x - 360 * np.floor((x - file.boundingbox.left) / 360)
        return np.nan_to_num(np.stack(_apply(~file.affine, x, y)[::-1]) + NUDGE, nan=-1, posinf=-1, neginf=-1)


def _scatter(file: GeoBox, position: np.ndarray) -> Scatter:
    rows, cols = position
    inside = (rows >= 0) & (rows < file.height) & (cols >= 0) & (cols < file.width)
    return Scatter(rows[inside].astype(np.int32), cols[inside].astype(np.int32), inside)


def place_points(window: GeoBox, file: GeoBox, rows: np.ndarray, cols: np.ndarray) -> Scatter:
    """Where some pixels of a window lie in a file."""
    return _scatter(file, _position(window, file, rows, cols))


def _warp(window: GeoBox, file: GeoBox) -> Scatter:
    height, width = window.shape
    node_rows, node_cols = np.mgrid[: height + 2 * STEP : STEP, : width + 2 * STEP : STEP]
    nodes = _position(window, file, node_rows, node_cols)
    # Linear interpolation errs by an eighth of the second difference along each axis: allow four times that.
    doubt = sum(np.abs(np.diff(nodes, 2, axis)).max() for axis in (1, 2)) / 2 + NUDGE / 10
    share = np.arange(STEP) / STEP
    across = (nodes[:, :, :-1, None] + np.diff(nodes, axis=2)[..., None] * share).reshape(2, len(node_rows), -1)
    across = across[:, :, :width]
    position = (across[:, :-1, None] + np.diff(across, axis=1)[:, :, None] * share[:, None]).reshape(2, -1, width)
    position = position[:, :height]
    rows, cols = np.nonzero((np.abs(position - np.rint(position)) <= doubt).any(axis=0))
    position[:, rows, cols] = _position(window, file, rows, cols)
    return _scatter(file, position)


def _axis(count: int, step: float, start: float, size: int) -> tuple[np.ndarray, slice, np.ndarray | None]:
    indices = np.floor((np.arange(count) + 0.5) * step + (start + NUDGE)).astype(np.intp)
    target = slice(*indices.searchsorted((0, size)))
    distinct, repeats = np.unique(indices[target], return_inverse=True)
    return distinct, target, repeats if len(distinct) < len(repeats) else None


def _grid_key(grid: GeoBox) -> tuple:
    """A cache key for a grid.

    Equal for equal grids. A GeoBox's own hash writes out its CRS as WKT every time, which is slow.
    """
    return grid.height, grid.width, grid.affine[:6], str(grid.crs)


@dataclass(frozen=True)
class _Keyed:
    key: tuple
    grid: GeoBox = field(compare=False)


def place(window: GeoBox, file: GeoBox) -> Lattice | Scatter:
    """Where a whole window lies in a file. Bands and scenes on one grid share the answer."""
    return _place(_Keyed(_grid_key(window), window), _Keyed(_grid_key(file), file))


@lru_cache(maxsize=16)
def _place(keyed_window: _Keyed, keyed_file: _Keyed) -> Lattice | Scatter:
    window, file = keyed_window.grid, keyed_file.grid
    to_file = ~file.affine @ window.affine
    wraps = file.crs and file.crs.geographic and max(map(abs, (*window.boundingbox, *file.boundingbox))) > 180
    if window.crs != file.crs or to_file.b or to_file.d or to_file.a < 0 or to_file.e < 0 or wraps:
        return _warp(window, file)
    rows, target_rows, row_repeats = _axis(window.height, to_file.e, to_file.f, file.height)
    cols, target_cols, col_repeats = _axis(window.width, to_file.a, to_file.c, file.width)
    return Lattice(rows, cols, (target_rows, target_cols), (row_repeats, col_repeats))
