"""The commands. Flags reach the settings through `settings_from`, so most parameters look unused here."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from features.errors import UnderWay
from pipeline.cli import options as flag
from pipeline.cli.options import settings_from

if TYPE_CHECKING:
    from pipeline.config.schema import Config

app = typer.Typer(
    help="Crop maps, crop areas and a report, from satellite imagery and field samples.",
    epilog="Exit status: 0 done, 2 the input is wrong, 3 not yet, 1 anything else.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"cropmap {version('cropmap')}")
        raise typer.Exit


@app.callback()
def _global_flags(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command()
@flag.with_flags(*flag.RUN_FLAGS)
def run(
    context: typer.Context,
    configs: Annotated[list[Path] | None, typer.Argument(metavar="[CONFIG.toml]...", show_default=False)] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Simulate a small county, and map that.")] = False,
    **flags: Any,
) -> None:
    """Make a map, areas and a report. With several configs or counties, one failure does not stop the rest."""
    from pipeline.cli.batch import run_each

    files: list[Path | None] = [*configs] if configs else [None]

    def load(file: Path | None) -> "Config":
        if not demo:
            return settings_from(context, file)
        from pipeline.demo import with_simulated_county

        return with_simulated_county(settings_from(context, file), context.params)

    run_each(files, load)


@app.command()
@flag.with_flags(*flag.IMAGERY_FLAGS, "mask", "detach", *flag.AREA_FLAGS, "language", *flag.COMMON_FLAGS)
def predict(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model.skops, or the run folder that holds it.")],
    **flags: Any,
) -> None:
    """Apply a saved model to another season or region."""
    from pipeline.cli.printing import detachable, show_map
    from pipeline.commands.predict import predict

    with detachable():
        show_map(predict(model, settings_from(context)))


@app.command()
@flag.with_flags("label", "language", "seed", *flag.COMMON_FLAGS)
def select(
    context: typer.Context,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A row for each sample, a column for each feature.")],
    features: flag.Features = None,
    **flags: Any,
) -> None:
    """Rank a table's features with RF-RFE, ReliefF and CFS, and assess each one's subset."""
    from pipeline.cli.printing import show_selection
    from pipeline.commands.select import select

    show_selection(select(table, features, settings_from(context)))


@app.command()
@flag.with_flags("label", "language", "seed", *flag.COMMON_FLAGS)
def compare(
    context: typer.Context,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A table of samples, or the folder of a run.")],
    features: flag.Features = None,
    test: Annotated[Path | None, typer.Option(metavar="TABLE", help="Score on this table, not on splits.")] = None,
    classifiers: Annotated[str | None, typer.Option(metavar="A,B,…", help="By default all but alexnet.")] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="How many seeds to train with.")] = 3,
    **flags: Any,
) -> None:
    """Train every classifier on the same splits, and say which differences are real."""
    from pipeline.cli.printing import show_comparison
    from pipeline.commands.compare import compare

    show_comparison(compare(table, features, test, classifiers or "", seeds, settings_from(context)))


@app.command()
@flag.with_flags("label", *flag.IMAGERY_FLAGS, "language", "seed", *flag.COMMON_FLAGS)
def rules(
    context: typer.Context,
    tree: Annotated[str, typer.Argument(metavar="RULES", help="A rule file, or the preset aerial.")],
    image: Annotated[str | None, flag.text("FILE", "A photograph: GeoTIFF, JPEG or PNG.")] = None,
    reference: Annotated[str | None, flag.text("FILE", "Polygons with a class column, or a class raster.")] = None,
    legend: Annotated[
        str | None, flag.text("CLASS=VALUE,…", "What the reference's values or colours stand for.")
    ] = None,
    tune: Annotated[bool | None, typer.Option("--tune", help="Fit the rules to the reference.")] = None,
    **flags: Any,
) -> None:
    """Classify a photograph or satellite scenes with a tree of your own rules."""
    from pipeline.cli.printing import detachable, show_rules
    from pipeline.commands.rules import rules

    with detachable():
        show_rules(rules(tree, settings_from(context)))


@app.command()
@flag.with_flags("seed", *flag.COMMON_FLAGS)
def plan(
    context: typer.Context,
    maps: flag.Maps,
    precision: Annotated[float | None, typer.Option(metavar="SHARE", help="The 95% margin to aim for: 0.1.")] = None,
    size: Annotated[int | None, typer.Option(metavar="N", help="Or the number of points that you can visit.")] = None,
    squares: Annotated[float | None, typer.Option(metavar="METRES", help="Draw squares, not points.")] = None,
    **flags: Any,
) -> None:
    """Draw a stratified random sample from a map, to be labelled in the field."""
    from pipeline.cli.printing import show_plan
    from pipeline.commands.areas import plan

    settings = settings_from(context)
    show_plan(plan(maps, settings), settings.require("out"))


@app.command()
@flag.with_flags(*flag.AREA_FLAGS, "language", *flag.COMMON_FLAGS)
def area(
    context: typer.Context,
    maps: flag.Maps,
    **flags: Any,
) -> None:
    """Give each class's area from any classified map, with intervals where there is a labelled sample."""
    from pipeline.cli.printing import show_area
    from pipeline.commands.areas import area

    show_area(area(maps, settings_from(context)))


