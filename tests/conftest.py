import logging
import os
import socket
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pipeline.console import PACKAGES

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
LOOPBACK = ("127.0.0.1", "::1", "localhost")

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=30, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

os.environ.update(NO_GCE_CHECK="true", MPLBACKEND="agg")
# Tests run on every core, where a matrix product's idle threads would spin and slow the rest tenfold.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")


class LeftLoopback(BaseException):
    """Not an Exception, because HTTP clients swallow those and retry."""


@pytest.fixture(autouse=True)
def loopback_only(request, monkeypatch):
    if request.node.get_closest_marker("live"):
        return
    connect, resolve = socket.socket.connect, socket.getaddrinfo

    def guarded_connect(self, address):
        if isinstance(address, tuple) and address[0] not in LOOPBACK:
            raise LeftLoopback(address)
        return connect(self, address)

    def guarded_resolve(host, *args, **kwargs):
        if host and host not in LOOPBACK:
            raise LeftLoopback(host)
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
    monkeypatch.setattr(socket, "getaddrinfo", guarded_resolve)
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture(autouse=True)
def no_log_handlers_left():
    """The command line's handlers would go on writing to a stream that its test has closed."""
    yield
    for package in PACKAGES:
        logging.getLogger(package).handlers.clear()


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return DATA
