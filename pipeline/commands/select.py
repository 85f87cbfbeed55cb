"""`cropmap select`: rank the features of a table, and assess each selector's subset on withheld rows."""

from pathlib import Path

import pandas as pd

from features.errors import InputError
from pipeline.config.schema import PRESETS, Config
from pipeline.csvfile import write_csv
from pipeline.job import open_job
from pipeline.results import SelectorResult, SelectSummary
from pipeline.runfolder import REJECTED_FILE
from pipeline.stages.assessment import assess_candidates
from pipeline.stages.method import PlainMethod
from pipeline.stages.provenance import describe_job
from pipeline.stages.tables import prepare_tables
from pipeline.training import LocalTrainer

FILES = ("ranking.csv", "curves.csv", REJECTED_FILE)


def select(path: Path, pattern: str | None, config: Config) -> SelectSummary:
    """Rank and assess the columns that `pattern` picks, or else the likely ones."""
    from pipeline.report import write_selection_report

    if config.selection.method == "none":
        raise InputError('selection.method is "none", so there is nothing to select with. Remove that setting.')
    selectors = config.selection.compare or tuple(PRESETS["paper"]["selection"]["compare"])
    config = config.with_scheme("holdout").model_copy(
        update={"classifier": "rf", "selection": config.selection.model_copy(update={"compare": selectors})}
    )
    with open_job(config, "select", FILES) as job:
        staging, stage = job.folder.staging, job.stopwatch.stage
        with stage("inputs"):
            tables = prepare_tables(path, pattern, config)
        with stage("select", f"Ranking {len(tables.training.features)} features"):
            assessed = assess_candidates(PlainMethod(tables.training, config, LocalTrainer()), None).summary
        summary = SelectSummary.of(
            describe_job("select", config, [path]), tables.summary(), assessed, notes=tables.source.notes
        )
        with stage("report"):
            _write_tables(summary.selectors, staging)
            write_csv(tables.source.rejected, staging / REJECTED_FILE)
            write_selection_report(staging, summary)
        return job.publish(summary)


def _write_tables(selectors: list[SelectorResult], folder: Path) -> None:
    ranking = [
        (one.selector, rank, feature, importance, rank <= len(one.features))
        for one in selectors
        for rank, (feature, importance) in enumerate(one.importances.items(), 1)
    ]
    write_csv(
        pd.DataFrame(ranking, columns=["selector", "rank", "feature", "importance", "chosen"]), folder / "ranking.csv"
    )
    curves = [(one.selector, *point) for one in selectors for point in zip(one.sizes, one.kappas, strict=True)]
    write_csv(pd.DataFrame(curves, columns=["selector", "features", "kappa"]), folder / "curves.csv")
