"""Periods, tiles and files of several dates, as other tools export them."""

import shutil
from datetime import date

import numpy as np
import pytest
from affine import Affine
from scipy.io import netcdf_file

from tests.scenes.making import ORIGIN, advice, fields, find, only, reds, reflectance, refusal, whole, write

BANDS = ("B2", "B4", "B8")
DAYS = (date(2022, 3, 12), date(2022, 4, 21))
DATED = [fields(seed=seed, bands=BANDS) + np.uint16(250 * seed) for seed in (0, 1)]
BY_DATE = np.concatenate(DATED)


def assert_two_dates(found, days=DAYS):
    assert [scene.day for scene in found.scenes] == list(days)
    for scene, stored in zip(found.scenes, DATED, strict=True):
        for role, band in zip(("blue", "red", "nir"), stored, strict=True):
            np.testing.assert_allclose(whole(scene).band(scene.sensor.band_for(role)), reflectance(band), rtol=1e-6)


@pytest.mark.parametrize(
    "names",
    [("S2_2022-03", "S2_2022-04"), ("202203_S2", "202204_S2"), ("March_2022", "April_2022"), ("2022年3月", "2022年4月"),
     ("2022/03/S2", "2022/04/S2"), ("export_20250101/2022_Mar", "export_20250101/2022_Apr")],
)  # fmt: skip
def test_monthly_composites_are_periods(tmp_path, names):
    for name, stored in zip(names, DATED, strict=True):
        write(tmp_path / f"{name}.tif", stored, BANDS)
    assert_two_dates(find(tmp_path), (date(2022, 3, 15), date(2022, 4, 15)))


@pytest.mark.parametrize("overlap", [0, 2, 12])
def test_numbered_tiles_are_one_period(tmp_path, overlap):
    pixels = fields((24, 60), bands=BANDS)
    write(tmp_path / "sheet_a.tif", pixels[:, :, :30], BANDS)
    write(tmp_path / "sheet_b.tif", pixels[:, :, 30 - overlap :], BANDS, ORIGIN @ Affine.translation(30 - overlap, 0))
    if overlap < 3:
        for letter, number in (("a", "01"), ("b", "02")):
            (tmp_path / f"sheet_{letter}.tif").rename(tmp_path / f"sheet_2022_{number}.tif")
    assert [scene.dated for scene in find(tmp_path).scenes] == [False, False]


@pytest.mark.parametrize("folder", ["", "export_20250101"])
@pytest.mark.parametrize("shift", [0, 9])
def test_images_that_overlap_and_have_no_date_stop_the_run(tmp_path, folder, shift):
    write(tmp_path / folder / "early.tif", DATED[0], BANDS)
    holed = DATED[1].copy()
    holed[:, :5] = 0
    write(tmp_path / folder / "late.tif", holed, BANDS, ORIGIN @ Affine.translation(shift, 0))
    message = refusal(tmp_path, "cover the same ground with different values")
    assert [scene.day for scene in find(tmp_path, **advice(message, "dates")).scenes] == list(DAYS)
    assert len(find(tmp_path, **advice(message, "exclude")).scenes) == 1


def test_sheets_that_overlap_widely_and_differ_are_tiles_once_given_one_day(tmp_path):
    for at, stored in enumerate(DATED):
        write(tmp_path / f"sheet{at}.tif", stored, BANDS, ORIGIN @ Affine.translation(20 * at, 0))
    refusal(tmp_path, "Tiles of one image take the same day")
    assert [scene.day for scene in find(tmp_path, dates={"*": DAYS[0]}).scenes] == [DAYS[0]] * 2


def test_layers_made_from_bands_are_not_dates(tmp_path):
    names = [*BANDS, "B8_contrast", "ratio_B8_B4", "B2_norm"]
    assert reds(find(write(tmp_path / "S2_20220312.tif", BY_DATE, names))) == [0.045]


@pytest.mark.parametrize(
    "form",
    ["{day:%Y%m%d}T025551_{day:%Y%m%d}T030000_T50SNA_{band}", "{band}_{day}", "{at}_{day:%Y%m%d}_{band}_median",
     "{band} ({day})", "{band}_mst_{day:%d%b%Y}"],
)  # fmt: skip
def test_bands_that_name_their_dates(tmp_path, form):
    names = [form.format(at=at, day=day, band=band) for at, day in enumerate(DAYS) for band in BANDS]
    assert_two_dates(find(write(tmp_path / "stack_20250101.tif", BY_DATE, names)))
    by_band = [0, 3, 1, 4, 2, 5]
    assert_two_dates(find(write(tmp_path / "by_band.tif", BY_DATE[by_band], [names[at] for at in by_band])))


