"""A rule tree as a flat list of steps, which every evaluator follows.

A step gives an image of truths or of float32 values. Arithmetic within a step is in float64, and a layer is compared
with a number that is rounded to float32 as the layer was.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from classify.rules.language import CLUMPS, NEIGHBOURHOODS, is_on_ground, value_of
from classify.rules.tree import RuleTree
from features.errors import InputError
from features.formula import Node

MAX_REACH_PIXELS = 500
# A projection's scale is a little off 1, and 20 m should still span two pixels of 10 m.
SCALE_SLACK = 0.005

PixelSize = tuple[float, float]
"""Height and width in metres."""


@dataclass(frozen=True)
class Step:
    """One operation of a plan, which gives an image.

    `inputs` are earlier steps. In the `formula` of an arithmetic step, "0" is the first input and each number is a
    position in `constants`. An input step holds the imagery's layer name there.
    """

    operator: str
    inputs: tuple[int, ...] = ()
    constants: tuple[Node, ...] = ()
    formula: Node = ""
    place: str = field(default="", compare=False)

    @property
    def is_spatial(self) -> bool:
        """Whether a pixel's result depends on other pixels."""
        return self.operator in NEIGHBOURHOODS or self.operator in CLUMPS


@dataclass(frozen=True, eq=False)
class Plan:
    """A rule tree compiled to steps, each of which reads only earlier ones.

    `layers` and `conditions` give the step of each named layer and of each rule.
    """

    tree: RuleTree
    steps: tuple[Step, ...]
    layers: dict[str, int]
    conditions: tuple[int, ...]
    pixel_size: PixelSize | None

    @property
    def inputs(self) -> list[str]:
        """The imagery's layers that are read."""
        return [str(step.formula) for step in self.steps if step.operator == "input"]

    def needed(self, targets: Iterable[int], given: Collection[int] = ()) -> list[int]:
        """The steps that lead to `targets`, in order. Nothing behind a `given` step is needed."""
        found = set(targets)
        for index in reversed(range(len(self.steps))):
            if index in found and index not in given:
                found.update(self.steps[index].inputs)
        return sorted(found)

    def numbers(self, index: int, values: Mapping[str, float] | None = None) -> tuple[float, ...]:
        """A step's constants, with sizes in pixels. A neighbourhood has two: down, then across."""
        step, values = self.steps[index], values or self.tree.values
        numbers = [value_of(constant, values) for constant in step.constants]
        if not step.is_spatial:
            return tuple(numbers)
        if step.operator != "shift" and not all(number >= 0 for number in numbers):
            raise InputError(f"{step.place}: a size in {step.operator}() is negative. Make it 0 or more.")
        height, width = self.pixel_size or (1.0, 1.0)
        if step.operator in CLUMPS:
            return tuple(_in_pixels(n, c, height * width) for n, c in zip(numbers, step.constants, strict=True))
        sizes = _in_pixels(numbers[0], step.constants[0], height), _in_pixels(numbers[-1], step.constants[-1], width)
        if not all(abs(size) <= MAX_REACH_PIXELS for size in sizes):
            raise InputError(_too_far(step, max(map(abs, sizes))))
        return sizes if step.operator == "buffer" else tuple(map(round if step.operator == "shift" else int, sizes))

    def reach(self, targets: Collection[int], given: Collection[int] = ()) -> int:
        """How many pixels away the inputs and `given` steps that decide `targets` can lie."""
        reach: dict[int, int] = {}
        for index in self.needed(targets, given):
            step = self.steps[index]
            own = int(max(map(abs, self.numbers(index)))) if step.operator in NEIGHBOURHOODS else 0
            reach[index] = 0 if index in given else own + max((reach[i] for i in step.inputs), default=0)
            if reach[index] > MAX_REACH_PIXELS:
                raise InputError(_too_far(step, reach[index]))
        return max((reach[index] for index in targets), default=0)


def _in_pixels(number: float, constant: Node, pixel: float) -> float:
    if not is_on_ground(constant):
        return number
    pixels = number / pixel
    whole = round(pixels) if math.isfinite(pixels) else 0
    return float(whole) if abs(pixels - whole) <= SCALE_SLACK * abs(whole) else pixels


def _too_far(step: Step, pixels: float) -> str:
    return (
        f"{step.place}: {step.operator}() reaches {pixels:,.0f} pixels, with the neighbourhoods that it reads, and the "
        f"limit is {MAX_REACH_PIXELS}. Use smaller distances or a coarser image."
    )
