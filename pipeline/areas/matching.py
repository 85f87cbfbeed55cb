"""Join the rows of a reference file to the points of its design."""

import numpy as np
import pandas as pd
import shapely

from features.errors import InputError
from pipeline.areas.design import Design
from pipeline.areas.notes import NoEstimate
from pipeline.areas.reference import Reference, places
from pipeline.maps.geodesy import ELLIPSOID

SHIFT_METRES = 30.0
ADDED, MOVED, UNLABELLED, REPEATED = (
    "not in the design",
    "moved from its planned place",
    "no label",
    "repeats another row",
)


def planned_units(design: Design) -> pd.DataFrame:
    """The design's units in their order, indexed by id."""
    return pd.DataFrame([vars(unit) for unit in design.units]).set_index("id")


def match_points(reference: Reference, design: Design) -> pd.DataFrame:
    """The file's rows, with `unit` (a position in the design, or -1) and `reason` ("" if the row may be used).

    A row is matched by its id, or else by lying on a planned pixel.
    """
    rows, planned = reference.rows, planned_units(design)
    lon, lat = places(rows)
    planned_lon, planned_lat = planned[["lon", "lat"]].to_numpy().T
    unit = planned.index.get_indexer(rows["id"])
    by_id = unit >= 0
    lost = np.flatnonzero(~by_id & np.isfinite(lon))
    tree = shapely.STRtree(shapely.points(planned_lon, planned_lat))
    which, nearest = tree.query_nearest(shapely.points(lon[lost], lat[lost]), all_matches=False)
    unit[lost[which]] = nearest
    shift = ELLIPSOID.inv(lon, lat, planned_lon[unit], planned_lat[unit])[2]
    unit[~by_id & ~(shift <= design.pixel_m / 2)] = -1
    if not (unit >= 0).any():
        refuse_unrelated(reference)
    limit = reference.settings.max_shift_m or max(SHIFT_METRES, design.pixel_m)
    moved = by_id & (shift > limit)
    if 2 * moved.sum() > by_id.sum():
        raise InputError(
            f"Most points of {reference.source} lie over {limit:g} m from their planned places, as does row "
            f"{rows.index[moved][0]}. If the coordinates were rounded or converted, delete their columns: the ids "
            "are enough. If they are in GCJ-02 or another system, set areas.reference_file.crs. If the places "
            "were observed from afar, raise areas.max_shift_m."
        )
    return rows.assign(unit=unit, reason=np.select([unit < 0, moved], [ADDED, MOVED], "").astype(object))


def refuse_unrelated(reference: Reference) -> None:
    """Raise for a file that has nothing to do with the design. One that merely lay beside it is no error."""
    if reference.settings.design:
        raise InputError(
            f"No row of {reference.source} is in the design {reference.settings.design}. "
            "Give the design.json that was written with this sample."
        )
    raise NoEstimate(
        f"No row of {reference.source} is in the design.json beside it, so it gives no interval. Set --design.",
        f"{reference.source} 与同一文件夹中的 design.json 不符，因此不给出置信区间。请用 --design 指定其抽样设计。",
    )


def settle_repeats(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """Mark rows with no label, and all but the first for each `unit`. Raise if one unit has two labels."""
    rows = rows.assign(reason=rows["reason"].mask((rows["reason"] == "") & (rows["label"] == ""), UNLABELLED))
    usable = rows[rows["reason"] == ""]
    distinct = usable.drop_duplicates(["unit", "label"])
    if (clashes := distinct[distinct.duplicated("unit", keep=False)]).size:
        pair = clashes[clashes["unit"] == clashes["unit"].iloc[0]]
        raise InputError(
            f'Rows {pair.index[0]} and {pair.index[1]} of {source} label one point as "{pair["label"].iloc[0]}" and '
            f'"{pair["label"].iloc[1]}". Keep the right one.'
        )
    rows.loc[usable.index.difference(distinct.index), "reason"] = REPEATED
    return rows
