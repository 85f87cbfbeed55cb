"""Sentinel-2 and Landsat as their providers ship them."""

import math
import re
import shutil
import tarfile
import zipfile
from datetime import date

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine

from features.errors import InputError
from features.scenes import archives
from features.scenes.reader import SceneReader
from features.sensors import LANDSAT, SENTINEL_2
from tests.scenes.making import BANDS, LOSSLESS, ORIGIN, fields, find, only, reflectance, whole, write, write_safe

RED = reflectance(fields()[BANDS.index("B4")])


def product(data, baseline):
    return next((data / "safe-products").glob(f"*_N{baseline}_*"))


def zipped(root):
    archive = shutil.make_archive(root.with_suffix(""), "zip", root.parent, root.name)
    shutil.rmtree(root)
    return root.parent / archive


def test_herault_is_found_in_nested_folders(data):
    scenes = find(data / "france-herault-2018").scenes
    assert [scene.day for scene in scenes[:3]] == [date(2018, 1, 23), date(2018, 1, 28), date(2018, 2, 12)]
    assert len(scenes) == 10
    assert {(scene.sensor, scene.level, scene.cloud_source) for scene in scenes} == {(SENTINEL_2, "L2A", "SCL")}
    assert np.isnan(whole(scenes[2]).band("B4")).all()


def test_the_empty_edge_of_lossy_files_is_not_reflectance(data):
    reader = whole(only(data / "france-herault-2018", spans=[(date(2018, 6, 27),) * 2]))
    nir = reader.band("B8")
    assert (nir < 0.005).sum() > 500
    assert (nir[~reader.cloudy()] < 0.005).sum() < 0.2 * (nir < 0.005).sum()
    assert reader.cloudy()[4:-4, 4:-4].mean() < 0.01


@pytest.mark.parametrize(("baseline", "offset", "file"), [("0214", 0, "*B04_10m.jp2"), ("0400", -1000, "*B04_60m.jp2")])
def test_real_level_2a(data, baseline, offset, file):
    scene = only(product(data, baseline))
    with rasterio.open(next(product(data, baseline).rglob(file))) as source:
        stored = source.read(1, window=((0, 100), (0, 100)) if not offset else ((900, 1000), (900, 1000)))
    window = scene.grid[900:1000, 900:1000] if offset else scene.grid
    expected = np.where(stored > 0, reflectance(stored.astype(int) + offset), np.nan)
    assert np.isfinite(expected).any()
    np.testing.assert_array_equal(SceneReader(scene, window).band("B4"), expected)


def test_real_zipped_level_1c_without_cloud(data):
    scene = only(product(data, "0206"))
    assert (scene.level, scene.cloud_source, scene.day, scene.sensor) == ("L1C", "GML", date(2018, 6, 29), SENTINEL_2)
    assert 0.02 < np.nanmedian(whole(scene).band("B4")) < 0.1
    assert not whole(scene).cloudy().any()


def test_real_cloud_outlines_agree_with_ogr(data, tmp_path):
    with zipfile.ZipFile(product(data, "0301")) as archive:
        outlines = archive.extract(next(name for name in archive.namelist() if "MSK_CLOUDS" in name), tmp_path)
    polygons = pyogrio.read_dataframe(outlines, DOWNLOAD_SCHEMA="NO").geometry
    origin = Affine(60, 0, 510_000, 0, -60, 8_885_000)
    root = write_safe(tmp_path, fields(), baseline="0301", level="1C")
    for image in root.rglob("*.jp2"):
        write(image, fields((300, 300))[0], transform=origin, crs="EPSG:32748", **LOSSLESS)
    shutil.copy(outlines, image.parent.parent / "MSK_CLOUDS_B00.gml")
    scene = only(root)
    rows, cols = np.indices((300, 300))
    x, y = origin @ (cols + 0.5, rows + 0.5)
    expected = np.any([shapely.contains_xy(polygon, x, y) for polygon in polygons], axis=0)
    assert 0.05 < expected.mean() < 0.95
    np.testing.assert_array_equal(whole(scene).cloudy(), expected)
    np.testing.assert_array_equal(whole(scene).cloudy_at(rows[::9, ::9], cols[::9, ::9]), expected[::9, ::9])
    np.testing.assert_array_equal(SceneReader(scene, scene.grid.zoom_out(0.5)).cloudy()[::2, ::2], expected)


def test_real_level_1c_metadata_and_classification_mask(data, tmp_path):
    metadata = (data / "safe-products/l1c-with-offset-metadata-only/MTD_MSIL1C.xml").read_text("utf-8")
    root = write_safe(tmp_path, fields(), level="1C", metadata=metadata)
    mask = next(product(data, "0400").rglob("MSK_CLASSI_B00.jp2"))
    shutil.copy(mask, next(root.glob("GRANULE/*")))
    scene = only(root)
    assert (scene.day, scene.cloud_source) == (date(2024, 10, 31), "MSK_CLASSI")
    np.testing.assert_array_equal(whole(scene).band("B4"), RED)
    with rasterio.open(mask) as file:
        opaque, cirrus, snow = file.read(window=((768, 1024), (768, 1024)))
        window = type(scene.grid)(file.shape, file.transform, "EPSG:32629")[768:1024, 768:1024]
    assert opaque.any()
    np.testing.assert_array_equal(SceneReader(scene, window).cloudy(), (opaque | cirrus | snow) > 0)


