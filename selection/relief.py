"""ReliefF (Kononenko 1994), exact, in memory that grows with the rows and not with their square.

Distances are first taken on values rounded to 11 bits, 32 rows at a time. The rounding error has a known bound,
so only the few rows that might be among the nearest are measured again in float64.
"""

from typing import NamedTuple

import numpy as np

from features.parallel import map_threads, spans
from selection.compiled import helper, kernel, summing_helper
from selection.lanes import WIDTH, bits, largest, load, lowest_bit, splat, store, where, widen
from selection.ranking import Ranking, best_first, constant_columns
from selection.table import Table

LEVELS = 2047
COLUMNS_A_SUM = 32  # as many rounded values as can be added in 16 bits
TILE = 16  # rows whose distances to a class are held at once
ROWS_A_TASK = 16 * TILE
FAR = 2**30
PADDING = -1


class _Layout(NamedTuple):
    """The table by class, with each class padded to whole blocks of 32 rows."""

    values: np.ndarray  # (slots, columns), scaled to 0-1
    rounded: np.ndarray  # (slots, columns)
    blocks: np.ndarray  # (slots / 32, columns, 32): `rounded` again
    sums: np.ndarray  # of each rounded row, and FAR for padding
    margins: np.ndarray  # how far rounding can move a neighbour of each row past another
    classes: np.ndarray
    groups: np.ndarray
    starts: np.ndarray  # of each class, and the end
    priors: np.ndarray


def rank_by_relief(table: Table, neighbours: int = 10) -> Ranking:
    """Weigh each column by its distance to the nearest misses, less that to the nearest hits in other groups."""
    layout = _lay_out(table)
    neighbours = min(neighbours, len(table.classes))
    longest = int(np.diff(layout.starts).max())

    def weigh(span: tuple[int, int]) -> np.ndarray:
        weights = np.zeros(table.values.shape[1])
        nearest = np.empty(neighbours + 1, np.int64), np.empty(neighbours + 1)
        _weigh_rows(layout, *span, np.empty((TILE, longest), np.int32), np.empty(WIDTH, np.int32), *nearest, weights)
        return weights

    weights = np.sum(list(map_threads(weigh, spans(len(layout.values), ROWS_A_TASK))), axis=0) / len(table.classes)
    return Ranking(best_first(weights, constant_columns(table.values)), weights)


