"""Crop maps, crop areas and a report, from satellite imagery and field samples.

Every command is a function here. It takes a config file, the config's keys as keywords, or both:

    run = cropmap.run(imagery="scenes", samples="fields.gpkg", label="crop", out="out", map={"smoothing": 2})
    run.areas, run.accuracy.overall, run.plot()

A failure that you can act on is a `CropmapError`, whose message names the cause and the remedy.
"""

from cropmap.commands import (
    area,
    cancel,
    check,
    compare,
    feature_stack,
    init,
    plan,
    predict,
    rules,
    run,
    run_counties,
    seasons,
    select,
    status,
)
from cropmap.results import Run, open_run
from features.errors import CropmapError, InputError, NotEnoughImagery, ServiceError, UnderWay
from pipeline.runfolder import FileInUse, FolderBusy

__all__ = [
    "CropmapError",
    "FileInUse",
    "FolderBusy",
    "InputError",
    "NotEnoughImagery",
    "Run",
    "ServiceError",
    "UnderWay",
    "area",
    "cancel",
    "check",
    "compare",
    "feature_stack",
    "init",
    "open_run",
    "plan",
    "predict",
    "rules",
    "run",
    "run_counties",
    "seasons",
    "select",
    "status",
]
