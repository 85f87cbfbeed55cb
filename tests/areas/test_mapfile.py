import errno
import json
import signal
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from features.errors import InputError
from pipeline.maps.legend import MASKED, UNOBSERVED, Legend, to_rgb
from pipeline.maps.mapfile import open_map, write_layer, write_map, write_qgis_style
from tests.areas.county import LEGEND, save_foreign, save_map, utm_grid

CODES = np.random.default_rng(0).choice(np.uint8([0, 1, 2, 3, 4, MASKED, UNOBSERVED]), (1101, 1303))
PUBLISHED = np.where(CODES < MASKED, CODES, 0)
GRID = utm_grid(*CODES.shape)
SMALL = np.uint8([[0, 1, 2], [2, 2, 7]])


def blocks(size):
    return [(r, c, CODES[r : r + size, c : c + size]) for r in range(0, 1101, size) for c in range(0, 1303, size)]


def whole(class_map):
    return class_map.read(0, 0, *class_map.grid.shape)


def test_gdal_and_tifffile_read_a_cloud_optimised_file(tmp_path):
    write_map(tmp_path / "map.tif", GRID, blocks(512), LEGEND, {"SEASON": "2022"})
    with rasterio.open(tmp_path / "map.tif") as image:
        assert (image.read(1) == PUBLISHED).all()
        assert (image.crs.to_epsg(), image.transform, image.nodata) == (32650, GRID.transform, 0)
        assert image.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert image.overviews(1) == [2, 4]
        assert image.colormap(1)[1] == (*to_rgb(LEGEND.colours[0]), 255)
        assert image.tags()["SEASON"] == "2022"
    with tifffile.TiffFile(tmp_path / "map.tif") as tiff:
        assert (tiff.pages[0].asarray() == PUBLISHED).all()
        order = [page.offset for page in tiff.pages] + [at for page in tiff.pages[::-1] for at in page.dataoffsets]
        assert order == sorted(order)
    assert [path.name for path in tmp_path.iterdir()] == ["map.tif"]


@settings(max_examples=5)
@given(st.integers(150, 1400), st.randoms(use_true_random=False))
def test_bytes_do_not_depend_on_blocks(tmp_path, size, random):
    write_map(tmp_path / "a.tif", GRID, [(0, 0, CODES)], LEGEND)
    write_map(tmp_path / "b.tif", GRID, random.sample(blocks(size), len(blocks(size))), LEGEND)
    assert (tmp_path / "a.tif").read_bytes() == (tmp_path / "b.tif").read_bytes()


def test_missing_blocks_are_no_data(tmp_path):
    write_layer(tmp_path / "layer.tif", GRID, [(600, 600, CODES[:10, :10])], nodata=9)
    expected = np.full(CODES.shape, 9)
    expected[600:610, 600:610] = CODES[:10, :10]
    assert (tifffile.imread(tmp_path / "layer.tif") == expected).all()
    assert set(tifffile.imread(tmp_path / "layer.tif", key=2).ravel()) <= set(expected.ravel())


@pytest.mark.parametrize("room", [0, 0.001, 0.1, 0.5, 0.8, 0.99, 0.99999])
def test_a_full_disk_raises_and_keeps_the_old_file(tmp_path, room):
    resource = pytest.importorskip("resource", reason="Windows sets no limit on the size of a process's files")
    path = tmp_path / "map.tif"
    save_map(path, CODES)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(len(before) * room), limits[1]))
    try:
        with pytest.raises(OSError) as failure:
            save_map(path, CODES)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert failure.value.errno == errno.ENOSPC
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_any_names_survive_the_map_and_the_style(tmp_path):
    legend = Legend.for_classes(["=1+1", "</script>&amp;", "油菜", ' "a", b'])
    class_map = save_map(tmp_path / "map.tif", CODES, legend=legend)
    assert (class_map.legend, class_map.grid) == (legend, GRID)
    write_qgis_style(tmp_path / "map.qml", legend)
    entries = ElementTree.parse(tmp_path / "map.qml").iter("paletteEntry")
    assert {entry.get("label"): int(entry.get("value")) for entry in entries} == legend.codes


def test_colours_fit_and_differ():
    legend = Legend.for_classes(["Winter_Wheat", "油菜", "水体", "spring wheat", *range(246)])
    assert legend.colours[:3] == Legend.for_classes(["小麦", "rapeseed", "water"]).colours
    assert len(set(legend.colours)) == 250


