"""Values as the JSON that getInfo returns."""

import math

import numpy as np
import shapely

from .errors import MAX_ELEMENTS, NotModelled, ServiceError
from .geometry import Geometry
from .model import INDEX, Collection, Date, DateRange, Feature, Image
from .pixeltypes import PixelType
from .projection import LONLAT, Projection
from .registry import type_name


def describe(value):
    match value:
        case float() if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        case None | int() | float() | str():
            return value
        case np.ndarray() | np.generic():
            return describe(value.tolist())
        case list() | tuple():
            return [describe(item) for item in value]
        case dict():
            # The first test only spares large tables a call for each number.
            return {k: v if type(v) is float and v - v == 0 else describe(v) for k, v in sorted(value.items())}
        case Date():
            return {"type": "Date", "value": value.millis}
        case DateRange():
            return {"type": "DateRange", "dates": [value.start.millis, value.end.millis]}
        case Projection():
            key = "crs" if value.crs.startswith("EPSG:") else "wkt"
            return {"type": "Projection", key: value.crs, "transform": list(value.transform)}
        case PixelType():
            bounds = {"min": value.low, "max": value.high} if value.integer else {}
            rank = {"dimensions": value.dimensions} if value.dimensions else {}
            return {"type": "PixelType", "precision": value.precision, **bounds, **rank}
        case Geometry():
            return _geometry(value)
        case Feature():
            properties = value.properties.copy()
            named = {"id": properties.pop(INDEX)} if INDEX in properties else {}
            return {
                "type": "Feature",
                "geometry": describe(value.geometry),
                **named,
                "properties": describe(properties),
            }
        case Image():
            properties = dict(value.properties)
            named = {"id": properties.pop("system:id")} if "system:id" in properties else {}
            bands = [_band(band) for band in value.bands]
            return {"type": "Image", "bands": bands, **named, "properties": describe(properties)}
        case Collection():
            if len(value.elements) > MAX_ELEMENTS:
                raise ServiceError(f"Collection query aborted after accumulating over {MAX_ELEMENTS} elements.")
            extra = {"properties": describe(dict(value.properties))} if value.properties else {}
            extra |= {} if value.images else {"columns": _columns(value.elements[:1])}
            return {"type": type_name(value), "features": describe(value.elements), **extra}
    raise NotModelled(f"getInfo of a {type_name(value)}")


def _columns(features):
    return {key: type_name(value) for each in features for key, value in sorted(each.properties.items())}


def _band(band):
    crs, transform = band.projection.crs, list(band.projection.transform)
    return {"id": band.name, "data_type": describe(band.type), "crs": crs, "crs_transform": transform}


def _geometry(geometry):
    if geometry.point:
        described = {"type": "Point", "coordinates": list(geometry.point)}
    else:
        described = describe(shapely.geometry.mapping(geometry.shape))
        if not geometry.geodesic:
            described["geodesic"] = False
    if geometry.crs != LONLAT:
        described["crs"] = {"type": "name", "properties": {"name": geometry.crs}}
    return described
