"""The flags, each declared once. A command's flags are settings of the same name, and win over its config file."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from pipeline.config.schema import Config


def _text(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, show_default=False)


Imagery = Annotated[str | None, _text("X", "A folder of scenes, a STAC address, or an Earth Engine collection id.")]
Samples = Annotated[str | None, _text("FILE", "Labelled points or fields.")]
Label = Annotated[str | None, _text("COLUMN", "The column that holds the class.")]
Dates = Annotated[str | None, _text("D,D,…", "Dates (2022-04-21) or windows (2022-04-01/2022-04-30).")]
Season = Annotated[str | None, _text("YEAR", "A year, or 'latest'.")]
Boundary = Annotated[str | None, _text("FILE", "The region's outline.")]
Mask = Annotated[str | None, _text("FILE", "Cropland, as polygons, a raster, a rule file or an Earth Engine image.")]
Preset = Annotated[str | None, _text("paper", "Follow Chen et al. (2023) exactly.")]
Classifier = Annotated[str | None, _text("NAME", "auto, rf, svm, mdc, ml, or another of docs/classifiers.md.")]
Project = Annotated[str | None, _text("ID", "The Cloud project that is registered for Earth Engine.")]
Export = Annotated[str | None, _text("WHERE", "Earth Engine's map goes to: drive, gcs, asset or download.")]
Reference = Annotated[str | None, _text("FILE", "A labelled probability sample, as planned by `cropmap plan`.")]
Design = Annotated[str | None, _text("FILE", "The reference sample's design, if it does not lie beside it.")]
Zones = Annotated[str | None, _text("FILE", "Townships or other zones to give areas for.")]
Parcels = Annotated[str | None, _text("FILE", "Parcels to give each one's majority class.")]
Counties = Annotated[str | None, _text("A,B,…", "Run once for each name, which replaces {county} in paths.")]
Detach = Annotated[bool, typer.Option("--detach", help="Leave Earth Engine's export running. See `status`.")]
Language = Annotated[str | None, _text("en|zh", "The language of the report and the workbook.")]
Seed = Annotated[int | None, _text("N", "The same seed gives the same results.")]
Out = Annotated[str | None, _text("DIR", "The folder for the results.")]
Features = Annotated[str | None, _text("REGEX", "Take the columns whose names match, not the likely ones.")]
ConfigFile = Annotated[Path | None, _text("FILE", "A TOML file of settings.")]
Maps = Annotated[list[Path], typer.Argument(metavar="MAP...", help="A run folder, or a map in one or more files.")]
Sets = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any setting. May be repeated.")]


def settings_from(context: typer.Context, file: Path | None) -> "Config":
    """The config that a command's file, flags and `--set` add up to."""
    from pipeline.config.loading import FLAGS_IN_TABLES, flag_keys, load_config
    from pipeline.config.schema import Config

    settings = {"detach", *Config.model_fields, *chain(*FLAGS_IN_TABLES.values())} - {"features"}
    flags = {name: value for name, value in context.params.items() if name in settings}
    return load_config(file, flag_keys(flags), context.params.get("sets") or ())
