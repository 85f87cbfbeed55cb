"""Read the placemarks of KML and the waypoints of GPX. Links to other files are never followed."""

import html
import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from features.errors import InputError
from pipeline.inputs.columns import listed
from pipeline.inputs.crsnames import OVITAL_COLUMN
from pipeline.inputs.files import check_row_count
from pipeline.inputs.labels import label_key

# ArcGIS exports attributes only as an HTML table in the description.
HTML_ROW = re.compile(r"<t[dh][^<>]*>([^<]*)</t[dh]>\s*<td[^<>]*>([^<]*)</td>\s*</tr>", re.IGNORECASE)


def read_kml(text: str, folder: str | None, source: str) -> gpd.GeoDataFrame:
    """Every placemark, or those in `folder`, with its `name`, `description`, `folder` and extended data."""
    root = _parse(text, source)
    placemarks = [
        (element, folders, datum)
        for element, folders, datum in _placemarks(root)
        if folder is None or label_key(folder) in map(label_key, folders)
    ]
    check_row_count(len(placemarks), source)
    if not placemarks:
        folders = dict.fromkeys(name for _, names, _ in _placemarks(root) for name in names)
        if folder is not None:
            raise InputError(f'{source} has no folder "{folder}". Set sample_file.layer to one of: {listed(folders)}.')
        raise InputError(f"{source} has no placemarks, and links are not followed. Save the places themselves in it.")
    table = pd.DataFrame([_attributes(element, folders) for element, folders, _ in placemarks], dtype="string")
    if any(datums := [datum for _, _, datum in placemarks]):
        table[OVITAL_COLUMN] = datums
    geometries = [_geometry(element) for element, _, _ in placemarks]
    return gpd.GeoDataFrame(table.drop(columns="geometry", errors="ignore"), geometry=geometries)


def read_gpx(text: str, source: str) -> gpd.GeoDataFrame:
    """The waypoints of a GPS receiver, with their `name`, `desc`, `type` and so on."""
    waypoints = _parse(text, source).findall("wpt")
    check_row_count(len(waypoints), source)
    rows = [{child.tag: child.text for child in point.iter() if len(child) == 0} for point in waypoints]
    x, y = (pd.to_numeric([point.get(axis) for point in waypoints], errors="coerce") for axis in ("lon", "lat"))
    return gpd.GeoDataFrame(pd.DataFrame(rows, dtype="string"), geometry=shapely.points(x, y))


def _parse(text: str, source: str) -> Element:
    if "<!ENTITY" in text:
        raise InputError(f"{source} defines XML entities, which are not read. Export it again without them.")
    try:
        root = ElementTree.fromstring(text.strip().rstrip("\x1a"))
    except ElementTree.ParseError as error:
        raise InputError(f"{source} is not valid XML ({error}). Correct it there, or export it again.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def _placemarks(root: Element) -> Iterator[tuple[Element, tuple[str, ...], str]]:
    """Each placemark, with the folders around it and the datum that Ovital marks on it or on one of those."""
    pending: list[tuple[Element, tuple[str, ...], str]] = [(root, (), "")]
    while pending:
        element, folders, datum = pending.pop()
        if element.tag == "Placemark":
            yield element, folders, element.findtext(f".//{OVITAL_COLUMN}") or datum
            continue
        if element.tag in ("Folder", "Document") and (name := element.findtext("name")):
            folders = (*folders, name)
        datum = element.findtext(OVITAL_COLUMN) or datum
        pending += [(child, folders, datum) for child in reversed(element)]


def _attributes(placemark: Element, folders: tuple[str, ...]) -> dict[str, str | None]:
    description = placemark.findtext("description")
    return (
        {"name": placemark.findtext("name"), "description": description, "folder": folders[-1] if folders else None}
        | {html.unescape(name).strip(): html.unescape(value) for name, value in HTML_ROW.findall(description or "")}
        | {data.get("name", ""): data.findtext("value") for data in placemark.iter("Data")}
        | {data.get("name", ""): data.text for data in placemark.iter("SimpleData")}
    )


def _vertices(element: Element) -> np.ndarray:
    tuples = re.sub(r"\s*,\s*", ",", element.findtext(".//coordinates") or "").split()
    return np.array([vertex.split(",")[:2] for vertex in tuples], dtype=float).reshape(len(tuples), 2)


def _polygon(element: Element) -> shapely.Polygon:
    holes = [_vertices(ring) for ring in element.findall("innerBoundaryIs/LinearRing")]
    return shapely.Polygon(_vertices(element.findall("outerBoundaryIs")[0]), holes)


def _geometry(placemark: Element) -> shapely.Geometry | None:
    try:
        parts = (
            [_polygon(element) for element in placemark.iter("Polygon")]
            or [shapely.Point(_vertices(element)[0]) for element in placemark.iter("Point")]
            or [shapely.LineString(_vertices(element)) for element in placemark.iter("LineString")]
        )
    except (ValueError, IndexError, shapely.errors.ShapelyError):
        return None
    return parts[0] if len(parts) == 1 else shapely.GeometryCollection(parts)