def test_a_landsat_stack_with_its_masks_and_thermal_bands(tmp_path):
    ends = ("SR_B2", "SR_B4", "SR_B5", "ST_B10", "QA_PIXEL")
    names = [f"LC08_121038_{day:%Y%m%d}_{end}" for day in DAYS for end in ends]
    extra = [np.full((2, 24, 30), bits, np.uint16) for bits in (21824, 22280)]
    numbers = [np.round((stored / 10_000 + 0.2) / 2.75e-5).astype(np.uint16) for stored in DATED]
    found = find(write(tmp_path / "stack.tif", np.concatenate([numbers[0], extra[0], numbers[1], extra[1]]), names))
    assert reds(found) == [0.045, 0.07]
    assert [whole(scene).cloudy().mean() for scene in found.scenes] == [0, 1]


@pytest.mark.parametrize("reducers", [["median"], ["p50"], ["max", "mean"], ["stdDev", "median"]])
def test_a_reducer_s_suffix(tmp_path, reducers):
    names = [f"{band}_{reducer}" for reducer in reducers for band in BANDS]
    scene = only(write(tmp_path / "S2_20220312.tif", BY_DATE[: len(names)], names))
    np.testing.assert_array_equal(whole(scene).band("B4"), reflectance(DATED[len(reducers) - 1][1]))


@pytest.mark.parametrize(
    ("names", "settings"),
    [([*BANDS, "B2_1", "B4_1", "B8_1"], {}), ([f"{at}_{band}" for at in (0, 1) for band in BANDS], {}), (BANDS * 2, {}),
     (None, {"bands": ("blue", "red", "nir")}), ([f"Band {at}" for at in range(1, 7)], {"bands": BANDS}),
     (None, {"bands": BANDS * 2})],
)  # fmt: skip
def test_a_stack_with_no_dates_is_given_them(tmp_path, names, settings):
    path = write(tmp_path / "stack.tif", BY_DATE, names)
    assert_two_dates(find(path, **settings, **advice(refusal(path, "holds 2 dates", **settings), "dates")))
    assert_two_dates(find(path, asked=DAYS, **settings))
    refusal(path, r"holds 2 dates.*lists 3", dates=(*DAYS, DAYS[0]), **settings)


def test_a_stack_in_the_order_of_bands(tmp_path):
    path = write(tmp_path / "stack.tif", BY_DATE[[0, 3, 1, 4, 2, 5]])
    assert_two_dates(find(path, bands=("B2", "B2", "B4", "B4", "B8", "B8"), dates=DAYS))
    assert_two_dates(find(path, bands=tuple(f"{band}_{day}" for band in BANDS for day in DAYS)))


def test_a_file_of_dates_for_each_band(tmp_path):
    for at, band in enumerate(BANDS):
        write(tmp_path / f"S2_{band}.tif", BY_DATE[at::3], map(str, DAYS))
    assert_two_dates(find(tmp_path))


def test_earth_engine_s_real_export_of_twelve_months(data):
    found = find(data / "earth-engine-output/export")
    optical = found.optical
    assert (len(optical), len(found.scenes)) == (12, 24)
    assert [scene.day for scene in optical[:2]] == [date(2019, 2, 6), date(2019, 3, 8)]
    assert whole(optical[0]).band("B4")[3, 3] == pytest.approx(0.1794)
    assert any("equal steps" in note.en for note in found.notes)


def write_cube(path, variables, axes, attributes, unit=("days since 2022-03-12", (0, 40))):
    places = {"y": ORIGIN.f - 10 * (np.arange(24) + 0.5), "x": ORIGIN.c + 10 * (np.arange(30) + 0.5),
              "lat": 32 + 1e-4 * np.arange(24)[::-1], "lon": 118 + 1e-4 * np.arange(30), "time": unit[1],
              "band": range(3)}  # fmt: skip
    units = {"y": "m", "x": "m", "lat": "degrees_north", "lon": "degrees_east", "time": unit[0], "band": "1"}
    with netcdf_file(path, "w") as cube:
        for name in axes:
            cube.createDimension(name, len(places[name]))
            axis = cube.createVariable(name, "d", (name,))
            axis[:], axis.units = places[name], units[name]
            if name in "xy":
                axis.standard_name = f"projection_{name}_coordinate"
        for name, values in variables.items():
            variable = cube.createVariable(name, "h", axes)
            variable[:] = values
            for key, value in attributes.items():
                setattr(variable, key, value)
    return path


