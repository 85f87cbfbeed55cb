import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from classify.fields import join_fields
from features.errors import InputError


def farmland(points, side=20, metres=80, classes=3, features=12, trend=0.0):
    """(xy, labels, values, field) for `points` in each of side × side square fields, which differ more than pixels."""
    rng = np.random.default_rng(0)
    field = np.arange(side**2).repeat(points)
    xy = (np.column_stack(np.divmod(field, side)) + rng.uniform(0.1, 0.9, (len(field), 2))) * metres
    labels = rng.integers(classes, size=side**2)[field]
    values = 3 * rng.normal(size=(classes, features))[labels] + rng.normal(size=(side**2, features))[field]
    values += 0.4 * rng.normal(size=values.shape) + trend * xy @ rng.normal(size=(2, features)) / (side * metres)
    return xy, labels, values, field


def joined(xy, labels, values, **settings):
    return join_fields(xy, labels, values, np.arange(len(labels)), **settings)


@pytest.mark.parametrize("metres", [30, 400])
@pytest.mark.parametrize("points", [3, 6, 20])
def test_the_points_of_a_field_are_joined_whatever_its_size(points, metres):
    xy, labels, values, field = farmland(points, metres=metres)
    groups = joined(xy, labels, values)
    by_field = groups.reshape(-1, points)
    assert np.mean(by_field[:, 0] == by_field[:, 1]) > 0.85
    assert len(set(groups)) > 0.5 * len(set(field))
    assert len(set(zip(groups, labels, strict=True))) == len(set(groups))


@pytest.mark.parametrize("features", [1, 12])
@pytest.mark.parametrize("trend", [0, 1])
def test_one_point_in_each_of_many_small_fields_of_one_crop_stays_apart(features, trend):
    groups = joined(*farmland(1, metres=40, classes=1, features=features, trend=trend)[:3])
    assert len(set(groups)) > 0.8 * len(groups)
    assert np.bincount(groups).max() < 10


def test_bavarias_fields_stay_apart_though_neighbours_of_one_crop_look_alike(data):
    table = pd.read_csv(data / "crops-bavaria-2018/samples_wide.csv")
    metres = table[["lon", "lat"]] * [73_000, 111_000]
    assert len(set(joined(metres, table["label"], table.filter(regex=r"^B\w+_\d")))) > 0.95 * len(table)


def test_a_chain_of_like_points_ends():
    xy = np.column_stack([np.arange(2_000) * 10.0, np.zeros(2_000)])
    groups = joined(xy, ["wheat"] * 2_000, xy, widest=500)
    assert 250 < max(np.ptp(xy[groups == group, 0]) for group in set(groups)) <= 500


def test_the_order_of_rows_and_the_ids_of_groups_change_nothing():
    xy, labels, values, _ = farmland(4)
    # Pixel centres make many distances equal.
    xy, order = xy.round(-1), np.random.default_rng(1).permutation(len(xy))
    shuffled = joined(xy[order], labels[order], values[order])
    assert adjusted_rand_score(joined(xy, labels, values)[order], shuffled) == 1


def test_given_groups_stay_whole_and_the_least_id_is_kept():
    xy, labels, values, _ = farmland(6)
    given = 100 + np.arange(len(xy)) // 2
    given[-1] = given[0]
    groups = join_fields(xy, labels, values, given)
    assert len(set(zip(given, groups, strict=True))) == len(set(given)) > 2 * len(set(groups))
    assert all(given[groups == group].min() == group for group in set(groups))


def test_with_nothing_to_go_on_nothing_is_joined():
    xy, labels, values, _ = farmland(2)
    assert len(set(joined(xy, labels, np.ones_like(values)))) == len(xy)
    for rows in range(4):
        assert joined(xy[:rows], labels[:rows], values[:rows]).tolist() == list(range(rows))


def test_wrong_tables_are_refused():
    xy, labels, values, _ = farmland(1)
    with pytest.raises(InputError, match="for every sample"):
        joined(xy[1:], labels, values)
    with pytest.raises(InputError, match="finite"):
        joined(xy, labels, values * np.nan)
