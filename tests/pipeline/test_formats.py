"""What users stored with a release must open in every later one.

`stored/1` is what the first release wrote for a simulated county: a run, a plan, a tuned rule file and a model of each
family of classifiers, each with the answers that it gave. Never write these files again.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from classify.storage import dumps, loads
from pipeline.config.loading import load_config
from pipeline.demo.county import write_county
from pipeline.model import load_model
from tests.pipeline.running import pixels, results

VERSIONS = sorted((Path(__file__).parent / "stored").iterdir())
MODELS = [model for version in VERSIONS for model in sorted((version / "models").iterdir())]


@pytest.fixture(scope="module")
def small_county(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small-county")
    write_county(folder, 150, 200)
    return folder


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def stored(request, small_county, tmp_path):
    folder = shutil.copytree(request.param, tmp_path / "stored")
    shutil.copytree(small_county, folder / "county")
    return folder


def test_a_stored_model_makes_the_map_that_it_made(stored, cli):
    status, printed = cli("predict", stored / "run", "--imagery", stored / "county/scenes", "--out", stored / "again")
    assert status == 0, printed
    # The scenes are simulated afresh, and may differ in their last digit from one machine to another.
    assert (pixels(stored / "again/map.tif") == pixels(stored / "run/map.tif")).mean() > 0.99


@pytest.mark.parametrize("model", MODELS, ids=lambda folder: f"{folder.parents[1].name}-{folder.name}")
def test_a_stored_model_of_each_family_gives_its_answers(model, small_county, tmp_path, cli):
    trained = load_model(model).trained
    values = trained.table.values
    # Its training rows, and points half-way between them, where classes meet.
    labels = trained.labels(np.vstack([values, (values + values[::-1]) / 2]))
    assert labels.tolist() == json.loads((model / "labels.json").read_text("utf-8"))

    status, printed = cli("predict", model / "model.skops", "--imagery", small_county / "scenes", "--out", tmp_path)
    assert status == 0, printed
    assert (pixels(tmp_path / "map.tif") == pixels(model / "map.tif")).mean() > 0.99


def test_a_stored_plan_gives_its_estimates_once_labelled(stored, cli):
    plan = stored / "plan"
    # The labels are the simulation's truth.
    labels = pd.read_csv(plan / "labelled.csv")["label"]
    pd.read_csv(plan / "sample.csv").assign(label=labels).to_csv(plan / "sample.csv", index=False)
    status, printed = cli("area", stored / "run", "--reference", plan / "sample.csv", "--out", stored / "areas")
    assert status == 0, printed
    columns = ["class", "mapped_ha", "estimated_ha", "se_ha", "users", "producers"]
    found, expected = (pd.read_csv(folder / "areas.csv")[columns] for folder in (stored / "areas", plan))
    pd.testing.assert_frame_equal(found, expected)


def test_a_stored_rule_file_makes_the_map_that_it_made(stored, cli):
    imagery = "--imagery", stored / "county/scenes", "--dates", "2022-02-25,2022-03-12,2022-04-21"
    status, printed = cli("rules", stored / "rules/rules.toml", *imagery, "--out", stored / "again")
    assert status == 0, printed
    assert (pixels(stored / "again/map.tif") == pixels(stored / "rules/map.tif")).mean() > 0.99


def test_a_stored_run_folder_opens_and_its_config_runs_into_it(stored, cli):
    assert cli("seasons", stored / "run", "--out", stored / "trend")[0] == 0
    assert cli("area", stored / "run", "--out", stored / "areas")[0] == 0
    hectares = [
        pd.read_csv(stored / path)["mapped_ha"] for path in ("run/areas.csv", "trend/seasons.csv", "areas/areas.csv")
    ]
    assert hectares[0].tolist() == pytest.approx(hectares[1].tolist()) == hectares[2].tolist()

    assert load_config(stored / "config.toml").features.formulas == {"ratio": "B11 / nir"}
    assert cli("run", stored / "config.toml")[0] == 0
    assert not list(stored.glob("run/*.edited-*"))


@pytest.mark.parametrize("newer", ["config.toml", "run/model.skops", "run/summary.json", "run/.cropmap/run.json"])
def test_what_a_newer_release_stored_is_refused_and_left_alone(stored, cli, newer):
    path = stored / newer
    if path.suffix == ".toml":
        path.write_text(path.read_text("utf-8").replace("version = 1", "version = 99\nnew_key = 1"))
    elif path.suffix == ".skops":
        path.write_bytes(dumps(loads(path.read_bytes()) | {"format_version": 99}))
    else:
        path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | {"format_version": 99}))
    command = {
        "model.skops": ("predict", path, "--imagery", stored / "county/scenes", "--out", stored / "again"),
        "summary.json": ("seasons", stored / "run", "--out", stored / "trend"),
    }.get(path.name, ("run", stored / "config.toml"))
    before = results(stored)
    status, printed = cli(*command)
    assert (status, path.name in printed, "newer cropmap" in printed) == (2, True, True)
    assert results(stored) == before
