"""Opening raster files: a bounded pool of datasets, their headers, and errors that name the file."""

import json
import os
import re
import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeVar

import rasterio
from affine import Affine
from odc.geo import CRS
from odc.geo.geobox import GeoBox
from rasterio._err import CPLE_BaseError
from rasterio.enums import Interleaving, MaskFlags
from rasterio.env import set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from features.errors import ServiceError
from features.redaction import redact
from features.scenes import remote
from features.scenes.scene import IN_ARCHIVE, OWN_MASK, Source, file_stamp, unreadable

Result = TypeVar("Result")

MAX_IDLE_DATASETS = 96
MAX_IDLE_BYTES = 96 * 2**20
# What GDAL says of a remote file. Any other failure is taken for a busy server, since a failed range may have no code.
MISSING = re.compile(r"code: 4(04|10)|NoSuchKey|does not exist|not recognized as", re.IGNORECASE)
REFUSED = re.compile(r"code: 40[0139]|Access ?Denied|Signature|AccessKey|access key", re.IGNORECASE)
UNREACHABLE = re.compile(r"CURL error|code: 0\b", re.IGNORECASE)

# Decoded pixels are kept in `chunks`, for all threads. GDAL would keep a second copy in 5% of the machine's memory.
if "GDAL_CACHEMAX" not in os.environ:
    set_gdal_config("GDAL_CACHEMAX", 48 * 2**20)
# Listing a folder of a thousand scenes for each one that is opened is slower than asking for its side files.
set_gdal_config("GDAL_DISABLE_READDIR_ON_OPEN", "TRUE")
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class Unavailable(ServiceError):
    """A provider lacks a file or refuses it, so that trying again would not help."""


class _Pool:
    """Open datasets that no thread is using, oldest first, each with the size of its decoding buffers."""

    def __init__(self) -> None:
        self._idle: list[tuple[object, DatasetReader, int]] = []
        self._lock = threading.Lock()

    def take(self, key: object) -> DatasetReader | None:
        with self._lock:
            at = next((at for at, entry in enumerate(self._idle) if entry[0] == key), None)
            return None if at is None else self._idle.pop(at)[1]

    def give_back(self, key: object, dataset: DatasetReader) -> None:
        height, width = dataset.block_shapes[0]
        with self._lock:
            self._idle.append((key, dataset, 4 * height * width * dataset.count))
            while len(self._idle) > 1 and (
                len(self._idle) > MAX_IDLE_DATASETS or sum(entry[2] for entry in self._idle) > MAX_IDLE_BYTES
            ):
                self._idle.pop(0)[1].close()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[1].close()


_pool = _Pool()
_locks = [threading.RLock() for _ in range(61)]
_archive_stamps: dict[str, dict[str, int]] = defaultdict(dict)


def close_datasets() -> None:
    """Close the datasets that no thread is using, and forget all headers."""
    _pool.close()
    _header.cache_clear()
    _with_crs.cache_clear()


def _local_path(source: Source) -> str:
    """The path that GDAL opens. It keeps an archive's listing by its path for good, and notices only some changes,
    so each version of an archive is spelled in its own way."""
    inside = IN_ARCHIVE.fullmatch(source.path)
    if not inside:
        return source.path
    stamps, name = _archive_stamps[inside["archive"]], Path(inside["archive"]).name
    at = inside.end("archive") - len(name)
    return source.path[:at] + f".{os.sep}" * stamps.setdefault(source.stamp, len(stamps)) + source.path[at:]


def _disk_path(name: str) -> Path:
    """The file on disk behind one of GDAL's names, such as /vsizip/a.zip/b.tif or NETCDF:"a.nc":red."""
    found = IN_ARCHIVE.fullmatch(name) or re.match(r'\w\w+:"?(?P<archive>(?:\w:)?[^":]+)', name)
    return Path(found["archive"] if found else name.removeprefix("/vsigzip/"))


def raster_files(path: Path | str) -> list[Path]:
    """Every file on disk that GDAL reads for a raster: itself, its sidecars, and a VRT's sources and theirs.

    A file that cannot be opened stands for itself alone, and whoever reads it reports the fault.
    """
    names = [str(path)]
    for name in names:
        if _disk_path(name).exists():
            with suppress(RasterioError, CPLE_BaseError), rasterio.open(name) as dataset:
                listed = dict.fromkeys(other if "/vsi" in other else os.path.normpath(other) for other in dataset.files)
                names += [other for other in listed if other not in names]
    paths = [_disk_path(name).absolute() for name in names]
    return sorted({file for found in paths for file in (found, *found.rglob("*")) if file.is_file()})


def with_sidecars(source: Source) -> Source:
    """A raster on disk, with a stamp that changes when any of its `raster_files` does."""
    if IN_ARCHIVE.fullmatch(source.path) and not source.path.lower().endswith(".vrt"):
        return source
    return replace(source, stamp=" ".join(map(file_stamp, raster_files(_local_path(source)))))


def _opening(source: Source) -> AbstractContextManager:
    """The lock on a file's header.

    One thread at a time reads a file's header: rasterio holds the GIL for part of that, and could wait for a download
    by another thread which needs it.
    """
    return _locks[hash(source.path) % len(_locks)]


