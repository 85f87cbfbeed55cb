"""A job stays within the service's limits on memory, requests and hours. The places are simulated."""

import re
import time
from unittest import mock

import ee
import numpy as np
import pytest
import shapely

import cropmap
from benchmarks.earthengine import bill, simulate_job
from features.earthengine import client as clients
from features.earthengine.failures import Busy
from features.earthengine.reading import read_bands
from pipeline.commands import check
from pipeline.engines.cost import Cost
from pipeline.engines.earthengine.chain import tile_side_for
from tests.earthengine.place import command, opened, steps
from tests.standin import StandIn, simulate_scenes

pytestmark = pytest.mark.earthengine


def test_the_default_with_312_features_reads_the_scenes_once(tmp_path):
    settings = simulate_job(tmp_path, side=48, periods=12, samples=300, scenes=1)
    settings |= {"assessment.folds": 2, "parameters": {"n_estimators": 5, "landmarks": 64, "tree_share": 0.3}}
    with StandIn([tmp_path / "scenes"]) as server, mock.patch("pipeline.report.write_report"):
        with mock.patch("pipeline.stages.region.REGION_PIXELS", 300):
            found = bill(server, settings)
        assert (found.requests_on_scenes, server.assets()) == (1, [])
        assert all(request.status in (200, 404) for request in server.requests), "no request was too heavy"
        assert [(step, task.state) for step, task in zip(steps(server)[:3], server.operations, strict=False)] == [
            (step, "SUCCEEDED") for step in ("composites", "classified", "copy")
        ]
        assert [bool(task.classified) for task in server.operations[:3]] == [False, True, False]
    assert (found.summary["features_offered"], found.summary["accuracy"]["overall"] > 0.9) == (312, True)
    assert found.hours["task: composites"] == pytest.approx(found.export_of_county, rel=0.01)


def test_tiles_outside_the_county_are_skipped(place, tmp_path):
    scenes = simulate_scenes(tmp_path / "scenes", ["2022-02-25"], size=600)
    boundary = place.write("ell.gpkg", [shapely.box(0, 0, 600, 600) - shapely.box(200, 200, 600, 600)])
    with StandIn([scenes.folder]) as server, mock.patch.object(place, "server", server):
        flags = {"boundary": str(boundary), "dates": ["2022-02-25"], "features.textures": []}
        place.run(tmp_path / "out", flags | {"export": "download"})
        estimate = opened(place.flags(flags))[0].cost()
        composites, classified = server.operations
    assert classified.classified == 5 * 256**2
    assert estimate.pixels == 600**2 - (600 - 256) ** 2
    assert composites.hours == pytest.approx(5 * 256**2 / 1e6 * 1.1 * 0.095 / 18, rel=0.01)


@pytest.mark.parametrize(("bands", "halo", "side"), [(30, 1, 256), (168, 1, 128), (312, 7, 128), (2_000, 15, 32)])
def test_the_tile_follows_the_number_of_bands(bands, halo, side):
    assert tile_side_for(bands, halo) == side


def test_pieces_share_the_size_that_worked(place, server):
    imagery = opened(place.flags({"earthengine.concurrency": 1}))[0]
    server.requests.clear()
    server.fail(
        "image:computePixels", "memory", None, when=lambda request: not re.search(rb'"width":6\b', request.body)
    )
    values = read_bands(imagery.client, ee.Image.constant(7).rename("a"), ["a"], imagery.grid, 24, np.uint8)
    assert (values == 7).all()
    assert [request.status for request in server.requests] == [400, 400, *[200] * 64]


def test_a_restricted_project_is_asked_one_request_at_a_time(place, server):
    client = opened(place.flags())[0].client
    server.restrict(slots=1, seconds=0.3)
    assert list(client.each(lambda n: client.value(ee.Number(n).add(1)), range(8))) == list(range(1, 9))
    server.requests.clear()
    list(client.each(lambda n: client.value(ee.List.sequence(1, 5_000).size()), range(16)))
    assert [request.status for request in server.requests] == [200] * 16


def test_the_default_waits_outlast_a_slot_of_five_minutes(place, server, monkeypatch):
    client, waited = opened(place.flags({"earthengine.first_wait": 1}))[0].client, []
    monkeypatch.setattr(clients, "time", mock.Mock(time, sleep=waited.append))
    monkeypatch.setattr(clients.random, "uniform", min)
    server.fail("value:compute", "429", None)
    with pytest.raises(Busy):
        client.value(ee.Number(1).add(1))
    assert 300 < sum(waited) < 900


def test_the_estimate_is_googles_for_a_season_of_quanjiaos_box():
    # Google's rates for 25 million pixels over 3 and 12 months, and for 1,000 points over 6.
    assert Cost(25_000_000, 18, 1).of_run(500, 4_000) == pytest.approx([2.25, 2.5])
    assert Cost(25_000_000, 73, 1).one_pass == pytest.approx([6.25, 9.5])
    assert Cost(25_000_000, 36, None).of_points(1_000) == pytest.approx([0.9, 1.9])
    assert Cost(25_000_000, 36, None).of_run(5_000, 4_000)[0] > 3 * 25 * 0.13


def test_check_estimates_the_cost_and_does_not_spend_it(place, server, capsys, monkeypatch):
    assert command("check", *place.arguments()) == 0
    assert re.search(r"Estimate: a run costs [\d.]+ to [\d.]+ EECU-hours.*each in 3 scenes", capsys.readouterr().out)
    server.reset()
    monkeypatch.setattr(check, "MOST_HOURS_TO_CHECK", 0)
    assert "not read at the samples" in cropmap.check(**place.flags()).notes[-1].en
    assert not any(b"sampleRegions" in request.body for request in server.requests)
