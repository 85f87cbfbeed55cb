"""The fit to the region on the stand-in, against the local engine. The place is simulated."""

import numpy as np
import pytest
import shapely

import cropmap
from tests.earthengine.place import CLASSES, exported, read

pytestmark = pytest.mark.earthengine

FITTED = {"map.fit_to_region": True, "assessment.scheme": "holdout", "features.textures": []}


@pytest.fixture
def crops(place, tmp_path):
    place.points[place.points["class"].isin(CLASSES[:2])].to_csv(tmp_path / "crops.csv", index=False)
    return FITTED | {"samples": str(tmp_path / "crops.csv")}


def test_both_engines_find_the_same_other_land(place, crops, tmp_path):
    mask = place.write("west.gpkg", [shapely.box(0, 0, 40, 48)])
    method = crops | {"classifier": "ml", "map.smoothing": 1, "mask": str(mask), "export": "download"}
    here, there = (cropmap.run(**place.flags(method | {"out": tmp_path / str(on)}, on)) for on in (True, False))
    assert here.result.region_fit.copies == there.result.region_fit.copies > 0
    assert there.result.region_fit.weights == pytest.approx(here.result.region_fit.weights, rel=0.05)
    assert (here.map == there.map).mean() > 0.995
    assert (here.raster("unfamiliar") == there.raster("unfamiliar")).mean() > 0.995
    assert np.abs(here.raster("confidence").astype(int) - there.raster("confidence")).mean() < 2
    assert (there.map[(place.simulation.classes > 1) & (there.map > 0)] == there.classes["other"]).mean() > 0.9


@pytest.mark.parametrize("classifier", ["rf", "svm"])
def test_a_classifier_that_the_service_trains_exports_other_land(place, server, crops, tmp_path, classifier):
    run = cropmap.run(**place.flags(crops | {"classifier": classifier, "out": tmp_path / "out"}))
    codes = read(*exported(server))
    other, unsampled = codes == run.classes["other"], (place.simulation.classes > 1) & (codes > 0)
    assert (other == unsampled).mean() > 0.9
    assert run.result.unfamiliar_ha == pytest.approx(other.sum() / 100, rel=0.01)
    assert run.sample_points().size().getInfo() == len(run.samples)
