from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from classify.region import area_ranges, fit_to_region, near_chance, repeated_rows, spread_pixels
from classify.region.weights import matching_weights
from tests.region.land import simulated_land


def test_pixels_are_spread_evenly_over_what_is_wanted():
    places = spread_pixels((5000, 5000), lambda at: at[:, 0] < 500, 2000)
    counts = np.histogram2d(*places.T, bins=(2, 10), range=((0, 500), (0, 5000)))[0]
    assert len(np.unique(places, axis=0)) == counts.sum() == 2000
    assert np.abs(counts - 100).max() < 10


def test_a_small_or_empty_region_gives_the_pixels_that_it_has():
    assert 590 <= len(spread_pixels((20, 30), lambda at: np.ones(len(at), bool))) <= 600
    assert spread_pixels((20, 30), lambda at: np.zeros(len(at), bool)).shape == (0, 2)


def counted(probabilities, shares, trust):
    weights = matching_weights(probabilities, np.array(shares), np.array(trust))
    return np.bincount((probabilities * weights).argmax(axis=1), minlength=3) / len(probabilities)


def test_weights_match_the_count_of_pixels_as_far_as_they_are_trusted():
    probabilities = softmax(np.random.default_rng(0).normal(size=(3000, 3)), axis=1)
    assert counted(probabilities, [0.6, 0.3, 0.1], [1, 1, 1]) == pytest.approx([0.6, 0.3, 0.1], abs=0.01)
    assert counted(probabilities, [0.6, 0.3, 0.1], [0, 0, 0]) == pytest.approx([1 / 3] * 3, abs=0.03)
    assert counted(probabilities, [0.6, 0.4, 0.0], [1, 1, 1])[2] > 0.03


def test_repeated_rows_keep_every_row_and_move_towards_the_shares():
    labels = np.repeat([0, 1, 2], 40)
    rows = repeated_rows(labels, np.array([0.6, 0.2, 0.2, 0]))
    assert np.bincount(labels[rows]).tolist() == [120, 40, 40]
    assert len(np.unique(rows)) == len(labels)


@pytest.fixture(scope="module")
def fit():
    land = simulated_land([0.5, 0.3, 0.2], apart=8)
    return fit_to_region(land.samples([100] * 3), land.region(), 3)


def ranges_of(fit, swapped=0, merged_into=None):
    matrix = np.diag([100.0, 100, 100, 0])
    matrix[np.ix_([0, 2], [0, 2])] += swapped * np.array([[-1, 1], [1, -1]])
    mapped = 1000 * (np.array(fit.shares) if merged_into is None else np.bincount(merged_into, fit.shares))
    return area_ranges(fit, matrix, mapped, merged_into)


def test_a_good_map_has_narrow_ranges_that_hold_the_truth(fit):
    for one, true in zip(ranges_of(fit)[:3], (500, 300, 200), strict=True):
        assert one.low < true < one.high < one.low + 0.35 * true
        assert not one.weak


def test_confusion_widens_a_range_and_names_the_rival(fit):
    clean, confused = ranges_of(fit)[2], ranges_of(fit, 40)[2]
    assert confused.high - confused.low > 2 * (clean.high - clean.low)
    assert (confused.reason, confused.confused_with, confused.weak) == ("confusion", 0, True)


def test_confusion_between_merged_classes_does_not_count(fit):
    merged = np.array([0, 1, 0, 2])
    clean, confused = ranges_of(fit, 0, merged)[0], ranges_of(fit, 40, merged)[0]
    assert (confused.low, confused.high) == pytest.approx((clean.low, clean.high))


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("fields", [2, 100, 100, 50], "few fields"),
        ("doubtful", [0.2, 0, 0, 0], "unsampled land"),
        ("gapped", [0.4, 0, 0, 0], "gaps"),
    ],
)
def test_each_doubt_is_named(fit, name, values, reason):
    with_other_land = replace(fit, shares=0.95 * fit.shares + [0, 0, 0, 0.05])
    assert ranges_of(replace(with_other_land, **{name: np.array(values)}))[0].reason == reason


def test_chance_is_judged_by_kappa_and_by_the_number_of_fields():
    assert near_chance(np.array([[85, 9], [5, 1]]))
    assert near_chance(np.array([[3, 1], [1, 3]]))
    assert not near_chance(np.array([[30, 10], [10, 30]]))
    assert not near_chance(np.array([[18, 0], [2, 0]]))
