"""The one pixel grid on which a run samples, maps and measures."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np
import shapely
from affine import Affine
from odc.geo import CRS
from odc.geo.geobox import GeoBox
from shapely.geometry.base import BaseGeometry

from features.errors import InputError
from features.limits import MAX_MAP_PIXELS, refuse_past
from features.projection import METRES_PER_DEGREE, transformer
from features.sensors import Sensor

LONLAT = CRS("EPSG:4326")
LANDSAT_METRES = 30
SOUTHERN_FALSE_NORTHING = 10_000_000
# Long edges bend when they are projected.
EDGE_DEGREES = 0.02
# An outline that follows pixel edges comes back from degrees a hair outside them.
TOLERANCE_PIXELS = 1e-3

# West, south, east and north, in degrees.
Bounds = tuple[float, float, float, float]


class Gridded(Protocol):
    """A scene, as far as choosing a grid goes."""

    @property
    def grid(self) -> GeoBox: ...
    @property
    def sensor(self) -> Sensor: ...


def pixel_metres(grid: GeoBox) -> float:
    """The nominal size of a pixel, which does not depend on where the grid lies."""
    size = abs(grid.affine.determinant) ** 0.5
    return size * METRES_PER_DEGREE if grid.crs and grid.crs.geographic else size


def _near(longitudes: np.ndarray, centre: float) -> np.ndarray:
    """Longitudes within 180° of `centre`, so that nothing jumps at the antimeridian."""
    return longitudes - 360 * np.round((longitudes - centre) / 360)


def _unwrapped(geometry: BaseGeometry, centre: float | None = None) -> BaseGeometry:
    def shift(points: np.ndarray) -> np.ndarray:
        return np.column_stack([_near(points[:, 0], points[0, 0] if centre is None else centre), points[:, 1]])

    return shapely.transform(geometry, shift)


def _outline(grid: GeoBox, crs: CRS) -> np.ndarray:
    """Points (n, 2) around the edge of a grid."""
    edge = shapely.segmentize(shapely.box(0, 0, 1, 1), 1 / 16)
    x, y = grid.affine @ tuple((shapely.get_coordinates(edge) * (grid.width, grid.height)).T)
    return np.column_stack((x, y) if grid.crs == crs else transformer(grid.crs, crs).transform(x, y))


@lru_cache(maxsize=1024)
def footprint(grid: GeoBox) -> BaseGeometry:
    """A grid's outline in degrees. Across the antimeridian, longitudes run on past ±180."""
    return _unwrapped(shapely.Polygon(_outline(grid, LONLAT)))


def _meets(shape: BaseGeometry, region: BaseGeometry) -> bool:
    return any(region.intersects(shapely.transform(shape, lambda xy: xy + (turn, 0))) for turn in (0, 360, -360))  # noqa: B023, RUF005


def box_meets(shape: BaseGeometry, bounds: Bounds | None) -> bool:
    """Whether a shape in degrees meets a (west, south, east, north) box, if there is one."""
    if bounds is None:
        return True
    west, south, east, north = bounds
    corners = shapely.multipoints([(west, south), (east + 360 * (east < west), north)])
    return _meets(shape, shapely.make_valid(corners.envelope))


def touches(grid: GeoBox, bounds: Bounds | None) -> bool:
    """Whether a grid meets a box in degrees, if there is one."""
    return bounds is None or box_meets(footprint(grid), bounds)


def overlaps(one: GeoBox, other: GeoBox) -> bool:
    """Whether two grids share any ground."""
    return one == other or _meets(footprint(one), footprint(other))


def _cover(points: np.ndarray, lattice: Affine, crs: CRS) -> GeoBox:
    """The smallest grid on `lattice` that holds the points (n, 2)."""
    if not np.isfinite(points).all():
        raise InputError(f"The region is too wide to map in {crs}. Give a --boundary around a smaller one.")
    x = _near(points[:, 0], lattice.c) if crs.geographic else points[:, 0]
    cols, rows = ~lattice @ (x, points[:, 1])
    left, top = (math.floor(values.min() + TOLERANCE_PIXELS) for values in (cols, rows))
    right, bottom = (math.ceil(values.max() - TOLERANCE_PIXELS) for values in (cols, rows))
    height, width = max(1, bottom - top), max(1, right - left)
    refuse_past(MAX_MAP_PIXELS, height * width, "pixels in the region", "Give a --boundary around a smaller one.")
    return GeoBox((height, width), lattice @ Affine.translation(left, top), crs)


