"""`cropmap rules`: classify a photograph or scenes with a rule tree, assess it, and tune it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from classify.rules.steps import PixelSize
from features.errors import InputError
from features.notes import Note
from pipeline.areas.tables import DECIMALS, area_tables
from pipeline.cache import key_of
from pipeline.config.loading import in_season
from pipeline.config.schema import Config
from pipeline.csvfile import records, write_csv
from pipeline.engines.base import Mapped, MapRequest
from pipeline.engines.local_map import map_locally
from pipeline.job import open_job
from pipeline.maps.legend import Legend
from pipeline.maps.rasters import CLASS_MAP
from pipeline.results import Areas, AreaTable, ImageryRecord, RuleAccuracy, RulesSummary, RuleTuning
from pipeline.rules.assessment import RuleLayers, assess, tune_and_assess
from pipeline.rules.files import RULES_FILE, RuleFile, read_rules, tuned_text
from pipeline.rules.photograph import PhotographLayers
from pipeline.rules.pictures import rule_pictures
from pipeline.rules.reference import read_reference
from pipeline.rules.scenes import SceneLayers
from pipeline.runfolder import RunFolder
from pipeline.stages.delivery import STYLE_FILE, make_map, map_tags
from pipeline.stages.preparation import prepare
from pipeline.stages.provenance import describe_grid, describe_imagery, describe_job

UNTUNED_PRESET = Note(
    "The preset's thresholds were set on one photograph, and seldom suit another. Use --reference with --tune.",
    "预设阈值来自单张航片，通常不适用于其他影像。请用 --reference 和 --tune 重新拟合。",
)


def rules(name: str | Path, config: Config, today: date | None = None) -> RulesSummary:
    """Map with a rule file or a preset."""
    from pipeline.report.rules import write_rules_report

    file, config = read_rules(name), in_season(config, today)[0]
    tree, labels, fields = file.tree, config.areas.reference, dict[str, Any]()
    _check_request(file, config)
    with open_job(config, "rules", (CLASS_MAP.file, STYLE_FILE, "areas.csv")) as job:
        folder, stage, writes_rules = job.folder, job.stopwatch.stage, _may_write_rules(job.folder, file, config)
        publishing: Callable[[], AbstractContextManager[None]] = nullcontext
        with stage("inputs"):
            header = describe_job("rules", config, filter(None, [file.path]))
            source: RuleLayers
            if config.rules.image:
                source = layers = PhotographLayers(tree, config.rules.image, config, folder.private)
                imagery_key, pixel_size = "", layers.photograph.pixel_size
                mapper = partial(map_locally, cache=job.cache)
                seen, notes = ImageryRecord(engine="local", grid=describe_grid(source.grid)), layers.notes
                fields["image"] = {"file": config.rules.image.name, "white": layers.photograph.white}
            else:
                imagery = prepare(config, today, job.cache).for_job("rules", file.path and file.path.absolute())
                source, publishing = SceneLayers(tree, imagery), imagery.publishing
                imagery_key, mapper, pixel_size = imagery.key, partial(imagery.map), None
                seen, notes = describe_imagery(imagery), [*imagery.caveats, *imagery.notes]
            reference = read_reference(labels, source.grid, tree, config, folder.private) if labels else None
        classifier, accuracy, text = source.classifier(source.plan), RuleAccuracy(overall=None, kappa=None), file.text
        if labels and reference:
            fields["reference"] = {"file": labels.name, "classes": reference.covered}
            notes = notes + reference.notes
            with stage("tune" if config.rules.tune else "assess"):
                if config.rules.tune:
                    classifier, accuracy, fields["tuning"] = tune_and_assess(source, reference, config)
                    text = tuned_text(file, classifier.plan.tree, _remark(fields["tuning"], accuracy, labels))
                else:
                    [accuracy] = assess(classifier, reference, [reference.read])

        legend, key = Legend.for_classes(tree.classes, tree.file.classes), key_of(imagery_key, header, text)
        tags = map_tags(seen.season, simulated=config.simulated, provisional=seen.provisional)
        mapped = make_map(job, MapRequest(classifier, legend, key, tags, count_pixels=True, name="rules"), mapper)
        if writes_rules:
            (folder.staging / RULES_FILE).write_bytes(text.encode())
        summary = RulesSummary.of(
            header,
            seen,
            _write_areas(folder.staging, mapped, legend, pixel_size),
            rules=tree.source,
            accuracy=accuracy,
            colours=dict(zip(legend.names, legend.colours, strict=True)),
            features=source.plan.inputs,
            **mapped.record,
            notes=notes + ([UNTUNED_PRESET] if file.path is None and not config.rules.tune else []),
            **fields,
        )
        with stage("report", "Writing the report"):
            pictures = rule_pictures(source, classifier, mapped.previews[CLASS_MAP.name], reference)
            write_rules_report(folder.staging, summary, classifier.plan.tree, pictures)
        with publishing():
            return job.publish(summary)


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
        if given and given.resolve() == (config.require("out") / CLASS_MAP.file).resolve():
            raise InputError(f"{given} is an input, and the new map would replace it. Choose another --out.")
    if config.rules.tune:
        from classify.rules.tuning import check_tunable

        if not config.areas.reference:
            raise InputError("--tune needs labels to fit. Give --reference with polygons or a class raster.")
        check_tunable(file.tree)


def _may_write_rules(folder: RunFolder, file: RuleFile, config: Config) -> bool:
    """Whether the rules are saved with the map. They are, unless the user's own file is already in that place."""
    with suppress(InputError):
        folder.refuse_to_overwrite([RULES_FILE])
        return True
    if config.rules.tune or not (file.path and file.path.samefile(folder.path / RULES_FILE)):
        folder.refuse_to_overwrite([RULES_FILE])
    return False


def _remark(tuning: RuleTuning, accuracy: RuleAccuracy, reference: Path) -> str:
    part = "all" if tuning.refitted else f"{tuning.blocks - tuning.withheld_blocks} of {tuning.blocks} blocks"
    assessed = "Before that, a fit to part of it had" if tuning.refitted else "They have"
    result = "" if accuracy.kappa is None else f" {assessed} kappa {accuracy.kappa:.3f} on withheld blocks."
    return f"these numbers were fitted to {part} of {reference.name!a}.{result}"


def _write_areas(folder: Path, mapped: Mapped, legend: Legend, pixel_size: PixelSize | None) -> Areas:
    """Write areas.csv. A photograph with no coordinate system has hectares only if its `pixel_size` is known."""
    table, totals = pd.DataFrame({"class": legend.names}), dict.fromkeys(("region_ha", "masked_ha", "unobserved_ha"))
    tally = mapped.tally
    if not tally.any() and mapped.pixels is not None and pixel_size:
        tally = mapped.pixels[None] * np.prod(pixel_size)
    if tally.any():
        tables = area_tables(tally, legend)
        table, totals = tables.classes, {name: getattr(tables, name) for name in totals}
    if mapped.pixels is not None:
        table["pixels"] = mapped.pixels[legend.columns]
    amounts = table["mapped_ha" if "mapped_ha" in table else "pixels"]
    table["share"] = amounts / (amounts.sum() or 1)
    write_csv(table.round(DECIMALS), folder / "areas.csv")
    return Areas(classes=legend.codes, areas=AreaTable(classes=records(table)), **totals)
