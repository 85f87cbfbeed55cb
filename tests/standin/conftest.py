import uuid

import ee
import numpy as np
import pytest

from tests.standin import StandIn, simulate_scenes
from tests.standin.helpers import CRS, TRANSFORM


@pytest.fixture(scope="package")
def simulation(tmp_path_factory):
    return simulate_scenes(tmp_path_factory.mktemp("simulated"))


@pytest.fixture(scope="module")
def running(simulation):
    with StandIn([simulation.folder]) as server:
        server.connect()
        yield server
    ee.Reset()


@pytest.fixture
def server(running):
    yield running
    running.reset()


@pytest.fixture
def upload(server):
    """Arrays as an image on the test grid."""

    def upload(**bands):
        name = f"projects/uploads/assets/{uuid.uuid4().hex}"
        server.add_image(name, {k: np.ma.atleast_2d(v) for k, v in bands.items()}, crs=CRS, transform=TRANSFORM)
        return ee.Image(name)

    return upload
