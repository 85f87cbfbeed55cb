"""Open a user's file or archive within the stated limits, and list the files that go with it."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from features.errors import InputError
from features.limits import MAX_ARCHIVE_MEMBERS, MAX_SAMPLES, MAX_TABLE_BYTES, refuse_past

SMALLER = "Keep only the rows and columns that are needed."
SHAPEFILE_PARTS = (".dbf", ".shx", ".prj", ".cpg")
RASTER_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2", ".img")
# What GDAL reads beside a raster: its place, its no-data and colours, its mask, its overviews and Imagine's pixels.
RASTER_PARTS = (".prj", ".wld", ".tab", ".aux", ".aux.xml", ".msk", ".ovr", ".rrd", ".ige")


def files_read_for(path: Path) -> list[Path]:
    """Every existing file that reading the vector file, table or raster at `path` depends on, in a fixed order.

    A folder, such as a .gdb, gives the files directly in it. Locks, which come and go with reading, are left out.
    """
    suffix = path.suffix.lower()
    if path.is_dir():
        return sorted(file for file in path.glob("[!.]*") if file.is_file() and file.suffix.lower() != ".lock")
    if not path.is_file():
        return []
    if suffix in RASTER_SUFFIXES:
        return [path, *files_beside(path, *RASTER_PARTS, f"{suffix}w", f"{suffix[:2]}{suffix[-1]}w")]
    return [path, *(files_beside(path, *SHAPEFILE_PARTS) if suffix == ".shp" else pending_edits(path))]


def files_beside(path: Path, *suffixes: str) -> list[Path]:
    """The files named as `path` with one of `suffixes` after its own or in its place, in any letter case."""
    names = {f"{start}{suffix}".casefold() for start in (path.stem, path.name) for suffix in suffixes}
    return sorted(file for file in path.parent.iterdir() if file.name.casefold() in names and file.is_file())


def pending_edits(path: Path) -> list[Path]:
    """A GeoPackage's write-ahead log, if it holds anything. A GIS keeps saved edits there while the file is open."""
    # SQLite keeps the log beside the file that a link leads to.
    log = Path(f"{path.resolve() if path.is_symlink() else path}-wal")
    return [log] if log.is_file() and log.stat().st_size else []


def check_file(path: Path) -> None:
    """Raise unless `path` is a readable file of an acceptable size."""
    if not path.is_file():
        problem = "is a folder. Name the file in it" if path.is_dir() else "does not exist. Check the path"
        raise InputError(f"{path} {problem}.")
    refuse_past(MAX_TABLE_BYTES, path.stat().st_size, f"bytes in {path.name}", SMALLER)
    if not first_bytes(path):
        raise InputError(f"{path.name} is empty. Save or copy it again.")


def check_row_count(count: int, source: str) -> None:
    """Raise when a file has more rows than the limit."""
    refuse_past(MAX_SAMPLES, count, f"or more rows in {source}", "Use a random part of them.")


def first_bytes(path: Path) -> bytes:
    """The start of a file, which says what format it really has."""
    try:
        with path.open("rb") as file:
            return file.read(32)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Close any program that has it open.") from None


@contextmanager
def open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a zip file, unless it is damaged or would unpack past the limits."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            refuse_past(MAX_ARCHIVE_MEMBERS, len(members), f"files in {path.name}", "Zip only the one that is needed.")
            size = sum(member.file_size for member in members)
            refuse_past(MAX_TABLE_BYTES, size, f"bytes in {path.name} once unpacked", SMALLER)
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, UnicodeError) as error:
        raise InputError(f"{path.name} is damaged or has a password ({error}). Save or copy it again.") from None
