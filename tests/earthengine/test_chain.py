"""Each step of a job starts once, however the job is left and taken up again, and its scratch is removed."""

import json
import shutil
from datetime import date
from unittest import mock

import ee
import numpy as np
import pytest

import cropmap
from features.errors import ServiceError, UnderWay
from pipeline import cache
from pipeline.engines.earthengine.ledger import ledger_path
from pipeline.runfolder import open_run_folder
from tests.earthengine.place import command, exported, read, steps
from tests.standin import StandIn, simulate_scenes

pytestmark = pytest.mark.earthengine

DETACHED = {"earthengine.wait": False}
ONCE = ["composites", "classified", "copy"]
QUICK_STATUS = "--set=earthengine.first_wait=0.005"


@pytest.fixture(autouse=True)
def no_report():
    with mock.patch("pipeline.report.write_report"):
        yield


def named(step):
    return lambda request: step in request["description"]


def detach(place, out, more=None):
    place.server.hold_tasks()
    with pytest.raises(UnderWay, match="cropmap status"):
        place.run(out, DETACHED | (more or {}))


def next_step(server, out):
    """Let the running task end, and ask for the status while the next one is held."""
    server.release_tasks()
    server.hold_tasks()
    return command("status", out, QUICK_STATUS)


def test_status_carries_a_detached_job_to_its_end(place, server, tmp_path, monkeypatch, capsys):
    shutil.copy(place.samples, tmp_path / "samples.csv")
    monkeypatch.chdir(tmp_path)
    server.hold_tasks()
    assert command("run", *place.arguments({"samples": "samples.csv"}), "--detach", "--out", "out") == 0
    assert "is computing the season's composites" in capsys.readouterr().out
    monkeypatch.chdir(out := tmp_path / "out")
    assert (command("status", out), steps(server)) == (3, ONCE[:1])
    assert (next_step(server, out), steps(server)) == (3, ONCE[:2])
    monkeypatch.setattr(cache, "_code_hash", lambda: "a later release")
    assert (next_step(server, out), steps(server)) == (3, ONCE)
    assert "is being exported" in cropmap.open_run(out).summary["map"]["description"]
    assert next_step(server, out) == command("status", out) == 0
    run = cropmap.open_run(out)
    assert f"The map is {run.summary['map']['file']} in the Google Drive folder" in capsys.readouterr().out
    assert (run.summary["map"]["state"], steps(server), server.assets()) == ("SUCCEEDED", ONCE, [])
    assert run.summary["eecu_hours"] == pytest.approx(sum(task.hours for task in server.operations), abs=1e-6)
    np.testing.assert_array_equal(run.map, read(*exported(server)))


def test_status_carries_a_prediction_and_rules_on(place, server, tmp_path):
    place.run(tmp_path / "run", local=True)
    (rules := tmp_path / "rules.toml").write_text('version = 1\n[[rules]]\nclass = "green"\nwhen = "NDVI_0225 > 0.4"\n')
    settings = [word for word in place.arguments() if "samples" not in word]
    for name, argument in (("predict", tmp_path / "run"), ("rules", rules)):
        server.hold_tasks()
        assert command(name, argument, *settings, "--set=earthengine.wait=false", "--out", tmp_path / name) == 0
        server.release_tasks()
        assert command("status", tmp_path / name, "--wait", QUICK_STATUS) == 0
        np.testing.assert_array_equal(read(tmp_path / name / "map.tif"), read(exported(server)[-1]))
    assert (steps(server), server.assets()) == (ONCE[1:] * 2, [])


def test_a_scene_that_arrives_meanwhile_does_not_restart_the_job(place, tmp_path):
    first = simulate_scenes(tmp_path / "first", ["2022-02-25"], size=48)
    with StandIn([first.folder]) as server, mock.patch.object(place, "server", server):
        detach(place, tmp_path / "out", {"dates": ["2022-02-20/2022-03-05"]})
        server.add_imagery(simulate_scenes(tmp_path / "later", ["2022-03-02"], size=48).folder)
        server.release_tasks()
        assert command("status", tmp_path / "out", "--wait", QUICK_STATUS) == 0
        assert steps(server) == ONCE
    assert [scene.date for scene in cropmap.open_run(tmp_path / "out").result.scenes] == [date(2022, 2, 25)]


@pytest.mark.parametrize("accepted", [True, False])
def test_a_run_killed_while_starting_each_step_leaves_one_task_of_each(place, server, tmp_path, monkeypatch, accepted):
    start, killed_at = ee.data.exportImage, set()

    def killed(request_id, request):
        if request_id in killed_at:
            return start(request_id, request)
        killed_at.add(request_id)
        if accepted:
            start(request_id, request)
        raise KeyboardInterrupt

    monkeypatch.setattr(ee.data, "exportImage", killed)
    for _ in ONCE[:2]:
        with pytest.raises(KeyboardInterrupt):
            place.run(tmp_path)
    server.release_tasks()
    assert [command("status", tmp_path, "--wait", QUICK_STATUS) for _ in range(2)] == [130, 0]
    assert (steps(server), server.count("image:export"), server.assets()) == (ONCE, 3, [])


def test_a_lost_reply_whose_repeat_is_refused_is_still_found(place, server, tmp_path):
    server.fail("image:export", "lost")
    server.fail("image:export", "503")
    assert place.run(tmp_path, {"earthengine.retries": 1})["map"]["state"] == "SUCCEEDED"
    assert steps(server) == ONCE


