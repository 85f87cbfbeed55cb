"""`cropmap status`: ask Earth Engine what has become of a run's exports."""

from contextlib import suppress
from pathlib import Path

from features.earthengine.settings import EarthEngineSettings, is_loopback
from features.errors import InputError
from pipeline.config.loading import in_season
from pipeline.config.schema import Config
from pipeline.engines.earthengine.ledger import LEDGER_FILE, Export, Ledger
from pipeline.runfolder import PRIVATE, SUMMARY, FolderBusy, open_run_folder, read_record


def status(folder: Path | None, config: Config, wait: bool = False) -> list[Export]:
    """The latest run's exports as they stand, which is none for a local map. By default, of the config's folder."""
    folder, settings, project = folder or in_season(config)[0].out or Path(), config.earthengine, config.project
    path = folder / PRIVATE / LEDGER_FILE
    if not path.exists():
        read_record(folder / SUMMARY)
        return []
    ledger = Ledger.read(path)
    if all(export.ended for export in ledger.latest):
        return ledger.latest
    if ledger.url and not settings.url:
        # A folder may come from anyone, so it never says where credentials are sent.
        if not is_loopback(ledger.url):
            raise InputError(f"The run in {folder} used another endpoint. Name it again with --set earthengine.url=…")
        settings = EarthEngineSettings(**settings.model_dump() | {"url": ledger.url})

    from features.earthengine.client import Client
    from features.earthengine.signin import find_account
    from pipeline.engines.earthengine.exports import follow

    follow(Client(find_account(project or ledger.project, settings), settings), ledger.latest, wait)
    _record_endings(folder, path, ledger.latest)
    return ledger.latest


def _record_endings(folder: Path, path: Path, exports: list[Export]) -> None:
    """Note what has ended, so that a rerun starts anew after a failure. A run under way keeps its own record."""
    if ended := {export.request_id: export for export in exports if export.ended and export.operation}:
        with suppress(FolderBusy, OSError), open_run_folder(folder, "status"):
            ledger = Ledger.read(path)
            ledger.exports = [ended.get(export.request_id, export) for export in ledger.exports]
            ledger.write(path)
