"""The models behind the classifiers. Each has `outputs`: for each output mode, a function of (rows, inputs) values."""

import operator
import re
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from .errors import require


def _votes(predictions, classes):
    return np.stack([(predictions == label).mean(1) for label in classes], 1)


class Forest:
    """Each tree sees a fraction of the rows, drawn without replacement, and casts one vote."""

    def __init__(self, x, y, trees, variables, leaf, fraction, leaves, seed):
        from sklearn.tree import DecisionTreeClassifier

        require((variables or 1) <= x.shape[1], "variablesPerSplit must not exceed the number of inputs.")
        random, self.classes, self.trees = np.random.default_rng(abs(seed)), np.unique(y), []
        for _ in range(trees):
            rows = random.choice(len(y), max(1, round(fraction * len(y))), replace=False)
            tree = DecisionTreeClassifier(
                max_features=variables or "sqrt",
                min_samples_leaf=leaf,
                max_leaf_nodes=leaves,
                random_state=random.integers(2**31),
            )
            self.trees.append(tree.fit(x[rows], y[rows]))
        self.verdicts = [tree.classes_[tree.tree_.value[:, 0].argmax(1)] for tree in self.trees]
        self.outputs = {
            "CLASSIFICATION": lambda x: self.shares(x).argmax(1),
            "MULTIPROBABILITY": self.shares,
            "PROBABILITY": lambda x: self.shares(x)[:, -1],
            "RAW": self.raw,
        }

    def raw(self, x):
        x = np.ascontiguousarray(x, np.float32)
        return np.array([said[tree.tree_.apply(x)] for tree, said in zip(self.trees, self.verdicts, strict=True)]).T

    def shares(self, x):
        return _votes(self.raw(x), self.classes)


class SupportVectors:
    def __init__(self, x, y, kernel, shrinking, degree, gamma, coef0, cost):
        from sklearn.svm import SVC

        self.data = x, y
        self.model = SVC(
            kernel=kernel.lower(),
            shrinking=shrinking,
            degree=degree or 3,
            gamma=gamma or "auto",
            coef0=coef0 or 0,
            C=cost or 1,
            max_iter=10_000_000,
        ).fit(x, y)
        self.outputs = {
            "CLASSIFICATION": self.model.predict,
            "MULTIPROBABILITY": lambda x: self.calibrated.predict_proba(x),
            "PROBABILITY": lambda x: self.calibrated.predict_proba(x)[:, -1],
        }

    @cached_property
    def calibrated(self):
        from sklearn.calibration import CalibratedClassifierCV

        rows = np.arange(len(self.data[1]))
        return CalibratedClassifierCV(self.model, ensemble=True, cv=[(rows, rows)]).fit(*self.data)


class MinimumDistance:
    def __init__(self, x, y, metric):
        groups = [x[y == label] for label in np.unique(y)]
        self.metric, self.means = metric, np.array([group.mean(0) for group in groups])
        if metric == "mahalanobis":
            self.inverses = [np.linalg.pinv(np.atleast_2d(np.cov(group.T))) for group in groups]
        self.outputs = {
            "CLASSIFICATION": lambda x: self.distances(x).argmin(1),
            "REGRESSION": lambda x: self.distances(x).min(1),
            "RAW": self.distances,
        }

    def distances(self, x):
        if self.metric != "mahalanobis":
            return cdist(x, self.means, self.metric.replace("manhattan", "cityblock"))
        each = zip(self.means, self.inverses, strict=True)
        return np.hstack([cdist(x, mean[None], "mahalanobis", VI=inverse) for mean, inverse in each])


class WrittenTrees:
    """Trees in R's text format: `node) split n loss value`, with `*` on leaves. Node k has children 2k and 2k + 1."""

    LINE = re.compile(
        r"\s*(\d+)\)\s+(?:root|([^\s<>=]+)\s*(<=|>=|<|>)\s*(\S+))\s+\S+\s+\S+\s+(\S+)(?:\s*\(.*\))?\s*(\*)?\s*"
    )
    SIGNS = (("<", operator.lt), ("<=", operator.le), (">", operator.gt), (">=", operator.ge))

    def __init__(self, texts):
        self.trees, self.inputs = [], []
        for line in "\n".join(texts).splitlines():
            if re.match(r"\s*\d+\)", line):
                self._read(line)
        require(self.trees, "Error parsing the tree: there is no root.")
        for tree in self.trees:
            for number, (*_, leaf) in tree.items():
                whole = leaf is not None or {2 * number, 2 * number + 1} <= tree.keys()
                require(whole, f"Error parsing the tree: node {number} is no leaf, yet lacks a child.")
        self.outputs = {
            "CLASSIFICATION": self.majority,
            "REGRESSION": lambda x: self.raw(x).mean(1),
            "RAW": self.raw,
            "RAW_REGRESSION": self.raw,
        }

    def _read(self, line):
        found = self.LINE.fullmatch(line)
        require(found and (self.trees or found[1] == "1"), f"Error parsing line: '{line}'.")
        number, name, sign, threshold, value, leaf = found.groups()
        if number == "1":
            self.trees.append({})
        if name and name not in self.inputs:
            self.inputs.append(name)
        split = (self.inputs.index(name), dict(self.SIGNS)[sign], float(threshold)) if name else (None,) * 3
        self.trees[-1][int(number)] = (*split, float(value) if leaf else None)

    def raw(self, x):
        result = np.zeros((len(x), len(self.trees)))
        for column, tree in enumerate(self.trees):
            stack = [(1, np.arange(len(x)))]
            while stack:
                number, rows = stack.pop()
                if tree[number][-1] is not None:
                    result[rows, column] = tree[number][-1]
                elif len(rows):
                    variable, compare, threshold, _ = tree[2 * number]
                    left = compare(x[rows, variable], threshold)
                    stack += [(2 * number, rows[left]), (2 * number + 1, rows[~left])]
        return result

    def majority(self, x):
        predictions = self.raw(x)
        classes = np.unique(predictions)
        return classes[_votes(predictions, classes).argmax(1)]
