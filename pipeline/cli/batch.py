"""Run several counties in one command, where one failure does not stop the others."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import typer

from pipeline.cli.printing import detachable, show_map
from pipeline.commands.run import run
from pipeline.config.loading import by_county, refuse_shared_folders
from pipeline.config.schema import Config
from pipeline.failures import explain, named_errors

log = logging.getLogger(__name__)


def run_each(files: Sequence[Path | None], load: Callable[[Path | None], Config]) -> None:
    """Run every config and county. The lowest status among the failures wins, so "not yet" never hides a real one."""
    jobs: dict[str, Config] = {}
    failures: dict[str, int] = {}

    def attempt(name: str, work: Callable[..., object], *arguments: object) -> None:
        try:
            named_errors()(work)(*arguments)
        except Exception as error:
            if len(files) == 1 and len(jobs) <= 1:
                raise
            message, failures[name] = explain(error)
            log.error("%s: %s", name, message)

    for file in files:
        attempt(str(file), lambda file: jobs.update(_by_county(file, load(file))), file)
    refuse_shared_folders(jobs.values())
    for name, config in jobs.items():
        if len(jobs) > 1:
            log.info("Starting %s", name)
        attempt(name, _run, config)
    if failures:
        log.error("%d of %d failed: %s.", len(failures), len(jobs.keys() | failures.keys()), ", ".join(failures))
        raise typer.Exit(min(failures.values()))


def _run(config: Config) -> None:
    with detachable():
        show_map(run(config))


def _by_county(file: Path | None, config: Config) -> dict[str, Config]:
    counties = by_county(config)
    return {f"{name} ({file})" if file else name: one for name, one in counties.items()} or {str(file): config}