@app.command()
@flag.with_flags("language", "out")
def seasons(
    context: typer.Context,
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders, or folders that hold some.")],
    **flags: Any,
) -> None:
    """Tabulate and chart area by season, with the change between seasons."""
    from pipeline.cli.printing import show_seasons
    from pipeline.commands.seasons import compare_seasons

    show_seasons(compare_seasons(runs, settings_from(context)))


@app.command()
def init(path: Annotated[Path, typer.Argument(metavar="[FILE]")] = Path("cropmap.toml")) -> None:
    """Write a config that lists and explains every setting."""
    from pipeline.config.template import write_template

    path = write_template(path)
    typer.echo(f"Wrote {path}. Edit it, then: cropmap run {path}")


@app.command()
@flag.with_flags(*flag.RUN_FLAGS)
def check(
    context: typer.Context,
    config: Annotated[Path | None, typer.Argument(metavar="[CONFIG.toml]", show_default=False)] = None,
    parity: Annotated[
        bool, typer.Option("--parity", help="Also compare Earth Engine's features and classifier with local ones.")
    ] = False,
    **flags: Any,
) -> None:
    """Try a run's settings, access and samples, and list its scenes. Nothing is written."""
    from pipeline.cli.checking import check_each

    check_each(settings_from(context), parity)


@app.command()
@flag.with_flags("project", *flag.COMMON_FLAGS)
def status(
    context: typer.Context,
    folder: flag.Folder = None,
    wait: Annotated[bool, typer.Option("--wait", help="Go on until the job is done.")] = False,
    **flags: Any,
) -> None:
    """Carry a job on Earth Engine on. Exits with 0 if it is done, 1 if it failed, and 3 if it is under way."""
    from pipeline.cli.printing import say
    from pipeline.commands.status import status
    from pipeline.engines.earthengine.ledger import raise_failures

    exports = status(folder, settings_from(context), wait)
    for export in exports:
        say(f"{export.name}: {export.state}" + ("" if export.ended else f", {export.progress:.0%}"))
    raise_failures(exports)
    for export in exports:
        say(" ".join([export.description, *(() if export.is_scratch else export.links)]))
    if not exports:
        say("The run has no export. Its map is local.")
    if not all(export.ended for export in exports):
        raise typer.Exit(UnderWay.exit_status)


@app.command()
@flag.with_flags("project", *flag.COMMON_FLAGS)
def cancel(context: typer.Context, folder: flag.Folder = None, **flags: Any) -> None:
    """Stop a job's tasks on Earth Engine, and remove its scratch assets. Results that are done stay."""
    from pipeline.cli.printing import say
    from pipeline.commands.status import cancel

    stopped = cancel(folder, settings_from(context))
    for export in stopped:
        say(f"{export.name}: {export.state}")
    if not stopped:
        say("No task was under way.")
