"""The stand-in against what the real service once answered and exported."""

import json
import re
from urllib.request import urlopen

import ee
import numpy as np
import pytest
import rasterio
import shapely
import yaml

from tests.standin.helpers import finish
from tests.standin.registry import ALGORITHMS

pytestmark = [pytest.mark.earthengine, pytest.mark.usefixtures("server")]
BUFFERS = "test_pytest_gee.test_feature_collection_regression_no_index"


def read(path):
    return yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


@pytest.fixture(scope="module")
def recorded(data):
    """For each name, (request, answer), of those that need no asset of Google's and no algorithm that we lack."""
    cases = {}
    for path in sorted((data / "earth-engine-output/regression").glob("*.request.yml")):
        used = set(re.findall(r"functionName: (\S+)", path.read_text(encoding="utf-8")))
        if used <= {"If", *ALGORITHMS} and not any(".load" in name for name in used):
            name = path.name.removesuffix(".request.yml")
            cases[name] = read(path), read(path.with_name(f"{name}.answer.yml"))
    return cases


def computed(server, expression):
    body = json.dumps({"expression": expression}).encode()
    with urlopen(f"{server.url}/v1alpha/projects/p/value:compute", body) as reply:
        return json.load(reply)["result"]


def rounded(value, places):
    if isinstance(value, dict):
        return {key: rounded(each, places) for key, each in value.items()}
    if isinstance(value, list):
        return [rounded(each, places) for each in value]
    return round(value, places) if isinstance(value, float) else value


def test_recorded_answers(server, recorded):
    ours, theirs = {}, {}
    for name in recorded.keys() - {BUFFERS}:
        request, theirs[name] = recorded[name]
        # The recorders rounded numbers, and most of them dropped a table's columns.
        places = 3 if name.endswith("prescision") else 4 if "geo_interface" in name else 6
        ours[name] = rounded(computed(server, request), places)
        if "columns" in ours[name] and "columns" not in theirs[name]:
            del ours[name]["columns"]
    assert ours == theirs
    assert len(ours) == 27


def test_recorded_buffers_have_their_corners_on_our_circles(server, recorded):
    """The service uses its error margin to draw seven corners. The record has them to 0.0001°."""
    request, answer = recorded[BUFFERS]
    for ours, theirs in zip(computed(server, request)["features"], answer["features"], strict=True):
        circle, corners = shapely.geometry.shape(ours.pop("geometry")), theirs.pop("geometry")["coordinates"][0]
        assert shapely.distance(circle.exterior, shapely.points(corners)).max() < 0.0001 / 2**0.5
        assert ours == theirs


def test_an_export_is_laid_out_as_the_recorded_one(server, data):
    with rasterio.open(next((data / "earth-engine-output/export").glob("*.tif"))) as real:
        values = np.ma.masked_invalid(real.read())
        images = []
        for start in range(0, real.count, 17):
            # Each month has the same band names, which addBands numbers.
            names = [re.sub(r"_\d+$", "", name) for name in real.descriptions[start : start + 17]]
            month = dict(zip(names, values[start : start + 17], strict=True))
            server.add_image(f"recorded/{start}", month, crs=real.crs, transform=real.transform)
            images.append(ee.Image(f"recorded/{start}"))
        # It was asked for by scale alone, so its pixels must come from snapping the region to that scale.
        region = ee.Geometry.Rectangle(np.add(real.bounds, np.array([1, 1, -1, -1]) * real.res[0] / 3).tolist())
        image = ee.Image.cat(images).setDefaultProjection("EPSG:4326")
        # 206 doubles are past our cap on a whole tile, which is stricter than the service was with this small region.
        task = ee.batch.Export.image.toDrive(image, "recorded", region=region, scale=10, shardSize=128)
        assert finish(server, task).get("error_message") is None
        with rasterio.open(server.drive / "recorded.tif") as ours:
            assert ours.transform.almost_equals(real.transform, 1e-12)
            assert {**ours.profile, "transform": None} == {**real.profile, "transform": None}
            assert (ours.descriptions, ours.tags()) == (real.descriptions, real.tags())
            np.testing.assert_array_equal(ours.read(), real.read())
