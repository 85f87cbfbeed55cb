"""What each command prints when it is done. The files hold the rest."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import typer

from features.errors import UnderWay
from pipeline import results
from pipeline.areas import doubts
from pipeline.areas.notes import STAMPS, WARNINGS
from pipeline.maps.text import display_width


def say(text: str) -> None:
    """Print a line. Users' names in it stay text, and are never commands to the terminal."""
    typer.echo(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text))


@contextmanager
def detachable() -> Iterator[None]:
    """A context in which a job that is left running, as was asked, is no failure."""
    try:
        yield
    except UnderWay as waiting:
        say(str(waiting))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], remarks: Sequence[str] = ()) -> None:
    """Print a table, with the first column aligned left and the others right. `remarks` end its lines."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(display_width, column)) for column in zip(*lines, strict=True)]
    for number, (first, *rest) in enumerate(lines):
        cells = (" " * (full - display_width(cell)) + cell for cell, full in zip(rest, widths[1:], strict=True))
        say("  ".join([first + " " * (widths[0] - display_width(first)), *cells, *remarks[number : number + 1]]))


def figure(value: float | None, style: str = ".3f") -> str:
    """A number as text, or nothing where there is none."""
    return "" if value is None else format(value, style)


def _show_ending(summary: results.Summary) -> None:
    if isinstance(summary, results.MapSummary) and summary.map.destination != "local":
        say(f"Map: {summary.map.description}")
    if isinstance(summary, results.MapSummary) and summary.eecu_hours is not None:
        say(f"Earth Engine billed {summary.eecu_hours:,.3f} EECU-hours for the job's tasks.")
    for note in summary.notes:
        say(f"Note: {note}")
    say(f"Report: {Path(summary.settings['out']) / 'report.html'}")


def _show_warnings(marks: Mapping[str, object]) -> None:
    for flag, note in WARNINGS.items():
        if marks.get(flag):
            say(note.en)


def _show_areas(summary: results.MapSummary | results.AreaSummary) -> None:
    _show_warnings(dict(summary))
    rows, columns = summary.areas.classes, {"mapped_ha": "mapped ha"}
    if likely := doubts.shown_ranges(summary.areas):
        show_table(
            ("class", "mapped ha", "likely range"),
            ((r["class"], *doubts.in_figures(r["mapped_ha"], likely[r["class"]])) for r in rows),
            ["main doubt", *(doubts.verdict(likely[r["class"]]).en for r in rows)],
        )
    else:
        columns |= {"estimated_ha": "estimated ha", "ci95_ha": "± 95%"} if summary.areas.estimate else {}
        show_table(["class", *columns.values()], ([r["class"], *(figure(r[c], ",.1f") for c in columns)] for r in rows))
    for note in summary.areas.notes:
        if note.en not in map(str, WARNINGS.values()):
            say(note.en)


def _show_accuracy(accuracy: results.AccuracyFigures, tested: str) -> None:
    kappa = f" and kappa {figure(accuracy.kappa) or 'undefined'}" if doubts.tells_classes_apart(accuracy) else ""
    say(f"Overall accuracy {doubts.overall(accuracy)}{kappa}, on {tested}.")


def show_map(summary: results.RunSummary | results.PredictSummary) -> None:
    """Print the result of `run` or `predict`."""
    _show_areas(summary)
    if isinstance(summary, results.PredictSummary):
        if not summary.areas.estimate:
            say("Accuracy is unknown without a reference sample.")
        say(f"{summary.unfamiliar_ha:,.1f} ha look unlike anything in the training data.")
    else:
        for note in filter(None, (doubts.other_land(summary), doubts.unshared_gaps(summary))):
            say(note.en)
    if isinstance(summary, results.RunSummary) and summary.accuracy.overall is not None:
        accuracy, used = summary.accuracy, f"{summary.samples.used} of {summary.samples.read} samples were used"
        _show_accuracy(accuracy, f"{accuracy.tested_fields} withheld fields. {used}")
        if len(summary.merged_into) == 1:
            say(doubts.ONE_CLASS.en)
        if accuracy.too_small_to_assess:
            say(f"Too few samples to assess: {', '.join(accuracy.too_small_to_assess)}.")
    _show_ending(summary)


def show_rules(summary: results.RulesSummary) -> None:
    """Print the result of `rules`."""
    accuracy, rows, tuning = summary.accuracy, summary.areas.classes, summary.tuning
    kappas = accuracy.class_kappa
    amount, heading, style = ("mapped_ha", "mapped ha", ",.2f") if "mapped_ha" in rows[0] else ("pixels", "pixels", ",")
    show_table(
        ("class", heading, "share", "kappa" if kappas else ""),
        (
            (r["class"], figure(r[amount], style), figure(r["share"], ".1%"), figure(kappas.get(r["class"])))
            for r in rows
        ),
    )
    if kappas:
        where = f"{tuning.withheld_blocks} withheld blocks" if tuning else f"{accuracy.pixels:,} labelled pixels"
        _show_accuracy(accuracy, where)
    if tuning:
        say(f"Before tuning, kappa there was {figure(tuning.untuned.kappa) or 'undefined'}.")
        say(
            "The map and rules.toml were then fitted again to the whole reference, withheld blocks included."
            if tuning.refitted
            else "The map and rules.toml are as assessed: they were not fitted to the withheld blocks."
        )
    _show_ending(summary)


def show_area(summary: results.AreaSummary) -> None:
    """Print the result of `area`."""
    _show_areas(summary)
    _show_ending(summary)


def show_plan(classes: results.Rows, folder: Path) -> None:
    """Print each class's sample size, and what to do next."""
    _show_warnings(classes[0])
    show_table(
        ("class", "mapped ha", "samples", "expected ±"),
        (
            (
                c["class"],
                figure(c["mapped_ha"], ",.1f"),
                figure(c["samples"], ".0f"),
                figure(c["expected_precision"], ".0%"),
            )
            for c in classes
        ),
    )
    say(f"Fill in the labels of {folder / 'sample.csv'}, keep design.json beside it, then run `cropmap area`.")


