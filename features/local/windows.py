"""Evaluate a recipe on scenes block by block, so that memory does not grow with the region."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from odc.geo.geobox import GeoBox

from features.local.evaluator import Evaluator
from features.local.observations import SceneObservations
from features.parallel import map_threads
from features.scenes.scene import Scene

LARGEST_BLOCK = 512
PANEL_WIDTH = 8_192
CELL_SIDES = (1, 4, 16, 64, 256)
# What one thread's stack of layers may hold, which is about 250 MB.
STACK_VALUES = 64_000_000


class Block(NamedTuple):
    """A rectangle of pixels of a grid."""

    row: int
    column: int
    height: int
    width: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.row, self.row + self.height), slice(self.column, self.column + self.width)


def blocks_of(grid: GeoBox, side: int, shift: int = 0) -> list[Block]:
    """The blocks that tile a grid, row by row. The first row and column are `shift` pixels narrower."""
    rows, columns = ([0, *range(side - shift % side, length, side), length] for length in grid.shape.yx)
    return [
        Block(top, left, bottom - top, right - left)
        for top, bottom in pairwise(rows)
        for left, right in pairwise(columns)
    ]


def in_panels(blocks: Sequence[Block]) -> list[Block]:
    """An order in which the tiles that the next row of blocks needs fit in memory, however wide the region is."""
    return sorted(blocks, key=lambda block: (block.column + block.width - 1) // PANEL_WIDTH)


def block_side(evaluator: Evaluator) -> int:
    """The side of the largest block whose layers fit in a thread's memory."""
    side = LARGEST_BLOCK
    while side > 32 and side**2 * len(evaluator.rows) > STACK_VALUES:
        side //= 2
    return side


def evaluate_window(
    evaluator: Evaluator, scenes: Sequence[Scene], window: GeoBox, halo: int
) -> tuple[np.ndarray, np.ndarray]:
    """Layers (names, rows, columns) and clear days (rows, columns), both with `halo` more pixels on every side."""
    observations = SceneObservations(scenes, window.pad(halo))
    return evaluator.evaluate(observations), observations.clear_days(evaluator.recipe.series[0])


@dataclass(frozen=True, eq=False)
class Patches:
    """Square neighbourhoods of some pixels, stacked into one tall image that goes through the same code as a block.

    `chosen` says which of the pixels asked for are here, `at` where they lie in the image, and `corners` where each
    patch starts on the grid padded by `side`. Taken in the order of `block`, patches read the imagery once.
    """

    block: int
    chosen: np.ndarray
    at: tuple[np.ndarray, np.ndarray]
    corners: np.ndarray
    side: int

    def observations(self, scenes: Sequence[Scene], grid: GeoBox) -> SceneObservations:
        """What the scenes show on the tall image."""
        picks = self.corners[:, :, None, None] + np.indices((self.side, self.side))[:, None]
        rows, columns = picks.reshape(2, -1, self.side)
        return SceneObservations(scenes, grid.pad(self.side), (rows, columns))


def patches_around(rows: np.ndarray, columns: np.ndarray, halo: int, layers: int) -> Iterator[Patches]:
    """The patches that reach `halo` around each pixel.

    Pixels that lie close together share a patch, where that makes less work.
    """
    pixels = np.array([rows, columns], np.int64)
    blocks = (pixels[0] // LARGEST_BLOCK << 32) + pixels[1] // LARGEST_BLOCK
    order = np.argsort(blocks, kind="stable")
    for together in np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1) if len(order) else ():
        layouts = {cell: _cells(pixels[:, together], cell) for cell in (CELL_SIDES if halo else (1,))}
        cell = min(layouts, key=lambda cell: layouts[cell][0].shape[1] * (cell + 2 * halo) ** 2)
        (corners, patch_of), side = layouts[cell], cell + 2 * halo
        most = max(min(STACK_VALUES // layers, LARGEST_BLOCK**2) // side**2, 1)
        for first in range(0, corners.shape[1], most):
            here = (patch_of >= first) & (patch_of < first + most)
            down, right = pixels[:, together[here]] % cell + halo
            at = (patch_of[here] - first) * side + down, right
            padded = corners[:, first : first + most] - halo + side
            yield Patches(int(blocks[together[0]]), together[here], at, padded, side)


def _cells(pixels: np.ndarray, cell: int) -> tuple[np.ndarray, np.ndarray]:
    """The corners (2, cells) of the cells that hold pixels, and which cell each pixel is in."""
    numbers, patch_of = np.unique((pixels[0] // cell << 32) + pixels[1] // cell, return_inverse=True)
    return np.array(np.divmod(numbers, 1 << 32)) * cell, patch_of


def evaluate_pixels(
    evaluator: Evaluator,
    scenes: Sequence[Scene],
    grid: GeoBox,
    rows: np.ndarray,
    columns: np.ndarray,
    threads: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Layers (pixels, names) and clear days (pixels, each period of each series) at pixels of the grid."""
    values = np.empty((len(rows), len(evaluator.names)), np.float32)
    periods = [(series, period) for series in evaluator.recipe.series for period in series.periods]
    clear_days = np.empty((len(rows), len(periods)), np.uint16)

    def read(patches: Patches) -> None:
        observations = patches.observations(scenes, grid)
        values[patches.chosen] = evaluator.evaluate(observations)[:, *patches.at].T
        clear_days[patches.chosen] = np.transpose([observations.days_in(*period)[patches.at] for period in periods])

    list(map_threads(read, patches_around(rows, columns, evaluator.halo, len(evaluator.rows)), threads))
    return values, clear_days
