"""GeoTIFFs and other rasters that have no product metadata."""

import shutil
from datetime import date

import numpy as np
import pytest
import rasterio
from affine import Affine

from features.errors import InputError
from features.sensors import LANDSAT, SENTINEL_1, SENTINEL_2
from tests.scenes.making import BANDS, ORIGIN, fields, find, only, reflectance, whole, write

STORED = fields()
RED = reflectance(STORED[2])
FOUR = STORED[[0, 1, 2, 6]]
ROLES = ("blue", "green", "red", "nir")
DAY = date(2022, 3, 12)
PADDED = [f"B{band[1:]:0>2}" for band in BANDS]


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (STORED, {"names": PADDED}),
        (STORED[::-1], {"names": [band.lower() for band in BANDS[::-1]]}),
        (STORED, {"names": [f"{band}, central wavelength 665 nm" for band in BANDS]}),
        (STORED.astype(np.int16), {"nodata": -32768}),
        (STORED.astype(np.float64), {}),
        (reflectance(STORED), {"nodata": np.nan}),
        (STORED, {"scaling": (1e-4, 0)}),
        (STORED + 1000, {"scaling": (1e-4, -0.1)}),
        (STORED + 1000, {"scaling": (1e-4, -1000)}),
        (STORED + 1000, {"tags": {"PROCESSING_BASELINE": "04.00"}}),
        (STORED, {"tags": {"PROCESSING_BASELINE": "04.00"}}),
    ],
)
def test_every_way_of_saving_gives_the_same_reflectance(tmp_path, pixels, options):
    scene = only(write(tmp_path / "field_20220312.tif", pixels, **{"names": BANDS, **options}))
    assert (scene.sensor, scene.day) == (SENTINEL_2, DAY)
    np.testing.assert_array_equal(whole(scene).band("B4"), RED)


@pytest.mark.parametrize(
    ("dtype", "missing", "declared"),
    [("u2", 0, None), ("u2", 65535, None), ("u2", 7, 7), ("i2", -9999, None), ("f4", np.nan, None), ("f4", 0, None),
     ("f4", -np.inf, None), ("f4", -3.4028235e38, None), ("f8", -1.7e308, -1.7e308), ("f4", -99.9, -99.9)],
)  # fmt: skip
def test_no_data_is_never_a_reflectance(tmp_path, dtype, missing, declared):
    pixels = STORED.astype(dtype)
    pixels[:, :15] = missing
    red = whole(only(write(tmp_path / "S2_20220312.tif", pixels, BANDS, nodata=declared))).band("B4")
    assert np.isnan(red[:15]).all()
    np.testing.assert_array_equal(red[15:], RED[15:])


@pytest.mark.parametrize(
    "name",
    ["a_2022-03-12.tif", "20220312T025551_20220313T000000_T50SNA.TIF", "2022_03_12.tiff", "2022/03/12/stack.tif",
     "20220312/stack.tif", "export_20250101/S2_20220312.tif", "全椒20220312.tif", "HLS.S30.T50SNA.2022071T025551.tif",
     "S2_202203120255.tif"],
)  # fmt: skip
def test_dates_in_names(tmp_path, name):
    write(tmp_path / name, STORED, BANDS)
    assert only(tmp_path).day == DAY


def test_undated_imagery(tmp_path):
    write(tmp_path / "spring.tif", STORED, BANDS)
    assert not only(tmp_path).dated
    assert only(tmp_path, date=DAY).day == only(tmp_path, spans=[(DAY, DAY)]).day == DAY
    write(tmp_path / "summer.tif", fields(seed=1), BANDS)
    with pytest.raises(InputError, match="neither has a date"):
        find(tmp_path)
    write(tmp_path / "summer.tif", STORED, BANDS, tags={"ACQUISITION_DATE": "2022-03-12"})
    found = find(tmp_path)
    assert [scene.id for scene in found.scenes] == ["summer"]
    assert "no date" in dict(found.skipped)["spring"].en


