"""Providers' real items, with their files replaced by simulated ones on loopback."""

import json
import logging
import pickle
import subprocess
import sys
import traceback
from collections import Counter
from datetime import date
from functools import partial
from urllib.parse import urlsplit

import numpy as np
import pytest
import shapely

from features.errors import InputError, ServiceError
from features.scenes import files, remote, stac
from features.scenes.catalogue import Document
from features.scenes.items import token_address
from features.scenes.reader import SceneReader
from features.scenes.release import release_scenes
from features.scenes.scene import Access
from features.sensors import LANDSAT
from tests.scenes.making import BANDS, LOSSLESS, fields, find, only, reflectance, whole, write
from tests.scenes.server import Catalogue

BOX = (118, 32, 118.2, 32.2)
ANY_TIME = [(date(2015, 1, 1), date(2030, 1, 1))]
ASSETS = {"B2": ("blue", "B02", "B02_10m"), "B4": ("red", "B04", "B04_10m"), "B8": ("nir", "B08", "B08_10m")}
RED = reflectance(fields()[2])
EARTH_SEARCH = "earth_search_v1_sentinel-2-l2a_items"


@pytest.fixture
def server(monkeypatch, tmp_path):
    catalogue = Catalogue()
    monkeypatch.setattr(stac, "Access", partial(Access, first_wait=0))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name, value in {"S3_ENDPOINT": catalogue.url.removeprefix("http://"), "HTTPS": "NO", "VIRTUAL_HOSTING": "FALSE",
                        "ACCESS_KEY_ID": "MYKEYID", "SECRET_ACCESS_KEY": "TOPSECRET"}.items():  # fmt: skip
        monkeypatch.setenv(f"AWS_{name}", value)
    yield catalogue
    catalogue.stop()
    forget()


def forget():
    """As in a new process."""
    release_scenes()
    remote._tokens.clear()


def real_item(data, name, at=0):
    content = json.loads((data / "stac-items" / f"{name}.json").read_text("utf-8"))
    return (content.get("features", [content]) if isinstance(content, dict) else content)[at]


@pytest.fixture
def publish(data, server, tmp_path):
    def add(name=EARTH_SEARCH, added=0, shape=(24, 30), properties=None, at=0, **options):
        item, stored = real_item(data, name, at), fields(shape)
        pixels = {key: stored[BANDS.index(band)] + added for band, keys in ASSETS.items() for key in keys}
        pixels |= dict.fromkeys(("scl", "SCL"), np.full(shape, 4, np.uint8))
        item["assets"] = {key: asset for key, asset in item["assets"].items() if key in pixels}
        for key, asset in item["assets"].items():
            address = urlsplit(asset["href"])
            path = f"/{address.netloc}{address.path}" if address.scheme == "s3" else address.path
            kind = LOSSLESS if path.endswith(".jp2") else options
            server.files[path] = write(tmp_path / "made" / path[-7:], pixels[key], **kind).read_bytes()
            asset["href"] = asset["href"] if address.scheme == "s3" else server.url + path
        item["properties"] |= properties or {}
        item |= {"links": [], "geometry": shapely.geometry.mapping(shapely.box(*BOX))}
        server.items.append(item)
        return item

    return add


def search(server, path="/v1", **settings):
    return find(server.url + path, **{"bounds": BOX, "spans": ANY_TIME, **settings})


@pytest.mark.parametrize(
    ("name", "added", "properties"),
    [
        (EARTH_SEARCH, 0, {}),
        (EARTH_SEARCH, 1000, {"earthsearch:boa_offset_applied": False}),
        (EARTH_SEARCH, 0, {"earthsearch:boa_offset_applied": False}),
        (EARTH_SEARCH, 1000, {"earthsearch:boa_offset_applied": True}),
        ("trimmed_earth_search_sentinel-2-l2a", 0, {}),
        ("earth_search_v1_sentinel-2-c1-l2a_items", 1000, {}),
        ("earth_search_v1_sentinel-2-l1c_items", 1000, {}),
        ("planetary_computer_sentinel-2-l2a_items", 0, {}),
        ("planetary_computer_2019_item", 0, {}),
        ("planetary_computer_2019_item", 1000, {"s2:processing_baseline": "05.00"}),
        ("trimmed_planetary_computer_sentinel-2-l2a", 1000, {}),
        ("trimmed_cdse_sentinel-2-l2a", 1000, {}),
    ],
)
def test_the_offset_is_removed_exactly_once(server, publish, name, added, properties):
    item = publish(name, added, properties=properties)
    (scene,) = search(server).scenes
    assert (scene.id, scene.level) == (item["id"], "L1C" if "l1c" in name else "L2A")
    assert str(scene.day) == item["properties"]["datetime"][:10]
    np.testing.assert_array_equal(whole(pickle.loads(pickle.dumps(scene))).band("B4"), RED)


