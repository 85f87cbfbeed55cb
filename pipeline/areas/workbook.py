"""areas.xlsx: the figures, laid out to be handed in."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd
from openpyxl import Workbook

from features.notes import Language, Note
from pipeline.areas.doubts import rounded, verdict
from pipeline.areas.estimate import Estimate
from pipeline.areas.notes import marks_among, stamp_of
from pipeline.areas.sheets import add_table, new_workbook, save
from pipeline.areas.tables import MASKED_LAND, NO_ZONE, UNITS_PER_HA, UNOBSERVED_LAND, AreaTables
from pipeline.results import LikelyArea

Say = Callable[..., str]

UNITS = {"ha": ("ha", "公顷", "tenths"), "km2": ("km²", "平方公里", "hundredths"), "mu": ("mu", "亩", "count")}
IN_CHINESE = {NO_ZONE: "（分区以外）", MASKED_LAND: "（掩膜）", UNOBSERVED_LAND: "（无有效观测）"}
ESTIMATED_COLUMNS = {
    "estimated_ha": ("Estimated area\n(ha)", "估计面积\n（公顷）", "tenths"),
    "ci95_low_ha": ("95% interval\nfrom (ha)", "95% 区间下限\n（公顷）", "tenths"),
    "ci95_high_ha": ("95% interval\nto (ha)", "95% 区间上限\n（公顷）", "tenths"),
    "se_ha": ("Standard error\n(ha)", "标准误\n（公顷）", "tenths"),
    "cv": ("Coefficient of variation", "变异系数", "percent"),
    "estimated_km2": ("Estimated area\n(km²)", "估计面积\n（平方公里）", "hundredths"),
    "estimated_mu": ("Estimated area\n(mu)", "估计面积\n（亩）", "count"),
}
MAPPED_COLUMNS = {
    f"mapped_{unit}": (f"Mapped area\n({en})", f"制图面积\n（{zh}）", style) for unit, (en, zh, style) in UNITS.items()
}
LIKELY_COLUMNS = {
    "low": ("Likely from\n(ha)", "可能范围下限\n（公顷）", "rounded"),
    "high": ("Likely to\n(ha)", "可能范围上限\n（公顷）", "rounded"),
    "doubt": ("Main doubt", "主要误差来源", "text"),
}
ACCURACY_COLUMNS = {
    "samples": ("Reference points", "参考样点数", "count"),
    "users": ("User's accuracy", "用户精度", "percent"),
    "users_ci95": ("± (95%)", "±（95%）", "percent"),
    "producers": ("Producer's accuracy", "生产者精度", "percent"),
    "producers_ci95": ("± (95%)", "±（95%）", "percent"),
}


def write_workbook(
    path: Path,
    tables: AreaTables,
    estimate: Estimate | None,
    notes: Sequence[Note],
    language: Language,
    likely: Mapping[str, LikelyArea],
) -> None:
    """Write the areas with their notes, then the zones in each unit, then the accuracy. Cells hold values only."""

    def say(en: str, zh: str) -> str:
        return Note(en, zh).text(language)

    book = new_workbook()
    _add_areas(book, tables, likely, [f"{number}. {note.text(language)}" for number, note in enumerate(notes, 1)], say)
    if tables.zones is not None:
        _add_zones(book, tables.zones, say)
    if estimate and estimate.counts is not None:
        _add_accuracy(book, estimate.table, estimate.counts, say)
    if stamp := stamp_of(marks_among(notes)):
        for sheet in book:
            sheet["A1"] = say(f"{stamp.en}: ", f"{stamp.zh}：") + sheet["A1"].value
    save(book, path)


def _add_columns(
    book: Workbook, name: str, title: str, table: pd.DataFrame, columns: dict, say: Say, remarks: list[str], total: bool
) -> None:
    header = [say("Class", "类别"), *(say(en, zh) for en, zh, _ in columns.values())]
    rows = list(table[list(columns)].itertuples(name=None))
    add_table(book, name, title, header, rows, [style for *_, style in columns.values()], total, remarks)


def _add_areas(
    book: Workbook, tables: AreaTables, likely: Mapping[str, LikelyArea], remarks: list[str], say: Say
) -> None:
    unclassified = {MASKED_LAND: tables.masked_ha, UNOBSERVED_LAND: tables.unobserved_ha}
    hectares = pd.Series(
        {say(name, IN_CHINESE[name]): ha for name, ha in unclassified.items() if ha}
        | {say("Whole region", "区域合计"): tables.region_ha}
    )
    rest = pd.DataFrame({f"mapped_{unit}": hectares * factor for unit, factor in UNITS_PER_HA.items()})
    columns, title = MAPPED_COLUMNS, say("Mapped area by class", "各类别制图面积")
    table = tables.classes.set_index("class")
    if tables.is_estimated:
        columns = ESTIMATED_COLUMNS | {"mapped_ha": MAPPED_COLUMNS["mapped_ha"]}
        title = say("Estimated area by class", "各类别估计面积")
    elif likely:
        columns = columns | LIKELY_COLUMNS
        table[["low", "high"]] = [rounded(ha, likely[name])[1:] for name, ha in table["mapped_ha"].items()]
        table["doubt"] = [say(**vars(verdict(likely[name]))) for name in table.index]
    table = pd.concat([table, rest])
    _add_columns(book, say("Areas", "面积"), title, table, columns, say, remarks, total=True)


def _add_zones(book: Workbook, zones: pd.DataFrame, say: Say) -> None:
    total = say("Total", "合计")
    header = [say("Zone", "分区"), *(say(name, IN_CHINESE.get(name, name)) for name in zones.columns), total]
    names = [*(say(name, IN_CHINESE.get(name, name)) for name in zones.index), total]
    for unit, (en, zh, style) in UNITS.items():
        values = zones.to_numpy() * UNITS_PER_HA[unit]
        lines = [*values.tolist(), values.sum(axis=0).tolist()]
        rows = [(name, *line, sum(line)) for name, line in zip(names, lines, strict=True)]
        title = say(f"Mapped area by zone ({en})", f"分区制图面积（{zh}）")
        add_table(book, say(f"Zones ({en})", f"分区（{zh}）"), title, header, rows, [style] * len(header[1:]), True)


def _add_accuracy(book: Workbook, table: pd.DataFrame, counts: pd.DataFrame, say: Say) -> None:
    overall = f"{table['overall'].iloc[0]:.1%} ± {table['overall_ci95'].iloc[0]:.1%}"
    remark = say(f"Overall accuracy is {overall} (95% interval).", f"总体精度为 {overall}（95% 置信区间）。")
    title = say("Accuracy, weighted by area", "按面积加权的精度")
    _add_columns(book, say("Accuracy", "精度"), title, table, ACCURACY_COLUMNS, say, [remark], total=False)
    header = [say("Map \\ reference", "地图 \\ 参考"), *counts.columns]
    title, rows = say("Error matrix (points)", "误差矩阵（样点数）"), list(counts.itertuples(name=None))
    add_table(book, say("Error matrix", "误差矩阵"), title, header, rows, ["count"] * counts.shape[1])