def test_a_product_without_images_is_passed_over_with_its_reason(data):
    with pytest.raises(InputError, match="holds no band images"):
        find(product(data, "0509"))


@pytest.mark.parametrize("level", ["1C", "2A"])
def test_old_and_new_baselines_agree_zipped_or_not(tmp_path, level):
    write_safe(tmp_path / "a", fields(), "20210312", "0300", level)
    zipped(write_safe(tmp_path / "b c" / "全椒", fields(), "20220312", "0400", level))
    write_safe(tmp_path, fields(), "20190312", "0500", level)
    next(write_safe(tmp_path, fields(), "20230312", "0509", level).glob("MTD*")).unlink()
    scenes = find(tmp_path).scenes
    assert [scene.day.year for scene in scenes] == [2019, 2021, 2022, 2023]
    for scene in scenes:
        np.testing.assert_array_equal(whole(scene).band("B4"), RED)


def test_an_offset_that_was_removed_from_a_product_s_files_is_caught(tmp_path):
    root = write_safe(tmp_path, fields(), baseline="0300")
    listed = "".join(f'<BOA_ADD_OFFSET band_id="{at}">-1000</BOA_ADD_OFFSET>' for at in range(13))
    (root / "MTD_MSIL2A.xml").write_text(f"<Product>{listed}</Product>")
    with pytest.raises(InputError, match="removed twice"):
        find(root)
    np.testing.assert_array_equal(whole(only(root, offset=0)).band("B4"), RED)


def test_one_acquisition_delivered_several_times_counts_once(tmp_path):
    write_safe(tmp_path / "old", fields(), baseline="0400")
    write_safe(tmp_path / "top", fields(), baseline="0510", level="1C")
    zipped(write_safe(tmp_path / "zip", fields(), baseline="0500"))
    write_safe(tmp_path, fields(), baseline="0500")
    found = find(tmp_path)
    assert ["MSIL2A" in scene.id and "N0500" in scene.id for scene in found.scenes] == [True]
    assert ["same acquisition" in reason.en for _, reason in found.skipped] == [True] * 3


@pytest.mark.parametrize("second", [{"strip": "030400"}, {"baseline": "0500"}])
def test_both_halves_of_a_tile_on_a_datastrip_seam_are_kept(tmp_path, second):
    north = np.arange(24)[:, None] < 12
    write_safe(tmp_path, fields() * north)
    write_safe(tmp_path, fields() * ~north, **second)
    assert len(find(tmp_path).scenes) == 2


def test_levels_are_not_mixed(tmp_path):
    write_safe(tmp_path, fields(), "20220225", level="1C")
    write_safe(tmp_path, fields(), "20220312")
    with pytest.raises(InputError, match=r"mixes processing levels.*L1C.*L2A.*scenes\.level"):
        find(tmp_path)
    assert only(tmp_path, level="l1c").day == date(2022, 2, 25)


def test_a_missing_band_is_named(tmp_path):
    write_safe(tmp_path, fields(), "20220225")
    next(write_safe(tmp_path, fields(), "20220312").rglob("*B11*")).unlink()
    with pytest.raises(InputError, match=r"20220312.* lacks B11"):
        find(tmp_path)
    assert only(tmp_path, exclude=("2022-03-12",)).day == date(2022, 2, 25)
    with pytest.raises(InputError, match=r"lacks swir1, which scenes\.only_bands names"):
        find(tmp_path, only_bands=("nir", "B04", "swir1"))
    assert {scene.sensor.bands for scene in find(tmp_path, only_bands=("nir", "B04")).scenes} == {("B4", "B8")}


def test_damaged_archives_and_metadata_are_named(tmp_path):
    archive = zipped(write_safe(tmp_path / "a", fields()))
    archive.write_bytes(archive.read_bytes()[:-200])
    with pytest.raises(InputError, match=rf"{archive.name} cannot be read"):
        find(tmp_path / "a")
    with pytest.raises(InputError, match=r"MTD_MSIL2A\.xml is damaged"):
        find(write_safe(tmp_path / "b", fields(), metadata="<Product><PROC"))


def test_a_damaged_download_of_another_date_is_no_obstacle(tmp_path):
    write_safe(tmp_path, fields(), "20220225")
    zipped(write_safe(tmp_path, fields(), "20220312")).write_bytes(b"PK")
    assert only(tmp_path, spans=[(date(2022, 2, 25),) * 2]).day == date(2022, 2, 25)


@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_BYTES", "MAX_ARCHIVE_MEMBERS"])
def test_an_archive_past_the_limits_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(archives, limit, 3)
    with pytest.raises(InputError, match="the limit is 3"):
        find(zipped(write_safe(tmp_path, fields())))


