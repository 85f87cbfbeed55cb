"""The commands as functions. Each imports its work only when it is called.

`config` is a TOML file. `settings` are its keys or the command's flags, and win over it. A table is a dict.
"""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from cropmap.results import Run, open_run
from features.errors import CropmapError, InputError
from pipeline.config.loading import by_county, config_from, refuse_shared_folders
from pipeline.config.schema import Config
from pipeline.failures import named_errors
from pipeline.results import AreaSummary, CompareSummary, RulesSummary, SeasonsSummary, SelectSummary

if TYPE_CHECKING:
    import ee

    from pipeline.commands.check import Checked
    from pipeline.engines.earthengine.ledger import Export

File = str | PathLike[str]


def _paths(given: File | Iterable[File]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | PathLike) else list(map(Path, given))


def _one_county(config: Config) -> Config:
    if len(config.counties) > 1:
        raise InputError("counties: this takes one county at a time. cropmap.run_counties maps several.")
    return next(iter(by_county(config).values()), config)


def _table_settings(config: File | None, features: Any, settings: dict[str, Any]) -> tuple[str | None, Config]:
    """`features` is both a flag, which picks columns, and a table of the config."""
    if isinstance(features, dict):
        return None, config_from(config, settings | {"features": features})
    return features, config_from(config, settings)


@named_errors()
def _run(config: Config) -> Run:
    from pipeline.commands.run import run

    return open_run(run(config).settings["out"], url=config.earthengine.url)


@named_errors()
def run(config: File | None = None, *, demo: bool = False, **settings: Any) -> Run:
    """Make a map, areas and a report in the folder `out`. `imagery` chooses the engine.

    With `demo`, a small county is simulated under `out`, and that is mapped.
    """
    loaded = _one_county(config_from(config, settings))
    if not demo:
        return _run(loaded)
    from pipeline.demo import with_simulated_county

    return _run(with_simulated_county(loaded, settings))


@named_errors()
def run_counties(config: File | None = None, **settings: Any) -> dict[str, Run]:
    """`run` for each of `counties`, whose name replaces {county} in the paths.

    One failure does not stop the rest. The gravest is raised at the end, with a note for each county that failed.
    """
    counties, runs, failures = by_county(config_from(config, settings)), {}, {}
    if not counties:
        raise InputError('counties is not set. Give their names, as in counties=["East", "West"].')
    refuse_shared_folders(counties.values())
    for name, loaded in counties.items():
        try:
            runs[name] = _run(loaded)
        except CropmapError as error:
            failures[name] = error
    if failures:
        gravest = min(failures.values(), key=lambda error: error.exit_status)
        gravest.add_note("\n".join(f"{name} failed: {error}" for name, error in failures.items()))
        raise gravest
    return runs


@named_errors()
def predict(model: File, *, config: File | None = None, **settings: Any) -> Run:
    """Apply a saved model to another season or region. `model` is a `Run`, its folder, or its model.skops."""
    from pipeline.commands.predict import predict

    loaded = _one_county(config_from(config, settings))
    return open_run(predict(Path(model), loaded).settings["out"], url=loaded.earthengine.url)


@named_errors()
def check(config: File | None = None, *, parity: bool = False, **settings: Any) -> "Checked":
    """Raise what `run` would before its slow work, and write nothing. Gives the `imagery`, `recipe` and `notes`.

    With `parity`, Earth Engine's features are also compared with local ones on a small patch.
    """
    from pipeline.commands.check import check

    return check(_one_county(config_from(config, settings)), parity)


@named_errors()
def status(
    folder: File | None = None, *, wait: bool = False, config: File | None = None, **settings: Any
) -> "list[Export]":
    """Carry a job on Earth Engine on, and give its tasks, each with its `state`, `ended` and `description`.

    The job is done when all have ended. A failed one is raised.
    """
    from pipeline.commands.status import status
    from pipeline.engines.earthengine.ledger import raise_failures

    raise_failures(exports := status(None if folder is None else Path(folder), config_from(config, settings), wait))
    return exports


@named_errors()
def cancel(folder: File | None = None, *, config: File | None = None, **settings: Any) -> "list[Export]":
    """Stop a folder's tasks on Earth Engine and remove its scratch assets. Gives the tasks that were under way."""
    from pipeline.commands.status import cancel

    return cancel(None if folder is None else Path(folder), config_from(config, settings))


@named_errors()
def select(table: File, *, features: Any = None, config: File | None = None, **settings: Any) -> SelectSummary:
    """Rank a table's features with RF-RFE, ReliefF and CFS. `features` is a pattern that picks its columns."""
    from pipeline.commands.select import select

    return select(Path(table), *_table_settings(config, features, settings))


@named_errors()
def compare(
    table: File,
    *,
    features: Any = None,
    test: File | None = None,
    classifiers: str | Sequence[str] = (),
    seeds: int = 3,
    config: File | None = None,
    **settings: Any,
) -> CompareSummary:
    """Train `classifiers` on the same splits of a table or of a `Run`'s samples, or score them on a `test` table."""
    from pipeline.commands.compare import compare

    pattern, loaded = _table_settings(config, features, settings)
    return compare(Path(table), pattern, None if test is None else Path(test), classifiers, seeds, loaded)


@named_errors()
def plan(maps: File | Iterable[File], *, config: File | None = None, **settings: Any) -> pd.DataFrame:
    """Draw a sample to be labelled, from a `Run` or a map's files. Gives each class's points and expected precision."""
    from pipeline.commands.areas import plan

    return pd.DataFrame(plan(_paths(maps), config_from(config, settings)))


@named_errors()
def area(maps: File | Iterable[File], *, config: File | None = None, **settings: Any) -> AreaSummary:
    """Each class's area in a `Run` or a map's files, with intervals if there is a labelled `reference`."""
    from pipeline.commands.areas import area

    return area(_paths(maps), config_from(config, settings))


@named_errors()
def seasons(runs: File | Iterable[File], *, config: File | None = None, **settings: Any) -> SeasonsSummary:
    """Area by season, and its change, from `Run`s or from folders that hold some."""
    from pipeline.commands.seasons import compare_seasons

    return compare_seasons(_paths(runs), config_from(config, settings))


@named_errors()
def rules(tree: File, *, config: File | None = None, **settings: Any) -> RulesSummary:
    """Classify an `image` or `imagery` with a rule file, or with the preset "aerial"."""
    from pipeline.commands.rules import rules

    return rules(tree if isinstance(tree, str) else Path(tree), config_from(config, settings))


@named_errors()
def feature_stack(config: File | None = None, **settings: Any) -> "ee.Image":
    """Every feature of a region and a season on Earth Engine, as a run would compute it. It needs no samples."""
    from pipeline.notebook import feature_stack

    return feature_stack(config, **settings)


@named_errors()
def init(path: File = "cropmap.toml") -> Path:
    """Write a config that lists and explains every setting, and give its path."""
    from pipeline.config.template import write_template

    return write_template(Path(path))