@pytest.mark.parametrize("path", ["/v1", "/get", "/v1/collections/c"])
def test_an_api_is_asked_for_the_place_and_dates_page_by_page(server, publish, path):
    for at in range(3):
        publish(at=at, properties={"datetime": f"2022-03-1{at}T03:00:00Z"})
    found = search(server, path, spans=[(date(2022, 3, 11), date(2022, 3, 12))])
    assert [(scene.day.day, scene.cloud_source) for scene in found.scenes] == [(11, "SCL"), (12, "SCL")]
    assert server.queries[0]["datetime"].startswith("2022-03-11T00:00:00Z/")
    assert server.queries[0]["bbox"] in (list(BOX), "118.0,32.0,118.2,32.2")
    assert ("sentinel-2-l2a" in server.queries[0].get("collections", "")) == ("collections" not in path)


def test_pages_that_lead_in_a_circle_or_past_the_limit(server, publish, monkeypatch):
    page = {"type": "FeatureCollection", "features": [publish()], "links": [{"rel": "next", "href": "saved.json"}]}
    server.documents["/saved.json"] = page
    assert len(search(server, "/saved.json").scenes) == 1
    monkeypatch.setattr("features.scenes.catalogue.MAX_DOCUMENTS", 1)
    with pytest.raises(InputError, match="Narrow the region"):
        search(server, "/saved.json")


def test_a_password_and_a_key_are_sent_and_never_logged(server, publish, caplog):
    caplog.set_level(logging.DEBUG)
    publish()
    address = server.url.replace("//", "//me:TOPSECRET@") + "/get?key=TOPSECRET"
    assert len(find(address, BOX, ANY_TIME).scenes) == 1
    _, path, signature = server.requests[0]
    assert "TOPSECRET" in path and "TOPSECRET" not in caplog.text and signature.split()[1] not in caplog.text


def test_a_folder_is_read_without_importing_the_client(tmp_path):
    write(tmp_path / "S2_20220312.tif", fields(), BANDS)
    code = f"import sys, tests.scenes.making as m; m.only({str(tmp_path)!r}); print('pystac' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_static_catalogue_with_relative_links(server, publish):
    server.documents["/static/year/item.json"] = publish()
    links = [{"rel": "item", "href": "./item.json"}, {"rel": "child", "href": "../catalog.json"}]
    server.documents["/static/year/collection.json"] = {"type": "Collection", "links": links}
    server.documents["/static/catalog.json"] = {"links": [{"rel": "child", "href": "year/collection.json"}]}
    assert len(search(server, "/static/catalog.json").scenes) == 1
    elsewhere = search(server, "/static/catalog.json", bounds=(0, 0, 1, 1))
    assert not elsewhere.scenes
    assert "no scene of this place" in elsewhere.notes[0].en


def test_a_landsat_item_on_disk(tmp_path):
    stored = fields()[0] + 9000
    write(tmp_path / "band.tif", stored)
    assets = {key: {"href": "band.tif"} for key in ("blue", "green", "red", "nir08", "swir16", "swir22", "qa_pixel")}
    properties = {"datetime": "2022-03-12T02:40:00Z", "platform": "landsat-9"}
    item = {"type": "Feature", "id": "LC09_L2SP", "properties": properties, "assets": assets}
    (tmp_path / "item.json").write_text(json.dumps(item))
    scene = only(tmp_path / "item.json")
    assert (scene.sensor, scene.cloud_source) == (LANDSAT, "QA_PIXEL")
    np.testing.assert_array_equal(whole(scene).band("nir"), (stored * 2.75e-5 - 0.2).astype(np.float32))


def test_a_reprocessed_item_counts_once(server, publish):
    newer = publish()
    server.items.append(
        newer | {"id": "older", "properties": newer["properties"] | {"s2:processing_baseline": "04.00"}}
    )
    assert [scene.id for scene in search(server).scenes] == [newer["id"]]


