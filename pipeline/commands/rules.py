"""`cropmap rules`: classify a photograph or scenes with a rule tree, assess it, and tune it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from classify.rules.compiler import compile_tree
from features.errors import InputError
from features.notes import Note
from pipeline.areas.tables import DECIMALS, area_tables
from pipeline.config.schema import Config
from pipeline.console import Stopwatch
from pipeline.csvfile import write_csv
from pipeline.maps.legend import Legend
from pipeline.maps.mapfile import write_qgis_style
from pipeline.rules.files import RULES_FILE, RuleFile, read_rules, tuned_text
from pipeline.rules.ground import Ground, PhotographGround, RuleMap
from pipeline.rules.photograph import Photograph
from pipeline.runfolder import SUMMARY, RunFolder, open_run_folder, read_record, write_json
from pipeline.stages.provenance import describe_job, hash_inputs, records

WRITTEN_FILES = ("map.tif", "map.qml", "areas.csv", "report.html", SUMMARY)
UNTUNED_PRESET = Note(
    "The preset's thresholds were set on one photograph, and seldom suit another. Use --reference with --tune.",
    "预设阈值来自单张航片，通常不适用于其他影像。请用 --reference 和 --tune 重新拟合。",
)


def rules(name: str | Path, config: Config, today: date | None = None) -> dict[str, Any]:
    """Map with a rule file or a preset, and return what summary.json holds."""
    from pipeline.report.rules import write_rules_report

    file, stopwatch = read_rules(name), Stopwatch()
    stage, reference_path = stopwatch.stage, config.areas.reference
    legend = Legend.for_classes(file.tree.classes, file.tree.file.classes)
    _check_request(file, config)
    with _open_ground(config, today or date.today()) as (folder, ground):
        plan, writes_rules = (
            compile_tree(file.tree, ground.names, ground.pixel_size),
            _may_write_rules(folder, file, config),
        )
        with stage("inputs"):
            ground.load(plan)
            summary = describe_job("rules", config, hash_inputs(config, [file.path] if file.path else []))
            summary |= ground.describe() | {"rules": file.tree.source, "accuracy": {"overall": None, "kappa": None}}
        classifier, reference, text = ground.classifier(plan), None, file.text
        if reference_path:
            from pipeline.rules.assessment import assess, tune_and_assess
            from pipeline.rules.reference import read_reference

            with stage("inputs"):
                reference = read_reference(reference_path, ground.grid, file.tree, config, folder.private)
            summary["reference"] = {"file": reference_path.name, "classes": reference.covered}
            if config.rules.tune:
                with stage("tune"):
                    tuned = tune_and_assess(plan, ground, reference, config)
                classifier = tuned.classifier
                summary |= {"accuracy": tuned.accuracy, "tuning": tuned.record}
                text = tuned_text(file, classifier.plan.tree, _remark(summary))
            else:
                with stage("assess"):
                    [summary["accuracy"]] = assess(classifier, reference, [reference.read])
        with stage("map", f"Mapping {ground.grid.width:,} × {ground.grid.height:,} pixels"):
            mapped = ground.map(classifier, legend, folder.staging)
            write_qgis_style(folder.staging / "map.qml", legend)
        if writes_rules:
            (folder.staging / RULES_FILE).write_bytes(text.encode())
        notes = [*ground.notes, *(reference.notes if reference else ())]
        notes += [UNTUNED_PRESET] if file.path is None and not config.rules.tune else []
        summary |= _write_areas(folder.staging, mapped, legend) | {
            "classes": legend.codes,
            "colours": dict(zip(legend.names, legend.colours, strict=True)),
            "features": plan.inputs,
            "map": mapped.location,
            "notes": [note.en for note in notes],
        }
        with stage("report", "Writing the report"):
            write_rules_report(folder.staging, summary, ground, classifier, mapped, reference, notes)
        write_json(folder.staging / SUMMARY, summary | {"seconds": stopwatch.seconds})
        folder.publish()
        return read_record(folder.path / SUMMARY)


def _check_request(file: RuleFile, config: Config) -> None:
    if bool(config.rules.image) == bool(config.imagery):
        raise InputError("Give either --image with a photograph, or --imagery with satellite scenes.")
    if config.rules.image and (config.boundary or config.dates):
        raise InputError("--boundary and --dates go with --imagery. A photograph is classified whole: leave them out.")
    if config.imagery and file.path is None:
        raise InputError(
            f"The preset {file.tree.source} is for photographs. For scenes, write a rule file of your own."
        )
    if config.mask:
        raise InputError("mask is for `run` and `predict`. Leave it out here, or write it as a rule.")
    for given in (config.rules.image, config.areas.reference):
        if given and given.resolve() == (config.require("out") / "map.tif").resolve():
            raise InputError(f"{given} is an input, and the new map would replace it. Choose another --out.")
    if config.rules.tune:
        from classify.rules.tuning import check_tunable

        if not config.areas.reference:
            raise InputError("--tune needs labels to fit. Give --reference with polygons or a class raster.")
        check_tunable(file.tree)


@contextmanager
def _open_ground(config: Config, today: date) -> Iterator[tuple[RunFolder, Ground]]:
    if config.rules.image:
        photograph = Photograph(config.rules.image, config.rules)
        with open_run_folder(config.require("out"), "rules", WRITTEN_FILES) as folder:
            yield folder, PhotographGround(photograph, config, folder.private)
        return
    from pipeline.rules.scenes import open_scenes

    with open_scenes(config, today, WRITTEN_FILES) as ground:
        yield ground.job.folder, ground


def _may_write_rules(folder: RunFolder, file: RuleFile, config: Config) -> bool:
    """The rules that made the map are saved with it, unless the user's own file is already in that place."""
    with suppress(InputError):
        folder.refuse_to_overwrite([RULES_FILE])
        return True
    if config.rules.tune or not (file.path and file.path.samefile(folder.path / RULES_FILE)):
        folder.refuse_to_overwrite([RULES_FILE])
    return False


def _remark(summary: dict[str, Any]) -> str:
    tuning, kappa = summary["tuning"], summary["accuracy"]["kappa"]
    part = (
        "all" if tuning["refitted"] else f"{tuning['blocks'] - tuning['withheld_blocks']} of {tuning['blocks']} blocks"
    )
    assessed = "Before that, a fit to part of it had" if tuning["refitted"] else "They have"
    result = "" if kappa is None else f" {assessed} kappa {kappa:.3f} on withheld blocks."
    return f"these numbers were fitted to {part} of {summary['reference']['file']!a}.{result}"


def _write_areas(folder: Path, mapped: RuleMap, legend: Legend) -> dict[str, Any]:
    """Hectares are given only where the pixel size is known."""
    table, totals = pd.DataFrame({"class": legend.names}), {"region_ha": None, "masked_ha": None, "unobserved_ha": None}
    if mapped.tally is not None:
        tables = area_tables(mapped.tally, legend)
        table, totals = tables.classes, {name: getattr(tables, name) for name in totals}
    if mapped.pixels is not None:
        table["pixels"] = mapped.pixels[legend.columns]
    amounts = table["mapped_ha" if "mapped_ha" in table else "pixels"]
    table["share"] = amounts / (amounts.sum() or 1)
    write_csv(table.round(DECIMALS), folder / "areas.csv")
    return totals | {"areas": {"classes": records(table)}}
