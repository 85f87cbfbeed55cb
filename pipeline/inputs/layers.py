"""Read any file of points or polygons: samples, boundaries, masks, zones and reference data."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path, PurePosixPath
from zipfile import ZipInfo

import geopandas as gpd
import numpy as np
import shapely

from features.errors import InputError
from pipeline.inputs.columns import listed
from pipeline.inputs.coordinates import Unplaced, table_to_layer
from pipeline.inputs.crs import WGS84, Placed, are_degrees, with_crs
from pipeline.inputs.encodings import read_text
from pipeline.inputs.files import SHAPEFILE_PARTS, check_file, first_bytes, open_archive, pending_edits
from pipeline.inputs.geojson import read_geojson
from pipeline.inputs.geometry import POLYGONAL, repaired, reproject
from pipeline.inputs.kml import read_gpx, read_kml
from pipeline.inputs.labels import label_key
from pipeline.inputs.settings import SampleFileSettings
from pipeline.inputs.tables import PARQUET_START, numbered, read_table, with_stated_mark
from pipeline.inputs.vectors import SIGNATURES, is_geoparquet, read_geoparquet, read_with_gdal

JSON_SUFFIXES = (".geojson", ".json", ".geojsonl", ".geojsons", ".ndjson", ".jsonl")
KML_SUFFIXES = (".kml", ".ovkml")
VECTOR_SUFFIXES = (*SIGNATURES, *JSON_SUFFIXES, *KML_SUFFIXES, ".gdb", ".gpx", ".parquet", ".geoparquet")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
ARCHIVE_SUFFIXES = (".zip", ".kmz", ".ovkmz")
UNREAD_SUFFIXES = (".vrt", ".gml", ".xml", ".tab", ".mif", ".dxf", ".dwg", ".sqlite", ".rar", ".7z", ".tif", ".tiff")
OVITAL_ONLY_SUFFIXES = (".ovobj", ".ovjsn")
UTF8_NAME_FLAG = 0x800


def read_layer(path: Path | str, settings: SampleFileSettings | None = None) -> gpd.GeoDataFrame:
    """Read a vector file, or a table with coordinates, WKT or `.geo`.

    The index, `row`, is the spreadsheet's row number, or the feature's number from 1. The layer is in its own CRS,
    which is never None; GCJ-02 and BD-09 become WGS 84. Geometries are valid and two-dimensional, or None where a
    row has none. A table's cells stay as they are written.
    """
    return read_placed(path, settings).layer


def read_placed(path: Path | str, settings: SampleFileSettings | None = None) -> Placed:
    """As `read_layer`, with the datum that the file was read in and notes on how it was read."""
    path, given = Path(path), settings or SampleFileSettings()
    try:
        read = _read(path, given)
        return place_layer(replace(read, layer=with_stated_mark(read.layer, given)), given.crs, path.name)
    except InputError as error:
        if settings is None and "sample_file." in str(error):
            raise InputError(
                f"{error} The sample_file keys apply only to samples, so change this file itself."
            ) from None
        raise


def prepare_layer(layer: gpd.GeoDataFrame, crs: str | None, source: str) -> gpd.GeoDataFrame:
    """`layer` with repaired geometries in a column named `geometry`, and a checked CRS."""
    return place_layer(Unplaced(layer), crs, source).layer


def place_layer(read: Unplaced, crs: str | None, source: str) -> Placed:
    """As `prepare_layer`, with the datum and the notes. `crs` is the user's setting, and `source` the file's name."""
    layer = read.layer
    if len(layer) == 0:
        raise InputError(f"{source} has no features. Check that it is the right file.")
    geometries = repaired(layer.geometry.to_numpy())
    if shapely.is_missing(geometries).all():
        raise InputError(f"No row of {source} has a position that can be read. Check its coordinates or geometries.")
    attributes = layer.drop(columns=[layer.geometry.name, "geometry"], errors="ignore")
    tidy = gpd.GeoDataFrame(attributes, geometry=geometries, crs=layer.crs)
    placed = with_crs(tidy, crs, source, read.stated, (*read.names, source))
    placed.layer.attrs = layer.attrs
    return replace(placed, notes=[*read.notes, *placed.notes])


def read_boundary(path: Path | str, crs: str | None = None) -> shapely.Geometry:
    """The union of a file's polygons, in longitude and latitude (EPSG:4326). `crs` overrules the file's own."""
    name = Path(path).name
    layer = read_layer(path, SampleFileSettings(crs=crs) if crs else None)
    geometries = layer.geometry.to_numpy()
    areas = geometries[np.isin(shapely.get_type_id(geometries), POLYGONAL)]
    if len(areas) == 0:
        # Outlines are often drawn or exported as lines.
        areas = shapely.get_parts(shapely.build_area(shapely.union_all(geometries)))
    outline = shapely.union_all(areas)
    if outline.is_empty:
        raise InputError(f"{name} has no polygon or closed line. A boundary must enclose an area.")
    outline = reproject(np.array([outline]), layer.crs, WGS84)
    if not are_degrees(shapely.get_coordinates(outline)).all():
        raise InputError(f"Part of {name} is not on the Earth in its CRS, {layer.crs.name}. Check the file's CRS.")
    return repaired(outline)[0]


def _read(path: Path, settings: SampleFileSettings) -> Unplaced:
    suffix = path.suffix.lower()
    if suffix == ".gdb" and path.is_dir():
        return Unplaced(numbered(read_with_gdal(path, settings)))
    check_file(path)
    if suffix in ARCHIVE_SUFFIXES:
        return _read_archive(path, settings)
    if suffix in SHAPEFILE_PARTS:
        raise InputError(f"{path.name} is one part of a shapefile. Name {path.stem}.shp instead.")
    if suffix in OVITAL_ONLY_SUFFIXES:
        raise InputError(f"{path.name} is in a format that only Ovital reads. Export it from there as ovkml.")
    if suffix in UNREAD_SUFFIXES:
        raise InputError(f"{path.name}: {suffix} files are not read as points or polygons. Export it as a GeoPackage.")
    if suffix == ".gpkg" and (logs := pending_edits(path)):
        # On closing, GDAL folds the log into the file and deletes it. Reading must not change the user's files.
        with tempfile.TemporaryDirectory() as folder:
            shutil.copyfile(logs[0], Path(folder, f"{path.name}-wal"))
            return Unplaced(numbered(read_with_gdal(shutil.copyfile(path, Path(folder, path.name)), settings)))
    if suffix in SIGNATURES:
        return Unplaced(numbered(read_with_gdal(path, settings)))
    if suffix in JSON_SUFFIXES:
        layer, crs = read_geojson(read_text(path, settings.encoding), path.name)
        return Unplaced(numbered(layer), crs)
    if suffix in KML_SUFFIXES:
        return Unplaced(numbered(read_kml(read_text(path, settings.encoding), settings.layer, path.name)))
    if suffix == ".gpx":
        return Unplaced(numbered(read_gpx(read_text(path, settings.encoding), path.name)))
    if first_bytes(path).startswith(PARQUET_START) and is_geoparquet(path):
        return Unplaced(numbered(read_geoparquet(path)))
    return table_to_layer(read_table(path, settings), settings, path.name)


def _member_path(member: ZipInfo) -> PurePosixPath:
    name = member.filename
    if not member.flag_bits & UTF8_NAME_FLAG:
        # Chinese Windows writes GBK names, which zipfile takes for code page 437.
        name = name.encode("cp437", "replace").decode("gb18030", "replace")
    return PurePosixPath(name.replace("\\", "/"))


def _read_archive(path: Path, settings: SampleFileSettings) -> Unplaced:
    with tempfile.TemporaryDirectory() as folder:
        with open_archive(path) as archive:
            members = {_member_path(member): member for member in archive.infolist() if not member.is_dir()}
            chosen = _choose_member([name for name in members if not name.name.startswith(".")], settings.layer, path)
            target = Path(folder) / f"{chosen.stem}{chosen.suffix.lower()}"
            for name, member in members.items():
                if name.parent == chosen:
                    member.filename = f"{target.name}/{name.name}"
                elif name.parent == chosen.parent and name.stem.lower() == chosen.stem.lower():
                    member.filename = f"{chosen.stem}{name.suffix.lower()}"
                else:
                    continue
                archive.extract(member, folder)
        if settings.layer is not None and _is_named(chosen, settings.layer):
            settings = settings.model_copy(update={"layer": None})
        read = _read(target, settings)
        return replace(read, names=(*read.names, target.name))


def _is_named(member: PurePosixPath, name: str) -> bool:
    return label_key(name) in map(label_key, (member, member.name, member.stem))


def _choose_member(names: list[PurePosixPath], wanted: str | None, path: Path) -> PurePosixPath:
    names = list(dict.fromkeys(name.parent if name.parent.suffix.lower() == ".gdb" else name for name in names))
    vectors = [name for name in names if name.suffix.lower() in VECTOR_SUFFIXES]
    tables = [name for name in names if name.suffix.lower() in TABLE_SUFFIXES]
    named = [name for name in vectors + tables if wanted is not None and _is_named(name, wanted)]
    choices = named or vectors or tables
    if not choices:
        raise InputError(f"{path.name} holds no shapefile, GeoPackage, KML, GeoJSON or table. Check what was zipped.")
    if len(choices) > 1:
        raise InputError(
            f"{path.name} holds several files. Set sample_file.layer to one of these, or unzip it: {listed(choices)}."
        )
    return choices[0]