def _use(path: str, source: Source, overview: int | None, work: Callable[[DatasetReader], Result]) -> Result:
    # A forked process must not share its parent's file positions.
    key = (path, source.stamp, overview, os.getpid())
    dataset = _pool.take(key)
    if dataset is None:
        options: dict[str, Any] = {} if overview is None else {"overview_level": overview}
        if source.access:
            # Formats such as VRT could name other files and addresses.
            options["driver"] = "JP2OpenJPEG" if source.name.lower().endswith(".jp2") else "GTiff"
        with _opening(source):
            dataset = rasterio.open(path, **options)
    try:
        result = work(dataset)
    except BaseException:
        dataset.close()
        raise
    _pool.give_back(key, dataset)
    return result


def _first_cause(error: BaseException) -> str:
    return _first_cause(error.__cause__) if error.__cause__ else redact(str(error)).strip().rstrip(".")


def with_dataset(source: Source, work: Callable[[DatasetReader], Result], overview: int | None = None) -> Result:
    """`work(dataset)`, on a dataset that no other thread is using. A remote file is tried several times."""
    access = source.access
    if access is None:
        try:
            return _use(_local_path(source), source, overview, work)
        except (RasterioError, CPLE_BaseError, OSError) as error:
            raise unreadable(source.name, _first_cause(error)) from None
    for attempt in range(access.busy_retries + 1):
        time.sleep(attempt and access.first_wait * 2 ** (attempt - 1))
        path, options = remote.locate(source, access)
        try:
            with rasterio.Env(**options):
                return _use(path, source, overview, work)
        except (RasterioError, CPLE_BaseError) as error:
            cause = _first_cause(error)
        if MISSING.search(cause):
            raise Unavailable(
                f"{source.name} is missing or damaged on the provider's server ({cause}). Name its scene in "
                "scenes.exclude, or ask for other dates."
            )
        if REFUSED.search(cause):
            raise Unavailable(f"{source.name} could not be fetched ({cause}). Check your sign-in.")
        if attempt >= access.retries and UNREACHABLE.search(cause):
            break
    raise ServiceError(
        f"{source.name} could not be fetched ({cause}). Check the network, then run again: what has been fetched is "
        "kept. If this scene always fails, name it in scenes.exclude."
    )


@lru_cache(maxsize=256)
def crs_named(text: str) -> CRS:
    """One shared object for each CRS, by its EPSG code where it has one, so that comparing them is quick."""
    crs = CRS(text)
    return crs_named(f"EPSG:{crs.epsg}") if crs.epsg and not text.startswith("EPSG:") else crs


@dataclass(frozen=True)
class Header:
    """What a file says about itself. The lists have an entry for each band, and `overviews` holds their factors."""

    shape: list[int]
    transform: list[float]
    crs: str | None
    block: list[int]
    interleaved: bool
    is_jpeg_2000: bool
    has_own_mask: bool
    overviews: list[int]
    dtypes: list[str]
    nodata: list[float | None]
    descriptions: list[str | None]
    colours: list[str]
    scales: list[float]
    offsets: list[float]
    tags: dict[str, str]

    def dtype(self, index: int) -> str:
        return "uint8" if index == OWN_MASK else self.dtypes[index - 1]

    @cached_property
    def grid(self) -> GeoBox:
        return GeoBox(
            (self.shape[0], self.shape[1]), Affine(*self.transform), crs_named(self.crs) if self.crs else None
        )


def _describe(dataset: DatasetReader) -> dict[str, Any]:
    if not dataset.count:
        raise RasterioError("it has no bands")
    tags = {**dataset.tags(ns="ENVI"), **dataset.tags()} if dataset.driver == "ENVI" else dataset.tags()
    return {
        "shape": list(dataset.shape),
        "transform": list(dataset.transform)[:6],
        "crs": dataset.crs.to_wkt() if dataset.crs else None,
        "block": list(dataset.block_shapes[0]),
        "interleaved": dataset.count > 1 and dataset.interleaving != Interleaving.band,
        "is_jpeg_2000": dataset.driver.startswith("JP2"),
        "has_own_mask": dataset.mask_flag_enums[0] == [MaskFlags.per_dataset],
        "overviews": dataset.overviews(1),
        "dtypes": list(dataset.dtypes),
        "nodata": list(dataset.nodatavals),
        "descriptions": list(dataset.descriptions),
        "colours": [colour.name for colour in dataset.colorinterp],
        "scales": list(dataset.scales),
        "offsets": list(dataset.offsets),
        "tags": {key.upper(): value for key, value in tags.items()},
    }


def header(source: Source, overview: int | None = None) -> Header:
    """The header of a file, or of one of its overviews (from 0)."""
    return _with_crs(source, overview) if source.crs else _header(source, overview)


@lru_cache(maxsize=16_384)
def _with_crs(source: Source, overview: int | None) -> Header:
    return replace(_header(source, overview), crs=source.crs)


@lru_cache(maxsize=16_384)
def _header(source: Source, overview: int | None) -> Header:
    kept = remote.cache_file(source, f"header {overview}")
    if kept:
        with suppress(OSError, ValueError, TypeError):  # not fetched yet, or damaged since
            return Header(**json.loads(kept.read_bytes()))
    with _opening(source):
        facts = with_dataset(source, _describe, overview)
    if kept:
        remote.keep(kept, json.dumps(facts).encode())
    return Header(**facts)
