"""Hérault's real pixels, delivered in other ways, give the same map through the command line."""

import io
import json
import re
import shutil
import sys

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.features import rasterize
from rasterio.warp import calculate_default_transform, reproject

from pipeline.cli import main
from tests.pipeline.running import QUICK_FLAGS, ROOT, pixels, summary
from tests.scenes.making import LOSSLESS, write
from tests.scenes.server import Catalogue

CRS, CORNER = "EPSG:32631", Affine(10, 0, 523_560, 0, -10, 4_832_780)
DAYS = ("20180418", "20180627")
BANDS = ("B03", "B04", "B08", "B11", "SCL")
SHAPE = (200, 160)
PLACED = {"crs": CRS, "transform": CORNER}
REGION = gpd.GeoSeries([shapely.box(*rasterio.transform.array_bounds(*SHAPE, CORNER))], crs=CRS)


@pytest.fixture(scope="module")
def stored(data):
    """For each day, (bands, rows, columns) of the site's north-west, at 10 m."""

    def band(day, name):
        with rasterio.open(next(data.glob(f"france-herault-2018/eodata/**/*_{day}T*_{name}_?0m.jp2"))) as file:
            return warped(file.read().astype(np.uint16), CRS, CORNER, SHAPE, file.transform)[0]

    return {day: np.array([band(day, name) for name in BANDS]) for day in DAYS}


@pytest.fixture(scope="module")
def parcels(data):
    parcels = gpd.read_file(data / "france-herault-2018/reference_data/france_data_2018.shp").to_crs(CRS)
    inside = parcels.within(REGION[0])
    return parcels[inside].rename(columns={"EC_hcat_n": "label"})[["label", "geometry"]]


@pytest.fixture(scope="module")
def samples(parcels, tmp_path_factory):
    path = tmp_path_factory.mktemp("parcels") / "parcels.gpkg"
    parcels.to_file(path)
    return path


@pytest.fixture(scope="module")
def clean(stored, samples, tmp_path_factory):
    """A folder with `scenes`, which are plain products, and their run in `out`."""
    folder = tmp_path_factory.mktemp("clean")
    for day in DAYS:
        product(folder / "scenes", day, stored[day])
    inputs = ["--imagery", folder / "scenes", "--samples", samples, "--out", folder / "out"]
    with pytest.raises(SystemExit, match="0"):
        main(["run", *map(str, inputs), *QUICK_FLAGS])
    return folder


@pytest.fixture
def run(cli, samples, tmp_path):
    def call(*more, imagery=tmp_path / "scenes", status=0):
        inputs = ["--imagery", imagery, "--samples", samples, "--out", tmp_path / "out"]
        code, printed = cli("run", *inputs, *QUICK_FLAGS, *more)
        assert code == status, printed
        return printed

    return call


def warped(bands, crs, transform, shape, source=CORNER):
    target = np.zeros((len(bands), *shape), bands.dtype)
    return reproject(bands, target, src_crs=CRS, src_transform=source, dst_crs=crs, dst_transform=transform)[0]


def with_offset(bands):
    return np.concatenate([np.where(bands[:-1] > 0, bands[:-1] + 1000, 0), bands[-1:]])


def product(folder, day, bands, baseline="0207", tile="31TEJ", **placed):
    root = folder / f"S2A_MSIL2A_{day}T104021_N{baseline}_R008_T{tile}_{day}T125356.SAFE"
    images = root / "GRANULE" / f"L2A_T{tile}_A014734_{day}T104512" / "IMG_DATA" / "R10m"
    has_offset = baseline >= "0400"
    for name, band in zip(BANDS, with_offset(bands) if has_offset else bands, strict=True):
        write(images / f"T{tile}_{day}T104021_{name}_10m.jp2", band, **PLACED | placed, **LOSSLESS)
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{at}">-1000</BOA_ADD_OFFSET>' for at in range(13 * has_offset))
    stated = f"<PROCESSING_BASELINE>{baseline[:2]}.{baseline[2:]}</PROCESSING_BASELINE>"
    (root / "MTD_MSIL2A.xml").write_text(f"<Product>{stated}{offsets}</Product>")
    return root


def zipped(folder, day, bands):
    root = product(folder / "2018" / day, day, bands)
    shutil.make_archive(root.with_suffix(""), "zip", root.parent, root.name)
    shutil.rmtree(root)


