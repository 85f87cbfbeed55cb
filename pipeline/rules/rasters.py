"""Open a photograph or a reference raster, with or without a place on the Earth."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyproj
import rasterio
from odc.geo.geobox import GeoBox
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp
from rasterio.errors import NodataShadowWarning, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from features.errors import InputError
from features.limits import MAX_MAP_PIXELS, refuse_past
from features.local.windows import LARGEST_BLOCK, Block
from pipeline.inputs.crs import parse_crs
from pipeline.inputs.encodings import read_text
from pipeline.inputs.files import first_bytes

# By how a file starts. Other formats, such as VRT, could name further files and addresses.
DRIVERS = {
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): "GTiff",
    (b"\xff\xd8\xff",): "JPEG",
    (b"\x89PNG",): "PNG",
    (b"\0\0\0\x0cjP  ",): "JP2OpenJPEG",
    (b"EHFA_HEADER_TAG",): "HFA",
}
# By default GDAL keeps 5% of the machine's memory, and fills a cut-off JPEG or PNG in without a word.
GDAL_OPTIONS = {
    "GDAL_CACHEMAX": 64 * 2**20,
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
}
STRIP_WIDTH = 32 * LARGEST_BLOCK


def driver_of(path: Path) -> str | None:
    start = first_bytes(path) if path.is_file() else b""
    return next((driver for signatures, driver in DRIVERS.items() if start.startswith(signatures)), None)


@contextmanager
def open_raster(path: Path) -> Iterator[DatasetReader]:
    if not path.is_file():
        problem = "is a folder. Name one image in it" if path.is_dir() else "does not exist. Check the path"
        raise InputError(f"{path} {problem}.")
    if not (driver := driver_of(path)):
        raise InputError(f"{path.name} is not a GeoTIFF, JPEG, PNG or JPEG 2000 image. Export it as one.")
    try:
        with warnings.catch_warnings(), rasterio.Env(**GDAL_OPTIONS):
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            warnings.simplefilter("ignore", NodataShadowWarning)
            with rasterio.open(path.absolute(), driver=driver) as raster:
                refuse_past(MAX_MAP_PIXELS, raster.width * raster.height, f"pixels in {path.name}", "Cut it up.")
                if "complex" in raster.dtypes[0]:
                    raise InputError(f"{path.name} holds complex numbers. Give an image of brightness or classes.")
                yield raster
    except (RasterioError, CPLE_BaseError):
        raise InputError(f"{path.name} is damaged or cut short. Copy or download it again.") from None


def grid_of(raster: DatasetReader, stated_crs: str | None = None) -> GeoBox:
    """Its CRS is the stated one, the file's own, that of a .prj beside it, or None."""
    path = Path(raster.name)
    if raster.transform.is_degenerate:
        raise InputError(f"{path.name} has a pixel size of 0. Correct or remove its world file.")
    if raster.transform.is_identity:
        if stated_crs:
            raise InputError(f"rules.crs is set, but nothing places {path.name}. Put its world file beside it.")
        return GeoBox(raster.shape, raster.transform, None)
    crs = parse_crs(stated_crs) if stated_crs else raster.crs
    if not crs and path.with_suffix(".prj").is_file():
        try:
            crs = pyproj.CRS(read_text(path.with_suffix(".prj"), None))
        except pyproj.exceptions.CRSError:
            raise InputError(f"{path.stem}.prj is not a coordinate system. Remove it, and set rules.crs.") from None
    usable = crs and (crs.is_projected or crs.is_geographic)
    if usable and crs.is_geographic and max(abs(raster.bounds.top), abs(raster.bounds.bottom)) > 90.1:
        raise InputError(f"The coordinates of {path.name} are not degrees, as its CRS says. Correct it with rules.crs.")
    return GeoBox(raster.shape, raster.transform, crs.to_wkt() if usable else None)


def strips(grid: GeoBox) -> Iterator[Block]:
    """Wide windows from the top down, since JPEG and PNG can only be decoded in that order."""
    for row in range(0, grid.height, LARGEST_BLOCK):
        for column in range(0, grid.width, STRIP_WIDTH):
            yield Block(row, column, min(LARGEST_BLOCK, grid.height - row), min(STRIP_WIDTH, grid.width - column))


def read_pixels(raster: DatasetReader, strip: Block) -> tuple[np.ndarray, np.ndarray]:
    """Every band, shaped (bands, rows, columns), and where there is data. No-data is what all the bands lack."""
    window = rasterio.windows.Window.from_slices(*strip.slices)
    pixels, valid = raster.read(window=window), raster.dataset_mask(window=window) > 0
    if ColorInterp.alpha in raster.colorinterp:
        valid &= pixels[raster.colorinterp.index(ColorInterp.alpha)] > 0
    if pixels.dtype.kind == "f":
        valid &= np.isfinite(pixels).all(axis=0)
    return pixels, valid


def palette_of(raster: DatasetReader) -> np.ndarray | None:
    """The red, green, blue and alpha of each value, shaped (values, 4), if the first band has a palette."""
    if raster.colorinterp[0] != ColorInterp.palette:
        return None
    palette = np.zeros((np.iinfo(raster.dtypes[0]).max + 1, 4), np.uint8)
    for value, colour in raster.colormap(1).items():
        palette[value] = colour
    return palette
