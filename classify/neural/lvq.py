"""Learning vector quantisation, started from random samples or by a search."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from classify.kernels.blocks import best_rows, pad_to_words
from classify.kernels.linear import weighted_sums
from classify.neural.base import AxesClassifier
from classify.neural.inputs import AxesPlan
from classify.neural.kohonen import present
from classify.optimisers import make_optimiser
from classify.splits import sample_rows
from features.errors import InputError

# The search and the history score a sample of the rows, so that their time stops growing with the table.
SCORED_ROWS = 3_000
# An epoch shows each row once, or this many rows for each prototype if that is fewer.
ROWS_PER_PROTOTYPE = 50


class LVQPlan(AxesPlan):
    """How many prototypes there are and how they are trained."""

    prototypes: int = Field(default=300, ge=1, le=10_000)
    samples_each: int = Field(default=12, ge=1)
    epochs: int = Field(default=20, ge=0)
    rate: float = Field(default=0.03, gt=0, lt=1)
    window: float = Field(default=0.2, gt=0, lt=1)
    search: dict[str, Any] = Field(default_factory=dict)


SEARCHES = {
    "default": {"population": 20, "generations": 40, "crossover": 0.3, "mutation": 0.005},
    "paper": {"population": 10, "generations": 20, "bits": 15, "crossover": 0.3, "mutation": 0.1, "gap": 0.95},
}
PLANS = {"default": LVQPlan(components=128, emphasis=1), "paper": LVQPlan()}


class ErrorRate:
    """The share of a table's rows whose nearest prototype is of another class."""

    def __init__(self, table: np.ndarray, codes: np.ndarray, owners: np.ndarray) -> None:
        self.block, self.codes, self.owners = pad_to_words(np.ascontiguousarray(table.T)), codes, owners

    def __call__(self, members: np.ndarray) -> np.ndarray:
        """The error of each row of `members`, which holds one whole set of prototypes."""
        return np.array([self.of(prototypes) for prototypes in members.reshape(len(members), len(self.owners), -1)])

    def of(self, prototypes: np.ndarray) -> float:
        """The error of `prototypes` (prototypes, axes)."""
        nearest = best_rows(weighted_sums(prototypes, -(prototypes**2).sum(1) / 2, self.block))
        return float(np.mean(self.owners[nearest[: len(self.codes)]] != self.codes))


@dataclass(eq=False, repr=False, kw_only=True)
class LVQClassifier(AxesClassifier[LVQPlan]):
    """The class of the nearest prototype. LVQ1 and then LVQ2.1 train the prototypes.

    They start on random samples of their class. With `optimiser` "ga", a genetic algorithm improves a population of
    such starts. `settings` is "default" or "paper", and any other parameter that is not None overrides it;
    docs/classifiers.md lists them. `search` holds the optimiser's own settings.

    Fitted: `mean_` and `scale_` (features,), `weights_` (prototypes, features), `biases_` (prototypes,) and `owners_`
    (prototypes,), which are indices into `classes_`. With z = (x − mean) / scale, the nearest prototype is the one
    with the greatest weights · z + bias. `history_` maps each phase of training to its error rates.
    """

    prototypes: int | None = None
    samples_each: int | None = None
    window: float | None = None

    def _shapes(self, features: int, classes: int) -> dict[str, tuple[int, ...]]:
        count = max(np.size(self.owners_), 1)
        return {"weights_": (count, features), "biases_": (count,), "owners_": (count,)}

    def _plans(self) -> dict[str, LVQPlan]:
        return PLANS

    def _train(
        self, table: np.ndarray, codes: np.ndarray, axes: np.ndarray, plan: LVQPlan, rng: np.random.Generator
    ) -> None:
        sizes = np.bincount(codes)
        shares = np.maximum(sizes // max(plan.samples_each, len(table) / plan.prototypes), 1).astype(np.intp)
        self.owners_ = np.repeat(np.arange(len(sizes)), shares)
        rows = sample_rows(codes, SCORED_ROWS, rng)
        error = ErrorRate(table[rows], codes[rows], self.owners_)

        prototypes = np.array(self._choose_start(table, codes, error, plan, rng).T, dtype=np.float32, order="C")
        shown = min(len(table), ROWS_PER_PROTOTYPE * len(self.owners_))
        for phase, window in (("lvq1", 0.0), ("lvq2", plan.window)):
            costs = self.history_[phase] = [error.of(prototypes.T)]
            for epoch in range(plan.epochs):
                rates = plan.rate * (1 - (epoch + np.arange(shown) / shown) / plan.epochs)
                order = rng.choice(len(table), shown, replace=False)
                present(prototypes, self.owners_, table, codes, order, rates, window)
                costs.append(error.of(prototypes.T))
        self.weights_, self.biases_ = prototypes.T @ axes.T, -(prototypes**2).sum(0) / 2

    def _choose_start(
        self, table: np.ndarray, codes: np.ndarray, error: ErrorRate, plan: LVQPlan, rng: np.random.Generator
    ) -> np.ndarray:
        classes = [np.flatnonzero(codes == code) for code in range(len(self.classes_))]
        shares = np.bincount(self.owners_)

        def draw() -> np.ndarray:
            picks = [rng.choice(rows, share, replace=False) for rows, share in zip(classes, shares, strict=True)]
            return table[np.concatenate(picks)]

        if self.optimiser is None:
            return draw()
        if self.optimiser != "ga":
            raise InputError(f"LVQ cannot be started by {self.optimiser!r}. Its only optimiser is 'ga'.")
        optimiser = make_optimiser(self.optimiser, **{**SEARCHES[self.settings], **plan.search})
        lower, upper = np.stack([np.quantile(table[rows], [0, 1], axis=0) for rows in classes], 1)[:, self.owners_]
        starts = [draw().ravel() for _ in range(optimiser.population)]
        found = optimiser.minimise(error, lower.ravel(), upper.ravel(), rng, starts)
        self.history_[self.optimiser] = found.history
        return found.best.reshape(lower.shape)

    def _classify_scaled(self, scaled: np.ndarray) -> np.ndarray:
        return self.owners_[best_rows(weighted_sums(self.weights_, self.biases_, scaled))]
