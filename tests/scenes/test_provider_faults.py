"""One faulty item of a catalogue does not stop a run, and what items declare is used."""

import json
from datetime import date
from functools import partial
from itertools import count

import numpy as np
import pytest
import shapely

from features.errors import InputError, ServiceError
from features.scenes import files, remote, stac
from features.scenes.evidence import Basis
from features.scenes.release import release_scenes
from features.scenes.scene import Access
from features.scenes.settings import SceneSettings
from tests.scenes.making import LOSSLESS, advice, fields, find, reds, refusal, whole, write
from tests.scenes.server import Catalogue

BOX = (118, 32, 118.2, 32.2)
MARCH = [(date(2022, 3, 1), date(2022, 3, 31))]
CROP = fields(bands=("B2", "B4", "B8")).astype(np.int32)
SAND = CROP - np.array([-1500, -2800, -300])[:, None, None]
FLAG = "earthsearch:boa_offset_applied"


@pytest.fixture
def server(monkeypatch):
    catalogue = Catalogue()
    monkeypatch.setattr(stac, "Access", partial(Access, first_wait=0))
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY", raising=False)
    yield catalogue
    catalogue.stop()
    release_scenes()
    remote._tokens.clear()


@pytest.fixture
def publish(server, tmp_path):
    def add(day, pixels=CROP, keys=("blue", "red", "nir"), name="S2A", box=BOX, declared=None, **properties):
        name, assets = f"{name}_{day}_{len(server.items)}", {}
        for key, band in zip(keys, pixels, strict=True):
            path, options = (f"/{name}/{key}.jp2", LOSSLESS) if "jp2" in key else (f"/{name}/{key}.tif", {})
            server.files[path] = write(tmp_path / path[1:], band.astype(np.uint16), **options).read_bytes()
            assets[key] = {"href": server.url + path} | (declared or {})
        properties |= {"datetime": f"2022-03-{day}T03:00:00Z", "updated": "2022-04-01"}
        geometry = shapely.geometry.mapping(shapely.box(*box))
        item = {"type": "Feature", "id": name, "properties": properties, "assets": assets, "geometry": geometry}
        server.items.append(item)
        return item

    return add


def search(server, spans=MARCH, **settings):
    return find(f"{server.url}/v1", BOX, spans, cache_gb=0, **settings)


