"""One order of evidence: the user's setting, then the metadata, then the name. Known products, and side files."""

from datetime import date

import numpy as np
import pytest

from features.scenes.evidence import Basis
from features.scenes.names import month_in, time_in
from tests.scenes.making import BANDS, advice, fields, find, only, reds, reflectance, refusal, whole, write, write_safe

STORED = fields()
RED = reflectance(STORED[2])
SIX = STORED[[0, 1, 2, 6, 8, 9]]
OLI, TM = ["B2", "B3", "B4", "B5", "B6", "B7"], ["B1", "B2", "B3", "B4", "B5", "B7"]
PATCH = np.zeros((24, 30), np.uint8)
PATCH[4:10, 6:14] = 1
LISTED = "".join(f'<BOA_ADD_OFFSET band_id="{at}">-1000</BOA_ADD_OFFSET>' for at in range(13))


def assert_is_the_crop(scene):
    reader = whole(scene)
    for role, at in (("red", 2), ("nir", 6)):
        np.testing.assert_allclose(reader.band(scene.sensor.band_for(role)), reflectance(STORED[at]), atol=2e-5)


@pytest.mark.parametrize(("held", "listed"), [("0300", ""), ("0400", LISTED), ("0400", "")])
def test_a_home_made_level_2a_has_the_offset_of_its_input(tmp_path, held, listed):
    metadata = f"<Product><PROCESSING_BASELINE>99.99</PROCESSING_BASELINE>{listed}</Product>"
    assert_is_the_crop(only(write_safe(tmp_path, STORED, baseline=held, metadata=metadata)))


def test_a_setting_overrules_metadata_but_not_physics(tmp_path):
    stripped = write_safe(tmp_path / "a", STORED, baseline="0300", metadata=f"<Product>{LISTED}</Product>")
    scene = only(stripped, **advice(refusal(stripped, "negative"), "scale", "offset"))
    assert_is_the_crop(scene)
    assert scene.evidence.offset == Basis.SETTING
    sound = write_safe(tmp_path / "b", STORED)
    assert_is_the_crop(only(sound, **advice(refusal(sound, "seems to hold the offset", offset=0), "offset")))
    assert reds(find(sound, offset=0, check_values=False)) == [0.145]


@pytest.mark.parametrize("offset", [-0.2, -7272.73])
def test_a_stated_scale_overrules_tags_and_names(tmp_path, offset):
    numbers = np.round((SIX / 10_000 + 0.2) / 2.75e-5).astype(np.uint16)
    path = write(tmp_path / "LC08_20220312.tif", numbers, OLI, scaling=(1e-4, 0))
    assert_is_the_crop(only(path, scale=2.75e-5, offset=offset))
    assert_is_the_crop(only(path, scale=2.75e-5, **advice(refusal(path, "over 0.2", scale=2.75e-5), "offset")))


def test_the_date_by_setting_then_tag_then_name_then_folder(tmp_path):
    def taken(name, tags=None, **settings):
        scene = only(write(tmp_path / "20220101" / name, STORED, BANDS, tags=tags), **settings)
        return scene.day.month, scene.evidence.date

    tags = {"ACQUISITION_DATE": "2022-03-01"}
    assert taken("a.tif") == (1, Basis.FOLDER)
    assert taken("b_20220201.tif") == (2, Basis.NAME)
    assert taken("c_20220201.tif", tags) == (3, Basis.METADATA)
    assert taken("d_20220201.tif", tags, date=date(2022, 4, 1)) == (4, Basis.SETTING)
    assert taken("e_20220201.tif", tags, dates={"e_20220201.tif": date(2022, 5, 1)}) == (5, Basis.SETTING)


@pytest.mark.parametrize(
    "name", ["x_12Mar2022", "12-MAR-2022", "全椒2022年3月12日", "a_2022-3-12", "MOD09.A2022071.h27"]
)
def test_days_that_are_not_in_plain_figures(name):
    assert time_in(name).date() == date(2022, 3, 12)


