import io
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import ee
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import rasterio

from tests.standin.helpers import CRS, L1C, PINNED, TRANSFORM, box, finish, grid, pixels, point

pytestmark = [pytest.mark.earthengine, pytest.mark.usefixtures("server")]


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr("googleapiclient.http.random.random", lambda: 0)


def small_export():
    return ee.batch.Export.image.toDrive(ee.Image(1).byte(), "small", region=box(0, 0, 2, 2), **PINNED)


@pytest.mark.parametrize(
    ("bands", "size", "message"),
    [(1, (32769, 1), "32768"), (1025, (1, 1), "1024"), (1, (2400, 2400), "less than or equal to 50331648 bytes")],
)
def test_pixel_limits(bands, size, message):
    with pytest.raises(ee.EEException, match=message):
        pixels(ee.Image.constant([0.1] * bands), *size)


def test_geotiff_download(upload):
    content = ee.data.computePixels(
        {"expression": upload(a=np.int16([5])), "fileFormat": "GEO_TIFF", "grid": grid(2, 1)}
    )
    with rasterio.open(io.BytesIO(content)) as raster:
        assert raster.read(1, masked=True).tolist() == [[5, None]]
        assert list(raster.transform)[:6] == TRANSFORM


def test_thumbnails_and_tiles(upload):
    image, style = upload(a=np.uint8([0, 1])), {"min": 0, "max": 1, "palette": ["red", "0000ff"]}
    picture = PIL.Image.open(urlopen(image.getThumbURL({"region": box(0, 0, 3, 1), "dimensions": 3, **style})))
    assert np.array(picture).tolist() == [[[255, 0, 0, 255], [0, 0, 255, 255], [0, 0, 0, 0]]]
    tile = ee.Image(1).getMapId(style)["tile_fetcher"].format_tile_url(0, 0, 0)
    assert PIL.Image.open(urlopen(tile)).getpixel((9, 9)) == (0, 0, 255, 255)


def test_drive_export(server, simulation):
    image = ee.ImageCollection(L1C).limit(1).mosaic().select("B4")
    options = {"cloudOptimized": True, "noData": 0}
    task = ee.batch.Export.image.toDrive(
        image, "red", "maps", region=box(0, 0, 64, 64), formatOptions=options, **PINNED
    )
    assert finish(server, task)["state"] == "COMPLETED"
    with (
        rasterio.open(server.drive / "maps/red.tif") as ours,
        rasterio.open(simulation.folder / "S2_L1C_20220225.tif") as source,
    ):
        assert (ours.transform, ours.nodata, ours.tags(ns="IMAGE_STRUCTURE")["LAYOUT"]) == (source.transform, 0, "COG")
        np.testing.assert_array_equal(ours.read(1), source.read(4))


def test_export_defaults_and_limits(server):
    image, export = ee.Image(1).byte(), ee.batch.Export.image.toDrive
    finish(server, export(image, "coarse", region=box(0, 0, 300, 300), crs=CRS))
    with rasterio.open(server.drive / "coarse.tif") as raster:
        assert raster.res == (1000, 1000)
    assert (
        "Export too large" in finish(server, export(image, region=box(0, 0, 10001, 10000), **PINNED))["error_message"]
    )
    mixed = export(image.addBands(image.float()), region=box(0, 0, 1, 1), **PINNED)
    assert "inconsistent types: Byte and Float32" in finish(server, mixed)["error_message"]


def test_cloud_storage_export_in_several_files(server):
    options = {"region": box(0, 0, 300, 10), "fileDimensions": 256, **PINNED}
    finish(server, ee.batch.Export.image.toCloudStorage(ee.Image(1).byte(), "d", "bucket", "a/map", **options))
    names = sorted(path.name for path in (server.buckets / "bucket/a").iterdir())
    assert names == ["map-0000000000-0000000000.tif", "map-0000000000-0000000256.tif"]


def test_table_export(server):
    finish(server, ee.batch.Export.table.toDrive(ee.FeatureCollection([ee.Feature(point(0, 0), {"k": 3})]), "rows"))
    table = pd.read_csv(server.drive / "rows.csv")
    assert (list(table), table["k"].tolist()) == (["system:index", "k", ".geo"], [3])


