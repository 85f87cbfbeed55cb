"""Flagged snow gives the map that flagged cloud gives, on both engines."""

import numpy as np
import pytest
import rasterio

from tests.earthengine.place import command, on_server, read
from tests.scenes.making import write
from tests.standin import StandIn, simulate_scenes

pytestmark = pytest.mark.earthengine

DATES = ["2024-03-05", "2024-04-11", "2024-05-06"]
PATCH = np.s_[6:30, 10:44]
# Each product's collection and bands, and its flags for a clear pixel, cloud and snow.
PRODUCTS = {
    "L2A": ("COPERNICUS/S2_SR_HARMONIZED", {"SCL": (4, 9, 11)}),
    "L1C": ("COPERNICUS/S2_HARMONIZED", {"QA60": (0, 1024, 0), "MSK_CLASSI_SNOW_ICE": (0, 0, 1)}),
    "LC08": ("LANDSAT/LC08/C02/T1_L2", {"QA_PIXEL": (21824, 22280, 30048)}),
}
LANDSAT_BANDS = {"SR_B2": "B2", "SR_B3": "B3", "SR_B4": "B4", "SR_B5": "B8", "SR_B6": "B11", "SR_B7": "B12"}


def scenes_with(cover, product, folder):
    """Scenes with a bright patch on the second date, which is flagged as `cover`: "clear", "cloud" or "snow"."""
    simulation = simulate_scenes(folder / "made", DATES, size=48)
    for day, path in zip(DATES, sorted(simulation.folder.iterdir()), strict=True):
        with rasterio.open(path) as raster:
            bands = dict(zip(raster.descriptions[:-1], raster.read(), strict=False))
            transform = raster.transform
        state = simulation.clouds[day].astype(int)
        if day == DATES[1]:
            state[PATCH] = ("clear", "cloud", "snow").index(cover)
            for band, pixels in bands.items():
                pixels[PATCH] = 600 if band in ("B11", "B12") and cover != "cloud" else 8000
        if product == "LC08":
            bands = {name: (bands[band] / 10_000 + 0.2) / 2.75e-5 for name, band in LANDSAT_BANDS.items()}
        bands |= {name: np.array(flags)[state] for name, flags in PRODUCTS[product][1].items()}
        name = f"{'' if product == 'LC08' else 'S2_'}{product}_{day}.tif"
        write(folder / "scenes" / name, np.array(list(bands.values()), np.uint16), list(bands), transform)
    return folder / "scenes"


@pytest.mark.parametrize("engine", ["local", "earthengine"])
@pytest.mark.parametrize("product", PRODUCTS)
def test_under_run_and_predict(place, tmp_path, product, engine):
    def mapped(cover, *verbs):
        folder, collection = scenes_with(cover, product, tmp_path / cover), PRODUCTS[product][0]
        with StandIn([folder]) as server:
            if product == "LC08":
                for day, path in zip(DATES, sorted(folder.iterdir()), strict=True):
                    server.add_image(collection, path, collection=True, date=day)
            remote = on_server(server, collection) | {"export": "download"}
            flags = ({"imagery": str(folder)} if engine == "local" else remote) | {"dates": DATES}
            for verb in verbs:
                model, out = [tmp_path / "cloud" / "run"] if verb == "predict" else [], tmp_path / cover / verb
                assert command(verb, *model, *place.arguments(flags, local=True), "--out", out) == 0
        return [read(tmp_path / cover / verb / "map.tif") for verb in verbs]

    [cloud] = mapped("cloud", "run")
    for snow in mapped("snow", "run", "predict"):
        np.testing.assert_array_equal(snow, cloud)
    [unflagged] = mapped("clear", "predict")
    assert np.mean(unflagged != cloud) > 0.05, "snow that is not masked should change the map"