@pytest.mark.parametrize("state", ["FAILED", "CANCELLED"])
def test_a_failed_copy_fails_the_run_and_only_it_starts_anew(place, server, tmp_path, state):
    server.fail_task("Not enough space in Google Drive.", state, when=named("_map_"))
    with pytest.raises(ServiceError, match="Not enough space in Google Drive"):
        place.run(tmp_path)
    assert not (tmp_path / "summary.json").exists()
    assert command("status", tmp_path) == 1
    assert place.run(tmp_path)["map"]["state"] == "SUCCEEDED"
    assert steps(server) == [*ONCE, "copy"]


def test_a_failure_shown_by_status_names_a_remedy_that_works(place, server, tmp_path, capsys):
    server.fail_task("Quota exceeded: the project has no room for assets.")
    detach(place, tmp_path)
    server.release_tasks()
    assert command("status", tmp_path) == command("status", tmp_path) == 1
    assert "--set earthengine.composites=none" in capsys.readouterr().err
    assert place.run(tmp_path, {"earthengine.composites": "none"})["map"]["state"] == "SUCCEEDED"
    assert steps(server) == ONCE


def test_a_task_that_lacks_memory_goes_again_smaller_and_then_gives_up(place, server, tmp_path):
    def sides():
        return [task.request["assetExportOptions"]["tileSize"]["value"] for task in server.operations[1:-1]]

    server.fail_task("memory", times=2, when=named("classified"))
    assert place.run(tmp_path / "mended")["map"]["state"] == "SUCCEEDED"
    assert sides() == [256, 128, 64]
    server.reset()
    server.fail_task("memory", times=None, when=named("classified"))
    with pytest.raises(ServiceError, match=r"did not compute the map.*memory.*fewer features"):
        place.run(tmp_path / "hopeless")
    assert sides() == [256, 128, 64, 32]


def test_tasks_that_the_service_has_forgotten_may_have_left_their_results(place, server, tmp_path, capsys):
    detach(place, tmp_path)
    for _ in ONCE[:2]:
        server.release_tasks()
        server.operations.clear()
        assert next_step(server, tmp_path) == 3
    file = cropmap.open_run(tmp_path).summary["map"]["file"]
    server.release_tasks()
    server.operations.clear()
    assert command("status", tmp_path) == 1
    assert f"Look for {file}" in capsys.readouterr().err


@pytest.mark.parametrize("between_tasks", [False, True])
def test_cancel_stops_the_job_and_removes_its_scratch(place, server, tmp_path, between_tasks):
    detach(place, tmp_path)
    assert next_step(server, tmp_path) == 3
    if between_tasks:
        server.release_tasks()
    assert server.assets()
    assert command("cancel", tmp_path, QUICK_STATUS) == 0
    assert (server.operations[-1].state == "CANCELLED", server.assets()) == (not between_tasks, [])
    assert (command("status", tmp_path), cropmap.cancel(tmp_path), steps(server)) == (1, [], ONCE[:2])
    server.release_tasks()
    assert place.run(tmp_path)["map"]["state"] == "SUCCEEDED"


def test_other_settings_stop_the_task_that_nobody_waits_for(place, server, tmp_path):
    detach(place, tmp_path)
    detach(place, tmp_path, {"dates": ["2022-02-25"]})
    assert [task.state == "CANCELLED" for task in server.operations] == [True, False]


def test_kept_composites_spare_the_next_run_the_scenes(place, server, tmp_path):
    place.run(tmp_path, {"earthengine.composites": "keep"})
    [kept] = server.assets()
    assert "composites" in kept
    place.run(tmp_path, {"classifier": "ml"})
    assert (steps(server), server.assets()) == ([*ONCE, *ONCE[1:]], [])


def test_an_asset_that_is_not_ours_is_never_touched(place, server, tmp_path):
    place.run(tmp_path, {"earthengine.composites": "keep"})
    [replaced], own = server.assets(), "projects/stand-in/assets/thesis"
    ee.data.deleteAsset(replaced)
    for name in (replaced, own):
        server.add_image(name, {"b": np.ones((2, 2))}, crs=place.simulation.crs, transform=place.simulation.transform)
    ledger = json.loads(ledger_path(tmp_path).read_text("utf-8"))
    ledger["exports"].append(ledger["exports"][0] | {"name": "thesis", "request_id": "edited", "identity": ""})
    ledger_path(tmp_path).write_text(json.dumps(ledger))
    with pytest.raises(ServiceError, match="is not the one that cropmap made"):
        place.run(tmp_path, {"classifier": "ml"})
    cropmap.cancel(tmp_path)
    assert [ee.data.getAsset(name)["type"] for name in (replaced, own)] == ["IMAGE", "IMAGE"]


def test_status_leaves_a_job_to_the_cropmap_that_is_at_work(place, server, tmp_path):
    detach(place, tmp_path)
    server.release_tasks()
    with open_run_folder(tmp_path, "run"):
        assert command("status", tmp_path) == 3
        assert command("cancel", tmp_path) == 1
    assert (steps(server), len(server.assets())) == (ONCE[:1], 1)


def test_a_job_that_was_started_in_another_folder_is_not_carried_on(place, server, tmp_path, capsys):
    detach(place, tmp_path / "theirs")
    server.release_tasks()
    shutil.copytree(tmp_path / "theirs", tmp_path / "sent")
    assert (command("status", tmp_path / "sent"), steps(server)) == (2, ONCE[:1])
    assert "Give its command again" in capsys.readouterr().err
    place.run(tmp_path / "sent")
    assert steps(server) == ONCE
