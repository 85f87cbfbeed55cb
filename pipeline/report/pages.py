"""The report of each command. Each writes report.html in `folder`, and its figures under figures/."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from features.notes import Note
from pipeline import results
from pipeline.areas.stage import AreaResult
from pipeline.maps.legend import Legend
from pipeline.maps.previews import CloseUps, Pictures
from pipeline.report import figures
from pipeline.report.areas import area_context
from pipeline.report.charts import draw_bars
from pipeline.report.glossary import term
from pipeline.report.maps import map_context, save_close_ups
from pipeline.report.matrix import save_matrix
from pipeline.report.methods import methods, period_name
from pipeline.report.page import Page
from pipeline.report.wording import say


def write_report(
    folder: Path, summary: results.RunSummary | results.PredictSummary, areas: AreaResult, pictures: Pictures
) -> None:
    """Write the report of `run` or `predict`."""
    page, legend = Page(folder, summary, **areas.marks), areas.legend
    context = area_context(page, areas) | {"map": map_context(page, summary, pictures, legend)}
    if isinstance(summary, results.RunSummary):
        selectors = {f"{one.selector}/rf": term(one.selector) for one in summary.selectors}
        classifiers = {f"{summary.selector or 'none'}/{c.classifier}": term(c.classifier) for c in summary.classifiers}
        page.figure("profiles", figures.profiles(summary))
        save_close_ups(page, "selector-maps", pictures.close_ups, selectors, legend)
        save_close_ups(page, "classifier-maps", pictures.close_ups, classifiers, legend)
        context |= _assessment_context(page, summary)
    page.write("run.html", **context, period_name=period_name, methods=methods(summary))


def write_area_report(folder: Path, summary: results.AreaSummary, areas: AreaResult) -> None:
    """Write the report of `area`."""
    page = Page(folder, summary, **areas.marks)
    page.write("area.html", **area_context(page, areas), methods=methods(summary))


def write_selection_report(folder: Path, summary: results.SelectSummary) -> None:
    """Write the report of `select`."""
    page = Page(folder, summary)
    page.write("select.html", **_assessment_context(page, summary), methods=methods(summary))


def write_comparison_report(folder: Path, summary: results.CompareSummary, close_ups: CloseUps | None) -> None:
    """Write the report of `compare`."""
    page, bars = Page(folder, summary), figures.standings(summary)
    titles = {f"none/{one.classifier}": term(one.classifier) for one in summary.classifiers}
    page.figure("comparison", [draw_bars(bars, Note("Overall accuracy (%)", "总体精度（%）"))])
    page.figure("convergence", figures.convergence(summary))
    save_close_ups(page, "classifier-maps", close_ups, titles, Legend.for_classes(summary.colours, summary.colours))
    page.write("compare.html", bars=bars, matrix=save_matrix(page, summary.accuracy), methods=methods(summary))


def write_seasons_report(folder: Path, summary: results.SeasonsSummary) -> None:
    """Write the report of `seasons`."""
    page = Page(folder, summary, provisional=any(row["provisional"] for row in summary.seasons))
    places = defaultdict(list)
    for row in summary.seasons:
        places[row["place"]].append(row)
    for number, rows in enumerate(places.values(), 1):
        page.figure(f"seasons-{number}", figures.seasons(rows, summary.colours), 2)
    page.write("seasons.html", places=places)


def _assessment_context(page: Page, summary: results.RunSummary | results.SelectSummary) -> dict[str, Any]:
    """What accuracy.html and features.html need. Saves their figures."""
    unsampled = None
    if isinstance(summary, results.RunSummary) and summary.accuracy.classes:
        unsampled = None if (last := summary.accuracy.classes[-1]) in summary.merged_into else last
    matrix, importances = save_matrix(page, summary.accuracy, unsampled), figures.importances(summary)
    page.figure("kappa-curves", figures.kappa_curves(summary))
    panels = [draw_bars(bars, say("Importance ({of})", "重要性（{of}）", of=title), 190) for title, bars in importances]
    page.figure("importances", panels)
    shared = defaultdict(list)
    for feature, selectors in summary.overlap.items():
        shared[tuple(selectors)].append(feature)
    context = {"matrix": matrix, "unsampled": unsampled, "importances": importances, "shared_features": shared}
    return context | {"colours": figures.class_colours(summary)}
