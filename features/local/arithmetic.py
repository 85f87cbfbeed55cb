"""Evaluate formulas on rows of a layer stack.

A formula is compiled to a few instructions, which one kernel runs on short stretches of pixels. Every intermediate
value then stays in the processor's first cache, where NumPy would send each through main memory.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numba import njit

from features.formula import Node, evaluate

_OPERATORS = (
    *("number", "layer", "add", "subtract", "multiply", "divide", "nd", "min", "max", "floor", "abs", "sqrt", "log"),
    *("exp", "pow", "lt", "lte", "gt", "gte", "eq", "neq", "and", "or", "where"),
)
(
    _NUMBER, _LAYER, _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _ND, _MIN, _MAX, _FLOOR, _ABS, _SQRT, _LOG,
    _EXP, _POW, _LT, _LTE, _GT, _GTE, _EQ, _NEQ, _AND, _OR, _WHERE,
) = range(len(_OPERATORS))  # fmt: skip
_STRETCH = 512
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Program:
    """A compiled formula. Instructions shaped (n, 5): the operator, the register written, and up to three operands."""

    instructions: np.ndarray
    numbers: np.ndarray

    def run(self, stack: np.ndarray, out: np.ndarray) -> None:
        """Read the float32 stack, shaped (layers, pixels), and write `out`, shaped (pixels,)."""
        _run(self.instructions, self.numbers, stack, out)


def compile_formula(node: Node, rows: Mapping[str, int]) -> Program:
    """A parsed formula as a program. `rows` gives each layer's row in the stack that the program will read."""
    compiler = _Compiler(rows)
    evaluate(node, compiler)
    return Program(np.array(compiler.instructions, np.int64), np.array(compiler.numbers, np.float64))


class _Compiler:
    def __init__(self, rows: Mapping[str, int]) -> None:
        self.rows = rows
        self.instructions: list[list[int]] = []
        self.numbers: list[float] = []
        self.in_use: set[int] = set()

    def number(self, value: float) -> int:
        self.numbers.append(value)
        return self._emit("number", [len(self.numbers) - 1])

    def layer(self, name: str) -> int:
        return self._emit("layer", [self.rows[name]])

    def apply(self, operator: str, arguments: list[int]) -> int:
        register = self._emit(operator, arguments)
        self.in_use -= set(arguments)
        return register

    def _emit(self, operator: str, operands: list[int]) -> int:
        register = next(r for r in range(len(self.in_use) + 1) if r not in self.in_use)
        self.in_use.add(register)
        self.instructions.append([_OPERATORS.index(operator), register, *(operands * 3)[:3]])
        return register


@njit(cache=True, nogil=True, error_model="numpy")
def _run(instructions: np.ndarray, numbers: np.ndarray, stack: np.ndarray, out: np.ndarray) -> None:
    registers = np.empty((instructions[:, 1].max() + 1, _STRETCH))
    for start in range(0, out.size, _STRETCH):
        n = min(_STRETCH, out.size - start)
        for step in range(len(instructions)):
            operator, first = instructions[step, 0], instructions[step, 2]
            to = registers[instructions[step, 1]]
            if operator == _NUMBER:
                value = numbers[first]
                for i in range(n):
                    to[i] = value
            elif operator == _LAYER:
                source = stack[first, start : start + n]
                for i in range(n):
                    to[i] = source[i]
            else:
                _apply(
                    operator,
                    n,
                    to,
                    registers[first],
                    registers[instructions[step, 3]],
                    registers[instructions[step, 4]],
                )
        result, target = registers[instructions[-1, 1]], out[start : start + n]
        for i in range(n):
            target[i] = min(max(result[i], -_LARGEST), _LARGEST)


@njit(inline="always", error_model="numpy")
def _apply(operator: int, n: int, to: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
    # One loop for each operator, since a branch inside a shared loop would stop it being vectorised.
    if operator == _ADD:
        for i in range(n):
            to[i] = a[i] + b[i]
    elif operator == _SUBTRACT:
        for i in range(n):
            to[i] = a[i] - b[i]
    elif operator == _MULTIPLY:
        for i in range(n):
            to[i] = a[i] * b[i]
    elif operator == _DIVIDE:
        for i in range(n):
            to[i] = a[i] / b[i] if b[i] != 0 else 0.0
    elif operator == _ND:
        for i in range(n):
            total = a[i] + b[i]
            to[i] = (a[i] - b[i]) / total if total != 0 else 0.0
    elif operator == _MIN:
        for i in range(n):
            to[i] = min(a[i], b[i])
    elif operator == _MAX:
        for i in range(n):
            to[i] = max(a[i], b[i])
    elif operator == _FLOOR:
        for i in range(n):
            to[i] = np.floor(a[i])
    elif operator <= _POW:
        for i in range(n):
            to[i] = _function(operator, a[i], b[i])
    elif operator == _WHERE:
        for i in range(n):
            to[i] = b[i] if a[i] != 0 else c[i]
    else:
        for i in range(n):
            to[i] = _test(operator, a[i], b[i])


@njit(error_model="numpy")
def _function(operator: int, a: float, b: float) -> float:
    if operator == _ABS:
        return abs(a)
    if operator == _SQRT:
        return np.sqrt(a)
    if operator == _LOG:
        return np.log(a)
    return np.exp(a) if operator == _EXP else a**b


@njit
def _test(operator: int, a: float, b: float) -> bool:
    return (
        ((operator == _LT) & (a < b))
        | ((operator == _LTE) & (a <= b))
        | ((operator == _GT) & (a > b))
        | ((operator == _GTE) & (a >= b))
        | ((operator == _EQ) & (a == b))
        | ((operator == _NEQ) & (a != b))
        | ((operator == _AND) & (a != 0) & (b != 0))
        | ((operator == _OR) & ((a != 0) | (b != 0)))
    )
