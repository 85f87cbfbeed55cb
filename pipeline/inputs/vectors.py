"""Read the binary vector formats: shapefile, GeoPackage, FlatGeobuf, file geodatabase and GeoParquet.

GDAL chooses its driver from a file's content, and some drivers open whatever the file names. So a file reaches GDAL
only if it starts as its format must.
"""

import re
import warnings
from pathlib import Path

import geopandas as gpd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from features.errors import InputError
from pipeline.inputs.columns import listed
from pipeline.inputs.encodings import encoding_of
from pipeline.inputs.files import check_row_count, first_bytes
from pipeline.inputs.labels import label_key
from pipeline.inputs.settings import SampleFileSettings

SIGNATURES = {".shp": b"\0\0\x27\x0a", ".gpkg": b"SQLite format 3\0", ".fgb": b"fgb\x03fgb"}
# The values of a dBASE file's language byte that programs write whatever the encoding.
UNTELLING_LANGUAGES = (0, 0x57)


def is_geoparquet(path: Path) -> bool:
    """Whether a Parquet file has GeoParquet's metadata."""
    try:
        with pq.ParquetFile(path) as file:
            check_row_count(file.metadata.num_rows, path.name)
            return b"geo" in (file.schema_arrow.metadata or {})
    except (pa.ArrowException, OSError):
        return False


def read_geoparquet(path: Path) -> gpd.GeoDataFrame:
    """Read a GeoParquet file."""
    try:
        return gpd.read_parquet(path)
    except (pa.ArrowException, OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{path.name} is a damaged GeoParquet file ({error}). Save or copy it again.") from None


def read_with_gdal(path: Path, settings: SampleFileSettings) -> gpd.GeoDataFrame:
    """Read one layer of a file whose suffix is in `SIGNATURES`, or of a .gdb folder."""
    suffix = path.suffix.lower()
    if path.is_file() and not first_bytes(path).startswith(SIGNATURES[suffix]):
        raise InputError(f"{path.name} is not really a {suffix} file. Export it again from your GIS.")
    path = path.absolute()
    if "!" in str(path) or ";" in path.name:
        raise InputError(f'The path {path} has a "!" or ";", which GDAL takes for part of an address. Rename it.')
    encoding = _shapefile_encoding(path, settings.encoding) if suffix == ".shp" else None
    try:
        with warnings.catch_warnings():
            # Measures, unclosed rings and winding order, none of which matter once the geometries are repaired.
            warnings.simplefilter("ignore")
            layer = _layer_name(path, settings.layer)
            count = pyogrio.read_info(path, layer=layer, encoding=encoding)["features"]
            check_row_count(count, path.name)
            return pyogrio.read_dataframe(path, layer=layer, encoding=encoding, on_invalid="fix")
    except UnicodeError:
        raise InputError(
            f'The text in {path.name} is not as it declares. Set sample_file.encoding, as "gbk".'
        ) from None
    except (DataSourceError, DataLayerError) as error:
        raise InputError(f"{path.name} cannot be read ({error}). Export it again from your GIS.") from None


def _layer_name(path: Path, wanted: str | None) -> str:
    names = [name for name, geometry_type in pyogrio.list_layers(path) if geometry_type]
    if not names:
        raise InputError(f"{path.name} has no layer of points or polygons. Check that it is the right file.")
    if len(names) == 1 and (wanted is None or path.suffix.lower() == ".shp"):
        return names[0]
    for name in names:
        if wanted is not None and label_key(name) == label_key(wanted):
            return name
    problem = "several layers" if wanted is None else f'no layer "{wanted}"'
    raise InputError(
        f"{path.name} has {problem}. Set sample_file.layer to one of these, or save that one alone: {listed(names)}."
    )


def _sidecar(path: Path, suffix: str) -> Path | None:
    return next((file for file in (path.with_suffix(suffix), path.with_suffix(suffix.upper())) if file.is_file()), None)


def _shapefile_encoding(path: Path, stated: str | None) -> str | None:
    """The encoding of the attributes, or None where the shapefile declares it."""
    if not _sidecar(path, ".shx"):
        raise InputError(f"{path.stem}.shx is missing. Copy the .shx, .dbf and .prj files along with {path.name}.")
    attributes = _sidecar(path, ".dbf")
    if stated or not attributes or _sidecar(path, ".cpg"):
        return stated
    raw = attributes.read_bytes()
    if len(raw) < 32 or raw[29] not in UNTELLING_LANGUAGES:
        return None
    records_start = int.from_bytes(raw[8:10], "little")
    names = [raw[start : start + 11].partition(b"\0")[0] for start in range(32, records_start - 1, 32)]
    # A name of full length may have been cut in the middle of a character.
    words = [name for name in names if len(name) < 10] + re.split(rb"[\0\x1a ]+", raw[records_start:])
    return encoding_of(b" ".join(words), attributes.name)
