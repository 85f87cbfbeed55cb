"""What holds for every run. The county is simulated."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pipeline.config.loading import load_config
from pipeline.demo.county import CRS
from pipeline.model import load_model
from pipeline.stages import assessment
from pipeline.stages.method import PlainMethod
from pipeline.training import LocalTrainer, TrainingTable
from tests.pipeline.running import pixels, results, run_county

OUTLINE = shapely.Polygon([(600_050, 3_549_950), (602_350, 3_549_990), (602_300, 3_548_400), (600_100, 3_548_250)])


def overwrite(scene, band_values, where):
    """Set pixels of a scene, by band name."""
    with rasterio.open(scene, "r+") as raster:
        for index, name in enumerate(raster.descriptions, 1):
            band = raster.read(index)
            band[where] = band_values(name)
            raster.write(band, index)


def cloud(brightness):
    return lambda band: 1024 if band == "QA60" else brightness


def test_every_sample_and_every_hectare_is_accounted_for(own_county, tmp_path):
    samples = pd.read_csv(own_county / "samples.csv")
    samples.loc[0, "class"], samples.loc[1, "lon"], samples.loc[2, "lat"] = None, None, 31.0
    pd.concat([samples, samples[5:6], samples[6:7].assign(**{"class": "wheat"})]).to_csv(
        own_county / "samples.csv", index=False
    )
    for scene in (own_county / "scenes").iterdir():
        overwrite(scene, cloud(6000), np.s_[60:100, 60:120])
    gpd.GeoSeries([OUTLINE], crs=CRS).to_crs(4326).to_file(tmp_path / "outline.geojson")
    gpd.GeoSeries([shapely.box(600_000, 3_548_000, 601_800, 3_551_000)], crs=CRS).to_file(tmp_path / "cropland.gpkg")

    out = tmp_path / "out"
    summary = run_county(own_county, out, boundary=tmp_path / "outline.geojson", mask=tmp_path / "cropland.gpkg")

    used, rejected = set(pd.read_csv(out / "samples.csv")["row"]), pd.read_csv(out / "rejected.csv")
    assert sorted([*used, *rejected["row"]]) == list(range(2, 516))
    assert [summary["samples"][key] for key in ("read", "used", "rejected")] == [514, len(used), len(rejected)]
    assert rejected["reason"].notna().all()
    assert rejected["reason"].str.contains("cloud").any()
    mapped = pd.read_csv(out / "areas.csv")["mapped_ha"].sum()
    assert mapped + summary["masked_ha"] + summary["unobserved_ha"] == pytest.approx(summary["region_ha"])
    on_the_ellipsoid = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(
        gpd.read_file(tmp_path / "outline.geojson").geometry[0]
    )
    assert summary["region_ha"] == pytest.approx(abs(on_the_ellipsoid[0]) / 1e4, rel=1e-3)
    assert summary["masked_ha"] == pytest.approx(
        OUTLINE.intersection(shapely.box(601_800, 0, 1e6, 1e7)).area / 1e4, rel=0.01
    )
    assert summary["unobserved_ha"] == pytest.approx(24, abs=0.5)
    assert mapped == pytest.approx(np.count_nonzero(pixels(out / "map.tif")) / 100, rel=1e-3)


def test_a_samples_features_are_the_maps_at_that_pixel(county, tmp_path, monkeypatch):
    from pipeline.engines import blocks

    seen, evaluate = [], blocks.evaluate_window

    def recording(evaluator, scenes, window, halo):
        layers, clear_days = evaluate(evaluator, scenes, window, halo)
        seen.append((window.pad(halo), halo, evaluator.names, layers.copy()))
        return layers, clear_days

    monkeypatch.setattr(blocks, "evaluate_window", recording)
    run_county(county, tmp_path, compute__block_size=64, features__texture_radius=2)
    samples, checked = pd.read_csv(tmp_path / "samples.csv"), set()
    for window, halo, names, layers in seen:
        columns, rows = np.floor(~window.transform @ (samples["x"].to_numpy(), samples["y"].to_numpy())).astype(int)
        within = (rows >= halo) & (rows < window.height - halo) & (columns >= halo) & (columns < window.width - halo)
        expected = samples.loc[within, list(names)].to_numpy(np.float32)
        np.testing.assert_array_equal(layers[:, rows[within], columns[within]].T, expected)
        checked |= set(np.flatnonzero(within))
    assert len(checked) == len(samples)


@settings(max_examples=3, phases=[Phase.generate])
@given(block_size=st.integers(30, 150), threads=st.integers(1, 4), order=st.integers(0, 99))
def test_the_map_does_not_depend_on_blocks_threads_or_row_order(
    county, finished, tmp_path_factory, block_size, threads, order
):
    folder = tmp_path_factory.mktemp("shuffled")
    pd.read_csv(county / "samples.csv", dtype=str).sample(frac=1, random_state=order).to_csv(
        folder / "samples.csv", index=False
    )
    out = folder / "out"
    run_county(county, out, samples=folder / "samples.csv", compute__block_size=block_size, compute__threads=threads)
    assert (pixels(out / "map.tif") == pixels(finished / "map.tif")).all()
    assert pd.read_csv(out / "areas.csv").equals(pd.read_csv(finished / "areas.csv"))


def test_the_same_seed_gives_the_same_files_and_another_does_not(county, finished, tmp_path):
    run_county(county, tmp_path / "again")
    run_county(county, tmp_path / "other", seed=1)
    first, again = results(finished), results(tmp_path / "again")
    assert [name for name in first if first[name] != again[name]] == ["summary.json"]
    assert (pixels(tmp_path / "other" / "map.tif") != pixels(finished / "map.tif")).any()


@pytest.mark.parametrize("scheme", ["holdout", "folds", "blocks"])
def test_what_is_assessed_takes_no_part_in_selection_or_training(scheme, monkeypatch):
    rng = np.random.default_rng(0)
    groups = np.arange(600) // 5
    values = rng.random((600, 6)).astype(np.float32)
    field_of = {value: group for row, group in zip(values, groups, strict=True) for value in row}
    table = TrainingTable(tuple("abcdef"), ("x", "y", "z"), values, groups % 3, groups)
    learned_from, tested, choose = set(), [], assessment.choose_subset

    def choosing(method, X, y, **options):
        learned_from.update(field_of[value] for value in X[:, 0])
        return choose(method, X, y, **options)

    class Spy(LocalTrainer):
        def train(self, learner, table):
            learned_from.update(field_of[value] for value in table.values[:, 0])
            return super().train(learner, table)

        def predict(self, trained, values):
            tested.append({field_of[value] for value in values[:, 0]})
            assert learned_from.isdisjoint(tested[-1])
            assert len(learned_from | tested[-1]) == 120
            learned_from.clear()
            return super().predict(trained, values)

    monkeypatch.setattr(assessment, "choose_subset", choosing)
    config = load_config(flags={"classifier": "rf", "assessment.scheme": scheme, "parameters.n_estimators": 5})
    assessment.assess_candidates(PlainMethod(table, config, Spy()), rng.random((120, 2))[groups])
    assert len(tested) == (1 if scheme == "holdout" else 5)


@pytest.mark.parametrize(
    "method", [{"selection__method": "rf-rfe"}, {"classifier": "auto", "map__fit_to_region": True}]
)
def test_kappa_is_near_zero_with_shuffled_labels_on_real_parcels(data, tmp_path, method):
    herault = data / "france-herault-2018"
    parcels = gpd.read_file(herault / "reference_data" / "france_data_2018.shp")
    parcels["class"] = np.random.default_rng(0).permutation(np.arange(len(parcels)) % 3)
    parcels[["class", "geometry"]].to_file(tmp_path / "shuffled.gpkg")
    summary = run_county(
        herault,
        tmp_path / "out",
        imagery=herault / "eodata",
        samples=tmp_path / "shuffled.gpkg",
        dates="2018-04-18,2018-06-27",
        sample_file__pixels_per_field=8,
        assessment__scheme="folds",
        assessment__folds=3,
        **method,
    )
    # Pixels of one parcel are so alike that a split which divided parcels would score above 0.6.
    assert abs(summary["accuracy"]["kappa"]) < 0.15


@pytest.mark.parametrize("smoothing", ["auto", 3])
def test_kappa_is_near_zero_with_shuffled_labels_for_the_default_with_smoothing(county, tmp_path, smoothing):
    """Each field is a square within one class of the simulated county, so its pixels give one another away."""
    truth, rng = pixels(county / "truth.tif"), np.random.default_rng(0)
    blocks = truth.reshape(len(truth) // 4, 4, -1, 4)
    rows, columns = np.nonzero(np.ptp(blocks, axis=(1, 3))[::2, ::2] == 0)
    chosen = rng.choice(len(rows), 150, replace=False)
    with rasterio.open(county / "truth.tif") as raster:
        x, y = raster.transform @ (columns[chosen] * 8, rows[chosen] * 8)
    labels = rng.permutation(np.arange(150) % 3)
    fields = gpd.GeoDataFrame({"class": labels}, geometry=shapely.box(x, y - 40, x + 40, y), crs=CRS)
    fields.to_file(tmp_path / "shuffled.gpkg")
    method = {
        "classifier": "auto",
        "map__fit_to_region": True,
        "map__smoothing": smoothing,
        "assessment__scheme": "folds",
        "assessment__folds": 3,
    }
    summary = run_county(county, tmp_path / "out", samples=tmp_path / "shuffled.gpkg", **method)
    assert summary["accuracy"]["tested_pixels"] > 1000
    assert abs(summary["accuracy"]["kappa"]) < 0.15


@pytest.mark.parametrize("brightness", [0, 1, 9000])
def test_what_lies_under_a_cloud_never_reaches_a_feature(own_county, finished, tmp_path, brightness):
    for scene in (own_county / "scenes").iterdir():
        with rasterio.open(scene) as raster:
            cloudy = raster.read(raster.count) > 0
        overwrite(scene, cloud(brightness), cloudy)
    run_county(own_county, tmp_path / "out")
    for name in ("samples.csv", "map.tif"):
        assert (tmp_path / "out" / name).read_bytes() == (finished / name).read_bytes()
    bands = pd.read_csv(finished / "samples.csv").filter(regex=r"^B2_\d+$")
    assert ((bands > 0.05) & (bands < 0.35)).all(axis=None)
    assert {2, 3} <= set(np.unique(pixels(finished / "clear_days.tif")))
    assert (pixels(finished / "map.tif")[pixels(finished / "clear_days.tif") > 0] > 0).all()


def test_the_model_is_trained_on_all_samples(finished):
    summary = json.loads((finished / "summary.json").read_bytes())
    assert len(load_model(finished).trained.table.labels) == summary["samples"]["pixels"]
    assert summary["accuracy"]["tested_pixels"] == pytest.approx(0.3 * summary["samples"]["pixels"], abs=5)
