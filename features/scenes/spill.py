"""Arrays that do not fit in memory, in nameless temporary files that vanish with the process."""

import mmap
import os
import shutil
import tempfile
import threading
from collections import deque
from collections.abc import Hashable
from typing import IO

import numpy as np

FILE_BYTES = 256 * 2**20
MAX_FILES = 64
MIN_FREE_BYTES = 2 * 2**30


def _size(file: IO[bytes]) -> int:
    """A file's length. Its position is no guide, since on Windows mapping a file rewinds it."""
    return file.seek(0, os.SEEK_END)


class Spill:
    """A store on disk for the latest arrays, as far as it has room. One that is not kept is simply not found."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process = os.getpid()
        self._files: deque[IO[bytes]] = deque()
        self._index: dict[Hashable, tuple[IO[bytes], int, np.dtype, tuple[int, ...]]] = {}

    def put(self, key: Hashable, array: np.ndarray) -> None:
        with self._lock:
            if self._process != os.getpid():  # a fork's files are still its parent's
                self._process, self._files, self._index = os.getpid(), deque(), {}
            try:
                file = self._file_with_room()
                start = file.seek(-_size(file) % mmap.ALLOCATIONGRANULARITY, os.SEEK_END)
                if file.write(array.data) == array.nbytes:
                    self._index[key] = file, start, array.dtype, array.shape
            except OSError:
                return

    def get(self, key: Hashable) -> np.ndarray | None:
        """A read-only view, of which only the pages that are looked at are read."""
        with self._lock:
            if key not in self._index:
                return None
            file, start, dtype, shape = self._index[key]
            pages = mmap.mmap(
                file.fileno(), dtype.itemsize * int(np.prod(shape)), access=mmap.ACCESS_READ, offset=start
            )
        return np.frombuffer(pages, dtype).reshape(shape)

    def clear(self) -> None:
        with self._lock:
            while self._files:
                self._drop_oldest()

    def _file_with_room(self) -> IO[bytes]:
        if not self._files or _size(self._files[-1]) >= FILE_BYTES:
            if len(self._files) >= MAX_FILES or shutil.disk_usage(tempfile.gettempdir()).free < MIN_FREE_BYTES:
                if not self._files:
                    raise OSError("the disk is nearly full")
                self._drop_oldest()
            self._files.append(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        return self._files[-1]

    def _drop_oldest(self) -> None:
        oldest = self._files.popleft()
        self._index = {key: entry for key, entry in self._index.items() if entry[0] is not oldest}
        oldest.close()
