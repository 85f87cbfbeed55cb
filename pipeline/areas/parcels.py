"""Give each parcel the class that covers most of it."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from pipeline.areas.estimate import MapView
from pipeline.areas.layerfiles import write_geopackage
from pipeline.csvfile import write_csv
from pipeline.inputs.geometry import reproject
from pipeline.inputs.settings import SampleFileSettings
from pipeline.maps.geodesy import LONLAT, M2_PER_HA, polygon_areas
from pipeline.maps.polygons import read_polygons
from pipeline.maps.tally import ClassMap, Zones, tally_map


@dataclass(frozen=True)
class Parcels:
    """A user's layer, and its polygons as zones that may overlap."""

    layer: gpd.GeoDataFrame
    zones: Zones


def read_parcels(path: Path, file_settings: SampleFileSettings | None = None) -> Parcels:
    """Read polygons with all their attributes."""
    layer = read_polygons(path, "parcels", file_settings)
    names = tuple(layer.index.astype(str))
    return Parcels(layer, Zones(names, layer.geometry.to_numpy(), layer.crs.to_string(), exclusive=False))


def tally_parcels(class_map: ClassMap, parcels: Parcels) -> np.ndarray:
    """The parcels' tally on a local map, with only the columns that its classes need."""
    return tally_map(class_map, parcels.zones, len(class_map.legend.names) + 2)


def classify_parcels(parcels: Parcels, tally: np.ndarray, view: MapView, marks: dict[str, bool]) -> gpd.GeoDataFrame:
    """The layer with `source_row`, `map_class`, `map_share`, `classified_ha` and `parcel_ha`.

    `tally` is m² shaped (parcels + 1, codes). The share is of the parcel's classified land. A parcel too small to hold
    a pixel's centre takes the class under a point inside it, and has no share.
    """
    zones, by_class = parcels.zones, tally[1:, view.legend.columns]
    classified = by_class.sum(axis=1)
    names = np.array(view.legend.names, object)[by_class.argmax(axis=1)]
    names[classified == 0] = None
    small = np.flatnonzero(~tally[1:].any(axis=1) & shapely.is_geometry(zones.geometries))
    if len(small):
        inside = reproject(shapely.point_on_surface(zones.geometries[small]), zones.crs, LONLAT)
        names[small] = view.classes_at(*shapely.get_coordinates(inside).T)
    added = {
        "source_row": parcels.layer.index,
        "map_class": pd.array(names, "string"),
        "map_share": (by_class.max(axis=1) / np.where(classified > 0, classified, np.nan)).round(4),
        "classified_ha": (classified / M2_PER_HA).round(4),
        "parcel_ha": (polygon_areas(zones.geometries, zones.crs) / M2_PER_HA).round(4),
        **marks,
    }
    layer = parcels.layer
    # Last season's output may be this season's input, and its columns are worth keeping.
    for name in [name for name in layer if name.casefold() in added]:
        kept = f"{name}_input"
        while kept in layer:
            kept += "_input"
        layer = layer.rename(columns={name: kept})
    return layer.assign(**added)


def write_parcels(layer: gpd.GeoDataFrame, folder: Path) -> None:
    """Write parcels.gpkg and parcels.csv, in the order of the user's file."""
    layer = layer.reset_index(drop=True)
    write_geopackage(layer, folder / "parcels.gpkg")
    write_csv(pd.DataFrame(layer.drop(columns="geometry")), folder / "parcels.csv")