def test_only_the_window_is_fetched_and_only_once(server, publish, tmp_path):
    publish(shape=(1024, 1024), driver="COG", blocksize=128, compress="none")

    def read():
        (scene,) = search(server).scenes
        return SceneReader(scene, scene.grid[300:360, 300:360]).band("B4")

    np.testing.assert_array_equal(read(), reflectance(fields((1024, 1024))[2, 300:360, 300:360]))
    assert server.bytes_sent < 0.05 * sum(map(len, server.files.values()))
    first = read()
    forget()
    server.requests.clear()
    np.testing.assert_array_equal(read(), first)
    assert not [path for _, path, _ in server.requests if path.endswith(".tif")]

    pieces = list((tmp_path / "cache").rglob("*.piece"))
    for piece in pieces:
        piece.write_bytes(piece.read_bytes()[:20])
    forget()
    np.testing.assert_array_equal(read(), first)
    (pieces[0].parent / "mine.txt").write_text("kept")
    remote.trim_cache(pieces[0].parent, 1e-9)
    assert [path.name for path in pieces[0].parent.iterdir()] == ["mine.txt"]


def test_a_file_that_changes_unannounced_is_fetched_again(server, publish):
    for shape in ((24, 30), (20, 20)):
        server.items.clear()
        forget()
        publish("trimmed_earth_search_sentinel-2-l2a", shape=shape)
        np.testing.assert_array_equal(whole(search(server).scenes[0]).band("B4"), reflectance(fields(shape)[2]))


def test_passing_failures_are_retried(server, publish):
    publish(shape=(256, 256), tiled=True, blockxsize=128, blockysize=128)
    tries = Counter()

    def fails_at_first(request):
        key = request.command, request.path, request.headers.get("Range")
        tries[key] += 1
        return tries[key] == 1

    server.fails = fails_at_first
    (scene,) = search(server).scenes
    np.testing.assert_array_equal(whole(scene).band("B8"), reflectance(fields((256, 256))[6]))


def test_signing_and_no_token_in_any_message(server, publish, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    publish("planetary_computer_2019_item", shape=(640, 640), tiled=True, blockxsize=128, blockysize=128)
    server.needs_token = True
    with pytest.raises(ServiceError, match="403"):
        search(server)
    found = search(server, token_url=f"{server.url}/token", retries=1)
    np.testing.assert_array_equal(whole(found.scenes[0]).band("B4"), reflectance(fields((640, 640))[2]))
    assert sum(path == "/token" for _, path, _ in server.requests) == 1
    shown = [repr(found), str(pickle.dumps(found))]
    SceneReader(found.scenes[0], found.scenes[0].grid[:4, :4]).band("B2")
    server.fails = lambda request: True
    for band in ("B2", "B8"):
        with pytest.raises(ServiceError, match=rf"B0{band[1]}_10m\.tif could not be fetched") as failure:
            whole(found.scenes[0]).band(band)
        shown += traceback.format_exception(failure.value)
    kept = [str(path.read_bytes()) for path in (tmp_path / "cache").rglob("*.piece")]
    assert "TOPSECRET" not in "".join([*shown, *kept, caplog.text])


def test_the_planetary_computer_s_token_address(data):
    item = real_item(data, "planetary_computer_sentinel-2-l2a_items")
    href, document = item["assets"]["B04"]["href"], Document("items.json", item)
    expected = "https://planetarycomputer.microsoft.com/api/sas/v1/token/sentinel2l2a01/sentinel2-l2"
    assert token_address(document, href) == expected
    assert token_address(document, "https://example.org/a/B04.tif") is None


def test_copernicus_needs_keys_and_signs_with_them(server, publish, monkeypatch):
    publish("trimmed_cdse_sentinel-2-l2a", 1000)
    search(server, cache_gb=0)
    signatures = [signature for _, path, signature in server.requests if path.startswith("/eodata/")]
    assert signatures and all(text.startswith("AWS4-HMAC-SHA256 Credential=MYKEYID/") for text in signatures)
    forget()
    monkeypatch.setattr(files, "_use", lambda *_: pytest.fail("GDAL was asked to open a bucket without keys"))
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(InputError, match="Copernicus Data Space S3 keys"):
        search(server, cache_gb=0)


def test_a_catalogue_that_fails(server, publish):
    item = publish()
    with pytest.raises(InputError, match="needs a --boundary"):
        search(server, bounds=None)
    with pytest.raises(InputError, match="404"):
        search(server, "/typo")
    item["assets"]["red"]["href"] = "file:///scenes/B04.tif"
    with pytest.raises(InputError, match="Only http, https and s3"):
        search(server)
    del item["properties"]
    with pytest.raises(InputError, match="not valid STAC"):
        search(server)
    server.fails = lambda request: True
    with pytest.raises(ServiceError, match="503") as failure:
        search(server, "/v1?key=TOPSECRET", retries=1)
    assert "TOPSECRET" not in str(failure.value)
    server.delay = 0.3
    with pytest.raises(ServiceError, match="could not be reached"):
        search(server, timeout=0.05, retries=0)
