import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from classify import estimate_area
from classify.area import estimate_area_by_strata
from classify.area_regression import estimate_area_by_regression
from features.errors import InputError


def example(data, name):
    return json.loads((data / "accuracy-worked-examples" / f"{name}.json").read_text("utf-8"))


def assert_matches(table, expected, total):
    for name, row in table.iterrows():
        assert [row.area / total, row.se / total] == pytest.approx(expected["area_proportion"][name])
        assert [row.users, row.users_ci95 / 1.96] == pytest.approx(expected["users"][name])
        assert [row.producers, row.producers_ci95 / 1.96] == pytest.approx(expected["producers"][name])
        assert [row.overall, row.overall_ci95 / 1.96] == pytest.approx(expected["overall"])


def test_olofsson_worked_example(data):
    paper = example(data, "olofsson2014")
    areas = pd.Series(paper["mapped_pixels"], paper["classes"]) * paper["pixel_ha"]
    table = estimate_area(paper["counts_rows_map_cols_reference"], areas)
    assert table.area.round().tolist() == paper["published"]["area_ha"]
    assert table.area_ci95.round().tolist() == paper["published"]["area_ci95_ha"]
    assert_matches(table, paper["recomputed_estimate_and_se"], areas.sum())


def test_stehman_worked_example(data):
    paper = example(data, "stehman2014")
    pixels = paper["stratum_pixels"]
    table = estimate_area_by_strata(paper["stratum"], paper["map"], paper["reference"], pixels, pixels)
    assert table.index.tolist() == list("ABCD")
    assert_matches(table, paper["recomputed_estimate_and_se"], sum(pixels.values()))


@given(st.lists(st.lists(st.integers(0, 9), min_size=3, max_size=3), min_size=3, max_size=3).filter(np.any))
def test_the_two_forms_agree_and_add_up(counts):
    areas = {"a": 5.0, "b": 70.0, "c": 25.0}
    mapped, reference = (np.array(list(areas))[i].repeat(np.ravel(counts)) for i in np.indices((3, 3)).reshape(2, -1))
    table = estimate_area(counts, areas)
    by_strata = estimate_area_by_strata(mapped, mapped, reference, areas, classes=list(areas))
    pd.testing.assert_frame_equal(table.drop(columns="mapped_area"), by_strata)
    assert table.area.sum() == pytest.approx(100)


def test_labelled_arguments_align_by_label():
    counts = pd.DataFrame({"rice": [2, 1], "rape": [8, 30], "wheat": [40, 9]}, ["wheat", "rape"])
    table = estimate_area(counts, {"rape": 100, "wheat": 900})
    assert table.area.to_dict() == pytest.approx({"wheat": 742.5, "rape": 219, "rice": 38.5})
    assert table.mapped_area.to_dict() == {"wheat": 900, "rape": 100, "rice": 0}


def test_integer_labels_align_too():
    counts = pd.DataFrame([[9, 1], [2, 8]], [1, 0], [1, 0])
    assert estimate_area(counts, pd.Series([10, 90])).area[1] == pytest.approx(83)


@pytest.mark.parametrize("thin", [[0, 0], [0, 1]])
def test_a_thin_stratum_widens_the_interval_to_hold_anything(thin, caplog):
    table = estimate_area([[50, 0], thin], [900, 100])
    assert table.area.tolist() == pytest.approx([900, 100])
    assert table.area_ci95.tolist() == pytest.approx([98, 98])
    assert "fewer than two" in caplog.text


@pytest.mark.parametrize(
    ("counts", "areas", "message"),
    [
        ([[1, 2], [3, 4]], [1, 2, 3], "shape"),
        ([[1, 2, 3], [3, 4, 5]], [1, 2], "shape"),
        ([[1, -2], [3, 4]], [1, 2], "negative"),
        ([[1, 2], [3, 4]], [1, np.nan], "missing"),
        ([[0.4, 0.1], [0.1, 0.4]], [1, 2], "proportions"),
        ([[0, 0], [0, 0]], [1, 2], "no labelled point"),
        ([[1, 2], [3, 4]], [1, 0], "no mapped area"),
        ([["a", "b"], [3, 4]], [1, 2], "numbers"),
        (pd.DataFrame([[1, 2], [3, 4]], ["a", "b"], ["a", "b"]), {"a": 1, "c": 2}, "'b'"),
    ],
)
def test_bad_arguments(counts, areas, message):
    with pytest.raises(InputError, match=message):
        estimate_area(counts, areas)


def test_regression_against_scipy_and_a_plain_jackknife():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 25, 30)
    y = 0.8 * x + rng.uniform(0, 4, 30)

    def total(keep):
        line = stats.linregress(x[keep], y[keep])
        return 400 * line.intercept + line.slope * 5000

    row = estimate_area_by_regression(pd.DataFrame({"a": y}), pd.DataFrame({"a": x}), pd.Series({"a": 5000}), 400).iloc[
        0
    ]
    without = [total(np.arange(30) != left_out) for left_out in range(30)]
    assert row.area == pytest.approx(total(slice(None)))
    assert row.se == pytest.approx(np.sqrt((1 - 30 / 400) * 29 * np.var(without)))
    assert row.r2 == pytest.approx(stats.linregress(x, y).rvalue ** 2)


def test_regression_of_an_unmapped_class_is_the_expanded_mean():
    y = np.arange(10.0)
    row = estimate_area_by_regression(pd.DataFrame({"b": y}), pd.DataFrame({"a": y}), pd.Series({"a": 9}), 100).iloc[0]
    assert [row.area, row.se] == pytest.approx([450, 100 * np.sqrt(0.9) * stats.sem(y)])
