import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from classify.accuracy import Accuracy, assess, mcnemar, overall_interval
from features.errors import InputError

# From the paper on networks trained by an artificial bee colony.
BEE_COLONY = [
    [300, 0, 0, 0, 0, 0],
    [0, 720, 0, 0, 0, 0],
    [0, 0, 960, 0, 0, 0],
    [0, 0, 60, 690, 0, 30],
    [0, 0, 0, 60, 150, 420],
    [0, 0, 0, 30, 0, 360],
]
BACK_PROPAGATION = [
    [300, 0, 0, 0, 0, 0],
    [0, 690, 0, 0, 0, 30],
    [0, 0, 960, 0, 0, 0],
    [0, 0, 30, 690, 0, 60],
    [0, 30, 0, 90, 180, 330],
    [0, 30, 0, 60, 0, 300],
]


@pytest.mark.parametrize(
    ("matrix", "published"), [(BEE_COLONY, (0.8413, 0.8059, 0.4444)), (BACK_PROPAGATION, (0.8254, 0.7860, 0.4167))]
)
def test_published_matrices(matrix, published):
    accuracy = Accuracy.from_matrix(matrix, range(6))
    assert (accuracy.overall, accuracy.kappa, accuracy.producers[-1]) == pytest.approx(published, abs=5e-5)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("abcd")), min_size=1, max_size=40))
def test_equals_scikit_learn(pairs):
    truth, predicted = zip(*pairs, strict=True)
    classes = list("dbace")
    ours = assess(truth, predicted, classes)
    theirs = metrics.precision_recall_fscore_support(truth, predicted, labels=classes, zero_division=np.nan)
    np.testing.assert_array_equal(ours.matrix.T, metrics.confusion_matrix(truth, predicted, labels=classes))
    np.testing.assert_allclose([ours.users, ours.producers, ours.f1], theirs[:3])
    np.testing.assert_allclose(ours.kappa, metrics.cohen_kappa_score(truth, predicted), atol=1e-12)
    assert ours.overall == pytest.approx(metrics.accuracy_score(truth, predicted))


def test_undefined_figures_are_null_in_json():
    figures = json.loads(json.dumps(assess([1, 1], [1, 1], np.array([1, 2])).as_dict(), allow_nan=False))
    assert (figures["overall"], figures["kappa"], figures["users"]) == (1, None, {"1": 1, "2": None})
    assert assess([], [], ["wheat"]).as_dict()["overall"] is None


def test_bad_input_is_named():
    with pytest.raises(InputError, match="'rye' is not among"):
        assess(["rye"], ["wheat"], ["wheat"])
    with pytest.raises(InputError, match="row by row"):
        assess([1, 1], [1], [1])
    with pytest.raises(InputError, match="a row and a column for each"):
        Accuracy.from_matrix([[1, 2]], [1, 2])
    with pytest.raises(InputError, match="negative"):
        Accuracy.from_matrix([[-1]], [1])


@pytest.mark.parametrize(("first", "second"), [(1, 0), (3, 3), (2, 9), (121, 59), (10_300, 10_000)])
def test_mcnemar_without_groups_is_the_binomial_test(first, second):
    a = np.repeat([1, 0, 1, 0], [first, second, 5, 7])
    b = np.repeat([0, 1, 1, 0], [first, second, 5, 7])
    assert mcnemar(np.ones_like(a), a, b) == pytest.approx(binomtest(first, first + second).pvalue, rel=1e-3)


@given(st.lists(st.integers(-6, 6), min_size=1, max_size=8))
def test_mcnemar_with_groups_counts_every_way_of_swapping_them(leads):
    groups = np.repeat(np.arange(len(leads)), np.abs(leads))
    a = np.array(leads)[groups] > 0
    swaps = np.array(list(itertools.product([-1, 1], repeat=len(leads)))) @ leads
    assert mcnemar(np.ones_like(a), a, ~a, groups) == pytest.approx(np.mean(np.abs(swaps) >= abs(sum(leads))))


def test_more_pixels_of_the_same_fields_are_not_more_evidence():
    fields = np.arange(8).repeat(200)
    truth, a = np.ones(len(fields), dtype=bool), fields < 5
    assert mcnemar(truth, a, ~a, fields) == pytest.approx(binomtest(5, 8).pvalue)
    assert mcnemar(truth, a, ~a) < 1e-9


@pytest.mark.parametrize("fields", [6, 40, 150])
@pytest.mark.parametrize("truth", [0.75, 0.98])
@pytest.mark.parametrize("errors", ["whole fields", "patchy", "both"])
def test_the_interval_holds_the_true_accuracy(fields, truth, errors):
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        chances = {
            "whole fields": rng.random(fields) < truth,
            "patchy": rng.beta(2 * truth, 2 * (1 - truth), fields),
            "both": (rng.random(fields) < truth**0.7) * truth**0.3,
        }[errors]
        groups = np.repeat(np.arange(fields), rng.lognormal(2.5, 0.9, fields).clip(1, 50).astype(int))
        low, high = overall_interval(rng.random(len(groups)) < chances[groups], groups)
        held.append(low <= truth <= high)
    assert np.mean(held) >= 0.92


@pytest.mark.parametrize("hits", [0, 1, 150, 199, 200])
def test_fields_that_are_right_or_wrong_whole_count_once(hits):
    right, exact = np.arange(200) < hits, binomtest(hits, 200).proportion_ci()
    assert overall_interval(right) == pytest.approx(exact)
    assert overall_interval(right.repeat(30), np.arange(200).repeat(30)) == pytest.approx(exact)


def test_pixels_that_err_independently_narrow_the_interval():
    right, groups = np.random.default_rng(0).random(6_000) < 0.8, np.arange(6_000) // 30
    assert np.ptp(overall_interval(right, groups)) < np.ptp(overall_interval(np.sort(right), groups)) / 3


def test_one_field_says_next_to_nothing_and_none_is_refused():
    assert overall_interval([True] * 50, ["a"] * 50) == pytest.approx((0.025, 1))
    with pytest.raises(InputError, match="at least one"):
        overall_interval([], [])
