"""Townships, parcels or any other polygons that areas are added up by."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely

from features.errors import InputError
from features.limits import MAX_ZONES, refuse_past
from pipeline.inputs.geometry import reproject
from pipeline.inputs.settings import SampleFileSettings
from pipeline.maps.geodesy import LONLAT, M2_PER_HA, polygon_areas

FARTHEST = 1e10
_preparing = threading.Lock()


class Outlines:
    """Polygons in one coordinate system, flattened for the tally's kernel and indexed by place."""

    def __init__(self, geometries: np.ndarray) -> None:
        parts, owners = shapely.get_parts(geometries, return_index=True)
        rings, ring_parts = shapely.get_rings(parts, return_index=True)
        self.points = shapely.get_coordinates(rings)
        self.ring_starts = np.append(0, shapely.get_num_coordinates(rings).cumsum(dtype=np.int64))
        self.first_rings = np.searchsorted(owners[ring_parts], np.arange(len(geometries) + 1))
        # A polygon on the far side of the world may have no place in this system.
        placed = (np.abs(shapely.bounds(geometries)) < FARTHEST).all(axis=1)
        self.tree = shapely.STRtree(np.where(placed, geometries, np.array(None)))

    def near(self, left: float, bottom: float, right: float, top: float) -> np.ndarray:
        """The positions, in order, of the polygons whose bounds meet this box."""
        return np.sort(self.tree.query(shapely.box(left, bottom, right, top)))


@dataclass(frozen=True, eq=False)
class Zones:
    """Named shapely polygons in `crs`. Zone i is row i + 1 of a tally.

    Where `exclusive` is False, as for parcels, a pixel counts towards every polygon that holds it. `repeated_names`
    and `overlap_ha` say what `read_zones` had to resolve.
    """

    names: tuple[str, ...]
    geometries: np.ndarray
    crs: str = LONLAT
    exclusive: bool = True
    repeated_names: tuple[str, ...] = ()
    overlap_ha: float = 0.0
    _outlines: dict[str, Outlines] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.names)

    def __getstate__(self) -> dict:
        return self.__dict__ | {"_outlines": {}}

    def in_crs(self, crs: object) -> np.ndarray:
        """The geometries in another system, with long edges divided so that they keep their course."""
        return reproject(self.geometries, self.crs, crs)

    def outlines(self, crs: object) -> Outlines:
        """The polygons ready for tallying on a grid in `crs`. They are prepared once."""
        with _preparing:
            if str(crs) not in self._outlines:
                self._outlines[str(crs)] = Outlines(self.in_crs(crs))
        return self._outlines[str(crs)]


def read_zones(path: Path, name_column: str | None = None, file_settings: SampleFileSettings | None = None) -> Zones:
    """Read polygons that do not overlap, in the file's order.

    Rows that share a name become one zone. Land in two zones goes to the smaller, so an enclave stays whole and the
    order of the rows does not matter. Without `name_column`, the column that looks most like names is used.
    """
    # Imported here, since a run without zones should not wait for geopandas.
    from pipeline.maps.polygons import names_of, read_polygons

    layer = read_polygons(path, "zones", file_settings).dropna(subset="geometry")
    rows_by_name: dict[str, list[int]] = {}
    for row, name in enumerate(names_of(layer, name_column, path)):
        rows_by_name.setdefault(name, []).append(row)
    refuse_past(MAX_ZONES, len(rows_by_name), f"zones in {path}", "Use larger zones, or give the file as parcels.")
    shapes = layer.geometry.to_numpy()
    merged = np.array([shapely.union_all(shapes[r]) if r[1:] else shapes[r[0]] for r in rows_by_name.values()])
    names, crs = tuple(rows_by_name), layer.crs.to_string()
    separate = _without_overlaps(merged, names, path)
    overlap = (polygon_areas(merged, crs) - polygon_areas(separate, crs)).sum() / M2_PER_HA
    repeated = tuple(name for name, rows in rows_by_name.items() if rows[1:])
    return Zones(names, separate, crs, repeated_names=repeated, overlap_ha=max(float(overlap), 0.0))


def _without_overlaps(shapes: np.ndarray, names: tuple[str, ...], path: Path) -> np.ndarray:
    rank = np.lexsort((names, shapely.area(shapes))).argsort()
    tree, separate = shapely.STRtree(shapes), shapes.copy()
    for zone, shape in enumerate(shapes):
        near = tree.query(shape, "intersects")
        near = near[rank[near] < rank[zone]]
        winners = near[~shapely.touches(shape, shapes[near])]
        if len(winners):
            separate[zone] = shapely.difference(shape, shapely.union_all(shapes[winners]))
            if separate[zone].is_empty:
                raise InputError(
                    f"In {path}, zone {names[zone]!r} lies wholly under others, such as {names[winners[0]]!r}. "
                    "Zones must add up to the region, so keep one level of them and delete copies."
                )
    return separate
