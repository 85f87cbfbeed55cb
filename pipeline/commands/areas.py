"""`cropmap plan` and `cropmap area`: from a finished map to a sample, and from the labelled sample to estimates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pipeline.areas.plan import PLAN_FILES, make_plan, refuse_replacing_plan
from pipeline.areas.stage import refuse_replacing_inputs, run_area
from pipeline.config.schema import Config
from pipeline.csvfile import records
from pipeline.job import open_job
from pipeline.results import AreaSummary
from pipeline.runfolder import open_run_folder
from pipeline.stages.provenance import describe_job


def plan(maps: Sequence[Path], config: Config) -> list[dict[str, Any]]:
    """Write the sample and its design. Returns each class's sample size and the precision to expect."""
    # A plan that may have gone to the field is never replaced, since its labels are worthless without its design.
    refuse_replacing_plan(config.require("out"))
    with open_run_folder(config.require("out"), "plan", PLAN_FILES) as folder:
        drawn = make_plan(maps, config.plan, folder.staging, config.seed)
        folder.publish()
    return records(drawn.classes)


def area(maps: Sequence[Path], config: Config) -> AreaSummary:
    """Write the tables of areas and their report."""
    from pipeline.report import write_area_report

    refuse_replacing_inputs(config.areas, config.require("out"))
    with open_job(config, "area", ("areas.csv", "areas.xlsx")) as job:
        areas = run_area(maps, config.areas, job.folder.staging, config.language)
        summary = AreaSummary.of(
            describe_job("area", config, filter(Path.is_file, maps)), areas.summary(), **areas.marks
        )
        write_area_report(job.folder.staging, summary, areas)
        return job.publish(summary)
