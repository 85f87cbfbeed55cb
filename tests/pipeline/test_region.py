"""Hectares under default settings, on a simulated county whose truth is known at every pixel."""

import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

import cropmap
from pipeline.demo.county import CRS, write_county
from pipeline.demo.landscape import CLASSES
from pipeline.stages import method, region
from tests.pipeline.running import ROOT, pixels

CROPS = ["wheat", "rapeseed"]
# The default method with fewer trees and folds.
BRIEF = {"parameters": {"n_estimators": 30}, "assessment": {"folds": 3}}
EAST = np.s_[:, 160:]


@pytest.fixture(scope="module")
def county(tmp_path_factory):
    folder = tmp_path_factory.mktemp("county")
    write_county(folder, 260, 320, seed=11)
    every = pd.read_csv(folder / "samples.csv")
    every[every["class"].isin(CROPS)].to_csv(folder / "crops.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def truth(county):
    return np.array(["", *CLASSES])[pixels(county / "truth.tif")]


def mapped(county, out, samples="crops.csv", **settings):
    return cropmap.run(**{"imagery": county / "scenes", "samples": county / samples, "out": out} | BRIEF | settings)


def names(run):
    return np.array(["", *run.classes])[run.map]


def area_error(run, truth, classes=CROPS):
    true = np.array([(truth == name).sum() for name in classes])
    return np.abs([(names(run) == name).sum() for name in classes] - true).sum() / true.sum()


@pytest.fixture(scope="module")
def crops_alone(county, tmp_path_factory):
    return mapped(county, tmp_path_factory.mktemp("crops"))


def test_land_that_nobody_sampled_is_other_land(crops_alone, county, truth, tmp_path):
    run = crops_alone
    assert list(run.classes) == ["rapeseed", "wheat", "other"]
    assert area_error(run, truth) < 0.12
    assert (names(run)[np.isin(truth, ["water", "forest", "residential"])] == "other").mean() > 0.95
    other = names(run) == "other"
    assert ((run.raster("unfamiliar") == 2) == other).all()
    assert run.raster("confidence")[other].max() <= 40 < np.median(run.raster("confidence")[~other])
    assert run.result.unfamiliar_ha == pytest.approx(run.areas.set_index("class")["mapped_ha"]["other"])
    plain = mapped(county, tmp_path, map={"fit_to_region": False})
    assert (list(plain.classes), plain.accuracy.scheme) == (["rapeseed", "wheat"], "holdout")
    assert area_error(plain, truth) > 0.5


def test_a_withheld_sample_that_is_mapped_as_other_land_is_an_error(crops_alone):
    accuracy, matrix = crops_alone.accuracy, np.array(crops_alone.accuracy.matrix)
    assert (accuracy.scheme, accuracy.classes[-1], matrix.sum()) == ("folds", "other", len(crops_alone.samples))
    assert matrix[-1].sum() > 0 == matrix[:, -1].sum()
    assert accuracy.overall_ci95[0] < accuracy.overall == np.trace(matrix) / matrix.sum() < accuracy.overall_ci95[1]


def test_the_likely_ranges_hold_the_truth(crops_alone, truth):
    areas = crops_alone.areas.set_index("class")
    for crop in CROPS:
        low, high = areas.loc[crop, ["likely_low_ha", "likely_high_ha"]]
        assert high / 2 < low < (truth == crop).sum() / 100 < high


def test_the_saved_model_repeats_the_map(crops_alone, county, tmp_path):
    again = cropmap.predict(crops_alone, imagery=county / "scenes", out=tmp_path)
    assert (again.map == crops_alone.map).all()
    assert (again.raster("confidence") == crops_alone.raster("confidence")).all()


def test_the_map_does_not_depend_on_blocks_threads_or_row_order(crops_alone, county, tmp_path):
    pd.read_csv(county / "crops.csv", dtype=str).sample(frac=1, random_state=0).to_csv(tmp_path / "s.csv", index=False)
    again = mapped(county, tmp_path / "out", tmp_path / "s.csv", compute={"block_size": 70, "threads": 3})
    assert (again.map == crops_alone.map).all()
    assert again.accuracy == crops_alone.accuracy


def test_next_to_none_is_found_where_every_kind_of_land_is_sampled(county, truth, tmp_path):
    run = mapped(county, tmp_path, "samples.csv")
    assert (names(run) == "other").mean() < 0.02
    assert area_error(run, truth) < 0.1


def test_other_land_joins_the_users_own_class(county, truth, tmp_path):
    every = pd.read_csv(county / "samples.csv").replace({"class": {"water": "Rest"}})
    every[every["class"].isin([*CROPS, "Rest"])].to_csv(tmp_path / "s.csv", index=False)
    run = mapped(county, tmp_path / "out", tmp_path / "s.csv", classes={"other": "rest"})
    assert set(run.classes) == set(run.accuracy.classes) == {*CROPS, "Rest"}
    assert (names(run)[np.isin(truth, ["water", "forest"])] == "Rest").mean() > 0.95
    assert (run.raster("unfamiliar")[truth == "forest"] == 2).mean() > 0.9


@pytest.mark.parametrize("classifier", ["rf", "svm", "mdc", "ml", "lvq"])
def test_every_classifier_gains(county, truth, tmp_path, classifier):
    quick = {"selection": {"method": "none"}, "assessment": {"scheme": "holdout"}, "features": {"textures": []}}
    run = mapped(county, tmp_path, classifier=classifier, parameters={}, **quick)
    assert area_error(run, truth) < 0.4
    assert len(run.samples) == run.result.samples.pixels


def test_one_class_is_enough(county, truth, tmp_path):
    every = pd.read_csv(county / "samples.csv")
    every[every["class"] == "rapeseed"].to_csv(tmp_path / "s.csv", index=False)
    run = mapped(county, tmp_path / "out", tmp_path / "s.csv")
    assert list(run.classes) == ["rapeseed", "other"]
    assert area_error(run, truth, ["rapeseed"]) < 0.3
    with pytest.raises(cropmap.InputError, match="needs two classes"):
        mapped(county, tmp_path / "out", tmp_path / "s.csv", map={"fit_to_region": False})


def test_the_region_is_the_land_inside_the_mask(county, truth, tmp_path):
    with rasterio.open(county / "truth.tif") as raster:
        profile = raster.profile
    with rasterio.open(tmp_path / "cropland.tif", "w", **profile) as mask:
        mask.write(np.isin(truth, CROPS).astype(np.uint8), 1)
    facts = cropmap.check(imagery=county / "scenes", samples=county / "crops.csv", mask=mask.name).region_fit
    assert facts.other_share < 0.15 < 0.3 < (~np.isin(truth, CROPS)).mean()


def altered(county, folder, change, scene=-1):
    """The county with one scene's bands changed in place, and only its west sampled."""
    shutil.copytree(county / "scenes", folder / "scenes")
    with rasterio.open(sorted((folder / "scenes").iterdir())[scene], "r+") as raster:
        bands = raster.read()
        change(bands)
        raster.write(bands)
    every = pd.read_csv(county / "samples.csv")
    every[every["lon"] < every["lon"].min() + 0.48 * np.ptp(every["lon"])].to_csv(folder / "west.csv", index=False)
    return folder


def test_a_date_that_misses_the_unsampled_half_costs_little_there(county, truth, tmp_path, cli):
    altered(county, tmp_path, lambda bands: bands[:, *EAST].fill(0))
    whole, gapped = mapped(county, tmp_path / "a", tmp_path / "west.csv"), mapped(tmp_path, tmp_path / "b", "west.csv")
    assert (names(gapped) == truth)[EAST].mean() > (names(whole) == truth)[EAST].mean() - 0.06
    assert list(gapped.result.region_fit.unshared_gaps) == ["0421"]
    assert len(gapped.samples) == gapped.accuracy.tested_pixels < len(gapped.model.trained.table.labels)
    _, printed = cli("check", "--imagery", tmp_path / "scenes", "--samples", tmp_path / "west.csv")
    assert "lacks the period 0421" in printed


@pytest.mark.parametrize(
    ("gain", "offset", "where"),
    [(0.75, 700, np.s_[60:150, 200:290]), (0.45, 0, np.s_[60:110, 220:270]), (1.25, 250, np.s_[:, 240:])],
    ids=["haze", "shadow", "seam"],
)
def test_unflagged_land_that_is_unlike_the_samples_is_never_a_confident_wrong_crop(
    county, truth, tmp_path, gain, offset, where
):
    def change(bands):
        bands[:-1, *where] = bands[:-1, *where] * gain + offset

    run = mapped(altered(county, tmp_path, change), tmp_path / "out", "west.csv")
    confident_crop = np.isin(names(run), CROPS) & (run.raster("confidence") > 70)
    assert (confident_crop & (names(run) != truth))[where].mean() < 0.03
    assert (run.raster("unfamiliar")[where] == 2).mean() > 0.5


def test_check_reports_unsampled_land(county, cli):
    status, printed = cli("check", "--imagery", county / "scenes", "--samples", county / "crops.csv")
    assert (status, "of the region is unlike every sample" in printed) == (0, True)
    assert "next to none" in cli("check", "--imagery", county / "scenes", "--samples", county / "samples.csv")[1]


def test_what_is_assessed_takes_no_part_in_the_fit_or_the_tuning(county, tmp_path, monkeypatch):
    fit, train, predict = region.fit_to_region, method.LocalTrainer.train, method.MapMethod.predict
    seen, splits = set(), []

    def fitting(samples, pixels, *rest):
        seen.clear()
        seen.update(row.tobytes() for row in (*samples.values, *pixels.values))
        return fit(samples, pixels, *rest)

    def training(self, learner, table):
        seen.update(row.tobytes() for row in table.values)
        return train(self, learner, table)

    def predicting(self, candidate, rows, fitted, split):
        labels = predict(self, candidate, rows, fitted, split)
        splits.append([sum(row.tobytes() in seen for row in self.table.values[part]) / len(part) for part in split])
        return labels

    monkeypatch.setattr(region, "fit_to_region", fitting)
    monkeypatch.setattr(method.LocalTrainer, "train", training)
    monkeypatch.setattr(method.MapMethod, "predict", predicting)
    mapped(county, tmp_path)
    assert splits == [[1, 0]] * 3


def test_a_model_near_chance_says_so_first_wherever_its_areas_appear(county, tmp_path, cli):
    every = pd.read_csv(county / "samples.csv")
    every["class"] = np.random.default_rng(0).permutation(np.resize([*CROPS, "maize"], len(every)))
    every.to_csv(tmp_path / "s.csv", index=False)
    run = mapped(county, tmp_path / "out", tmp_path / "s.csv")
    later = cropmap.predict(run, imagery=county / "scenes", out=tmp_path / "later")
    for folder in (run.folder, later.folder):
        assert pd.read_csv(folder / "areas.csv")["near_chance"].all()
    assert "chance" in run.result.areas.notes[0].en.lower()
    assert "chance" in cli("area", run.folder / "map.tif", "--out", tmp_path / "area")[1].lower().splitlines()[0]


def test_points_of_one_field_stay_together_without_being_told(county, tmp_path):
    """Each point is repeated on three pixels beside it, under a label that is drawn at random for all four."""
    points = pd.read_csv(county / "samples.csv")[::4]
    x, y = shapely.get_coordinates(gpd.points_from_xy(points["lon"], points["lat"], crs=4326).to_crs(CRS)).T
    near = [shapely.points(x + right, y + up) for right in (0, 10) for up in (0, 10)]
    labels = np.tile(np.random.default_rng(0).permutation(np.resize(CROPS, len(points))), 4)
    gpd.GeoDataFrame({"class": labels}, geometry=np.concatenate(near), crs=CRS).to_file(tmp_path / "s.gpkg")
    joined = mapped(county, tmp_path / "a", tmp_path / "s.gpkg")
    apart = mapped(county, tmp_path / "b", tmp_path / "s.gpkg", map={"fit_to_region": False})
    assert joined.accuracy.overall < 0.62 < 0.7 < apart.accuracy.overall
    assert any("flatters the accuracy" in note.en for note in apart.result.notes)


def test_the_launcher_smooths_its_map_and_gives_confidence(county, truth, tmp_path):
    inputs = {"imagery": county / "scenes", "samples": county / "crops.csv", "out": tmp_path}
    brief = {"selection": {"compare": []}, "assessment": {"compare": []}}
    run = cropmap.run(ROOT / "scripts/quanjiao.toml", **inputs, **brief)
    assert (run.result.selector, run.result.classifier, run.accuracy.scheme) == ("rf-rfe", "rf", "holdout")
    assert run.result.smoothing.strength > 0
    assert run.raster("confidence").any()
    assert area_error(run, truth) < 0.12
