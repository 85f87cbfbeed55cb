"""Fit a tree's thresholds and scores to labelled pixels.

First come the thresholds that act only through scores. Each setting of them is judged by the logistic regression that
it allows, which also gives the scores' weights. The remaining thresholds are then judged by the map's own kappa.
"""

import math
from collections.abc import Callable, Collection, Iterable

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from classify.optimisers import make_optimiser
from classify.rules.agreement import accuracy_over, class_kappas, cross_tabulate
from classify.rules.neighbourhoods import truth
from classify.rules.steps import Plan
from classify.rules.tree import BASE, RuleTree, Threshold, weight_name
from classify.rules.trial import Examples, Trial
from features.errors import InputError
from features.formula import names_in

# The penalty on a clue's standardised weight, for each example. Neighbouring pixels repeat each other, so it is high.
RIDGE = 6e-3
NEWTON_STEPS = 25
# A change must pay this much, or a threshold would wander from where the analyst put it.
LEAST_GAIN = 1e-3
SCAN_STEPS = 3
WIDE_RANGE = 50


def tune(plan: Plan, examples: Examples, optimiser: str = "ga-pso", effort: float = 1.0, seed: int = 0) -> RuleTree:
    """Fit a plan's thresholds and scores to `examples`, and return the tree with those values.

    They are rounded to be read, and are no worse on the examples than the tree's own. `optimiser` is a name for
    `make_optimiser`, and `effort` multiplies its generations.
    """
    with threadpool_limits(1):
        return _Tuner(plan, examples, optimiser, effort, seed).run()


def check_tunable(tree: RuleTree) -> None:
    """Raise InputError if the tree has no score and no threshold with a range."""
    if not tree.file.scores and not any(threshold.range for threshold in tree.file.thresholds.values()):
        raise InputError(
            f"{tree.source} has nothing to tune. Name a number under [thresholds] and give it a range, as in "
            "bright = { value = 200, range = [100, 255] }."
        )


class _Axis:
    """A threshold's range as 0 to 1. One that spans orders of magnitude, as clump sizes do, is logarithmic."""

    def __init__(self, threshold: Threshold) -> None:
        assert threshold.range is not None
        self.low, self.high = threshold.range
        self.is_whole = all(isinstance(number, int) for number in (threshold.value, *threshold.range))
        self.is_wide = self.high >= WIDE_RANGE * self.low > 0

    def place(self, value: float) -> float:
        if self.is_wide:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def value(self, place: float) -> float:
        span = self.high - self.low
        exact = self.low * (self.high / self.low) ** place if self.is_wide else self.low + place * span
        digits = 1 - math.floor(math.log10(exact if self.is_wide else span / 2))
        return float(min(max(round(exact, 0 if self.is_whole else digits + 1), self.low), self.high)) + 0.0


