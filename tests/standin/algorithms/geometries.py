"""Geometry constructors and operations."""

from functools import partial

import numpy as np
import shapely

from ..describe import describe
from ..errors import Invalid, require
from ..geometry import Geometry, merged
from ..model import ErrorMargin, Feature
from ..projection import LONLAT, WGS84, convert, parse_crs
from ..registry import ALGORITHMS, algorithm, table

WORLD = Geometry(shapely.box(-180, -90, 180, 90))


def _positions(coordinates):
    try:
        return np.array([getattr(each, "point", each) for each in coordinates], float).reshape(-1, 2)
    except (TypeError, ValueError):
        raise Invalid("Invalid geometry coordinates.") from None


def _polygon(rings, even_odd):
    if rings and rings[0] and not isinstance(rings[0][0], list):
        rings = [rings]
    rings = [_positions(ring) for ring in rings]
    require(rings and min(map(len, rings)) >= 3, "LinearRing requires at least 3 points.")
    polygon = shapely.Polygon(rings[0], rings[1:])
    # Without the even-odd rule the inside is on the left, so a clockwise ring holds the rest of the Earth.
    return polygon if even_odd or polygon.exterior.is_ccw else WORLD.shape.difference(polygon)


def _rectangle(coordinates, _):
    corners = _positions(coordinates)
    require(len(corners) == 2, "A rectangle needs 2 points or 4 coordinates.")
    (west, south), (east, north) = corners
    return shapely.Polygon([(west, south), (east, south), (east, north), (west, north)])


def _construct(build, coordinates, frame, geodesic=None, *options):
    frame = frame or WGS84
    even_odd = options[-1] is not False if options else True
    geodesic = parse_crs(frame.crs).is_geographic if geodesic is None else geodesic
    require(geodesic or even_odd, "Planar geometries must use the even-odd rule.")
    shape = shapely.transform(build(coordinates, even_odd), frame.to_crs, interleaved=False)
    if frame.crs == LONLAT and not shape.is_empty:
        require(shape.bounds[1] >= -90 and shape.bounds[3] <= 90, "Invalid latitude.")
    return Geometry(shape, frame.crs, geodesic)


@algorithm("GeometryConstructors.Point")
def point(coordinates, frame):
    require(len(coordinates) == 2, "A point needs 2 coordinates.")
    return Geometry(frame.to_crs(*coordinates), frame.crs) if frame else Geometry(tuple(coordinates))


def _result(shape, frame):
    return Geometry(shape, (frame or WGS84).crs)


def _shape(geometry, frame):
    return geometry.in_crs((frame or WGS84).crs)


@algorithm("Geometry.area")
def area(geometry, _, frame):
    return geometry.in_pixels(frame).area if frame else geometry.area()


@algorithm("Geometry.bounds")
def bounds(geometry, margin, frame):
    _check_margin(geometry, margin, frame)
    west, south, east, north = _shape(geometry, frame).bounds
    return _result(_rectangle([west, south, east, north], None), frame)


def _check_margin(geometry, margin, frame):
    exact = geometry.point or geometry.crs == (frame or WGS84).crs
    need = "Unable to perform this geometry operation. Please specify a non-zero error margin."
    require(exact or (margin and margin.value), need)


@algorithm("Geometry.transform")
def transform(geometry, frame, margin, _):
    _check_margin(geometry, margin, frame)
    return _result(_shape(geometry, frame), frame)


def _in_metres(geometry, operation):
    """Apply a shapely operation in the UTM zone of the geometry."""
    crs = f"EPSG:{32601 + int((geometry.in_crs(LONLAT).centroid.x + 180) % 360 // 6)}"
    shape = operation(geometry.in_crs(crs))
    return Geometry(shapely.transform(shape, partial(convert, crs, LONLAT), interleaved=False), LONLAT, True)


@algorithm("Geometry.buffer")
def buffer(geometry, distance, _, frame):
    if frame:
        return _result(_shape(geometry, frame).buffer(distance * abs(frame.transform[0])), frame)
    return _in_metres(geometry, lambda shape: shape.buffer(distance))


@algorithm("Element.geometry", "Feature.geometry", "Image.geometry")
def element_geometry(element, margin, frame, _):
    geometry = element.geometry or (WORLD if hasattr(element, "bands") else None)
    return transform(geometry, frame, margin, None) if geometry and frame else geometry


@algorithm("Collection.geometry")
def collection_geometry(collection, _):
    return merged([element.geometry for element in collection.elements if element.geometry])


def _overlay(operation, left, right, _, frame):
    return _result(operation(_shape(left, frame), _shape(right, frame)), frame)


def _relation(predicate, left, right, _, frame):
    return bool(predicate(_shape(left, frame), _shape(right, frame)))


def _on_feature(name, feature, *options):
    return Feature(ALGORITHMS[f"Geometry.{name}"](feature.geometry, *options), feature.properties)


BUILDERS = {
    "MultiPoint": lambda points, _: shapely.MultiPoint(_positions(points)),
    "LineString": lambda points, _: shapely.LineString(_positions(points)),
    "LinearRing": lambda points, _: shapely.LinearRing(_positions(points)),
    "MultiLineString": lambda lines, _: shapely.MultiLineString([_positions(line) for line in lines]),
    "Polygon": _polygon,
    "MultiPolygon": lambda parts, rule: shapely.multipolygons(shapely.get_parts([_polygon(p, rule) for p in parts])),
    "Rectangle": _rectangle,
}
RELATIONS = {"intersects": shapely.intersects, "contains": shapely.covers, "containedIn": shapely.covered_by}
RELATIONS |= {"disjoint": shapely.disjoint}
table("GeometryConstructors.", {name: partial(_construct, build) for name, build in BUILDERS.items()})
table(
    "GeometryConstructors.",
    {"BBox": lambda *edges: Geometry(_rectangle(edges, None)), "MultiGeometry": lambda parts, *_: merged(parts)},
)
table("Feature.", {name: partial(_on_feature, name) for name in ("bounds", "buffer", "centroid", "simplify")})
table("Geometry.", {name: partial(_relation, predicate) for name, predicate in RELATIONS.items()})
table("Geometry.", {n: partial(_overlay, getattr(shapely, n)) for n in ("intersection", "union", "difference")})
table(
    "Geometry.",
    {
        "centroid": lambda geometry, _, frame: _result(_shape(geometry, frame).centroid, frame),
        "dissolve": lambda geometry, _, frame: _result(shapely.union_all(_shape(geometry, frame)), frame),
        "simplify": lambda geometry, margin, _: _in_metres(geometry, lambda shape: shape.simplify(margin.value)),
        "coordinates": lambda geometry: describe(geometry)["coordinates"],
        "geometries": lambda whole: [Geometry(p, whole.crs, whole.geodesic) for p in shapely.get_parts(whole.shape)],
        "type": lambda geometry: geometry.shape.geom_type,
    },
)
table(
    "",
    {
        "ErrorMargin": lambda value, _: ErrorMargin(value or 0),
        "Feature.area": lambda feature, *options: area(feature.geometry, *options),
        "Collection.bounds": lambda collection, *options: bounds(collection_geometry(collection, None), *options),
    },
)
