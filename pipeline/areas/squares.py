"""Estimate areas from surveyed squares."""

import numpy as np
import pandas as pd
import shapely

from classify.area_regression import estimate_area_by_regression
from features.errors import InputError
from features.notes import Note
from pipeline.areas.design import Design
from pipeline.areas.estimate import Estimate, MapView, check_coverage, check_response, rough_intervals, unused_rows
from pipeline.areas.matching import ADDED, UNLABELLED, planned_units, refuse_unrelated
from pipeline.areas.notes import NoEstimate, naming
from pipeline.areas.reference import Reference, resolve_labels
from pipeline.inputs.geometry import reproject
from pipeline.maps.geodesy import LONLAT, M2_PER_HA, polygon_areas

# How far a square's surveyed areas may miss its own, as a share of a whole square.
TOLERANCE = 0.1


def estimate_from_squares(view: MapView, reference: Reference, design: Design) -> Estimate:
    """Regress the survey on the map that the squares were drawn from, whose areas the design records."""
    planned, partial = planned_units(design), reference.settings.partial_survey
    if 2 * pd.isna(view.classes_at(*planned[["lon", "lat"]].to_numpy().T)).sum() > len(planned):
        raise NoEstimate(
            "Most of the squares are not on this map's classified land. Draw a sample from it with cropmap plan.",
            "多数样方不在本图的已分类土地上。请用 cropmap plan 对本图重新抽样。",
        )
    mapped, mapped_ha = pd.DataFrame(planned["mapped_ha"].tolist()).fillna(0), pd.Series(design.mapped_ha)
    notes = check_coverage(view.mapped_ha.sum(), mapped_ha.sum())
    pieces = _pieces(reference, planned, design.crs)
    if pieces.empty:
        refuse_unrelated(reference)
    rows = reference.rows.assign(reason=np.where(reference.rows.index.isin(pieces.index), "", ADDED))
    labels, label_notes = resolve_labels(
        reference, rows["label"][rows["reason"] == ""], view.legend.names, view.names_by_value
    )
    rows.loc[labels.index[labels == ""], "reason"] = UNLABELLED
    pieces = pieces.assign(label=labels)
    if (nameless := pieces.index[(pieces["label"] == "") & (pieces["area_ha"] > 0) & ~pieces["drawn"]]).size:
        raise InputError(
            f"Row {nameless[0]} of {reference.source} has an area and no label. Label it, or delete its square's rows."
        )
    pieces = pieces[pieces["label"] != ""]
    if (blank := pieces.index[pieces["area_ha"].isna()]).size:
        raise InputError(
            f"Row {blank[0]} of {reference.source} has a label and no area_ha. Give its hectares in the square."
        )

    surveyed = pieces.groupby(["unit", "label"])["area_ha"].sum().unstack(fill_value=0.0)
    if partial and pieces["drawn"].any():
        surveyed = surveyed.reindex(mapped.index, fill_value=0.0)
    surveyed = _whole_squares(surveyed, mapped.sum(axis=1), pieces, planned.index, reference)
    notes += label_notes + check_response(mapped.index.isin(surveyed.index))
    surveyed = surveyed.loc[:, surveyed.any()]
    table = estimate_area_by_regression(surveyed, mapped, mapped_ha, design.squares or 0)
    notes += naming(
        [name for name in view.legend.names if name not in table.index],
        "The survey recorded none of these classes, so they have no estimate",
        "调查未记录以下类别，因此没有估计值",
    )
    unused = unused_rows(rows)
    if added := int((unused["reason"] == ADDED).sum()):
        notes.append(
            Note(f"Reference rows in no planned square: {added:,}.", f"不属于任何计划样方的记录：{added:,} 行。")
        )
    return Estimate("regression", table, None, len(surveyed), unused, (*notes, *rough_intervals(table)))


def _pieces(reference: Reference, planned: pd.DataFrame, crs: str) -> pd.DataFrame:
    """`unit`, `area_ha` and `drawn` for each part of a row that lies in a square, indexed by row.

    A row with an area belongs to the square of its id. A polygon without one is cut to the squares that it meets.
    """
    rows = reference.rows
    is_drawn = rows["area_ha"].isna().to_numpy() & (shapely.get_dimensions(rows["geometry"].to_numpy()) == 2)
    typed = rows.loc[~is_drawn, ["area_ha"]].assign(unit=planned.index.get_indexer(rows["id"][~is_drawn]), drawn=False)
    outlines = shapely.from_wkt(planned["outline"].to_numpy(object))
    fields = shapely.make_valid(reproject(rows["geometry"].to_numpy()[is_drawn], LONLAT, crs))
    field, unit = shapely.STRtree(outlines).query(fields, "intersects")
    # To the square metre, so that a field which only touches a square adds nothing to it.
    hectares = polygon_areas(shapely.intersection(fields[field], outlines[unit]), crs).round() / M2_PER_HA
    drawn = pd.DataFrame({"area_ha": hectares, "unit": unit, "drawn": True}, rows.index[is_drawn][field])
    return pd.concat([typed[typed["unit"] >= 0], drawn])


def _whole_squares(
    surveyed: pd.DataFrame, square_ha: pd.Series, pieces: pd.DataFrame, ids: pd.Index, reference: Reference
) -> pd.DataFrame:
    """The squares that were surveyed. Raise for one whose areas do not add up, since a gap would count as no crop."""
    total, due = surveyed.sum(axis=1), square_ha[surveyed.index]
    partial, slack = reference.settings.partial_survey, TOLERANCE * square_ha.max()
    # A field that was drawn for one square may reach a little way into a neighbour that nobody visited.
    grazed = (total < TOLERANCE * due) & ~surveyed.index.isin(pieces["unit"][~pieces["drawn"]]) & (not partial)
    over, short = total > due + slack, (total < due - slack) & ~grazed & (not partial)
    if (wrong := surveyed.index[over | short]).size:
        unit = wrong[0]
        remedy = (
            "Check for repeated rows, overlapping fields, or mu typed as hectares."
            if over[unit]
            else 'Record the rest, as "other" if need be. If only some classes were surveyed, set areas.partial_survey.'
        )
        raise InputError(
            f"In {reference.source}, square {ids[unit]} has {total[unit]:.2f} ha recorded, and it covers "
            f"{due[unit]:.2f} ha. {remedy}"
        )
    return surveyed[~grazed]
