from datetime import date, timedelta

import ee
import numpy as np
import pytest

from tests.standin.helpers import CRS, ROOT, TRANSFORM, box, pixels, point, to_asset

pytestmark = [pytest.mark.earthengine, pytest.mark.usefixtures("server")]
SCENES, SIDE, TILE = "TEST/SCENES", 8192, 256**2 / 1e6


@pytest.fixture(scope="module", autouse=True)
def year(running):
    """A scene of 82 km every five days, with coarse pixels to keep it small."""
    for step in range(73):
        day, transform = date(2021, 1, 3) + timedelta(5 * step), [10 * SIDE, 0, 603000, 0, -10 * SIDE, 3548400]
        running.add_image(SCENES, {"B4": np.uint16([[step]])}, crs=CRS, transform=transform, collection=True, date=day)


def median(months=3):
    return ee.ImageCollection(SCENES).filterDate("2021-01-01", ee.Date("2021-01-01").advance(months, "month")).median()


def exported(server, image, side=512):
    assert to_asset(server, image, str(len(server.operations)), side, side)["state"] == "COMPLETED"
    return server.operations[-1].hours


def sampled(server, image, places):
    table = ee.FeatureCollection([ee.Feature(point(*place)) for place in places])
    image.sampleRegions(table, projection=ee.Projection(CRS, TRANSFORM)).size().getInfo()
    return server.requests[-1].hours


@pytest.mark.parametrize(
    ("months", "a_million", "a_thousand"),
    [(3, (0.09, 0.10), (0.55, 1.3)), (6, (0.13, 0.29), (0.9, 1.9)), (12, (0.25, 0.38), (1.9, 3.5))],
)
def test_the_published_table(server, months, a_million, a_thousand):
    assert exported(server, median(months), 256) / TILE == pytest.approx(np.mean(a_million))
    scattered = [(300 * i, 300 * j) for i in range(5) for j in range(4)]
    assert sampled(server, median(months), scattered) * 50 == pytest.approx(np.mean(a_thousand))


def test_points_never_cost_more_than_their_tiles(server):
    assert sampled(server, median(), [(i, i) for i in range(40)]) == pytest.approx(exported(server, median(), 10))


def test_only_a_clip_skips_tiles(server):
    whole, corner = exported(server, median()), box(0, 0, 256, 20)
    assert exported(server, median().clip(corner).unmask(0, False)) == pytest.approx(whole / 4)
    assert exported(server, median().updateMask(ee.Image(1).clip(corner))) == pytest.approx(whole)


def test_only_the_scenes_read_are_charged(server):
    both = median(3).addBands(median(12))
    assert exported(server, both.select(0), 256) == pytest.approx(0.095 * TILE)
    assert sampled(server, both, [(SIDE + 300, 0)]) == 0


def test_a_coarse_request_pays_for_its_own_pixels_unless_it_is_reprojected(server):
    coarse = {"transform": [100, 0, 603000, 0, -100, 3548400]}
    pixels(median(), 100, 100, **coarse), pixels(median().reproject(CRS, TRANSFORM), 100, 100, **coarse)
    assert [request.hours for request in server.requests] == pytest.approx([0.00095, 0.095])


def test_assets_and_classifying_cost_little_and_everything_adds_up(server):
    first = exported(server, median())
    tree = ee.Classifier.decisionTree("1) root 9 9 9\n2) B4<=1 9 9 0 *\n3) B4>1 9 9 1 *")
    copy, classes = exported(server, ee.Image(ROOT + "0")), exported(server, ee.Image(ROOT + "0").classify(tree))
    assert (copy, classes) == pytest.approx((0.001 * 4 * TILE, 0.006 * 4 * TILE))
    assert [each.classified for each in server.operations] == [0, 0, 512**2]
    twice = sampled(server, median(), [(0, 0)]) + sampled(server, median(), [(0, 0)])
    assert server.meter.hours == pytest.approx(first + copy + classes + twice)
    billed = ee.data.getOperation(server.operations[0].name)["metadata"]["batchEecuUsageSeconds"]
    assert billed == pytest.approx(first * 3600)


def test_each_page_of_a_table_pays_for_all_of_it(server):
    table = median().sample(box(0, 0, 50, 30), projection=ee.Projection(CRS, TRANSFORM))
    ee.data.computeFeatures({"expression": table, "fileFormat": "PANDAS_DATAFRAME"})
    first, second = (request.hours for request in server.requests)
    assert first == second > 0