def test_different_images_of_one_day_and_place_are_not_taken_for_one(tmp_path):
    write(tmp_path / "spring.tif", STORED, BANDS)
    write(tmp_path / "summer.tif", fields(seed=1), BANDS)
    with pytest.raises(InputError, match="neither has a date"):
        find(tmp_path, date=DAY)


@pytest.mark.parametrize("pattern", ["T50SNA_20220312T025551_{}_10m.tif", "S2B_50SNA_20220312_0_L2A/{}.tif",
                                     "2022-03-12-00_00_2022-03-12-23_59_Sentinel-2_L2A_{}_(Raw).tiff"])  # fmt: skip
def test_a_file_for_each_band_with_its_own_type_size_and_no_data(tmp_path, pattern):
    red = STORED[2].astype(np.int16)
    red[0, 0] = -5
    write(tmp_path / pattern.format("B04"), red, nodata=-5)
    write(tmp_path / pattern.format("B08"), reflectance(STORED[6]))
    write(tmp_path / pattern.format("B11"), STORED[8, ::2, ::2], transform=ORIGIN @ Affine.scale(2))
    write(tmp_path / pattern.format("SCL"), np.full((12, 15), 4, np.uint8), transform=ORIGIN @ Affine.scale(2))
    scene = only(tmp_path)
    assert (scene.sensor.bands, scene.day, scene.cloud_source) == (("B4", "B8", "B11"), DAY, "SCL")
    np.testing.assert_array_equal(whole(scene).band("B4"), np.where(red < 0, np.nan, RED))
    np.testing.assert_array_equal(whole(scene).band("B8"), reflectance(STORED[6]))
    np.testing.assert_array_equal(whole(scene).band("B11")[1::2, 1::2], reflectance(STORED[8, ::2, ::2]))


def test_north_carolina_needs_no_setting(data):
    folder = data / "landsat7-north-carolina"
    scene = only(folder)
    assert (scene.sensor, scene.level, scene.cloud_source) == (LANDSAT, "DN", "none")
    assert np.nanmax(whole(scene).band("swir2")) == np.nanmax(whole(scene).band("red")) == 1
    assert np.nanmin(whole(scene).band("swir2")) > 0
    named = only(folder, bands={"red": "_30.tif", "nir": "*_40"})
    assert named.sensor.bands == ("red", "nir")
    np.testing.assert_array_equal(whole(named).band("nir"), whole(scene).band("nir"))


@pytest.mark.parametrize("bands", [ROLES, {"nir": 4, "red": 3, "blue": 1, "green": 2}, ("B2", "B3", "B4", "B8")])
def test_bands_named_in_the_config(tmp_path, bands):
    path = write(tmp_path / "GF1_WFV1_E118.1_N32.0_20220312_L1A0001.tif", FOUR)
    with pytest.raises(InputError, match=r"4 bands have no names.*scenes\.bands"):
        find(path)
    scene = only(path, bands=bands)
    np.testing.assert_array_equal(whole(scene).band(scene.sensor.band_for("red")), RED)
    assert scene.sensor.band_for("swir1") is None


def test_band_names_that_do_not_fit(tmp_path):
    path = write(tmp_path / "a_20220312.tif", FOUR, ["b1", "b2", "b3", "b4"])
    for bands, message in [
        (None, "different things on different satellites"),
        (ROLES[:3], r"do not match scenes\.bands|different things"),
        (("red", "red", "a", "b"), "twice"),
        (("red", "x + y", "a", "b"), "letters and digits"),
    ]:
        with pytest.raises(InputError, match=message):
            find(path, bands=bands)
    assert only(path, bands=("coastal", "-", "red", "nir")).sensor.bands == ("red", "nir", "coastal")


def test_an_unnamed_scene_beside_named_ones_is_pointed_out(tmp_path):
    write(tmp_path / "S2_20220225.tif", STORED, BANDS)
    write(tmp_path / "S2_20220312.tif", STORED)
    assert any("S2_20220312.tif was not used" in note.en for note in find(tmp_path).notes)
    assert len(find(tmp_path, bands=BANDS).scenes) == 2


