"""`cropmap status` and `cropmap cancel`: carry a job on Earth Engine on from where it stands, or stop it."""

import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from features.earthengine.settings import EarthEngineSettings, is_loopback
from features.errors import InputError, UnderWay
from pipeline.config.loading import in_season
from pipeline.config.schema import Config
from pipeline.engines.earthengine.ledger import FAILED, Call, Export, Ledger, ledger_path
from pipeline.results import Summary
from pipeline.runfolder import SUMMARY, FolderBusy, open_run_folder, read_record

if TYPE_CHECKING:
    from features.earthengine.client import Client

log = logging.getLogger(__name__)


def status(folder: Path | None, config: Config, wait: bool = False) -> list[Export]:
    """The latest job's tasks, after every step that can be taken now. Of a finished job, only its exports.

    A local map has none. The folder is by default the config's.
    """
    folder, path = _ledger_of(folder, config)
    if not path.exists():
        return []
    if (ledger := Ledger.read(path)).unfinished or not all(export.ended for export in ledger.latest):
        client = _client(folder, ledger, config)
        for seconds in client.waits():
            try:
                ledger = _advanced(folder, client, wait)
                break
            except FolderBusy:
                if not wait:
                    raise UnderWay(f"Another cropmap is at work in {folder}, and is carrying the job on.") from None
                time.sleep(seconds)
    return [export for export in ledger.latest if ledger.unfinished or not export.is_scratch]


def _advanced(folder: Path, client: "Client", wait: bool) -> Ledger:
    """The ledger once its tasks have been asked about and, if none is running or has failed, the job has gone on."""
    from pipeline.engines.earthengine.tasks import follow

    ledger = Ledger.read(path := ledger_path(folder))
    follow(client, exports := ledger.latest, wait)
    for export in exports:
        if not (export.operation or ledger.unfinished):
            export.state, export.reason = "FAILED", "it was never started"
    _record_endings(folder, path, exports)
    failed = any(export.state in FAILED and not export.can_go_smaller for export in exports)
    if not ledger.unfinished or failed or any(export.operation and not export.ended for export in exports):
        return ledger
    with suppress(UnderWay):
        _carry_on(folder, ledger.unfinished, client, wait)
    return Ledger.read(path)


def cancel(folder: Path | None, config: Config) -> list[Export]:
    """Stop a folder's tasks and remove its scratch assets. Gives the tasks that were under way."""
    folder, path = _ledger_of(folder, config)
    if not path.exists():
        return []
    from pipeline.engines.earthengine import tasks
    from pipeline.engines.earthengine.chain import discard

    ledger = Ledger.read(path)
    client = _client(folder, ledger, config)
    tasks.follow(client, ledger.exports, wait=False)
    # This needs no lock, so it also stops a job that is waiting in another window.
    for export in (stopped := [export for export in ledger.exports if not export.ended]):
        tasks.cancel(client, export, wait=True)
    _record_endings(folder, path, stopped)
    try:
        with open_run_folder(folder, "cancel"):
            ledger = Ledger.read(path)
            for export in ledger.exports:
                discard(client, export, wait=True)
            # `status` must not take up a job again that was stopped between two tasks.
            if ledger.unfinished and all(export.is_scratch for export in ledger.latest):
                for export in ledger.latest[-1:]:
                    export.state = "CANCELLED"
            ledger.write(path)
    except FolderBusy:
        raise FolderBusy(
            f"No task of {folder} is running now, but a cropmap is still at work there. Stop it with Ctrl-C if it does "
            "not end, and cancel again to remove its scratch assets."
        ) from None
    return stopped


def _ledger_of(folder: Path | None, config: Config) -> tuple[Path, Path]:
    """The folder, and where its ledger would be. One with neither a ledger nor results is refused."""
    folder = folder or in_season(config)[0].out or Path()
    if not (path := ledger_path(folder)).exists():
        read_record(folder / SUMMARY)
    return folder, path


def _client(folder: Path, ledger: Ledger, config: Config) -> "Client":
    from features.earthengine.client import Client
    from features.earthengine.signin import find_account

    settings = config.earthengine
    if ledger.url and not settings.url:
        # A folder may come from anyone, so it never says where credentials are sent.
        if not is_loopback(ledger.url):
            raise InputError(f"The run in {folder} used another endpoint. Name it again with --set earthengine.url=…")
        settings = EarthEngineSettings(**settings.model_dump() | {"url": ledger.url})
    return Client(find_account(config.project or ledger.project, settings), settings)


def _carry_on(folder: Path, call: Call, client: "Client", wait: bool) -> None:
    """Give the unfinished command again. All that it has done is cached or on the service, so it goes on from there."""
    from pipeline.commands.predict import predict
    from pipeline.commands.rules import rules
    from pipeline.commands.run import run

    access = call.settings.get("earthengine", {}) | {"url": client.settings.url, "wait": wait}
    config = Config.model_validate(call.settings | {"earthengine": access, "compute": {}})
    # A job that was recorded elsewhere would read and send whatever files it names.
    if not (config.out and config.out.resolve() == folder.resolve()):
        raise InputError(f"The job in {folder} was started in {config.out}. Give its command again to go on here.")
    if call.command == "run":
        summary: Summary = run(config, call.today)
    else:
        summary = (predict if call.command == "predict" else rules)(Path(call.argument or ""), config, call.today)
    log.info("The results are in %s", summary.settings["out"])


def _record_endings(folder: Path, path: Path, exports: list[Export]) -> None:
    """Note what has ended, so that a rerun starts anew after a failure. A run under way keeps its own record."""
    if ended := {export.request_id: export for export in exports if export.ended}:
        with suppress(FolderBusy, OSError), open_run_folder(folder, "status"):
            ledger = Ledger.read(path)
            ledger.exports = [ended.get(export.request_id, export) for export in ledger.exports]
            ledger.write(path)
