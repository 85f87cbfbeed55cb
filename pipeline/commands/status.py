"""`cropmap status` and `cropmap cancel`: carry a job on Earth Engine on from where it stands, or stop it."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from features.earthengine.settings import EarthEngineSettings, is_loopback
from features.errors import InputError, UnderWay
from pipeline.config.loading import in_season
from pipeline.config.schema import Config
from pipeline.engines.earthengine.ledger import FAILED, Call, Export, Ledger, ledger_path
from pipeline.runfolder import SUMMARY, FolderBusy, open_run_folder, read_record

if TYPE_CHECKING:
    from features.earthengine.client import Client


def status(folder: Path | None, config: Config, wait: bool = False) -> list[Export]:
    """The latest job's tasks, after every step that can be taken now. Of a finished job, only its exports.

    A local map has none. The folder is by default the config's.
    """
    folder, path = _ledger_of(folder, config)
    if not path.exists():
        return []
    ledger = Ledger.read(path)
    if ledger.unfinished or not all(export.ended for export in ledger.latest):
        from pipeline.engines.earthengine.tasks import follow

        client = _client(folder, ledger, config)
        follow(client, ledger.latest, wait)
        for export in () if ledger.unfinished else ledger.latest:
            if not export.operation:
                export.state, export.reason = "FAILED", "it was never started"
        _record_endings(folder, path, ledger.latest)
        failed = any(export.state in FAILED and not export.can_go_smaller for export in ledger.latest)
        if ledger.unfinished and not failed and not any(e.operation and not e.ended for e in ledger.latest):
            _carry_on(folder, ledger.unfinished, client, wait)
            ledger = Ledger.read(path)
    return [export for export in ledger.latest if ledger.unfinished or not export.is_scratch]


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
    try:
        with suppress(UnderWay):
            if call.command == "run":
                run(config, call.today)
            else:
                (predict if call.command == "predict" else rules)(Path(call.argument or ""), config, call.today)
    except FolderBusy:
        raise UnderWay(f"Another cropmap is at work in {folder}, and is carrying the job on.") from None


def _record_endings(folder: Path, path: Path, exports: list[Export]) -> None:
    """Note what has ended, so that a rerun starts anew after a failure. A run under way keeps its own record."""
    if ended := {export.request_id: export for export in exports if export.ended}:
        with suppress(FolderBusy, OSError), open_run_folder(folder, "status"):
            ledger = Ledger.read(path)
            ledger.exports = [ended.get(export.request_id, export) for export in ledger.exports]
            ledger.write(path)