@pytest.mark.parametrize(
    "name", ["LC08_201011", "S2_2022_10m", "summary_2022", "2022_13", "market2022", "S2_04-05-2022"]
)
def test_what_is_not_a_month(name):
    assert month_in(name) is None


@pytest.mark.parametrize("crs", [None, "EPSG:32651"])
def test_a_stated_crs(tmp_path, crs):
    path = write(tmp_path / "S2_20220312.tif", STORED, BANDS, crs=crs)
    if crs is None:
        refusal(path, r"no CRS.*scenes\.crs")
    scene = only(path, crs="EPSG:32650", bounds=(118, 32, 118.1, 32.1))
    assert scene.grid.crs == "EPSG:32650"
    assert_is_the_crop(scene)
    with pytest.raises(ValueError, match="is not a CRS") as error:
        find(path, crs="zone 50")
    assert only(path, **advice(str(error.value), "crs")).grid == scene.grid


def test_a_band_s_description_overrules_its_file_s_name(tmp_path):
    for number, (band, at) in enumerate((("B2", 0), ("B4", 2), ("B8", 6)), 2):
        write(tmp_path / f"S2_20220312_band{number}.tif", STORED[at], [band])
    assert_is_the_crop(only(tmp_path))


@pytest.mark.parametrize(
    ("name", "pixels", "numbers", "satellite"),
    [
        ("sentinel/a_20220312.tif", SIX, OLI, "landsat-8"),
        ("S2_20220312.tif", SIX[:4], OLI[:4], "landsat-8"),
        ("landsat8/a_20220312.tif", STORED[:6], OLI, "sentinel-2"),
        ("L8_20220312.tif", SIX, TM, "landsat-7"),
        ("L7_20220312.tif", np.concatenate([SIX[:1], SIX]), ["B1", *OLI], "landsat-8"),
    ],
)
def test_the_pixels_must_agree_with_a_sensor_that_is_guessed(tmp_path, name, pixels, numbers, satellite):
    write(tmp_path / name, pixels, numbers)
    refusal(tmp_path, r"bands of .* cannot be.*scenes\.sensor")
    scene = only(tmp_path, sensor=satellite)
    assert (scene.sensor.name, scene.evidence.sensor) == (satellite.rstrip("78").rstrip("-"), Basis.SETTING)
    np.testing.assert_array_equal(whole(scene).band(scene.sensor.band_for("red")), RED)


def test_both_remedies_for_numbers_that_say_nothing(tmp_path):
    path = write(tmp_path / "a_20220312.tif", SIX[:4], OLI[:4])
    message = refusal(path, "different things on different satellites")
    for key in ("sensor", "bands"):
        assert_is_the_crop(only(path, **advice(message, key)))


@pytest.mark.parametrize("order", [("blue", "green", "nir", "red"), ("nir", "red", "green", "blue")])
def test_bands_listed_in_the_wrong_order(tmp_path, order):
    path = write(tmp_path / "GF1_20220312.tif", SIX[:4])
    message = refusal(path, "its spectrum", bands=order)
    assert only(path, bands=order, **advice(message, "check_values")).sensor.name == "other"
    assert_is_the_crop(only(path, bands=("blue", "green", "red", "nir")))


def band_files(pattern, numbers, pixels):
    return {pattern.format(number): band for number, band in zip(numbers, pixels, strict=True)}


