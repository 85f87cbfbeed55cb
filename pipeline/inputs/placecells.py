"""Read geometries that are written in one cell: WKT, WKB, GeoJSON, or the vertices that survey apps write.

ODK, KoboToolbox and SurveyCTO write a geopoint as "latitude longitude altitude accuracy". A geotrace or a geoshape is
a list of those, joined by semicolons.
"""

import re
import unicodedata

import numpy as np
import pandas as pd
import shapely

from features.errors import InputError
from pipeline.inputs.columns import listed
from pipeline.inputs.geojson import geometry_from_text
from pipeline.inputs.labels import label_key

NUMBER = r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
VERTEX = re.compile(rf"[(\[]?({NUMBER})(?:\s*,\s*|\s+)({NUMBER})(?:[,\s]+{NUMBER}){{0,2}}[)\]]?")
# Degrees to four places, which a list of choices or of measurements hardly has.
SURVEYED_PLACE = re.compile(r"[(\[]?-?\d{1,3}\.\d{4,}[,，\s]+-?\d{1,3}\.\d{4,}")
ANY_PLACE = re.compile(
    SURVEYED_PLACE.pattern + r'|(SRID=\d+;)?(MULTI)?(POINT|POLYGON)[ ZM]*\(|\{.*"coordinates"', re.IGNORECASE
)
LONGITUDE_FIRST = re.compile(r"经.*纬|(lon|lng).*lat|(?<![a-z])x\W?y(?![a-z])")
CELLS_EXAMINED = 50
# A walk that ends within this share of its length from its start went around a field.
LARGEST_GAP = 0.15


def holds_places(cells: pd.Series, start: re.Pattern[str] = ANY_PLACE) -> bool:
    """Whether a column holds geometries, whatever its name, by how its cells start."""
    if pd.api.types.is_numeric_dtype(cells):
        return False
    first = cells.dropna().head(CELLS_EXAMINED).tolist()
    return 2 * sum(isinstance(cell, str) and bool(start.match(cell)) for cell in first) > len(first)


def parse_places(cells: pd.Series) -> tuple[np.ndarray, str | None]:
    """Each cell's geometry, or None, and the CRS that the cells name."""
    systems, paths = set(), {}

    def parse(position: int, cell: object) -> shapely.Geometry | None:
        if not isinstance(cell, str | bytes):
            return cell if isinstance(cell, shapely.Geometry) else None
        if isinstance(cell, str) and (vertices := _vertices(cell)) is not None:
            paths[position] = vertices
            return None
        if isinstance(cell, bytes) or cell.startswith(("00", "01")):
            return shapely.from_wkb(cell, on_invalid="fix")
        if cell.startswith("{"):
            geometry, crs = geometry_from_text(cell)
            systems.add(crs)
            return geometry
        if srid := re.match(r"SRID=(\d+);", cell):
            systems.add(f"EPSG:{srid[1]}")
        try:
            return shapely.from_wkt(" ".join(cell.rpartition(";")[2].split()), on_invalid="fix")
        except NotImplementedError:
            return None

    geometries = np.array([parse(*numbered) for numbered in enumerate(cells.tolist())], dtype=object)
    if len(systems - {None}) > 1:
        raise InputError(f'The column "{cells.name}" mixes the systems {listed(systems - {None})}. Export it in one.')
    if paths:
        step = 1 if _longitude_is_first(str(cells.name), np.concatenate(list(paths.values()))) else -1
        geometries[list(paths)] = [_shape(vertices[:, ::step]) for vertices in paths.values()]
    return geometries, next(iter(systems - {None}), None)


def _vertices(cell: str) -> np.ndarray | None:
    """The first two numbers of each vertex, shape (n, 2). None unless the whole cell is vertices."""
    vertices = []
    for text in unicodedata.normalize("NFKC", cell).strip("; ").split(";"):
        if not (match := VERTEX.fullmatch(text.strip())):
            return None
        vertices.append(match.groups())
    return np.array(vertices, dtype=float)


def _longitude_is_first(header: str, vertices: np.ndarray) -> bool:
    """Survey apps and Google Maps put the latitude first, and Chinese maps the longitude. No latitude is over 90."""
    first, second = np.median(np.abs(vertices), axis=0) > 90
    if first or second:
        return bool(first)
    return bool(LONGITUDE_FIRST.search(label_key(header)))


def _shape(vertices: np.ndarray) -> shapely.Geometry:
    if (vertices == vertices[0]).all():
        return shapely.Point(vertices[0])
    path = shapely.LineString(vertices)
    goes_around = len(vertices) > 3 and np.hypot(*(vertices[-1] - vertices[0])) <= LARGEST_GAP * path.length
    return shapely.Polygon(vertices) if goes_around else path
