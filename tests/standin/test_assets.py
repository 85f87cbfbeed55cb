import threading

import ee
import numpy as np
import pytest

from tests.standin.helpers import CRS, PINNED, ROOT, band, box, exists, finish, grid, point, row, to_asset

pytestmark = [pytest.mark.earthengine, pytest.mark.usefixtures("server")]


def export(name="map"):
    return ee.batch.Export.image.toAsset(ee.Image(1), "d", ROOT + name, region=box(0, 0, 2, 1), **PINNED)


def listed(folder):
    return [(each["type"], each["name"]) for each in ee.data.listAssets(folder)["assets"]]


def test_a_project_has_no_folder_at_first(server):
    assert not exists(ROOT)
    assert "does not exist" in finish(server, export())["error_message"]
    for call in (lambda: ee.data.createFolder(ROOT + "a"), lambda: listed(ROOT)):
        with pytest.raises(ee.EEException, match="does not exist"):
            call()
    ee.data.createFolder(ROOT)
    assert (ee.data.getAsset(ROOT)["type"], listed(ROOT)) == ("FOLDER", [])
    assert finish(server, export())["state"] == "COMPLETED"
    server.reset()
    assert (exists(ROOT), exists(ROOT + "map"), server.assets()) == (False, False, [])


def test_folders(server):
    ee.data.createFolder(ROOT), ee.data.createFolder(ROOT + "a"), finish(server, export("a/map"))
    assert (listed(ROOT), listed(ROOT + "a")) == ([("FOLDER", ROOT + "a")], [("IMAGE", ROOT + "a/map")])
    assert server.assets() == [ROOT + "a/map"]
    for name in ("", "a", "a/map"):
        with pytest.raises(ee.EEException, match="Cannot overwrite"):
            ee.data.createFolder(ROOT + name)
    with pytest.raises(ee.EEException, match="has children"):
        ee.data.deleteAsset(ROOT + "a")
    ee.data.deleteAsset(ROOT + "a/map"), ee.data.deleteAsset(ROOT + "a")
    assert (listed(ROOT), server.assets()) == ([], [])


def test_an_image_asset_keeps_what_the_image_had(server, upload):
    image = upload(a=np.ma.masked_equal(np.int16([4, 0, 6]), 0), b=np.float32([0.5, 1, 2])).set("made_by", "us")
    to_asset(server, image, "map", 2, 1, shardSize=64, pyramidingPolicy={".default": "mode", "b": "mean"})
    stored, first = ee.Image(ROOT + "map"), ee.data.getAsset(ROOT + "map")
    assert (row(stored.select("a"), 3), row(stored.select("b"), 3)) == ([4, None, None], [0.5, 1, None])
    assert stored.bandTypes().getInfo() == image.bandTypes().getInfo()
    assert (first["type"], first["sizeBytes"], first["properties"]) == ("IMAGE", "12", {"made_by": "us"})
    assert "Cannot overwrite" in to_asset(server, image, "map", 2, 1)["error_message"]
    assert ee.data.getAsset(ROOT + "map") == first
    to_asset(server, image, "map", 2, 1, overwrite=True)
    assert ee.data.getAsset(ROOT + "map")["updateTime"] > first["updateTime"]


def test_pyramiding_policies_are_checked(server):
    with pytest.raises(ee.EEException, match="pyramiding_policy"):
        to_asset(server, ee.Image(1), "map", 1, 1, pyramidingPolicy={".default": "most"})
    assert "lacks: 'x'" in to_asset(server, ee.Image(1), "map", 1, 1, pyramidingPolicy={"x": "mode"})["error_message"]


def test_a_task_that_is_cancelled_at_work_leaves_nothing(server, monkeypatch):
    working, cancelled, image = threading.Event(), threading.Event(), server.exporter.image

    def slow(*arguments):
        working.set(), cancelled.wait(10)
        return image(*arguments)

    monkeypatch.setattr(server.exporter, "image", slow)
    ee.data.createFolder(ROOT)
    (task := export()).start()
    working.wait(10), task.cancel(), cancelled.set(), server.release_tasks()
    assert (task.status()["state"], server.assets()) == ("CANCELLED", [])


def test_chained_samples_go_through_a_table_asset(server, upload):
    first, second = upload(a=np.arange(5100).reshape(51, 100)), upload(b=-np.arange(5100).reshape(51, 100))
    table = second.sampleRegions(
        first.sampleRegions(ee.FeatureCollection(box(0, 0, 100, 51)), geometries=True), geometries=True
    )
    ee.data.createFolder(ROOT)
    assert finish(server, ee.batch.Export.table.toAsset(table, "d", ROOT + "rows"))["state"] == "COMPLETED"
    stored = ee.FeatureCollection(ROOT + "rows")
    rows = stored.reduceColumns(ee.Reducer.toList(2), ["a", "b"]).get("list").getInfo()
    assert rows != sorted(rows) == [[i, -i] for i in range(5100)]
    assert len(ee.data.computeFeatures({"expression": stored})["features"]) == 1000
    listing = ee.FeatureCollection([ee.Feature(point(0, 0), {"p": [1, 2]})])
    assert (
        "Unable to encode" in finish(server, ee.batch.Export.table.toAsset(listing, "d", ROOT + "p"))["error_message"]
    )


def test_clip_by_a_projected_multipolygon():
    def ring(left, top, right, bottom):
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        return [[603000 + 10 * col, 3548400 - 10 * line] for col, line in corners]

    shape = ee.Geometry.MultiPolygon([[ring(0, 0, 3, 3), ring(1, 1, 2, 2)], [ring(4, 1, 5, 2)]], CRS, False, None, True)
    assert band(ee.Image(1).clip(shape), 5, 2).filled(0).tolist() == [[1, 1, 1, 0, 0], [1, 0, 1, 0, 1]]


def test_workload_tags(server):
    with ee.data.workloadTagContext("a-run_1"):
        ee.Number(1).add(1).getInfo(), ee.Image(1).getMapId()
    with pytest.raises(ee.EEException, match="Invalid workload tag"):
        ee.data.computePixels({"expression": ee.Image(1), "grid": grid(1, 1), "workloadTag": "No."})
    assert [request.workload_tag for request in server.requests] == ["a-run_1", "a-run_1", "No."]
