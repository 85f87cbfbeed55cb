import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from odc.geo.geobox import GeoBox
from pyproj import Transformer
from rasterio.vrt import WarpedVRT

from features.errors import InputError
from features.scenes import chunks, files, spill
from features.scenes.reader import SceneReader
from tests.scenes.making import BANDS, ORIGIN, fields, find, only, reflectance, whole, write, write_safe

LAYOUTS = {
    "tiles": {"tiled": True, "blockxsize": 64, "blockysize": 64, "compress": "deflate"},
    "strips": {"blockysize": 3, "compress": "lzw"},
    "planes": {"tiled": True, "blockxsize": 32, "blockysize": 32, "interleave": "band"},
}
STORED = fields((300, 340))
CLASSES = np.random.default_rng(1).integers(0, 12, (1, 300, 340)).astype(np.uint16)


@pytest.fixture(scope="module", params=LAYOUTS)
def scene(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "S2_20220312.tif"
    return only(write(path, np.concatenate([STORED, CLASSES]), [*BANDS, "SCL"], **LAYOUTS[request.param]))


@pytest.fixture
def decoded(monkeypatch):
    seen, decode = [], chunks._decode
    monkeypatch.setattr(chunks, "_decode", lambda chunk: seen.append(chunk) or decode(chunk))
    return seen


def views(grid):
    other_zone = grid.to_crs("EPSG:32651")
    turned = GeoBox(grid.shape, grid.affine @ Affine.rotation(20), grid.crs)
    return [grid, grid.zoom_out(2), grid.zoom_out(0.37), grid.zoom_out(7), other_zone, grid.to_crs("EPSG:4326"), turned]


def test_values_are_exact_and_cloud_is_the_listed_classes(scene):
    reader = whole(pickle.loads(pickle.dumps(scene)))
    for at, band in enumerate(BANDS):
        assert reader.band(band).dtype == np.float32
        np.testing.assert_array_equal(reader.band(band), reflectance(STORED[at]))
    np.testing.assert_array_equal(reader.cloudy(), np.isin(CLASSES[0], (0, 1, 3, 8, 9, 10, 11)))


def test_an_overhang_is_nan_and_not_cloud(scene):
    reader = SceneReader(scene, scene.grid.pad(5))
    np.testing.assert_array_equal(reader.band("B2"), np.pad(reflectance(STORED[0]), 5, constant_values=np.nan))
    assert not reader.cloudy()[:5].any()
    assert np.isnan(SceneReader(scene, scene.grid.translate_pix(1000, 0)).band("B2")).all()


def test_the_caller_may_change_what_it_is_given(scene):
    reader = whole(scene)
    reader.band("B2")[:] = 0
    np.testing.assert_array_equal(reader.band("B2"), reflectance(STORED[0]))


@given(st.integers(0, 6), st.floats(0, 0.99), st.floats(0, 0.99), st.integers(1, 90), st.integers(1, 90))
def test_a_pixel_does_not_depend_on_its_window(scene, view, down, across, height, width):
    grid = views(scene.grid)[view].pad(4)
    top, left = int(down * grid.height), int(across * grid.width)
    part = np.s_[top : min(top + height, grid.height), left : min(left + width, grid.width)]
    full, window = SceneReader(scene, grid), SceneReader(scene, grid[part])
    np.testing.assert_array_equal(window.band("B8"), full.band("B8")[part])
    np.testing.assert_array_equal(window.cloudy(), full.cloudy()[part])


@pytest.mark.parametrize("view", range(7))
def test_scattered_pixels_equal_the_window(scene, view):
    grid = views(scene.grid)[view].pad(9)
    reader, random = SceneReader(scene, grid), np.random.default_rng(view)
    for count in (0, 2, 2, 4000):
        rows, cols = (random.integers(0, size, (count, 3)) for size in grid.shape)
        np.testing.assert_array_equal(reader.band_at("B5", rows, cols), reader.band("B5")[rows, cols])
        np.testing.assert_array_equal(reader.cloudy_at(rows, cols), reader.cloudy()[rows, cols])


@pytest.mark.parametrize("crs", ["EPSG:32651", "EPSG:4326", "EPSG:3857"])
def test_another_crs_agrees_with_gdal_and_with_proj(scene, crs):
    grid = scene.grid.to_crs(crs)
    ours = SceneReader(scene, grid).band("B2")
    shape = {"crs": crs, "transform": grid.affine, "height": grid.height, "width": grid.width}
    with rasterio.open(scene.layers[0][1].source.path) as file, WarpedVRT(file, tolerance=1e-9, **shape) as warped:
        assert (np.nan_to_num(ours) == reflectance(warped.read(1))).mean() > 0.9999
    rows, cols = np.nonzero(np.isfinite(ours))
    x, y = Transformer.from_crs(crs, "EPSG:32650", always_xy=True).transform(*(grid.affine @ (cols + 0.5, rows + 0.5)))
    source_cols, source_rows = np.floor(np.add(~ORIGIN @ (x, y), 1e-6)).astype(int)
    np.testing.assert_array_equal(ours[rows, cols], reflectance(STORED[0, source_rows, source_cols]))


def test_coarser_bands_are_repeated(tmp_path):
    scene = only(write_safe(tmp_path, STORED[:, :40, :50]))
    expected = reflectance(STORED[BANDS.index("B11"), :40:2, :50:2]).repeat(2, 0).repeat(2, 1)
    np.testing.assert_array_equal(SceneReader(scene, scene.grid[3:38, 7:44]).band("B11"), expected[3:38, 7:44])


@pytest.mark.parametrize("memory", [chunks.MAX_BYTES, 100_000])
def test_overlapping_windows_on_many_threads_decode_each_block_once(scene, decoded, monkeypatch, memory):
    chunks.CACHE.clear()
    monkeypatch.setattr(chunks, "MAX_BYTES", memory)
    monkeypatch.setattr(spill, "MIN_FREE_BYTES", 0)
    monkeypatch.setattr(spill, "FILE_BYTES", 500_000)
    corners = [(top, left) for top in range(0, 250, 50) for left in range(0, 300, 50)]

    def read(corner):
        top, left = corner
        reader = SceneReader(scene, scene.grid[top : top + 50, left : left + 50].pad(3))
        stack = np.stack([reader.band(band)[3:-3, 3:-3] for band in BANDS])
        np.testing.assert_array_equal(stack, reflectance(STORED[:, top : top + 50, left : left + 50]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(read, corners))
    assert len(decoded) == len(set(decoded))
    assert sum(chunk.height * chunk.width * len(chunk.bands) for chunk in decoded) <= STORED.size + CLASSES.size
    assert chunks.CACHE._live_bytes <= max(memory, 2 * (STORED.size + CLASSES.size) * 0.9)


def test_a_full_disk_costs_only_time(scene, monkeypatch):
    chunks.CACHE.clear()
    monkeypatch.setattr(chunks, "MAX_BYTES", 1)
    monkeypatch.setattr(spill, "MIN_FREE_BYTES", 2**70)
    for _ in range(2):
        np.testing.assert_array_equal(whole(scene).band("B2"), reflectance(STORED[0]))


def test_only_the_bands_asked_for_are_read(tmp_path, decoded):
    scene = only(write_safe(tmp_path, fields()))
    chunks.CACHE.clear()
    decoded.clear()
    whole(scene).band("B8")
    assert [chunk.source.name[-11:] for chunk in decoded] == ["B08_10m.jp2"]


def test_previews_use_overviews_and_maps_do_not(tmp_path, decoded):
    path = write(tmp_path / "S2_20220312.tif", STORED, BANDS, tiled=True)
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4], rasterio.enums.Resampling.average)
    scene = only(path)
    for factor, overviews in ((2, {None}), (5, {1})):
        chunks.CACHE.clear()
        decoded.clear()
        assert np.nanmean(SceneReader(scene, scene.grid.zoom_out(factor)).band("B2")) == pytest.approx(0.04, abs=1e-3)
        assert {chunk.overview for chunk in decoded} == overviews