@pytest.mark.parametrize(
    ("name", "numbers", "red"),
    [("LC08_121038_20220312", "234567", 2), ("LE07_121038_20220312", "123457", 2), ("x_20220312", "1234567", 3)],
)
def test_landsat_exported_from_earth_engine(tmp_path, name, numbers, red):
    stored = STORED[: len(numbers)] + 8000
    scene = only(write(tmp_path / f"{name}.tif", stored, [f"SR_B{number}" for number in numbers]))
    assert scene.sensor == LANDSAT
    np.testing.assert_array_equal(whole(scene).band("red"), (stored[red] * 2.75e-5 - 0.2).astype(np.float32))


def test_a_drone_picture_with_transparency(tmp_path):
    pixels = (FOUR // 20).astype(np.uint8)
    with pytest.raises(InputError, match="4 bands have no names"):
        find(write(tmp_path / "a" / "infrared.tif", pixels))
    pixels[3], pixels[3, :5] = 255, 0
    scene = only(write(tmp_path / "b" / "ortho.tif", pixels, photometric="RGB", alpha="YES"))
    assert (scene.sensor.bands, scene.cloud_source) == (("blue", "green", "red"), "none")
    np.testing.assert_array_equal(np.isnan(whole(scene).band("red")), pixels[3] == 0)


@pytest.mark.parametrize("border", ["black", "masked"])
def test_the_border_of_a_picture_is_not_ground(tmp_path, border):
    pixels = (STORED[:3] // 20).astype(np.uint8)
    inside = np.indices((24, 30))[0] >= 5
    if border == "black":
        path = write(tmp_path / "ortho.png", pixels * inside, driver="PNG")
    else:
        path = write(tmp_path / "ortho.tif", pixels)
        with rasterio.open(path, "r+") as file:
            file.write_mask(inside)
    reader = whole(only(path))
    for at, band in enumerate(("red", "green", "blue")):
        np.testing.assert_array_equal(reader.band(band), np.where(inside, pixels[at] / np.float32(255), np.nan))


def test_what_else_lies_in_the_folder_is_not_a_scene(tmp_path):
    path = write(tmp_path / "S2_20220312.tif", STORED, BANDS)
    shutil.copy(path, tmp_path / "S2_20220312 (1).tif")
    picture = (STORED[:3] // 20).astype(np.uint8)
    write(tmp_path / "S2_20220312_rgb.tif", picture)
    write(tmp_path / "S2_20220312_TCI.tif", picture)
    write(tmp_path / "labels.tif", picture[0])
    write(tmp_path / "red_soil.tif", picture[0])
    write(tmp_path / "NDVI_20220312.tif", RED)
    write(tmp_path / "out" / "map.tif", picture[0])
    write(tmp_path / "out" / "composite_20220313.tif", STORED, BANDS)
    (tmp_path / "out" / "summary.json").write_text("{}")
    (tmp_path / "._S2_20220312.tif").write_text("macOS")
    (tmp_path / "loop").symlink_to(tmp_path)
    found = find(tmp_path)
    assert [scene.id for scene in found.scenes] == ["S2_20220312"]
    assert len(found.skipped) == 6


def test_exports_of_two_tiles_on_one_grid_are_both_kept(tmp_path):
    for tile, empty in (("T50SNA", np.s_[:, :10]), ("T50SPA", np.s_[:, 14:])):
        pixels = STORED.copy()
        pixels[empty] = 0
        write(tmp_path / f"20220312_{tile}.tif", pixels, BANDS)
    assert len(find(tmp_path).scenes) == 2


def test_dates_and_bounds_select(tmp_path):
    for day in ("0225", "0312"):
        write(tmp_path / f"S2_2022{day}.tif", STORED, BANDS)
    write(tmp_path / "S2_20220312_far.tif", STORED, BANDS, transform=ORIGIN @ Affine.translation(9000, 0))
    assert only(tmp_path, spans=[(date(2022, 3, 1), DAY)], bounds=(118, 32, 118.1, 32.1)).id == "S2_20220312"
    nothing = find(tmp_path, spans=[(date(2021, 1, 1), date(2021, 2, 1))])
    assert not nothing.scenes
    assert "2022-02-25, 2022-03-12" in nothing.notes[0].en
    with pytest.raises(InputError, match="covers the region"):
        find(tmp_path, bounds=(0, 0, 1, 1))


def test_nothing_there(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        find(tmp_path / "typo")
    with pytest.raises(InputError, match="no usable scene"):
        find(tmp_path)
    with pytest.raises(InputError, match="no CRS"):
        find(write(tmp_path / "S2_20220312.tif", STORED, BANDS, crs=None))


def test_a_forgotten_offset_is_caught_and_can_be_stated(tmp_path):
    write(tmp_path / "S2_20210312.tif", STORED, BANDS)
    write(tmp_path / "S2_20220312.tif", STORED + 1000, BANDS)
    with pytest.raises(InputError, match=r"S2_20220312 is 0\.1 brighter.*offset = -1000 and scenes\.offset_from"):
        find(tmp_path)
    with pytest.raises(InputError, match=r"S2_20210312 cannot be reflectance.*negative.*offset -1000 \(setting\)"):
        find(tmp_path, offset=-1000)
    for scene in find(tmp_path, offset=-1000, offset_from=date(2022, 1, 25)).scenes:
        np.testing.assert_array_equal(whole(scene).band("B4"), RED)


@pytest.mark.parametrize(
    ("pixels", "options"), [(STORED.astype(np.int16) - 1000, {}), (STORED, {"scaling": (1e-4, -0.1)}),
                            (reflectance(STORED) - 0.1, {})]
)  # fmt: skip
def test_an_offset_removed_twice_is_caught(tmp_path, pixels, options):
    with pytest.raises(InputError, match="removed twice"):
        find(write(tmp_path / "S2_20220312.tif", pixels, BANDS, **options))


def test_a_stated_scale(tmp_path):
    path = write(tmp_path / "drone.tif", FOUR * 4, ROLES)
    np.testing.assert_allclose(whole(only(path, scale=1 / 40_000)).band("red"), RED, rtol=1e-6)
    with pytest.raises(InputError, match="far above 1"):
        find(path, scale=1)


@pytest.mark.parametrize("units", ["dB", "power", "amplitude"])
def test_sentinel_1_beside_optical_scenes(tmp_path, units):
    decibels = np.random.default_rng(0).uniform(-22, -6, (2, 24, 30))
    stored = {"dB": decibels, "power": 10 ** (decibels / 10), "amplitude": 10 ** (decibels / 20)}[units].astype("f4")
    stored[:, 0, 0] = 0
    write(tmp_path / "S2_20220312.tif", STORED, BANDS)
    write(tmp_path / "S1A_20220313_ASC.tif", stored, ["Sigma0_VV_db", "vh"])
    for at, band in enumerate(SENTINEL_1.bands):
        write(tmp_path / f"S1B_20220314_{band}.tif", stored[at], tags={"ORBIT_DIRECTION": "DESCENDING"})
    optical, *radar = find(tmp_path, radar_units=units if units == "amplitude" else None).scenes
    assert optical.sensor == SENTINEL_2
    assert [(scene.sensor, scene.orbit) for scene in radar] == [(SENTINEL_1, "ascending"), (SENTINEL_1, "descending")]
    decibels[:, 0, 0] = np.nan
    for scene in radar:
        np.testing.assert_allclose(whole(scene).band("VH"), decibels[1], atol=1e-4)
        assert not whole(scene).cloudy().any()


def test_uncalibrated_radar_is_refused(tmp_path):
    with pytest.raises(InputError, match="calibrated backscatter"):
        find(write(tmp_path / "S1A_20220313.tif", STORED[:2], ["VV", "VH"]))
