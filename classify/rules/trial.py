"""Try thresholds on a sample of an image, computing again only what a change touches."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from classify.rules.arrays import Patch, apply, assign
from classify.rules.neighbourhoods import Frame
from classify.rules.steps import Plan
from features.formula import names_in


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled pixels of a patch: their flat positions, their class codes, and how many pixels each stands for."""

    patch: Patch
    positions: np.ndarray
    codes: np.ndarray
    weights: np.ndarray


class Trial:
    """A plan under changing thresholds, evaluated at labelled pixels.

    A step is computed on the whole patch only if a spatial step reads it, and otherwise at the examples alone.
    """

    def __init__(self, plan: Plan, examples: Examples) -> None:
        self.plan, self.examples = plan, examples
        self.values = dict(plan.tree.values)
        self.touched: dict[str, set[int]] = {name: set() for name in self.values}
        """The steps that each threshold can change."""
        reads: list[set[str]] = []
        for index, step in enumerate(plan.steps):
            own = {name for constant in step.constants for name in names_in(constant)}
            reads.append(own.union(*(reads[source] for source in step.inputs)))
            for name in reads[index]:
                self.touched[name].add(index)
        self._frame, self._points = Frame(examples.patch.valid), Frame(np.ones(len(examples.codes), bool))
        self._images: dict[int, np.ndarray] = {}
        self._at_examples: dict[int, np.ndarray] = {}

    def set(self, values: Mapping[str, float]) -> None:
        """Change the named thresholds, and forget the steps that read them."""
        for name, value in values.items():
            if value != self.values[name]:
                self.values[name] = value
                for index in self.touched[name]:
                    self._images.pop(index, None)
                    self._at_examples.pop(index, None)

    def at_examples(self, index: int) -> np.ndarray:
        """The values of step `index` at the examples, shaped (examples,)."""
        if index not in self._at_examples:
            step = self.plan.steps[index]
            if step.is_spatial or step.operator == "input":
                found = self._image(index).take(self.examples.positions)
            else:
                inputs = [self.at_examples(source) for source in step.inputs]
                found = apply(step, self.plan.numbers(index, self.values), inputs, self._points)
            self._at_examples[index] = found
        return self._at_examples[index]

    def codes(self) -> np.ndarray:
        """The class of each example."""
        return assign(self.plan.tree, map(self.at_examples, self.plan.conditions), self._points.valid)

    def _image(self, index: int) -> np.ndarray:
        step = self.plan.steps[index]
        if step.operator == "input":
            return self.examples.patch.layers[str(step.formula)]
        if index not in self._images:
            inputs = [self._image(source) for source in step.inputs]
            self._images[index] = apply(step, self.plan.numbers(index, self.values), inputs, self._frame)
        return self._images[index]
