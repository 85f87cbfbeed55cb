"""`cropmap run`: from samples and imagery to a map, areas and a report."""

from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from features.recipe import Recipe
from pipeline.cache import key_of
from pipeline.config.loading import in_season
from pipeline.config.schema import Config
from pipeline.csvfile import write_csv
from pipeline.engines.constants import fit_constants
from pipeline.inputs.rejections import count_reasons
from pipeline.job import Job, open_job
from pipeline.model import MODEL_FILE
from pipeline.results import Profile, RunSummary, SampleCounts
from pipeline.runfolder import REJECTED_FILE, SAMPLES_FILE
from pipeline.stages.delivery import DELIVERED_FILES, Delivery, deliver
from pipeline.stages.inputs import read_run_inputs
from pipeline.stages.learning import learn
from pipeline.stages.provenance import describe_job
from pipeline.stages.region import Region
from pipeline.stages.sampling import Extracted, extract, pixel_indices, profile_layers

RUN_FILES = (*DELIVERED_FILES, SAMPLES_FILE, REJECTED_FILE, MODEL_FILE)


def run(config: Config, today: date | None = None) -> RunSummary:
    """Do the whole job. Stages whose inputs have not changed are reused."""
    config = in_season(config, today)[0].with_scheme()
    config.require("samples")
    config.require("imagery")
    with open_job(config, "run", RUN_FILES) as job:
        inputs, stage = read_run_inputs(config, today, job.cache, job.stopwatch), job.stopwatch.stage
        imagery, located, header = (
            inputs.imagery.for_job("run", samples=True),
            inputs.located,
            describe_job("run", config),
        )
        assert located is not None
        used = [located.pixels[column].to_numpy() for column in located.pixels]
        key = key_of(imagery.job_key, header.inputs, used)
        if earlier := job.finished_earlier(key, RunSummary):
            return earlier

        with stage("sample", f"Reading {len(inputs.recipe.features)} features at {len(located.pixels):,} pixels"):
            recipe = fit_constants(imagery, inputs.recipe, pixel_indices(located.pixels))
            extracted = extract(imagery, recipe, located)
            region = Region.read(imagery, recipe, extracted) if config.map.fit_to_region else None
            _write_samples(job, extracted)
        with stage("train", "Choosing features, training and assessing"):
            learned = learn(imagery, recipe, extracted, region)
            (job.folder.staging / MODEL_FILE).write_bytes(learned.model_file)

        places = extracted.pixels.groupby("row").agg({"x": "mean", "y": "mean", "label": "first"})
        notes = [*extracted.notes, *learned.model.merge.notes]
        delivery = Delivery(
            learned.model,
            learned.key,
            inputs.areas,
            notes,
            samples=places,
            close_ups=learned.close_ups,
            likely=learned.likely,
        )
        counts, profile = _count_samples(extracted, inputs.samples_read), _profile(recipe, extracted)
        own = {"samples": counts, "features_offered": len(extracted.table.features), "profile": profile}
        return deliver(job, imagery, delivery, key, partial(RunSummary.of, header, learned.summary, **own))


def _write_samples(job: Job, extracted: Extracted) -> None:
    places = extracted.pixels[["sample_id", "label", "x", "y", "row", "group"]].rename(columns={"label": "class"})
    features = pd.DataFrame(extracted.table.values, columns=list(extracted.table.features))
    write_csv(pd.concat([places, features], axis=1), job.folder.staging / SAMPLES_FILE)
    write_csv(extracted.rejected, job.folder.staging / REJECTED_FILE)


def _count_samples(extracted: Extracted, read: int) -> SampleCounts:
    pixels, rejected, used = extracted.pixels, extracted.rejected, extracted.pixels["row"].nunique()
    counts = pixels.groupby("label").agg(
        samples=("row", "nunique"), fields=("group", "nunique"), pixels=("row", "size")
    )
    return SampleCounts(
        read=read,
        used=used,
        rejected=len(rejected),
        pixels=len(pixels),
        by_class=counts.loc[list(extracted.table.classes)].to_dict("index"),
        rejected_by_reason=count_reasons(rejected),
    )


def _profile(recipe: Recipe, extracted: Extracted) -> Profile:
    by_class = {name: extracted.profile[extracted.table.labels == i] for i, name in enumerate(extracted.table.classes)}
    quartiles = {name: np.percentile(rows, (25, 50, 75), axis=0).astype(float) for name, rows in by_class.items()}
    return Profile(
        name=profile_layers(recipe)[0], quartiles={name: q.round(4).tolist() for name, q in quartiles.items()}
    )
