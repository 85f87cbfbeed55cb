"""Read GeoJSON. GDAL is not used, because it fetches a `crs` that is given as a link."""

import json
import re

import geopandas as gpd
import pandas as pd
import shapely
from shapely.geometry import shape

from features.errors import InputError
from pipeline.inputs.crsnames import system_named
from pipeline.inputs.files import check_row_count

MALFORMED = (ValueError, TypeError, KeyError, IndexError, AttributeError, RecursionError, shapely.errors.ShapelyError)


def _geometry(member: dict | None) -> shapely.Geometry | None:
    try:
        return shape(member)
    except MALFORMED:
        return None


def _crs_name(member: dict) -> str | None:
    stated = json.dumps(member.get("crs"))
    code = re.search(r"(EPSG|ESRI)(?:[:/][\d.]*[:/]|[:/])(\d{4,6})\b", stated, re.IGNORECASE)
    return f"{code[1]}:{code[2]}" if code else system_named(stated)


def geometry_from_text(text: str) -> tuple[shapely.Geometry | None, str | None]:
    """One GeoJSON geometry, and the CRS that it names. None for what is missing or malformed."""
    try:
        member = json.loads(text)
    except MALFORMED:
        return None, None
    return _geometry(member), _crs_name(member) if "crs" in member else None


def read_geojson(text: str, source: str) -> tuple[gpd.GeoDataFrame, str | None]:
    """The features of a collection, of a bare geometry or of a file with one to a line, and the CRS that it names."""
    documents = _documents(text, source)
    try:
        features = [feature for document in documents for feature in document.get("features", [document])]
        check_row_count(len(features), source)
        rows = [({"id": item["id"]} if "id" in item else {}) | (item.get("properties") or {}) for item in features]
        geometries = [_geometry(item.get("geometry", item)) for item in features]
    except (AttributeError, TypeError):
        raise InputError(f"{source} is JSON but not GeoJSON. Export it as GeoJSON or GeoPackage.") from None
    table = pd.DataFrame(rows, index=range(len(rows)), dtype=object).drop(columns="geometry", errors="ignore")
    return gpd.GeoDataFrame(table, geometry=geometries), _crs_name(documents[0]) if documents else None


def _documents(text: str, source: str) -> list[dict]:
    decoder, gap = json.JSONDecoder(strict=False), re.compile(r"[\s\x1e\x1a]*")
    documents: list[dict] = []
    end = 0
    try:
        while (start := gap.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            document, end = decoder.raw_decode(text, start)
            documents += document if isinstance(document, list) else [document]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON ({error}). Correct it there, or export it again.") from None
    return documents
