"""The two evaluators give the same values, and clouds go whatever QA60 says."""

import shutil
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely

from features.builder import with_patches
from features.errors import InputError
from pipeline.commands.predict import predict
from pipeline.config.loading import load_config
from tests.earthengine.place import fitted, on_server, opened
from tests.standin import StandIn, simulate_scenes

pytestmark = pytest.mark.earthengine

FORMULAS = {
    "a": "where(nir > 0.3 and not red >= 0.1 or green == 0, sqrt(nir - 0.3), log(red - 0.08))",
    "b": "clamp(floor(100 * swir1) / (blue - blue), -1, 1) + abs(-red) ** 1.5 + exp(min(red, green, 0.1)) - 2 ** -1",
    "c": "nd(red - 0.1, green - 0.11) * (0.05 < red <= 0.1 != green) + 7 / 2 + max(a, b) ** -2",
    "d": "exp(nir * 400)",
}


def every_pixel(engine):
    return np.indices(engine.grid.shape.yx).reshape(2, -1)


def assert_same_features(remote, local, recipe):
    """On the whole grid, its edge included. Returns the clear days."""
    assert remote.grid == local.grid
    rows, columns = every_pixel(local)
    ours = local.sample(recipe, recipe.features, rows, columns)
    theirs = remote.render(recipe, recipe.features, remote.grid).reshape(len(recipe.features), -1).T
    np.testing.assert_allclose(theirs, ours.values, rtol=2e-7, atol=2e-7)
    some = slice(None, None, len(rows) // 300)
    sampled = remote.sample(recipe, recipe.features, rows[some], columns[some])
    np.testing.assert_array_equal(sampled.values, theirs[some])
    np.testing.assert_array_equal(sampled.clear_days, ours.clear_days[some])
    return ours.clear_days


def test_every_operator_and_texture_matches_the_local_engine(place):
    more = {"features.formulas": FORMULAS, "features.textures": ["corr", "ent", "savg"], "features.texture_radius": 2}
    remote, _, recipe = opened(place.flags(more))
    local = opened(place.flags(more, local=True))[0]
    clear_days = assert_same_features(remote, local, fitted(local, recipe))
    assert clear_days.min() < clear_days.max() == 3


def test_neighbours_and_constant_windows(place):
    more = {"features.textures": ["corr"], "features.grey_levels": 2, "dates": ["2022-02-25"]}
    remote, _, recipe = opened(place.flags(more))
    local = opened(place.flags(more, local=True))[0]
    recipe = fitted(local, recipe, levels=2)
    recipe = replace(patches := with_patches(recipe, 3), features=("corr_0225", *patches.features[:9]))
    assert_same_features(remote, local, recipe)
    corr = remote.render(recipe, ["corr_0225"], remote.grid)
    assert 0.1 < np.mean(corr == 1) < 0.9


def test_a_season_of_overlapping_tiles(tmp_path, place):
    """Several days to a period, two tiles on one day, and an empty period between."""
    days = ("2021-03-02", "2021-03-07", "2021-03-12", "2021-03-17", "2021-05-10", "2021-06-05", "2021-06-20")
    folder = simulate_scenes(tmp_path / "scenes", days, size=48, level="L2A").folder
    twin = simulate_scenes(tmp_path / "twin", days[:1], size=48, level="L2A", seed=5).folder
    with rasterio.open(next(twin.iterdir()), "r+") as raster:
        raster.transform @= rasterio.Affine.translation(20, 0)
    shutil.move(next(twin.iterdir()), folder / "S2_L2A_20210302T235959.tif")
    more = {"dates": [], "season": "2021-03-01/2021-06-30", "calendar.period_days": 30}
    with StandIn([folder]) as server:
        remote, schedule, recipe = opened(place.flags(more | on_server(server, "COPERNICUS/S2_SR_HARMONIZED")))
        local = opened(place.flags(more | {"imagery": str(folder)}, local=True))[0]
        assert (len(schedule.used), len(recipe.periods), len(schedule.empty)) == (8, 3, 1)
        assert assert_same_features(remote, local, fitted(local, recipe)).max() == 7


@pytest.mark.parametrize("qa60", ["zero", "masked", "real"])
@pytest.mark.parametrize("cloud_score", [True, False])
def test_clouds_go_and_clear_pixels_stay(place, server, qa60, cloud_score):
    server.set_scenes(qa60=qa60, cloud_score=cloud_score)
    engine, schedule, recipe = opened(place.flags({"dates": ["2022-02-25"]}))
    red = engine.render(recipe, ["B4_0225"], engine.grid)[0]
    cloud = place.simulation.clouds["2022-02-25"]
    assert np.isnan(red[cloud]).all()
    assert np.isfinite(red[~cloud]).all()
    assert any("Cloud Score+ has nothing" in note.en for note in engine.notes) != cloud_score
    assert schedule.used[0].clear == pytest.approx(np.isfinite(red).mean(), abs=0.02)


def test_a_date_with_no_scene_names_the_nearest(place):
    with pytest.raises(InputError, match=r"no scene .* 2022-04-09\. The nearest clear dates are .*2022-04-11 \(9"):
        opened(place.flags({"dates": ["2022-02-25", "2022-04-09"]}))


def test_requests_grow_with_batches_of_points_and_not_with_features(place, server, monkeypatch):
    monkeypatch.setattr("features.earthengine.reading.POINTS_AT_ONCE", 1000)
    engine, _, recipe = opened(place.flags({"features.indices": ["NDVI", "EVI", "LSWI"]}))
    recipe, (rows, columns) = fitted(engine, recipe), every_pixel(engine)

    def requests(names, points):
        before = server.count()
        assert engine.sample(recipe, names, rows[:points], columns[:points]).values.shape == (points, len(names))
        return server.count() - before

    assert requests(recipe.features[:1], 30) == requests(recipe.features, 30) == 1
    assert [requests(recipe.features[:2], points) for points in (1000, 1001, 2300)] == [1, 2, 3]


def test_a_point_that_is_never_clear_comes_back_as_a_gap(place):
    engine, _, recipe = opened(place.flags({"dates": ["2022-02-25"]}))
    cloud = place.simulation.clouds["2022-02-25"].ravel()[::5]
    sampled = engine.sample(recipe, ["B4_0225"], *every_pixel(engine)[:, ::5])
    np.testing.assert_array_equal(np.isnan(sampled.values[:, 0]), cloud)
    np.testing.assert_array_equal(sampled.clear_days == 0, cloud)


def test_herault_has_the_same_90_features_on_both_engines(data):
    site = data / "france-herault-2018"
    flags = {"preset": "paper", "boundary": str(site / "AOI/AOI.geojson")}
    flags |= {"dates": ["2018-01-28", "2018-04-18", "2018-10-05"]}
    local, _, recipe = opened(flags | {"imagery": str(site / "eodata")})
    recipe = fitted(local, recipe)
    with StandIn([site / "eodata"]) as server:
        remote = opened(flags | on_server(server, "COPERNICUS/S2_SR_HARMONIZED"))[0]
        assert len(recipe.features) == 90
        assert len(np.unique(assert_same_features(remote, local, recipe))) > 1, "the dates should have cloud borders"


def test_landsat_matches_the_local_reader(data, tmp_path):
    folder = data / "landsat8-c2l2-product"
    with rasterio.open(next(folder.glob("*QA_PIXEL.TIF"))) as raster:
        clear = raster.read(1) & 0b111111 == 0
        rows, columns = np.nonzero(clear[:-1] & ~clear[1:])
        centre = shapely.Point(raster.transform @ (columns[len(rows) // 2], rows[len(rows) // 2] + 1))
        outline = gpd.GeoSeries([centre.buffer(600)], crs=raster.crs)
    outline.to_file(tmp_path / "outline.gpkg")
    flags = {"boundary": str(tmp_path / "outline.gpkg"), "dates": ["2019-12-01"], "features.textures": []}
    local = opened(flags | {"imagery": str(folder)})[0]
    with StandIn([folder]) as server:
        remote, schedule, recipe = opened(flags | on_server(server, "LANDSAT/LC08/C02/T1_L2"))
        assert remote.grid.transform.a == 30
        assert (schedule.used[0].level, schedule.used[0].cloud_source) == ("L2", "QA_PIXEL")
        ours = local.render(recipe, recipe.features, remote.grid)
        assert 0 < np.isnan(ours[0]).mean() < 1
        recipe = fitted(remote, recipe)
        ours = local.render(recipe, recipe.features, remote.grid)
        np.testing.assert_allclose(remote.render(recipe, recipe.features, remote.grid), ours, rtol=2e-7, atol=2e-7)


def test_radar_keeps_one_orbit_and_loses_speckle_and_edge_noise(place, tmp_path):
    rng = np.random.default_rng(0)
    for name in ("20220220_DESC", "20220413_DESC", "20220412_ASC"):
        decibels = 10 * np.log10(rng.gamma(4.4, 0.1 / 4.4, (2, 48, 48))) + 20 * ("ASC" in name)
        decibels[:, :, :3] = -45
        layout = (48, 48, 2, place.simulation.crs, place.transform, "float32")
        with rasterio.open(tmp_path / f"S1_{name}.tif", "w", "GTiff", *layout) as raster:
            raster.write(decibels.astype("float32"))
            raster.descriptions = ("VV", "VH")
    with StandIn([place.simulation.folder, tmp_path]) as server:
        engine, schedule, recipe = opened(place.flags(on_server(server)))
        assert [scene.id[-4:] for scene in schedule.used if scene.sensor.radar] == ["DESC", "DESC"]
        assert "descending" in engine.notes[-1].en
        vv = engine.render(recipe, ["VV_0411"], engine.grid)[0]
        assert np.isnan(vv[:, :3]).all()
        assert vv[:, 3:].mean() == pytest.approx(-10, abs=0.2)
        assert vv[:, 3:].std() < 0.9, "a single look of 4.4 has a deviation of 2.2 dB"
        assert len(opened(place.flags(on_server(server) | {"features.radar": False}))[1].series) == 1
        ascending = opened(place.flags(on_server(server) | {"earthengine.orbit": "ascending"}))[1]
        assert [scene.id[-3:] for scene in ascending.used if scene.sensor.radar] == ["ASC"]

        place.run(tmp_path / "run", on_server(server) | {"earthengine.orbit": "ascending"})
        applied = predict(tmp_path / "run", load_config(flags=place.flags(on_server(server) | {"out": tmp_path / "o"})))
        assert [scene.id[-3:] for scene in applied.scenes if scene.sensor == "sentinel-1"] == ["ASC"]
