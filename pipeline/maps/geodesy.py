"""True ground area on the WGS 84 ellipsoid, whatever the coordinate system."""

from functools import lru_cache

import numpy as np
import pyproj
import shapely
from odc.geo.geobox import GeoBox

from features.projection import METRES_PER_DEGREE, transformer
from pipeline.inputs.geometry import reproject

LONLAT = "EPSG:4326"
ELLIPSOID = pyproj.Geod(ellps="WGS84")
M2_PER_HA = 10_000


@lru_cache(maxsize=64)
def _unit_metres(crs: str) -> float:
    parsed = pyproj.CRS(crs)
    return METRES_PER_DEGREE if parsed.is_geographic else parsed.axis_info[0].unit_conversion_factor


def polygon_areas(geometries: np.ndarray, crs: object) -> np.ndarray:
    """The ground area of each polygon in m²."""
    bounds = shapely.bounds(geometries)
    if np.isnan(bounds).all():
        return np.zeros(len(geometries))
    middle, _ = transformer(crs, LONLAT).transform(*bounds[np.isfinite(bounds[:, 0])][0, :2])
    # An equal-area plane, centred here so that the antimeridian cuts nothing.
    return shapely.area(
        reproject(geometries, crs, f"+proj=cea +datum=WGS84 +lon_0={np.nan_to_num(middle, posinf=0):.0f}")
    )


def pixel_size(grid: GeoBox) -> tuple[float, float]:
    """The height and width in metres, on the ground, of the grid's middle pixel."""
    middle = grid.width / 2 + np.array([0, 0, 1]), grid.height / 2 + np.array([0, 1, 0])
    lon, lat = transformer(grid.crs, LONLAT).transform(*(grid.transform @ middle))
    return ELLIPSOID.inv(lon[0], lat[0], lon[1], lat[1])[2], ELLIPSOID.inv(lon[0], lat[0], lon[2], lat[2])[2]


def pixel_areas(grid: GeoBox, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """The ground area in m² of the pixels at `rows` and `cols`. NaN for a pixel that is off the Earth."""
    corners = np.add.outer([0, 1, 1, 0], cols), np.add.outer([0, 0, 1, 1], rows)
    lon, lat = np.radians(transformer(grid.crs, LONLAT).transform(*(grid.transform @ corners)))
    # Corners as points in space, which is as good across the antimeridian and at the poles as anywhere.
    with np.errstate(invalid="ignore"):
        radius = ELLIPSOID.a / np.sqrt(1 - ELLIPSOID.es * np.sin(lat) ** 2)
        space = [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), (1 - ELLIPSOID.es) * np.sin(lat)]
    points = np.stack(space, axis=-1) * radius[..., None]
    return np.linalg.norm(np.cross(points[2] - points[0], points[3] - points[1]), axis=-1) / 2


@lru_cache(maxsize=64)
def _interpolation(length: int, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Chebyshev nodes along an axis, and the weight of each at every pixel, shaped (length, nodes)."""
    if length <= degree + 1:
        return np.arange(length, dtype=float), np.eye(length)
    chebyshev = np.polynomial.chebyshev
    nodes = chebyshev.chebpts1(degree + 1)
    at_pixels = chebyshev.chebvander(np.linspace(-1, 1, length), degree)
    return (nodes + 1) / 2 * (length - 1), at_pixels @ np.linalg.inv(chebyshev.chebvander(nodes, degree))


def area_factors(grid: GeoBox, row: int, col: int, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Two thin matrices, (height, k) and (k, width), whose product is the area in m² of each pixel of a window.

    Pixel area varies so smoothly that a polynomial through a few exact values gives the rest to nine digits.
    """
    span = max(height, width) * abs(grid.transform.determinant) ** 0.5 * _unit_metres(str(grid.crs))
    degree = 2 if span < 20_000 else 11
    (rows, row_weights), (cols, col_weights) = _interpolation(height, degree), _interpolation(width, degree)
    exact = pixel_areas(grid, *np.meshgrid(row + rows, col + cols, indexing="ij"))
    on_earth = np.isfinite(exact)
    exact[~on_earth] = exact[on_earth].mean() if on_earth.any() else 0
    return row_weights @ exact, np.ascontiguousarray(col_weights.T)
