"""Give a layer its coordinate system, and stop when its coordinates cannot be in that system."""

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from features.errors import InputError
from pipeline.inputs.china import TO_WGS84
from pipeline.inputs.columns import name_key

WGS84 = pyproj.CRS.from_epsg(4326)
ALIASES = {"wgs84": "EPSG:4326", "cgcs2000": "EPSG:4490"} | dict.fromkeys(TO_WGS84, "EPSG:4326")
SWAP_REMEDY = "Exchange them in the file, or name the right columns with sample_file.x and sample_file.y."


def parse_crs(name: str) -> pyproj.CRS:
    """The coordinate system that a user named. GCJ-02 and BD-09 give WGS 84, to which they are converted."""
    try:
        crs = pyproj.CRS.from_user_input(ALIASES.get(name_key(name), name))
    except pyproj.exceptions.CRSError:
        crs = None
    if crs is None or not (crs.is_geographic or crs.is_projected):
        raise InputError(f'The crs "{name}" is not a known map system. Use a code such as "EPSG:4548", or "GCJ-02".')
    return crs


def positions(geometries: np.ndarray) -> np.ndarray:
    """The centre of each geometry's bounds, shape (n, 2); NaN where it is empty."""
    bounds = shapely.bounds(geometries)
    return (bounds[:, :2] + bounds[:, 2:]) / 2


def are_degrees(points: np.ndarray) -> np.ndarray:
    """Which of the points, shape (n, 2), could be a longitude and a latitude."""
    return (np.abs(points) <= (360, 90)).all(axis=1)


def with_crs(layer: gpd.GeoDataFrame, stated: str | None, source: str) -> gpd.GeoDataFrame:
    """`layer` in the `stated` system, else in its own, else in WGS 84 if its coordinates can be degrees."""
    has_own = layer.crs is not None and (layer.crs.is_projected or layer.crs.is_geographic)
    crs = parse_crs(stated) if stated else layer.crs if has_own else WGS84
    geometries = layer.geometry.to_numpy()
    points = positions(geometries)
    points = points[np.isfinite(points).all(axis=1)]
    if crs.is_geographic and 2 * are_degrees(points).sum() < len(points):
        raise InputError(_why_not_degrees(points, source))
    if crs.is_geographic:
        # One mistyped vertex would stretch a field across its neighbours.
        bounds = shapely.bounds(geometries)
        on_earth = are_degrees(bounds[:, :2]) & are_degrees(bounds[:, 2:])
        geometries = np.where(on_earth | (shapely.get_dimensions(geometries) == 0), geometries, None)
    if stated and name_key(stated) in TO_WGS84:
        geometries = shapely.transform(geometries, TO_WGS84[name_key(stated)])
    return layer.set_geometry(gpd.GeoSeries(geometries, layer.index, crs=crs, name="geometry"))


def _why_not_degrees(points: np.ndarray, source: str) -> str:
    x, y = np.median(points, axis=0)
    if 2 * are_degrees(points[:, ::-1]).sum() >= len(points):
        return f"Longitude and latitude look swapped in {source}: its latitudes are about {y:.1f}. {SWAP_REMEDY}"
    return (
        f"The coordinates in {source} (about {x:.0f}, {y:.0f}) are not degrees. They look projected, and their CRS "
        f"is missing or wrong. State it with sample_file.crs, or save the file with its CRS. {_likely_system(x, y)}"
    )


def _likely_system(x: float, y: float) -> str:
    """A hint at the CRS. Chinese surveys put the zone number before the easting, and often call the northing X."""
    zone = int(max(x, y) // 1_000_000)
    if not (13 <= zone <= 23 or 25 <= zone <= 45):
        return 'UTM zone 50 north, for example, is "EPSG:32650".'
    code = 4491 + zone - 13 if zone <= 23 else 4513 + zone - 25
    hint = f'If they are CGCS2000 Gauss-Krüger zone {zone}, that is "EPSG:{code}".'
    return hint if x > y else f"{hint} The easting is then in the y column. {SWAP_REMEDY}"