class _Tuner:
    def __init__(self, plan: Plan, examples: Examples, optimiser: str, effort: float, seed: int) -> None:
        self.plan, self.tree, self.examples = plan, plan.tree, examples
        self.optimiser, self.effort, self.rng = optimiser, effort, np.random.default_rng(seed)
        self.trial = Trial(plan, examples)
        self.covered = [self.tree.classes[code - 1] for code in np.unique(examples.codes)]
        self.scores = [name for name, score in self.tree.file.scores.items() if score.favours in self.covered]
        self.axes = {
            name: _Axis(threshold)
            for name, threshold in self.tree.file.thresholds.items()
            if threshold.range and threshold.range[0] < threshold.range[1]
        }
        self._standardised: dict[str, np.ndarray] = {}

    def run(self) -> RuleTree:
        untuned, free = self._disagreement(), self._free_thresholds()
        past_scores = self._used_by(self.plan.needed(self.plan.conditions, [self.plan.layers[s] for s in self.scores]))
        behind_scores = [name for name in free if name not in past_scores]
        direct = [name for name in free if name in past_scores]
        rounds = math.ceil(2 * min(self.effort, 2))
        for _ in range(rounds):
            for group in self._groups(behind_scores):
                self._search(group, self._misfit)
        self._misfit()
        if direct and not self.scores:
            # Far from a good setting, no single layer's thresholds may make any difference.
            self._search(direct, self._disagreement)
        for _ in range(rounds):
            for group in self._groups(direct):
                self._search(group, self._disagreement)
        for name in direct:
            self._search([name], self._disagreement)
        self._undo_idle(direct)
        return self.tree.with_values(self.trial.values) if self._disagreement() < untuned else self.tree

    def _undo_idle(self, names: Iterable[str]) -> None:
        """Put back each threshold that only moved along with others."""
        for name in names:
            tuned, before = self.trial.values[name], self._disagreement()
            self.trial.set({name: self.tree.values[name]})
            if self._disagreement() > before:
                self.trial.set({name: tuned})

    def _used_by(self, steps: Iterable[int]) -> set[str]:
        return {name for index in steps for constant in self.plan.steps[index].constants for name in names_in(constant)}

    def _free_thresholds(self) -> list[str]:
        """The thresholds that bear on the reference's classes, and move no class that it says nothing about."""
        rules = list(zip(self.tree.file.rules, self.plan.conditions, strict=True))
        judged = {index for rule, index in rules if rule.assigns in (*self.covered, self.tree.file.otherwise)}
        unjudged = {index for _, index in rules} - judged

        def moves_unjudged(name: str) -> bool:
            start, watched = self.trial.values[name], self.trial.touched[name] & unjudged
            before, moved = {index: truth(self.trial.at_examples(index)) for index in watched}, False
            for end in (0, 1):
                self.trial.set({name: self.axes[name].value(end)})
                moved = moved or any((truth(self.trial.at_examples(i)) != before[i]).any() for i in watched)
            self.trial.set({name: start})
            return moved

        return [name for name in self.axes if self.trial.touched[name] & judged and not moves_unjudged(name)]

    def _groups(self, names: Collection[str]) -> list[list[str]]:
        """The thresholds in groups to search together: those that are written in one layer or rule."""
        groups, left = [], list(names)
        for node in (*self.tree.layers.values(), *self.tree.conditions):
            if group := [name for name in names_in(node) if name in left]:
                groups.append(group)
                left = [name for name in left if name not in group]
        return groups

    def _search(self, names: list[str], cost: Callable[[], float]) -> None:
        axes, start = [self.axes[name] for name in names], tuple(self.trial.values[name] for name in names)
        costs = {start: cost()}

        def cost_at(place: np.ndarray) -> float:
            values = tuple(axis.value(float(part)) for axis, part in zip(axes, place, strict=True))
            if values not in costs:
                self.trial.set(dict(zip(names, values, strict=True)))
                costs[values] = cost()
            return costs[values]

        is_quick = cost == self._disagreement and not any(
            self.plan.steps[index].is_spatial for name in names for index in self.trial.touched[name]
        )
        population = min(3 + 2 * len(names), 24) * (3 if is_quick else 1)
        generations = math.ceil(self.effort * min(len(names), 12) * (5 if is_quick else 1 if self.scores else 3))
        first = [[axis.place(value) for axis, value in zip(axes, start, strict=True)]]
        if len(names) == 1:
            # Alone, a threshold starts from even steps over its range, which cannot miss a wide optimum.
            population += SCAN_STEPS
            first += [[place] for place in (np.arange(population - 1) + self.rng.random()) / (population - 1)]
        make_optimiser(self.optimiser, population=population, generations=generations).minimise(
            lambda places: np.array([cost_at(place) for place in places]),
            np.zeros(len(names)),
            np.ones(len(names)),
            self.rng,
            first,
        )
        best = min(costs, key=costs.__getitem__)
        self.trial.set(dict(zip(names, best if costs[best] < costs[start] - LEAST_GAIN else start, strict=True)))

    def _disagreement(self) -> float:
        """1 less the mean kappa of the classes, so that a rare class counts as much as a common one."""
        counts = cross_tabulate(self.tree, self.trial.codes(), self.examples.codes, self.examples.weights)
        kappas = class_kappas(accuracy_over(self.tree, counts, self.covered)).values()
        return 1 - float(np.mean([kappa for kappa in kappas if kappa is not None]))

    def _misfit(self) -> float:
        """Fit every score to its clues as they now are. Returns the mean share of deviance left unexplained."""
        return float(np.mean([self._fit_score(name) for name in self.scores] or [0.0]))

    def _fit_score(self, name: str) -> float:
        score, plan = self.tree.file.scores[name], self.plan
        clues = np.array([self.trial.at_examples(i) for i in self._clue_steps(name)], np.float64)
        centre, spread = clues.mean(axis=1), clues.std(axis=1)
        spread[spread < 1e-9] = np.inf
        design = np.vstack([(clues - centre[:, None]) / spread[:, None], np.ones(clues.shape[1])])
        wanted = self.examples.codes == plan.tree.code(score.favours)
        fitted, misfit = _logistic(design, wanted, self.examples.weights, self._standardised.get(name))
        self._standardised[name] = fitted
        weights = np.array([float(f"{weight:.3g}") for weight in fitted[:-1].round(3) / spread]) + 0.0
        numbers = dict(zip(score.weights, weights.tolist(), strict=True))
        numbers[BASE] = round(float(fitted[-1] - weights @ centre), 2) + 0.0
        self.trial.set({weight_name(name, clue): number for clue, number in numbers.items()})
        return misfit

    def _clue_steps(self, name: str) -> list[int]:
        inputs = {str(step.formula): index for index, step in enumerate(self.plan.steps) if step.operator == "input"}
        return [(inputs | self.plan.layers)[clue] for clue in self.tree.file.scores[name].weights]


def _logistic(
    design: np.ndarray, wanted: np.ndarray, weights: np.ndarray, start: np.ndarray | None
) -> tuple[np.ndarray, float]:
    """Ridge coefficients for `design`, shaped (terms, examples) with the constant last, and the relative deviance."""
    # Half-way to balanced classes, so that a rare class is not drowned.
    share = weights[wanted].sum() / weights.sum()
    weights = weights / np.sqrt(np.where(wanted, share, 1 - share))
    weights /= weights.sum()
    penalty = np.append(np.full(len(design) - 1, RIDGE), 1e-9)
    signs = np.where(wanted, -1.0, 1.0)

    def loss(coefficients: np.ndarray) -> float:
        margins = signs * (coefficients @ design)
        return weights @ (np.maximum(margins, 0) + np.log1p(np.exp(-abs(margins)))) + penalty @ coefficients**2 / 2

    fitted = np.zeros(len(design)) if start is None else start
    lowest = loss(fitted)
    for _ in range(NEWTON_STEPS):
        chances = expit(fitted @ design)
        slope = design @ (weights * (chances - wanted)) + penalty * fitted
        scaled = design * np.sqrt(weights * chances * (1 - chances))
        step = np.linalg.solve(scaled @ scaled.T + np.diag(penalty), slope)
        while (found := loss(fitted - step)) > lowest + 1e-12:
            step /= 2
        fitted, gain, lowest = fitted - step, lowest - found, found
        if gain < 3e-4:
            break
    share = weights[wanted].sum()
    return fitted, lowest / -(share * math.log(share) + (1 - share) * math.log(1 - share))
