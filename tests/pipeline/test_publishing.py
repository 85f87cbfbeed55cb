"""Results appear together or not at all, and a rerun gives what a fresh folder would. The county is simulated."""

import errno
import os
import shutil
import sqlite3
import sys
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
import rasterio.shutil
import shapely

from pipeline.demo.county import CRS
from pipeline.runfolder import FileInUse, open_run_folder
from tests.pipeline.running import arguments_for, pixels, results, run_county

NAMES = ("a", "figures/b", "summary.json")


def publish(folder, text):
    with open_run_folder(folder, "run") as opened:
        (opened.staging / "figures").mkdir()
        for name in (*NAMES, f"only-{text}"):
            (opened.staging / name).write_text(text)
        opened.publish()


def published(text):
    return dict.fromkeys((*NAMES, f"only-{text}"), text.encode())


def failing_move(patch, number, error, once):
    """Makes a move fail, counting from 0 those that change a name."""
    replace, moves = Path.replace, count()

    def move(source, target):
        if source != target and (now := next(moves)) >= number and (now == number or not once):
            raise error
        return replace(source, target)

    patch.setattr(Path, "replace", move)


@pytest.mark.parametrize("moved", range(10))
def test_a_publication_cut_short_never_mixes_two_runs_and_is_completed_by_the_next(tmp_path, monkeypatch, moved):
    publish(tmp_path, "old")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        failing_move(patch, moved, KeyboardInterrupt, once=False)
        publish(tmp_path, "new")
    left = results(tmp_path)
    assert len(set(left.values())) <= 1
    assert "summary.json" not in left or len(left) == 4
    with open_run_folder(tmp_path, "run"):
        assert results(tmp_path) == published("new" if moved else "old")


@pytest.mark.parametrize("moved", range(1, 9))
def test_a_file_that_is_locked_at_any_moment_leaves_the_earlier_results(tmp_path, monkeypatch, moved):
    publish(tmp_path, "old")
    (tmp_path / "a").write_text("edited")
    with monkeypatch.context() as patch, pytest.raises(FileInUse):
        failing_move(patch, moved, PermissionError(errno.EACCES, "in use"), once=True)
        publish(tmp_path, "new")
    with open_run_folder(tmp_path, "run"):
        assert results(tmp_path) == published("old") | {"a": b"edited"}
    publish(tmp_path, "new")
    assert results(tmp_path) == published("new") | {"a.edited-1": b"edited"}


@contextmanager
def held_open(path, monkeypatch):
    """Windows locks a file that is open. Elsewhere its refusal to move one is imitated."""
    replace = os.replace

    def refusing(source, target):
        if path in (Path(source), Path(target)):
            raise PermissionError(errno.EACCES, "in use", str(path))
        replace(source, target)

    with path.open("rb"), monkeypatch.context() as patch:
        if sys.platform != "win32":
            patch.setattr(os, "replace", refusing)
        yield


def test_a_map_that_is_open_elsewhere_is_named_and_no_work_is_lost(county, finished, tmp_path, monkeypatch, cli):
    run_county(county, tmp_path, seed=1)
    before = results(tmp_path)
    with held_open(tmp_path / "map.tif", monkeypatch):
        status, printed = cli(*arguments_for(county, tmp_path))
    assert status == 2
    assert (
        printed.index("Close map.tif before")
        < printed.index("Mapping")
        < printed.index(f"Close {tmp_path / 'map.tif'},")
    )
    assert results(tmp_path) == before
    assert {"train", "map"} <= set(run_county(county, tmp_path)["reused"])
    assert results(tmp_path)["map.tif"] == results(finished)["map.tif"]


def strip(east, name="west"):
    return gpd.GeoDataFrame({"name": [name]}, geometry=[shapely.box(600_000, 3_548_000, east, 3_551_000)], crs=CRS)


@pytest.mark.parametrize("suffix", [".gdb", ".shp", ".gpkg"])
def test_a_rerun_sees_a_changed_mask_and_changed_zones(county, tmp_path, suffix):
    def save(name, east):
        shutil.rmtree(tmp_path / f"{name}{suffix}", ignore_errors=True)
        strip(east).to_file(tmp_path / f"{name}{suffix}", driver="OpenFileGDB" if suffix == ".gdb" else None)

    def hectares():
        files = {"mask": tmp_path / f"mask{suffix}", "areas__zones": tmp_path / f"zones{suffix}"}
        masked = run_county(county, tmp_path / "out", **files)["masked_ha"]
        return masked, pd.read_csv(tmp_path / "out/zones.csv").groupby("zone")["mapped_ha"].sum()["west"]

    save("mask", 601_200), save("zones", 600_600)
    assert hectares() == pytest.approx((216, 108), rel=0.01)
    save("mask", 601_800)
    assert hectares() == pytest.approx((108, 108), rel=0.01)
    save("zones", 601_200)
    assert hectares() == pytest.approx((108, 216), rel=0.01)


def test_a_rerun_sees_an_edit_that_is_still_in_a_geopackages_log(county, tmp_path):
    strip(601_200).to_file(zones := tmp_path / "zones.gpkg", spatial_index=False)
    with closing(sqlite3.connect(zones, isolation_level=None)) as editor:
        editor.execute("PRAGMA journal_mode=WAL")
        run_county(county, tmp_path / "out", areas__zones=zones)
        saved = zones.stat().st_mtime_ns
        editor.execute("UPDATE zones SET name = 'renamed'")
        assert zones.stat().st_mtime_ns == saved
        run_county(county, tmp_path / "out", areas__zones=zones)
    assert "renamed" in set(pd.read_csv(tmp_path / "out/zones.csv")["zone"])


def test_a_rerun_sees_a_change_behind_a_vrt(own_county, tmp_path):
    (tmp_path / "vrts").mkdir()
    scenes = sorted((own_county / "scenes").iterdir())
    for scene in scenes:
        rasterio.shutil.copy(scene, tmp_path / "vrts" / f"{scene.stem}.vrt", driver="VRT")
    run_county(own_county, tmp_path / "out", imagery=tmp_path / "vrts")
    before = pixels(tmp_path / "out/map.tif")
    shutil.copyfile(scenes[0], scenes[2])
    for out in ("out", "fresh"):
        run_county(own_county, tmp_path / out, imagery=tmp_path / "vrts")
    assert (pixels(tmp_path / "out/map.tif") == pixels(tmp_path / "fresh/map.tif")).all()
    assert (pixels(tmp_path / "out/map.tif") != before).any()
