"""What is needed to repeat a job: versions, settings, scenes and the hashes of its input files."""

import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from odc.geo.geobox import GeoBox

from features.recipe import Period
from features.redaction import redact
from pipeline.areas.design import DESIGN_FILE
from pipeline.config.loading import input_paths
from pipeline.config.schema import Config
from pipeline.engines.base import Imagery
from pipeline.formats import RUN_FOLDER_VERSION
from pipeline.inputs.files import files_read_for
from pipeline.results import GridRecord, ImageryRecord, PeriodRecord, SceneRecord, SeriesRecord, Summary
from pipeline.runfolder import file_hash

LIBRARIES = ("cropmap", "numpy", "numba", "scikit-learn", "rasterio", "pyproj", "shapely", "earthengine-api")


def hash_inputs(config: Config, more: Iterable[Path] = ()) -> dict[str, str]:
    """The SHA-256 of each file that is read, besides the imagery, which is too large and is recorded by scene id."""
    design = [config.areas.reference.with_name(DESIGN_FILE)] if config.areas.reference else []
    files = {file for path in (*input_paths(config), *design, *more) for file in files_read_for(path)}
    return {str(path): file_hash(path) for path in sorted(files)}


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    return redact(value) if isinstance(value, str) and "://" in value else value


def describe_job(command: str, config: Config, more_inputs: Iterable[Path] = ()) -> Summary:
    """The start of every summary. `more_inputs` are the files that the command reads besides the config's."""
    return Summary(
        format_version=RUN_FOLDER_VERSION,
        command=command,
        title=config.title,
        simulated=config.simulated,
        seed=config.seed,
        versions={"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
        settings=_redacted(config.model_dump(mode="json")),
        inputs=hash_inputs(config, more_inputs),
    )


def describe_grid(grid: GeoBox) -> GridRecord:
    return GridRecord(
        crs=grid.crs and str(grid.crs), transform=grid.transform[:6], width=grid.width, height=grid.height
    )


def describe_imagery(imagery: Imagery) -> ImageryRecord:
    schedule = imagery.schedule

    def windows(periods: Iterable[Period]) -> list[PeriodRecord]:
        return [PeriodRecord(**vars(period)) for period in periods]

    return ImageryRecord(
        engine=imagery.engine,
        grid=describe_grid(imagery.grid),
        season=schedule.season,
        provisional=schedule.provisional,
        series=[
            SeriesRecord(sensor=series.sensor.name, bands=list(series.sensor.bands), periods=windows(series.periods))
            for series in schedule.series
        ],
        empty_periods=windows(schedule.empty),
        scenes=[
            SceneRecord(
                id=scene.id,
                date=scene.day,
                sensor=scene.sensor.name,
                level=scene.level,
                covered=round(scene.covered, 4),
                clear=round(scene.clear, 4),
                cloud_source=scene.cloud_source,
                used=schedule.is_used(scene),
            )
            for scene in schedule.acquisitions
        ],
    )
