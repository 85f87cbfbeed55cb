"""The formula language: arithmetic over named layers, parsed once and evaluated by any engine.

Every engine follows the same rules. Arithmetic is in float64, division by zero gives 0, and a comparison gives 1 or 0.
"""

import ast
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol, TypeVar

from features.errors import InputError
from features.limits import MAX_FORMULA_DEPTH, MAX_FORMULA_LENGTH, refuse_past

Value = TypeVar("Value")

SMALLEST_LOG_ARGUMENT = 1e-4

_SYMBOLS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Lt: "lt",
    ast.LtE: "lte",
    ast.Gt: "gt",
    ast.GtE: "gte",
    ast.Eq: "eq",
    ast.NotEq: "neq",
    ast.And: "and",
    ast.Or: "or",
}
# The number of arguments that each function takes. None means two or more.
FUNCTIONS: dict[str, int | None] = {
    "abs": 1,
    "clamp": 3,
    "exp": 1,
    "floor": 1,
    "log": 1,
    "max": None,
    "min": None,
    "nd": 2,
    "sqrt": 1,
    "where": 3,
}


@dataclass(frozen=True)
class Call:
    """An operator applied to its arguments. Numbers are floats and layer names are strings."""

    operator: str
    arguments: tuple["Node", ...]


Node = Call | float | str


class Operators(Protocol[Value]):
    """What an engine supplies to evaluate formulas."""

    def number(self, value: float) -> Value: ...

    def layer(self, name: str) -> Value: ...

    def apply(self, operator: str, arguments: list[Value]) -> Value: ...


def evaluate(node: Node, operators: Operators[Value]) -> Value:
    """A parsed formula's value, by an engine's operators."""
    if isinstance(node, Call):
        return operators.apply(node.operator, [evaluate(argument, operators) for argument in node.arguments])
    return operators.layer(node) if isinstance(node, str) else operators.number(node)


def names_in(node: Node) -> tuple[str, ...]:
    """The layers that a formula reads, in order of first use."""
    if isinstance(node, Call):
        return tuple(dict.fromkeys(name for argument in node.arguments for name in names_in(argument)))
    return (node,) if isinstance(node, str) else ()


def rename(expression: str, new_names: Mapping[str, str]) -> str:
    """The same formula over other layers."""
    tree = ast.parse(expression.strip(), mode="eval")
    functions = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and id(node) not in functions:
            node.id = new_names.get(node.id, node.id)
    return ast.unparse(tree)


def sum_of(terms: list[str]) -> str:
    """The text of a sum, bracketed in halves so that a long one stays shallow."""
    half = len(terms) // 2
    return f"({sum_of(terms[:half])} + {sum_of(terms[half:])})" if half else terms[0]


def parse_typed(expression: str, where: str, extend: "Extension | None" = None) -> Node:
    """Parse a formula that a user typed. `where` names it in messages, as in "Formula NDWI"."""
    refuse_past(MAX_FORMULA_LENGTH, len(expression), f"characters in {where}", "Split it into named parts.")
    try:
        return _Parser(extend).parse(expression)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


@lru_cache(maxsize=4096)
def parse(expression: str) -> Node:
    """Parse against a whitelist. Nothing in the text is ever run."""
    return _Parser(None).parse(expression)


# Given a call to a function that the language lacks, and a way to convert its arguments, returns a node or None.
Extension = Callable[[ast.Call, Callable[[ast.expr], Node]], Node | None]


def _fold(operator: str, terms: list[Node]) -> Node:
    """Combine in halves, so that a long list stays shallow."""
    half = len(terms) // 2
    return Call(operator, (_fold(operator, terms[:half]), _fold(operator, terms[half:]))) if half else terms[0]


class _Parser:
    def __init__(self, extend: Extension | None) -> None:
        self.extend = extend
        self.depth = 0
        self.budget = 0

    def parse(self, expression: str) -> Node:
        try:
            tree = ast.parse(" ".join(expression.split()), mode="eval")
        except (SyntaxError, ValueError, RecursionError) as error:
            raise InputError(f"{expression!r} is not a formula: {getattr(error, 'msg', error)}.") from None
        # A chained comparison repeats its middle term, and nesting those would double the work at every level.
        self.budget = 4 * len(expression)
        return self.convert(tree.body)

    def convert(self, node: ast.expr) -> Node:
        self.depth += 1
        self.budget -= 1
        if self.depth > MAX_FORMULA_DEPTH or self.budget < 0:
            raise InputError(f"it is nested too deeply (the limit is {MAX_FORMULA_DEPTH}). Split it into named parts.")
        converted = self._convert(node)
        self.depth -= 1
        return converted

    def _convert(self, node: ast.expr) -> Node:
        match node:
            case ast.Constant(value=int() | float() as value) if abs(value) < 1e300:
                return float(value)
            case ast.Name(id=name):
                return name
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self.convert(operand)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                inner = self.convert(operand)
                return -inner if isinstance(inner, float) else Call("multiply", (inner, -1.0))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Call("eq", (self.convert(operand), 0.0))
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                return self._power(self.convert(left), self.convert(right))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _SYMBOLS:
                return Call(_SYMBOLS[type(op)], (self.convert(left), self.convert(right)))
            case ast.BoolOp(op=op, values=values):
                return _fold(_SYMBOLS[type(op)], [self.convert(value) for value in values])
            case ast.Compare(left=left, ops=ops, comparators=rights) if all(type(op) in _SYMBOLS for op in ops):
                pairs = zip(ops, [left, *rights], rights, strict=False)
                return _fold(
                    "and", [Call(_SYMBOLS[type(op)], (self.convert(a), self.convert(b))) for op, a, b in pairs]
                )
            case ast.Call(func=ast.Name(id=name)):
                return self._function(name, node)
        raise InputError(
            f"{ast.unparse(node)[:60]!r} is not allowed. Use numbers, layer names, + - * / **, comparisons, "
            "and, or, not, and functions."
        )

    @staticmethod
    def _power(base: Node, exponent: Node) -> Node:
        if not isinstance(exponent, float):
            raise InputError("the exponent after ** must be a plain number.")
        if exponent != math.floor(exponent):
            base = Call("max", (base, 0.0))
        power = Call("pow", (base, abs(exponent)))
        return power if exponent >= 0 else Call("divide", (1.0, power))

    def _function(self, name: str, call: ast.Call) -> Node:
        if self.extend and (extended := self.extend(call, self.convert)) is not None:
            return extended
        if name not in FUNCTIONS:
            raise InputError(f"there is no function {name}(). The functions are {', '.join(FUNCTIONS)}.")
        terms = [self.convert(argument) for argument in call.args]
        wanted = FUNCTIONS[name]
        if call.keywords or (len(terms) != wanted if wanted else len(terms) < 2):
            raise InputError(f"{name}() takes {wanted or 'two or more'} plain argument(s).")
        match name:
            case "min" | "max":
                return _fold(name, terms)
            case "clamp":
                return Call("min", (Call("max", (terms[0], terms[1])), terms[2]))
            case "sqrt":
                return Call("sqrt", (Call("max", (terms[0], 0.0)),))
            case "log":
                return Call("log", (Call("max", (terms[0], SMALLEST_LOG_ARGUMENT)),))
        return Call(name, tuple(terms))
