"""Projections, resampling, and the images that describe the pixel grid."""

from dataclasses import replace

import numpy as np
import shapely
from rasterio import Affine

from ..errors import NotModelled, require
from ..geometry import Geometry
from ..model import Band, Image, Node, derive
from ..pixeltypes import DOUBLE, FLOAT, union
from ..projection import ELLIPSOID, LONLAT, WGS84, Pixels, Projection, cell, convert, parse_crs
from ..registry import algorithm, is_number, table


@algorithm("Projection")
def projection(crs, transform, transform_wkt):
    if transform_wkt:
        raise NotModelled("transformWkt")
    if isinstance(crs, Projection):
        return chosen(crs, transform, None)
    require(isinstance(crs, str), "The CRS must be a string.")
    parse_crs(crs)
    return chosen(Projection(crs), transform, None)


def chosen(base, transform, scale):
    """The projection that a crs argument, with a crsTransform or a scale, stands for."""
    require(transform is None or scale is None, "Cannot specify both crsTransform and scale.")
    if transform is None:
        return base if scale is None else base.at_scale(scale)
    require(len(transform) == 6 and all(map(is_number, transform)), "An affine transform must have 6 numbers.")
    require(Affine(*transform).determinant, "The affine transform is not invertible.")
    return Projection(base.crs, tuple(transform))


def gather(index, source):
    return source[0][index], source[1][index]


@algorithm("Image.reproject")
def reproject(image, crs, transform, scale):
    target = chosen(crs, transform, scale)
    bands = [
        Band(band.name, band.type, Node(gather, [band.node], lambda p: p.nearest(target), forces=target), target)
        for band in image.bands
    ]
    return replace(image, bands=bands, scaled=True)


@algorithm("Image.setDefaultProjection")
def set_default_projection(image, crs, transform, scale):
    target = chosen(crs, transform, scale)
    return image.with_bands(replace(band, projection=target) for band in image.bands)


@algorithm("Image.projection")
def image_projection(image):
    same = all(band.projection == image.first.projection for band in image.bands)
    require(same, "The bands of the specified image contains different projections. Use Image.select to pick one.")
    return image.first.projection


@algorithm("Image.resample")
def resample(image, mode):
    if mode != "bilinear":
        raise NotModelled(f"{mode} resampling")

    def smooth(band):
        require(band.projection is not WGS84, "Can't resample an image without a default projection.")
        kind, dx, dy = union(band.type, FLOAT), np.array([[0], [1], [0], [1]]), np.array([[0], [0], [1], [1]])

        def corners(pixels):
            x, y = (each - 0.5 for each in pixels.centres(band.projection))
            source, index = Pixels.distinct(band.projection, cell(x) + dx, cell(y) + dy)
            return source, (index, abs(1 - dx - x % 1) * abs(1 - dy - y % 1))

        def run(plan, source):
            values, mask = gather(plan[0], source)
            weights = plan[1] * (mask > 0)
            total = weights.sum(0)
            return ((np.where(mask, values, 0) * weights).sum(0) / total).astype(kind.dtype), total >= 0.5

        return derive(band.name, kind, run, [band], lambda p: p.remember((mode, band.projection), lambda: corners(p)))

    return image.with_bands(map(smooth, image.bands))


@algorithm("Image.translate")
def translate(image, x, y, units, frame):
    require(units in ("meters", "pixels"), "Units must be 'meters' or 'pixels'.")
    frame = frame or image.first.projection
    dx, dy = (x, y) if units == "pixels" else (x / frame.scale, y / frame.scale)
    east, north = np.subtract(frame.to_crs(dx, dy), frame.to_crs(0, 0))

    def move(pixels):
        if pixels.projection.crs != frame.crs:
            raise NotModelled("translate in a CRS other than the request's")
        a, b, c, d, e, f = pixels.projection.transform
        back = Projection(frame.crs, (a, b, c - east, d, e, f - north))
        return pixels.remember(("moved", back), lambda: Pixels(back, pixels.cols, pixels.rows)), slice(None)

    return Image([derive(band.name, band.type, gather, [band], move) for band in image.bands], image.properties)


