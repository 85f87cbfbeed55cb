import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score

from classify.rules.compiler import compile_tree
from classify.rules.trial import Examples, Trial
from classify.rules.tuning import RIDGE, tune
from features.errors import InputError
from features.local.windows import Block
from pipeline.rules import holdout
from pipeline.rules.files import read_rules
from tests.rules.plain import Arrays, classes, tree_of
from tests.rules.test_references import opened
from tests.rules.town import BUILDING, RULES, read, write


def every_pixel(imagery, codes):
    return Examples(
        imagery.read(imagery.whole, imagery.layers), np.arange(codes.size), codes.ravel(), np.ones(codes.size)
    )


@pytest.fixture
def mistuned(town):
    town.rules.write_text(RULES % 250)
    return write(town.folder / "labels.tif", town.truth)


@pytest.mark.parametrize("optimiser", ["ga", "pso", "ga-pso", "abc"])
def test_tuning_finds_the_threshold(town, mistuned, optimiser):
    summary = town.run(reference=mistuned, tune=True, optimiser=optimiser)
    assert summary["tuning"]["untuned"]["class_kappa"]["building"] == 0
    assert summary["accuracy"]["kappa"] == 1
    assert summary["accuracy"]["pixels"] < 0.4 * town.truth.size
    assert list(summary["tuning"]["changed"]) == ["bright"]


def test_the_written_rules_give_the_same_map_and_outlive_a_rerun_in_their_folder(town, mistuned):
    town.run(reference=mistuned, tree="aerial", tune=True, effort=0.3, legend="road=1,building=2")
    tuned, path = town.map, town.out / "rules.toml"
    text = path.read_text("utf-8")
    assert "fitted to all of 'labels.tif'" in text
    town.run(tree=path)
    assert np.array_equal(town.map, tuned)
    assert (tuned == 3).sum() == pytest.approx((town.truth == BUILDING).sum(), rel=0.02)
    assert path.read_text("utf-8") == text


def test_withheld_labels_take_no_part_in_the_fit(town, mistuned, monkeypatch):
    split = holdout.Holdout(opened(town, mistuned), 0.3, 0)
    first = town.run(reference=mistuned, tune=True, refit=False)
    withheld = split.withheld(Block(0, 0, *town.truth.shape)) > 0
    spoilt = write(town.folder / "spoilt.tif", np.where(withheld, town.truth % 3 + 1, town.truth))
    split.reference = opened(town, spoilt)
    monkeypatch.setattr("pipeline.rules.assessment.Holdout", lambda *_: split)
    second = town.run(reference=spoilt, tune=True, refit=False)
    assert second["tuning"]["changed"] == first["tuning"]["changed"]
    assert (first["accuracy"]["overall"], second["accuracy"]["overall"]) == (1, 0)


def test_a_large_image_is_tuned_on_a_sample_of_tiles(town, mistuned, monkeypatch):
    for name, value in {"PATCH_PIXELS": 3000, "DENSE_TILE": 20, "MARGIN": 3}.items():
        monkeypatch.setattr(holdout, name, value)
    assert town.run(reference=mistuned, tune=True)["accuracy"]["kappa"] == 1


def test_thresholds_of_a_class_that_the_reference_lacks_stay(town):
    town.rules.write_text((RULES % 250).replace("value = 70", "value = 188"))
    mask = write(town.folder / "buildings.tif", (town.truth == BUILDING).astype(np.uint8))
    assert list(town.run(reference=mask, tune=True)["tuning"]["changed"]) == ["bright"]


def test_a_score_s_weights_are_those_of_a_logistic_regression():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 80, 80)) * [[[1]], [[30]]]
    wanted = a - b / 60 + rng.logistic(size=a.shape) > 0
    tree = tree_of("s > 0", scores={"s": {"class": "found", "weights": {"a": 0, "b": 0}}})
    imagery = Arrays(a=a, b=b)
    tuned = tune(compile_tree(tree, "ab", None), every_pixel(imagery, (2 - wanted).astype(np.uint8)))
    clues = np.column_stack([a.ravel(), b.ravel()])
    fitted = LogisticRegression(C=1 / (RIDGE * a.size)).fit(clues / clues.std(axis=0), wanted.ravel())
    expected = fitted.coef_[0] / clues.std(axis=0)
    assert [tuned.values["s.a"], tuned.values["s.b"]] == pytest.approx(expected, rel=0.01)


def test_cached_trials_equal_a_fresh_evaluation(town):
    tree, rng = read_rules("aerial").tree, np.random.default_rng(0)
    imagery = Arrays(**dict(zip(("red", "green", "blue"), town.rgb, strict=True)))
    tree = tree.with_values({name: rng.normal() for name in tree.values if "." in name})
    trial = Trial(compile_tree(tree, imagery.layers, None), every_pixel(imagery, town.truth))
    for change in ({}, {"dark": 110.0}, {"near": 4.0, "road_cut": -2.0}, {"building_blur": 3.0, "even": 20.0}):
        trial.set(change)
        tree = tree.with_values(change)
        assert np.array_equal(trial.codes(), classes(tree, imagery, 64).ravel())


def test_tuning_says_what_it_lacks(town, mistuned):
    with pytest.raises(InputError, match="Give --reference"):
        town.run(tune=True)
    town.rules.write_text('[[rules]]\nclass = "road"\nwhen = "red < 9"')
    with pytest.raises(InputError, match="nothing to tune"):
        town.run(reference=mistuned, tune=True)


def test_tuned_on_austin_s_left_half_the_rules_beat_a_forest_on_its_right(town, data):
    austin = data / "aerial-inria-austin"
    truth = read(austin / "buildings.tif")
    left = write(town.folder / "buildings.png", np.where(np.arange(1000) < 500, truth, 1), None, None)
    town.run(austin / "image.tif", left, "aerial", tune=True, legend="building=255,ignore=1", refit=False, effort=0.5)
    # A per-pixel forest has 0.425.
    assert cohen_kappa_score(truth[:, 500:].ravel() > 0, town.map[:, 500:].ravel() == 3) > 0.5