THEIA = "SENTINEL2A_20220312-025551-024_L2A_T50SNA_C_V3-0"
ESPA, AUSTRALIA = "LE07_L1TP_121038_20220312_20220401_01_T1", "ga_ls8c_{}_3-2-1_121038_2022-03-12_final_{{}}"
PRODUCTS = {
    "HLS L30": (
        band_files("sentinel/HLS.L30.T50SNA.2022071T025551.v2.0.B0{}", "234567", SIX)
        | {"sentinel/HLS.L30.T50SNA.2022071T025551.v2.0.Fmask": 2 * PATCH},
        "Fmask",
    ),
    "HLS S30, whose tags name a baseline": (
        band_files("HLS.S30.T50SNA.2022071T025551.v2.0.B0{}", "2348", SIX[:4])
        | {"HLS.S30.T50SNA.2022071T025551.v2.0.Fmask": 64 + 8 * PATCH},
        "Fmask",
    ),
    "Theia": (
        band_files(f"{THEIA}/{THEIA}_FRE_B{{}}", "2348", SIX[:4])
        | band_files(f"{THEIA}/{THEIA}_SRE_B{{}}", "2348", SIX[:4] + 300)
        | band_files(f"{THEIA}/MASKS/{THEIA}_{{}}_R1", ("CLM", "EDG", "SAT_B4"), (35 * PATCH, 0 * PATCH, 0 * PATCH)),
        "CLM",
    ),
    "PlanetScope": (
        {
            "PSScene/20220312_025551_31_2416_3B_AnalyticMS_SR_8b_clip": STORED[[0, 0, 1, 1, 1, 2, 3, 6]],
            "PSScene/20220312_025551_31_2416_3B_udm2_clip": np.array([1 - PATCH, *[0 * PATCH] * 4, *[PATCH] * 3]),
        },
        "UDM2",
    ),
    "FORCE": (
        {"X1_Y1/20220312_LEVEL2_SEN2B_BOA": STORED, "X1_Y1/20220312_LEVEL2_SEN2B_QAI": 64 + 4 * PATCH,
         "X1_Y1/20220312_LEVEL2_SEN2B_VZN": STORED[0]},
        "QAI",
    ),
    "Landsat Collection 1": (
        band_files(f"{ESPA}_sr_band{{}}", "123457", SIX)
        | {f"{ESPA}_pixel_qa": np.where(PATCH, 224, 66).astype("u2"), f"{ESPA}_sr_cloud_qa": PATCH},
        "pixel_qa",
    ),
    "Digital Earth Australia": (
        band_files(AUSTRALIA.format("nbart").format("band0{}"), "234567", SIX)
        | {AUSTRALIA.format("oa").format("fmask"): 1 + PATCH},
        "Fmask",
    ),
}  # fmt: skip


@pytest.mark.parametrize("product", PRODUCTS)
def test_a_known_product_gives_its_sensor_scale_and_mask(tmp_path, product):
    files, mask = PRODUCTS[product]
    for name, pixels in files.items():
        write(tmp_path / f"{name}.tif", pixels, tags={"PROCESSING_BASELINE": "04.00"} if "S30" in name else None)
    found = find(tmp_path)
    (scene,) = found.scenes
    assert (scene.day, scene.cloud_source, scene.evidence.sensor) == (date(2022, 3, 12), mask, Basis.PRODUCT)
    assert_is_the_crop(scene)
    np.testing.assert_array_equal(whole(scene).cloudy(), PATCH)
    assert not found.notes


@pytest.mark.parametrize("side", ["sun_azimuth_{}", "MSK_DETFOO_{}", "{}_stdDev", "{}_uncertainty"])
def test_side_files_are_not_bands(tmp_path, side):
    for band, at in (("B02", 0), ("B04", 2), ("B08", 6)):
        write(tmp_path / "S2_20220312" / f"{band}.tif", STORED[at])
        write(tmp_path / "S2_20220312" / f"{side.format(band)}.tif", np.full((24, 30), 104, np.float32))
    assert_is_the_crop(only(tmp_path))


@pytest.mark.parametrize("rival", ["x_20220312_{}_smooth.tif", "copy/x_20220312_{}.tif", "x_20220312_{}.img"])
def test_two_files_for_one_band_are_never_resolved_by_luck(tmp_path, rival):
    for band, at in (("B04", 2), ("B08", 6)):
        write(tmp_path / f"x_20220312_{band}.tif", STORED[at])
        write(tmp_path / rival.format(band), STORED[at] + (400 * (band == "B08")))
    assert len(find(tmp_path, **advice(refusal(tmp_path, "differ"), "exclude")).scenes) == 1
