"""Samples and boundaries that are tables in Earth Engine, and outlines made small enough to send there."""

from itertools import islice
from typing import Any

import ee
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from odc.geo.geobox import GeoBox

from features.earthengine.client import Client
from features.earthengine.failures import NotFound
from features.errors import InputError
from features.limits import MAX_SAMPLES
from features.notes import Note
from pipeline.config.schema import PlaceSettings
from pipeline.engines.earthengine import assets
from pipeline.inputs.layers import prepare_layer
from pipeline.maps.geodesy import LONLAT, polygon_areas

COUNTIES = "WM/geoLab/geoBoundaries/600/ADM2"
AREA_TOLERANCE = 0.1
# In pixels. An outline moved by less than half of one changes only pixels that it cuts anyway.
SIMPLIFICATIONS = (0.02, 0.1, 0.25, 0.5)


def describe_asset(client: Client, key: str, name: str) -> dict[str, Any]:
    """What the service says of the asset that the setting `key` names."""
    if found := assets.describe(client, name):
        return found
    raise InputError(
        f"{key}: {name} is neither a file nor an Earth Engine asset that this account can read. Check the id."
    )


def read_table(client: Client, key: str, name: str) -> gpd.GeoDataFrame:
    """The table asset that the setting `key` names, in longitude and latitude."""
    if (kind := describe_asset(client, key, name)["type"]) != "TABLE":
        raise InputError(f"{key}: {name} is of the type {kind}. Name a table of points or polygons.")
    return _as_frame(client, ee.FeatureCollection(name))


def _as_frame(client: Client, table: ee.FeatureCollection) -> gpd.GeoDataFrame:
    # One row past the limit is enough for the reader to refuse the table.
    rows = client.whole(lambda _: list(islice(client.rows(table), MAX_SAMPLES + 1)))
    shapes = [shapely.geometry.shape(row["geometry"]) if row.get("geometry") else None for row in rows]
    attributes = pd.DataFrame([row.get("properties") or {} for row in rows], range(len(rows)), dtype=object)
    return gpd.GeoDataFrame(attributes.drop(columns="geometry", errors="ignore"), geometry=shapes, crs=LONLAT)


def outline_of(table: gpd.GeoDataFrame, crs: str | None, name: str) -> shapely.Geometry:
    shapes = prepare_layer(table, crs, name).to_crs(LONLAT).geometry.to_numpy()
    outline = shapely.union_all(shapes[shapely.get_dimensions(shapes) == 2])
    if outline.is_empty:
        raise InputError(f"boundary: {name} has no polygon. A boundary must enclose an area.")
    return outline


def find_county(client: Client, place: PlaceSettings) -> tuple[shapely.Geometry, Note]:
    """The geoBoundaries outline around the place's point, and a note that credits it."""
    remedy = "Give --boundary with the county's outline."
    try:
        counties = _as_frame(client, ee.FeatureCollection(COUNTIES).filterBounds(ee.Geometry.Point(place.point)))
    except NotFound:
        raise InputError(f"boundary: Earth Engine's table of counties, {COUNTIES}, cannot be read. {remedy}") from None
    if len(counties) != 1:
        raise InputError(f"place.point: geoBoundaries has {len(counties)} counties at {place.point}. {remedy}")
    outline = outline_of(counties, None, COUNTIES)
    km2, name = polygon_areas(np.array([outline]), LONLAT)[0] / 1e6, counties.iloc[0].get("shapeName", "the county")
    if place.area_km2 and abs(km2 / place.area_km2 - 1) > AREA_TOLERANCE:
        raise InputError(
            f"boundary: the geoBoundaries outline of {name} covers {km2:,.0f} km², not about {place.area_km2:,.0f}. "
            f"{remedy}"
        )
    return outline, Note(
        f"The boundary is that of {name} ({km2:,.0f} km²) in geoBoundaries 6.0, and is not an official one.",
        f"边界取自 geoBoundaries 6.0 中的 {name}（{km2:,.0f} 平方千米），并非官方边界。",
    )


def vertex_count(shapes: np.ndarray) -> int:
    return int(shapely.get_num_coordinates(shapes).sum())


def simplified(shapes: np.ndarray, most: int, grid: GeoBox, what: Note, remedy: str) -> tuple[np.ndarray, list[Note]]:
    """Shapes in the grid's CRS with at most `most` vertices in all, and a note if they had to be changed."""
    if vertex_count(shapes) <= most:
        return shapes, []
    for share in SIMPLIFICATIONS:
        metres = share * grid.transform.a
        if vertex_count(fewer := shapely.simplify(shapes, metres)) <= most:
            return fewer, [
                Note(
                    f"To fit a request to Earth Engine, the outline of {what} was moved by up to {metres:g} m.",
                    f"受 Earth Engine 请求大小的限制，{what.zh}已简化，最大偏移 {metres:g} 米。",
                )
            ]
    raise InputError(
        f"The outline of {what} has {vertex_count(fewer):,} vertices even when simplified by half a pixel, and a "
        f"request to Earth Engine has room for {most:,}. {remedy}"
    )