def mixed_baselines(folder, day, bands):
    product(folder, day, bands, "0500" if day == DAYS[0] else "0207")


def delivered_twice(folder, day, bands):
    zipped(folder, day, bands)
    product(folder, day, bands, "0500")


def two_tiles(folder, day, bands):
    product(folder, day, bands[:, :, :90])
    product(folder, day, bands[:, :, 70:], "0500", "31TFJ", transform=CORNER @ Affine.translation(70, 0))


def geotiffs(folder, day, bands):
    write(folder / f"S2_{day}.tif", bands, BANDS, **PLACED)


@pytest.mark.parametrize("deliver", [zipped, mixed_baselines, delivered_twice, two_tiles, geotiffs])
def test_each_delivery_gives_the_identical_map(stored, clean, run, tmp_path, deliver):
    for day in DAYS:
        deliver(tmp_path / "scenes", day, stored[day])
    run()
    assert len(np.unique(pixels(clean / "out/map.tif"))) > 4
    for name in ("map.tif", "clear_days.tif"):
        np.testing.assert_array_equal(pixels(tmp_path / "out" / name), pixels(clean / "out" / name))


@pytest.mark.parametrize("crs", ["EPSG:32630", "EPSG:4326"])
def test_an_eastern_tile_in_another_crs(stored, clean, cli, tmp_path, crs):
    """Its pixels are fine enough to come back unchanged. A small third tile gives the site's own CRS the majority."""
    east = REGION.total_bounds + np.array([700, 0, 0, 0])
    transform, width, height = calculate_default_transform(CRS, crs, 90 * 3, SHAPE[0] * 3, *east)
    for day in DAYS:
        for tile, part in (("31TEJ", np.s_[:, :, :90]), ("31TEK", np.s_[:, :20, :20])):
            product(tmp_path / "scenes", day, stored[day][part], tile=tile)
        moved = warped(stored[day], crs, transform, (height, width))
        product(tmp_path / "scenes", day, moved, tile="30TYP", crs=crs, transform=transform)
    REGION.to_file(tmp_path / "region.gpkg")
    inputs = ["--imagery", tmp_path / "scenes", "--boundary", tmp_path / "region.gpkg", "--out", tmp_path / "out"]
    assert cli("predict", clean / "out", *inputs)[0] == 0
    np.testing.assert_array_equal(pixels(tmp_path / "out/map.tif"), pixels(clean / "out/map.tif"))


