"""Rules on simulated Sentinel-2 scenes, here and on the Earth Engine stand-in."""

import numpy as np
import pytest

from features.errors import InputError
from pipeline.commands.predict import predict
from pipeline.commands.rules import rules
from pipeline.config.loading import load_config
from tests.earthengine.place import TODAY, hectares, read
from tests.rules.town import write

pytestmark = pytest.mark.earthengine

DOWNLOAD = {"export": "download"}
EVERY_OPERATION = """
otherwise = "cropland"
[layers]
green = "NDVI_0225 > 0.45"
levels = "reclassify(NDVI_0411, [0.3, 0.5], [1, 2, 3])"
[[rules]]
class = "wood"
when = "buffer(clumps(green, min=hectares(1), max=400, neighbours=4), metres(20))"
[[rules]]
class = "edge"
when = "focal_max(nir_0506) - focal_min(B8_0506, 2) > 0.1 and not shift(green, 1, -2)"
[[rules]]
class = "plot"
when = "clumps(levels, max=70) and focal_mean(mask(var_0411, not green), 2) > 0.6"
"""
GREEN = '[thresholds]\nt = {{ value = {}, range = [0.0, 1.0] }}\n[[rules]]\nclass = "green"\nwhen = "NDVI > t"\n'


def run_rules(place, folder, text, more=None, local=False):
    folder.mkdir(exist_ok=True)
    (folder / "mine.toml").write_text(text)
    flags = place.flags({"samples": None, "out": str(folder / "out"), **(more or {})}, local)
    return rules(folder / "mine.toml", load_config(flags=flags), TODAY).as_json()


def test_both_engines_make_the_same_map(place, tmp_path):
    here = run_rules(place, tmp_path / "a", EVERY_OPERATION, {"compute.block_size": 16}, local=True)
    there = run_rules(place, tmp_path / "b", EVERY_OPERATION, DOWNLOAD)
    codes = read(tmp_path / "a/out/map.tif")
    assert np.bincount(codes.ravel()).min() > 20
    assert np.array_equal(read(tmp_path / "b/out/map.tif"), codes)
    exported = run_rules(place, tmp_path / "c", EVERY_OPERATION)
    assert exported["map"]["destination"] == "drive"
    assert np.array_equal(read(place.server.operations[-1].results[0]), codes)
    assert hectares(there) == pytest.approx(hectares(here))
    assert hectares(exported) == pytest.approx(hectares(here), rel=1e-4)


@pytest.mark.parametrize("local", [True, False])
def test_tuning_on_one_date_whose_cloud_is_unobserved(place, tmp_path, local):
    day, simulation = "2022-02-25", place.simulation
    greenest = (simulation.classes == 1).astype(np.uint8)
    reference = write(tmp_path / "green.tif", greenest, simulation.crs, place.transform)
    more = DOWNLOAD | {"dates": [day], "areas.reference": reference, "rules.tune": True}
    summary = run_rules(place, tmp_path, GREEN.format(0.0), more, local)
    assert summary["accuracy"]["kappa"] > 0.95
    assert not read(tmp_path / "out/map.tif")[simulation.clouds[day]].any()
    assert summary["unobserved_ha"] == pytest.approx(simulation.clouds[day].sum() / 100, rel=0.01)


@pytest.mark.parametrize("when", ["clumps(green, min=1025)", "clumps(green, max=1024)", "clump_share(green, green)"])
def test_earth_engine_refuses_what_it_cannot_count(place, tmp_path, when):
    with pytest.raises(InputError, match=r"rule 4 \(big\): Earth Engine"):
        run_rules(place, tmp_path, f'{EVERY_OPERATION}[[rules]]\nclass = "big"\nwhen = "{when}"')
    assert not place.server.operations


@pytest.mark.parametrize("local", [True, False])
def test_rules_mask_a_run_and_a_prediction(place, tmp_path, local):
    run_rules(place, tmp_path, EVERY_OPERATION, local=True)
    codes, mask = read(tmp_path / "out/map.tif"), DOWNLOAD | {"mask": str(tmp_path / "mine.toml")}
    for kept, more in (([4], {}), ([1, 3], {"map.mask_classes": "wood,plot"})):
        summary = place.run(tmp_path / "run", mask | more, local)
        assert np.array_equal(read(tmp_path / "run/map.tif") > 0, np.isin(codes, kept))
        assert summary["masked_ha"] == pytest.approx(((codes > 0) & ~np.isin(codes, kept)).sum() / 100, rel=0.01)
    again = place.flags(mask | {"samples": None, "out": str(tmp_path / "next")}, local)
    predict(tmp_path / "run", load_config(flags=again), TODAY)
    assert np.array_equal(read(tmp_path / "next/map.tif") > 0, codes == 4)
    with pytest.raises(InputError, match=r"which classes of mine\.toml to keep"):
        place.run(tmp_path / "run", mask | {"map.mask_classes": "wheat"}, local)
