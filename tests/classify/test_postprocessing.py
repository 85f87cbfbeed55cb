import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.linear_model import LogisticRegression

from classify.postprocessing import PostProcessing, fit_calibration, log_odds


def scene(seed, side=44):
    rng = np.random.default_rng(seed)
    scores = ndimage.gaussian_filter(rng.random((3, side, side)), (0, 1, 1))
    guides = rng.normal(0, 0.5, (2, side, side))
    return (scores / scores.sum(axis=0)).astype(np.float32), guides.astype(np.float32), rng.random((side, side)) < 0.95


def plainly_smoothed(probabilities, guides, seen, steps):
    for step in steps:
        shifts = [(down * step, right * step) for down in (-1, 0, 1) for right in (-1, 0, 1)]
        weights = [
            np.roll(seen, s, (0, 1)) / (1 + ((np.roll(guides, s, (1, 2)) - guides) ** 2).sum(0)) ** 2 for s in shifts
        ]
        sums = sum(weight * np.roll(probabilities, s, (1, 2)) for weight, s in zip(weights, shifts, strict=True))
        probabilities = sums / np.maximum(sum(weights), 1e-30)
    return probabilities


@given(st.integers(0, 999), st.integers(0, 4))
def test_smoothing_is_the_weighted_mean_that_it_says(seed, strength):
    probabilities, guides, seen = scene(seed)
    post = PostProcessing(strength)
    labels, smoothed = post.apply(probabilities, guides, seen)
    core = slice(post.halo, 44 - post.halo)
    expected = plainly_smoothed(probabilities, guides, seen, post.steps)
    np.testing.assert_allclose(smoothed[:, core, core], expected[:, core, core], rtol=1e-5)
    assert (labels == smoothed.argmax(axis=0)).all()


@given(st.integers(0, 999), st.integers(0, 2), st.integers(0, 9))
def test_nothing_past_the_halo_matters(seed, strength, minimum_pixels):
    post, whole = PostProcessing(strength, minimum_pixels), scene(seed, 70)
    part = [image[..., 10:60, 10:60].copy() for image in whole]
    core = slice(post.halo, 50 - post.halo)
    assert (post.apply(*part)[0][core, core] == post.apply(*whole)[0][10:60, 10:60][core, core]).all()


@given(st.integers(0, 999), st.integers(2, 12))
def test_small_clumps_go_and_large_ones_stay(seed, minimum_pixels):
    probabilities, guides, _ = scene(seed)
    before, (after, _) = (
        probabilities.argmax(axis=0),
        PostProcessing(0, minimum_pixels).apply(probabilities, guides, guides[0] < 99),
    )

    def sizes(labels):
        clumps = [ndimage.label(labels == label, np.ones((3, 3)))[0] for label in range(3)]
        return sum(np.bincount(clump.ravel())[clump] * (clump > 0) for clump in clumps)

    assert sizes(before).min() < minimum_pixels <= sizes(after).min()
    assert (after == before)[sizes(before) >= minimum_pixels].all()


@pytest.mark.parametrize("road", [np.eye(60, dtype=bool), np.arange(3600).reshape(60, 60) % 60 == 30])
def test_a_road_one_pixel_wide_survives_while_speckle_goes(road):
    rng = np.random.default_rng(0)
    says_road = road | (rng.random(road.shape) < 0.08)
    probabilities = np.array([~says_road, says_road], np.float32) * 0.6 + 0.2
    guides = (rng.normal(0, 0.35, road.shape) + 5 * road)[None].astype(np.float32)
    labels, _ = PostProcessing(3, 5).apply(probabilities, guides, np.ones_like(road))
    assert (labels == road)[15:45, 15:45].all()


def test_calibration_is_logistic_regression_on_the_log_odds():
    rng = np.random.default_rng(0)
    chances = rng.uniform(0.3, 1, 5000)
    right = rng.random(5000) < chances**0.5
    peer = LogisticRegression(C=1e6).fit(log_odds(chances)[:, None], right)
    post = PostProcessing(calibration=fit_calibration(chances, right))
    np.testing.assert_allclose(
        post.confidence(chances), 100 * peer.predict_proba(log_odds(chances)[:, None])[:, 1], atol=0.8
    )


def test_a_few_right_answers_do_not_make_it_certain():
    post = PostProcessing(calibration=fit_calibration(np.full(8, 0.9), np.ones(8, bool)))
    assert post.confidence(np.array([0.9, 0.4])).tolist() == [90, 40]
