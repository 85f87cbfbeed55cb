"""Grids, points, polygons and tables as compact parts of a request."""

from collections.abc import Iterable, Sequence
from typing import Any

import ee
import numpy as np
import shapely
from odc.geo.geobox import GeoBox

COORDINATE_DECIMALS = 3


class Constant(ee.List):
    """A nested list that travels as one value. The client would hash each of a million numbers by itself."""

    def __init__(self, values: list) -> None:
        super().__init__([])
        self.values = values

    def encode_cloud_value(self, encoder: Any = None) -> dict[str, Any]:
        return {"constantValue": self.values}


def crs_of(grid: GeoBox) -> str:
    """A grid's CRS, as the service names it."""
    return str(grid.crs)


def projection_of(grid: GeoBox) -> ee.Projection:
    """A grid's CRS and transform."""
    return ee.Projection(crs_of(grid), list(grid.transform[:6]))


def pinned_to(grid: GeoBox) -> dict[str, Any]:
    """The arguments that make a reduction work on exactly the grid's pixels."""
    return {"crs": crs_of(grid), "crsTransform": list(grid.transform[:6])}


def pixel_grid(grid: GeoBox) -> dict[str, Any]:
    """The REST API's PixelGrid."""
    keys = ("scaleX", "shearX", "translateX", "shearY", "scaleY", "translateY")
    return {
        "crsCode": crs_of(grid),
        "affineTransform": dict(zip(keys, grid.transform[:6], strict=True)),
        "dimensions": {"width": grid.width, "height": grid.height},
    }


def rectangle(grid: GeoBox) -> ee.Geometry:
    """A grid's outline, with straight edges in its own CRS."""
    return ee.Geometry.Rectangle(list(grid.boundingbox), crs_of(grid), False, True)


def table(rows: ee.List, columns: Sequence[str]) -> ee.FeatureCollection:
    """Features with no geometry, from a list of rows."""
    names = Constant(list(columns))
    return ee.FeatureCollection(rows.map(lambda row: ee.Feature(None, ee.Dictionary.fromLists(names, row))))


def points(rows: list[list], columns: Sequence[str], grid: GeoBox) -> ee.FeatureCollection:
    """Features from rows that start with x and y in the grid's CRS, and go on with `columns`."""

    def feature(row: ee.List) -> ee.Feature:
        place = ee.Geometry.Point(ee.List(row).slice(0, 2), crs_of(grid))
        return ee.Feature(place, ee.Dictionary.fromLists(list(columns), ee.List(row).slice(2)))

    return ee.FeatureCollection(Constant(rows).map(feature))


def polygons(shapes: Iterable[shapely.Geometry], grid: GeoBox) -> ee.FeatureCollection:
    """A feature for each shape in the grid's CRS. Lines and points among them are left out."""
    listed = Constant([rings for shape in shapes if (rings := _rings(shape))])
    return ee.FeatureCollection(listed.map(lambda rings: ee.Feature(_multipolygon(ee.List(rings), grid))))


def outline(shape: shapely.Geometry, grid: GeoBox) -> ee.Geometry:
    """The polygons of a shape in the grid's CRS."""
    return _multipolygon(ee.List(_rings(shape)), grid)


def _multipolygon(rings: ee.List, grid: GeoBox) -> ee.Geometry:
    return ee.Geometry.MultiPolygon(rings, crs_of(grid), False, None, True)


def _rings(shape: shapely.Geometry) -> list:
    parts = shapely.get_parts(shapely.get_parts(shape))
    return [
        [np.round(shapely.get_coordinates(ring), COORDINATE_DECIMALS).tolist() for ring in shapely.get_rings(part)]
        for part in parts[shapely.area(parts) > 0]
    ]


def stacked(images: Sequence[ee.Image]) -> ee.Image:
    """All the images' bands in order. `ee.Image.cat` would nest as deep as the list is long."""
    half = len(images) // 2
    return stacked(images[:half]).addBands(stacked(images[half:])) if half else images[0]


class BandStack(ee.Image):
    """An image of one-band images. A selection by numbers is made from those alone.

    The service caps the size of every image on the way to a result, so a wide one is best never formed.
    """

    def __init__(self, bands: Sequence[ee.Image]) -> None:
        super().__init__(stacked(bands))
        self._bands = tuple(bands)

    def select(self, selectors: Any = None, names: Any = None, *more: Any) -> ee.Image:
        if names is None and isinstance(selectors, list) and {type(each) for each in selectors} == {int}:
            return BandStack([self._bands[number] for number in selectors])
        return super().select(selectors, names, *more)


def covered_by(features: ee.FeatureCollection) -> ee.Image:
    """1 where a pixel's centre lies in a feature, and 0 elsewhere. `clip` would count parts of pixels."""
    return ee.Image.constant(0).toByte().paint(features, 1)
