"""The charts that follow from a summary. Each function gives no panel where the summary lacks its data."""

from collections.abc import Mapping
from datetime import date
from itertools import islice

import numpy as np
import pandas as pd

from features.notes import Note, joined
from features.sensors import sensor_named
from pipeline.report.charts import Axis, Bar, Panel, draw_panels
from pipeline.report.drawing import ACCENT, MUTED, Drawing
from pipeline.report.glossary import term
from pipeline.report.wording import Words, number, percent, say
from pipeline.results import Assessed, CompareSummary, Learning, Rows, RunSummary, Summary

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
MOST_FOR_CONTEXT, MOST_DATED_TICKS, MOST_IMPORTANCES, MOST_HISTORY_POINTS = 12, 4, 15, 150
UNCHOSEN = "#b9c4ca"


def class_colours(summary: Summary) -> dict[str, str]:
    """The colour that each class has on the map, whether or not it is merged there."""
    merged_into: dict[str, str] = summary.merged_into if isinstance(summary, Learning) else {}
    return {own: summary.colours[into] for own, into in merged_into.items()} | summary.colours


def profiles(summary: RunSummary) -> list[Drawing]:
    """Each class's median and quartiles through the season. One axis of an embedding would show nothing."""
    if sensor_named(summary.series[0].sensor).embedding:
        return []
    profile = summary.profile
    days = [(period.start.toordinal() + period.end.toordinal()) // 2 for period in summary.series[0].periods]
    quartiles = {name: np.array(values, float) for name, values in profile.quartiles.items()}
    x_axis, y_axis = _calendar(days), Axis.around(np.ravel(list(quartiles.values())), profile.name)
    others = [(days, median) for _, median, _ in quartiles.values()] if len(quartiles) <= MOST_FOR_CONTEXT else []
    return draw_panels(
        [
            Panel(name, x_axis, y_axis, days, median, summary.colours.get(name, MUTED), low, high, others=others)
            for name, (low, median, high) in quartiles.items()
        ]
    )


def _calendar(days: list[int]) -> Axis:
    ticks: list[tuple[float, Words]]
    dates = [date.fromordinal(day) for day in range(min(days), max(days) + 1)]
    firsts = [day for day in dates if day.day == 1]
    if len(days) > MOST_DATED_TICKS and len(firsts) > 2:
        ticks = [(day.toordinal(), Note(MONTHS[day.month - 1], f"{day.month}月")) for day in firsts]
    else:
        named = map(date.fromordinal, days)
        ticks = [(d.toordinal(), Note(f"{d.day} {MONTHS[d.month - 1]}", f"{d.month}月{d.day}日")) for d in named]
    margin = max(len(dates) * 0.04, 1)
    return Axis(min(days) - margin, max(days) + margin, ticks)


def kappa_curves(summary: Assessed) -> list[Drawing]:
    """Each selector's kappa against the number of features."""
    if not (selectors := summary.selectors):
        return []
    curves = [(one.sizes, one.kappas) for one in selectors]
    x_axis = Axis.around([0, *(max(sizes) for sizes, _ in curves)], Note("Number of features", "特征数"), whole=True)
    y_axis = Axis.around(np.concatenate([kappas for _, kappas in curves]), Note("Out-of-bag kappa", "袋外 Kappa"))
    panels = []
    for one, curve in zip(selectors, curves, strict=True):
        kept = len(one.features)
        title = say("{method}: {kept} kept", "{method}：保留 {kept} 个", method=term(one.selector), kept=kept)
        panels.append(Panel(title, x_axis, y_axis, *curve, others=curves, marked_x=kept))
    return draw_panels(panels, 330, 160)


def importances(summary: Assessed) -> list[tuple[Words, list[Bar]]]:
    """The leading features of each selector, in its own order, or else those of the map's classifier."""
    rankings = [(one.selector, one.importances, one.features) for one in summary.selectors]
    if isinstance(summary, Learning) and (own := summary.importances):
        # The ensemble's importances are those of its trees alone.
        measured_by = "trees" if summary.ensemble else summary.classifier
        rankings.insert(0, (measured_by, dict(sorted(own.items(), key=lambda item: -item[1])), list(own)))
    charts = []
    for method, values, chosen in rankings:
        leading = dict(islice(values.items(), MOST_IMPORTANCES))
        decimals = 3 if max(leading.values()) < 10 else 1
        bars = [Bar(k, v, number(v, decimals), ACCENT if k in chosen else UNCHOSEN) for k, v in leading.items()]
        charts.append((term(method), bars))
    return charts


def standings(summary: CompareSummary) -> list[Bar]:
    """Each classifier's mean overall accuracy in percent, with one standard deviation either side."""
    bars = []
    for row in summary.comparison:
        mean, spread = 100 * row["overall"], 100 * (row["overall_spread"] or 0)
        interval = (max(mean - spread, 0), min(mean + spread, 100)) if spread else None
        bars.append(Bar(term(row["classifier"]), mean, percent(row["overall"]), interval=interval))
    return bars


def convergence(summary: CompareSummary) -> list[Drawing]:
    """A panel for each phase of each classifier's training, with the first seed before the others."""
    panels = []
    for one in summary.classifiers:
        for phase in one.histories[0] if one.histories else ():
            curves = [_thinned(history[phase]) for history in one.histories if history.get(phase)]
            if curves:
                steps, costs = map(np.concatenate, zip(*curves, strict=True))
                axes = Axis.around(steps, Note("Step", "迭代次数"), True), Axis.around(costs, Note("Cost", "代价"))
                title = joined([term(one.classifier), term(phase)], ": ", "：")
                panels.append(Panel(title, *axes, *curves[0], others=curves[1:]))
    return draw_panels(panels) if panels else []


def _thinned(costs: list[float]) -> tuple[np.ndarray, np.ndarray]:
    steps = np.unique(np.linspace(0, len(costs) - 1, MOST_HISTORY_POINTS).astype(int))
    return steps, np.array(costs, float)[steps]


def seasons(rows: Rows, colours: Mapping[str, str]) -> list[Drawing]:
    """One place's area by season, with a panel for each class. A mapped area is a hollow point."""
    table = pd.DataFrame(rows).astype({"ci95_ha": float, "area_ha": float})
    years = range(table["season"].min(), table["season"].max() + 1)
    provisional = set(table.loc[table["provisional"], "season"])
    x_axis = Axis(years[0] - 0.4, years[-1] + 0.4, [(y, f"{y}{'*' * (y in provisional)}") for y in years])
    panels = []
    for name, own in table.groupby("class", sort=False):
        area, margin = own["area_ha"].to_numpy(), own["ci95_ha"].to_numpy()
        y_axis = Axis.around([0, *area, *(area + margin)], Note("Area (ha)", "面积（公顷）"))
        line = own["season"].to_numpy(), area, colours.get(name, MUTED), (area - margin).clip(0), area + margin
        panels.append(Panel(name, x_axis, y_axis, *line, whiskers=True, hollow=np.isnan(margin).tolist()))
    return draw_panels(panels, 330, 150)
