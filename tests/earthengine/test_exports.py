"""A job ends in the same map and one export whatever requests fail, and goes where it was sent."""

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
from pipeline.engines.earthengine.places import COUNTIES
from tests.earthengine.place import exported, hectares, opened, read, steps
from tests.standin import StandIn, simulate_scenes

pytestmark = pytest.mark.earthengine

SCRIPT = Path(__file__).parents[2] / "scripts/run_quanjiao.py"


@pytest.fixture(scope="module")
def undisturbed(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    summary = simulated.run(folder)
    codes = read(*exported(simulated.server))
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
        assert (steps(server), server.assets()) == (["composites", "classified", "copy"], [])
        [file] = exported(server)
        assert file.name in capsys.readouterr().out
        assert set(np.unique(read(file))) == {0, 1, 2, 3}
        np.testing.assert_array_equal(read(file), read(tmp_path / "out/map.tif"))
        computing = [request for request in server.requests if request.body and request.method != "assets:create"]
        assert {request.workload_tag for request in computing[1:]} == {"cropmap"}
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
    assert (steps(server), server.assets()) == (["composites", "classified", "copy"], [])
    np.testing.assert_array_equal(read(*exported(server)), undisturbed[2])
    assert hectares(summary) == hectares(undisturbed[1])


@pytest.mark.parametrize("kind", ["memory", "timeout"])
def test_heavy_requests_are_made_smaller_or_left_to_a_task(place, server, undisturbed, tmp_path, kind):
    def is_whole(request):
        return json.loads(request.body)["grid"]["dimensions"]["width"] > 24

    faults = [
        server.fail("value:compute", kind, None, below_tile_scale=4, when=lambda r: b"sampleRegions" in r.body),
        server.fail("value:compute", kind, None, below_tile_scale=4, when=lambda r: b"reduceRegion" in r.body),
        server.fail("value:compute", kind, when=lambda r: b"FeatureCollection.classify" in r.body),
        server.fail("image:computePixels", kind, None, when=is_whole),
    ]
    summary = place.run(tmp_path)
    assert all(fault.fired for fault in faults)
    # What has no time in a request goes to a task, and is not tried in a request again.
    assert ("points" in steps(server), faults[0].fired == 1) == (kind == "timeout",) * 2
    assert server.assets() == []
    assert hectares(summary) == pytest.approx(hectares(undisturbed[1]))
    assert summary["accuracy"] == undisturbed[1]["accuracy"]
    assert (tmp_path / "samples.csv").read_bytes() == (undisturbed[0] / "samples.csv").read_bytes()


@pytest.mark.parametrize(
    ("kind", "message"), [("memory", "even in small pieces: User memory limit"), ("429", r"busy .*\(HTTP 429\)")]
)
def test_a_lasting_fault_is_one_clear_error_and_the_rerun_attaches(place, server, out, kind, message):
    shutil.rmtree(out / ".cropmap/cache/map")
    server.fail("image:computePixels", kind, None)
    with pytest.raises(ServiceError, match=message):
        place.run(out, {"earthengine.retries": 0})
    assert not (out / "summary.json").exists()
    server.faults.clear()
    assert place.run(out)["map"]["state"] == "SUCCEEDED"
    assert steps(server) == ["composites", "classified", "copy"]


def test_a_service_that_hangs_meets_the_deadline(place, server):
    fault = server.fail("algorithms", "hang", seconds=5)
    ee.Reset()
    opened(place.flags({"earthengine.timeout": 1.5}))
    assert (fault.fired, server.count("algorithms")) == (1, 2)


def test_a_changed_map_is_another_export_under_another_name(place, server, out):
    first = place.run(out)["map"]["file"]
    assert place.run(out, {"title": "Only the report changes"})["map"]["file"] == first
    assert len(server.operations) == 3
    merged = place.run(out, {"classes.keep": ["wheat"]})["map"]["file"]
    assert [file.name for file in exported(server)] == [first, merged]
    assert merged != first
    assert first.startswith("cropmap_2022_simulated_map_")
    assert set(np.unique(read(exported(server)[1]))) == {0, 1, 2}


def test_a_bucket_with_the_samples_and_the_clear_days(place, server, out):
    more = {"export": "gcs", "earthengine.bucket": "gs://maps", "earthengine.folder": "a/b"}
    location = place.run(out, more | {"earthengine.also_export": ["clear_days", "samples"]})["map"]
    files = [location["file"], *(location["also"][name]["file"] for name in ("clear_days", "samples"))]
    codes, days, table = (server.buckets / file.removeprefix("gs://") for file in files)
    assert codes.parent == server.buckets / "maps/a/b"
    assert read(days).max() == 3
    theirs = pd.read_csv(table)
    pd.testing.assert_frame_equal(theirs, pd.read_csv(out / "samples.csv")[theirs.columns], check_dtype=False)


def test_an_asset_keeps_its_legend_in_a_folder_that_is_made_for_it(place, server, out):
    summary = place.run(out, {"export": "asset", "earthengine.folder": "maps/2022"})
    assert server.assets() == [summary["map"]["asset"]]
    assert summary["map"]["asset"].startswith("projects/stand-in/assets/maps/2022/cropmap_2022_simulated_map_")
    assert ee.Image(summary["map"]["asset"]).get("map_class_names").getInfo() == list(summary["classes"])
    assert server.operations[-1].request["assetExportOptions"]["pyramidingPolicy"] == "MODE"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"earthengine.also_export": ["certainty"]}, "there is no certainty"),
        ({"export": "gcs"}, "earthengine.bucket is not set"),
        ({"earthengine.folder": "maps/2022"}, "by its name, not its path"),
        ({"export": "asset", "earthengine.folder": "table"}, "assets/table is an asset of the type TABLE"),
    ],
)
def test_a_bad_destination_is_refused_before_any_work(place, server, tmp_path, flags, message):
    server.add_table("projects/stand-in/assets/table", place.frame([place.outline]))
    with pytest.raises(InputError, match=message):
        place.run(tmp_path, flags)
    assert server.count("table:computeFeatures") == 0
