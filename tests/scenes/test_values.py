"""Every scene is checked against physics and the other dates, and what is merely unusual passes."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from affine import Affine

from features.scenes import offsets, other_dates, physics
from features.scenes.evidence import Basis
from features.scenes.survey import Survey
from tests.scenes.making import BANDS, ORIGIN, advice, fields, find, only, reds, refusal, whole, write, write_safe

STORED = fields().astype(np.int32)
ROLES = ("blue", "green", "red", "nir", "swir1", "swir2")
SIX = STORED[[0, 1, 2, 6, 8, 9]]
LANDSAT_NUMBERS = np.round((SIX / 10_000 + 0.2) / 2.75e-5).astype(np.uint16)
DAYS = ("20180418", "20180627", "20180806")
GROUNDS = {
    "sand": (1900, 2900, 4200, 4600, 4750, 4900, 4950, 5000, 6500, 6100),
    "red desert": (600, 1100, 2700, 3000, 3150, 3300, 3350, 3400, 4700, 4100),
    "salt": (6000, 6600, 7000, 7100, 7100, 7100, 7100, 7050, 2500, 1500),
    "snow": (11_500, 11_200, 11_000, 10_900, 10_500, 10_100, 9900, 9600, 500, 450),
    "clear water": (250, 200, 60, 30, 10, 5, -20, -30, 3, 2),
    "overcorrected water": (-400, -100, -350, -300, -250, -250, -200, -200, 10, 10),
    "muddy water": (900, 1500, 1800, 1600, 900, 900, 700, 500, 5, 4),
    "flooded paddy": (450, 600, 520, 650, 750, 820, 800, 780, 250, 150),
    "dry paddy": (950, 1250, 1500, 1750, 1950, 2100, 2150, 2250, 3000, 2500),
    "burnt stubble": (400, 480, 560, 620, 680, 750, 780, 850, 1700, 1900),
    "rapeseed in flower": (350, 1600, 1550, 2400, 4300, 4900, 5100, 5200, 1700, 800),
}


def ground(name, seed=0):
    brightness = np.random.default_rng(seed).uniform(0.9, 1.1, (24, 30))
    return np.round(np.array(GROUNDS[name])[:, None, None] * brightness).astype(np.int16)


@pytest.mark.parametrize("name", GROUNDS)
@pytest.mark.parametrize(("names", "taken"), [(BANDS, np.s_[:]), (ROLES, [0, 1, 2, 6, 8, 9]), (("red", "nir"), [2, 6])])
def test_unusual_ground_is_not_refused(tmp_path, name, names, taken):
    found = find(write(tmp_path / "a_20180418.tif", ground(name)[taken], names))
    assert reds(found) == [pytest.approx(GROUNDS[name][2] / 10_000, rel=0.02)]


def test_a_field_that_floods_dries_flowers_and_is_snowed_on_is_not_refused(tmp_path):
    for day, name in enumerate(GROUNDS, 10):
        write(tmp_path / f"S2_201804{day}.tif", ground(name, day), BANDS)
    assert len(find(tmp_path).scenes) == len(find(tmp_path, only_bands=("red", "nir")).scenes) == len(GROUNDS)


@pytest.mark.parametrize("bands", [("NDVI",), {"NDVI": "_ndvi.tif"}])
def test_an_index_is_not_reflectance(tmp_path, bands):
    index = np.random.default_rng(0).uniform(-0.6, 0.9, (24, 30)).astype(np.float32)
    for day, rise in zip(DAYS, (0, 0.1, 0), strict=True):
        write(tmp_path / f"{day}_ndvi.tif", index + np.float32(rise))
    np.testing.assert_array_equal(whole(find(tmp_path, bands=bands).scenes[0]).band("NDVI"), index)


@pytest.mark.parametrize(
    ("pixels", "tags", "fault"),
    [
        (LANDSAT_NUMBERS, None, "far above 1"),
        ((SIX * 6.5535).astype("u2"), None, "far above 1"),
        (SIX.astype("u2"), (0.001, 0), "far above 1"),
        (SIX.astype("u2"), (2.75e-5, -0.2), "negative"),
        ((SIX - 1000).astype("i2"), None, "negative"),
        ((SIX / 10_000 - 0.1).astype("f4"), None, "negative"),
        ((SIX / 10_000).astype("f4"), (1e-4, 0), "next to nothing"),
        (SIX.astype("u2"), (1e-5, 0), "next to nothing"),
        ((SIX // 10).astype("u2"), None, "next to nothing"),
        ((SIX / 1e8).astype("f4"), None, "next to nothing"),
        ((LANDSAT_NUMBERS / 1e4).astype("f4"), None, "far above 1"),
    ],
)
@pytest.mark.parametrize("others", [0, 2])
def test_impossible_values_stop_the_run_with_a_remedy_that_works(tmp_path, pixels, tags, fault, others):
    write(tmp_path / "a_20180101.tif", pixels, ROLES, scaling=tags)
    for day in DAYS[:others]:
        write(tmp_path / f"a_{day}.tif", SIX.astype("u2"), ROLES)
    message = refusal(tmp_path, f"a_20180101 cannot be reflectance.*{fault}")
    assert reds(find(tmp_path, **advice(message, "scale", "offset"))) == [pytest.approx(0.045, abs=0.0011)] * (
        1 + others
    )
    if others:
        assert len(find(tmp_path, **advice(message, "exclude")).scenes) == others


def test_one_band_in_other_units(tmp_path):
    pixels = (SIX / 10_000).astype("f4")
    for factor, fault in ((10_000, "far above 1"), (1e-4, "next to nothing")):
        odd = pixels * np.array([1, 1, 1, 1, factor, 1], "f4")[:, None, None]
        refusal(write(tmp_path / "a_20180101.tif", odd, ROLES), fault)


@pytest.mark.parametrize("name", ["sand", "rapeseed in flower"])
def test_landsat_scaled_before_export_can_be_read_only_one_way(tmp_path, name):
    found = find(write(tmp_path / "LC09_20220312.tif", ground(name)[[0, 1, 2, 6]], [f"SR_B{n}" for n in "2345"]))
    assert reds(found) == [pytest.approx(GROUNDS[name][2] / 10_000, rel=0.02)]
    assert found.scenes[0].evidence.scale == Basis.PIXELS
    assert "rule out the stated scale" in found.notes[0].en


@pytest.mark.parametrize("odd", [[0], [1], [1, 2]])
@pytest.mark.parametrize(("name", "names"), [("sand", BANDS), ("dry paddy", ROLES[:4])])
def test_dates_that_keep_an_offset_over_pale_ground(tmp_path, odd, name, names):
    for at, day in enumerate(DAYS):
        pixels = ground(name, at)[np.s_[:] if names is BANDS else [0, 1, 2, 6]] + np.int16(1000 * (at in odd))
        write(tmp_path / f"a_{day}.tif", pixels, names, transform=ORIGIN @ Affine.translation(at, 0))
    message = refusal(tmp_path, r"0\.1 brighter than")
    expected = pytest.approx(GROUNDS[name][2] / 10_000, rel=0.02)
    assert reds(find(tmp_path, **advice(message, "offset"))) == [expected] * 3
    assert reds(find(tmp_path, **advice(message, "exclude"))) == [expected] * (3 - len(odd))
    assert len(find(tmp_path, **advice(message, "check_values")).scenes) == 3


def test_one_date_that_loses_an_offset_which_it_lacks(tmp_path):
    for at, day in enumerate(DAYS):
        write(tmp_path / f"S2_{day}.tif", ground("sand", at) + np.int16(1000 * (at != 1)), BANDS)
    message = refusal(tmp_path, r"S2_20180627 is 0\.1 darker", offset=-1000)
    assert reds(find(tmp_path, **advice(message, "offset"))) == [pytest.approx(0.42, rel=0.02)] * 3


@pytest.mark.parametrize("name", ["S2", "S2_L1C"])
@pytest.mark.parametrize("haze", [0.05, 0.08, 0.1])
def test_an_offset_is_found_through_hazy_air_whether_or_not_the_level_is_named(tmp_path, name, haze):
    scattered = (10_000 * haze * 0.55 ** np.arange(len(BANDS)))[:, None, None]
    for at, day in enumerate(DAYS):
        pixels = np.r_[ground("dry paddy", at) + scattered + 1000 * (at == 1), np.zeros_like(STORED[:1])]
        write(tmp_path / f"{name}_{day}.tif", pixels.astype("u2"), [*BANDS, "QA60"])
    mended = reds(find(tmp_path, **advice(refusal(tmp_path, "20180627 is 0.1 brighter"), "offset")))
    assert mended == [pytest.approx(mended[0], rel=0.03)] * 3


def test_one_remedy_covers_a_date_in_the_same_units_that_passed(tmp_path):
    winter = STORED.astype("f4")
    winter[:2], winter[4:8] = 1_000, 2_200
    for day, pixels in zip(DAYS, (winter, STORED, STORED), strict=True):
        write(tmp_path / f"S2_{day}.tif", (pixels / 100).astype("f4"), BANDS)
    assert reds(find(tmp_path, **advice(refusal(tmp_path, "per cent"), "scale"))) == [pytest.approx(0.045)] * 3


def test_products_are_checked_too(tmp_path):
    for at, day in enumerate(DAYS):
        write_safe(tmp_path, (STORED + 1000 * (at == 1)).astype("u2"), day, "0208")
    assert reds(find(tmp_path, **advice(refusal(tmp_path, "20180627.* brighter"), "offset"))) == [0.045] * 3


@pytest.mark.parametrize("factor", [0.275, 3])
def test_one_date_in_another_scale(tmp_path, factor):
    for at, day in enumerate(DAYS):
        write(tmp_path / f"S2_{day}.tif", (ground("dry paddy", at) * (factor if at == 1 else 1)).astype("u2"), BANDS)
    message = refusal(tmp_path, "S2_20180627 seems to have another scale")
    assert reds(find(tmp_path, scale={"2018-06-27": 1e-4 / factor})) == [pytest.approx(0.15, rel=0.02)] * 3
    assert len(find(tmp_path, **advice(message, "exclude")).scenes) == 2


def test_an_offset_removed_twice_and_clipped(tmp_path):
    write(tmp_path / "S2_20180101.tif", STORED.astype("u2"), BANDS)
    write(tmp_path / "S2_20180201.tif", np.maximum(STORED - 1000, 1).astype("u2"), BANDS)
    assert only(tmp_path, **advice(refusal(tmp_path, "cut off.*Export it again"), "exclude")).id == "S2_20180101"


@pytest.mark.parametrize(("pixels", "names"), [(STORED, BANDS), (SIX, ROLES)])
def test_an_offset_that_every_date_keeps(tmp_path, pixels, names):
    for day in DAYS:
        write(tmp_path / f"a_{day}.tif", (pixels + 1000).astype("u2"), names)
    assert reds(find(tmp_path, **advice(refusal(tmp_path, "seems to hold the offset"), "offset"))) == [0.045] * 3
    assert reds(find(tmp_path, offset=0)) == [0.145] * 3


def test_raw_counts(tmp_path):
    path = write(tmp_path / "GF6_20180418.tif", (SIX * 6).astype("u2"), ROLES)
    found = find(path, **advice(refusal(path, "raw counts"), "spectral_test"))
    assert "taken to hold raw counts" in found.notes[0].en
    assert only(path, scale=1 / 60_000).cloud_source == "spectral test"


@pytest.mark.parametrize(
    ("folder", "day"),
    [("flanders-2018", "2018-08-02"), ("france-herault-2018", "2018-08-06"), ("slovenia-2015-l1c", "2015-08-30")],
)
def test_real_scenes_pass_even_with_their_cloud_unmasked_and_an_added_offset_does_not(data, folder, day):
    year = int(day[:4])
    scenes = find(data / folder, spans=[(date(year, 6, 1), date(year, 9, 30))]).scenes
    surveys = {str(scene.day): Survey(replace(scene, masks=(), haze_limit=None, version=0)) for scene in scenes}
    assert not any(physics.wrong_units(survey) or physics.wrong_bands(survey) for survey in surveys.values())
    assert not other_dates.steps_between(list(surveys.values()), offsets.SENTINEL_STEP)
    surveys[day] = Survey(offsets.with_offset(surveys[day].scene, 1000))
    [([odd], _)] = other_dates.steps_between(list(surveys.values()), offsets.SENTINEL_STEP)
    assert str(odd.day) == day
