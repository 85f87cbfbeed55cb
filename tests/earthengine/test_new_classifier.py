"""A classifier that the product does not know is defined in this file alone, and maps on both engines."""

import json

import ee
import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

from classify.earthengine.base import ImageClassifier, position_of_greatest, standardised
from classify.registry import CLASSIFIERS, ClassifierType, register_classifier
from features.errors import InputError
from tests.earthengine.place import command, read

pytestmark = pytest.mark.earthengine


class NearestMedian(ClassifierMixin, BaseEstimator):
    def __init__(self, power=1, random_state=None):
        self.power = power
        self.random_state = random_state

    def fit(self, X, y, groups=None):
        self.classes_, self.scale_ = np.unique(y), X.std(axis=0, dtype=float) + 1e-9
        self.medians_ = np.array([np.median(X[y == label], axis=0) for label in self.classes_], float)
        return self

    def predict(self, X):
        distances = (np.abs((X[:, None] - self.medians_) / self.scale_) ** self.power).sum(axis=2)
        return self.classes_[distances.argmin(axis=1)]


class ImageNearestMedian(ImageClassifier):
    def _choose(self, features):
        fitted = self.estimator
        gaps = [standardised(features, median, fitted.scale_).abs().pow(fitted.power) for median in fitted.medians_]
        return position_of_greatest(ee.Image.cat([gap.reduce(ee.Reducer.sum()) for gap in gaps]).multiply(-1))


MEDIAN = ClassifierType("Nearest median", f"{__name__}:NearestMedian", earth_engine=f"{__name__}:ImageNearestMedian")


@pytest.fixture
def registered():
    register_classifier("median", MEDIAN)
    yield
    CLASSIFIERS.pop("median", None)


def test_it_maps_alike_on_both_engines_and_its_model_is_saved(registered, place, tmp_path, capsys):
    settings = {"classifier": "median", "parameters.power": 2, "export": "download"}
    for name in ("local", "server"):
        assert command("run", *place.arguments(settings, local=name == "local"), "--out", tmp_path / name) == 0
        summary = json.loads((tmp_path / name / "summary.json").read_text("utf-8"))
        assert (summary["classifier"], summary["accuracy"]["overall"] > 0.8) == ("median", True)
    local, served = read(tmp_path / "local/map.tif"), read(tmp_path / "server/map.tif")
    assert len(np.unique(local[local > 0])) == 4
    assert np.mean(local == served) > 0.995

    predict = "predict", tmp_path / "server", "--imagery", place.simulation.folder, "--boundary", place.boundary
    assert command(*predict, "--out", tmp_path / "again") == 0
    assert np.mean(read(tmp_path / "again/map.tif") == served) > 0.995

    del CLASSIFIERS["median"]
    assert command(*predict, "--out", tmp_path / "unknown") == 2
    assert "registered" in "".join(capsys.readouterr())


def test_a_name_is_taken_once(registered):
    register_classifier("median", MEDIAN)
    with pytest.raises(InputError, match="already a classifier named 'rf'"):
        register_classifier("rf", MEDIAN)
    assert CLASSIFIERS["rf"] != MEDIAN