@pytest.mark.parametrize("form", ["folder", "txt", "xml", "json", "tar", "tar.gz"])
def test_real_landsat_level_2(data, tmp_path, form):
    source = data / "landsat8-c2l2-product"
    imagery = source if form == "folder" else next(source.glob(f"*MTL.{form}"), tmp_path)
    if form.startswith("tar"):
        options = {"mode": "w:gz", "compresslevel": 1} if form == "tar.gz" else {"mode": "w"}
        with tarfile.open(tmp_path / f"scene.{form}", **options) as archive:
            archive.add(source, ".")
    scene = only(imagery)
    assert (scene.sensor, scene.level, scene.day, scene.cloud_source) == (LANDSAT, "L2", date(2019, 12, 1), "QA_PIXEL")
    with rasterio.open(next(source.glob("*SR_B5.TIF"))) as nir, rasterio.open(next(source.glob("*PIXEL.TIF"))) as qa:
        stored, bits = nir.read(1), qa.read(1)
    expected = np.where(stored > 0, (stored * 2.75e-5 - 0.2).astype(np.float32), np.nan)
    np.testing.assert_array_equal(whole(scene).band("nir"), expected)
    cloudy = whole(scene).cloudy()
    # The USGS's codes for clear land, and for high-confidence cloud and shadow.
    assert not cloudy[bits == 21824].any()
    assert cloudy[np.isin(bits, (22280, 23888))].all()
    assert len(list(tmp_path.iterdir())) <= 1


def write_landsat(folder, name, facts, endings, value=100):
    for number, ending in enumerate(endings):
        write(folder / f"{name}_{ending}.TIF", np.full((8, 8), value + number), transform=ORIGIN, dtype="uint16")
    (folder / f"{name}_MTL.txt").write_text("\n".join(f"  {key} = {text}" for key, text in facts.items()) + "\nEND\0\0")


@pytest.mark.parametrize(("craft", "red"), [(5, 3), (7, 3), (8, 4), (9, 4)])
def test_landsat_level_1_is_corrected_for_the_sun(tmp_path, craft, red):
    facts = {"SPACECRAFT_ID": f'"LANDSAT_{craft}"', "DATE_ACQUIRED": "2011-04-02", "SUN_ELEVATION": 30}
    for number in range(1, 8):
        facts |= {f"REFLECTANCE_MULT_BAND_{number}": 2e-5, f"REFLECTANCE_ADD_BAND_{number}": -0.1}
    endings = [*(f"B{number}" for number in range(1, 12)), "QA_PIXEL"]
    write_landsat(tmp_path, f"LC0{craft}_L1TP_121038_20110402_20200823_02_T1", facts, endings, 10_001)
    scene = only(tmp_path)
    assert (scene.sensor, scene.level, scene.cloud_source) == (LANDSAT, "L1", "QA_PIXEL")
    assert whole(scene).band("red")[0, 0] == pytest.approx(2 * ((10_000 + red) * 2e-5 - 0.1), rel=1e-6)


@pytest.mark.parametrize("style", ["factors", "ranges"])
def test_old_landsat_with_only_radiance(tmp_path, style):
    """Chander et al. (2009) give band 3 of Landsat 5 as 1.043976 × DN − 2.21, and 4 July as 1.01670 AU."""
    facts = {"SPACECRAFT_ID": '"Landsat5"', "SUN_ELEVATION": 60}
    for number in "1234567":
        if style == "factors":
            facts |= {"DATE_ACQUIRED": "1995-07-04", f"RADIANCE_MULT_BAND_{number}": 1.043976}
            facts |= {f"RADIANCE_ADD_BAND_{number}": -2.21}
        else:
            facts |= {"ACQUISITION_DATE": "1995-07-04", f"LMAX_BAND{number}": 264, f"LMIN_BAND{number}": -1.17}
            facts |= {f"QCALMAX_BAND{number}": 255, f"QCALMIN_BAND{number}": 1}
    endings = [f"B{number}{'0' * (style == 'ranges')}" for number in "1234567"]
    write_landsat(tmp_path, "L5121038_03819950704", facts, endings, 40)
    scene = only(tmp_path)
    assert (scene.sensor, scene.day, scene.cloud_source) == (LANDSAT, date(1995, 7, 4), "spectral test")
    expected = math.pi * (1.043976 * 42 - 2.21) * 1.0167**2 / (1536 * math.sin(math.radians(60)))
    assert whole(scene).band("red")[0, 0] == pytest.approx(expected, rel=3e-4)

    metadata = next(tmp_path.glob("*MTL.txt"))
    metadata.write_text(re.sub(".*SUN_ELEVATION.*", "", metadata.read_text("utf-8")))
    with pytest.raises(InputError, match=r"MTL\.txt lacks SUN_ELEVATION"):
        find(tmp_path)


def test_sensors_are_not_mixed(data, tmp_path):
    shutil.copytree(data / "landsat8-c2l2-product", tmp_path / "landsat")
    write_safe(tmp_path, fields())
    with pytest.raises(InputError, match=r"mixes sensors.*scenes\.sensor"):
        find(tmp_path)
    assert only(tmp_path, sensor="landsat").sensor == LANDSAT
