"""An export starts once, whatever goes wrong, and ends in a map or in the server's reason."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import ee
import numpy as np
import pandas as pd
import pytest

from features.errors import InputError, ServiceError
from pipeline import cache
from pipeline.engines.earthengine.places import COUNTIES
from tests.earthengine.place import command, hectares, opened, read
from tests.standin import StandIn, simulate_scenes

pytestmark = pytest.mark.earthengine

SCRIPT = Path(__file__).parents[2] / "scripts/run_quanjiao.py"
DETACHED = {"earthengine.wait": False}


@pytest.fixture(scope="module")
def undisturbed(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    summary = simulated.run(folder)
    codes = read(simulated.server.operations[0].results[0])
    simulated.server.reset()
    return folder, summary, codes


@pytest.fixture
def out(undisturbed, tmp_path):
    """A folder with the slow stages cached, and no export on record."""
    shutil.copytree(undisturbed[0] / ".cropmap/cache", tmp_path / "out/.cropmap/cache")
    return tmp_path / "out"


def test_the_quanjiao_script_reaches_a_finished_drive_export(place, tmp_path, monkeypatch, capsys):
    scenes = simulate_scenes(tmp_path / "scenes", ("2022-02-25", "2022-03-12", "2022-04-21"), size=48)
    with StandIn([scenes.folder]) as server:
        server.add_table(COUNTIES, place.frame([place.outline], shapeName=["Simulated"]))
        settings = [f"earthengine.url={server.url}", "earthengine.first_wait=0.01", "place.area_km2=0.22"]
        settings += ["place.point=[{}, {}]".format(*scenes.lonlat(20, 20)), "simulated=true"]
        flags = ["--samples", str(place.samples), "--project", "stand-in", "--out", str(tmp_path / "out")]
        monkeypatch.setattr(sys, "argv", [str(SCRIPT), *flags, *(f"--set={setting}" for setting in settings)])
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(str(SCRIPT), run_name="__main__")
        assert ending.value.code == 0
        [export] = server.operations
        assert export.state == "SUCCEEDED"
        assert export.results[0].name in capsys.readouterr().out
        assert set(np.unique(read(export.results[0]))) == {0, 1, 2, 3}
        assert not any(request.authorized or b"bestEffort" in request.body for request in server.requests)
    summary = json.loads((tmp_path / "out/summary.json").read_text("utf-8"))
    assert (summary["features_offered"], summary["engine"]) == (90, "earthengine")
    assert summary["accuracy"]["overall"] > 0.9
    assert [one["classifier"] for one in summary["classifiers"]] == ["rf", "svm", "mdc"]


def test_a_run_makes_no_more_requests_for_more_features(place, server, tmp_path):
    def requests(name, more):
        server.reset()
        offered = place.run(tmp_path / name, more)["features_offered"]
        return offered, server.count("value:compute", "table:computeFeatures", "image:computePixels", "image:export")

    few = requests("few", {"features.textures": [], "features.indices": []})
    many = requests("many", {"features.textures": ["var", "ent", "asm"], "features.indices": ["NDVI", "EVI", "LSWI"]})
    assert many[0] >= few[0] + 18
    assert many[1] == few[1]


def test_every_passing_fault_ends_in_the_same_map_and_one_export(place, server, undisturbed, tmp_path):
    endpoints = ("discovery", "value:compute", "table:computeFeatures", "image:computePixels", "image:export")
    faults = [server.fail(at, kind) for at in (*endpoints, "operations:get") for kind in ("429", "503")]
    faults += [server.fail(at, kind) for at in (*endpoints[1:], "operations:get") for kind in ("500", "lost")]
    # The export runs until it is first asked about.
    server.hold_tasks()
    server.fail("operations:get", "503", when=lambda _: server.release_tasks())
    summary = place.run(tmp_path)
    assert all(fault.fired for fault in faults)
    [export] = server.operations
    np.testing.assert_array_equal(read(export.results[0]), undisturbed[2])
    assert hectares(summary) == hectares(undisturbed[1])


@pytest.mark.parametrize("kind", ["memory", "timeout"])
def test_heavy_requests_are_made_smaller(place, server, undisturbed, tmp_path, kind):
    def is_whole(request):
        return json.loads(request.body)["grid"]["dimensions"]["width"] > 24

    faults = [
        server.fail("table:computeFeatures", kind, None, below_tile_scale=4, when=lambda r: b"sampleRegions" in r.body),
        server.fail("value:compute", kind, None, below_tile_scale=4, when=lambda r: b"reduceRegion" in r.body),
        server.fail("value:compute", kind, when=lambda r: b"FeatureCollection.classify" in r.body),
        server.fail("image:computePixels", kind, None, when=is_whole),
    ]
    summary = place.run(tmp_path)
    assert all(fault.fired for fault in faults)
    assert hectares(summary) == pytest.approx(hectares(undisturbed[1]))
    assert summary["accuracy"] == undisturbed[1]["accuracy"]
    assert (tmp_path / "samples.csv").read_bytes() == (undisturbed[0] / "samples.csv").read_bytes()


@pytest.mark.parametrize(
    ("kind", "message"), [("memory", "even in small pieces: User memory limit"), ("429", r"busy .*\(HTTP 429\)")]
)
def test_a_lasting_fault_is_one_clear_error_and_the_rerun_attaches(place, server, out, kind, message):
    shutil.rmtree(out / ".cropmap/cache/map")
    server.fail("value:compute", kind, None, when=lambda request: b"pixelArea" in request.body)
    with pytest.raises(ServiceError, match=message):
        place.run(out, {"earthengine.retries": 2})
    assert not (out / "summary.json").exists()
    server.faults.clear()
    assert place.run(out)["map"]["state"] == "SUCCEEDED"
    assert server.count("image:export") == 1


def test_a_preview_that_cannot_be_reprojected_does_not_fail_the_run(place, server, undisturbed, out, caplog):
    shutil.rmtree(out / ".cropmap/cache/map")
    fault = server.fail("image:computePixels", "memory", None, when=lambda request: b"Image.reproject" in request.body)
    assert hectares(place.run(out)) == hectares(undisturbed[1])
    assert fault.fired
    assert "coarser pixels" in caplog.text


def test_a_service_that_hangs_meets_the_deadline(place, server):
    fault = server.fail("algorithms", "hang", seconds=5)
    ee.Reset()
    opened(place.flags({"earthengine.timeout": 1.5}))
    assert (fault.fired, server.count("algorithms")) == (1, 2)


@pytest.mark.parametrize("accepted", [True, False])
def test_a_run_killed_while_starting_leaves_one_export(place, server, out, monkeypatch, accepted):
    start = ee.data.exportImage

    def killed(*given):
        if accepted:
            start(*given)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ee.data, "exportImage", killed)
        place.run(out)
    assert place.run(out)["map"]["state"] == "SUCCEEDED"
    assert (len(server.operations), server.count("image:export")) == (1, 1)


def test_a_lost_reply_whose_repeat_is_refused_is_still_found(place, server, out):
    server.fail("image:export", "lost")
    server.fail("image:export", "503", None)
    assert place.run(out, {"earthengine.retries": 1})["map"]["state"] == "SUCCEEDED"
    assert len(server.operations) == 1


def test_detach_status_and_an_upgrade(place, server, out, monkeypatch, capsys):
    server.hold_tasks()
    detached = place.run(out, DETACHED)["map"]
    assert detached["state"] in ("PENDING", "RUNNING")
    assert "is being exported" in detached["description"]
    assert command("status", out) == 3
    monkeypatch.setattr(cache, "_code_hash", lambda: "a later release")
    assert place.run(out, DETACHED)["reused"] == []
    server.release_tasks()
    assert command("status", out) == 0
    assert f"The map is {detached['file']} in the Google Drive folder" in capsys.readouterr().out
    assert place.run(out, DETACHED)["map"]["state"] == "SUCCEEDED"
    assert server.count("image:export") == 1


@pytest.mark.parametrize("state", ["FAILED", "CANCELLED"])
def test_a_failed_export_fails_the_run_and_the_next_starts_anew(place, server, out, state):
    server.fail_task("Not enough space in Google Drive.", state)
    with pytest.raises(ServiceError, match="Not enough space in Google Drive"):
        place.run(out)
    assert not (out / "summary.json").exists()
    assert command("status", out) == 1
    assert place.run(out)["map"]["state"] == "SUCCEEDED"
    assert [operation.state for operation in server.operations] == [state, "SUCCEEDED"]


def test_a_failure_shown_by_status_lets_the_rerun_start_anew(place, server, out, capsys):
    server.hold_tasks()
    server.fail_task("Out of quota.")
    place.run(out, DETACHED)
    server.release_tasks()
    assert command("status", out) == 1
    assert "Out of quota" in capsys.readouterr().err
    assert place.run(out)["map"]["state"] == "SUCCEEDED"


def test_a_task_that_the_service_has_forgotten_may_still_have_left_its_file(place, server, out, capsys):
    server.hold_tasks()
    file = place.run(out, DETACHED)["map"]["file"]
    server.release_tasks()
    server.reset()
    assert command("status", out) == 1
    assert f"Look for {file}" in capsys.readouterr().err


def test_a_changed_map_is_another_export_under_another_name(place, server, out):
    first = place.run(out)["map"]["file"]
    assert place.run(out, {"title": "Only the report changes"})["map"]["file"] == first
    merged = place.run(out, {"classes.keep": ["wheat"]})["map"]["file"]
    assert [operation.results[0].name for operation in server.operations] == [first, merged]
    assert merged != first
    assert first.startswith("cropmap_2022_simulated_map_")
    assert set(np.unique(read(server.operations[1].results[0]))) == {0, 1, 2}


def test_a_bucket_with_the_samples_and_the_clear_days(place, server, out):
    more = {"export": "gcs", "earthengine.bucket": "gs://maps", "earthengine.folder": "a/b"}
    location = place.run(out, more | {"earthengine.also_export": ["clear_days", "samples"]})["map"]
    files = [location["file"], *(location["also"][name]["file"] for name in ("clear_days", "samples"))]
    codes, days, table = (server.buckets / file.removeprefix("gs://") for file in files)
    assert codes.parent == server.buckets / "maps/a/b"
    assert read(days).max() == 3
    exported = pd.read_csv(table)
    pd.testing.assert_frame_equal(exported, pd.read_csv(out / "samples.csv")[exported.columns], check_dtype=False)


def test_an_asset_keeps_its_legend(place, server, out):
    summary = place.run(out, {"export": "asset"})
    assert ee.Image(summary["map"]["asset"]).get("map_class_names").getInfo() == list(summary["classes"])
    assert server.operations[0].request["assetExportOptions"]["pyramidingPolicy"] == "MODE"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"earthengine.also_export": ["certainty"]}, "there is no certainty"),
        ({"export": "gcs"}, "earthengine.bucket is not set"),
        ({"earthengine.folder": "maps/2022"}, "by its name, not its path"),
        ({"export": "asset", "earthengine.folder": "absent"}, "earthengine.folder: projects/stand-in/assets/absent"),
    ],
)
def test_a_bad_destination_is_refused_before_any_work(place, server, tmp_path, flags, message):
    with pytest.raises(InputError, match=message):
        place.run(tmp_path, flags)
    assert server.count("table:computeFeatures") == 0
