"""The flags, each declared once. A command's flags are settings of the same name, and win over its config file."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from pipeline.config.schema import Config


def text(metavar: str, description: str) -> Any:
    """A flag that takes a value, and shows no default."""
    return typer.Option(metavar=metavar, help=description, show_default=False)


def _word(metavar: str, description: str, kind: type = str) -> Any:
    return Annotated[kind | None, text(metavar, description)]


FLAGS = {
    "imagery": _word("X", "A folder of scenes, a STAC address, or an Earth Engine collection id."),
    "samples": _word("FILE", "Labelled points or fields."),
    "label": _word("COLUMN", "The column that holds the class."),
    "dates": _word("D,D,…", "Dates (2022-04-21) or windows (2022-04-01/2022-04-30)."),
    "season": _word("YEAR", "A year, or 'latest'."),
    "boundary": _word("FILE", "The region's outline."),
    "mask": _word("FILE", "Cropland, as polygons, a raster, a rule file or an Earth Engine image."),
    "preset": _word("paper", "Follow Chen et al. (2023) exactly."),
    "classifier": _word("NAME", "auto, rf, svm, mdc, ml, or another of docs/classifiers.md."),
    "project": _word("ID", "The Cloud project that is registered for Earth Engine."),
    "export": _word("WHERE", "Earth Engine's map goes to: drive, gcs, asset or download."),
    "detach": Annotated[bool | None, typer.Option("--detach", help="Do not wait for Earth Engine. See `status`.")],
    "reference": _word("FILE", "A labelled probability sample, as planned by `cropmap plan`."),
    "design": _word("FILE", "The reference sample's design, if it does not lie beside it."),
    "zones": _word("FILE", "Townships or other zones to give areas for."),
    "parcels": _word("FILE", "Parcels to give each one's majority class."),
    "counties": _word("A,B,…", "Run once for each name, which replaces {county} in paths."),
    "language": _word("en|zh", "The language of the report and the workbook."),
    "seed": _word("N", "The same seed gives the same results.", int),
    "config": _word("FILE", "A TOML file of settings.", Path),
    "sets": Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any setting. Repeatable.")],
    "out": _word("DIR", "The folder for the results."),
}
RUN_FLAGS = tuple(name for name in FLAGS if name != "config")
IMAGERY_FLAGS = ("imagery", "dates", "season", "boundary", "project", "export")
AREA_FLAGS = ("reference", "design", "zones", "parcels")
COMMON_FLAGS = ("config", "sets", "out")
Features = Annotated[str | None, text("REGEX", "Take the columns whose names match, not the likely ones.")]
Folder = Annotated[
    Path | None, typer.Argument(metavar="[DIR]", help="A run's folder. By default the config's, or this one.")
]
Maps = Annotated[list[Path], typer.Argument(metavar="MAP...", help="A run folder, or a map in one or more files.")]


def with_flags(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command these `FLAGS`, in place of its `**flags`. They reach the settings through `settings_from`."""

    def add(command: Callable[..., None]) -> Callable[..., None]:
        own = [one for one in signature(command).parameters.values() if one.kind != Parameter.VAR_KEYWORD]
        more = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=FLAGS[name]) for name in names]
        command.__signature__ = Signature([*own, *more])  # type: ignore[attr-defined]
        return command

    return add


def settings_from(context: typer.Context, file: Path | None = None) -> "Config":
    """The config that a command's file, flags and `--set` add up to."""
    from pipeline.config.loading import FLAGS_IN_TABLES, flag_keys, load_config
    from pipeline.config.schema import Config

    file = file or context.params.get("config")
    settings = {"detach", *Config.model_fields, *chain(*FLAGS_IN_TABLES.values())} - {"features"}
    flags = {name: value for name, value in context.params.items() if name in settings}
    return load_config(Path(file) if file else None, flag_keys(flags), context.params.get("sets") or ())
