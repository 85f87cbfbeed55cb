"""The run folder's record of its tasks. Each is written down before it starts, so none is ever started twice."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from features.earthengine.failures import OUT_OF_MEMORY, TILE_SIDE
from features.errors import InputError, ServiceError
from pipeline.engines.earthengine.destinations import SAMPLES, Destination
from pipeline.formats import RUN_FOLDER_VERSION
from pipeline.maps.rasters import RASTERS
from pipeline.results import MapLocation
from pipeline.runfolder import PRIVATE, read_record, write_json

DONE = "SUCCEEDED"
FAILED = ("FAILED", "CANCELLED")
SMALLEST_TILE = 16
# The layers that are only steps on the way, and what a message calls each.
COMPOSITES, CLASSIFIED, POINTS = "composites", "classified", "points"
SCRATCH = {COMPOSITES: "the season's composites", CLASSIFIED: "the map", POINTS: "a table of pixels"}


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
    tile_side: int = TILE_SIDE
    eecu_seconds: float | None = None
    """What the service billed for it."""
    removed: bool = False
    """Whether its scratch asset is known to be gone."""

    @property
    def is_table(self) -> bool:
        return self.layer in (SAMPLES, POINTS)

    @property
    def is_scratch(self) -> bool:
        return self.layer in SCRATCH

    @property
    def address(self) -> str:
        """Its file's name on Drive, its gs:// address, or its asset's id."""
        return self.destination.address(self.name, self.is_table)

    @property
    def task_name(self) -> str:
        """Its name in the project's list of tasks. Tries at one scratch asset share the asset's name."""
        return f"{self.name}_{self.request_id[:8]}" if self.is_scratch else self.name

    @property
    def ended(self) -> bool:
        return self.state in (DONE, *FAILED)

    @property
    def ran_out_of_memory(self) -> bool:
        return self.state == "FAILED" and bool(OUT_OF_MEMORY.search(self.reason or ""))

    @property
    def can_go_smaller(self) -> bool:
        """Whether it failed in a way that smaller tiles may mend."""
        return self.ran_out_of_memory and self.tile_side > SMALLEST_TILE

    @property
    def description(self) -> str:
        if self.is_scratch:
            what = SCRATCH[self.layer]
            failed, done = f"Earth Engine did not compute {what}", f"Earth Engine has computed {what}."
            under_way = f"Earth Engine is computing {what}."
        else:
            subject = RASTERS[self.layer].subject if self.layer in RASTERS else "The sample table"
            place = self.destination.in_words(self.name, self.is_table)
            failed, done = f"{subject} was not exported", f"{subject} is {place}."
            under_way = f"{subject} is being exported as {place}."
        if self.state not in FAILED:
            return done if self.state == DONE else under_way
        ending, reason = (
            "was cancelled" if self.state == "CANCELLED" else "failed",
            self.reason or "no reason was given",
        )
        return f"{failed}, as the task {ending}: {reason.rstrip('.')}. {self._remedy()}"

    def _remedy(self) -> str:
        if self.ran_out_of_memory:
            return "Use fewer features or periods, and run again."
        if self.layer == COMPOSITES and "quota" in (self.reason or "").lower():
            return "Free some room for assets, or run again with --set earthengine.composites=none."
        return "Run again to start it anew."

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
            **{"asset" if to.kind == "asset" else "file": self.address},
        )


@dataclass(frozen=True)
class Call:
    """A command as it was given, so that `status` can carry it on. `argument` is its model or its rule file."""

    command: str
    argument: str | None
    today: date
    settings: dict[str, Any]
    scenes: tuple[str, ...]
    """The scenes that it found. One that arrives later must not make it start over."""


@dataclass
class Ledger:
    """A folder's tasks. `current` has the latest job's request ids. The rest stay, in case a rerun goes back."""

    project: str
    url: str | None
    exports: list[Export] = field(default_factory=list)
    current: list[str] = field(default_factory=list)
    given_up: list[str] = field(default_factory=list)
    """The latest job's tasks that others have replaced. They were billed all the same."""
    unfinished: Call | None = None
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Makes the names of this folder's scratch assets unlike those of any other."""
    format_version: int = RUN_FOLDER_VERSION

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return TypeAdapter(cls).validate_python(read_record(path))
        except ValidationError:
            raise InputError(f"{path} is damaged. Check your Earth Engine tasks, delete it, and run again.") from None

    def write(self, path: Path) -> None:
        write_json(path, TypeAdapter(Ledger).dump_python(self, mode="json"))

    @property
    def latest(self) -> list[Export]:
        return [export for export in self.exports if export.request_id in self.current]

    @property
    def eecu_hours(self) -> float | None:
        """What the service billed for the latest job's tasks, or None if it has not said."""
        own = [export.eecu_seconds for export in self.exports if export.request_id in (*self.current, *self.given_up)]
        billed = [seconds for seconds in own if seconds is not None]
        return sum(billed) / 3600 if billed else None


def ledger_path(folder: Path) -> Path:
    """Where a run folder keeps its ledger."""
    return folder / PRIVATE / "exports.json"


def raise_failures(exports: Sequence[Export]) -> None:
    if failed := [export.description for export in exports if export.state in FAILED]:
        raise ServiceError(" ".join(failed))
