"""Give a layer its coordinate system, and stop when its coordinates cannot be in that system.

The order of evidence is the user's setting, then what the file states, then its title or name, and last WGS 84.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from features.errors import InputError
from features.notes import Note
from pipeline.inputs.china import BD09, GCJ02, TO_WGS84, UNSHIFTED
from pipeline.inputs.columns import listed, name_key
from pipeline.inputs.crsnames import system_named, systems_of_rows
from pipeline.inputs.geometry import reproject

WGS84 = pyproj.CRS.from_epsg(4326)
SHIFTED = {"gcj02": GCJ02, "bd09": BD09, "bd09ll": BD09}
ALIASES = {"wgs84": "EPSG:4326", "cgcs2000": "EPSG:4490"} | dict.fromkeys(SHIFTED, "EPSG:4326")
# Ovital brought in these formats for its exports in GCJ-02.
OVITAL_SUFFIXES = (".ovkml", ".ovkmz")
SWAP_REMEDY = "Exchange them in the file, or name a table's right columns with sample_file.x and sample_file.y."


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


@dataclass(frozen=True)
class Placed:
    """A layer with its CRS. `datum` is the key of `TO_WGS84` that its numbers were read in, or None if rows differ."""

    layer: gpd.GeoDataFrame
    datum: str | None
    notes: list[Note]


def with_crs(
    layer: gpd.GeoDataFrame, setting: str | None, source: str, stated: str | None = None, names: Sequence[str] = ()
) -> Placed:
    """`layer` in the system that the evidence gives. `stated` comes with its geometries, and `names` are its titles."""
    has_own = layer.crs is not None and (layer.crs.is_projected or layer.crs.is_geographic)
    geometries, own = layer.geometry.to_numpy(), layer.crs if has_own else stated
    # A title or a column may speak of the table's eastings, when its longitudes were read.
    in_degrees = are_degrees(positions(geometries[~shapely.is_missing(geometries)])).mean() > 0.5
    by_name = _system_in_names(names)
    by_name = None if by_name and in_degrees and _crs(by_name).is_projected else by_name
    if setting:
        # A GIS projects shifted degrees as it would any others, so the shift is undone in degrees.
        if name_key(setting) in SHIFTED and (grid := _crs(own or by_name or WGS84)).is_projected:
            geometries = reproject(geometries, grid, WGS84)
        return _placed(layer, geometries, setting, source, [])
    systems = None if own else systems_of_rows(layer[~shapely.is_missing(geometries)], source)
    if systems is not None and in_degrees and all(_crs(system).is_projected for system in systems.unique()):
        systems = None
    if systems is not None and systems.nunique() > 1:
        return _placed_row_by_row(layer, systems.reindex(layer.index), source)
    own = own if systems is None else systems.iloc[0]
    return _placed(layer, geometries, own or by_name or WGS84, source, _evidence_notes(own, by_name, source))


def _system_in_names(names: Sequence[str]) -> str | None:
    by_format = (GCJ02 for name in names if PurePath(name).suffix.lower() in OVITAL_SUFFIXES)
    return next(filter(None, (*map(system_named, names), *by_format)), None)


def _crs(system: str | pyproj.CRS) -> pyproj.CRS:
    return parse_crs(system) if isinstance(system, str) else system


def _datum(system: str | pyproj.CRS) -> str:
    return SHIFTED.get(name_key(system), UNSHIFTED) if isinstance(system, str) else UNSHIFTED


def _evidence_notes(own: str | pyproj.CRS | None, by_name: str | None, source: str) -> list[Note]:
    if own is None and by_name not in (None, UNSHIFTED):
        en = f"{source} was read as {by_name}, going by its title or name. If that is wrong, set sample_file.crs."
        return [Note(en, f"根据标题或文件名，{source} 按 {by_name} 读取。如有误，请设置 sample_file.crs。")]
    if own is not None and (datum := _datum(own)) != UNSHIFTED:
        return [Note(f"{source} says that it is in {datum}, and was converted.", f"{source} 注明为 {datum}，已转换。")]
    if by_name in (GCJ02, BD09):
        en = f"{source} states another system than the {by_name} that its name suggests, and was read as it states."
        return [Note(en, f"{source} 的文件名提示为 {by_name}，但文件内注明了其他坐标系，已按文件内的读取。")]
    return []


def _placed(
    layer: gpd.GeoDataFrame, geometries: np.ndarray, system: str | pyproj.CRS, source: str, notes: list[Note]
) -> Placed:
    column = gpd.GeoSeries(_checked(geometries, system, source), layer.index, crs=_crs(system), name="geometry")
    return Placed(layer.set_geometry(column), _datum(system), notes)


def _placed_row_by_row(layer: gpd.GeoDataFrame, systems: pd.Series, source: str) -> Placed:
    geometries, named = layer.geometry.to_numpy().copy(), systems.dropna().unique()
    for system in named:
        rows = (systems == system).to_numpy(bool, na_value=False)
        geometries[rows] = reproject(_checked(geometries[rows], system, source), _crs(system), WGS84)
    en = f"The rows of {source} are in {listed(named)}, and each was converted from its own."
    note = Note(en, f"{source} 各行的坐标系为 {listed(named)}，已分别转换。")
    return Placed(layer.set_geometry(gpd.GeoSeries(geometries, layer.index, crs=WGS84, name="geometry")), None, [note])


def _checked(geometries: np.ndarray, system: str | pyproj.CRS, source: str) -> np.ndarray:
    """The geometries without any Chinese offset. Raises if they should be degrees and are not."""
    if not _crs(system).is_geographic:
        return geometries
    points = positions(geometries)
    points = points[np.isfinite(points).all(axis=1)]
    if 2 * are_degrees(points).sum() < len(points):
        raise InputError(_why_not_degrees(points, source))
    # One mistyped vertex would stretch a field across its neighbours.
    bounds = shapely.bounds(geometries)
    on_earth = are_degrees(bounds[:, :2]) & are_degrees(bounds[:, 2:])
    geometries = np.where(on_earth | (shapely.get_dimensions(geometries) == 0), geometries, np.array(None))
    return geometries if _datum(system) == UNSHIFTED else shapely.transform(geometries, TO_WGS84[_datum(system)])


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
