"""Classifiers that Earth Engine trains itself, on a table that travels with the request."""

import math
from typing import Any

import ee
import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from classify.base import fit_scaling
from classify.earthengine.base import ImageClassifier, TrainingRows, standardised
from classify.ensemble import features_at_a_split
from classify.splits import sample_rows
from classify.svm import SVMClassifier
from features.earthengine.client import Client
from features.earthengine.failures import WIDEST_IMAGE
from features.earthengine.literals import Constant, table
from features.errors import InputError, ServiceError

# Training values travel as whole numbers of these steps to a standard unit, which take about 4 bytes each.
STEPS = 250
MOST_VALUES = 420_000
MOST_ROWS = 20_000
# A forest gives up its weakest features before any of its rows, down to this many.
FEWEST_FOREST_FEATURES = 48
RANKING_TREES, RANKING_ROWS = 30, 3_000
VALUES_CLASSIFIED_AT_ONCE = 100_000
# The share of distinct rows in a bootstrap sample, which a local tree is grown on. The service's default is 0.5.
BAG_FRACTION = 0.632
LABEL = "label"


class ServiceClassifier(ImageClassifier):
    """An `ee.Classifier`, trained on (x - centre) / scale of the table's `columns`, which by default are all.

    The service scales nothing itself. A subclass writes `_untrained`.
    """

    def __init__(self, estimator: Any, rows: TrainingRows, columns: np.ndarray | None = None) -> None:
        super().__init__(estimator, rows)
        self.columns = list(range(rows.values.shape[1])) if columns is None else columns.tolist()
        self.inputs = [f"x{number}" for number in range(len(self.columns))]
        values = rows.values[:, self.columns]
        self.centre, self.scale = self._scaling(values)
        # The service's labels must run from 0.
        self._table = table(self._rows_to_send(values, self.classes.searchsorted(rows.labels)), [*self.inputs, LABEL])
        self.classifier = self._trained("CLASSIFICATION")

    def _trained(self, mode: str) -> ee.Classifier:
        return self._untrained().setOutputMode(mode).train(self._table, LABEL, self.inputs)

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
        limit = min(self._most_rows(), MOST_ROWS, MOST_VALUES // (values.shape[1] + 1))
        kept = np.sort(sample_rows(codes, limit, np.random.default_rng(self.estimator.random_state)))
        # Probabilities come "in the order of the classes seen", so the classes must be seen in order.
        kept, self.sent = kept[np.argsort(codes[kept], kind="stable")], (len(kept), values.shape[1])
        scaled = (values[kept] - self.centre) / self.scale
        steps = np.rint(np.column_stack([scaled, codes[kept]]) * STEPS).clip(-(2**31) + 1, 2**31 - 1)
        return ee.Array(Constant(steps.astype(np.int64).tolist())).toDouble().divide(STEPS).toList()

    def _scaled(self, features: ee.Image) -> ee.Image:
        return standardised(features.select(self.columns), self.centre, self.scale).rename(self.inputs)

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
        scaled = ((values[:, self.columns] - self.centre) / self.scale).round(5)
        batches = client.in_batches("rows", classify, scaled, VALUES_CLASSIFIED_AT_ONCE // len(self.columns))
        return self.classes[[int(answer) for answers in batches for answer in answers]]


class ServiceForest(ServiceClassifier):
    """The service's random forest, with the settings of a `ForestClassifier`.

    Of more features than a tile or a request has room for, it reads those with the greatest `importances`.
    """

    def __init__(self, estimator: Any, rows: TrainingRows, importances: np.ndarray | None = None) -> None:
        room = int(np.clip(MOST_VALUES // len(rows.values) - 1, FEWEST_FOREST_FEATURES, WIDEST_IMAGE))
        columns = None
        if rows.values.shape[1] > room:
            importances = _importances(rows, estimator.random_state) if importances is None else importances
            columns = np.sort(np.argsort(-importances, kind="stable")[:room])
        super().__init__(estimator, rows, columns)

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
        votes = self._scaled(features).classify(self._trained("MULTIPROBABILITY"))
        return votes.arrayFlatten([self.band_names]).toFloat()


def _importances(rows: TrainingRows, seed: int) -> np.ndarray:
    some = sample_rows(rows.labels, RANKING_ROWS, np.random.default_rng(seed))
    trees = ExtraTreesClassifier(
        RANKING_TREES, max_features=features_at_a_split(rows.values.shape[1]), random_state=seed
    )
    return trees.fit(rows.values[some], rows.labels[some]).feature_importances_


class ServiceSelectedForest(ServiceForest):
    """The service's random forest, on the features that a `PaperClassifier` chooses here."""

    def __init__(self, estimator: Any, rows: TrainingRows) -> None:
        subset = estimator.fit(*rows).subset_
        super().__init__(estimator.forest_, rows._replace(values=rows.values[:, subset]))
        self.columns = subset[self.columns].tolist()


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

    def _untrained(self) -> ee.Classifier:
        return ee.Classifier.minimumDistance("euclidean")

    def _rows_to_send(self, values: np.ndarray, codes: np.ndarray) -> ee.List:
        centres = self.estimator.fit(values, codes).centres_
        return Constant([[*centre, code] for code, centre in enumerate(centres.tolist())])
