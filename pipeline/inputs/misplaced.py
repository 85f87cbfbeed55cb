"""Explain why samples lie outside the region, by trying each usual mistake in reverse."""

from collections.abc import Iterator

import numpy as np
import pyproj
import shapely

from features.projection import transformer
from pipeline.inputs.china import in_china, other_readings
from pipeline.inputs.crs import SWAP_REMEDY, WGS84, are_degrees

POINTS_TRIED = 500
# A shift of some hundred metres brings a few points inside by chance.
NEARLY_ALL = 0.9


def fall_inside(points: np.ndarray, crs: pyproj.CRS, region: shapely.Geometry, region_crs: pyproj.CRS) -> np.ndarray:
    """Which of the points, shape (n, 2) in `crs`, lie in `region`."""
    x, y = transformer(crs, region_crs).transform(points[:, 0], points[:, 1])
    return shapely.contains_xy(region, x, y)


def likely_cause(
    points: np.ndarray, crs: pyproj.CRS, datum: str | None, region: shapely.Geometry, region_crs: pyproj.CRS
) -> str:
    """The cause and remedy for points, shape (n, 2) in `crs` and read in `datum`, that miss `region`."""
    points = points[:: max(1, len(points) // POINTS_TRIED)]
    to_degrees = transformer(region_crs, WGS84)
    longitude, latitude = to_degrees.transform(*region.centroid.coords[0])
    for corrected, system, cause in _corrections(points, crs, region_crs, longitude, latitude):
        if fall_inside(corrected, system, region, region_crs).mean() > 0.5:
            return cause
    degrees = np.column_stack(transformer(crs, WGS84).transform(*points.T))
    if datum and in_china(degrees).all():
        readings = other_readings(degrees, datum)
        inside = {name: fall_inside(moved, WGS84, region, region_crs).mean() for name, moved in readings.items()}
        if inside[name := max(inside, key=inside.__getitem__)] > NEARLY_ALL:
            return f'They fall inside when read as {name}. Set sample_file.crs = "{name}" if that is so.'
    x, y = transformer(crs, WGS84).transform(*np.median(points, axis=0))
    return (
        f"Read as {crs.name}, they lie near longitude {x:.3f}, latitude {y:.3f}, and the region is around "
        f"{longitude:.3f}, {latitude:.3f}. Check that the samples, imagery and boundary are of one place, and check "
        "sample_file.crs."
    )


def _corrections(
    points: np.ndarray, crs: pyproj.CRS, region_crs: pyproj.CRS, longitude: float, latitude: float
) -> Iterator[tuple[np.ndarray, pyproj.CRS, str]]:
    axes = "Longitude and latitude" if crs.is_geographic else "Easting and northing"
    yield points[:, ::-1], crs, f"{axes} look swapped: the other way round, they fall inside. {SWAP_REMEDY}"
    if crs.is_geographic:
        for signs, names in (((-1, 1), "longitudes"), ((1, -1), "latitudes"), ((-1, -1), "coordinates")):
            yield points * signs, crs, f"The {names} seem to have the wrong sign. West and south are negative."
        degrees, minutes = np.trunc(points), np.trunc(np.round(points % np.copysign(1, points) * 100, 8))
        seconds = (points - degrees) * 10_000 - minutes * 100
        if (np.abs(minutes) < 60).all() and (np.abs(seconds) < 60.01).all():
            cause = "They look like degrees, minutes and seconds run together. Write 118.1630 as 118°16′30″."
            yield degrees + minutes / 60 + seconds / 3600, crs, cause
        return
    systems = [WGS84] if are_degrees(points).mean() > 0.5 else [region_crs, *_local_systems(longitude, latitude)]
    for system in systems:
        name = ":".join(system.to_authority() or ()) or system.to_wkt()
        cause = f'The CRS looks wrong: they fall inside when read as {system.name}. Set sample_file.crs = "{name}"'
        if system != crs:
            yield points, system, f"{cause} if that is so."
            yield points[:, ::-1], system, f"{cause}. The axes are also swapped. {SWAP_REMEDY}"


def _local_systems(longitude: float, latitude: float) -> list[pyproj.CRS]:
    """UTM, web Mercator and, in China, the four kinds of CGCS2000 Gauss-Krüger zone."""
    codes = [(32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6) % 60, 3857]
    if 73.5 <= longitude < 136.5 and latitude > 0:
        six, three = int(longitude // 6) - 12, round(longitude / 3) - 25
        codes = [4534 + three, 4513 + three, 4502 + six, 4491 + six, *codes]
    return [pyproj.CRS.from_epsg(code) for code in codes]
