"""Classifiers that Earth Engine trains itself, on a table that travels with each request."""

import math
from typing import Any

import ee
import numpy as np

from classify.base import fit_scaling
from classify.earthengine.base import ImageClassifier, TrainingRows, standardised
from classify.splits import sample_rows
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
    """The most training rows of this many features that a request has room for."""
    return min(MOST_ROWS, MOST_VALUES // (features + 1))


class ServiceClassifier(ImageClassifier):
    """An `ee.Classifier`, trained on (x - centre) / scale of the table's `columns`. The service scales nothing itself.

    A subclass writes `_untrained`.
    """

    sends_rows = True

    def __init__(self, estimator: Any, rows: TrainingRows) -> None:
        super().__init__(estimator, rows)
        self.centre, self.scale = self._scaling(rows.values)
        self.columns = list(range(len(self.centre)))
        self.inputs = [f"x{column}" for column in self.columns]
        # The service's labels must run from 0.
        sent = self._rows_to_send(rows.values, self.classes.searchsorted(rows.labels))
        self.classifier = self._untrained().train(table(sent, [*self.inputs, LABEL]), LABEL, self.inputs)

    def _untrained(self) -> ee.Classifier:
        """The service's classifier, with the settings of `estimator`."""
        raise NotImplementedError

    def _scaling(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each column's centre and scale."""
        return fit_scaling(values)

    def _most_rows(self) -> int:
        """The most training rows that the settings allow."""
        return MOST_ROWS

    def _rows_to_send(self, values: np.ndarray, codes: np.ndarray) -> ee.List:
        """Rows of scaled values and then a class index, thinned class by class where there are too many."""
        limit = min(self._most_rows(), row_limit(values.shape[1]))
        kept = np.sort(sample_rows(codes, limit, np.random.default_rng(self.estimator.random_state)))
        scaled = (values[kept] - self.centre) / self.scale
        steps = np.rint(np.column_stack([scaled, codes[kept]]) * STEPS).clip(-(2**31) + 1, 2**31 - 1)
        return ee.Array(Constant(steps.astype(np.int64).tolist())).toDouble().divide(STEPS).toList()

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


class ServiceForest(ServiceClassifier):
    """The service's random forest, with the settings of a `ForestClassifier`."""

    @classmethod
    def check_settings(cls, estimator: Any) -> None:
        if getattr(estimator, "criterion", "gini") != "gini" or getattr(estimator, "max_depth", None) is not None:
            raise InputError(
                "parameters: Earth Engine's forest has no criterion or max_depth. Leave them out, and limit the trees "
                "with min_samples_leaf."
            )

    def _untrained(self) -> ee.Classifier:
        wanted, features = self.estimator.max_features, len(self.inputs)
        named = {"sqrt": math.sqrt(features), "log2": math.log2(features), None: features}
        tried = named[wanted] if wanted in named else wanted * features if isinstance(wanted, float) else wanted
        return ee.Classifier.smileRandomForest(
            numberOfTrees=self.estimator.n_estimators,
            variablesPerSplit=min(max(int(tried), 1), features),
            minLeafPopulation=self.estimator.min_samples_leaf,
            bagFraction=BAG_FRACTION,
            seed=self.estimator.random_state,
        )

    def _scaling(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Scale means nothing to a tree. Quartiles keep one wild ratio from making the steps too coarse for the rest.
        low, centre, high = np.percentile(values.astype(float), (25, 50, 75), axis=0)
        return centre, np.where(high > low, high - low, fit_scaling(values)[1])

    def _most_rows(self) -> int:
        return self.estimator.max_tree_rows

    def probabilities(self, features: ee.Image) -> ee.Image:
        if len(self.classes) == 1:
            return super().probabilities(features)
        votes = self._scaled(features).classify(self.classifier.setOutputMode("MULTIPROBABILITY"))
        return votes.arrayFlatten([self.band_names]).toFloat()


class ServiceSelectedForest(ServiceForest):
    """The service's random forest, on the features that a `PaperClassifier` chooses here."""

    def __init__(self, estimator: Any, rows: TrainingRows) -> None:
        subset = estimator.fit(*rows).subset_
        super().__init__(estimator.forest_, rows._replace(values=rows.values[:, subset]))
        self.columns = subset.tolist()


class ServiceSVM(ServiceClassifier):
    """The service's libsvm, with the settings of an `SVMClassifier` whose `C` and `gamma` are stated."""

    @classmethod
    def tuned_settings(cls, estimator: Any, rows: TrainingRows) -> dict[str, Any]:
        tuned = _TuningOnly(**estimator.get_params()).fit(*rows)
        return {"C": float(tuned.C_), "gamma": float(tuned.gamma_)}

    def _untrained(self) -> ee.Classifier:
        return ee.Classifier.libsvm(kernelType="RBF", gamma=self.estimator.gamma, cost=self.estimator.C)

    def _most_rows(self) -> int:
        return self.estimator.max_rows


class _TuningOnly(SVMClassifier):
    def _train(self, scaled: np.ndarray, codes: np.ndarray) -> None:
        pass


class ServiceMinimumDistance(ServiceClassifier):
    """The service's minimum-distance classifier. It is sent the class means, which stand in for any table."""

    sends_rows = False

    def _untrained(self) -> ee.Classifier:
        return ee.Classifier.minimumDistance("euclidean")

    def _rows_to_send(self, values: np.ndarray, codes: np.ndarray) -> ee.List:
        centres = self.estimator.fit(values, codes).centres_
        return Constant([[*centre, code] for code, centre in enumerate(centres.tolist())])
