from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from classify.region import Pixels, SamplePixels, fit_to_region, own_columns, plan_gaps, unshared_gaps
from classify.region.gaps import gap_weights
from features.builder import FeatureSettings, build_recipe
from features.fitting import fit_recipe
from features.local.evaluator import Evaluator
from features.recipe import Period, Series, dated
from features.sensors import LANDSAT

SIDE = 60
DAYS = (date(2022, 3, 1), date(2022, 3, 11), date(2022, 4, 20))
SERIES = Series(LANDSAT, tuple(Period(f"{day:%m%d}", day, day) for day in DAYS))


class Scenes:
    """Simulated reflectance of two classes in stripes, with gaps where it is not `clear` (rows, columns, periods)."""

    shape = (SIDE, SIDE)

    def __init__(self, clear):
        rng = np.random.default_rng(0)
        self.clear, self.labels = clear, np.indices(self.shape)[0] // 5 % 2
        centres = rng.uniform(0.1, 0.4, (2, len(DAYS) * len(LANDSAT.bands)))
        self.values = (centres[self.labels] + rng.normal(0, 0.01, (*self.shape, centres.shape[1]))).astype(np.float32)
        recipe = build_recipe([SERIES], FeatureSettings())
        self.recipe = fit_recipe(recipe, self.values.reshape(SIDE**2, -1), 32)
        self.names = [layer.name for layer in recipe.composites]

    def composite(self, series, period, into):
        for band, values in into.items():
            image = self.values[..., self.names.index(dated(band, period))]
            values[:] = np.where(self.clear[..., series.periods.index(period)], image, np.nan).ravel()

    def read(self, names, places):
        return Evaluator(self.recipe, names).evaluate(self)[:, *places.T].T, self.clear[*places.T]

    def tables(self):
        """Samples in the west, and pixels of the whole region."""
        inner = np.argwhere(np.ones((SIDE - 4, SIDE - 4))) + 2
        places = np.random.default_rng(0).permutation(inner[inner[:, 1] < SIDE // 2 - 2])[:100]
        values, clear = self.read(self.recipe.features, places)
        samples = SamplePixels(values, places, clear, self.labels[*places.T], np.arange(100), np.zeros(100, bool))
        values, clear = self.read(self.recipe.features, inner[::3])
        return samples, Pixels(values, inner[::3], clear)

    def copies(self, samples, region):
        plan = plan_gaps(self.recipe, samples, region, 0)
        return plan.copies(self.recipe, *self.read(self.names, plan.places))


def lacking(period, columns):
    clear = np.ones((SIDE, SIDE, len(DAYS)), bool)
    clear[:, columns, period] = False
    return Scenes(clear)


@pytest.mark.parametrize("period", range(len(DAYS)))
def test_a_copy_has_the_features_that_its_pixel_would_have_under_that_gap(period):
    scenes = lacking(period, np.s_[SIDE // 2 :])
    samples, region = scenes.tables()
    copies = scenes.copies(samples, region)
    expected, clear = lacking(period, np.s_[:]).read(scenes.recipe.features, copies.places)
    assert len(copies) == len(samples)
    assert np.array_equal(copies.values, expected)
    assert np.array_equal(copies.clear, clear)
    assert np.array_equal(samples.places[copies.groups], copies.places)


def test_land_under_a_gap_is_not_taken_for_other_land():
    scenes = lacking(2, np.s_[SIDE // 2 :])
    samples, region = scenes.tables()
    columns, joined = own_columns(scenes.recipe), samples.joined(scenes.copies(samples, region))
    assert fit_to_region(samples, region, 2, columns=columns).shares[-1] > 0.4
    fit = fit_to_region(joined, region, 2, columns=columns)
    assert fit.shares[-1] < 0.03
    assert fit.gapped.sum() == pytest.approx(0.5, abs=0.05)
    assert unshared_gaps(joined, region) == pytest.approx([0, 0, 0.5], abs=0.02)


def test_weighted_samples_lack_a_period_as_often_as_the_region():
    scenes = lacking(1, np.s_[SIDE - 12 :])
    samples, region = scenes.tables()
    joined = samples.joined(scenes.copies(samples, region))
    assert joined.clear[:, 1].mean() < 0.65
    assert np.average(joined.clear, 0, gap_weights(joined, region)) == pytest.approx(region.clear.mean(0), abs=0.01)


def test_nothing_is_copied_without_gaps_or_where_no_period_would_be_left():
    scenes = lacking(0, np.s_[:0])
    samples, region = scenes.tables()
    assert plan_gaps(scenes.recipe, samples, region, 0) is None
    seen_once = replace(samples, clear=samples.clear & [True, False, False])
    assert plan_gaps(scenes.recipe, seen_once, lacking(0, np.s_[30:]).tables()[1], 0) is None


def test_land_is_compared_without_textures():
    recipe = lacking(0, np.s_[:0]).recipe
    assert set(recipe.features) - {recipe.features[i] for i in own_columns(recipe)} == {t.name for t in recipe.textures}
