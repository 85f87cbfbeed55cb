"""Classifiers that Earth Engine trains itself, on a table that travels with each request."""

import math
from typing import Any

import ee
import numpy as np

from classify.base import fit_scaling
from classify.distance import MinimumDistanceClassifier
from classify.earthengine.base import ImageClassifier, standardised
from classify.forest import ForestClassifier
from classify.neural.inputs import sample_rows
from classify.svm import SVMClassifier
from features.earthengine.client import Client
from features.earthengine.literals import Constant, table
from features.errors import InputError, ServiceError

# Training values travel as whole numbers of these steps to a standard unit, which take under 6 bytes each.
STEPS = 1_000
MOST_VALUES = 1_020_000
MOST_ROWS = 20_000
ROWS_CLASSIFIED_AT_ONCE = 5_000
# The share of distinct rows in a bootstrap sample, which a local tree is grown on. The service's default is 0.5.
BAG_FRACTION = 0.632
LABEL = "label"


def row_limit(features: int) -> int:
    """The most training rows that a request has room for."""
    return min(MOST_ROWS, MOST_VALUES // (features + 1))


class ServerForm(ImageClassifier):
    """An `ee.Classifier` on (x - centre) / scale of the table's `columns`. The service scales nothing itself."""

    def __init__(
        self, untrained: ee.Classifier, rows: ee.List, classes: np.ndarray, centre: np.ndarray, scale: np.ndarray
    ) -> None:
        """Each of `rows` holds the scaled values and then an index into `classes`, as labels must run from 0."""
        self.classes, self.centre, self.scale = classes, centre, scale
        self.columns = list(range(len(centre)))
        self.inputs = [f"x{column}" for column in self.columns]
        self.classifier = untrained.train(table(rows, [*self.inputs, LABEL]), LABEL, self.inputs)

    def _scaled(self, features: ee.Image) -> ee.Image:
        return standardised(features.select(self.columns), self.centre, self.scale).toFloat().rename(self.inputs)

    def _choose(self, features: ee.Image) -> ee.Image:
        # The service refuses to train on one class.
        return self._scaled(features).classify(self.classifier) if len(self.classes) > 1 else ee.Image.constant(0)

    def predict(self, client: Client, values: np.ndarray) -> np.ndarray:
        """The label that the server's classifier gives each row of `values` (rows, features)."""

        def classify(rows: np.ndarray, _: int) -> list[int]:
            classified = table(Constant(rows.tolist()), self.inputs).classify(self.classifier, LABEL)
            answers = client.value(classified.aggregate_array(LABEL))
            if len(answers) != len(rows):
                raise ServiceError(f"Earth Engine classified {len(answers):,} of {len(rows):,} rows. Run again.")
            return answers

        if len(self.classes) == 1:
            return self.classes.repeat(len(values))
        scaled = ((values[:, self.columns] - self.centre) / self.scale).round(7)
        batches = client.in_batches(classify, scaled, ROWS_CLASSIFIED_AT_ONCE)
        return self.classes[[int(answer) for answers in batches for answer in answers]]


class ForestForm(ServerForm):
    def probabilities(self, features: ee.Image) -> ee.Image:
        if len(self.classes) == 1:
            return super().probabilities(features)
        votes = self._scaled(features).classify(self.classifier.setOutputMode("MULTIPROBABILITY"))
        return votes.arrayFlatten([self.band_names]).toFloat()


def _packed(scaled: np.ndarray, codes: np.ndarray, limit: int, seed: int) -> ee.List:
    """Training rows, thinned class by class if there are more than `limit` or than a request holds."""
    kept = np.sort(sample_rows(codes, min(limit, row_limit(scaled.shape[1])), np.random.default_rng(seed)))
    steps = np.rint(np.column_stack([scaled[kept], codes[kept]]) * STEPS).clip(-(2**31) + 1, 2**31 - 1)
    return ee.Array(Constant(steps.astype(np.int64).tolist())).toDouble().divide(STEPS).toList()


def check_forest(settings: ForestClassifier) -> None:
    if settings.criterion != "gini" or settings.max_depth is not None:
        raise InputError(
            "parameters: Earth Engine's forest has no criterion or max_depth. Leave them out, and limit the trees "
            "with min_samples_leaf."
        )


def _variables_per_split(wanted: Any, features: int) -> int:
    named = {"sqrt": math.sqrt(features), "log2": math.log2(features), None: features}
    count = named[wanted] if wanted in named else wanted * features if isinstance(wanted, float) else wanted
    return min(max(int(count), 1), features)


def forest_form(settings: ForestClassifier, values: np.ndarray, labels: np.ndarray) -> ServerForm:
    check_forest(settings)
    classes, codes = np.unique(labels, return_inverse=True)
    # Scale means nothing to a tree. Quartiles keep one wild ratio from making the steps too coarse for the rest.
    low, centre, high = np.percentile(values.astype(float), (25, 50, 75), axis=0)
    scale = np.where(high > low, high - low, fit_scaling(values)[1])
    forest = ee.Classifier.smileRandomForest(
        numberOfTrees=settings.n_estimators,
        variablesPerSplit=_variables_per_split(settings.max_features, values.shape[1]),
        minLeafPopulation=settings.min_samples_leaf,
        bagFraction=BAG_FRACTION,
        seed=settings.random_state,
    )
    rows = _packed((values - centre) / scale, codes, settings.max_tree_rows, settings.random_state)
    return ForestForm(forest, rows, classes, centre, scale)


class _TuningOnly(SVMClassifier):
    def _train(self, scaled: np.ndarray, codes: np.ndarray) -> None:
        pass


def tune_machine(settings: SVMClassifier, values: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> dict:
    """The `C` and `gamma` that a local machine would choose on these rows."""
    tuned = _TuningOnly(**settings.get_params()).fit(values, labels, groups)
    return {"C": float(tuned.C_), "gamma": float(tuned.gamma_)}


def machine_form(settings: SVMClassifier, values: np.ndarray, labels: np.ndarray) -> ServerForm:
    """`settings` must state `C` and `gamma`."""
    classes, codes = np.unique(labels, return_inverse=True)
    centre, scale = fit_scaling(values)
    machine = ee.Classifier.libsvm(kernelType="RBF", gamma=settings.gamma, cost=settings.C)
    rows = _packed((values - centre) / scale, codes, settings.max_rows, settings.random_state)
    return ServerForm(machine, rows, classes, centre, scale)


def distance_form(settings: MinimumDistanceClassifier, values: np.ndarray, labels: np.ndarray) -> ServerForm:
    """The class means are all that it learns, so they stand in for a table of any length."""
    fitted = settings.fit(values, labels)
    rows = Constant([[*centre, code] for code, centre in enumerate(fitted.centres_.tolist())])
    return ServerForm(ee.Classifier.minimumDistance("euclidean"), rows, fitted.classes_, fitted.mean_, fitted.scale_)
