"""Split a reference into blocks to fit and blocks to assess, and draw the examples that tuning fits."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import shapely

from classify.rules.arrays import Patch
from classify.rules.blocks import LayerSource, padded
from classify.rules.trial import Examples
from features.errors import InputError
from features.local.windows import Block
from pipeline.rules.reference import Reference, burn

BLOCKS_WANTED, SMALLEST_BLOCK, LARGEST_BLOCK = 48, 8, 256
# Up to this many pixels are evaluated for each setting that is tried.
PATCH_PIXELS = 1_200_000
MARGIN, DENSE_TILE, SPARSE_TILE = 24, 208, 80
EXAMPLES = 12_000
FITTED, WITHHELD = 1, 2

Labels = Callable[[Block], np.ndarray]
Cell = tuple[int, int]


def count_by_cell(reference: Reference, labels: Labels, side: int) -> dict[Cell, np.ndarray]:
    """Labelled pixels by code, for each square cell that has some. Cells count from the reference's corner."""
    box, size = reference.box, int(reference.codes.max()) + 1
    counts: dict[Cell, np.ndarray] = defaultdict(lambda: np.zeros(size, np.int64))
    for block in reference.blocks:
        codes = labels(block)
        top, left = block.row - box.row, block.column - box.column
        for row in range(top // side, (top + block.height - 1) // side + 1):
            for column in range(left // side, (left + block.width - 1) // side + 1):
                y, x = row * side - top, column * side - left
                part = codes[max(y, 0) : y + side, max(x, 0) : x + side]
                if part.any():
                    counts[row, column][1:] += np.bincount(part.ravel(), minlength=size)[1:]
    return dict(sorted(counts.items()))


class Holdout:
    """Withholds a share of each class's blocks. A shape that is smaller than a block goes whole to one side."""

    def __init__(self, reference: Reference, share: float, seed: int) -> None:
        self.reference, box = reference, reference.box
        self.side = min(max(math.isqrt(box.height * box.width // BLOCKS_WANTED), SMALLEST_BLOCK), LARGEST_BLOCK)
        by_cell = count_by_cell(reference, reference.read, self.side)
        cells, counts = np.array(list(by_cell)), np.array(list(by_cell.values()))
        shares = counts / np.maximum(counts.sum(axis=0), 1)
        # Blocks in order of the class that they matter most to, and how much, so that even steps take some of each.
        rng = np.random.default_rng(seed)
        order = np.lexsort((rng.random(len(cells)), shares.max(axis=1), shares.argmax(axis=1)))
        withheld = order[np.diff(np.floor(np.arange(len(cells) + 1) * share + rng.random())) > 0]
        self._sides = np.full((box.height // self.side + 1, box.width // self.side + 1), FITTED, np.uint8)
        self._sides[tuple(cells[withheld].T)] = WITHHELD
        self.blocks, self.withheld_blocks = len(cells), len(withheld)

        bounds = shapely.bounds(reference.shapes)
        small = (bounds[:, 2:] - bounds[:, :2] <= self.side).all(axis=1)
        x, y = ((bounds[small, :2] + bounds[small, 2:]) // 2).T
        self._shapes, self._shape_sides = shapely.STRtree(reference.shapes[small]), self._sides[self._cells(y, x)]

    def _cells(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        box, (height, width) = self.reference.box, self._sides.shape
        down, across = (rows - box.row) // self.side, (columns - box.column) // self.side
        return down.clip(0, height - 1).astype(int), across.clip(0, width - 1).astype(int)

    def _labels(self, window: Block, side: int) -> np.ndarray:
        rows, columns = self._cells(*(np.arange(span.start, span.stop) for span in window.slices))
        of_shapes = burn(self._shapes, self._shape_sides, window)
        return self.reference.read(window) * (np.where(of_shapes, of_shapes, self._sides[rows][:, columns]) == side)

    def fitted(self, window: Block) -> np.ndarray:
        """The reference's codes, with 0 wherever they are withheld."""
        return self._labels(window, FITTED)

    def withheld(self, window: Block) -> np.ndarray:
        return self._labels(window, WITHHELD)


def draw_examples(
    imagery: LayerSource, names: Sequence[str], reference: Reference, labels: Labels, seed: int
) -> Examples:
    """As many pixels of each class, weighted back to the classes' true shares."""
    rng, box = np.random.default_rng(seed), reference.box
    by_cell = count_by_cell(reference, labels, DENSE_TILE)
    totals = np.sum(list(by_cell.values()), axis=0)
    if box.height * box.width <= PATCH_PIXELS:
        tiles = [box]
    else:
        side = DENSE_TILE if totals.sum() > 0.2 * len(by_cell) * DENSE_TILE**2 else SPARSE_TILE
        cells = _choose_cells(count_by_cell(reference, labels, side), PATCH_PIXELS // (side + 2 * MARGIN) ** 2, rng)
        tiles = [Block(box.row + row * side, box.column + column * side, side, side) for row, column in cells]
    patch, codes = _mosaic(imagery, names, labels, tiles)
    present = np.flatnonzero(np.bincount(codes.ravel())[1:]) + 1
    if len(present) < 2:
        raise InputError("The reference is too small to tune on: the part to fit lacks a second class. Label more.")
    drawn = []
    for code in present:
        positions = np.flatnonzero(codes == code)
        drawn.append(rng.choice(positions, min(len(positions), max(EXAMPLES // len(present), 500)), replace=False))
    positions = np.sort(np.concatenate(drawn))
    chosen = codes.take(positions)
    return Examples(patch, positions, chosen, totals[chosen] / np.bincount(chosen)[chosen])


def _choose_cells(by_cell: dict[Cell, np.ndarray], most: int, rng: np.random.Generator) -> list[Cell]:
    """The classes take turns to draw a cell, each favouring those that hold much of it."""
    cells, counts = list(by_cell), np.array(list(by_cell.values()), float)
    chosen: list[int] = []
    while len(chosen) < most and counts.any():
        for code in range(counts.shape[1]):
            if counts[:, code].any():
                chosen.append(rng.choice(len(cells), p=counts[:, code] / counts[:, code].sum()))
                counts[chosen[-1]] = 0
    return [cells[index] for index in sorted(chosen)]


def _mosaic(imagery: LayerSource, names: Sequence[str], labels: Labels, tiles: list[Block]) -> tuple[Patch, np.ndarray]:
    """The tiles with their margins, one above another with a row of no-data between, and their labels."""
    windows = [padded(tile, MARGIN, imagery.grid) for tile in tiles]
    shape = sum(outer.height + 1 for outer, _ in windows) - 1, max(outer.width for outer, _ in windows)
    layers, valid = {name: np.zeros(shape, np.float32) for name in names}, np.zeros(shape, bool)
    codes, top = np.zeros(shape, np.uint8), 0
    for outer, inner in windows:
        place, patch = Block(top, 0, outer.height, outer.width).slices, imagery.read(outer, names)
        for name in names:
            layers[name][place] = patch.layers[name]
        valid[place] = patch.valid
        codes[place][inner] = (labels(outer) * patch.valid)[inner]
        top += outer.height + 1
    return Patch(layers, valid), codes
