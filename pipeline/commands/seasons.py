"""`cropmap seasons`: area by season from finished runs, with the change between seasons."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from features.errors import InputError
from features.notes import Note
from pipeline.config.schema import Config
from pipeline.csvfile import records, write_csv
from pipeline.inputs.labels import label_key
from pipeline.job import open_job
from pipeline.results import MapSummary, PredictSummary, RunSummary, SeasonsSummary
from pipeline.runfolder import SUMMARY, read_record, read_summary
from pipeline.stages.provenance import describe_job

# A difference of this share of the region in the land that was seen can pass for a change in a crop.
NOTICEABLE_SHARE = 0.02


def compare_seasons(folders: Sequence[Path], config: Config) -> SeasonsSummary:
    """Tabulate the runs under `folders`. Those that share a title are of one place."""
    from pipeline.report import write_seasons_report

    runs = _find_runs(folders)
    table = _with_changes(pd.DataFrame([row for run in runs.values() for row in _rows(run)]))
    with open_job(config, "seasons", ["seasons.csv"]) as job:
        summary = SeasonsSummary.of(
            describe_job("seasons", config, runs),
            simulated=any(run.simulated for run in runs.values()),
            near_chance=any(run.near_chance for run in runs.values()),
            colours={name: colour for run in runs.values() for name, colour in run.colours.items()},
            seasons=records(table),
            notes=_notes(list(runs.values())),
        )
        write_csv(table.round(6), job.folder.staging / "seasons.csv")
        write_seasons_report(job.folder.staging, summary)
        return job.publish(summary)


def _find_runs(folders: Sequence[Path]) -> dict[Path, MapSummary]:
    runs: dict[tuple[str, int | None], tuple[Path, MapSummary]] = {}
    for folder in folders:
        paths = (path for path in sorted(folder.rglob(SUMMARY)) if ".cropmap" not in path.parts)
        mapped = (path for path in paths if read_record(path).get("command") in ("run", "predict"))
        found = {path: read_summary(path.parent, RunSummary, PredictSummary) for path in mapped}
        if not found:
            raise InputError(f"{folder} holds no finished run. Name the --out folders of `cropmap run` or `predict`.")
        for path, run in found.items():
            earlier, _ = runs.setdefault((_place(run), run.season), (path, run))
            if not earlier.samefile(path):
                raise InputError(
                    f"{earlier.parent} and {path.parent} are both season {run.season} of {_place(run)}. "
                    "Leave one out or, if they are of two places, give each run its own title."
                )
    return dict(runs[key] for key in sorted(runs))


def _place(run: MapSummary) -> str:
    return run.title or "the region"


def _rows(run: MapSummary) -> list[dict[str, Any]]:
    return [
        {
            "place": _place(run),
            "season": run.season,
            "class": row["class"],
            "mapped_ha": row["mapped_ha"],
            "estimated_ha": row.get("estimated_ha"),
            "ci95_ha": row.get("ci95_ha"),
            "near_chance": run.near_chance,
            "provisional": run.provisional,
            "simulated": run.simulated,
        }
        for row in run.areas.classes
    ]


def _with_changes(table: pd.DataFrame) -> pd.DataFrame:
    """The table with each change: between estimates where both seasons have one, and else between mapped areas."""
    table = table.astype({"estimated_ha": float, "ci95_ha": float})
    table["class"] = table.groupby(table["class"].map(label_key))["class"].transform("first")
    earlier = table.groupby(["place", "class"])[["season", "mapped_ha", "estimated_ha", "ci95_ha"]].shift()
    estimated = table["estimated_ha"].notna() & earlier["estimated_ha"].notna()
    before = earlier["estimated_ha"].where(estimated, earlier["mapped_ha"])
    change = table["estimated_ha"].where(estimated, table["mapped_ha"]) - before
    return table.assign(
        area_ha=table["estimated_ha"].fillna(table["mapped_ha"]),
        since=earlier["season"].astype("Int64"),
        change_in=estimated.map({True: "estimated", False: "mapped"}).where(change.notna()),
        change_ha=change,
        change_share=change / before.where(before > 0),
        # This takes the two seasons' reference samples to be independent.
        change_ci95_ha=np.hypot(table["ci95_ha"], earlier["ci95_ha"]),
    )


def _notes(runs: list[MapSummary]) -> list[Note]:
    def classified(run: MapSummary) -> float:
        return sum(row["mapped_ha"] for row in run.areas.classes)

    return [
        Note(
            f"{_place(later)}: {classified(earlier):,.0f} ha were classified in {earlier.season} and "
            f"{classified(later):,.0f} ha in {later.season}, so part of the change is in the land that was mapped.",
            f"{later.title or '本区域'}：{earlier.season} 年已分类 {classified(earlier):,.0f} 公顷，"
            f"{later.season} 年为 {classified(later):,.0f} 公顷，因此部分变化来自制图范围的不同。",
        )
        for earlier, later in pairwise(runs)
        if _place(earlier) == _place(later)
        and abs(classified(later) - classified(earlier)) > NOTICEABLE_SHARE * (later.region_ha or 0)
    ]
