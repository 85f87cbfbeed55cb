"""Applying a saved model, and comparing seasons. The county is simulated."""

import json
import pickle
import shutil
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
import rasterio

from classify.storage import dumps, loads
from pipeline.commands.run import run
from pipeline.model import dump_model, load_model
from tests.pipeline.running import config_for, pixels, run_county

LATER = {"20220225": "20240220", "20220312": "20240314", "20220421": "20240426"}


@pytest.fixture
def later_season(own_county):
    """The same pictures, dated two years and a few days later."""
    for scene in (own_county / "scenes").iterdir():
        scene.rename(scene.with_name(scene.name.replace(scene.stem[-8:], LATER[scene.stem[-8:]])))
    return own_county


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text("utf-8"))


def test_on_the_training_imagery_it_makes_the_runs_map_and_claims_no_accuracy(county, finished, tmp_path, cli):
    status, printed = cli("predict", finished / "model.skops", "--imagery", county / "scenes", "--out", tmp_path)
    assert (status, "Accuracy is unknown" in printed) == (0, True)
    assert (tmp_path / "map.tif").read_bytes() == (finished / "map.tif").read_bytes()
    summary = summary_of(tmp_path)
    assert summary["accuracy"] == {"overall": None, "kappa": None}
    assert summary["unfamiliar_ha"] < 0.05 * summary["region_ha"]


@pytest.mark.parametrize("when", [(), ("--season", "2024"), ("--dates", "2024-02-20,2024-03-14,2024-04-26")])
def test_periods_are_matched_by_their_place_in_the_season(later_season, finished, tmp_path, cli, when):
    assert cli("predict", finished, "--imagery", later_season / "scenes", *when, "--out", tmp_path / "out")[0] == 0
    assert summary_of(tmp_path / "out")["season"] == 2024
    never_cloudy = pixels(finished / "clear_days.tif") == 3
    assert (pixels(tmp_path / "out" / "map.tif") == pixels(finished / "map.tif"))[never_cloudy].mean() > 0.995


def test_land_unlike_the_training_data_is_mapped_and_measured(later_season, finished, tmp_path, cli):
    for scene in (later_season / "scenes").iterdir():
        with rasterio.open(scene, "r+") as raster:
            swir = raster.descriptions.index("B11") + 1
            band = raster.read(swir)
            band[:, 120:] += 4000
            raster.write(band, swir)
    assert cli("predict", finished, "--imagery", later_season / "scenes", "--out", tmp_path / "out")[0] == 0
    unfamiliar, summary = pixels(tmp_path / "out" / "unfamiliar.tif") == 2, summary_of(tmp_path / "out")
    assert unfamiliar[:, 122:].mean() > 0.9 > 0.1 > unfamiliar[:, :118].mean()
    assert summary["unfamiliar_ha"] == pytest.approx(unfamiliar.sum() / 100, rel=0.01)
    assert summary["shift"][0]["feature"].startswith(("B11", "NDTI", "LSWI", "NDSVI"))


def test_a_model_from_earth_engine_is_trained_again_and_says_so(county, finished, tmp_path, cli):
    model = load_model(finished)
    (tmp_path / "model.skops").write_bytes(dump_model(replace(model, trained=replace(model.trained, estimator=None))))
    status, printed = cli("predict", tmp_path, "--imagery", county / "scenes", "--out", tmp_path / "out")
    assert (status, "trained again" in printed) == (0, True)
    assert (pixels(tmp_path / "out" / "map.tif") == pixels(finished / "map.tif")).all()


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_no_model_file_can_run_code(county, finished, tmp_path, cli):
    stored, marker = loads((finished / "model.skops").read_bytes()), tmp_path / "ran"
    stored["recipe"]["formulas"][0]["expression"] = f"open({str(marker)!r}, 'w')"
    for content in (pickle.dumps(Payload(marker)), dumps(stored), dumps({"format_version": 1}), b""):
        (tmp_path / "model.skops").write_bytes(content)
        status, printed = cli("predict", tmp_path, "--imagery", county / "scenes", "--out", tmp_path / "out")
        assert (status, marker.exists()) == (2, False), printed


def test_a_season_under_way_gives_a_map_marked_provisional(county, tmp_path):
    scenes = shutil.copytree(county / "scenes", tmp_path / "scenes", ignore=shutil.ignore_patterns("*0421*"))
    config = config_for(county, tmp_path / "out", imagery=scenes, dates="02-25,03-12,04-21", season="latest")
    assert run(config, today=date(2022, 3, 20)).provisional
    with rasterio.open(tmp_path / "out" / "map.tif") as raster:
        assert "PROVISIONAL" in raster.tags()
    shutil.copytree(county / "scenes", scenes, dirs_exist_ok=True)
    assert not run(config, today=date(2022, 6, 1)).provisional


def test_seasons_are_tabulated_with_their_change(later_season, finished, tmp_path, cli):
    run_county(later_season, tmp_path / "2024", seed=3)
    assert cli("seasons", tmp_path / "2024", finished, "--out", tmp_path / "out")[0] == 0
    table = pd.read_csv(tmp_path / "out" / "seasons.csv").query("season == 2024")
    before, after = (pd.read_csv(folder / "areas.csv")["mapped_ha"] for folder in (finished, tmp_path / "2024"))
    np.testing.assert_allclose(table["change_ha"], after - before, atol=1e-4)
    assert table["change_ha"].abs().max() > 0

    shutil.copytree(finished, tmp_path / "twin")
    status, printed = cli("seasons", finished, tmp_path / "twin", "--out", tmp_path / "out")
    assert (status, "both season 2022" in printed) == (2, True)
