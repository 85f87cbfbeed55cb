"""A network's cost as a bee colony uses it. One changed weight touches one unit, so only that unit is redone."""

import numpy as np

from classify.neural.perceptron import NetworkCost
from classify.optimisers.colony import IncrementalCost

ALL = slice(None)


class ForagingCost(IncrementalCost):
    """A network's cost that remembers, for each of `count` food sources, what each unit gives on each row."""

    def __init__(self, cost: NetworkCost, count: int) -> None:
        self.cost = cost
        layout, rows, dtype = cost.layout, cost.inputs.shape[1], cost.inputs.dtype
        self.weights = np.empty((count, layout.size))
        self.penalties = np.empty(count)
        self.sums = np.empty((count, layout.hidden, rows), dtype)
        self.activations = np.ones((count, layout.hidden + 1, rows), dtype)
        self.scores = np.empty((count, layout.classes, rows), dtype)

    def __call__(self, members: np.ndarray) -> np.ndarray:
        return self.cost(members)

    def settle(self, sources: np.ndarray, members: np.ndarray) -> np.ndarray:
        self.weights[sources] = members
        self.penalties[sources] = self.cost.penalty(members)
        for source, weights in zip(sources, members.astype(self.sums.dtype), strict=True):
            self.sums[source], self.activations[source, :-1], self.scores[source] = self.cost.forward(weights, ALL)
        return self.cost.error(self.scores[sources], ALL) + self.penalties[sources]

    def attempt(self, sources: np.ndarray, dimensions: np.ndarray, values: np.ndarray, costs: np.ndarray) -> np.ndarray:
        moves = zip(sources.tolist(), dimensions.tolist(), values.tolist(), costs.tolist(), strict=True)
        return np.array([self._attempt_one(*move) for move in moves])

    def _attempt_one(self, source: int, dimension: int, value: float, to_beat: float) -> float:
        layout, weights, activations = self.cost.layout, self.weights[source], self.activations[source]
        old = float(weights[dimension])
        is_hidden = dimension < layout.first_output
        if is_hidden:
            unit, feature = divmod(dimension, layout.inputs + 1)
            sums = self.sums[source, unit] + (value - old) * self.cost.inputs[feature]
            activation = np.tanh(sums)
            onward = layout.layers(weights)[1][:, unit, None].astype(sums.dtype)
            scores = self.scores[source] + onward * (activation - activations[unit])
        else:
            code, unit = divmod(dimension - layout.first_output, layout.hidden + 1)
            scores = self.scores[source].copy()
            scores[code] += (value - old) * activations[unit]
        penalty = self.penalties[source] + self.cost.decays[dimension] * (value**2 - old**2) / 2
        found = float(self.cost.error(scores, ALL) + penalty)
        if found < to_beat:
            weights[dimension], self.penalties[source], self.scores[source] = value, penalty, scores
            if is_hidden:
                self.sums[source, unit], activations[unit] = sums, activation
        return found