def _boundary_points(boundary: BaseGeometry, crs: CRS) -> np.ndarray:
    points = shapely.get_coordinates(shapely.segmentize(_unwrapped(boundary), EDGE_DEGREES))
    return np.column_stack(transformer(LONLAT, crs).transform(*points.T))


def _check_boundary(boundary: BaseGeometry) -> None:
    west, south, east, north = boundary.bounds
    if not (-360 <= west <= east <= 360 and -90 <= south <= north <= 90):
        raise InputError("The boundary is empty, or is not in longitude and latitude. Check its file and its CRS.")


def _lattice(grid: GeoBox) -> tuple[float, ...]:
    """A key that is equal for grids whose pixels coincide."""
    a = grid.affine
    return round(pixel_metres(grid), 6), round(a.c / (a.a or 1), 3) % 1, round(a.f / (a.e or 1), 3) % 1


def choose_grid(scenes: Sequence[Gridded], boundary: BaseGeometry | None) -> GeoBox:
    """The grid of a local run, around `boundary` (EPSG:4326) or else around all that the optical scenes cover.

    It has the CRS that most scenes have, and their finest pixel lattice, so that those are read without resampling.
    """
    if not scenes:
        raise InputError("There is no scene to map. Check the dates and the imagery.")
    grids = Counter([scene.grid for scene in scenes if not scene.sensor.radar] or [scene.grid for scene in scenes])
    if boundary is not None:
        _check_boundary(boundary)
        region = shapely.make_valid(_unwrapped(boundary))
        covering = Counter({grid: count for grid, count in grids.items() if _meets(footprint(grid), region)})
        if not covering:
            ours, theirs = region.centroid, footprint(next(iter(grids))).centroid
            raise InputError(
                f"The boundary, around longitude {ours.x:.3f} and latitude {ours.y:.3f}, misses the scenes, around "
                f"{theirs.x:.3f} and {theirs.y:.3f}. Check the boundary's CRS, and that the scenes are the right ones."
            )
        grids = covering
    votes = Counter(str(grid.crs) for grid in grids.elements())
    home = str(utm_zone(boundary)) if boundary is not None else ""
    winner = min(votes, key=lambda name: (-votes[name], name != home, name))
    candidates = [grid for grid in grids.elements() if str(grid.crs) == winner]
    shared = Counter(map(_lattice, candidates))
    model = min(
        set(candidates), key=lambda grid: (round(pixel_metres(grid), 1), -shared[_lattice(grid)], grid.affine[:6])
    )
    crs, lattice = CRS(winner), model.affine
    if lattice.b or lattice.d or lattice.a < 0 or lattice.e > 0:
        size_x, size_y = math.hypot(lattice.a, lattice.d), math.hypot(lattice.b, lattice.e)
        lattice = Affine(size_x, 0, lattice.c, 0, -size_y, lattice.f)
    if boundary is not None:
        return _cover(_boundary_points(boundary, crs), lattice, crs)
    return _cover(np.concatenate([_outline(grid, crs) for grid in grids]), lattice, crs)


def utm_zone(boundary: BaseGeometry) -> CRS:
    """The WGS 84 UTM zone of the centre of a boundary in degrees."""
    west, south, east, north = _unwrapped(boundary).bounds
    zone = int(((west + east) / 2 + 180) % 360 // 6) + 1
    return CRS(f"EPSG:{(32600 if south + north >= 0 else 32700) + zone}")


def grid_for_boundary(boundary: BaseGeometry, resolution: float, crs: CRS | str | None = None) -> GeoBox:
    """A grid of `resolution` metres around `boundary` (EPSG:4326), by default in the UTM zone of its centre.

    Pixel edges lie on multiples of the resolution, as Sentinel-2's do. At 30 m pixel centres do, as Landsat's do.
    """
    _check_boundary(boundary)
    crs = utm_zone(boundary) if crs is None else CRS(crs)
    if crs.geographic:
        raise InputError(f"{crs} is in degrees, and the map's pixels are in metres. Name a projected CRS.")
    x = y = resolution / 2 if resolution == LANDSAT_METRES else 0
    if y and 32700 < (crs.epsg or 0) <= 32760:
        y += SOUTHERN_FALSE_NORTHING  # Landsat keeps to the northern zones, with negative northings
    return _cover(_boundary_points(boundary, crs), Affine(resolution, 0, x, 0, -resolution, y), crs)
