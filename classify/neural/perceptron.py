"""The arithmetic of a network with one tanh layer: its cost, its gradient, and training by Rprop."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Output = Literal["softmax", "logistic"]

# Rows are worked through in pieces whose hidden activations stay in a core's cache.
PIECE_ROWS = 2_048


@dataclass(frozen=True)
class Layout:
    """How a network's weights lie in one vector: the hidden layer, then the output layer, each unit's bias last."""

    inputs: int
    hidden: int
    classes: int

    @property
    def first_output(self) -> int:
        """The position of the output layer's first weight."""
        return self.hidden * (self.inputs + 1)

    @property
    def size(self) -> int:
        """The number of weights and biases."""
        return self.first_output + self.classes * (self.hidden + 1)

    def layers(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of (..., size) weights as (..., hidden, inputs + 1) and (..., classes, hidden + 1)."""
        members = weights.shape[:-1]
        return (
            weights[..., : self.first_output].reshape(*members, self.hidden, -1),
            weights[..., self.first_output :].reshape(*members, self.classes, -1),
        )

    def fill(self, hidden: float, output: float, bias: float | None = None) -> np.ndarray:
        """A vector with one value for each layer's weights, and another for the biases if `bias` is given."""
        values = np.empty(self.size)
        for layer, value in zip(self.layers(values), (hidden, output), strict=True):
            layer[:] = value
            layer[:, -1] = value if bias is None else bias
        return values


class NetworkCost:
    """A network's mean error on a table, plus `decay` / 2 times the squares of its weights, biases aside.

    The error is cross-entropy for a softmax output, and the mean squared error for a logistic one.
    """

    def __init__(self, layout: Layout, table: np.ndarray, codes: np.ndarray, output: Output, decay: float) -> None:
        self.layout, self.output = layout, output
        self.inputs = np.ones((layout.inputs + 1, len(table)), table.dtype)
        self.inputs[:-1] = table.T
        self.targets = (codes == np.arange(layout.classes)[:, None]).astype(table.dtype)
        self.decays = layout.fill(decay, decay, bias=0)
        self.pieces = [slice(start, start + PIECE_ROWS) for start in range(0, len(table), PIECE_ROWS)]

    def __call__(self, members: np.ndarray) -> np.ndarray:
        """The cost of each row of `members` (members, weights)."""
        errors = [
            sum(self.error(self.forward(weights, rows)[2], rows) for rows in self.pieces)
            for weights in members.astype(self.inputs.dtype)
        ]
        return np.array(errors) + self.penalty(members)

    def penalty(self, members: np.ndarray) -> np.ndarray:
        """The weight decay's part of the cost, for (..., size) weights."""
        return (members**2 * self.decays).sum(-1) / 2

    def forward(self, weights: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The hidden units' sums and activations, each (hidden, rows), and the scores (classes, rows)."""
        first, second = self.layout.layers(weights)
        sums = first @ self.inputs[:, rows]
        activations = np.tanh(sums)
        return sums, activations, second[:, :-1] @ activations + second[:, -1:]

    def error(self, scores: np.ndarray, rows: slice) -> np.ndarray:
        """These rows' part of the mean error, from their (..., classes, rows) scores."""
        targets = self.targets[:, rows]
        if self.output == "logistic":
            return ((_logistic(scores) - targets) ** 2).sum((-2, -1), dtype=float) / self.targets.size
        lowered = scores - scores.max(-2, keepdims=True)
        errors = np.log(np.exp(lowered).sum(-2)) - np.einsum("...kn,kn->...n", lowered, targets)
        return errors.sum(-1, dtype=float) / self.targets.shape[1]

    def _error_slope(self, scores: np.ndarray, rows: slice) -> np.ndarray:
        if self.output == "logistic":
            outputs = _logistic(scores)
            return (outputs - self.targets[:, rows]) * outputs * (1 - outputs) * (2 / self.targets.size)
        odds = np.exp(scores - scores.max(0))
        return (odds / odds.sum(0) - self.targets[:, rows]) / self.targets.shape[1]

    def with_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The cost of one network, and its gradient by back-propagation."""
        cost, gradient = float(self.penalty(weights)), self.decays * weights
        first, second = self.layout.layers(gradient)
        weights = weights.astype(self.inputs.dtype)
        onward = self.layout.layers(weights)[1][:, :-1]
        for rows in self.pieces:
            _, activations, scores = self.forward(weights, rows)
            cost += float(self.error(scores, rows))
            slope = self._error_slope(scores, rows)
            second[:, :-1] += slope @ activations.T
            second[:, -1] += slope.sum(1)
            first += (onward.T @ slope * (1 - activations * activations)) @ self.inputs[:, rows].T
        return cost, gradient


def _logistic(scores: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(scores / 2)) / 2


def rprop(
    cost: NetworkCost, weights: np.ndarray, epochs: int, rate: float, goal: float
) -> tuple[np.ndarray, list[float]]:
    """The best weights that resilient back-propagation reaches, and the cost at the start and after each epoch.

    Each weight's step starts at `rate`, grows while its gradient keeps its sign and halves when the sign turns.
    """
    steps, last_signs = np.full(weights.shape, rate), np.zeros(weights.shape)
    best, lowest, history = weights, np.inf, []
    for _ in range(epochs + 1):
        value, gradient = cost.with_gradient(weights)
        history.append(value)
        if value < lowest:
            best, lowest = weights, value
        if value <= goal:
            break
        signs = np.sign(gradient)
        agreement = signs * last_signs
        steps = np.clip(steps * np.where(agreement < 0, 0.5, 1 + 0.2 * agreement), 1e-6, 1)
        last_signs = signs * (agreement >= 0)
        weights = weights - last_signs * steps
    return best, history
