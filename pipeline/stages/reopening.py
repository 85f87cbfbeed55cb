"""Open the imagery of a finished run again: the very scenes that it used."""

from pathlib import Path
from typing import Any

from features.acquisitions import Schedule, Survey
from features.calendar import Timetable
from features.errors import InputError
from features.recipe import Period, Series
from pipeline.config.schema import Config
from pipeline.engines.base import Imagery
from pipeline.model import MODEL_FILE, Model, load_model
from pipeline.results import MapSummary, RunSummary
from pipeline.runfolder import file_hash
from pipeline.stages.preparation import prepare
from pipeline.stages.provenance import hash_inputs


def recorded_config(summary: MapSummary, url: str | None = None, **changes: Any) -> Config:
    """A run's settings, for reading only. A folder may come from anyone, so it never says where anything is sent."""
    access = summary.settings["earthengine"] | {"url": url, "also_export": ()}
    own: dict[str, Any] = {"earthengine": access, "compute": {}, "export": "download", "samples": None}
    return Config.model_validate(summary.settings | own | changes)


def model_of(folder: Path, summary: MapSummary) -> Model:
    """The model that made a folder's map. A prediction's is in the file that it was given, which must be unchanged."""
    if summary.command == RunSummary.COMMAND:
        return load_model(folder)
    for path, digest in zip(map(Path, summary.inputs), summary.inputs.values(), strict=True):
        if path.suffix == Path(MODEL_FILE).suffix and path.is_file() and file_hash(path) == digest:
            return load_model(path)
    raise InputError(f"The {MODEL_FILE} that {folder} was made with has changed or moved. Predict again.")


def reopen(summary: MapSummary, model: Model, config: Config) -> Imagery:
    """The imagery that `summary` records. A boundary, a mask or a scene that has since changed or gone is refused."""
    outlines = hash_inputs(Config(boundary=config.boundary, mask=config.mask))
    if changed := [path for path, digest in outlines.items() if summary.inputs.get(path) != digest]:
        raise InputError(f"{changed[0]} has changed since the run, so the map would differ. Run it again.")
    series = tuple(
        Series(trained.sensor, tuple(Period(**dict(period)) for period in recorded.periods))
        for trained, recorded in zip(model.recipe.series, summary.series, strict=True)
    )
    used = [(scene.id, scene.date) for scene in summary.scenes if scene.used]

    def as_recorded(_: Timetable, survey: Survey, *__: object) -> Schedule:
        found = {(s.id, s.day): s for one in series for s in survey([(p.start, p.end) for p in one.periods])}
        if missing := [name for name, day in used if (name, day) not in found]:
            raise InputError(f"imagery: {missing[0]}, which the run used, is no longer there. Run it again.")
        return Schedule(series, tuple(found[scene] for scene in used), summary.season or 0, summary.provisional)

    config = config.model_copy(update={"earthengine": config.earthengine.with_orbit_of(series)})
    return prepare(config, scheduler=as_recorded)
