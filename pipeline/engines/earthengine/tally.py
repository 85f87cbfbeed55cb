"""Add up areas on the server at full resolution. The tallies are those of `pipeline.maps.tally`."""

from dataclasses import dataclass

import ee
import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from features.earthengine import literals
from features.earthengine.client import Client, quarters
from features.earthengine.reading import by_server_tile, quadrants
from features.errors import ServiceError
from features.notes import Note
from pipeline.engines.earthengine.places import simplified, vertex_count
from pipeline.maps.rasters import CLASS_MAP, UNFAMILIAR, UNFAMILIARITY
from pipeline.maps.tally import CODES, Zones

MOST_VERTICES = 20_000
PARCELS_AT_ONCE = 500
SMALLEST_SIDE = 8
# A pixel's group is its code, plus CODES if it is unfamiliar, plus this for each step of its zone's number.
_ZONE_STEP = 2 * CODES


def _area_by_group() -> ee.Reducer:
    # Unweighted, a pixel counts wholly where its centre lies, so that neighbours never share one.
    return ee.Reducer.sum().unweighted().group(1, "group")


@dataclass(frozen=True, eq=False)
class ZoneTally:
    """Tallies one window at a time. `zones` are polygons in the grid's CRS."""

    client: Client
    images: dict[str, ee.Image]
    zones: np.ndarray

    def __call__(self, window: GeoBox) -> dict[str, np.ndarray]:
        """The m² of each group that occurs in the window."""
        parts = [part for piece in self._light(window) for part in self.client.shrinking(self._sum, piece, quadrants)]
        groups = [group for part in parts for group in part]
        return {
            "groups": np.array([group["group"] for group in groups], np.int64),
            "m2": np.array([group["sum"] for group in groups], np.float64),
        }

    def _zones_in(self, window: GeoBox) -> np.ndarray:
        return shapely.clip_by_rect(self.zones, *window.pad(2).boundingbox)

    def _light(self, window: GeoBox) -> list[GeoBox]:
        """The window in pieces whose zones fit in a request, so that no border need be simplified."""
        if vertex_count(self._zones_in(window)) <= MOST_VERTICES or max(window.shape) <= SMALLEST_SIDE:
            return [window]
        return [piece for quadrant in quadrants(window) for piece in self._light(quadrant)]

    def _sum(self, window: GeoBox, tile_scale: int) -> list[dict]:
        group = self.images[CLASS_MAP.name].toInt()
        if UNFAMILIARITY.name in self.images:
            group = group.add(self.images[UNFAMILIARITY.name].eq(UNFAMILIAR).multiply(CODES))
        near = self._zones_in(window)
        if len(present := np.flatnonzero(shapely.area(near) > 0)):
            zones = ee.Image.constant(0).toInt().paint(literals.polygons(near[present], present + 1, window), "number")
            group = group.add(zones.multiply(_ZONE_STEP))
        image = ee.Image.pixelArea().addBands(group.toInt()).updateMask(self.images[CLASS_MAP.name].gt(0))
        sums = image.reduceRegion(
            _area_by_group(),
            literals.rectangle(window),
            **literals.pinned_to(window),
            maxPixels=10**13,
            tileScale=tile_scale,
        )
        return self.client.value(sums).get("groups") or []

    def total(self, windows: list[dict[str, np.ndarray]]) -> tuple[np.ndarray, float]:
        """The tally of all windows, and the m² of them that are unfamiliar."""
        sums = np.zeros((len(self.zones) + 1) * _ZONE_STEP)
        for window in windows:
            np.add.at(sums, window["groups"], window["m2"])
        by_familiarity = sums.reshape(-1, 2, CODES)
        return by_familiarity.sum(axis=1), float(by_familiarity[:, 1].sum())


def parcel_batches(parcels: Zones, grid: GeoBox) -> tuple[np.ndarray, list[np.ndarray]]:
    """The parcels' shapes within the grid, and their positions in batches of neighbours that each fit a request."""
    shapes = shapely.clip_by_rect(parcels.in_crs(grid.crs), *grid.boundingbox)
    for large in np.flatnonzero(shapely.get_num_coordinates(shapes) > MOST_VERTICES):
        what = Note(f"the parcel in row {parcels.names[large]}", f"第 {parcels.names[large]} 行的地块")
        shapes[[large]], _ = simplified(
            shapes[[large]], MOST_VERTICES, grid, what, "Simplify it, or give it as a zone."
        )
    present = np.flatnonzero(shapely.area(shapes) > 0)
    columns, rows = ~grid.transform @ tuple(shapely.bounds(shapes[present])[:, :2].T)
    batches: list[list[int]] = []
    vertices = 0
    for parcel in present[by_server_tile(rows, columns)]:
        vertices += (own := shapely.get_num_coordinates(shapes[parcel]))
        if not batches or vertices > MOST_VERTICES or len(batches[-1]) == PARCELS_AT_ONCE:
            batches.append([])
            vertices = own
        batches[-1].append(parcel)
    return shapes, [np.array(batch) for batch in batches]


def tally_parcels(client: Client, codes: ee.Image, shapes: np.ndarray, grid: GeoBox, columns: int) -> np.ndarray:
    """m² shaped (shapes, columns), in which the last column gathers all higher codes. Parcels may overlap."""
    image = ee.Image.pixelArea().addBands(codes.min(columns - 1).toInt())
    areas = np.zeros((len(shapes), columns))

    def tally(chosen: np.ndarray, tile_scale: int) -> None:
        parcels = literals.polygons(shapes[chosen], chosen, grid)
        sums = image.reduceRegions(parcels, _area_by_group(), **literals.pinned_to(grid), tileScale=tile_scale)
        rows = [row["properties"] for row in client.rows(sums.select(["number", "groups"], None, False))]
        if len(rows) != len(chosen):
            raise ServiceError(f"Earth Engine returned {len(rows):,} rows for {len(chosen):,} parcels. Run again.")
        for row in rows:
            for group in row.get("groups") or ():
                areas[row["number"], group["group"]] = group["sum"]

    client.shrinking(tally, np.arange(len(shapes)), quarters)
    return areas
