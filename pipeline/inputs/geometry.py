"""Repair and reproject arrays of shapely geometries."""

import numpy as np
import pyproj
import shapely
from shapely import GeometryType

from features.projection import transformer

POLYGONAL = (GeometryType.POLYGON, GeometryType.MULTIPOLYGON)


def repaired(geometries: np.ndarray) -> np.ndarray:
    """Valid two-dimensional geometries, with None for those that are empty or have no finite coordinates.

    A collection, such as a KML outline with its pin, keeps only its polygons, or else its points.
    """
    geometries = np.array(geometries, dtype=object)
    raised = shapely.has_z(geometries) | shapely.has_m(geometries)
    geometries[raised] = shapely.force_2d(geometries[raised])
    coordinates, owners = shapely.get_coordinates(geometries, return_index=True)
    geometries[owners[~(np.abs(coordinates) < 1e12).all(axis=1)]] = None
    for place in np.flatnonzero(shapely.get_type_id(geometries) == GeometryType.GEOMETRYCOLLECTION):
        geometries[place] = _main_parts(geometries[place])
    invalid = ~shapely.is_valid(geometries)
    geometries[invalid] = shapely.make_valid(geometries[invalid], method="structure", keep_collapsed=False)
    geometries[shapely.is_empty(geometries)] = None
    return geometries


def _main_parts(collection: shapely.Geometry) -> shapely.Geometry | None:
    parts = shapely.get_parts(collection)
    while (shapely.get_type_id(parts) >= GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    parts = parts[~shapely.is_empty(parts)]
    for dimensions, join in ((2, shapely.multipolygons), (0, shapely.multipoints), (1, shapely.multilinestrings)):
        if len(chosen := parts[shapely.get_dimensions(parts) == dimensions]):
            return chosen[0] if len(chosen) == 1 else join(chosen)
    return None


def reproject(geometries: np.ndarray, source: object, target: object) -> np.ndarray:
    """Geometries in `target`. Each system is anything whose text names one.

    Long edges get more vertices first, since a straight edge becomes a curve.
    """
    system = pyproj.CRS(str(source))
    if system == pyproj.CRS(str(target)):
        return geometries
    lengths = np.nan_to_num(shapely.length(geometries))
    step = np.maximum(0.005 if system.is_geographic else 500.0, lengths / 10_000)
    long = lengths > 4 * step
    dense = geometries.copy()
    dense[long] = shapely.segmentize(geometries[long], step[long])

    def move(points: np.ndarray) -> np.ndarray:
        # Places that the target cannot show go far off it, because GEOS refuses rings that are not finite.
        moved = np.column_stack(transformer(source, target).transform(*points.T))
        return np.where(np.isfinite(moved), moved, 1e11)

    return shapely.transform(dense, move)
