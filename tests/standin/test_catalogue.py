import ee
import geopandas
import numpy as np
import pytest
import rasterio
import shapely

from tests.standin import StandIn, simulate_scenes
from tests.standin.helpers import CLOUD_SCORE, CRS, L1C, L2A, TRANSFORM, band, point, row
from tests.standin.projection import Projection
from tests.standin.render import geotiff

pytestmark = pytest.mark.earthengine


@pytest.fixture
def empty():
    with StandIn() as server:
        server.connect()
        yield server
    ee.Reset()


def on_grid_of(path, image):
    with rasterio.open(path) as raster:
        return band(image, raster.width, raster.height, crs=str(raster.crs), transform=raster.transform), raster.read(1)


def linked(collection, start):
    scenes = ee.ImageCollection(collection).filterDate(start, ee.Date(start).advance(1, "day"))
    return scenes.linkCollection(ee.ImageCollection(CLOUD_SCORE), ["cs"]).first()


def test_qa60_and_cloud_score(empty, tmp_path):
    clouds = simulate_scenes(tmp_path, ["2021-04-01", "2022-04-01"]).clouds
    empty.add_imagery(tmp_path)
    before, during = linked(L1C, "2021-04-01"), linked(L1C, "2022-04-01")
    np.testing.assert_array_equal(band(before.select("QA60"), 64, 64).filled(1), clouds["2021-04-01"] * 1024)
    assert band(during.select("QA60"), 64, 64).mask.all()
    np.testing.assert_array_equal(band(during.select("cs"), 64, 64).filled(0) < 0.6, clouds["2022-04-01"])
    empty.set_scenes("2022-04-01", qa60="zero", cloud_score=False)
    assert not band(during.select("QA60"), 64, 64).filled(1).any()
    assert band(during.select("cs"), 64, 64).mask.all()
    assert during.get("MGRS_TILE").getInfo() == "50SPA"
    assert ee.ImageCollection(L1C).filterBounds(point(99, 0)).size().getInfo() == 0


def test_safe_products(empty, data):
    empty.add_imagery(folder := data / "france-herault-2018")
    assert ee.ImageCollection(L2A).aggregate_array("MGRS_TILE").getInfo() == ["31TEJ"] * 10
    scene = linked(L2A, "2018-08-26")
    assert scene.get("CLOUDY_PIXEL_PERCENTAGE").getInfo() == 0.734162
    assert scene.select("B5").projection().nominalScale().getInfo() == 20
    ours, red = on_grid_of(fine := next(folder.rglob("*20180826*B04_10m.jp2")), scene.select("B4"))
    np.testing.assert_array_equal(ours.filled(0), red)
    np.testing.assert_array_equal(ours.mask, red == 0)
    _, edge = on_grid_of(next(folder.rglob("*20180826*B05_20m.jp2")), scene.select("B5"))
    np.testing.assert_array_equal(
        on_grid_of(fine, scene.select("B5"))[0].filled(0), edge.repeat(2, 0).repeat(2, 1)[:353]
    )
    assert on_grid_of(fine, linked(L2A, "2018-02-12").select("B4"))[0].mask.all()


def test_the_offset_is_removed(empty, data):
    empty.add_imagery(folder := next((data / "safe-products").glob("*_N0400_*.SAFE")))
    ours, raw = on_grid_of(next(folder.rglob("*B04_60m.jp2")), ee.ImageCollection(L2A).first().select("B4"))
    assert raw.max() > 1000
    np.testing.assert_array_equal(ours.filled(0), (raw.astype(int) - 1000).clip(0))


def test_geotiff_scenes(empty, data):
    empty.add_imagery(data / "flanders-2018")
    empty.add_imagery(data / "slovenia-2015-l1c")
    assert ee.ImageCollection(L2A).aggregate_histogram("MGRS_TILE").getInfo() == {"31UES": 118}
    assert ee.ImageCollection(L1C).size().getInfo() == 5
    ours, mask = on_grid_of(data / "slovenia-2015-l1c/cloud/CLM_20150731.tif", linked(L1C, "2015-07-31").select("cs"))
    np.testing.assert_array_equal(ours < 0.6, mask > 0)


def test_landsat(empty, data):
    empty.add_imagery(folder := data / "landsat8-c2l2-product")
    scene = ee.Image("LANDSAT/LC08/C02/T1_L2/LC08_008059_20191201")
    assert scene.get("REFLECTANCE_MULT_BAND_4").getInfo() == 2.75e-5
    for name in ("SR_B4", "QA_PIXEL"):
        ours, theirs = on_grid_of(next(folder.glob(f"*{name}.TIF")), scene.select(name))
        np.testing.assert_array_equal(ours.filled(0), theirs)


def test_landsat_level_one_and_radar(empty, tmp_path):
    grid, product = Projection(CRS, tuple(TRANSFORM)), "LC09_L1TP_121038_20220301_20220302_02_T1"
    (tmp_path / f"{product}_B4.TIF").write_bytes(geotiff([np.uint16([[10000, 0]])], ["B4"], grid))
    factors = "REFLECTANCE_MULT_BAND_4 = 2.0000E-05\nREFLECTANCE_ADD_BAND_4 = -0.1"
    (tmp_path / f"{product}_MTL.txt").write_text(f"DATE_ACQUIRED = 2022-03-01\nSUN_ELEVATION = 30.0\n{factors}")
    (tmp_path / "S1_ASC_20220301.tif").write_bytes(
        geotiff([np.float32([[-9]]), np.float32([[-17]])], ["VV", "VH"], grid)
    )
    empty.add_imagery(tmp_path)
    assert row(ee.ImageCollection("LANDSAT/LC09/C02/T1_TOA").first(), 2) == [pytest.approx(0.2), None]
    radar = ee.ImageCollection("COPERNICUS/S1_GRD").filter(ee.Filter.eq("orbitProperties_pass", "ASCENDING"))
    radar = radar.filter(ee.Filter.listContains("transmitterReceiverPolarisation", "VH"))
    assert row(radar.select("VH").mean(), 1) == [-17]


def test_registered_assets(empty):
    empty.add_image("ESA/WorldCover/v200", {"Map": np.uint8([[40, 10]])}, crs=CRS, transform=TRANSFORM, collection=True)
    shapes = [shapely.box(118, 32, 119, 33), shapely.box(0, 0, 1, 1)]
    empty.add_table(
        "WM/geoLab/geoBoundaries/600/ADM2", geopandas.GeoDataFrame({"n": ["a", "b"]}, geometry=shapes, crs=4326)
    )
    assert row(ee.ImageCollection("ESA/WorldCover/v200").first().select("Map").eq(40), 2) == [1, 0]
    county = ee.FeatureCollection("WM/geoLab/geoBoundaries/600/ADM2").filterBounds(point(0, 0))
    assert county.aggregate_array("n").getInfo() == ["a"]
    assert ee.data.getAsset("ESA/WorldCover/v200")["type"] == "IMAGE_COLLECTION"
    with pytest.raises(ee.EEException, match="does not exist"):
        ee.data.getAsset("projects/stand-in/assets/absent")