FAULTS = {
    "lacks a band": lambda item, server: item["assets"].pop("nir"),
    "answers 404": lambda item, server: server.files.pop(f"/{item['id']}/nir.tif"),
    "is not an image": lambda item, server: server.files.update({f"/{item['id']}/blue.tif": b"<Error/>" * 200}),
    "needs keys": lambda item, server: item["assets"]["red"].update(href="s3://sentinel-s2-l2a/B04.jp2"),
    "is malformed": lambda item, server: item["assets"]["red"].pop("href"),
    "is impossible": lambda item, server: [a.update({"raster:scale": 0.01}) for a in item["assets"].values()],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_item_is_left_out_unless_its_period_would_be_empty(server, publish, fault):
    *_, broken = publish(10), publish(11), publish(22)
    FAULTS[fault](broken, server)
    found = search(server)
    assert [scene.day.day for scene in found.scenes] == [10, 11]
    assert any(note.en.startswith(f"{broken['id']} was left out") for note in found.notes)
    halves = [(date(2022, 3, 1), date(2022, 3, 15)), (date(2022, 3, 16), date(2022, 3, 31))]
    with pytest.raises(InputError, match=f"only scene of 2022-03-16 to 2022-03-31 is {broken['id']}") as error:
        search(server, halves)
    assert len(search(server, halves, **advice(str(error.value), "exclude")).scenes) == 2


def test_a_faulty_item_does_not_displace_an_older_whole_one(server, publish):
    older = publish(10, **{"s2:processing_baseline": "02.14"})
    publish(10, **{"s2:processing_baseline": "03.01"})["assets"].pop("nir")
    assert [scene.id for scene in search(server).scenes] == [older["id"]]


def test_bands_that_most_items_lack(server, publish):
    publish(10)
    for day in (11, 12):
        publish(day)["assets"].pop("blue")
    refusal(f"{server.url}/v1", r"lacks B2.*scenes\.only_bands", bounds=BOX, spans=MARCH, cache_gb=0)
    assert len(search(server, only_bands=("red", "nir")).scenes) == 3


def test_jpeg_2000_assets_keep_the_offset_whatever_the_flag_says(server, publish):
    publish(10, CROP + 1000, ("blue-jp2", "red-jp2", "nir-jp2"), **{FLAG: True, "s2:processing_baseline": "04.00"})
    assert reds(search(server)) == [0.045]


@pytest.mark.parametrize(("flag", "added"), [(True, 1000), (False, 0)])
def test_a_wrong_flag_over_pale_ground_is_told_by_the_other_dates(server, publish, flag, added):
    for day, facts in ((10, (True, 0)), (11, (flag, added)), (12, (False, 1000))):
        publish(day, SAND + facts[1], **{FLAG: facts[0], "s2:processing_baseline": "04.00"})
    found = search(server)
    assert reds(found) == [0.325] * 3
    assert [scene.evidence.offset for scene in found.scenes] == [Basis.METADATA, Basis.PIXELS, Basis.METADATA]


@pytest.mark.parametrize(
    ("name", "keys", "factor", "declared"),
    [
        ("landsat", ("blue", "red", "nir08"), 1, {"raster:bands": [{"scale": 0.0001, "offset": 0}]}),
        ("landsat_LC08", ("SR_B2", "SR_B4", "SR_B5"), 2, {"bands": [{"raster:scale": 0.00005}]}),
        ("S2A", ("B02", "B04", "B08"), 4, {"raster:scale": 0.000025, "raster:offset": 0}),
        ("HLS.L30.T50SNA", ("B02", "B04", "B05"), 1, None),
    ],
)
def test_an_item_s_own_scale(server, publish, name, keys, factor, declared):
    publish(10, CROP * factor, keys, name, declared=declared)
    (scene,) = search(server).scenes
    np.testing.assert_allclose(whole(scene).band(scene.sensor.band_for("nir")), CROP[2] / 10_000, rtol=1e-6)
    assert scene.evidence.scale == (Basis.METADATA if declared else Basis.PRODUCT)


def test_footprints_tell_a_half_from_a_repeat(server, publish):
    for north, baseline in ((32.1, "02.14"), (32.1, "03.00"), (32.2, "02.08")):
        publish(10, box=(118, north - 0.1, 118.2, north), **{"s2:processing_baseline": baseline})
    assert [scene.version for scene in search(server).scenes] == [3, 2.08]


def test_saved_items_are_signed_again(server, publish, tmp_path):
    for asset in publish(10)["assets"].values():
        asset["href"] += "?se=2022-04-01&sig=EXPIRED"
    server.needs_token = True
    (tmp_path / "saved.json").write_text(json.dumps({"type": "FeatureCollection", "features": server.items}))
    assert reds(find(tmp_path / "saved.json", token_url=f"{server.url}/token", cache_gb=0)) == [0.045]


@pytest.mark.parametrize("limited", ["/v1", "red.tif", "range"])
def test_a_rate_limit_is_waited_out(server, publish, limited):
    publish(10, fields((200, 200), bands=("B2", "B4", "B8")))
    tries, server.failure = count(), 429

    def is_limited(request):
        is_later_range = request.path.endswith("red.tif") and "=0-" not in request.headers.get("Range", "=0-")
        return (is_later_range if limited == "range" else request.path.endswith(limited)) and next(tries) < 8

    server.fails = is_limited
    assert reds(search(server)) == [0.045]
    assert next(tries) > 8


def test_the_waits_for_a_busy_server_reach_two_minutes(server, publish, monkeypatch):
    waits = []
    monkeypatch.setattr(stac, "Access", Access)
    monkeypatch.setattr(files, "time", type("Clock", (), {"sleep": waits.append}))
    publish(10)
    server.fails = lambda request: request.path.endswith("blue.tif")
    with pytest.raises(ServiceError, match=r"503.*scenes\.exclude"):
        search(server, retries=SceneSettings().retries)
    assert 120 <= sum(waits) < 150
