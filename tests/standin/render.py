"""Pixels as NPY, GeoTIFF and PNG."""

import io
from dataclasses import replace

import numpy as np
import PIL.Image
import rasterio
from rasterio import Affine

from .algorithms.display import visualize
from .demand import on_grid
from .errors import MAX_GRID_SIDE, MAX_PIXEL_BANDS, MAX_PIXEL_BYTES, NotModelled, ServiceError
from .model import spread
from .pixeltypes import union
from .projection import Grid, Projection, parse_crs

AFFINE_KEYS = ("scaleX", "shearX", "translateX", "shearY", "scaleY", "translateY")
MERCATOR_EDGE = 20037508.342789244


def check_fields(message, allowed):
    if unknown := sorted(message.keys() - set(allowed)):
        raise ServiceError(f'Invalid JSON payload received. Unknown name "{unknown[0]}": Cannot find field.')


def covering(image, projection):
    """The north-up grid of a projection's pixels over the image's region."""
    region = image.region or image.footprint
    if region is None:
        raise ServiceError("Unable to compute an unbounded image. Specify a region.")
    if projection.transform[4] > 0:
        projection = projection.then(Affine.scale(1, -1))
    col, row, width, height = region.window(projection)
    return Grid(projection.then(Affine.translation(col, row)), width, height)


def requested_grid(image, given):
    """The grid of a PixelGrid message. What it leaves out comes from the image."""
    check_fields(given, ("crsCode", "crsWkt", "affineTransform", "dimensions"))
    projection = image.first.projection
    crs = given.get("crsCode") or given.get("crsWkt") or projection.crs
    parse_crs(crs)
    if "affineTransform" not in given:
        if given.keys() - {"crsCode", "crsWkt"}:
            raise NotModelled("a grid with dimensions but no affine transform")
        return covering(image, projection if crs == projection.crs else Projection(crs).at_scale(projection.scale))
    check_fields(given["affineTransform"], AFFINE_KEYS)
    projection = Projection(crs, tuple(given["affineTransform"].get(key, 0) for key in AFFINE_KEYS))
    if not projection.scale:
        raise ServiceError("The affine transform is not invertible.")
    size = given.get("dimensions")
    return (
        Grid(projection, int(size.get("width", 0)), int(size.get("height", 0))) if size else covering(image, projection)
    )


def tile_grid(zoom, x, y):
    side = 2 * MERCATOR_EDGE / 2**zoom
    transform = (side / 256, 0, x * side - MERCATOR_EDGE, 0, -side / 256, MERCATOR_EDGE - y * side)
    return Grid(Projection("EPSG:3857", transform), 256, 256)


def prepared(image, request):
    """The image with a request's bandIds and visualizationOptions applied."""
    region, origin = image.region, image.origin
    if request.get("bandIds"):
        image = image.with_bands(image.select(request["bandIds"]))
    if options := request.get("visualizationOptions"):
        low, high = ([span.get(end, 0) for span in options.get("ranges", [])] or None for end in ("min", "max"))
        gamma, opacity = (_plain(options.get(key)) for key in ("gamma", "opacity"))
        image = visualize(image, None, None, None, low, high, gamma, opacity, options.get("paletteColors"), False)
    if not image.bands:
        raise ServiceError("Expression evaluates to an image with no bands.")
    return replace(image, region=region, origin=origin)


def _plain(value):
    return value["value"] if isinstance(value, dict) else value


def read(image, grid, blank, export_tile=None):
    """Each band as (height, width) values in its storage type, with `blank(dtype)` where it is masked."""
    layers = []
    for band, (values, mask) in zip(image.bands, on_grid(image, grid, export_tile), strict=True):
        dtype = band.type.storage
        filled = np.where(spread(mask, values) > 0, values, blank(dtype)).astype(dtype)
        layers.append(filled.reshape(grid.height, grid.width, *values.shape[1:]))
    return layers


def lowest(dtype):
    return -np.inf if dtype.kind == "f" else np.iinfo(dtype).min


def geotiff(layers, names, projection, nodata=None, driver="GTiff", **options):
    (height, width), transform = layers[0].shape, Affine(*projection.transform)
    profile = {"width": width, "height": height, "count": len(layers), "dtype": layers[0].dtype, "nodata": nodata}
    profile |= {"compress": "lzw", **options}
    with rasterio.MemoryFile() as memory:
        with memory.open(driver=driver, crs=projection.crs, transform=transform, **profile) as raster:
            raster.write(np.stack(layers))
            raster.descriptions = names
        return memory.read()


def _check_size(image, grid):
    if min(grid.width, grid.height) < 1:
        raise ServiceError("Pixel grid dimensions must be positive.")
    if max(grid.width, grid.height) > MAX_GRID_SIDE:
        size = f"{grid.width}x{grid.height}"
        raise ServiceError(f"Pixel grid dimensions ({size}) must be less than or equal to {MAX_GRID_SIDE}.")
    if len(image.bands) > MAX_PIXEL_BANDS:
        raise ServiceError(f"Number of bands ({len(image.bands)}) must be less than or equal to {MAX_PIXEL_BANDS}.")
    # Each band's mask counts as one more byte.
    size = grid.width * grid.height * sum(band.type.storage.itemsize + 1 for band in image.bands)
    if size > MAX_PIXEL_BYTES:
        raise ServiceError(f"Total request size ({size} bytes) must be less than or equal to {MAX_PIXEL_BYTES} bytes.")


def encode(image, grid, file_format):
    _check_size(image, grid)
    buffer = io.BytesIO()
    if file_format == "NPY":
        layers = dict(zip(image.names, read(image, grid, lowest), strict=True))
        records = np.empty((grid.height, grid.width), [(n, a.dtype, a.shape[2:]) for n, a in layers.items()])
        for name, layer in layers.items():
            records[name] = layer
        np.save(buffer, records)
    elif any(band.type.dimensions for band in image.bands):
        raise ServiceError(f"Array bands cannot be encoded as {file_format}.")
    elif file_format == "GEO_TIFF":
        dtype = union(*(band.type for band in image.bands)).storage
        layers = [layer.astype(dtype) for layer in read(image, grid, lowest)]
        return geotiff(layers, image.names, grid.projection, lowest(dtype))
    elif file_format in ("PNG", "JPEG", "AUTO_JPEG_PNG"):
        colours = on_grid(replace(visualize(image, *[None] * 8, True), origin=image.origin), grid)
        channels = [np.where(mask, values, 0) for values, mask in colours] + [colours[0][1] * 255]
        picture = PIL.Image.fromarray(np.stack(channels, -1).astype(np.uint8).reshape(grid.height, grid.width, 4))
        picture.convert("RGB").save(buffer, "JPEG") if file_format == "JPEG" else picture.save(buffer, "PNG")
    else:
        raise NotModelled(f"the file format {file_format}")
    return buffer.getvalue()
