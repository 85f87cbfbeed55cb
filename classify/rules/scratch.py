"""An image that waits on disk, so that memory does not grow with it."""

import tempfile
import threading
from pathlib import Path

import numpy as np

from features.local.windows import Block


class ScratchImage:
    """An image in a temporary file.

    Written in square blocks of one `side`, and read in any window. What was not written reads as 0.

    Pixels may have further axes, such as bands. The file has no name, and goes when the image does.
    """

    def __init__(self, side: int, folder: Path | None = None) -> None:
        self.side = side
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._lock = threading.Lock()
        self._blocks: dict[tuple[int, int], tuple[int, tuple[int, ...]]] = {}
        self._dtype = np.dtype(np.uint8)
        self._pixel_shape: tuple[int, ...] = ()

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def write(self, row: int, column: int, pixels: np.ndarray) -> None:
        """Store one block, or a strip of them side by side. `row` and `column` are multiples of `side`."""
        for left in range(0, pixels.shape[1], self.side):
            block = np.ascontiguousarray(pixels[:, left : left + self.side])
            with self._lock:
                self._dtype, self._pixel_shape = block.dtype, block.shape[2:]
                self._blocks[row, column + left] = self._file.seek(0, 2), block.shape
                self._file.write(block.data)

    def blocks(self) -> list[Block]:
        """The blocks that were written."""
        return [Block(*corner, *shape[:2]) for corner, (_, shape) in sorted(self._blocks.items())]

    def read(self, window: Block) -> np.ndarray:
        """The pixels of `window`, shaped (height, width, ...)."""
        row, column, height, width = window
        pixels = np.zeros((height, width, *self._pixel_shape), self._dtype)
        for top in range(row - row % self.side, row + height, self.side):
            for left in range(column - column % self.side, column + width, self.side):
                if (top, left) not in self._blocks:
                    continue
                offset, shape = self._blocks[top, left]
                first, last = max(row - top, 0), min(row + height - top, shape[0])
                rows = np.empty((max(last - first, 0), *shape[1:]), self._dtype)
                with self._lock:
                    self._file.seek(offset + first * rows[:1].nbytes)
                    self._file.readinto(rows.data)
                part = rows[:, max(column - left, 0) : column + width - left]
                y, x = top + first - row, max(left - column, 0)
                pixels[y : y + part.shape[0], x : x + part.shape[1]] = part
        return pixels
