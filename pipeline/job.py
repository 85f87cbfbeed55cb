"""One command at work in its output folder."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from features.scenes.release import reading_scenes, release_scenes
from pipeline.cache import StageCache
from pipeline.config.schema import Config
from pipeline.console import Stopwatch
from pipeline.results import AnySummary
from pipeline.runfolder import SUMMARY, RunFolder, open_run_folder, read_summary, write_json

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A locked folder, its cache, and the time that each stage has taken. Made by `open_job`."""

    folder: RunFolder
    cache: StageCache
    stopwatch: Stopwatch = field(default_factory=Stopwatch)

    def finished_earlier(self, key: str, kind: type[AnySummary]) -> AnySummary | None:
        """The summary of the results that were published under `key`, if the folder still holds them."""
        if not self.folder.holds(key):
            return None
        log.info("Nothing has changed since the results in %s were made.", self.folder.path)
        return read_summary(self.folder.path, kind)

    def publish(self, summary: AnySummary, key: str | None = None) -> AnySummary:
        """Put the staged files in place, with the summary and its timings."""
        if seconds := self.stopwatch.seconds:
            summary = summary.of(summary, seconds=seconds)
        write_json(self.folder.staging / SUMMARY, summary.as_json())
        # Windows cannot move a file that is open, such as a mask that was written and then read.
        release_scenes()
        self.folder.publish(key)
        self.cache.prune()
        return summary


@contextmanager
def open_job(config: Config, command: str, expected: Iterable[str]) -> Iterator[Job]:
    """Lock the config's folder for a command that will write the `expected` files, a report and a summary."""
    with (
        open_run_folder(config.require("out"), command, (*expected, "report.html", SUMMARY)) as folder,
        reading_scenes(),
    ):
        yield Job(folder, StageCache(folder.private / "cache"))
