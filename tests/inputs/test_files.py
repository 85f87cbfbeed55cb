"""What a reading depends on, and what it leaves behind."""

import shutil
import sqlite3
from contextlib import closing, nullcontext
from pathlib import Path

import geopandas as gpd
import numpy as np
import psutil
import pytest
import rasterio
import shapely

from features.errors import InputError
from pipeline.inputs.files import files_read_for
from pipeline.inputs.layers import read_layer
from tests.inputs.builders import GRID, workbook, write, zipped

FIELDS = gpd.GeoDataFrame({"label": ["wheat"]}, geometry=[shapely.box(118, 32, 118.01, 32.01)], crs=4326)


def contents(path):
    return {file.name: file.read_bytes() for file in files_read_for(path)}


def labels(path):
    return read_layer(path)["label"].tolist()


def test_a_shapefiles_parts_in_any_case(tmp_path):
    for name in ("a.1.shp", "a.2.shp"):
        FIELDS.to_file(tmp_path / name)
    # In two steps, since Wine ignores a renaming that changes only the case.
    (tmp_path / "a.1.dbf").rename(tmp_path / "moved").rename(tmp_path / "a.1.DBF")
    write(tmp_path / "a.1.shp.host.1.sr.lock", "")
    assert set(contents(tmp_path / "a.1.shp")) == {"a.1.shp", "a.1.DBF", "a.1.shx", "a.1.prj", "a.1.cpg"}
    assert files_read_for(tmp_path / "absent" / "a.shp") == []


def test_a_geodatabase_changes_with_an_edit_and_not_with_a_lock(tmp_path):
    path = tmp_path / "a.gdb"
    FIELDS.to_file(path, driver="OpenFileGDB")
    before = contents(path)
    write(path / "_gdb.host.1.sr.lock", "")
    assert labels(path) == ["wheat"] and contents(path) == before
    FIELDS.to_file(path, driver="OpenFileGDB", mode="a")
    assert contents(path) != before


@pytest.mark.parametrize("editor_crashed", [False, True])
def test_an_edit_in_the_write_ahead_log_is_read_and_left_there(tmp_path, editor_crashed):
    path = tmp_path / "a.gpkg"
    FIELDS.to_file(path, SPATIAL_INDEX="NO")
    with closing(sqlite3.connect(path, isolation_level=None)) as editor:
        editor.execute("PRAGMA journal_mode=WAL")
        unedited = contents(path)
        assert labels(path) == ["wheat"] and contents(path) == unedited
        editor.execute("UPDATE a SET label = 'rice'")
        if editor_crashed:
            (tmp_path / "left").mkdir()
            path, _ = (Path(shutil.copy(file, tmp_path / "left")) for file in files_read_for(path))
        edited = contents(path)
        assert set(edited) == {"a.gpkg", "a.gpkg-wal"} and edited["a.gpkg"] == unedited["a.gpkg"]
        assert labels(path) == ["rice"] and contents(path) == edited


@pytest.mark.parametrize(("name", "driver"), [("a.tif", "GTiff"), ("a.png", "PNG"), ("a.jpeg", "JPEG")])
def test_a_raster_lists_all_that_gdal_wrote_for_it(tmp_path, name, driver):
    options = {"worldfile": "yes"} if driver != "GTiff" else {"tfw": "yes", "profile": "baseline"}
    with rasterio.open(tmp_path / name, "w", driver, 4, 4, 1, 32650, GRID.transform, "uint8", **options) as raster:
        raster.write(np.ones((1, 4, 4), np.uint8))
    written = {file.name for file in tmp_path.iterdir()}
    write(tmp_path / "a.qml", "")
    assert len(written) == 3 and set(contents(tmp_path / name)) == written


@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".fgb", ".parquet", ".xlsx", ".zip"])
@pytest.mark.parametrize("damaged", [False, True])
def test_no_file_stays_open(tmp_path, suffix, damaged):
    path = tmp_path / f"a{suffix}"
    if suffix in (".xlsx", ".zip"):
        book = workbook(tmp_path / "a.xlsx", data=[("lon", "lat", "label"), (118.1, 32.1, "wheat")])
        zipped(tmp_path / "a.zip", [book])
    else:
        (FIELDS.to_parquet if suffix == ".parquet" else FIELDS.to_file)(path)
    if damaged:
        path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(InputError) if damaged else nullcontext():
        assert labels(path) == ["wheat"]
    assert [file.path for file in psutil.Process().open_files() if tmp_path.name in file.path] == []
    path.unlink()  # Windows refuses if it is open.
