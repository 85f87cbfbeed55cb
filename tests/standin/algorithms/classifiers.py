"""Classifiers: settings, training and use."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from ..errors import Invalid, NotModelled, require
from ..learners import Forest, MinimumDistance, SupportVectors, WrittenTrees
from ..model import INDEX, Collection, Feature, derive, least
from ..pixeltypes import FLOAT, INT32
from ..registry import algorithm, is_number, table

ARRAY_MODES = ("MULTIPROBABILITY", "RAW", "RAW_REGRESSION")
MODES = ("CLASSIFICATION", "REGRESSION", "PROBABILITY", *ARRAY_MODES)
TRAINED_KEPT = 32


@dataclass(frozen=True)
class Classifier:
    learner: type | None
    settings: tuple = ()
    mode: str = "CLASSIFICATION"
    inputs: list | None = None
    model: object = None
    seen: tuple = ()  # The classes, in the order in which the training table first has them.

    def output(self):
        """The pixel type of the result, and the function that gives it."""
        require(self.model, "The classifier has not been trained.")
        require(self.mode in self.model.outputs, f"This classifier does not support the {self.mode} output mode.")
        kind = INT32 if self.mode == "CLASSIFICATION" else FLOAT.rank(int(self.mode in ARRAY_MODES))

        def predict(x):
            result = self.model.outputs[self.mode](np.nan_to_num(x, posinf=3e38, neginf=-3e38)).astype(kind.dtype)
            return result[:, self.seen] if self.mode == "MULTIPROBABILITY" else result

        return kind, predict


@algorithm("Classifier.smileRandomForest")
def random_forest(trees, variables, leaf, fraction, leaves, seed):
    require(trees > 0 and leaf > 0, "numberOfTrees and minLeafPopulation must be positive.")
    require(0 < fraction <= 1, "bagFraction must be above 0 and at most 1.")
    return Classifier(Forest, (trees, variables, leaf, fraction, leaves, seed))


@algorithm("Classifier.libsvm")
def libsvm(procedure, svm_type, kernel, shrinking, degree, gamma, coef0, cost, *others):
    if (procedure, svm_type) != ("Voting", "C_SVC"):
        raise NotModelled("libsvm other than C_SVC with voting")
    require(kernel in ("LINEAR", "POLY", "RBF", "SIGMOID"), f"Unknown kernel type: '{kernel}'.")
    require(degree is None or kernel == "POLY", "Degree is only valid for POLY kernels.")
    require(gamma is None or kernel != "LINEAR", "Gamma is only valid for POLY, RBF and SIGMOID kernels.")
    require(coef0 is None or kernel in ("POLY", "SIGMOID"), "Coef0 is only valid for POLY and SIGMOID kernels.")
    require(all(each is None for each in others), "nu, the epsilons and oneClass are not valid for C_SVC.")
    return Classifier(SupportVectors, (kernel, shrinking, degree, gamma, coef0, cost))


@algorithm("Classifier.minimumDistance")
def minimum_distance(metric, nearest):
    require(metric in ("euclidean", "cosine", "mahalanobis", "manhattan"), f"Unknown metric: '{metric}'.")
    if nearest != 1:
        raise NotModelled("kNearest above 1")
    return Classifier(MinimumDistance, (metric,))


@algorithm("Classifier.decisionTreeEnsemble")
def written_trees(texts):
    model = WrittenTrees(texts)
    return Classifier(None, inputs=model.inputs, model=model)


@algorithm("Classifier.setOutputMode")
def set_output_mode(classifier, mode):
    require(mode in MODES, f"Unknown output mode: '{mode}'.")
    require(not classifier.seen, "The output mode must be set before the classifier is trained.")
    return replace(classifier, mode=mode)


def _matrix(features, names):
    rows = []
    for feature in features:
        properties = feature.properties.copy()
        rows.append([properties.get(name) for name in names])
        if not set(map(type, rows[-1])) <= {int, float} and not all(map(is_number, rows[-1])):
            name, value = next(pair for pair in zip(names, rows[-1], strict=True) if not is_number(pair[1]))
            fault = "missing" if value is None else "not a number"
            raise Invalid(f"Property '{name}' of feature '{properties.get(INDEX)}' is {fault}.")
    return np.array(rows, float).reshape(len(rows), len(names))


@algorithm("Classifier.train", catalogue=True)
def train(catalogue, classifier, collection, label, inputs, fraction, seed):
    require(classifier.learner, "This classifier cannot be trained.")
    inputs = inputs or [name for name in collection.properties.get("band_order", []) if name != label]
    require(inputs, "inputProperties is required when the collection has no 'band_order' property.")
    data = _matrix(collection.elements, [*inputs, label])
    data = data[np.random.default_rng(abs(seed)).random(len(data)) < fraction]
    require(len(data), "No valid training data were found.")
    require(np.isfinite(data).all(), "Classifier training failed: the inputs are not all finite.")
    classes = np.unique(data[:, -1])
    require(len(classes) > 1, "Classifier training failed: 'Only one class.'.")
    consecutive = np.array_equal(classes, np.arange(len(classes)))
    require(consecutive, f"Class labels must be consecutive integers starting from 0. Found {classes[:20].tolist()}.")
    key = (classifier.learner, classifier.settings, data.shape, hashlib.sha256(data.tobytes()).digest())
    model = catalogue.trained.get(key) or classifier.learner(
        data[:, :-1], data[:, -1].astype(int), *classifier.settings
    )
    catalogue.trained = dict([*catalogue.trained.items(), (key, model)][-TRAINED_KEPT:])
    return replace(classifier, inputs=inputs, model=model, seen=tuple(dict.fromkeys(map(int, data[:, -1]))))


@algorithm("Image.classify")
def classify_image(image, classifier, name):
    kind, predict = classifier.output()
    missing = [each for each in classifier.inputs if each not in image.names]
    require(not missing, f"The image lacks bands that the classifier needs: {missing}.")
    bands = image.select(classifier.inputs) or [image.first]
    require(not any(band.type.dimensions for band in bands), "Array bands cannot be classified.")

    def run(*inputs):
        mask = least(mask for _, mask in inputs)
        rows = np.column_stack([values[mask > 0] for values, _ in inputs]).astype(float)
        predicted = predict(rows if len(rows) else np.zeros((1, len(bands))))
        values = np.zeros((len(mask), *predicted.shape[1:]), kind.dtype)
        values[mask > 0] = predicted[: len(rows)]
        return values, mask

    band = derive(name, kind, run, bands)
    band.node.classifies = True
    return image.computed([band])


@algorithm("FeatureCollection.classify")
def classify_features(collection, classifier, name):
    (kind, predict), features = classifier.output(), collection.elements
    results = predict(_matrix(features, classifier.inputs)) if features else np.zeros(0)
    each = zip(features, results if kind.dimensions else results.tolist(), strict=True)
    return Collection(
        [Feature(f.geometry, f.properties.copy() | {name: value}) for f, value in each], collection.properties
    )


table(
    "Classifier.",
    {
        "smileCart": lambda leaves, leaf: Classifier(Forest, (1, 1.0, leaf, 1, leaves, 0)),
        "decisionTree": lambda text: written_trees([text]),
        "mode": lambda classifier: classifier.mode,
        "schema": lambda classifier: classifier.inputs,
    },
)