@algorithm("Image.clipToBoundsAndScale")
def clip_to_bounds_and_scale(image, geometry, width, height, longest, scale):
    geometry = geometry or image.footprint
    require(geometry, "The geometry for image clipping must be bounded.")
    given = [width is not None or height is not None, longest is not None, scale is not None]
    require(sum(given) < 2, "Give only one of width and height, maxDimension, or scale.")
    require((width is None) == (height is None), "Width and height must be given together.")
    target = image.first.projection
    if scale is not None:
        target = target.at_scale(scale)
    elif any(given):
        west, south, east, north = geometry.in_crs(target.crs).bounds
        side = longest and max(east - west, north - south) / longest
        across, down = side or (east - west) / width, side or (north - south) / height
        target = Projection(target.crs, (across, 0, west, 0, -down, north))
    col, row, columns, rows = geometry.window(target)
    box = shapely.transform(shapely.box(col, row, col + columns, row + rows), target.to_crs, interleaved=False)
    box = Geometry(box, target.crs)
    return Image([replace(band, projection=target) for band in image.bands], image.properties, box, box, True)


def _authalic(latitude):
    """Square metres between the equator and a latitude, for each radian of longitude."""
    sine, e = np.sin(np.radians(latitude)), ELLIPSOID.es**0.5
    return ELLIPSOID.b**2 / 2 * (sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e)


def _area(pixels):
    """The quadrilateral of each pixel's corners, in a cylindrical equal-area projection of the ellipsoid."""
    own = pixels.projection
    corners, index = pixels.around(((0, 0), (1, 0), (1, 1), (0, 1)))
    lon, lat = convert(own.crs, LONLAT, *own.to_crs(corners.cols * 1.0, corners.rows * 1.0))
    x, y = np.radians((lon[index] - lon[index[0]] + 180) % 360 - 180), _authalic(lat)[index]
    return abs((x[2] - x[0]) * (y[3] - y[1]) - (x[3] - x[1]) * (y[2] - y[0])) / 2, pixels.everywhere


def _coordinates(frame, names):
    def axis(i):
        return Node(lambda pixels: (pixels.centres(frame)[i], pixels.everywhere))

    return Image([Band(name, DOUBLE, axis(i), frame) for i, name in enumerate(names)])


@algorithm("Image.random")
def random(seed, distribution):
    """A hash of each pixel's place, so the result does not depend on what else is requested."""
    if distribution != "uniform":
        raise NotModelled(f"the {distribution} distribution")

    def run(pixels):
        bits = np.full(pixels.size, seed).astype(np.uint64)
        for axis in pixels.projection.to_crs(pixels.cols + 0.5, pixels.rows + 0.5):
            bits += np.round(axis * 1e6).astype(np.int64).astype(np.uint64)
            for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
                bits = (bits ^ (bits >> 30)) * np.uint64(factor)
        return (bits >> 11) / 2**53, pixels.everywhere

    return Image([Band("random", DOUBLE, Node(run))])


def _transform_text(frame):
    cells = zip(("0_0", "0_1", "0_2", "1_0", "1_1", "1_2"), frame.transform, WGS84.transform, strict=True)
    given = "".join(f', \n  PARAMETER["elt_{at}", {float(value)}]' for at, value, unit in cells if value != unit)
    return f'PARAM_MT["Affine", \n  PARAMETER["num_row", 3], \n  PARAMETER["num_col", 3]{given}]'


table(
    "Image.",
    {
        "pixelArea": lambda: Image([Band("area", DOUBLE, Node(_area))]),
        "pixelLonLat": lambda: _coordinates(WGS84, ("longitude", "latitude")),
        "pixelCoordinates": lambda frame: _coordinates(frame, "xy"),
    },
)
table(
    "Projection.",
    {
        "atScale": Projection.at_scale,
        "crs": lambda frame: frame.crs,
        "wkt": lambda frame: parse_crs(frame.crs).to_wkt("WKT1_GDAL"),
        "transform": _transform_text,
        "nominalScale": lambda frame: frame.scale,
        "scale": lambda frame, x, y: frame.then(Affine.scale(x, y)),
        "translate": lambda frame, x, y: frame.then(Affine.translation(x, y)),
    },
)
