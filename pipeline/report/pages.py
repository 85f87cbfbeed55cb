"""The report of each command. Each writes report.html in `folder`, and its figures under figures/."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from features.notes import Note
from pipeline.maps.legend import Legend
from pipeline.report import figures
from pipeline.report.areas import area_context
from pipeline.report.charts import draw_bars
from pipeline.report.figures import Summary
from pipeline.report.glossary import term
from pipeline.report.maps import map_context, save_close_ups
from pipeline.report.matrix import ErrorMatrix
from pipeline.report.methods import methods, period_name
from pipeline.report.page import Page

if TYPE_CHECKING:
    from pipeline.areas.stage import AreaResult
    from pipeline.stages.pictures import CloseUps, Pictures


def write_report(folder: Path, summary: Summary, areas: "AreaResult", pictures: "Pictures") -> None:
    """For `run` and `predict`."""
    page, legend = Page(folder, summary, areas.notes), areas.legend
    selectors = {f"{one['selector']}/rf": term(one["selector"]) for one in summary.get("selectors", ())}
    classifiers = _classifier_titles(summary)
    page.figure("profiles", figures.profiles(summary))
    page.write(
        "run.html",
        **area_context(page, areas),
        **_assessment_context(page),
        map=map_context(page, pictures, legend),
        selector_keys=save_close_ups(page, "selector-maps", pictures.close_ups, selectors, legend),
        classifier_keys=save_close_ups(page, "classifier-maps", pictures.close_ups, classifiers, legend),
        period_name=period_name,
        methods=methods(summary),
    )


def write_area_report(folder: Path, summary: Summary, areas: "AreaResult") -> None:
    page = Page(folder, summary, areas.notes)
    page.write("area.html", **area_context(page, areas), methods=methods(summary))


def write_selection_report(folder: Path, summary: Summary) -> None:
    page = Page(folder, summary)
    page.write("select.html", **_assessment_context(page), methods=methods(summary))


def write_comparison_report(folder: Path, summary: Summary, close_ups: "CloseUps | None") -> None:
    page, bars = Page(folder, summary), figures.standings(summary)
    legend = Legend.for_classes(summary.get("colours", ()), summary.get("colours"))
    page.figure("comparison", [draw_bars(bars, Note("Overall accuracy (%)", "总体精度（%）"))])
    page.figure("convergence", figures.convergence(summary))
    page.write(
        "compare.html",
        **_assessment_context(page),
        bars=bars,
        classifier_keys=save_close_ups(page, "classifier-maps", close_ups, _classifier_titles(summary), legend),
        methods=methods(summary),
    )


def write_seasons_report(folder: Path, summary: Summary) -> None:
    page = Page(folder, {**summary, "provisional": any(row["provisional"] for row in summary["seasons"])})
    places = defaultdict(list)
    for row in summary["seasons"]:
        places[row["place"]].append(row)
    for number, rows in enumerate(places.values(), 1):
        page.figure(f"seasons-{number}", figures.seasons(rows, summary["colours"]), 2)
    page.write("seasons.html", places=places)


def _classifier_titles(summary: Summary) -> dict[str, Any]:
    """By their keys among the close-ups."""
    names = [one["classifier"] for one in summary.get("classifiers", ())]
    return {f"{summary.get('selector') or 'none'}/{name}": term(name) for name in names}


def _assessment_context(page: Page) -> dict[str, Any]:
    """What accuracy.html and features.html need. Saves their figures."""
    summary, importances = page.summary, figures.importances(page.summary)
    matrix = ErrorMatrix.of(summary["accuracy"]) if "matrix" in summary["accuracy"] else None
    page.figure("error-matrix", matrix.draw() if matrix else [])
    page.figure("kappa-curves", figures.kappa_curves(summary))
    page.figure("importances", figures.draw_importances(importances))
    shared = defaultdict(list)
    for feature, selectors in summary.get("overlap", {}).items():
        shared[tuple(selectors)].append(feature)
    colours = figures.class_colours(summary)
    return {"matrix": matrix, "importances": importances, "shared_features": shared, "colours": colours}
