"""Masks, conditional replacement, clipping and painting."""

from dataclasses import replace

import numpy as np

from ..errors import Invalid, require
from ..geometry import Geometry, joined, merged, overlap
from ..model import Band, Collection, Image, Node, constant_band, derive, spread
from ..pixeltypes import BOOLEAN, DOUBLE, FLOAT, as_dtype, type_of, union
from ..projection import Pixels
from ..registry import algorithm, coerce, is_number, type_name


def against(image, other):
    """Each band with its partner in `other`, which has one band or as many."""
    count, given = len(image.bands), len(other.bands)
    require(
        given in (1, count), f"Images must contain the same number of bands or only 1 band. Got {count} and {given}."
    )
    return zip(image.bands, other.bands * (count if given == 1 else 1), strict=True)


def _weight(source):
    values, mask = source
    require(values.ndim == 1, "A mask must not be an array image.")
    if values.dtype.kind == "i":
        return (values > 0) & (mask > 0)
    return np.where((mask > 0) & (values > 0), np.minimum(values, 1), 0).astype(np.float32)


def zeroed(values, mask):
    return np.where(spread(mask, values) > 0, values, 0)


@algorithm("Image.updateMask")
def update_mask(image, mask):
    def run(source, new):
        return source[0], _weight(new) * (source[1] > 0)

    return image.with_bands(derive(a.name, a.type, run, [a, b]) for a, b in against(image, mask))


@algorithm("Image.selfMask")
def self_mask(image):
    def run(source):
        return source[0], source[1] * (source[0] != 0)

    return image.with_bands(derive(band.name, band.type, run, [band]) for band in image.bands)


@algorithm("Image.mask")
def get_or_set_mask(image, mask):
    def get(source):
        return source[1].astype(np.float32), np.ones(len(source[1]), bool)

    def put(source, new):
        return zeroed(*source), _weight(new)

    if mask is None:
        return image.with_bands(derive(band.name, FLOAT, get, [band]) for band in image.bands)
    return image.with_bands(derive(a.name, a.type, put, [a, b]) for a, b in against(image, mask))


def _choose(take, new, old, kind):
    widest = max(new, old, key=np.ndim)
    new, old = (spread(as_dtype(each, kind.dtype), widest) for each in (new, old))
    return np.where(spread(take, widest), new, old)


def _region(geometry, fractions):
    """A band whose mask is the geometry."""

    def run(pixels):
        return None, pixels.remember((geometry, fractions), lambda: geometry.cover(pixels, fractions))

    return Band("region", BOOLEAN, Node(run))


def _within(bands, region):
    def run(source, inside):
        return source[0], np.minimum(source[1], inside[1])

    return [derive(band.name, band.type, run, [band, region]) for band in bands]


@algorithm("Image.unmask")
def unmask(image, value, same_footprint):
    value = value or Image([constant_band(0)])
    if same_footprint and image.footprint:
        value = Image(_within(value.bands, _region(image.footprint, False)))

    def filled(band, fill):
        kind = union(band.type, fill.type)

        def run(old, new):
            empty = old[1] == 0
            return _choose(empty, new[0], old[0], kind), np.where(empty, new[1], old[1])

        return derive(band.name, kind, run, [band, fill])

    footprint = image.footprint if same_footprint else joined(image.footprint, value.footprint)
    return Image([filled(*pair) for pair in against(image, value)], image.properties, footprint)


@algorithm("Image.blend")
def blend(bottom, top):
    return unmask(top, bottom, False)


@algorithm("Image.where")
def where(image, test, value):
    def replaced(band, condition, new):
        require(not condition.type.dimensions, "The test image may not be an array image.")
        kind = union(band.type, new.type)

        def run(old, flag, fresh):
            return _choose((flag[0] != 0) & (flag[1] > 0) & (fresh[1] > 0), fresh[0], old[0], kind), old[1]

        return derive(band.name, kind, run, [band, condition, new])

    both = zip(against(image, test), against(image, value), strict=True)
    return image.with_bands(replaced(band, condition, new) for (band, condition), (_, new) in both)


def _clipped(image, geometry, fractions):
    bands = _within(image.bands, _region(geometry, fractions))
    for band in bands:
        band.node.within = geometry
    return replace(image, bands=bands, footprint=overlap(image.footprint, geometry), region=geometry)


@algorithm("Image.clip")
def clip(image, shape):
    geometry = coerce(shape, "Geometry")
    require(geometry, f"The geometry for image clipping must be a Geometry or Feature, not {type_name(shape)}.")
    require(not geometry.shape.is_empty, "The geometry for image clipping must not be empty.")
    return _clipped(image, geometry, True)


@algorithm("Image.clipToCollection")
def clip_to_collection(image, collection):
    require(isinstance(collection, Collection), "A FeatureCollection is required.")
    return _clipped(image, merged([each.geometry for each in collection.elements if each.geometry]), False)


def covered(geometries, pixels):
    """For each geometry, the positions of the pixels whose centre it holds."""
    for geometry in geometries:
        col, row, width, height = geometry.window(pixels.projection)
        cols, rows = pixels.cols, pixels.rows
        near = np.flatnonzero((cols >= col) & (cols <= col + width) & (rows >= row) & (rows <= row + height))
        yield near[geometry.cover(Pixels(pixels.projection, cols[near], rows[near]))]


def number_property(feature, name):
    value = feature.properties.get(name)
    if not is_number(value):
        raise Invalid(f"Property '{name}' must be a number, not {type_name(value)}.")
    return value


@algorithm("Image.paint")
def paint(image, collection, colour, width):
    features = [each for each in collection.elements if each.geometry]
    colours = [number_property(each, colour) if isinstance(colour, str) else colour for each in features]

    def outline(feature, projection):
        shape = feature.geometry.in_crs(projection.crs)
        wide = number_property(feature, width) if isinstance(width, str) else width
        pixel = abs(projection.transform[0])
        return Geometry((shape.boundary if shape.area else shape).buffer(max(wide, 1) * pixel / 2), projection.crs)

    def run(pixels):
        values, mask = np.zeros(pixels.size), np.zeros(pixels.size, bool)
        shapes = [each.geometry if width is None else outline(each, pixels.projection) for each in features]
        for inside, value in zip(covered(shapes, pixels), colours, strict=True):
            values[inside], mask[inside] = value, True
        return values, mask

    layer = Band("paint", DOUBLE, Node(run))

    def painted(band):
        # Paint takes the band's storage type, so codes over 255 need a wider image than ee.Image(0).
        kind = band.type if not band.type.integer else union(band.type, type_of(np.iinfo(band.type.storage).max))

        def over(old, new):
            return np.where(new[1], kind.cast(new[0]), old[0]), np.maximum(old[1], new[1])

        return derive(band.name, kind, over, [band, layer])

    return image.with_bands(map(painted, image.bands))
