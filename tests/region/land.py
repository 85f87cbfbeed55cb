"""Simulated land for the tests: square fields whose values scatter around their class's centre."""

from dataclasses import dataclass

import numpy as np

from classify import make_classifier
from classify.region import Pixels, SamplePixels, fit_to_region

SIDE = 4


@dataclass(frozen=True)
class Land:
    """`values` and `truth` have a row for each field."""

    values: np.ndarray
    truth: np.ndarray

    def pixels(self, fields, within):
        across = int(np.sqrt(len(self.truth))) + 1
        places = np.column_stack(np.divmod(fields, across)) * SIDE + np.column_stack(np.divmod(within, SIDE))
        return self.values[fields].astype(np.float32), places, np.ones((len(fields), 1), bool)

    def region(self, count=2000):
        chosen = np.random.default_rng(1).choice(len(self.truth) * SIDE**2, count, replace=False)
        return Pixels(*self.pixels(*np.divmod(chosen, SIDE**2)))

    def samples(self, counts):
        fields = np.concatenate([np.flatnonzero(self.truth == label)[:count] for label, count in enumerate(counts)])
        middles = np.full(len(fields), SIDE + 1)
        return SamplePixels(*self.pixels(fields, middles), self.truth[fields], fields, np.zeros(len(fields), bool))

    def area_error(self, mapped, classes):
        found, true = (np.bincount(labels, minlength=classes)[:classes] for labels in (mapped, self.truth))
        return np.abs(found - true).sum() / true.sum()


def simulated_land(shares, apart=5.0, fields=3000, seed=0):
    """Class centres are `apart` standard deviations from each other."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(shares), fields, p=shares)
    return Land(rng.normal(size=(fields, 8)) + np.eye(8)[truth] * apart / np.sqrt(2), truth)


def map_with_fit(samples, region, classes, values, classifier="rf"):
    """The labels of `values`, as a stage would make them, and the fit."""
    fit = fit_to_region(samples, region, classes)
    model = make_classifier(classifier, 0, n_estimators=40).fit(*fit.training_rows(samples))

    def probabilities(rows):
        chances = np.zeros((len(rows), classes + 1))
        chances[:, model.classes_] = model.predict_proba(rows)
        return chances

    return (probabilities(values) * fit.weights(probabilities(fit.held.values))).argmax(axis=1), fit


def plain_map(samples, values, classifier="rf"):
    return make_classifier(classifier, 0, n_estimators=40).fit(samples.values, samples.labels).predict(values)
