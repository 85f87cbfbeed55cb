"""Carry out a plan's steps on arrays that are in memory."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from classify.rules import clumps, neighbourhoods
from classify.rules.language import CLUMPS, NEIGHBOURHOODS
from classify.rules.neighbourhoods import Frame, truth
from classify.rules.steps import Plan, Step
from classify.rules.tree import RuleTree
from features.formula import Node, names_in
from features.local.arithmetic import Program, compile_formula

STRETCH = 8192
_COMPARISONS: dict[str, np.ufunc] = {
    "lt": np.less,
    "lte": np.less_equal,
    "gt": np.greater,
    "gte": np.greater_equal,
    "eq": np.equal,
    "neq": np.not_equal,
}


@dataclass(frozen=True, eq=False)
class Patch:
    """A piece of imagery: finite float32 `layers` by name, and where they hold data. All have one shape."""

    layers: Mapping[str, np.ndarray]
    valid: np.ndarray


@lru_cache(maxsize=1024)
def _program(formula: Node) -> Program:
    return compile_formula(formula, {name: int(name) for name in names_in(formula)})


def _arithmetic(formula: Node, numbers: Sequence[float], inputs: list[np.ndarray], shape: Any) -> np.ndarray:
    program = _program(formula)
    program = replace(program, numbers=np.array(numbers, np.float64)[program.numbers.astype(int)])
    result = np.empty(shape, np.float32)
    flat, lines = result.reshape(-1), [image.reshape(-1) for image in inputs]
    stack = np.empty((len(lines), max(min(8 * STRETCH // max(len(lines) // 4, 1), flat.size), 1)), np.float32)
    for start in range(0, flat.size, stack.shape[1]):
        part = slice(start, start + stack.shape[1])
        for row, line in zip(stack, lines, strict=True):
            row[: len(flat[part])] = line[part]
        program.run(stack, flat[part])
    return result


def apply(step: Step, numbers: tuple[Any, ...], inputs: list[np.ndarray], frame: Frame) -> np.ndarray:
    """One step's image. A step that is not spatial also takes a list of pixels."""
    operator = step.operator
    if operator == "formula":
        return _arithmetic(step.formula, numbers, inputs, frame.valid.shape)
    if operator in NEIGHBOURHOODS:
        return getattr(neighbourhoods, operator)(inputs[0], frame, *numbers)
    if operator in CLUMPS:
        marks = clumps.mark(clumps.clump_values(inputs[0], frame), numbers[-1], *inputs[1:])
        return clumps.measure(operator, numbers, marks, clumps.count(marks))
    if operator in ("and", "or"):
        return truth(inputs[0]) & truth(inputs[1]) if operator == "and" else truth(inputs[0]) | truth(inputs[1])
    if (operator, numbers) == ("eq", (0,)):
        return ~truth(inputs[0])
    return _COMPARISONS[operator](inputs[0], as_float32(numbers[0]) if numbers else inputs[1])


def as_float32(number: float) -> np.float32:
    """A threshold rounded as a layer's values are. One too large becomes infinite."""
    with np.errstate(over="ignore"):
        return np.float32(number)


def evaluate(
    plan: Plan, patch: Patch, targets: Collection[int], given: Mapping[int, np.ndarray] | None = None
) -> dict[int, np.ndarray]:
    """The images of the `targets` steps, taking the patch for the whole image. `given` steps are not computed."""
    images, frame = dict(given or {}), Frame(patch.valid)
    order = [index for index in plan.needed(targets, images) if index not in images]
    last_use = {source: index for index in order for source in plan.steps[index].inputs}
    for index in order:
        step = plan.steps[index]
        if step.operator == "input":
            images[index] = patch.layers[str(step.formula)]
        else:
            images[index] = apply(step, plan.numbers(index), [images[i] for i in step.inputs], frame)
        for source in set(step.inputs):
            if last_use[source] == index and source not in targets:
                del images[source]
    return {index: images[index] for index in targets}


def assign(tree: RuleTree, conditions: Iterable[np.ndarray], valid: np.ndarray) -> np.ndarray:
    """uint8 class codes, given where each rule's condition holds."""
    codes, undecided = np.zeros(valid.shape, np.uint8), valid.copy()
    for rule, condition in zip(tree.file.rules, conditions, strict=True):
        taken = truth(condition) & undecided
        codes += taken.view(np.uint8) * np.uint8(tree.code(rule.assigns))
        undecided ^= taken
    return codes + undecided.view(np.uint8) * np.uint8(tree.code(tree.file.otherwise))
