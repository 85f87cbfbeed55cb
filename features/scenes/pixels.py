"""One band of a file, resampled by nearest neighbour."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from features.scenes.chunks import CACHE, Chunk
from features.scenes.files import header
from features.scenes.placement import Lattice, Scatter
from features.scenes.scene import OWN_MASK, Source

# Small blocks are decoded several at a time, since each call to GDAL costs as much as decoding one.
CHUNK_VALUES = 2**19
CHUNK_ROWS = 256
# Windows overlap by less than this, so a scan has passed a chunk that ends this far inside a window.
OVERLAP = 64
FEW_ROWS = 32
# Past this, keeping a file's sampled tiles on disk for the map costs more than decoding them again.
MOST_PIXELS_TO_KEEP = 150_000_000


@dataclass
class FileBand:
    """Band `index` of a file or its overview.

    Where a file interleaves its bands, the `companions` are gathered in the same pass, and left in `gathered` for
    the other bands of the same window.
    """

    source: Source
    overview: int | None
    index: int
    companions: tuple[int, ...]
    gathered: dict[tuple, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.header = header(self.source, self.overview)
        self._dtype = self.header.dtype(self.index)
        together = self.header.interleaved and len(set(self.header.dtypes)) == 1 and self.index != OWN_MASK
        self._bands = tuple(index for index in self.companions if index != OWN_MASK) if together else (self.index,)

    def read(
        self, where: Lattice | Scatter, shape: tuple[int, ...], convert: Callable[[np.ndarray], np.ndarray], fill: float
    ) -> np.ndarray:
        """`convert` of the stored values, in a new array of `shape` that holds `fill` outside the file."""
        if not (where.rows.size and where.cols.size):
            return np.full(shape, fill, convert(np.empty(0, self._dtype)).dtype)
        key = self.source, self.overview, self._bands
        stored = self.gathered.get(key)
        if stored is None:
            stored = (self._points if isinstance(where, Scatter) else self._block)(where.rows, where.cols)
            if len(stored) > 1:
                self.gathered[key] = stored
        values = convert(stored[self._bands.index(self.index)])
        if isinstance(where, Lattice):
            # A coarser band is converted at its own size, and only then repeated.
            for axis in (1, 0):
                if (repeats := where.repeats[axis]) is not None:
                    values = values.take(repeats, axis=axis, mode="clip")
        if values.size == math.prod(shape):
            return values.reshape(shape)
        whole = np.full(shape, fill, values.dtype)
        whole[where.target] = values
        return whole

    def _chunk_shape(self, sparse: bool) -> tuple[int, int]:
        height, width = self.header.block
        # Asked for several JPEG 2000 tiles at once, GDAL loses its threads' errors and returns garbage for a bad one.
        if sparse or self.header.is_jpeg_2000:
            return height, width
        room = CHUNK_VALUES // (height * width * len(self._bands))
        # Over a network, nothing is fetched that the window does not touch, save more strips.
        across = 1 if self.source.access else max(1, min(room, self.header.shape[1] // width, 4))
        return height * max(1, min(room // across * 4, CHUNK_ROWS // height)), width * across

    def _chunk(self, top: int, left: int, height: int, width: int) -> Chunk:
        rows, cols = self.header.shape
        height, width = min(height, rows - top), min(width, cols - left)
        return Chunk(self.source, self.overview, self._bands, top, left, height, width)

    def _block(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The stored values (bands, rows, columns) at strictly ascending indices."""
        height, width = self._chunk_shape(sparse=len(rows) < FEW_ROWS or rows[-1] - rows[0] > 3 * len(rows))
        pieces = list(product(_split(rows, height), _split(cols, width)))
        chunks = [self._chunk(down[0], across[0], height, width) for down, across in pieces]
        stored = np.empty((len(self._bands), len(rows), len(cols)), self._dtype)
        passed_row, passed_col = int(rows[-1]) - OVERLAP, int(cols[-1]) - OVERLAP
        for at, pixels in CACHE.fetch(chunks):
            (top, to_rows, from_rows), (left, to_cols, from_cols) = pieces[at]
            stored[:, to_rows, to_cols] = pixels[:, from_rows][:, :, from_cols]
            if top + height <= passed_row and (left + width <= passed_col or cols[-1] == self.header.shape[1] - 1):
                CACHE.retire(chunks[at])
        return stored

    def _points(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The stored values (bands, points)."""
        top, left = int(rows.min()), int(cols.min())
        bottom, right = int(rows.max()) + 1, int(cols.max()) + 1
        if (bottom - top) * (right - left) <= 8 * len(rows):
            block = self._block(np.arange(top, bottom), np.arange(left, right))
            return block.reshape(len(block), -1).take((rows - top) * (right - left) + (cols - left), axis=1)
        # Tiles are taken as a window would take them, so that sampling and mapping decode each one once between them.
        is_striped = self.header.block[1] >= self.header.shape[1]
        height, width = self._chunk_shape(sparse=is_striped and 4 * len(np.unique(rows)) < bottom - top)
        numbers = (rows // height).astype(np.int64) * self.header.shape[1] + cols // width
        order = np.argsort(numbers, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
        corners = [(int(rows[group[0]]) // height * height, int(cols[group[0]]) // width * width) for group in groups]
        stored = np.empty((len(self._bands), len(rows)), self._dtype)
        chunks = [self._chunk(*corner, height, width) for corner in corners]
        for at, pixels in CACHE.fetch(chunks):
            group, (top, left) = groups[at], corners[at]
            stored[:, group] = pixels[:, rows[group] - top, cols[group] - left]
            if not is_striped and math.prod(self.header.shape) > MOST_PIXELS_TO_KEEP:
                CACHE.retire(chunks[at])
        return stored


def _split(indices: np.ndarray, size: int) -> list[tuple[int, slice, slice | np.ndarray]]:
    """For each chunk along an axis that holds some of `indices`: its start, which of them, and where within it."""
    first, stop = int(indices[0]), int(indices[-1]) + 1
    if stop - first == len(indices):
        spans = [
            (start, max(start, first), min(start + size, stop)) for start in range(first - first % size, stop, size)
        ]
        return [(start, slice(a - first, b - first), slice(a - start, b - start)) for start, a, b in spans]
    numbers, begins = np.unique(indices // size, return_index=True)
    ends = [*begins[1:], len(indices)]
    starts = (numbers * size).tolist()
    return [(start, slice(a, b), indices[a:b] - start) for start, a, b in zip(starts, begins, ends, strict=True)]