@pytest.mark.parametrize(
    ("names", "axes", "attributes", "unit"),
    [
        (("B02", "B04", "B08"), ("y", "x"), {"crs": "EPSG:32650"}, ("hours since 2022-03-11 23:00:00", (4, 964))),
        (("blue", "red", "nir"), ("lat", "lon"), {}, ("seconds since 1970-01-01", (1647054000, 1650510000))),
        (BANDS, ("lat", "lon"), {"scale_factor": 1e-4, "add_offset": -0.1}, ("days since 2022-3-12", (0, 40))),
    ],
)
def test_a_netcdf_cube_in_a_folder(tmp_path, names, axes, attributes, unit):
    added = 1000 * ("add_offset" in attributes)
    variables = {name: BY_DATE[at::3] + added for at, name in enumerate(names)} | {"AOT": BY_DATE[::3]}
    write_cube(tmp_path / "cube.nc", variables, ("time", *axes), attributes, unit)
    assert_two_dates(find(tmp_path))


def test_a_cube_of_one_variable_with_no_crs(tmp_path):
    path = write_cube(tmp_path / "cube.nc", {"data": np.array(DATED)}, ("time", "band", "y", "x"), {})
    refusal(path, r"variables \(data\).*scenes\.bands")
    refusal(path, r"scenes\.crs", bands=BANDS)
    assert_two_dates(find(path, bands=BANDS, crs="EPSG:32650"))
    refusal(shutil.make_archive(tmp_path / "packed", "zip", tmp_path, path.name), "Unpack it")


@pytest.mark.parametrize("name", ["S2_2022.03.12", "S2_20220312.bip", "S2_20220312"])
def test_envi_under_any_name(tmp_path, name):
    path = write(tmp_path / "scenes" / name, DATED[0], BANDS, driver="ENVI", suffix="ADD")
    archive = shutil.make_archive(tmp_path / "packed", "zip", path.parent)
    for imagery in (path.parent, path, f"{path}.hdr", archive):
        assert (only(imagery).day, reds(find(imagery))) == (DAYS[0], [0.045])


@pytest.mark.parametrize("second", [None, "dataMask", "alpha"])
def test_a_band_file_with_a_mask_band(tmp_path, second):
    valid = np.indices((24, 30))[0] >= 5
    for band, stored in zip(BANDS, DATED[0], strict=True):
        pixels = np.array([stored, valid * (65_535 if second == "alpha" else 1)], np.uint16)
        options = {"alpha": "YES"} if second == "alpha" else {"names": second and (band, second)}
        write(tmp_path / f"2022-03-12_Sentinel-2_L2A_{band}_(Raw).tiff", pixels, **options)
    scene = only(tmp_path)
    assert scene.sensor.bands == BANDS
    np.testing.assert_array_equal(whole(scene).band("B4"), np.where(valid, reflectance(DATED[0][1]), np.nan))


@pytest.mark.parametrize("pattern", ["S2_20220501.tif", "s2_20220501", "*0501*", "late"])
def test_a_damaged_file_can_be_excluded(tmp_path, pattern):
    write(tmp_path / "S2_20220312.tif", DATED[0], BANDS)
    write(tmp_path / "late" / "S2_20220501.tif", DATED[1], BANDS).write_bytes(b"II*\0")
    refusal(tmp_path, r"cannot be read.*scenes\.exclude")
    assert only(tmp_path, exclude=(pattern,)).day == DAYS[0]


def test_a_day_can_be_excluded_and_a_slip_is_pointed_out(tmp_path):
    path = write(tmp_path / "stack.tif", BY_DATE, [f"{band}_{day}" for day in DAYS for band in BANDS])
    assert only(path, exclude=("2022-03-12",)).day == only(path, exclude=("stack#1",)).day == DAYS[1]
    assert any("names none" in note.en for note in find(path, exclude=("2022-03-13",)).notes)
