"""Choose pixels inside polygons from the stretches of each pixel row that they cover.

Polygons are in pixel coordinates, where the centre of pixel (row, col) is (col + 0.5, row + 0.5). The work follows
the length of an outline, and not the area inside it.
"""

import numpy as np
import shapely

GOLDEN = (5**0.5 - 1) / 2
OUTLINE_PIXELS_PER_BATCH = 2_000_000


def spread_pixels(polygons: np.ndarray, cap: int, seed: int) -> np.ndarray:
    """At most `cap` pixels of each polygon, evenly spread, as rows of (polygon's position, pixel row, pixel col).

    The choice depends only on the seed and on which pixel centres the polygon holds.
    """
    batch_of = np.cumsum(shapely.length(polygons)) // OUTLINE_PIXELS_PER_BATCH
    chosen = [np.empty((0, 3), np.int64)]
    for batch in np.split(np.arange(len(polygons)), np.flatnonzero(np.diff(batch_of)) + 1):
        runs = _runs(polygons[batch])
        if len(runs[0]):
            owner, row, col = _choose(*runs, cap, seed)
            chosen.append(np.column_stack([batch[owner], row, col]))
    return np.concatenate(chosen)


def _counting(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The owner and step of each counted item. Counts [2, 3] give [0, 0, 1, 1, 1] and [0, 1, 0, 1, 2]."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def _starts(*keys: np.ndarray) -> np.ndarray:
    """The positions at which any of the sorted keys changes, the first included."""
    return np.flatnonzero(np.r_[True, np.any([np.diff(key) != 0 for key in keys], axis=0)])


def _runs(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The polygon, row, first column and length of each stretch of held pixels, sorted in that order."""
    parts, polygon_of_part = shapely.get_parts(polygons, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    vertices, ring = shapely.get_coordinates(rings, return_index=True)
    x, y = (vertices - 0.5).T
    next_row = np.ceil(y).astype(np.int64)
    edge, step = _counting(np.where(ring[1:] == ring[:-1], np.abs(np.diff(next_row)), 0))
    row = np.minimum(next_row[edge], next_row[edge + 1]) + step
    crossing = x[edge] + (row - y[edge]) * (x[edge + 1] - x[edge]) / (y[edge + 1] - y[edge])
    col = np.ceil(crossing).astype(np.int64)
    owner = polygon_of_part[part_of_ring[ring[edge]]]
    order = np.lexsort((col, row, owner))
    enter, leave = order[::2], order[1::2]
    length = col[leave] - col[enter]
    enter = enter[length > 0]
    return owner[enter], row[enter], col[enter], length[length > 0]


def _choose(
    owner: np.ndarray, row: np.ndarray, col: np.ndarray, length: np.ndarray, cap: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A Fibonacci lattice: rows get picks in proportion to their pixels, and each row's picks shift by 0.618."""
    before = np.cumsum(length) - length
    first_run, line_run = _starts(owner), _starts(owner, row)
    held, line_length = np.add.reduceat(length, first_run), np.add.reduceat(length, line_run)
    taken = np.minimum(held, cap)
    down, across = (_uniform(row[first_run], col[first_run], seed, stream) for stream in (1, 2))

    polygon, step = _counting(taken)
    phase = (down * held).astype(np.int64)
    systematic = before[first_run][polygon] + (step * held[polygon] + phase[polygon]) // taken[polygon]
    line = np.searchsorted(before[line_run], systematic, side="right") - 1

    first_pick = _starts(line)
    picks = np.diff(np.r_[first_pick, len(line)])
    picked_line, step = _counting(picks)
    rank = picked_line - picked_line[_starts(polygon)][polygon]
    shift = ((across[polygon] + GOLDEN * rank) % 1 * line_length[line]).astype(np.int64)
    pixel = before[line_run][line] + (step * line_length[line] + shift) // picks[picked_line]
    run = np.searchsorted(before, pixel, side="right") - 1
    return owner[run], row[run], col[run] + pixel - before[run]


def _uniform(row: np.ndarray, col: np.ndarray, seed: int, stream: int) -> np.ndarray:
    """A number in [0, 1) for each pixel, from SplitMix64's mixer, so that no polygon's draw depends on another's."""
    state = np.full(len(row), (2 * seed + stream) % 2**64, np.uint64)
    for part in (row, col):
        state = (state + part.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return (state >> np.uint64(40)) / 2**24
