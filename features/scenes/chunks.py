"""Decoded pieces of files, shared by all threads, so that a compressed tile is decoded once however windows fall."""

import threading
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from features.scenes import remote
from features.scenes.files import header, with_dataset
from features.scenes.scene import OWN_MASK, Source
from features.scenes.spill import Spill

# Room for two rows of tiles across a county's 30 bands.
MAX_BYTES = 448 * 2**20
MAX_SPENT_BYTES = 128 * 2**20


class Chunk(NamedTuple):
    """Whole blocks of some bands of a file."""

    source: Source
    overview: int | None
    bands: tuple[int, ...]
    top: int
    left: int
    height: int
    width: int


def _decode(chunk: Chunk) -> np.ndarray:
    kept = remote.cache_file(chunk.source, repr(chunk[1:]))
    if kept:
        try:
            dtype = header(chunk.source, chunk.overview).dtype(chunk.bands[0])
            return np.frombuffer(zlib.decompress(kept.read_bytes()), dtype).reshape(-1, chunk.height, chunk.width)
        except (OSError, zlib.error):
            pass  # not fetched yet, or damaged since
    window = Window(chunk.left, chunk.top, chunk.width, chunk.height)

    def read(dataset: DatasetReader) -> np.ndarray:
        if chunk.bands == (OWN_MASK,):
            return dataset.read_masks([1], window=window)
        return dataset.read(chunk.bands, window=window)

    pixels = with_dataset(chunk.source, read, chunk.overview)
    if kept:
        remote.keep(kept, zlib.compress(pixels.data, 1))
    return pixels


class ChunkCache:
    """The decoded chunks in memory and on disk.

    Least recently used first out, except that chunks which a scan has passed go before any other.

    With many scenes, what a scan still needs does not fit in memory. That goes to disk, which is quicker to read back
    than any format is to decode.
    """

    def __init__(self) -> None:
        self._live: OrderedDict[Chunk, np.ndarray] = OrderedDict()
        self._spent: OrderedDict[Chunk, np.ndarray] = OrderedDict()
        self._live_bytes = self._spent_bytes = 0
        self._spill = Spill()
        self._decoding: set[Chunk] = set()
        self._changed = threading.Condition(threading.Lock())

    def fetch(self, chunks: list[Chunk]) -> Iterator[tuple[int, np.ndarray]]:
        """Yield (position in `chunks`, pixels as bands × rows × columns), in any order.

        A chunk that another thread is decoding is left until last, so threads that want the same ones share the work.
        """
        postponed = []
        for at, chunk in enumerate(chunks):
            if chunk in self._decoding:
                postponed.append(at)
            else:
                yield at, self._get(chunk)
        for at in postponed:
            yield at, self._get(chunks[at])

    def retire(self, chunk: Chunk) -> None:
        """Note that a scan by rows will not come back to `chunk`."""
        with self._changed:
            pixels = self._live.pop(chunk, None)
            if pixels is not None:
                self._spent[chunk] = pixels
                self._live_bytes -= pixels.nbytes
                self._spent_bytes += pixels.nbytes

    def _get(self, chunk: Chunk) -> np.ndarray:
        with self._changed:
            while chunk in self._decoding:
                self._changed.wait()
            if chunk in self._live:
                self._live.move_to_end(chunk)
                return self._live[chunk]
            if chunk in self._spent:
                return self._spent[chunk]
            if (pixels := self._spill.get(chunk)) is not None:
                return pixels
            self._decoding.add(chunk)
        evicted: dict[Chunk, np.ndarray] = {}
        try:
            pixels = _decode(chunk)
            with self._changed:
                evicted = self._make_room(pixels.nbytes)
                self._decoding.update(evicted)
                self._live[chunk] = pixels
                self._live_bytes += pixels.nbytes
            for other, its_pixels in evicted.items():
                self._spill.put(other, its_pixels)
            return pixels
        finally:
            with self._changed:
                self._decoding -= {chunk, *evicted}
                self._changed.notify_all()

    def _make_room(self, size: int) -> dict[Chunk, np.ndarray]:
        """Evict chunks until `size` more bytes fit, and return those that are worth keeping on disk."""
        evicted = {}
        while self._spent and self._spent_bytes > min(MAX_SPENT_BYTES, MAX_BYTES - size - self._live_bytes):
            chunk, pixels = self._spent.popitem(last=False)
            self._spent_bytes -= pixels.nbytes
            # A slower thread may still want it, and decoding JPEG 2000 again costs a hundred times the writing.
            if chunk.source.name.endswith(".jp2"):
                evicted[chunk] = pixels
        while self._live and self._live_bytes > MAX_BYTES - size:
            chunk, pixels = self._live.popitem(last=False)
            self._live_bytes -= pixels.nbytes
            evicted[chunk] = pixels
        return evicted

    def clear(self) -> None:
        """Give the memory and the disk space back."""
        with self._changed:
            self._live.clear()
            self._spent.clear()
            self._spill.clear()
            self._live_bytes = self._spent_bytes = 0


CACHE = ChunkCache()
