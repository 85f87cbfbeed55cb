"""Products delivered as zip or tar files, which are read in place."""

import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rasterio.env import set_gdal_config

from features.limits import MAX_ARCHIVE_BYTES, MAX_ARCHIVE_MEMBERS, refuse_past
from features.scenes.scene import IN_ARCHIVE, Source, unreadable

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz")
MAX_METADATA_BYTES = 64 * 2**20

# GDAL would leave an index beside each .tar.gz, in the user's folder.
set_gdal_config("CPL_VSIL_GZIP_WRITE_PROPERTIES", "NO")


@contextmanager
def _named_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error) as error:
        raise unreadable(name, error) from None


def _entries(path: Path) -> Iterator[tuple[str, int, bool]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            yield from ((info.filename, info.file_size, not info.is_dir()) for info in archive.infolist())
    else:
        with tarfile.open(path) as tar:
            yield from ((info.name.removeprefix("./"), info.size, info.isfile()) for info in tar)


def members(path: Path) -> list[str]:
    """The files in an archive. One that is past the limits is refused as soon as that shows."""
    names, total = [], 0
    remedy = "Unpack the scenes that you need."
    with _named_errors(str(path)):
        for count, (name, size, is_file) in enumerate(_entries(path), 1):
            total += size
            refuse_past(MAX_ARCHIVE_MEMBERS, count, f"or more files in {path}", remedy)
            refuse_past(MAX_ARCHIVE_BYTES, total, f"or more bytes in {path} once unpacked", remedy)
            if is_file:
                names.append(name)
    return names


def read_bytes(source: Source) -> bytes:
    """A metadata file, in an archive or not."""
    inside = IN_ARCHIVE.fullmatch(source.path)
    with _named_errors(source.name):
        if not inside:
            with Path(source.path).open("rb") as file:
                content = file.read(MAX_METADATA_BYTES + 1)
        elif inside[1]:
            with zipfile.ZipFile(inside["archive"]) as archive, archive.open(inside["member"]) as member:
                content = member.read(MAX_METADATA_BYTES + 1)
        else:
            with tarfile.open(inside["archive"]) as tar:
                stream = tar.extractfile(next(i for i in tar if i.name.removeprefix("./") == inside["member"]))
                content = stream.read(MAX_METADATA_BYTES + 1) if stream else b""
    refuse_past(MAX_METADATA_BYTES, len(content), f"or more bytes in {source.name}", "Download the product again.")
    return content
