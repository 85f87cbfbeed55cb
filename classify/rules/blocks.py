"""Evaluate a plan on an image of any size, block by block, with the result that the whole image would give.

A neighbourhood needs only a margin around the block. A clump can run any distance, so clumps are settled first, one
pass over the image for each depth at which they are nested, and wait on disk.
"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from odc.geo.geobox import GeoBox

from classify.rules import clumps
from classify.rules.arrays import Patch, assign, evaluate
from classify.rules.compiler import simplified
from classify.rules.language import CLUMPS
from classify.rules.neighbourhoods import Frame
from classify.rules.scratch import ScratchImage
from classify.rules.steps import Plan
from features.local.windows import LARGEST_BLOCK, Block, blocks_of
from features.parallel import core_count, map_threads

# Each thread holds the layers of one block, which is up to about 60 MB.
MOST_THREADS = 6
REUSED_BYTES = 30 * 2**20


class LayerSource(Protocol):
    """Named layers on a grid, which has no CRS if the image is not placed on the Earth."""

    grid: GeoBox

    def read(self, window: Block, names: Sequence[str]) -> Patch:
        """A window that lies inside the grid. Called from many threads."""


def padded(window: Block, margin: int, grid: GeoBox) -> tuple[Block, tuple[slice, slice]]:
    """The window with a margin, as far as the grid goes, and where the window lies in that."""
    top, left = max(window.row - margin, 0), max(window.column - margin, 0)
    bottom = min(window.row + window.height + margin, grid.height)
    right = min(window.column + window.width + margin, grid.width)
    inner = Block(window.row - top, window.column - left, window.height, window.width)
    return Block(top, left, bottom - top, right - left), inner.slices


class BlockEvaluator:
    """A plan at work on an image. Temporary files go in `folder`. Neither `side` nor `threads` changes any result."""

    def __init__(
        self,
        plan: Plan,
        source: LayerSource,
        side: int | None = None,
        threads: int | None = None,
        folder: Path | None = None,
    ) -> None:
        self.plan, self.source, self.folder = simplified(plan), source, folder
        self.side, self.threads = side or LARGEST_BLOCK, threads or min(core_count(), MOST_THREADS)
        self.blocks = blocks_of(source.grid, self.side)
        self._settled: dict[int, ScratchImage] = {}
        # Once glibc has freed an array this large, it reuses smaller ones instead of mapping fresh pages for each.
        np.empty(REUSED_BYTES, np.uint8)

    def prepare(self) -> None:
        """Settle the clumps that the rules need. `classify` may then be called from many threads."""
        steps = self.plan.steps
        waiting = {i for i in self.plan.needed(self.plan.conditions) if steps[i].operator in CLUMPS} - set(
            self._settled
        )
        while waiting:
            ready = sorted(index for index in waiting if waiting.isdisjoint(self.plan.needed(steps[index].inputs)))
            self._settle(ready)
            waiting -= set(ready)

    def classify(self, window: Block) -> np.ndarray:
        """uint8 class codes, with 0 where there is no data."""
        self.prepare()
        images, valid = self._evaluate(window, self.plan.conditions)
        return assign(self.plan.tree, (images[index] for index in self.plan.conditions), valid)

    def layers(self, window: Block) -> dict[str, np.ndarray]:
        """Every named layer on a window, as float32 with NaN where there is no data.

        Clumps that no rule needs are not worth a pass over the image, and are measured within the window.
        """
        named = self.plan.layers
        self.prepare()
        images, valid = self._evaluate(window, set(named.values()))
        return {name: np.where(valid, images[index], np.float32("nan")) for name, index in named.items()}

    def _evaluate(self, window: Block, targets: Collection[int]) -> tuple[dict[int, np.ndarray], np.ndarray]:
        plan = self.plan
        needed = plan.needed(targets, self._settled)
        outer, inner = padded(window, plan.reach(targets, self._settled), self.source.grid)
        patch = self.source.read(
            outer, [str(plan.steps[i].formula) for i in needed if plan.steps[i].operator == "input"]
        )
        given = {index: self._settled[index].read(outer) for index in needed if index in self._settled}
        images = evaluate(plan, patch, targets, given)
        return {index: image[inner] for index, image in images.items()}, patch.valid[inner]

    def _settle(self, indices: list[int]) -> None:
        steps = self.plan.steps
        numbers = {index: self.plan.numbers(index) for index in indices}
        marked = {index: ScratchImage(self.side, self.folder) for index in indices}
        sources = {source for index in indices for source in steps[index].inputs}

        def mark(block: Block) -> dict[int, clumps.Rim]:
            images, valid = self._evaluate(block, sources)
            frame, rims = Frame(valid), {}
            for index in indices:
                layer, *condition = (images[source] for source in steps[index].inputs)
                values = clumps.clump_values(layer, frame)
                marks = clumps.mark(values, numbers[index][-1], *condition)
                marked[index].write(block.row, block.column, marks)
                rims[index] = clumps.Rim.of(values, marks)
            return rims

        by_block = list(map_threads(mark, self.blocks, self.threads))
        for index in indices:
            self._settled[index] = self._measure(index, marked.pop(index), [rims.pop(index) for rims in by_block])

    def _measure(self, index: int, marked: ScratchImage, rims: list[clumps.Rim]) -> ScratchImage:
        numbers, result = self.plan.numbers(index), ScratchImage(self.side, self.folder)
        totals = clumps.join(rims, -(-self.source.grid.width // self.side), numbers[-1])

        def finish(number: int) -> None:
            block = self.blocks[number]
            marks = marked.read(block)
            counts = clumps.count(marks)
            counts[rims[number].labels] = totals[number]
            result.write(
                block.row, block.column, clumps.measure(self.plan.steps[index].operator, numbers, marks, counts)
            )

        list(map_threads(finish, range(len(self.blocks)), self.threads))
        return result
