"""Stream one band of bytes into a Cloud-Optimised GeoTIFF."""

import errno
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from odc.geo.geobox import GeoBox
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.windows import Window

Block = tuple[int, int, np.ndarray]

_DRAFT = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "zstd", "zstd_level": 1, "sparse_ok": True}
# A mean of class codes would be another class.
_FINAL = {"compress": "deflate", "level": 1, "resampling": "nearest"}


def write_cog(
    path: Path,
    grid: GeoBox,
    blocks: Iterable[Block],
    nodata: int | None,
    palette: Mapping[int, tuple[int, ...]] | None,
    metadata: Mapping[str, str],
) -> None:
    """Write uint8 `blocks` of (row, column, pixels), of any size and in any order. What none covers is no-data.

    The bytes depend only on the pixels. On failure `path` is left as it was.
    """
    place = {"crs": grid.crs.to_wkt() if grid.crs else None, "transform": grid.transform, "nodata": nodata}
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
    checksums = []
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft, final = Path(scratch, "draft.tif"), Path(scratch, "final.tif")
        with rasterio.open(
            draft, "w", "GTiff", grid.width, grid.height, 1, dtype="uint8", bigtiff="yes", **place, **_DRAFT
        ) as image:
            image.update_tags(**metadata)
            if palette:
                image.write_colormap(1, palette)
            for row, col, pixels in blocks:
                window = Window(col, row, pixels.shape[1], pixels.shape[0])
                checksums.append((window, zlib.crc32(pixels.tobytes())))
                with _failing_as(full):
                    image.write(pixels, 1, window=window)
        with _failing_as(full):
            rasterio.shutil.copy(draft, final, driver="COG", bigtiff="if_safer", **_FINAL)
            # GDAL can close a file on a full disk without raising, so the pixels are read back.
            with rasterio.open(final) as image:
                if any(zlib.crc32(image.read(1, window=window)) != expected for window, expected in checksums):
                    raise full
        final.replace(path)


@contextmanager
def _failing_as(failure: OSError) -> Iterator[None]:
    """Turn GDAL's errors, which carry no errno, into `failure`. In a new folder, a write fails for lack of room."""
    try:
        yield
    except (RasterioError, CPLE_BaseError) as error:
        raise failure from error