def _lay_out(table: Table) -> _Layout:
    sizes = np.bincount(table.classes)
    padded = -(-sizes // WIDTH) * WIDTH
    starts = np.concatenate([[0], np.cumsum(padded)])
    classes = np.repeat(np.arange(len(sizes)), padded)
    real = np.arange(starts[-1]) - starts[classes] < sizes[classes]
    rows = np.zeros(starts[-1], np.intp)
    rows[real] = np.argsort(table.classes, kind="stable")

    values = np.ascontiguousarray(table.values[rows])
    low, high = values.min(axis=0), values.max(axis=0)
    rounded, errors = np.empty(values.shape, np.uint16), np.empty(len(values))
    _scale(values, low, np.where(high > low, high - low, 1.0), rounded, errors)
    return _Layout(
        values,
        rounded,
        np.ascontiguousarray(rounded.reshape(-1, WIDTH, values.shape[1]).transpose(0, 2, 1)),
        np.where(real, rounded.sum(axis=1, dtype=np.int32), FAR).astype(np.int32),
        (2 * (errors + errors.max()) + 1).astype(np.int32),
        np.where(real, classes, PADDING),
        table.groups[rows].astype(np.int32),
        starts,
        sizes / sizes.sum(),
    )


@kernel
def _scale(values: np.ndarray, low: np.ndarray, extent: np.ndarray, rounded: np.ndarray, errors: np.ndarray) -> None:
    """Scale `values` to 0-1 in place, round them to levels, and sum each row's rounding error in levels."""
    for row in range(len(values)):
        error = 0.0
        for column in range(len(low)):
            values[row, column] = (values[row, column] - low[column]) / extent[column]
            level = values[row, column] * LEVELS
            rounded[row, column] = np.int32(level + 0.5)
            error += abs(level - rounded[row, column])
        errors[row] = error


@helper
def _rough_distances(layout: _Layout, first: int, start: int, stop: int, distances: np.ndarray) -> None:
    """Manhattan distances in levels from the tile at `first` to slots start:stop, as |a - b| = a + b - 2 min(a, b)."""
    rounded, blocks, sums, groups = layout.rounded, layout.blocks, layout.sums, layout.groups
    columns, pitch = rounded.shape[1], distances.shape[1]
    for slot in range(start, stop, WIDTH):
        for row in range(first, first + TILE, 4):
            a, b, c, d = rounded[row], rounded[row + 1], rounded[row + 2], rounded[row + 3]
            shared_a = shared_b = shared_c = shared_d = splat(np.int32(0))
            for begin in range(0, columns, COLUMNS_A_SUM):
                end = begin + COLUMNS_A_SUM if begin + COLUMNS_A_SUM < columns else columns
                part_a = part_b = part_c = part_d = splat(np.uint16(0))
                for column in range(np.uint32(begin), np.uint32(end)):
                    others = load(blocks, slot * columns + column * WIDTH)
                    part_a = part_a + min(others, splat(a[column]))
                    part_b = part_b + min(others, splat(b[column]))
                    part_c = part_c + min(others, splat(c[column]))
                    part_d = part_d + min(others, splat(d[column]))
                shared_a, shared_b = shared_a + widen(part_a, np.int32), shared_b + widen(part_b, np.int32)
                shared_c, shared_d = shared_c + widen(part_c, np.int32), shared_d + widen(part_d, np.int32)
            at = row
            for shared in (shared_a, shared_b, shared_c, shared_d):
                distance = min(load(sums, slot) - shared - shared + splat(sums[at]), splat(np.int32(FAR)))
                distance = where(load(groups, slot) == splat(groups[at]), splat(np.int32(FAR)), distance)
                store(distances, (at - first) * pitch + slot - start, distance)
                at += 1


@helper
def _reach(distances: np.ndarray, count: int, minima: np.ndarray) -> int:
    """A distance within which at least `count` of `distances` lie, and seldom many more.

    The minima of 32 lanes are 32 different rows, so their k-th smallest will do. A larger count is shared
    between several interleaved sets of blocks.
    """
    sets = (count + WIDTH // 2 - 1) // (WIDTH // 2)
    share, reach = np.int32((count + sets - 1) // sets), 0
    for first in range(sets):
        least = splat(np.int32(FAR))
        for slot in range(first * WIDTH, len(distances), sets * WIDTH):
            least = min(least, load(distances, slot))
        store(minima, 0, least)
        smaller = splat(np.int32(0))
        for lane in range(WIDTH):
            smaller = where(least <= splat(minima[lane]), smaller, smaller + splat(np.int32(1)))
        found = largest(where(splat(share) <= smaller, splat(np.int32(0)), least))
        reach = found if found > reach else reach
    return reach


@summing_helper
def _distance(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for column in range(len(a)):
        total += abs(a[column] - b[column])
    return total


@helper
def _nearest(
    values: np.ndarray, row: int, start: int, rough: np.ndarray, reach: int, slots: np.ndarray, exact: np.ndarray
) -> int:
    """Fill all but the last of `slots` with the nearest rows within `reach`, the earlier on a tie, and count them."""
    found = 0
    for block in range(0, len(rough), WIDTH):
        within = bits(load(rough, block) <= splat(np.int32(reach)))
        while within:
            slot = start + block + lowest_bit(within)
            within &= within - 1
            distance, place = _distance(values[row], values[slot]), found
            while place and distance < exact[place - 1]:
                slots[place], exact[place] = slots[place - 1], exact[place - 1]
                place -= 1
            slots[place], exact[place] = slot, distance
            found += found < len(slots) - 1
    return found


@kernel
def _weigh_rows(
    layout: _Layout,
    begin: int,
    end: int,
    distances: np.ndarray,
    minima: np.ndarray,
    slots: np.ndarray,
    exact: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Add the hits and misses of slots begin:end to `weights`."""
    values, priors = layout.values, layout.priors
    for label in range(len(priors)):
        start, stop = layout.starts[label], layout.starts[label + 1]
        for first in range(begin, end, TILE):
            if layout.classes[first] == PADDING:
                continue
            _rough_distances(layout, first, start, stop, distances)
            for row in range(first, first + TILE):
                own = layout.classes[row]
                if own == PADDING:
                    break
                rough = distances[row - first, : stop - start]
                reach = _reach(rough, len(slots) - 1, minima) + layout.margins[row]
                found = _nearest(values, row, start, rough, reach if reach < FAR // 2 else FAR // 2, slots, exact)
                share = (-1.0 if label == own else priors[label] / (1 - priors[own])) / found
                for neighbour in range(found):
                    here, there = values[row], values[slots[neighbour]]
                    for column in range(len(weights)):
                        weights[column] += share * abs(here[column] - there[column])
