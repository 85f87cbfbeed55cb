"""`cropmap compare`: every classifier on the same splits of a table, or of a finished run's samples."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from classify import comparison
from classify.registry import CLASSIFIERS
from features.errors import InputError
from pipeline.config.schema import Config
from pipeline.console import progress
from pipeline.csvfile import records, write_csv
from pipeline.job import open_job
from pipeline.results import CompareSummary
from pipeline.runfolder import SAMPLES_FILE
from pipeline.stages.assessment import split_table
from pipeline.stages.finished_run import FinishedRun
from pipeline.stages.provenance import describe_job
from pipeline.stages.tables import prepare_tables
from pipeline.training import Learner

COMPARISON_FILE = "comparison.csv"
FIGURES = ["classifier", "overall", "overall_spread", "kappa", "kappa_spread", "seconds", "p_value"]
MOST_SEEDS = 100
MOST_ROWS_FOR_FOLDS = 1_000


def compare(
    source: Path, pattern: str | None, test_path: Path | None, names: str | Sequence[str], seeds: int, config: Config
) -> CompareSummary:
    """Train the named classifiers, each with so many `seeds`, on the columns that `pattern` picks."""
    from pipeline.report import write_comparison_report

    if isinstance(names, str):
        names = [name.strip() for name in names.split(",") if name.strip()]
    if seeds not in range(1, MOST_SEEDS + 1):
        raise InputError(f"seeds cannot be {seeds!r}. Give a whole number from 1 to {MOST_SEEDS}.")
    learners = _learners(names or [name for name, entry in CLASSIFIERS.items() if not entry.reads_patches], config)
    with open_job(config, "compare", [COMPARISON_FILE]) as job:
        staging, stopwatch = job.folder.staging, job.stopwatch
        with stopwatch.stage("inputs"):
            run = FinishedRun(source, config, pattern, test_path) if source.is_dir() else None
            tables = run.tables if run else prepare_tables(source, pattern, config, test_path)
        table, test, classes = tables.training, tables.test, np.array(tables.training.classes, dtype=object)
        patch_reader = next((one for name, one in learners.items() if CLASSIFIERS[name].reads_patches), None)
        patches = run.patch_table(patch_reader) if run and patch_reader else None
        # One holdout of a small table tests too few rows to tell classifiers apart.
        config = config.with_scheme("holdout" if len(table.labels) > MOST_ROWS_FOR_FOLDS else "folds")
        splits = None if test else split_table(table, run.xy if run else None, config)
        fits = len(learners) * seeds * len(splits or [test])
        with stopwatch.stage("compare", f"Training {fits} classifiers"), progress("Comparing", fits) as advance:
            result = comparison.compare(
                table.values,
                classes[table.labels],
                learners,
                splits=splits,
                test=(test.values, classes[test.labels]) if test else None,
                groups=table.groups,
                test_groups=test.groups if test else None,
                seeds=range(config.seed, config.seed + seeds),
                params={name: learner.parameters for name, learner in learners.items()},
                patches=patches.values if patches else None,
                progress=lambda *_: advance(),
            )
        header = describe_job("compare", config, filter(None, (source / SAMPLES_FILE if run else source, test_path)))
        with stopwatch.stage("report"):
            close_ups, notes = run.close_ups(patches, learners) if run else (None, [])
            summary = CompareSummary.of(
                header,
                tables.summary(),
                seeds=result.seeds,
                scheme="test table" if test else config.assessment.scheme,
                tested_rows=len(result.groups),
                tested_fields=len(np.unique(result.groups)),
                accuracy=result.best.pooled.as_dict(),
                comparison=records(result.table()[FIGURES]),
                classifiers=[
                    {"classifier": one.name, "accuracy": one.pooled.as_dict(), "histories": one.histories}
                    for one in result.standings
                ],
                notes=notes if run else tables.source.notes,
                **(run.inherited() if run else {}),
            )
            write_csv(result.table().round(6), staging / COMPARISON_FILE)
            write_comparison_report(staging, summary, close_ups)
        return job.publish(summary)


def _learners(names: Sequence[str], config: Config) -> dict[str, Learner]:
    """The classifiers to compare. Here [parameters] has a table for each, as in parameters.rf.n_estimators."""
    if stray := [
        key for key, value in config.parameters.items() if key not in CLASSIFIERS or not isinstance(value, dict)
    ]:
        raise InputError(f"parameters.{stray[0]}: say which classifier it is for, as in parameters.rf.{stray[0]}.")
    learners = {name: Learner(name, config.seed, config.parameters.get(name, {})) for name in names}
    for learner in learners.values():
        learner.make()
    return learners