@pytest.mark.usefixtures("no_backoff")
def test_a_lost_reply_is_retried_under_one_request_id(server):
    server.fail("image:export", "lost")
    assert finish(server, small_export())["state"] == "COMPLETED"
    assert (server.count("image:export"), len(server.operations)) == (2, 1)
    finish(server, small_export())
    assert [each.results[0].name for each in server.operations] == ["small.tif", "small (1).tif"]


def test_tasks_can_be_held_cancelled_and_failed(server):
    server.hold_tasks()
    (task := small_export()).start()
    assert task.active()
    task.cancel()
    server.fail_task("Not enough space in Google Drive.")
    assert finish(server, small_export())["error_message"] == "Not enough space in Google Drive."
    assert [each["metadata"]["state"] for each in ee.data.listOperations()] == ["FAILED", "CANCELLED"]
    assert not any(each.results for each in server.operations)


@pytest.mark.usefixtures("no_backoff")
@pytest.mark.parametrize("kind", [429, 503])
def test_transient_faults(server, kind):
    server.fail("value:compute", kind, 2, after=1)
    assert [ee.Number(1).add(1).getInfo() for _ in range(2)] == [2, 2]
    assert [request.status for request in server.requests] == [200, kind, kind, 200]


def test_memory_fault_yields_to_tile_scale(server, upload):
    server.fail("value:compute", "memory", None, below_tile_scale=4)
    image = upload(a=[2])
    with pytest.raises(ee.EEException, match="User memory limit exceeded"):
        image.reduceRegion(ee.Reducer.sum(), tileScale=2).getInfo()
    assert image.reduceRegion(ee.Reducer.sum(), tileScale=4).getInfo() == {"a": 2}


def test_a_hang_outlasts_the_deadline(server):
    server.fail("value:compute", "hang")
    with pytest.raises(TimeoutError):
        urlopen(f"{server.url}/v1alpha/projects/p/value:compute", b"{}", timeout=0.05)


def statuses(server, count):
    """Of so many computations, sent at once."""
    body = json.dumps({"expression": ee.serializer.encode(ee.Number(1))}).encode()

    def send(_):
        try:
            with urlopen(f"{server.url}/v1alpha/projects/p/value:compute", body) as reply:
                return reply.status
        except HTTPError as error:
            with error:
                return error.code

    with ThreadPoolExecutor(count) as pool:
        return sorted(pool.map(send, range(count)))


def test_a_restricted_project_runs_so_many_at_once(server):
    server.restrict(slots=2, pause=0.5)
    assert (statuses(server, 4), server.most_in_flight) == ([200, 200, 429, 429], 3)
    server.restrict(seconds=60)
    assert (statuses(server, 1), ee.data.listOperations()) == ([429], [])
    server.restrict(seconds=0.01)
    time.sleep(0.05)
    assert (statuses(server, 1), server.most_in_flight) == ([200], 1)


def test_chosen_tasks_fail(server):
    server.fail_task("memory", times=2, when=lambda request: request["description"] == "small")
    other = ee.batch.Export.image.toDrive(ee.Image(1).byte(), "other", region=box(0, 0, 2, 2), **PINNED)
    errors = [finish(server, task).get("error_message") for task in (other, *(small_export() for _ in range(3)))]
    assert errors == [None, "User memory limit exceeded.", "User memory limit exceeded.", None]


def test_project_faults(server):
    assert ee.data.getProjectConfig()["registrationState"].startswith("REGISTERED")
    server.deny("unregistered")
    with pytest.raises(ee.EEException, match="Project stand-in is not registered"):
        ee.Number(1).getInfo()


def test_command_line(simulation):
    command = [sys.executable, "-m", "tests.standin", "--imagery", simulation.folder]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            assert process.stdout.readline().strip() == f"{L1C}: 3"
            assert url.encode() in urlopen(f"{url}/$discovery/rest").read()
        finally:
            process.terminate()
