"""Each way of not getting in has one message with its remedy, and no secret is ever shown."""

import json
import socket

import ee
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import compute_engine

from features.earthengine.signin import KEY_VARIABLE, Account
from features.errors import InputError, ServiceError
from pipeline.config.loading import load_config
from pipeline.config.schema import Config
from pipeline.engines.earthengine.destinations import choose_destinations
from tests.earthengine.place import command, opened

pytestmark = pytest.mark.earthengine


@pytest.fixture
def never_connects(monkeypatch):
    """For tests that name no endpoint. They must end before the client is started."""
    monkeypatch.setattr(ee, "Initialize", lambda *_, **__: pytest.fail("the client was started"))
    return {"earthengine.url": None}


@pytest.fixture
def key_file(tmp_path, monkeypatch):
    key = rsa.generate_private_key(65537, 1024).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "client_email": "robot@example.invalid", "project_id": "own"}
    path = tmp_path / "key.json"
    path.write_text(json.dumps(account | {"private_key": key.decode(), "token_uri": "http://127.0.0.1:1/token"}))
    monkeypatch.setenv(KEY_VARIABLE, str(path))
    return path


@pytest.mark.parametrize(
    ("kind", "remedy"),
    [
        ("unregistered", "not registered for Earth Engine. Register it at"),
        ("disabled", "API turned off. Enable it at"),
        ("permission", "Service Usage Consumer"),
        ("no-project", "does not exist. Copy its id"),
        ("unauthenticated", "earthengine authenticate"),
    ],
)
def test_a_refusal_names_its_remedy(place, server, kind, remedy):
    server.deny(kind)
    with pytest.raises(InputError, match=remedy):
        opened(place.flags())
    assert server.count() - server.count("discovery") == 1


def test_no_project_no_boundary_and_no_such_collection(place, server):
    for flags, message in [
        ({"project": None}, "Give --project"),
        ({"boundary": None}, "Give --boundary"),
        ({"imagery": "COPERNICUS/S2_SR"}, "Use COPERNICUS/S2_SR_HARMONIZED"),
        ({"imagery": "MODIS/061/MOD13Q1"}, "nor a collection that cropmap knows"),
        ({"earthengine.more_collections": ["LANDSAT/LC09/C02/T1_L2"]}, "not of the sensor and level"),
    ]:
        with pytest.raises(InputError, match=message):
            opened(place.flags(flags))
    assert server.count() == 0


def test_an_unreachable_service(place):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ServiceError, match=r"cannot be reached\. Check the network"):
            opened(place.flags({"earthengine.url": f"http://127.0.0.1:{unheard.getsockname()[1]}"}))


def test_missing_credentials(place, never_connects, tmp_path, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    for name in ("HOME", "CLOUDSDK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(InputError, match=r"no valid Earth Engine credentials\. Run `earthengine authenticate`"):
        opened(place.flags(never_connects))


def test_a_service_account_aimed_at_drive(place, never_connects, key_file, tmp_path):
    with pytest.raises(InputError, match=r"service account has no Drive storage.*--export gcs"):
        place.run(tmp_path / "out", never_connects)


def test_a_person_on_colab_may_export_to_drive():
    colab, robot = compute_engine.Credentials(), compute_engine.Credentials("robot@own.iam.gserviceaccount.com")
    assert hasattr(colab, "service_account_email")
    assert choose_destinations(Config(), Account("own", colab))["map"].kind == "drive"
    with pytest.raises(InputError, match="service account has no Drive"):
        choose_destinations(Config(), Account("own", robot))


def test_a_key_pasted_into_the_variable_is_never_shown(place, never_connects, key_file, monkeypatch, capsys):
    monkeypatch.setenv(KEY_VARIABLE, key_file.read_text("utf-8"))
    assert command("check", *(word for word in place.arguments() if "earthengine.url" not in word)) == 2
    shown = "".join(capsys.readouterr())
    assert f"{KEY_VARIABLE} does not name a usable key file" in shown
    assert "PRIVATE KEY" not in shown


def test_loopback_gets_no_credentials_and_no_proxy(place, server, key_file, monkeypatch):
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        opened(place.flags())
    assert server.count() > 0
    assert not any(request.authorized for request in server.requests)


@pytest.mark.parametrize(
    "url", ["http://example.invalid", "https://example.invalid?key=hunter2", "https://a:hunter2@b"]
)
def test_an_endpoint_that_would_expose_credentials_is_refused(url):
    with pytest.raises(InputError, match=r"earthengine\.url") as refusal:
        load_config(flags={"earthengine.url": url})
    assert "hunter2" not in str(refusal.value)
