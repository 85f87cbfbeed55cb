"""Reruns, and failures with nobody watching. The county is simulated."""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import pandas as pd
import psutil
import pytest

from features.errors import InputError
from pipeline.engines.blocks import ModelBlocks
from pipeline.runfolder import FolderBusy, open_run_folder
from tests.pipeline.running import ROOT, arguments_for, pixels, results, run_county

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses fork, or a limit on the size of files")

UNDER_WINE = sys.platform == "win32" and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")
not_under_wine = pytest.mark.skipif(UNDER_WINE, reason="a dask cluster never starts under Wine")
SMALL_BLOCKS = ("--set", "compute.block_size=64")
# Imports everything once, then forks a run that is killed just before its nth rename. Every lasting step is a rename.
KILLER = """
import os, signal, sys
import pipeline.cli.batch, pipeline.engines.local_archive, pipeline.report, skops.io
from pipeline.cli import main

def count_down(event, arguments):
    global renames
    if event == "os.rename" and sys.argv[-1] in str(arguments[0]) and arguments[0] != arguments[1]:
        renames -= 1
        if renames == 0:
            os.kill(os.getpid(), signal.SIGKILL)

for line in sys.stdin:
    renames = int(line)
    if os.fork() == 0:
        sys.addaudithook(count_down)
        sys.stdout = sys.stderr
        main(sys.argv[1:])
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.fixture
def earlier(county, tmp_path):
    """A folder that holds the results of another seed."""
    run_county(county, tmp_path / "out", seed=1)
    return tmp_path / "out"


@posix
def test_a_run_that_is_killed_again_and_again_loses_nothing_and_ends_in_the_same_map(county, finished, earlier):
    before, moments = results(earlier), 0
    command = [sys.executable, "-c", KILLER, *arguments_for(county, earlier, *SMALL_BLOCKS, "--out", earlier)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=ROOT) as killer:
        for renames in (1, 2, 3, 6, 7, 6, 8, 11, 2, 10_000):
            print(renames, file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            if status == 0:
                break
            assert status == -signal.SIGKILL
            moments += 1
            # Opening the folder completes a publication that was cut short.
            with open_run_folder(earlier, "run"):
                now = results(earlier)
            new = json.loads(now["summary.json"])["seed"] == 0
            expected = results(finished) if new else before
            assert all(now[name] == expected[name] for name in ("map.tif", "areas.csv", "model.skops"))
            assert now.keys() == expected.keys()
        killer.stdin.close()
    assert moments >= 6
    assert (earlier / "map.tif").read_bytes() == (finished / "map.tif").read_bytes()


def interrupt():
    raise KeyboardInterrupt


def test_an_interrupted_map_goes_on_from_its_last_block(county, finished, tmp_path, monkeypatch):
    classify, done = ModelBlocks.__call__, []

    def counting(self, block):
        if len(done) == limit:
            interrupt()
        done.append(block)
        return classify(self, block)

    monkeypatch.setattr(ModelBlocks, "__call__", counting)
    limit = 7
    with pytest.raises(KeyboardInterrupt):
        run_county(county, tmp_path, compute__block_size=60, compute__threads=1)
    assert results(tmp_path) == {}
    limit = None
    run_county(county, tmp_path, compute__block_size=60)
    assert len(done) == len(set(done)) == 12
    assert (tmp_path / "map.tif").read_bytes() == (finished / "map.tif").read_bytes()


@posix
@pytest.mark.parametrize("room", [20_000, 300_000])
def test_a_full_disk_is_a_clear_error_that_leaves_the_earlier_results(county, earlier, room, cli):
    import resource

    before, (soft, hard) = results(earlier), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, hard))
    try:
        status, printed = cli(*arguments_for(county, earlier))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert (status, "disk is full" in printed) == (1, True)
    assert results(earlier) == before


@pytest.mark.parametrize("kept", [0, 0.01, 0.6, 0.97])
def test_a_truncated_scene_is_named_and_leaves_the_earlier_results(own_county, earlier, kept, cli):
    before, scene = results(earlier), sorted((own_county / "scenes").iterdir())[1]
    os.truncate(scene, int(scene.stat().st_size * kept))
    status, printed = cli(*arguments_for(own_county, earlier))
    assert (status, scene.name in printed) == (2, True)
    assert results(earlier) == before


def test_a_rerun_redoes_what_has_changed_and_nothing_else(own_county, tmp_path):
    out, path = tmp_path / "out", own_county / "samples.csv"
    first = run_county(own_county, out)
    assert first["reused"] == []
    assert run_county(own_county, out) == first
    assert run_county(own_county, out, title="Elsewhere")["reused"] == ["map", "preview", "sample", "survey", "train"]

    # The same size and time stamp, so that only the content can give the change away.
    stamp = path.stat()
    path.write_bytes(path.read_bytes().replace(b",wheat", b",maize"))
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    relabelled = run_county(own_county, out)
    assert relabelled["reused"] == ["preview", "sample", "survey"]
    assert "maize" in set(pd.read_csv(out / "areas.csv")["class"])

    first_scene, second_scene, _ = sorted((own_county / "scenes").iterdir())
    shutil.copyfile(first_scene, second_scene)
    assert run_county(own_county, out)["reused"] == ["survey"]


def test_a_damaged_cache_and_a_deleted_result_are_made_again(county, finished, tmp_path):
    run_county(county, tmp_path)
    for entry in tmp_path.glob(".cropmap/cache/*/*"):
        entry.write_bytes(entry.read_bytes()[:-3] + b"bad")
    (tmp_path / "map.tif").unlink()
    assert run_county(county, tmp_path)["reused"] == []
    assert (tmp_path / "map.tif").read_bytes() == (finished / "map.tif").read_bytes()


def test_a_second_run_on_the_folder_is_turned_away(county, tmp_path):
    with open_run_folder(tmp_path, "run"), pytest.raises(FolderBusy, match="Another cropmap"):
        run_county(county, tmp_path)


def test_files_that_the_product_did_not_write_are_never_overwritten(own_county, earlier):
    before = results(own_county)
    with pytest.raises(InputError, match=r"samples\.csv exists"):
        run_county(own_county, own_county)
    assert results(own_county) == before

    (earlier / "notes.txt").write_text("mine")
    (earlier / "areas.csv").write_text("corrected by hand")
    run_county(own_county, earlier)
    assert (earlier / "notes.txt").read_text("utf-8") == "mine"
    assert (earlier / "areas.edited-1.csv").read_text("utf-8") == "corrected by hand"
    assert "mapped_ha" in (earlier / "areas.csv").read_text("utf-8")


def test_one_countys_failure_does_not_stop_the_others(county, tmp_path, cli):
    for name in ("east", "west"):
        shutil.copy(county / "samples.csv", tmp_path / f"{name}-2022.csv")
    more = ("--samples", tmp_path / "{county}-{season}.csv", "--counties", "east,north,west", "--season", "2022")
    status, printed = cli(*arguments_for(county, tmp_path / "{county}" / "{season}", *more))
    assert status == 2
    assert "north-2022.csv" in printed
    assert "\x1b" not in printed
    titles = [json.loads(path.read_text("utf-8"))["title"] for path in sorted(tmp_path.glob("*/2022/summary.json"))]
    assert titles == ["east", "west"]

    status, printed = cli(*arguments_for(county, tmp_path / "shared", *more))
    assert (status, "share a folder" in printed) == (2, True)


def test_a_season_that_has_not_begun_has_its_own_exit_status(county, tmp_path, cli):
    status, printed = cli(*arguments_for(county, tmp_path, "--season", "2099"))
    assert (status, "Not enough imagery yet" in printed) == (3, True)


@not_under_wine
def test_a_cluster_makes_the_same_map_under_a_rule_mask(county, tmp_path):
    distributed = pytest.importorskip("distributed")
    (mask := tmp_path / "mask.toml").write_text(
        '[[rules]]\nclass = "cropland"\nwhen = "clumps(NDVI_0225 > 0.3, min=9)"'
    )
    run_county(county, tmp_path / "here", mask=mask)
    options = {
        "host": "127.0.0.1",
        "protocol": "tcp",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        run_county(county, tmp_path / "there", mask=mask, compute__cluster=cluster.scheduler_address)
    assert (pixels(tmp_path / "there/map.tif") == pixels(tmp_path / "here/map.tif")).all()


@not_under_wine
def test_a_cluster_that_loses_a_worker_makes_the_same_map(county, finished, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        killed = []

        def kill_a_worker_part_way():
            while not killed and not (tmp_path / "map.tif").exists():
                if len(list(tmp_path.glob(".cropmap/cache/map/*"))) >= 5:
                    killed.append(cluster.workers[0].pid)
                    psutil.Process(killed[0]).kill()
                time.sleep(0.005)

        threading.Thread(target=kill_a_worker_part_way, daemon=True).start()
        run_county(county, tmp_path, compute__cluster=cluster.scheduler_address, compute__block_size=24)
    assert killed
    assert (pixels(tmp_path / "map.tif") == pixels(finished / "map.tif")).all()
