"""The run folder's record of its exports. Each is written down before it starts, so none is ever started twice."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from features.errors import InputError, ServiceError
from pipeline.engines.earthengine.destinations import Destination
from pipeline.formats import RUN_FOLDER_VERSION
from pipeline.maps.rasters import RASTERS
from pipeline.results import MapLocation
from pipeline.runfolder import read_record, write_json

LEDGER_FILE = "exports.json"
DONE = "SUCCEEDED"
FAILED = ("FAILED", "CANCELLED")


@dataclass
class Export:
    """One task. `identity` hashes what is exported and where to. `operation` is None until the service confirms it."""

    layer: str
    identity: str
    request_id: str
    name: str
    destination: Destination
    operation: str | None = None
    state: str = "PENDING"
    progress: float = 0.0
    reason: str | None = None
    links: tuple[str, ...] = ()

    @property
    def is_table(self) -> bool:
        return self.layer == "samples"

    @property
    def ended(self) -> bool:
        return self.state in (DONE, *FAILED)

    @property
    def description(self) -> str:
        subject = RASTERS[self.layer].subject if self.layer in RASTERS else "The sample table"
        place = self.destination.in_words(self.name, self.is_table)
        if self.state in FAILED:
            ending = "was cancelled" if self.state == "CANCELLED" else "failed"
            reason = (self.reason or "no reason was given").rstrip(".")
            return f"{subject} was not exported, as the task {ending}: {reason}. Run again to start a new export."
        return f"{subject} is {place}." if self.state == DONE else f"{subject} is being exported as {place}."

    def location(self) -> MapLocation:
        """What summary.json says of it."""
        to = self.destination
        return MapLocation.of(
            destination=to.kind,
            description=self.description,
            state=self.state,
            folder=to.folder,
            operation=self.operation,
            links=self.links,
            **{"asset" if to.kind == "asset" else "file": to.address(self.name, self.is_table)},
        )


@dataclass
class Ledger:
    """A folder's exports. `current` has the latest run's request ids. The rest stay, in case a rerun goes back."""

    project: str
    url: str | None
    exports: list[Export] = field(default_factory=list)
    current: list[str] = field(default_factory=list)
    format_version: int = RUN_FOLDER_VERSION

    @classmethod
    def read(cls, path: Path) -> "Ledger":
        try:
            return TypeAdapter(cls).validate_python(read_record(path))
        except ValidationError:
            raise InputError(f"{path} is damaged. Check your Earth Engine tasks, delete it, and run again.") from None

    def write(self, path: Path) -> None:
        write_json(path, TypeAdapter(Ledger).dump_python(self, mode="json"))

    @property
    def latest(self) -> list[Export]:
        return [export for export in self.exports if export.request_id in self.current]


def raise_failures(exports: Sequence[Export]) -> None:
    if failed := [export.description for export in exports if export.state in FAILED]:
        raise ServiceError(" ".join(failed))
