"""Add up the ground area of each code, zone by zone.

A tally is a float64 array of m², shaped (zones + 1, 256) and indexed by zone and code. Row 0 is land in no zone.
A pixel belongs to the zone that holds its centre.
"""

from collections.abc import Iterator

import numba
import numpy as np
from odc.geo.geobox import GeoBox

from features.parallel import map_threads
from pipeline.maps.classmap import ClassMap, Window
from pipeline.maps.geodesy import area_factors
from pipeline.maps.zones import Zones, read_zones

__all__ = ["Zones", "read_zones", "tally_block", "tally_map"]

CODES = 256
PIECE = 512
LANES = 4
# Vertices snap to this fraction of a pixel, so that a centre on a border falls the same way in every block.
SNAP = 65536.0


def tally_block(codes: np.ndarray, geobox: GeoBox, zones: Zones | None = None) -> np.ndarray:
    """The tally of uint8 `codes`, which lie on `geobox`. Safe to call from many threads."""
    if codes.shape != tuple(geobox.shape):
        raise ValueError(f"The codes have shape {codes.shape} and their grid has {tuple(geobox.shape)}.")
    tally = np.zeros((len(zones or ()) + 1, CODES))
    for rows, areas in _tally_pieces(codes, geobox, 0, 0, zones, CODES):
        tally[rows] += areas
    return tally


def tally_map(class_map: ClassMap, zones: Zones | None = None, columns: int = CODES) -> np.ndarray:
    """The tally of a whole map. With fewer `columns`, which saves memory, the last one gathers all higher codes."""

    def tally_window(window: Window) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(_tally_pieces(class_map.read(*window), class_map.grid, window[0], window[1], zones, columns))

    tally = np.zeros((len(zones or ()) + 1, columns))
    for pieces in map_threads(tally_window, class_map.windows()):
        for rows, areas in pieces:
            tally[rows] += areas
    return tally


def _tally_pieces(
    codes: np.ndarray, grid: GeoBox, row: int, col: int, zones: Zones | None, columns: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield rows of the tally and what to add to them, for `codes` that start at `row` and `col` of `grid`."""
    for top in range(0, codes.shape[0], PIECE):
        for left in range(0, codes.shape[1], PIECE):
            piece = np.require(codes[top : top + PIECE, left : left + PIECE], np.uint8, ["C", "W"])
            height, width = piece.shape
            factors = area_factors(grid, row + top, col + left, height, width)
            if not zones:
                by_code = _sum_by_code(piece, *factors)
                yield np.zeros(1, int), np.append(by_code[: columns - 1], by_code[columns - 1 :].sum())[None]
                continue
            outlines = zones.outlines(grid.crs)
            transform = grid.translate_pix(col + left, row + top).transform
            corners = np.array([transform @ (x, y) for x in (0, width) for y in (0, height)])
            near = outlines.near(*corners.min(axis=0), *corners.max(axis=0))
            to_pixels = np.array((~transform)[:6])
            areas = np.zeros((len(near) + 1, columns))
            shapes = outlines.points, outlines.ring_starts, outlines.first_rings
            _sum_by_zone(piece, *factors, *shapes, near, to_pixels, zones.exclusive, areas)
            yield np.append(0, near + 1), areas


@numba.njit(cache=True, nogil=True)
def _row_areas(row_factors: np.ndarray, col_factors: np.ndarray, areas: np.ndarray) -> None:
    for col in range(len(areas)):
        areas[col] = 0
    for term in range(len(row_factors)):
        factor = row_factors[term]
        for col in range(len(areas)):
            areas[col] += factor * col_factors[term, col]


@numba.njit(cache=True, nogil=True)
def _sum_by_code(codes: np.ndarray, row_factors: np.ndarray, col_factors: np.ndarray) -> np.ndarray:
    # Neighbours mostly share a code. Separate sums keep each addition from waiting for the one before.
    sums = np.zeros((CODES, LANES))
    areas = np.empty(codes.shape[1])
    for row in range(codes.shape[0]):
        _row_areas(row_factors[row], col_factors, areas)
        for col in range(codes.shape[1]):
            sums[codes[row, col], col & (LANES - 1)] += areas[col]
    total = np.zeros(CODES)
    for code in range(CODES):
        for lane in range(LANES):
            total[code] += sums[code, lane]
    return total


@numba.njit(cache=True, nogil=True)
def _sum_by_zone(
    codes: np.ndarray,
    row_factors: np.ndarray,
    col_factors: np.ndarray,
    points: np.ndarray,
    ring_starts: np.ndarray,
    first_rings: np.ndarray,
    near: np.ndarray,
    to_pixels: np.ndarray,
    exclusive: bool,
    sums: np.ndarray,
) -> None:
    """Fill each polygon by the even-odd rule: mark where its edges cross each row of centres, then sweep the rows."""
    height, width = codes.shape
    last_column = sums.shape[1] - 1
    areas = np.empty((height, width))
    for row in range(height):
        _row_areas(row_factors[row], col_factors, areas[row])
    crossings = np.zeros((height, width + 1), np.uint8)
    taken = np.zeros((height, width), np.uint8)
    a, b, c, d, e, f = to_pixels[0], to_pixels[1], to_pixels[2], to_pixels[3], to_pixels[4], to_pixels[5]
    for slot in range(len(near)):
        top, bottom, left, right = height, 0, width, 0
        for ring in range(first_rings[near[slot]], first_rings[near[slot] + 1]):
            x = y = 0.0
            for point in range(ring_starts[ring], ring_starts[ring + 1]):
                last_x, last_y = x, y
                x = np.rint((a * points[point, 0] + b * points[point, 1] + c) * SNAP) / SNAP - 0.5
                y = np.rint((d * points[point, 0] + e * points[point, 1] + f) * SNAP) / SNAP - 0.5
                if point == ring_starts[ring]:
                    continue
                # Always downwards, so that two zones find the same crossings on the border that they share.
                x0, y0, x1, y1 = (x, y, last_x, last_y) if y < last_y else (last_x, last_y, x, y)
                for row in range(max(int(np.ceil(y0)), 0), min(int(np.ceil(y1)), height)):
                    col = min(max(int(np.ceil(x0 + (row - y0) * (x1 - x0) / (y1 - y0))), 0), width)
                    crossings[row, col] ^= 1
                    top, bottom, left, right = min(top, row), max(bottom, row + 1), min(left, col), max(right, col)
        for row in range(top, bottom):
            inside = 0
            for col in range(left, right):
                inside ^= crossings[row, col]
                crossings[row, col] = 0
                if inside and not (exclusive and taken[row, col]):
                    taken[row, col] = 1
                    sums[slot + 1, min(codes[row, col], last_column)] += areas[row, col]
            crossings[row, right] = 0
    for row in range(height):
        for col in range(width):
            if not taken[row, col]:
                sums[0, min(codes[row, col], last_column)] += areas[row, col]