def _show_columns(summary: results.TableRead) -> None:
    taken, ignored = summary.columns.taken, summary.columns.ignored
    say(f"Columns taken as features ({len(taken)}): {', '.join(taken)}")
    for reason in dict.fromkeys(ignored.values()):
        say(f"Not taken, {reason}: {', '.join(name for name in ignored if ignored[name] == reason)}")
    if derived := summary.features_offered - len(taken):
        say(f"{derived} more features were derived from the time series.")


def show_selection(summary: results.SelectSummary) -> None:
    """Print the result of `select`."""
    _show_columns(summary)
    show_table(
        ("selector", "features", "overall", "kappa"),
        (
            (one.selector, len(one.features), figure(one.accuracy.overall), figure(one.accuracy.kappa))
            for one in summary.selectors
        ),
    )
    say(f"Chosen by {summary.selector}: {', '.join(summary.features)}")
    _show_ending(summary)


def show_comparison(summary: results.CompareSummary) -> None:
    """Print the result of `compare`."""
    _show_columns(summary)
    columns = [key for key in summary.comparison[0] if key != "classifier"]
    show_table(
        ("classifier", *columns),
        ((row["classifier"], *(figure(row[key]) for key in columns)) for row in summary.comparison),
    )
    _show_ending(summary)


def show_seasons(summary: results.SeasonsSummary) -> None:
    """Print the result of `seasons`."""
    _show_warnings(dict(summary))
    show_table(
        ("place", "season", "class", "ha", "change"),
        (
            (row["place"], row["season"], row["class"], f"{row['area_ha']:,.1f}", figure(row["change_ha"], "+,.1f"))
            for row in summary.seasons
        ),
        ["", *(STAMPS["near_chance"].en * row["near_chance"] for row in summary.seasons)] * summary.near_chance,
    )
    _show_ending(summary)
