"""Stage results kept in the run folder, each under a hash of everything that it depends on."""

import hashlib
import io
import json
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pydantic_core import to_jsonable_python

from pipeline.console import PACKAGES
from pipeline.runfolder import write_atomically

Arrays = dict[str, np.ndarray]


@cache
def _code_hash() -> str:
    """A hash of our own source. A result made by other code is stale, whether or not the version number moved."""
    root = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for path in sorted(path for package in PACKAGES for path in (root / package).rglob("*.*")):
        if path.suffix in (".py", ".html", ".toml", ".css", ".js"):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _describe(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        content = json.dumps(value.tolist()).encode() if value.dtype == object else value.tobytes()
        return [value.shape, hashlib.sha256(content).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "wkb"):
        return hashlib.sha256(value.wkb).hexdigest()
    if hasattr(value, "affine"):
        return [str(value.crs), tuple(value.affine), tuple(value.shape)]
    raise TypeError(f"{type(value)} cannot be part of a key")


def key_of(*inputs: Any) -> str:
    """A hash of plain data, settings, dataclasses, arrays, geometries and grids."""
    plain = to_jsonable_python([_code_hash(), *inputs], fallback=_describe, bytes_mode="hex", inf_nan_mode="strings")
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:32]


class StageCache:
    """Named arrays by stage and key. With no `folder`, nothing is kept.

    An entry is a .npz archive under zstd, which is much quicker than the archive's own compression. The archive has
    checksums and no pickles, so a damaged entry is computed again and none can run code.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.reused: set[str] = set()
        self._touched: set[Path] = set()

    def arrays(self, stage: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """What `compute` gave before under this key, or else what it gives now."""
        if self.folder is None:
            return compute()
        import pyarrow

        path = self.folder / stage / f"{key}.npz.zst"
        first_look = path not in self._touched
        self._touched.add(path)
        try:
            stream = pyarrow.CompressedInputStream(pyarrow.BufferReader(path.read_bytes()), "zstd")
            arrays = dict(np.load(io.BytesIO(stream.read())))
        except (OSError, EOFError, ValueError, BadZipFile):
            pass
        else:
            self.reused |= {stage} if first_look else set()
            return arrays
        arrays, archive = compute(), io.BytesIO()
        np.savez(archive, allow_pickle=False, **arrays)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, pyarrow.Codec("zstd", 1).compress(archive.getbuffer(), asbytes=True))
        return arrays

    def prune(self) -> None:
        """Drop what this run did not ask for, so that the folder does not grow with every rerun."""
        for path in set(self.folder.glob("*/*") if self.folder else ()) - self._touched:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
