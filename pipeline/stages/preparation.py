"""From a config to its imagery: survey the scenes, settle the schedule, and lay out the grid and the mask."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from pathlib import Path

from features.acquisitions import Schedule, Survey, plan_schedule
from features.calendar import CalendarSettings, Timetable
from features.errors import InputError
from features.sensors import sensor_named
from pipeline.cache import StageCache
from pipeline.config.loading import in_season
from pipeline.config.places import is_address, is_asset_id, is_rule_file
from pipeline.config.schema import Config
from pipeline.engines.base import Imagery, SceneArchive

Scheduler = Callable[[Timetable, Survey, CalendarSettings, date], Schedule]
"""What decides the periods and scenes, given those that were asked for and a way to survey any dates."""


def prepare(
    config: Config, today: date | None = None, cache: StageCache | None = None, scheduler: Scheduler = plan_schedule
) -> Imagery:
    """The frozen imagery of a job: its schedule, grid, region, mask and key. With no cache, nothing is written."""
    today = today or date.today()
    config, timetable = in_season(config, today)
    archive = _archive_for(config, timetable, cache or StageCache(), today)
    imagery = archive.open(scheduler(timetable, archive.survey, config.calendar, today))
    if credit := sensor_named(imagery.schedule.series[0].sensor.name).credit:
        imagery = replace(imagery, notes=(*imagery.notes, credit))
    if not is_rule_file(config.mask):
        return imagery
    from pipeline.rules.masking import masked_by_rules

    return masked_by_rules(imagery)


def _archive_for(config: Config, timetable: Timetable, cache: StageCache, today: date) -> SceneArchive:
    """The archive of the engine that `imagery` chooses. Each engine's libraries are loaded only for it."""
    place = config.require("imagery")
    remote = is_address(place) or is_asset_id(place)
    if not remote and not Path(place).exists():
        raise InputError(
            f"imagery: {place} does not exist. Give a folder of scenes, a STAC address, or an Earth Engine "
            "collection such as COPERNICUS/S2_HARMONIZED."
        )
    if remote and timetable.season is None:
        raise InputError("A collection or a catalogue needs dates or a season. Give --dates or --season.")
    if is_asset_id(place):
        from pipeline.engines.earthengine.archive import EarthEngineArchive

        return EarthEngineArchive(config, cache, today)
    from pipeline.engines.local_archive import LocalArchive

    return LocalArchive(config, cache, timetable)
