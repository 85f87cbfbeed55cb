"""`import cropmap`, on a simulated county."""

import dataclasses
import inspect
import json
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import rasterio

import cropmap
from pipeline.cli.app import app
from pipeline.config.loading import load_config
from pipeline.stages.preparation import prepare
from tests.notebooks import execute
from tests.pipeline.running import ROOT, pixels, results

QUICK = {"classifier": "rf", "selection": {"method": "none"}, "parameters": {"n_estimators": 15}}
QUICK |= {"map.fit_to_region": False}


def inputs(county):
    return {"imagery": county / "scenes", "samples": county / "samples.csv", **QUICK}


@pytest.fixture(scope="module")
def run(county, tmp_path_factory):
    return cropmap.run(**inputs(county), out=tmp_path_factory.mktemp("python"))


def test_every_command_is_a_function():
    commands = {command.callback.__name__ for command in app.registered_commands}
    assert commands <= set(cropmap.__all__)
    assert all(inspect.getdoc(getattr(cropmap, name)) for name in cropmap.__all__)


def test_a_run_holds_what_its_files_hold(run, finished):
    assert results(run.folder)["map.tif"] == results(finished)["map.tif"]
    for opened in (run, cropmap.open_run(run.folder)):
        pd.testing.assert_frame_equal(opened.areas, pd.read_csv(run.folder / "areas.csv"), atol=1e-5)
        pd.testing.assert_frame_equal(opened.samples, pd.read_csv(run.folder / "samples.csv"), check_dtype=False)
        assert opened.summary == json.loads((run.folder / "summary.json").read_bytes())
        assert opened.accuracy.overall == opened.summary["accuracy"]["overall"] > 0.8
        with rasterio.open(run.folder / "map.tif") as raster:
            assert (opened.map == raster.read(1)).all()
            assert (opened.grid.transform, opened.grid.crs) == (raster.transform, raster.crs)
    assert (run.raster("clear_days") == pixels(run.folder / "clear_days.tif")).all()
    assert run.model.features == tuple(run.result.features)


def test_keywords_take_python_values_and_win_over_the_file(county, tmp_path):
    (config := tmp_path / "job.toml").write_text("seed = 5\n[map]\nminimum_pixels = 3\n")
    more = {"dates": [date(2022, 2, 25), "2022-04-21"], "seed": np.int64(2), "map": {"smoothing": 1}}
    settings = cropmap.check(config, **inputs(county), **more, **{"features.radar": False}).imagery.config
    assert (settings.dates, settings.seed) == (("2022-02-25", "2022-04-21"), 2)
    assert (settings.map.smoothing, settings.map.minimum_pixels, settings.features.radar) == (1, 3, False)


def test_the_commands_take_a_run(run, county, tmp_path):
    again = cropmap.predict(run, imagery=county / "scenes", out=tmp_path / "again")
    assert (again.map == run.map).all()
    assert (again.accuracy.overall, again.model.features) == (None, run.model.features)
    assert list(again.samples["class"]) == list(run.samples["class"])
    assert cropmap.plan(run, size=420, out=tmp_path / "plan")["samples"].sum() == 420
    assert cropmap.area(run, out=tmp_path / "area").region_ha == pytest.approx(run.areas["mapped_ha"].sum())
    assert {row["season"] for row in cropmap.seasons([run], out=tmp_path / "seasons").seasons} == {2022}
    compared = cropmap.compare(run, classifiers=["mdc", "ml"], seeds=1, out=tmp_path / "compare")
    assert {one.classifier for one in compared.classifiers} == {"mdc", "ml"}
    selected = cropmap.select(run.folder / "samples.csv", label="class", features="^NDVI_0", out=tmp_path / "select")
    assert set(selected.features) <= {"NDVI_0225", "NDVI_0312", "NDVI_0421"}
    assert cropmap.status(run) == []
    assert load_config(cropmap.init(tmp_path)).out == tmp_path / "out"


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"clasifier": "rf"}, cropmap.InputError, "Did you mean classifier"),
        ({"samples": "absent.csv"}, cropmap.InputError, "absent.csv"),
        ({"samples": pd.DataFrame({"a": [1]})}, cropmap.InputError, "give its path"),
        ({"season": 2099}, cropmap.NotEnoughImagery, "Run again later"),
        ({"counties": ["a", "b"]}, cropmap.InputError, "run_counties"),
        ({"demo": True}, cropmap.InputError, "simulates its own"),
    ],
)
def test_failures_are_named_errors(county, tmp_path, settings, error, message):
    with pytest.raises(error, match=message):
        cropmap.run(**inputs(county) | settings, out=tmp_path)