@pytest.fixture
def catalogue(data, tmp_path, monkeypatch):
    """A server on loopback, and a way to publish bands on it under a real Earth Search item."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    server = Catalogue()
    real = json.loads((data / "stac-items/earth_search_v1_sentinel-2-c1-l2a_items.json").read_text("utf-8"))
    real = (real["features"] if isinstance(real, dict) else real)[0]

    def publish(day, bands, crs, transform):
        assets = {}
        for key, band in zip(("green", "red", "nir", "swir16", "scl"), with_offset(bands), strict=True):
            path = f"/{day}/{key}.tif"
            server.files[path] = write(tmp_path / "band.tif", band, crs=crs, transform=transform).read_bytes()
            assets[key] = real["assets"][key] | {"href": server.url + path}
        bounds = rasterio.transform.array_bounds(*bands.shape[1:], transform)
        outline = shapely.box(*rasterio.warp.transform_bounds(crs, "EPSG:4326", *bounds))
        place = {"geometry": shapely.geometry.mapping(outline), "bbox": outline.bounds}
        when = {"properties": real["properties"] | {"datetime": f"{day}T10:40:21Z"}}
        server.items.append(real | place | when | {"id": f"S2A_{day}", "assets": assets, "links": []})

    yield server.url + "/v1", publish
    server.stop()


def test_a_catalogue_gives_the_identical_map(stored, clean, catalogue, run, tmp_path):
    address, publish = catalogue
    dates = [f"{day[:4]}-{day[4:6]}-{day[6:]}" for day in DAYS]
    for day, bands in zip(dates, stored.values(), strict=True):
        publish(day, bands, CRS, CORNER)
    REGION.to_file(tmp_path / "region.gpkg")
    run("--boundary", tmp_path / "region.gpkg", "--dates", ",".join(dates), imagery=address)
    np.testing.assert_array_equal(pixels(tmp_path / "out/map.tif"), pixels(clean / "out/map.tif"))


def test_quanjiao_on_a_catalogue_covers_the_bounding_box_and_says_so(county, catalogue, cli, tmp_path):
    """The simulated county, with its pixels coarsened so that the box is quick to map."""
    address, publish = catalogue
    for path in sorted((county / "scenes").iterdir()):
        with rasterio.open(path) as scene:
            bands = scene.read([2, 3, 7, 9, 11])[:, 4::8, 4::8]
            bands[-1] = np.where(bands[-1], 9, 4)
            day = f"2022-{path.stem[-4:-2]}-{path.stem[-2:]}"
            publish(day, bands, scene.crs, scene.transform @ Affine.scale(8))
    inputs = ["--imagery", address, "--samples", county / "samples.csv", "--out", tmp_path / "out"]
    code, printed = cli("run", ROOT / "scripts/quanjiao.toml", *inputs)
    assert code == 0, printed
    assert "are not the county's" in printed
    assert list(summary(tmp_path / "out")["classes"]) == ["wheat", "rapeseed", "other"]
    # 0.6° by 0.4° at 32° N.
    assert summary(tmp_path / "out")["region_ha"] == pytest.approx(56.68 * 44.35 * 100, rel=0.002)


def test_one_undated_image_with_bands_named_in_the_config(stored, clean, run, cli, tmp_path):
    for name in ("scenes/ortho.tif", "later/GF1_WFV2_20190420.tiff"):
        write(tmp_path / name, stored[DAYS[0]][:3], **PLACED)
    assert "scenes.bands" in run(status=2)
    named = ("--set", "scenes.bands=green,red,nir")
    assert "has no date" in run(*named, "--dates", "2018-04-18,2018-06-27", status=2)
    run(*named)
    assert cli("predict", tmp_path / "out", "--imagery", tmp_path / "later", *named, "--out", tmp_path / "next")[0] == 0
    np.testing.assert_array_equal(pixels(tmp_path / "next/map.tif"), pixels(tmp_path / "out/map.tif"))


@pytest.mark.parametrize(("gain", "haze"), [(6.5535, 0), (0.7, 1500)], ids=["16-bit stretch", "12-bit counts"])
def test_values_in_other_units_are_not_silently_taken_for_cloud(stored, run, tmp_path, gain, haze):
    bands = np.clip(stored[DAYS[0]][:3] * gain + haze, 0, 65_000).astype(np.uint16)
    write(tmp_path / "scenes/GF6_20180418.tif", bands, ("blue", "red", "nir"), **PLACED)
    assert "scenes.spectral_test = false" in run(status=2)
    run("--set", "scenes.spectral_test=false")
    assert (pixels(tmp_path / "out/map.tif") > 0).mean() > 0.97


def test_names_that_the_terminal_cannot_show_are_escaped(parcels, clean, tmp_path, monkeypatch):
    parcels.assign(label="作物" + parcels["label"]).to_file(tmp_path / "chinese.gpkg")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit, match="0"):
        main(["check", "--imagery", str(clean / "scenes"), "--samples", str(tmp_path / "chinese.gpkg")])
    assert rb"\u4f5c\u7269" in printed.getvalue()


def test_a_raster_mask_equals_a_vector_one_and_neither_may_empty_the_map(clean, run, tmp_path):
    cover = np.full(SHAPE, 10, np.uint8)
    cover[:, :100] = 40
    expected = pixels(clean / "out/map.tif") * (cover == 40)
    raster = write(tmp_path / "cover.tif", cover, **PLACED)
    west = shapely.box(*rasterio.transform.array_bounds(SHAPE[0], 100, CORNER))
    gpd.GeoSeries([west], crs=CRS).to_crs(4326).to_file(tmp_path / "west.geojson")
    for mask in ([raster, "--set", "map.mask_values=40"], [tmp_path / "west.geojson"]):
        run("--mask", *mask, imagery=clean / "scenes")
        np.testing.assert_array_equal(pixels(tmp_path / "out/map.tif"), expected)
    elsewhere = write(tmp_path / "elsewhere.tif", np.ones_like(cover))
    for mask in ([raster, "--set", "map.mask_values=41"], [elsewhere]):
        assert "the map would be empty" in run("--mask", *mask, imagery=clean / "scenes", status=2)


@pytest.mark.parametrize(
    ("cloudy_days", "note"),
    [
        (DAYS, "Every sample of {} is under cloud"),
        (DAYS[:1], "No sample of {} was clear on more than 1 of the usual 2"),
    ],
)
def test_a_class_under_cloud_is_named(stored, parcels, run, tmp_path, cloudy_days, note):
    name = "winter_durum_hard_wheat"
    cloud = rasterize(parcels[parcels["label"] == name].buffer(20), SHAPE, transform=CORNER) > 0
    for day in DAYS:
        overcast = np.array([6000, 6000, 6000, 6000, 9], np.uint16)[:, None, None]
        geotiffs(tmp_path / "scenes", day, np.where(cloud & (day in cloudy_days), overcast, stored[day]))
    assert note.format(name) in run()


def test_a_class_outside_the_region_is_named(parcels, clean, run, tmp_path):
    away = parcels.geometry.where(parcels["label"] != "winter_durum_hard_wheat", parcels.translate(9000))
    parcels.set_geometry(away).to_file(tmp_path / "moved.gpkg")
    printed = run("--samples", tmp_path / "moved.gpkg", imagery=clean / "scenes")
    assert "No sample of winter_durum_hard_wheat can be used" in printed


def test_check_lists_how_each_scene_is_read_and_why(stored, cli, tmp_path):
    product(tmp_path, DAYS[0], stored[DAYS[0]], "0500")
    write(tmp_path / DAYS[1] / "export.tif", (stored[DAYS[1]] / 10_000).astype("f4"), BANDS, **PLACED)
    code, printed = cli("check", "--imagery", tmp_path)
    assert code == 0, printed
    rows = [" ".join(line.split()[1:]) for line in printed.splitlines() if "sentinel-2" in line]
    assert rows == [
        "sentinel-2 (metadata) 2018-04-18 (metadata) 0.0001 (metadata) -1000 (metadata) SCL (product name)",
        "sentinel-2 (metadata) 2018-06-27 (folder) 1 (pixels) 0 (assumed) SCL (metadata)",
    ]


def test_a_stack_with_no_names_takes_the_dates_of_the_run(stored, cli, tmp_path):
    path = write(tmp_path / "stack.tif", np.concatenate(list(stored.values())), **PLACED)
    for dates in (["--dates", "2018-04-18,2018-06-27"], ["--set", "scenes.dates=2018-04-18,2018-06-27"]):
        code, printed = cli("check", "--imagery", path, "--set", f"scenes.bands={','.join(BANDS)}", *dates)
        assert code == 0 and "features from 2018-04-18, 2018-06-27" in printed, printed


@pytest.mark.parametrize(
    "days", [("20180418", "20180627", "20190418", "20190627"), ("20171020", "20180418", "20181101")]
)
def test_scenes_of_two_seasons_ask_which(stored, cli, tmp_path, days):
    for day in days:
        geotiffs(tmp_path, day, stored[DAYS[0]][:, :40, :40])
    code, printed = cli("check", "--imagery", tmp_path)
    assert code == 2 and "more than one season" in printed
    for season in re.findall(r"--season\s+([\d/-]+)", printed):
        code, chosen = cli("check", "--imagery", tmp_path, "--season", season)
        assert code == 0 and days[0] not in chosen, chosen


@pytest.mark.parametrize(
    ("metres", "told"), [(20_000, None), (500_000, "times as large"), (2_000_000, "pixels in the region")]
)
def test_a_huge_boundary_is_not_taken_for_cloud(stored, cli, tmp_path, metres, told):
    geotiffs(tmp_path / "scenes", DAYS[0], stored[DAYS[0]][:, 40:50, 40:50])
    REGION.buffer(metres).to_file(tmp_path / "huge.gpkg")
    code, printed = cli("check", "--imagery", tmp_path / "scenes", "--boundary", tmp_path / "huge.gpkg")
    assert (code, "cloudy" in printed) == (2 if told else 0, False)
    assert (told or "Nothing is wrong") in printed
    assert cli("check", "--imagery", tmp_path / "scenes")[0] == 0
