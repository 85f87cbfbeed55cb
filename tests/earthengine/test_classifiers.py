"""Each classifier on Earth Engine images, against what its local estimator says of the same pixels."""

import numpy as np
import pytest

from classify.earthengine import algebra
from classify.registry import CLASSIFIERS
from features.earthengine.reading import read_window
from features.errors import InputError
from pipeline.engines.earthengine.training import thinning_notes
from pipeline.training import Learner, LocalTrainer, TrainingTable
from tests.earthengine.place import CLASSES, fitted, opened

pytestmark = pytest.mark.earthengine

NAMES_USED = ("B4_0225", "B8_0411", "NDVI_0506", "var_0411", "B11_0506")
BY_SERVICE = [name for name, entry in CLASSIFIERS.items() if entry.trained_by_service]
AS_ARRAYS = [name for name, entry in CLASSIFIERS.items() if "algebra:" in (entry.earth_engine or "")]
BRIEF = {"epochs": 15, "search": {"generations": 2}}
PARAMETERS = {
    "bp": {"epochs": 30, "hidden": 20},
    "abc-ann": {"search": {"generations": 200}},
    "lvq": {"epochs": 2, "samples_each": 2},
    **dict.fromkeys(("ga-bp", "pso-bp", "ga-pso-bp", "ga-lvq"), BRIEF),
    "svm-tree": {"C": 4, "gamma": 0.5},
}


@pytest.fixture(scope="module")
def scene(simulated):
    """An engine, a feature stack, its pixels, and a table with noisy labels that lacks class 1."""
    engine, _, recipe = opened(simulated.flags())
    recipe = fitted(engine, recipe)
    pixels = engine.render(recipe, NAMES_USED, engine.grid).reshape(len(NAMES_USED), -1).T
    rng = np.random.default_rng(0)
    rows = rng.choice(len(pixels), 200, replace=False)
    labels = np.where(rng.random(200) < 0.25, rng.integers(4, size=200), simulated.simulation.classes.ravel()[rows])
    table = TrainingTable(NAMES_USED, ("a", "absent", *CLASSES[1:]), pixels[rows], labels + (labels > 0), rows)
    return engine, engine.evaluator(recipe).image(NAMES_USED), pixels, table


def on_map(engine, image, bands=1):
    return read_window(engine.client, image, bands, engine.grid).reshape(bands, -1).T.squeeze()


def test_every_classifier_but_the_patch_network_runs_on_earth_engine():
    assert [name for name, entry in CLASSIFIERS.items() if not entry.earth_engine] == ["alexnet"]


@pytest.mark.parametrize("name", [*AS_ARRAYS, *(name for name in BY_SERVICE if CLASSIFIERS[name].same_on_both_engines)])
def test_the_image_classifier_gives_the_local_map(scene, name, monkeypatch):
    monkeypatch.setattr(algebra, "LONGEST_ARRAY", 16)
    engine, features, pixels, table = scene
    learner = Learner(name, 0, PARAMETERS.get(name, {}))
    trained = engine.trainer.train(learner, table)
    local = (trained.estimator or LocalTrainer().train(learner, table).estimator).predict(pixels)
    classifier = engine.trainer.image_classifier(trained)
    found = on_map(engine, classifier.labels(features).addBands(classifier.probabilities(features)), 5)
    assert len(np.unique(local)) >= 3
    assert np.count_nonzero(found[:, 0] != local) <= 1
    np.testing.assert_allclose(found[:, 1:].sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(classifier.classes[found[:, 1:].argmax(axis=1)], found[:, 0])


@pytest.mark.parametrize("name", BY_SERVICE)
def test_what_is_assessed_is_what_makes_the_map(scene, server, name):
    engine, features, pixels, table = scene
    learner = Learner(name, 0, {"n_estimators": 15} if name in ("rf", "paper") else {})
    trained = engine.trainer.train(learner, table)
    assessed = engine.trainer.predict(trained, pixels)
    assert trained.estimator is None
    assert b"Classifier.train" in server.requests[-1].body
    assert np.count_nonzero(on_map(engine, engine.trainer.image_classifier(trained).labels(features)) != assessed) <= 1
    local = LocalTrainer().train(learner, table).estimator.predict(pixels)
    assert np.mean(assessed == local) > (0.995 if name in ("svm", "mdc") else 0.75)


def test_a_forest_gives_its_votes(scene):
    engine, features, *_, table = scene
    classifier = engine.trainer.image_classifier(engine.trainer.train(Learner("rf", 0, {"n_estimators": 10}), table))
    votes = on_map(engine, classifier.probabilities(features), 4)
    np.testing.assert_allclose(votes.sum(axis=1), 1, atol=1e-5)
    assert len(np.unique(votes.round(3))) > 5


def test_one_class_needs_no_classifier(scene):
    engine, features, pixels, table = scene
    trained = engine.trainer.train(Learner("rf", 0), table.rows(table.labels == 3))
    assert {
        *engine.trainer.predict(trained, pixels),
        *on_map(engine, engine.trainer.image_classifier(trained).labels(features)),
    } == {3}


@pytest.mark.parametrize(
    ("rows", "columns", "sent"), [(8_000, 50, (8_000, 50)), (100_000, 6, (20_000, 6)), (6_000, 312, (6_000, 69))]
)
def test_a_large_table_fits_one_request(scene, server, rows, columns, sent):
    engine, rng = scene[0], np.random.default_rng(0)
    labels = np.where(np.arange(rows) < 8, 2, np.arange(rows) % 2)
    values = rng.normal(size=(rows, columns)).astype(np.float32)
    values[:, -6:] += 8 * labels[:, None]
    table = TrainingTable(tuple(f"f{i}" for i in range(columns)), ("a", "b", "rare"), values, labels, np.arange(rows))
    trained = engine.trainer.train(Learner("rf", 0, {"n_estimators": 5, "max_features": 0.5}), table)
    assert np.mean(engine.trainer.predict(trained, values[:40]) == labels[:40]) > 0.9
    assert server.count() == 1
    assert server.requests[0].size < 2e6, "the features and the outlines need the rest"
    classifier = engine.trainer.image_classifier(trained)
    assert classifier.sent == pytest.approx(sent, rel=1e-3)
    cut = [f"{whole:,}" for whole, part in zip((rows, columns), sent, strict=True) if part < whole]
    notes = thinning_notes(trained, classifier)
    assert all(number in note.en and number in note.zh for number, note in zip(cut, notes, strict=True))


def test_too_many_weights_are_refused_on_training(scene, monkeypatch):
    monkeypatch.setattr(algebra, "MOST_WEIGHTS", 100)
    with pytest.raises(InputError, match=r"weights to send to Earth Engine.*max_rows"):
        scene[0].trainer.train(Learner("svm-tree", 0, PARAMETERS["svm-tree"]), scene[3])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"classifier": "alexnet"}, "alexnet does not run on Earth Engine"),
        ({"assessment.compare": ["alexnet"]}, "alexnet does not run on Earth Engine"),
        ({"classifier": "rf", "parameters.max_depth": 4}, "no criterion or max_depth"),
    ],
)
def test_what_cannot_run_is_refused_before_any_request(place, server, flags, message):
    with pytest.raises(InputError, match=message):
        opened(place.flags(flags))
    assert server.count() == 0
