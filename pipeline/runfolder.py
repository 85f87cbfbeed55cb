"""The output folder: one writer at a time, results that appear together, and no harm to other files.

Results are written to a staging folder, and a journal commits them. All the earlier files are then moved out, and only
then the new ones in, so the folder never mixes two runs. If a file cannot be moved, every move is undone. A process
killed before the journal exists leaves the earlier results. After that, the next to open the folder finishes the move.
"""

import errno
import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from features.errors import CropmapError, InputError
from pipeline.formats import RUN_FOLDER_VERSION, check_version
from pipeline.results import AnySummary

log = logging.getLogger(__name__)

PRIVATE = ".cropmap"
SUMMARY = "summary.json"
SAMPLES_FILE = "samples.csv"
REJECTED_FILE = "rejected.csv"
UNWRITABLE = (errno.EEXIST, errno.ENOTDIR, errno.ENOENT, errno.EACCES, errno.EPERM, errno.EROFS)
FILE_LIST_KEYS = {"command", "key", "files", "outdated"}


class FolderBusy(CropmapError):
    """Another process is writing to the folder."""


class FileInUse(InputError):
    """A result cannot be replaced, since another program has it open."""

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        super().__init__(
            f"Close {' and '.join(str(folder / name) for name in names)}, which cannot be replaced while open in "
            "another program, such as QGIS or Excel, or while write-protected. The earlier results are whole. Run "
            "again, which goes on from the work that was done."
        )


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n")


def read_record(path: Path) -> dict[str, Any]:
    """Read a JSON file of a run folder, refusing one from a newer release."""
    try:
        record = json.loads(path.read_bytes())
        version = record["format_version"]
    except FileNotFoundError:
        raise InputError(f"{path.parent} has no {path.name}. Name the --out folder of a finished run.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or cropmap did not write it. Move it away and run again.") from None
    check_version(version, RUN_FOLDER_VERSION, path)
    return record


def read_summary(folder: Path, *kinds: type[AnySummary]) -> AnySummary:
    """The summary in a folder, which must be that of a command with one of these results."""
    record = read_record(folder / SUMMARY)
    by_command = {kind.COMMAND: kind for kind in kinds}
    if record.get("command") not in by_command:
        raise InputError(f"{folder} was made by `cropmap {record.get('command')}`. Name the folder of a run.")
    try:
        return by_command[record["command"]].model_validate(record)
    except ValidationError:
        raise InputError(f"{folder / SUMMARY} is damaged, or was edited. Run again to make it anew.") from None