def test_values_at_points(tmp_path):
    class_map = save_map(tmp_path / "map.tif", CODES)
    rows, cols = np.random.default_rng(1).integers(0, 1101, (2, 200))
    x, y = GRID.transform @ (cols + 0.5, rows + 0.5)
    assert (class_map.values_at(x, y, GRID.crs) == PUBLISHED[rows, cols]).all()
    assert class_map.values_at([0, np.nan, 118], [0, 1, 95]).tolist() == [0, 0, 0]


def test_a_map_from_drive_in_several_files(tmp_path):
    for row, col, codes in blocks(768):
        save_foreign(tmp_path / f"map-{col}-{row}.tif", codes, GRID[row : row + 768, col : col + 768])
    (tmp_path / "summary.json").write_text(json.dumps({"classes": LEGEND.codes}))
    for source in (tmp_path, sorted(tmp_path.glob("*.tif"), reverse=True)):
        class_map = open_map(source)
        assert (class_map.grid, class_map.legend) == (GRID, LEGEND)
        assert (whole(class_map) == CODES).all()


def test_a_runs_folder_gives_its_own_export_whole_or_nothing(tmp_path):
    name, grid = "cropmap_2022_map_0123abcd", utm_grid(2, 6)
    summary = {"classes": LEGEND.codes, "map": {"file": f"{name}.tif"}, "grid": {"width": 6, "height": 2}}
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    save_foreign(tmp_path / "cropmap_2022_map_ffffffff.tif", np.full((2, 6), 1, np.uint8), grid)
    with pytest.raises(InputError, match="another export"):
        open_map(tmp_path)
    for copy in ("", " (1)"):
        save_foreign(tmp_path / f"{name}-0-0{copy}.tif", np.full((2, 3), 2, np.uint8), grid[:, :3])
    with pytest.raises(InputError, match=r"only 50\.0% of the exported map"):
        open_map(tmp_path)
    save_foreign(tmp_path / f"{name}-0-3.tif", np.full((2, 3), 3, np.uint8), grid[:, 3:])
    save_foreign(tmp_path / "cropmap_2022_confidence_00000000.tif", np.full((2, 6), 99, np.uint8), grid)
    assert whole(open_map(tmp_path)).tolist() == [[2, 2, 2, 3, 3, 3]] * 2


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("int16", -9999), ("float32", np.nan), ("float32", -3.4e38), ("uint8", 255)]
)
def test_other_codes_and_no_data(tmp_path, dtype, nodata):
    path = save_foreign(tmp_path / "a.tif", np.array([[nodata, 0, 20], [20, 110, 0]], dtype), nodata=nodata)
    assert open_map(path).legend.names == ("0", "20", "110")
    assert whole(open_map(path)).tolist() == [[0, 1, 2], [2, 3, 1]]
    assert open_map(path, {20: "rice"}).legend.names == ("0", "rice", "110")
    named = open_map(path, {0: "wheat", 110: "wheat"})
    assert named.legend.names == ("wheat", "20")
    assert whole(named).tolist() == [[0, 1, 2], [2, 1, 1]]


def test_a_mask_band_is_no_data(tmp_path):
    with rasterio.open(save_foreign(tmp_path / "a.tif", SMALL), "r+") as image:
        image.write_mask(SMALL == 2)
    assert whole(open_map(tmp_path / "a.tif")).tolist() == [[0, 0, 1], [1, 1, 0]]


def test_maps_that_are_refused(tmp_path):
    first = save_foreign(tmp_path / "first.tif", SMALL)
    (tmp_path / "text.tif").write_text("<html>")
    save_map(tmp_path / "short.tif", CODES)
    (tmp_path / "short.tif").write_bytes((tmp_path / "short.tif").read_bytes()[:300_000])
    save_map(tmp_path / "unnamed.tif", SMALL)
    for source, message in [
        (tmp_path / "absent.tif", "does not exist"),
        (tmp_path / "text.tif", "cannot be read"),
        (tmp_path / "short.tif", "cut short"),
        (tmp_path / "unnamed.tif", "value 7"),
        (save_foreign(tmp_path / "a.tif", SMALL, crs=None), "no coordinate system"),
        (save_foreign(tmp_path / "b.tif", SMALL / 3), "fractions"),
        (save_foreign(tmp_path / "c.tif", np.arange(900, dtype="int16").reshape(30, 30)), "limit"),
        ([first, save_foreign(tmp_path / "d.tif", SMALL, utm_grid(2, 3, 20))], "not on the grid"),
        ([first, save_foreign(tmp_path / "e.tif", SMALL[::-1])], "disagrees"),
    ]:
        with pytest.raises(InputError, match=message):
            whole(open_map(source))
