"""Estimate areas from labelled points."""

import numpy as np
import pandas as pd

from classify.area import Z95, estimate_area_by_strata
from features.errors import InputError
from features.notes import Note
from pipeline.areas.design import Design
from pipeline.areas.estimate import (
    FEW_FOR_A_CLASS,
    Estimate,
    MapView,
    check_coverage,
    check_response,
    check_size,
    rough_intervals,
    unused_rows,
)
from pipeline.areas.matching import ADDED, MOVED, REPEATED, UNLABELLED, match_points, planned_units, settle_repeats
from pipeline.areas.notes import naming
from pipeline.areas.reference import Reference, places, resolve_labels
from pipeline.inputs.columns import listed
from pipeline.inputs.labels import label_key

OFF_MAP = "not on the map's classified land"
REASONS_IN_CHINESE = {
    ADDED: "不在抽样设计中",
    MOVED: "偏离计划位置",
    UNLABELLED: "未填写类别",
    REPEATED: "与其他行重复",
    OFF_MAP: "不在已分类土地上",
}
SAME_AREA = 1e-6


def estimate_from_design(view: MapView, reference: Reference, design: Design) -> Estimate:
    """Estimate from the points of a plan, which may have been drawn on another map than this."""
    rows, notes = _labelled(view, reference, match_points(reference, design))
    planned = planned_units(design)
    planned["mapped"] = pd.Series(view.classes_at(*planned[["lon", "lat"]].to_numpy().T), planned.index, object)
    usable = rows[rows["reason"] == ""]
    notes += check_response(np.isin(np.arange(len(planned)), usable["unit"]))
    points = planned.iloc[usable["unit"]].set_axis(usable.index).assign(label=usable["label"])
    strata, mapped_ha = pd.Series(design.mapped_ha), view.mapped_ha
    notes += _check_overlap(planned, strata, mapped_ha.sum())
    same_areas = strata.sub(mapped_ha, fill_value=0).abs().sum() <= SAME_AREA * strata.sum()
    same_map = same_areas and (planned["mapped"] == planned["stratum"]).all()
    return _estimate("olofsson" if same_map else "stehman", view, rows, points, strata, notes)


def estimate_as_declared(view: MapView, reference: Reference) -> Estimate:
    """Estimate from points that the user says were drawn at random."""
    settings, rows = reference.settings, reference.rows
    lon, lat = places(rows)
    if (unplaced := rows.index[np.isnan(lon) & (rows["label"] != "")]).size:
        raise InputError(f"Row {unplaced[0]} of {reference.source} is not a point. Give each label one position.")
    rows = rows.assign(unit=pd.factorize(lon + 1j * lat)[0], reason="", lon=lon, lat=lat)
    rows, notes = _labelled(view, reference, rows)
    points = rows[rows["reason"] == ""].copy()
    points["mapped"] = pd.Series(view.classes_at(*points[["lon", "lat"]].to_numpy().T), points.index, object)
    notes.append(
        Note(
            "The sample has no design file. Its intervals hold only if it was drawn at random, as was declared.",
            "该样本没有抽样设计文件。仅当样本确如声明的那样随机抽取时，置信区间才成立。",
        )
    )
    mapped_ha = view.mapped_ha
    if settings.stratum:
        strata = pd.Series(settings.strata_ha)
        points["stratum"] = _declared_strata(points["stratum"], strata, reference.source)
        notes += _check_overlap(points, strata, mapped_ha.sum())
        return _estimate("stehman", view, rows, points, strata, notes)
    method, strata = "olofsson", mapped_ha[mapped_ha > 0]
    points["stratum"] = points["mapped"]
    if settings.sampling == "simple":
        method = "poststratified"
        if points["stratum"].value_counts().reindex(strata.index, fill_value=0).min() < FEW_FOR_A_CLASS:
            method, strata = "simple", pd.Series({"": strata.sum()})
            points["stratum"] = points["mapped"].mask(points["mapped"].notna(), "")
    return _estimate(method, view, rows, points, strata, notes)


def _labelled(view: MapView, reference: Reference, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Note]]:
    wanted = rows.loc[rows["reason"] == "", "label"]
    labels, notes = resolve_labels(reference, wanted, view.legend.names, view.names_by_value)
    return settle_repeats(rows.assign(label=labels.combine_first(rows["label"])), reference.source), notes


def _declared_strata(cells: pd.Series, strata: pd.Series, source: str) -> pd.Series:
    spelling = {label_key(name): name for name in strata.index}
    names = cells.map(lambda cell: spelling.get(label_key(cell)))
    if (unknown := cells[names.isna()]).size:
        raise InputError(
            f'Row {unknown.index[0]} of {source} is in the stratum "{unknown.iloc[0]}", which has no area. '
            "Add it to areas.strata_ha."
        )
    return names


def _check_overlap(points: pd.DataFrame, strata: pd.Series, classified_ha: float) -> list[Note]:
    """Check that the sampled land which this map classifies, judged by the points, is all that it classifies."""
    on_map = points["mapped"].notna().groupby(points["stratum"]).agg(["mean", "size"]).reindex(strata.index).fillna(1)
    share = on_map["mean"]
    se = np.sqrt((strata**2 * share * (1 - share) / on_map["size"]).sum())
    return check_coverage(classified_ha, float(strata @ share), 2 * Z95 * se)


def _estimate(
    method: str, view: MapView, rows: pd.DataFrame, points: pd.DataFrame, strata: pd.Series, notes: list[Note]
) -> Estimate:
    on_map = points[points["mapped"].notna()]
    check_size(len(on_map))
    rows.loc[points.index.difference(on_map.index), "reason"] = OFF_MAP
    points = points[points["stratum"].notna()]
    classes = [*view.legend.names, *sorted(set(on_map["label"]) - set(view.legend.names))]
    table = estimate_area_by_strata(points["stratum"], points["mapped"], points["label"], strata, classes=classes)
    counts = pd.crosstab(on_map["mapped"], on_map["label"]).reindex(index=view.legend.names, columns=classes)
    counts = counts.fillna(0).astype(int).rename_axis(index="map", columns="reference")
    unused = unused_rows(rows)
    for reason, count in unused["reason"].value_counts().sort_index().items():
        notes.append(
            Note(
                f"Reference rows not used ({reason}): {count:,}.",
                f"未使用的参考样本（{REASONS_IN_CHINESE[reason]}）：{count:,} 行。",
            )
        )
    notes += _thin_strata(points["stratum"].value_counts().reindex(strata.index, fill_value=0), strata)
    return Estimate(method, table, counts, len(on_map), unused, (*notes, *rough_intervals(table)))


def _thin_strata(sizes: pd.Series, strata: pd.Series) -> list[Note]:
    notes = []
    if (thin := strata[sizes < 2]).size:
        names, hectares = listed(thin.index), f"{thin.sum():,.1f}"
        notes.append(
            Note(
                f"These strata ({hectares} ha) have one labelled point or none: {names}. One with none counts as the "
                "class of its name, if there is one. Every interval is widened to allow for whatever they really hold.",
                f"以下各层（共 {hectares} 公顷）的有效样点不足两个：{names}。无样点的层计入同名类别（如有）。"
                "所有置信区间均已按最不利情形加宽。",
            )
        )
    return notes + naming(
        sizes.index[sizes.between(2, FEW_FOR_A_CLASS - 1)],
        f"These strata have fewer than {FEW_FOR_A_CLASS} labelled points, so the intervals may be too narrow",
        f"以下各层的有效样点少于 {FEW_FOR_A_CLASS} 个，置信区间可能偏窄",
    )