def test_one_countys_failure_does_not_stop_the_others(county, tmp_path):
    shutil.copy(county / "samples.csv", tmp_path / "west.csv")
    settings = inputs(county) | {"samples": tmp_path / "{county}.csv", "out": tmp_path / "{county}"}
    with pytest.raises(cropmap.InputError, match="east failed"):
        cropmap.run_counties(counties=["east", "west"], **settings)
    assert cropmap.open_run(tmp_path / "west").result.title == "west"
    assert cropmap.run_counties(counties=["west"], **settings)["west"].folder == tmp_path / "west"


def test_a_run_never_shows_a_later_runs_files(county, tmp_path):
    first = cropmap.run(**inputs(county), out=tmp_path)
    cropmap.run(**inputs(county), out=tmp_path, seed=1)
    with pytest.raises(cropmap.InputError, match="another run's results"):
        first.raster("map")


def test_no_file_stays_open_after_a_call(own_county, tmp_path):
    (mask := tmp_path / "mask.toml").write_text(
        '[[rules]]\nclass = "cropland"\nwhen = "clumps(NDVI_0225 > 0.3, min=9)"'
    )

    def still_open():
        return [file.path for file in psutil.Process().open_files() if tmp_path in Path(file.path).parents]

    cropmap.check(**inputs(own_county))
    assert still_open() == []
    run = cropmap.run(**inputs(own_county), mask=mask, out=tmp_path / "out")
    assert ((run.map > 0) <= (pixels(run.folder / "rule_mask.tif") > 0)).all()
    cropmap.rules(mask, imagery=own_county / "scenes", out=tmp_path / "rules")
    cropmap.compare(run, classifiers="mdc", seeds=1, out=tmp_path / "compare")
    with pytest.raises(cropmap.InputError):
        cropmap.predict(run, imagery=own_county / "scenes", season=2001, out=tmp_path / "failed")
    assert still_open() == []
    # Windows refuses this while a file is open.
    shutil.rmtree(own_county), shutil.rmtree(run.folder)


def test_users_names_stay_text_in_the_display_the_plot_and_the_samples(own_county, tmp_path):
    names = {"wheat": "<img src=x>", "water": "=1+1", "road": "_$\\bad$ 道路", "forest": "NA1"}
    samples = pd.read_csv(own_county / "samples.csv").replace({"class": names})
    samples.to_csv(own_county / "samples.csv", index=False)
    run = cropmap.run(**inputs(own_county), out=tmp_path / "out", title="<b>$\\x$", simulated=True)
    html = run._repr_html_()
    assert ("&lt;img src=x&gt;" in html, "<img src=x" in html, "<b>" in html) == (True, False, False)
    assert "SIMULATED" in html
    assert set(run.samples["class"]) == set(run.classes) >= set(names.values())
    axes = run.plot()
    axes.figure.savefig(tmp_path / "map.png")
    assert len(axes.get_legend().get_texts()) == len(run.classes)
    assert "SIMULATED" in axes.get_title()


def test_prepared_imagery_is_frozen(county):
    imagery = prepare(load_config(flags={"imagery": county / "scenes"}))
    assert imagery.key == prepare(imagery.config).key
    with pytest.raises(dataclasses.FrozenInstanceError):
        imagery.mask = None


def test_a_released_run_opens():
    stored = ROOT / "tests/pipeline/stored/1/run"
    run = cropmap.open_run(stored)
    assert run.summary == json.loads((stored / "summary.json").read_bytes())
    assert (run.map == pixels(stored / "map.tif")).all()
    assert list(run.areas["class"]) == list(run.model.merge.legend.names)


def test_importing_loads_neither_earth_engine_nor_matplotlib():
    script = "import sys, cropmap; assert not {'ee', 'matplotlib', 'geemap', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


def test_the_example_notebook(tmp_path, monkeypatch):
    shown = execute("local.ipynb", tmp_path, monkeypatch)
    assert "Simulated county, 2022, SIMULATED" in next(each["text/html"] for each in shown if "text/html" in each)
    assert any("image/png" in each for each in shown)
    assert (cropmap.open_run(tmp_path / "out/again").map == cropmap.open_run(tmp_path / "out/simulated").map).all()
    assert (tmp_path / "out/plan/sample.csv").exists()
