"""From a model to the published results: the map, its areas, the summary and the report."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from classify.familiarity import Familiarity
from features.notes import Note
from pipeline.areas.estimate import MapView
from pipeline.areas.notes import WARNINGS
from pipeline.areas.stage import AreaInputs, write_areas
from pipeline.cache import key_of
from pipeline.csvfile import records, write_csv
from pipeline.engines.base import Imagery, Mapped, MapRequest
from pipeline.engines.pictures import clearest_period, true_colour
from pipeline.job import Job
from pipeline.maps.geodesy import M2_PER_HA
from pipeline.maps.mapfile import write_qgis_style
from pipeline.maps.previews import CloseUps, Pictures, preview_grid
from pipeline.maps.rasters import CLASS_MAP, CLEAR_DAYS, CONFIDENCE, UNFAMILIARITY
from pipeline.model import Model
from pipeline.results import LikelyArea, PredictSummary, RunSummary, Smoothing
from pipeline.stages.next_samples import next_samples
from pipeline.stages.provenance import describe_imagery

ModelSummary = TypeVar("ModelSummary", bound=RunSummary | PredictSummary)

STYLE_FILE = f"{CLASS_MAP.name}.qml"
DELIVERED_FILES = (CLASS_MAP.file, STYLE_FILE, CLEAR_DAYS.file, "areas.csv", "areas.xlsx")


@dataclass(frozen=True, eq=False)
class Delivery:
    """A model to map with, and what goes with its map. `model_key` changes whenever the model would."""

    model: Model
    model_key: str
    area_inputs: AreaInputs
    notes: list[Note]
    familiarity: Familiarity | None = None
    samples: pd.DataFrame | None = None
    close_ups: CloseUps | None = None
    likely: Callable[[np.ndarray], dict[str, LikelyArea]] | None = None


def make_map(job: Job, request: MapRequest, work: Callable[[MapRequest, Path], Mapped]) -> Mapped:
    """The map stage of any command: the map itself, and its style for QGIS."""
    grid = request.classifier.grid
    with job.stopwatch.stage("map", f"Mapping {grid.width:,} × {grid.height:,} pixels"):
        write_qgis_style(job.folder.staging / STYLE_FILE, request.legend)
        return work(request, job.folder.staging)


def map_tags(season: int | None, **flags: bool) -> dict[str, str]:
    """What a map's files say of themselves: their season, and whether they are simulated or provisional."""
    marks = {flag.upper(): WARNINGS[flag].en for flag, is_set in flags.items() if is_set}
    return ({"SEASON": str(season)} if season else {}) | marks


def deliver(
    job: Job, imagery: Imagery, delivery: Delivery, key: str, summarise: Callable[..., ModelSummary]
) -> ModelSummary:
    """Map, tally, report, and publish under `key`. `summarise` is a result's `of`, given the command's own parts."""
    config, inputs, staging, stage = imagery.config, delivery.area_inputs, job.folder.staging, job.stopwatch.stage
    model, notes = imagery.adopt(delivery.model)
    legend = model.merge.legend
    flags = {"simulated": config.simulated, "provisional": imagery.schedule.provisional}
    flags["near_chance"] = model.origin.near_chance
    request = MapRequest(
        imagery.classifier(model, delivery.familiarity),
        legend,
        key_of(imagery.key, imagery.mask_key, delivery.model_key, delivery.familiarity is None),
        map_tags(imagery.schedule.season, **flags),
        inputs.zones,
        inputs.parcels.zones if inputs.parcels else None,
    )
    mapped, more = make_map(job, request, imagery.map), dict[str, object]()
    if CONFIDENCE.name in mapped.previews:
        codes, confidence = mapped.previews[CLASS_MAP.name], mapped.previews[CONFIDENCE.name]
        places = next_samples(preview_grid(imagery.grid), codes, confidence, legend, delivery.samples)
        write_csv(places.assign(simulated=True) if config.simulated else places, staging / "next_samples.csv")
        more["next_samples"] = records(places)
    if UNFAMILIARITY.name in mapped.previews:
        more["unfamiliar_ha"] = mapped.unfamiliar_m2 / M2_PER_HA
    with stage("areas"):
        view = MapView(legend, mapped.tally, mapped.codes_at)
        warnings = [*(note for flag, note in WARNINGS.items() if flags[flag]), *imagery.caveats]
        likely = delivery.likely(view.mapped_ha.to_numpy()) if delivery.likely else None
        areas = write_areas(staging, inputs, view, mapped.parcel_tally, config.language, warnings, likely=likely)
    with stage("report", "Writing the report"):
        from pipeline.report import write_report

        pictures, post = _pictures(imagery, delivery, mapped), model.postprocessing
        summary = summarise(
            describe_imagery(imagery),
            areas.summary(),
            colours=dict(zip(legend.names, legend.colours, strict=True)),
            features=model.features,
            smoothing=Smoothing(strength=post.strength, minimum_pixels=post.minimum_pixels),
            near_chance=model.origin.near_chance,
            notes=[*imagery.notes, *notes, *delivery.notes],
            reused=sorted(job.cache.reused),
            **mapped.record,
            **more,
        )
        write_report(staging, summary, areas, pictures)
    with imagery.publishing():
        return job.publish(summary, key if mapped.finished else None)


def _pictures(imagery: Imagery, delivery: Delivery, mapped: Mapped) -> Pictures:
    recipe, period, grid = delivery.model.recipe, clearest_period(imagery.schedule), preview_grid(imagery.grid)
    key = key_of(imagery.key, period)
    rgb = imagery.cache.arrays("preview", key, lambda: {"rgb": true_colour(imagery, recipe, grid)})["rgb"]
    zones = delivery.area_inputs.zones
    outlines = dict(zip(zones.names, zones.in_crs(grid.crs), strict=True)) if zones else {}
    return Pictures(grid, rgb, period, mapped.previews, imagery.region, outlines, delivery.samples, delivery.close_ups)
