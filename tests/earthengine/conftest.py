import ee
import pytest

from tests.earthengine.place import Place
from tests.standin import StandIn, simulate_scenes


@pytest.fixture(scope="package")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulation = simulate_scenes(folder / "scenes", size=48)
    with StandIn([simulation.folder]) as server:
        yield Place(folder, simulation, server)
    ee.Reset()


@pytest.fixture
def place(simulated):
    """A small simulated place, and a stand-in that serves it."""
    simulated.server.reset()
    yield simulated
    simulated.server.reset()
    simulated.server.set_scenes(qa60="masked", cloud_score=True)


@pytest.fixture
def server(place):
    return place.server
