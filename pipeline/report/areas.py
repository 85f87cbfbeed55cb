"""The areas by class and by zone, as the page lists them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from markupsafe import Markup, escape

from features.notes import Note, joined
from pipeline.areas.doubts import TOO_WEAK, in_figures
from pipeline.areas.notes import JUDGED, MAPPED_ONLY, WARNINGS
from pipeline.areas.stage import AreaResult
from pipeline.areas.tables import MASKED_LAND, NO_ZONE, UNITS_PER_HA, UNOBSERVED_LAND
from pipeline.report.charts import FAINT, Bar, draw_bars
from pipeline.report.glossary import term
from pipeline.report.matrix import ErrorMatrix
from pipeline.report.page import Page
from pipeline.report.wording import Words, amount, hectare_decimals, say

MOST_ZONES, MOST_ZONE_CLASSES = 2_000, 10
ESTIMATED, MAPPED = Note("Estimated area", "估计面积"), Note("Mapped area", "制图面积")


@dataclass(frozen=True)
class ZoneTable:
    """The page's table of zones. A row is a name and its <td>s: the total, then `columns`. `count` is all zones."""

    columns: list[Words]
    rows: list[tuple[Words, Markup]]
    totals: Markup
    count: int
    is_cut: bool


def area_context(page: Page, areas: AreaResult) -> dict[str, Any]:
    """What areas.html needs. Saves the figures of the areas and of the reference sample."""
    tables, estimate = areas.tables, areas.estimate
    kind = "estimated" if estimate else "mapped"
    colours = dict(zip(areas.legend.names, areas.legend.colours, strict=True))
    remainder = page.summary.settings["classes"]["other"]
    likely = {} if estimate else areas.likely
    rows = [
        row | {"ha": row[f"{kind}_ha"], "colour": colours.get(row["class"], FAINT), "likely": likely.get(row["class"])}
        for row in tables.classes.to_dict("records")
    ]
    rows.sort(key=lambda row: (row["class"] == remainder, -_length(row)))
    decimals = hectare_decimals(max(map(_length, rows)))
    bars = [_bar(row, decimals) for row in rows]
    title = Note("Mapped area (ha)", "制图面积（公顷）")
    if estimate:
        title = Note("Estimated area (ha), with 95% interval", "估计面积（公顷）及 95% 置信区间")
    elif likely:
        title = Note(
            "Mapped area (ha), and likely range by the map's own judgement", "制图面积（公顷）及地图自行判断的可能范围"
        )
    page.figure("areas", [draw_bars(bars, title)])
    matrix = ErrorMatrix.of_table(estimate.counts) if estimate and estimate.counts is not None else None
    page.figure("reference-matrix", matrix.draw() if matrix else [])
    return {
        "areas": {
            "tables": tables,
            "estimate": estimate,
            "likely": likely,
            "title": ESTIMATED if estimate else MAPPED,
            "rows": list(zip(rows, bars, strict=True)),
            "longest": max(max(bar.value, *(bar.interval or (0,))) for bar in bars) or 1,
            "decimals": decimals,
            "units": UNITS_PER_HA,
            "notes": [note for note in areas.notes if note not in (JUDGED, MAPPED_ONLY, *WARNINGS.values())],
            "matrix": matrix,
            "parcels": areas.parcels is not None,
        },
        "zones": None if tables.zones is None else _zone_table(tables.zones, [row["class"] for row in rows]),
    }


def _length(row: dict[str, Any]) -> float:
    """The length of a class's bar, which is 0 where the survey gave it no estimate."""
    return 0 if pd.isna(row["ha"]) else row["ha"]


def _bar(row: dict[str, Any], decimals: int) -> Bar:
    if likely := row["likely"]:
        area, span = in_figures(row["ha"], likely)
        words = say("{area} ({span})", "{area}（{span}）", area=area, span=span)
        words = joined([words, TOO_WEAK], ", ", "，") if likely.weak else words
        return Bar(row["class"], row["ha"], words, row["colour"], (likely.low_ha, likely.high_ha), is_judged=True)
    text = amount(row["ha"], decimals)
    if pd.isna(row.get("ci95_ha")):
        return Bar(row["class"], _length(row), text, row["colour"])
    interval = row["ci95_low_ha"], row["ci95_high_ha"]
    return Bar(row["class"], row["ha"], f"{text} ± {amount(row['ci95_ha'], decimals)}", row["colour"], interval)


def _zone_table(zones: pd.DataFrame, order: list[str]) -> ZoneTable:
    classes = [name for name in order if name in zones]
    shown = classes if len(classes) <= MOST_ZONE_CLASSES else classes[: MOST_ZONE_CLASSES - 1]
    columns: list[tuple[Words, pd.Series]] = [(name, zones[name]) for name in shown]
    if rest := classes[len(shown) :]:
        columns.append((Note(f"{len(rest)} more classes", f"其余 {len(rest)} 类"), zones[rest].sum(axis=1)))
    columns += [(term(name), zones[name]) for name in (MASKED_LAND, UNOBSERVED_LAND) if name in zones]
    table = pd.concat([zones.sum(axis=1), *(values for _, values in columns)], axis=1, ignore_index=True)
    decimals = hectare_decimals(table[0].max())

    def cells(values: list[float]) -> Markup:
        return Markup("".join(f"<td>{escape(amount(value, decimals))}</td>" for value in values))

    listed = table if len(table) <= MOST_ZONES else table.nlargest(MOST_ZONES, 0)
    rows = [
        (term(name) if name == NO_ZONE else name, cells(values))
        for name, values in zip(listed.index, listed.to_numpy().tolist(), strict=True)
    ]
    count = len(table) - (NO_ZONE in table.index)
    return ZoneTable([name for name, _ in columns], rows, cells(table.sum().tolist()), count, len(listed) < len(table))
