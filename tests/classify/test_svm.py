import numpy as np
import pytest
from sklearn.svm import SVC

from classify import make_classifier
from tests.classify.tables import blobs


@pytest.mark.parametrize(("classes", "features", "gamma"), [(2, 1, 3.0), (3, 5, 0.2), (7, 9, 0.01), (5, 5, 3.0)])
def test_agrees_with_libsvm(classes, features, gamma):
    (X, y), pixels = blobs(400, features, classes), blobs(4_000, features, classes, seed=1)[0]
    ours = make_classifier("svm", C=16, gamma=gamma).fit(X, y)
    theirs = SVC(C=16, gamma=gamma).fit((X - ours.mean_) / ours.scale_, y)
    assert ours.score(pixels, theirs.predict((pixels - ours.mean_) / ours.scale_)) >= 0.9995


def test_tuning_finds_a_narrow_kernel_for_a_fine_pattern():
    X = np.random.default_rng(0).uniform(0, 5, (1_600, 2))
    y = X.astype(int).sum(axis=1) % 2
    tuned, fixed = (make_classifier("svm", gamma=gamma).fit(X[:800], y[:800]) for gamma in (None, 0.5))
    assert tuned.score(X[800:], y[800:]) > max(0.85, fixed.score(X[800:], y[800:]) + 0.1)


def test_tuning_with_groups_is_not_rewarded_for_memorising_fields():
    rng = np.random.default_rng(0)
    fields = np.arange(90).repeat(6)
    X = (rng.normal(size=(90, 3)) + np.arange(90)[:, None] % 2)[fields] + rng.normal(scale=0.01, size=(540, 3))
    grouped, leaky = (make_classifier("svm").fit(X, fields % 2, groups=groups) for groups in (fields, None))
    assert grouped.gamma_ < leaky.gamma_


def test_a_long_table_is_thinned_without_losing_a_rare_class():
    X, y = blobs(2_500)
    X[:3], y[:3] = X[:3] + 4 * X.std(axis=0), 4
    model = make_classifier("svm", max_rows=200).fit(X, y)
    assert len(model.support_vectors_.vectors) < 220
    assert model.predict(X[:3]).tolist() == [4, 4, 4]


def test_the_tree_first_parts_what_is_easiest_to_part():
    y = np.arange(400) % 4
    X = np.array([0, 50, 3, 56])[y, None] + np.random.default_rng(0).normal(size=(400, 1))
    model = make_classifier("svm-tree").fit(X, y)
    assert {frozenset(~model.children_[fork]) for fork in model.children_[0]} == {frozenset({0, 2}), frozenset({1, 3})}
    assert model.predict([[0], [50], [3], [56]]).tolist() == [0, 1, 2, 3]