def test_open_files_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_IDLE_DATASETS", 3)
    for day in range(10, 18):
        write(tmp_path / f"S2_202203{day}.tif", fields(), BANDS)
    assert len(find(tmp_path).scenes) == 8
    assert len(files._pool._idle) == 3


@pytest.mark.parametrize("kept", [0, 0.0002, 0.3, 0.8, 0.97, 0.99])
@pytest.mark.parametrize("layout", [*LAYOUTS, "plain", "jp2"])
def test_a_truncated_file_is_named(tmp_path, layout, kept):
    if layout == "jp2":
        path = next(write_safe(tmp_path, STORED[:, :150, :150], blockxsize=64, blockysize=64).rglob("*B08*.jp2"))
    else:
        options = LAYOUTS.get(layout, {})
        path = write(tmp_path / "S2_20220312.tif", STORED[:, :256, :256], **options)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"{path.name} cannot be read"):
        scene = only(tmp_path, bands=BANDS)
        [whole(scene).band(band) for band in scene.sensor.bands]


def test_a_truncated_band_inside_a_sound_zip_is_named(tmp_path):
    root = write_safe(tmp_path, STORED[:, :150, :150], blockxsize=64, blockysize=64)
    path = next(root.rglob("*B08*.jp2"))
    path.write_bytes(path.read_bytes()[:-600])
    with pytest.raises(InputError, match=rf"\.zip/.*{path.name} cannot be read"):
        whole(only(shutil.make_archive(tmp_path / root.stem, "zip", root))).band("B8")


def test_a_changed_file_has_another_fingerprint_and_is_read_afresh(tmp_path):
    path = write(tmp_path / "S2_20220312.tif", fields(), BANDS)
    before = only(path)
    assert before.fingerprint == only(tmp_path).fingerprint
    whole(before).band("B2")
    after = only(write(path, fields(seed=5), BANDS, compress="deflate"))
    assert after.fingerprint != before.fingerprint
    np.testing.assert_array_equal(whole(after).band("B2"), reflectance(fields(seed=5)[0]))


def test_an_unknown_band_is_named(scene):
    with pytest.raises(InputError, match="no band B99"):
        whole(scene).band("B99")
