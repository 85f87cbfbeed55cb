"""The `rules` command."""

from typing import Annotated

import typer

from pipeline.cli import options as flag
from pipeline.cli.options import settings_from


def rules(
    context: typer.Context,
    tree: Annotated[str, typer.Argument(metavar="RULES", help="A rule file, or the preset aerial.")],
    image: Annotated[str | None, typer.Option(metavar="FILE", help="A photograph: GeoTIFF, JPEG or PNG.")] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="FILE", help="Polygons with a class column, or a class raster.")
    ] = None,
    legend: Annotated[
        str | None, typer.Option(metavar="CLASS=VALUE,…", help="What the reference's values or colours stand for.")
    ] = None,
    label: flag.Label = None,
    tune: Annotated[bool | None, typer.Option("--tune", help="Fit the rules to the reference.")] = None,
    imagery: flag.Imagery = None,
    dates: flag.Dates = None,
    season: flag.Season = None,
    boundary: flag.Boundary = None,
    project: flag.Project = None,
    export: flag.Export = None,
    language: flag.Language = None,
    seed: flag.Seed = None,
    config: flag.ConfigFile = None,
    sets: flag.Sets = None,
    out: flag.Out = None,
) -> None:
    """Classify a photograph or satellite scenes with a tree of your own rules."""
    from pipeline.cli.printing import show_rules
    from pipeline.commands.rules import rules

    show_rules(rules(tree, settings_from(context, config)))
