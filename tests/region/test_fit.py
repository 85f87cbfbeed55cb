from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from classify.region import field_matrix, fit_to_region, near_chance
from classify.splits import make_splits
from features import parallel
from tests.region.land import Land, map_with_fit, plain_map, simulated_land


@pytest.mark.parametrize("counts", [(60, 60), (60,)])
def test_land_that_nobody_sampled_is_kept_out_of_the_crops(counts):
    land, classes = simulated_land([0.3, 0.2, 0.3, 0.2]), len(counts)
    samples = land.samples(counts)
    mapped, _ = map_with_fit(samples, land.region(), classes, land.values)
    assert land.area_error(plain_map(samples, land.values), classes) > 0.8
    assert land.area_error(mapped, classes) < 0.1
    assert np.mean(mapped == np.minimum(land.truth, classes)) > 0.92


@pytest.mark.parametrize("seed", range(3))
def test_next_to_none_is_found_where_every_class_is_sampled(seed):
    land = simulated_land([0.5, 0.25, 0.15, 0.1], seed=seed)
    assert fit_to_region(land.samples([40] * 4), land.region(), 4).shares[-1] < 0.02


def test_rare_land_that_breaks_the_ties_between_bands_is_found():
    land = simulated_land([0.6, 0.4])
    values = np.hstack([land.values, land.values + np.random.default_rng(0).normal(0, 0.1, land.values.shape)])
    village = np.arange(len(values)) >= len(values) - 45
    values[village, 8:] += np.random.default_rng(1).normal(0, 1.2, (45, 8))
    land = Land(values, land.truth)
    fit = fit_to_region(land.samples([80, 80]), land.region(), 2)
    assert 0.01 < fit.shares[-1] < 0.03
    assert np.isin(fit.other.values[:, 0], values[village, 0].astype(np.float32)).mean() > 0.7


def test_equal_samples_of_unequal_classes_give_the_regions_shares():
    land = simulated_land([0.8, 0.15, 0.05], apart=2.5)
    samples = land.samples([80] * 3)
    mapped, _ = map_with_fit(samples, land.region(), 3, land.values)
    plain = plain_map(samples, land.values)
    assert land.area_error(mapped, 3) < land.area_error(plain, 3) / 2
    assert np.mean(mapped == land.truth) > np.mean(plain == land.truth)
    assert np.mean(mapped == 2) > 0.025


def test_the_fit_owes_nothing_to_row_order_field_numbers_or_threads(monkeypatch):
    land = simulated_land([0.3, 0.3, 0.4], apart=3)
    samples, region, rng = land.samples([40, 40]), land.region(), np.random.default_rng(0)
    monkeypatch.setattr(parallel, "core_count", lambda: 3)
    first = fit_to_region(samples, region, 2)
    monkeypatch.setattr(parallel, "core_count", lambda: 1)
    shuffled = replace(samples, groups=5000 - samples.groups).rows(rng.permutation(len(samples)))
    second = fit_to_region(shuffled, region.rows(rng.permutation(len(region))), 2)
    assert np.array_equal(first.other.places, second.other.places)
    assert np.array_equal(first.held_shares, second.held_shares)
    assert not np.array_equal(first.held_shares, fit_to_region(samples, region, 2, seed=1).held_shares)


def test_withheld_places_and_held_pixels_train_nothing():
    land = simulated_land([0.3, 0.3, 0.4])
    samples, region = land.samples([40, 40]), land.region()
    withheld = fit_to_region(samples, region, 2).other.places
    fit = fit_to_region(samples, region.without(withheld), 2)
    mined = set(map(tuple, fit.other.places))
    assert mined
    assert not mined & set(map(tuple, np.vstack([withheld, fit.held.places])))
    assert fit.other_groups.min() > samples.groups.max()


@pytest.mark.parametrize("shuffle", [False, True])
def test_shuffled_labels_are_no_better_than_chance(shuffle):
    land = simulated_land([0.3, 0.3, 0.4])
    samples, region = land.samples([60, 60]), land.region(1000)
    if shuffle:
        samples = replace(samples, labels=np.random.default_rng(0).permutation(samples.labels))
    predicted = np.empty(len(samples), int)
    for train, test in make_splits(samples.labels, samples.groups, scheme="folds", folds=3, seed=0):
        unseen = region.without(samples.places[test])
        predicted[test] = map_with_fit(samples.rows(train), unseen, 2, samples.values[test])[0]
    assert near_chance(field_matrix(samples.labels, predicted, samples.groups, 2)) == shuffle


@pytest.mark.parametrize(
    ("counts", "pixels"), [((1, 1), 500), ((30, 0, 1), 500), ((3, 3), 500), ((30, 30), 0), ((30, 30), 60), ((1,), 500)]
)
def test_few_fields_absent_classes_and_tiny_regions_still_fit(counts, pixels):
    land = simulated_land([0.4, 0.3, 0.3])
    fit = fit_to_region(land.samples(counts), land.region(pixels), len(counts))
    assert fit.shares.sum() == pytest.approx(1)
    assert np.array_equal(fit.shares[:-1] > 0, np.array(counts) > 0)


def test_features_that_never_vary_find_no_other_land():
    land = simulated_land([0.5, 0.5])
    land = Land(np.ones_like(land.values), land.truth)
    assert fit_to_region(land.samples([20, 20]), land.region(300), 2).shares == pytest.approx([0.5, 0.5, 0], abs=0.3)


def real_land(values, labels, crops):
    order = np.random.default_rng(0).permutation(len(labels))
    truth = np.array([crops.index(label) if label in crops else len(crops) for label in labels])
    return Land(np.asarray(values)[order], truth[order])


@pytest.mark.parametrize("name", ["statlog", "mato grosso"])
def test_real_crops_alone_give_their_areas(data, name):
    if name == "statlog":
        rows = np.loadtxt(data / "statlog-landsat" / "sat.trn")
        land, classes = real_land(rows[:, :36], rows[:, 36], [1, 2, 5]), 3
    else:
        table = pd.read_csv(data / "crops-mato-grosso" / "samples_2015.csv")
        land, classes = real_land(table.filter(regex=r"_\d{8}"), table["label"], ["Soy_Corn", "Soy_Cotton"]), 2
    samples = land.samples([40] * classes)
    mapped, _ = map_with_fit(samples, land.region(3000), classes, land.values, "auto")
    assert land.area_error(plain_map(samples, land.values, "auto"), classes) > 0.9
    assert land.area_error(mapped, classes) < 0.12
