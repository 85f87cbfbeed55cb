"""A network with one hidden layer, trained by back-propagation, by a bee colony, or from a searched start."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from classify.kernels.blocks import best_rows
from classify.kernels.linear import weighted_sums
from classify.neural.base import AxesClassifier
from classify.neural.foraging import ForagingCost
from classify.neural.inputs import AxesPlan
from classify.neural.perceptron import Layout, NetworkCost, Output, rprop
from classify.optimisers import make_optimiser
from classify.splits import sample_rows

# A search scores a sample of the rows, so that its time stops growing with the table.
START_ROWS = 2_000
# A colony's move costs in proportion to rows times classes.
COLONY_SCORES = 30_000
COLONY_SOURCES = 4
COLONY_BOUND = 3.0
MOVES_PER_WEIGHT = 250
MOST_MOVES = 120_000


class NetworkPlan(AxesPlan):
    """The shape of a network and how it is trained."""

    hidden: int = Field(default=64, ge=1, le=4_096)
    output: Output = "softmax"
    decay: float = Field(default=5.0, ge=0)
    epochs: int = Field(default=300, ge=0)
    rate: float = Field(default=0.01, gt=0)
    goal: float = Field(default=0.0, ge=0)
    search: dict[str, Any] = Field(default_factory=dict)


PAPER = NetworkPlan(hidden=13, output="logistic", decay=0, epochs=1_000, rate=0.1, goal=0.001)
PLANS = {"default": NetworkPlan(whitening=0.25, components=256, emphasis=0.25), "paper": PAPER}
COLONY_PLANS = {"default": NetworkPlan(hidden=16, decay=4, whitening=0.4, components=12, emphasis=0.5), "paper": PAPER}


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkClassifier(AxesClassifier[NetworkPlan]):
    """A feed-forward network with one tanh layer.

    With `optimiser` None, Rprop starts from random weights. "ga", "pso" and "ga-pso" search for its start, and "abc"
    trains the network by a bee colony alone. `settings` is "default" or "paper", and any other parameter that is not
    None overrides it; docs/classifiers.md lists them. `search` holds the optimiser's own settings.

    Fitted: `mean_` and `scale_` (features,), `hidden_weights_` (hidden, features), `hidden_biases_` (hidden,),
    `output_weights_` (classes, hidden) and `output_biases_` (classes,). With z = (x − mean) / scale, the class is
    the greatest of output_weights · tanh(hidden_weights · z + hidden_biases) + output_biases. `history_` maps each
    phase of training to its costs.
    """

    hidden: int | None = None
    output: Output | None = None
    decay: float | None = None
    goal: float | None = None

    def _shapes(self, features: int, classes: int) -> dict[str, tuple[int, ...]]:
        hidden = max(np.size(self.hidden_biases_), 1)
        first = {"hidden_weights_": (hidden, features), "hidden_biases_": (hidden,)}
        return first | {"output_weights_": (classes, hidden), "output_biases_": (classes,)}

    def _plans(self) -> dict[str, NetworkPlan]:
        return COLONY_PLANS if self.optimiser == "abc" else PLANS

    def _train(
        self, table: np.ndarray, codes: np.ndarray, axes: np.ndarray, plan: NetworkPlan, rng: np.random.Generator
    ) -> None:
        layout = Layout(axes.shape[1], plan.hidden, len(self.classes_))
        # Weights drawn within this reach give each hidden unit's sum a variance of about 1.
        reach = layout.fill(np.sqrt(3 / (1 + table.var(0).sum())), 1 / np.sqrt(plan.hidden))

        def cost_on(count: int) -> NetworkCost:
            rows = sample_rows(codes, count, rng)
            return NetworkCost(layout, table[rows], codes[rows], plan.output, plan.decay / len(table))

        if self.optimiser == "abc":
            weights = self._forage(cost_on(COLONY_SCORES // layout.classes), reach, plan, rng)
        else:
            start = self._choose_start(cost_on(START_ROWS), reach, plan, rng)
            weights, self.history_["rprop"] = rprop(cost_on(len(table)), start, plan.epochs, plan.rate, plan.goal)
        first, second = layout.layers(weights.astype(np.float32))
        self.hidden_weights_, self.hidden_biases_ = first[:, :-1] @ axes.T, first[:, -1].copy()
        self.output_weights_, self.output_biases_ = second[:, :-1].copy(), second[:, -1].copy()

    def _choose_start(
        self, cost: NetworkCost, reach: np.ndarray, plan: NetworkPlan, rng: np.random.Generator
    ) -> np.ndarray:
        if self.optimiser is None:
            return rng.uniform(-reach, reach)
        optimiser = make_optimiser(self.optimiser, **{"generations": 40, **plan.search})
        found = optimiser.minimise(cost, -reach, reach, rng)
        self.history_[self.optimiser] = found.history
        return found.best

    def _forage(self, cost: NetworkCost, reach: np.ndarray, plan: NetworkPlan, rng: np.random.Generator) -> np.ndarray:
        moves = min(MOVES_PER_WEIGHT * len(reach), MOST_MOVES)
        usual = {"population": COLONY_SOURCES, "generations": moves // (2 * COLONY_SOURCES)}
        colony = make_optimiser("abc", **{**usual, **plan.search})
        bound = np.full(len(reach), COLONY_BOUND)
        start = rng.uniform(-reach, reach, (colony.population, len(reach)))
        found = colony.minimise(ForagingCost(cost, colony.population), -bound, bound, rng, start)
        self.history_["abc"] = found.history
        return found.best

    def _classify_scaled(self, scaled: np.ndarray) -> np.ndarray:
        sums = weighted_sums(self.hidden_weights_, self.hidden_biases_, scaled)
        return best_rows(weighted_sums(self.output_weights_, self.output_biases_, np.tanh(sums, out=sums)))
