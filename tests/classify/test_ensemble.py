import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from classify import make_classifier
from classify.kernel_ridge import KernelModel
from classify.kernels.blocks import standardise
from classify.splits import make_splits
from classify.storage import dumps, loads
from pipeline.config.loading import load_config
from pipeline.stages.tables import prepare_tables


def test_it_is_a_scikit_learn_classifier():
    check_estimator(make_classifier("auto", n_estimators=5, landmarks=30, tree_share=0.4))


def test_the_compiled_kernel_is_the_formula():
    X, y = make_classification(300, 12, n_informative=6, n_classes=3, random_state=0)
    model = KernelModel.fit(X, np.eye(3)[y], 300, 50)
    expected = model.shares[:, None] + model.weights @ np.exp(-cdist(model.landmarks, X @ model.projection.T))
    scaled = standardise(np.array(X.T, np.float32, order="C"), np.zeros(12), np.ones(12))
    np.testing.assert_allclose(model.scores(scaled)[:, :300], expected, atol=5e-3)


def test_it_repeats_saves_and_ignores_how_pixels_are_batched():
    X, y = make_classification(200, 8, n_informative=5, n_classes=3, random_state=0)
    first, second = (make_classifier("auto", n_estimators=20).fit(X, y) for _ in range(2))
    assert dumps(first) == dumps(second)
    many = np.random.default_rng(0).normal(size=(70_000, 8))
    whole = loads(dumps(first)).predict_proba(many)
    np.testing.assert_array_equal(whole[33_333:33_400], first.predict_proba(many[33_333:33_400]))
    np.testing.assert_allclose(whole.sum(axis=1), 1, atol=1e-5)


def test_the_saved_bytes_do_not_depend_on_which_member_finishes_first(monkeypatch):
    X, y = make_classification(60, 8, random_state=0)
    saved = set()
    for step in (1, -1):
        monkeypatch.setattr("classify.ensemble.map_threads", lambda work, items, step=step: map(work, items[::step]))
        saved.add(dumps(make_classifier("auto", n_estimators=3, tree_share=0.5).fit(X, y)))
    assert len(saved) == 1


def test_the_weights_follow_the_member_that_suits_the_data():
    X = np.random.default_rng(0).random((900, 6))
    stripes, slope = (X[:, 0] * 12).astype(int) % 2, X.sum(axis=1) > 3
    shares = [make_classifier("auto", n_estimators=10).fit(X, y).tree_share_ for y in (stripes, slope)]
    assert shares[0] > 0.6 > 0.3 > shares[1]


def test_it_is_no_worse_than_a_forest_on_data_that_is_not_crops():
    X, y = (part[:700] for part in load_digits(return_X_y=True))
    ours, forest = (
        cross_val_score(c, X, y, cv=3).mean() for c in (make_classifier("auto"), RandomForestClassifier(random_state=0))
    )
    assert ours >= forest


@pytest.mark.parametrize(("table", "label", "baseline"), [("crops-bavaria-2018", "label", 0.834)])
def test_it_beats_the_papers_method_on_real_fields(data, table, label, baseline):
    rows = prepare_tables(data / table / "samples_wide.csv", None, load_config(flags={"label": label})).training
    right = [
        make_classifier("auto").fit(rows.values[train], rows.labels[train]).predict(rows.values[test])
        == rows.labels[test]
        for train, test in make_splits(rows.labels, rows.groups, scheme="folds", seed=0)
    ]
    assert np.concatenate(right).mean() > baseline + 0.015