class RunFolder:
    """A locked output folder. Write results under `staging`, then call `publish`. Made by `open_run_folder`."""

    def __init__(self, path: Path, command: str) -> None:
        self.path, self.command = path, command
        self.private = path / PRIVATE
        self.staging = self.private / "staging"
        self._earlier = self.private / "earlier"
        self._journal = self.private / "journal.json"
        self._manifest = self.private / f"{command}.json"

    def _read_file_list(self, path: Path) -> dict[str, Any]:
        """A manifest or the journal, which say which of the folder's files are ours."""
        try:
            record = json.loads(path.read_bytes())
            version, files = record["format_version"], record.get("files", {})
        except (ValueError, KeyError, TypeError):
            raise self._lost_track(path, "is damaged") from None
        check_version(version, RUN_FOLDER_VERSION, path)
        if not isinstance(files, dict) or (path in (self._manifest, self._journal) and FILE_LIST_KEYS - record.keys()):
            raise self._lost_track(path, "is damaged")
        return record

    def _lost_track(self, record: Path, problem: str) -> InputError:
        # Deleting the record alone would leave results that are then refused as the user's own files.
        return InputError(
            f"{record} {problem}, so cropmap cannot tell its own results from your files. "
            f"Rename the whole folder {self.path} and run again, or choose another --out."
        )

    def _published(self) -> dict[str, Any]:
        return self._read_file_list(self._manifest) if self._manifest.exists() else {"key": None, "files": {}}

    def _is_intact(self, name: str, written: dict[str, str]) -> bool:
        return (self.path / name).is_file() and file_hash(self.path / name) == written[name]

    def holds(self, key: str) -> bool:
        """Whether the results that were published under `key` are all here, unchanged."""
        published = self._published()
        return published["key"] == key and all(self._is_intact(name, published["files"]) for name in published["files"])

    def in_use(self) -> list[str]:
        """Published files that cannot be moved. Windows refuses even to rename an open file to its own name."""
        names = []
        for name in filter(self._exists, self._published()["files"]):
            try:
                (self.path / name).replace(self.path / name)
            except PermissionError:
                names.append(name)
        return names

    def _exists(self, name: str) -> bool:
        return os.path.lexists(self.path / name)

    def edited(self) -> list[str]:
        """Published files that someone has changed since."""
        written = self._published()["files"]
        return [name for name in written if (self.path / name).exists() and not self._is_intact(name, written)]

    def refuse_to_overwrite(self, names: Iterable[str]) -> None:
        """Raise if any of these files is there, and is not this command's own."""
        written = self._published()["files"]
        for name in names:
            if not self._exists(name) or name in written:
                continue
            for manifest in sorted(self.private.glob("*.json")):
                if name in self._read_file_list(manifest).get("files", ()):
                    raise InputError(
                        f"{self.path} holds the results of `cropmap {manifest.stem}`, whose {name} would be replaced. "
                        f"Give `cropmap {self.command}` a folder of its own: --out {self.path / self.command}"
                    )
            raise InputError(
                f"{self.path / name} exists, and `cropmap {self.command}` did not write it. "
                "Move it away, or choose another --out."
            )

    def publish(self, key: str | None = None) -> None:
        """Replace this command's earlier results with the staged files: all of them, or none."""
        staged = sorted(path for path in self.staging.rglob("*") if path.is_file())
        files = {path.relative_to(self.staging).as_posix(): file_hash(path) for path in staged}
        self.refuse_to_overwrite(files)
        for path in staged:
            with path.open("rb+") as file:
                os.fsync(file.fileno())
            (self.path / path.relative_to(self.staging)).parent.mkdir(parents=True, exist_ok=True)
        if in_use := self.in_use():
            raise FileInUse(self.path, in_use)
        outdated = [name for name in self._published()["files"] if name not in files]
        record = {"format_version": RUN_FOLDER_VERSION, "command": self.command, "key": key, "files": files}
        write_json(self._journal, record | {"outdated": outdated, "edited": self.edited()})
        self._finish_publishing()

    def _finish_publishing(self) -> None:
        """Carry out the journal, from wherever an earlier attempt stopped."""
        journal = self._read_file_list(self._journal)
        names, edited = [*journal["files"], *journal["outdated"]], journal.get("edited", ())
        if any(Path(name).anchor or ".." in Path(name).parts for name in (*names, *edited, journal["command"])):
            raise self._lost_track(self._journal, "names files outside the folder")
        # The summary goes first and comes last, so whoever finds it finds the other files of its run.
        staged = sorted((name for name in journal["files"] if (self.staging / name).exists()), key=SUMMARY.__eq__)
        try:
            for name in filter(self._exists, [*reversed(staged), *journal["outdated"]]):
                _move(name, self.path, self._earlier)
            for name in staged:
                _move(name, self.staging, self.path)
        except PermissionError:
            self._undo(list(journal["files"]), names)
            raise FileInUse(self.path, [name]) from None
        for name in edited:
            if (self._earlier / name).exists():
                path = self.path / name
                copies = (path.with_name(f"{path.stem}.edited-{n}{path.suffix}") for n in count(1))
                kept = (self._earlier / name).rename(next(copy for copy in copies if not copy.exists()))
                log.warning("%s was changed after cropmap wrote it, and is kept as %s.", path.name, kept.name)
        self._journal.replace(self.private / f"{journal['command']}.json")

    def _undo(self, new: list[str], earlier: list[str]) -> None:
        for name in filter(self._exists, new):
            if not (self.staging / name).exists():
                _move(name, self.path, self.staging)
        for name in sorted(earlier, key=SUMMARY.__eq__):
            if os.path.lexists(self._earlier / name):
                _move(name, self._earlier, self.path)
        self._journal.unlink()

    def _tidy(self) -> None:
        try:
            if self._journal.exists():
                self._finish_publishing()
        finally:
            for scratch in () if self._journal.exists() else (self.staging, self._earlier):
                shutil.rmtree(scratch, ignore_errors=True)


def _move(name: str, source: Path, target: Path) -> None:
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    (source / name).replace(target / name)


def _unwritable(path: Path, cause: str | None) -> InputError:
    return InputError(f"out: the folder {path} cannot be made or written to ({cause}). Choose another --out.")


@contextmanager
def open_run_folder(path: Path, command: str, expected: Iterable[str] = ()) -> Iterator[RunFolder]:
    """Lock `path` for `command`. `expected` names files that it will write, so that a clash shows before any work."""
    folder = RunFolder(path, command)
    try:
        folder.private.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.private / "lock").acquire(blocking=False)
    except Timeout:
        raise FolderBusy(f"Another cropmap is writing to {path}. Wait for it, or choose another --out.") from None
    except OSError as error:
        if error.errno not in UNWRITABLE:
            raise
        raise _unwritable(path, error.strerror) from None
    with lock:
        if not (os.access(path, os.W_OK) and os.access(folder.private, os.W_OK)):
            raise _unwritable(path, "it is read-only")
        folder._tidy()
        folder.refuse_to_overwrite(expected)
        if in_use := folder.in_use():
            log.warning("Close %s before this ends, so that it can be replaced.", " and ".join(in_use))
        folder.staging.mkdir()
        try:
            yield folder
        finally:
            folder._tidy()
