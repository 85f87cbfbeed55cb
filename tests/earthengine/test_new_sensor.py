"""A sensor that cropmap has never heard of is added in one call, and mapped on both engines."""

import json

import numpy as np
import pytest
import rasterio

from features.scaling import Scaling
from features.sensors import QualityBand, SensorDefinition, register_sensor, sensor_title
from features.sensors.registry import SENSORS
from tests.earthengine.place import CLASSES, command, on_server, read
from tests.scenes.making import only, whole, write
from tests.standin import StandIn

pytestmark = pytest.mark.earthengine

COLLECTION = "ACME/KESTREL/SR"
CHANNELS = {"ch_n": "nir", "ch_r": "red", "ch_b": "blue", "ch_y": "yellow"}
KESTREL = SensorDefinition(
    name="kestrel",
    title="Kestrel-1",
    bands=tuple(CHANNELS.values()),
    other_names=CHANNELS,
    file_pattern=r"^KST\d",
    stac_pattern="kestrel",
    level="SR",
    scaling=Scaling(gain=5e-5, bias=-0.05),
    masks=(QualityBand("FLAGS", bits=0b100),),
    collections={COLLECTION: tuple(CHANNELS)},
)


@pytest.fixture(autouse=True)
def registered():
    before = SENSORS[:]
    register_sensor(KESTREL)
    yield
    SENSORS[:] = before


def test_a_job_gives_one_map_on_both_engines(place, tmp_path):
    maps = []
    with StandIn([]) as server:
        for path, (day, cloud) in zip(
            sorted(place.simulation.folder.iterdir()), place.simulation.clouds.items(), strict=True
        ):
            with rasterio.open(path) as raster:
                # The lowest bit of FLAGS says nothing about cloud.
                pixels = np.vstack([raster.read([8, 4, 2, 3]) * 2 + 1000, [1 + 4 * cloud]]).astype(np.uint16)
            scene = write(tmp_path / "scenes" / f"KST1_{day}.tif", pixels, [*CHANNELS, "FLAGS"], place.transform)
            server.add_image(COLLECTION, scene, collection=True, date=day)
        for name, engine in {"here": {"imagery": str(scene.parent)}, "there": on_server(server, COLLECTION)}.items():
            out = tmp_path / name
            assert (
                command(
                    "run",
                    *place.arguments(engine | {"export": "download"} if name == "there" else engine),
                    "--out",
                    out,
                )
                == 0
            )
            summary = json.loads((out / "summary.json").read_text("utf-8"))
            assert {(s["sensor"], s["level"], s["cloud_source"]) for s in summary["scenes"]} == {
                ("kestrel", "SR", "FLAGS")
            }
            assert all(0.9 < scene["clear"] < 0.97 for scene in summary["scenes"])
            assert {"yellow_0225", "NDVI_0411"} <= set(summary["features"])
            maps.append(read(out / "map.tif"))
    np.testing.assert_array_equal(*maps)
    truth = np.array([summary["classes"][name] for name in CLASSES])[place.simulation.classes]
    assert np.mean((maps[0] == truth)[maps[0] > 0]) > 0.85
    assert sensor_title("kestrel") == "Kestrel-1"


@pytest.mark.parametrize("imagery", ["", "item.json"])
def test_a_file_for_each_band_in_a_folder_or_a_catalogue(tmp_path, imagery):
    values = dict.fromkeys(CHANNELS, 3000) | {"ch_r": 2000, "FLAGS": 4}
    for name, value in values.items():
        write(tmp_path / f"KST1_20220312_{name}.tif", np.full((4, 4), value, np.uint16))
    assets = {name: {"href": f"KST1_20220312_{name}.tif"} for name in values}
    properties = {"datetime": "2022-03-12T02:40:00Z", "platform": "kestrel-1"}
    (tmp_path / "item.json").write_text(
        json.dumps({"type": "Feature", "id": "a", "properties": properties, "assets": assets})
    )
    scene = only(tmp_path / imagery)
    assert scene.sensor == KESTREL.sensor()
    np.testing.assert_allclose(whole(scene).band("red"), 0.05)
    assert whole(scene).cloudy().all()
