"""What rule trees add to the formula language: neighbourhoods, clumps, and sizes on the ground."""

import ast
import difflib
import math
from collections.abc import Callable, Mapping

from features.errors import InputError
from features.formula import FUNCTIONS, Call, Node, parse_typed

UNLIMITED = math.inf
# Each function's arguments in order, with the default of those that have one.
SIGNATURES: dict[str, dict[str, float | None]] = {
    "focal_min": {"layer": None, "radius": 1.0},
    "focal_max": {"layer": None, "radius": 1.0},
    "focal_mean": {"layer": None, "radius": 1.0},
    "buffer": {"layer": None, "distance": None},
    "shift": {"layer": None, "down": 0.0, "right": 0.0},
    "clumps": {"layer": None, "min": 0.0, "max": UNLIMITED, "neighbours": 8.0},
    "clump_share": {"layer": None, "condition": None, "neighbours": 8.0},
    "mask": {"layer": None, "keep": None},
    "reclassify": {"layer": None, "breaks": None, "values": None},
}
NEIGHBOURHOODS = ("focal_min", "focal_max", "focal_mean", "buffer", "shift")
CLUMPS = ("clumps", "clump_share")
LENGTH_UNITS = {"metres": 1.0, "meters": 1.0}
AREA_UNITS = {"square_metres": 1.0, "square_meters": 1.0, "hectares": 10_000.0}
METRES, SQUARE_METRES = "metres", "square_metres"

_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b if b else 0.0,
}

Convert = Callable[[ast.expr], Node]


def parse_rule(expression: str, where: str) -> Node:
    """Parse a layer or a condition. `where` names it in messages."""
    return parse_typed(expression, where, _function)


def is_constant(node: Node, thresholds: Mapping[str, object]) -> bool:
    """Whether it is plain arithmetic on numbers and thresholds."""
    if isinstance(node, Call):
        return node.operator in _ARITHMETIC and all(is_constant(term, thresholds) for term in node.arguments)
    return isinstance(node, float) or node in thresholds


def value_of(node: Node, thresholds: Mapping[str, float]) -> float:
    """The value of a constant, or of a size in its own unit."""
    if not isinstance(node, Call):
        return thresholds[node] if isinstance(node, str) else node
    values = [value_of(term, thresholds) for term in node.arguments]
    return values[0] if is_on_ground(node) else _ARITHMETIC[node.operator](*values)


def is_on_ground(size: Node) -> bool:
    """Whether a size is in metres or square metres, and not in pixels."""
    return isinstance(size, Call) and size.operator in (METRES, SQUARE_METRES)


def suggestion(name: str, known: list[str]) -> str:
    """A sentence that offers the closest known name, or nothing."""
    close = [other for other in known if other.casefold() == name.casefold()] or difflib.get_close_matches(name, known)
    return f" Did you mean {close[0]}?" if close else ""


def _name_of(node: ast.expr) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def _function(call: ast.Call, convert: Convert) -> Node | None:
    name = _name_of(call)
    if name in FUNCTIONS:
        return None
    if name in LENGTH_UNITS | AREA_UNITS:
        raise InputError(f"{name}() goes around a whole size, as in buffer(road, metres(5)).")
    if name not in SIGNATURES:
        known = [*SIGNATURES, *FUNCTIONS]
        raise InputError(f"there is no function {name}().{suggestion(name, known)} There are {', '.join(known)}.")
    given = _arguments(name, call)
    layer = convert(given.pop("layer"))
    if name == "mask":
        return Call("where", (convert(given["keep"]), layer, 0.0))
    if name == "reclassify":
        return _reclassify(layer, given["breaks"], given["values"], convert)
    rest: list[Node] = []
    for key, default in list(SIGNATURES[name].items())[1:]:
        if key not in given and default is not None:
            rest.append(default)
        elif key in ("condition", "neighbours"):
            rest.append(convert(given[key]))
        else:
            rest.append(_size(given[key], name, convert))
    if name in CLUMPS and rest[-1] not in (4.0, 8.0):
        raise InputError(f"neighbours in {name}() must be 4 or 8.")
    return Call(name, (layer, *rest))


def _arguments(name: str, call: ast.Call) -> dict[str, ast.expr]:
    signature = SIGNATURES[name]
    given = dict(zip(signature, call.args, strict=False)) | {str(word.arg): word.value for word in call.keywords}
    required = {key for key, default in signature.items() if default is None}
    if len(given) != len(call.args) + len(call.keywords) or not required <= set(given) <= set(signature):
        raise InputError(f"{name}() is written {name}({', '.join(signature)}).")
    return given


def _size(node: ast.expr, function: str, convert: Convert) -> Node:
    """A number of pixels, or one wrapped in `METRES` or `SQUARE_METRES`."""
    unit = _name_of(node)
    if not isinstance(node, ast.Call) or unit not in LENGTH_UNITS | AREA_UNITS:
        return convert(node)
    units, kind = (AREA_UNITS, SQUARE_METRES) if function == "clumps" else (LENGTH_UNITS, METRES)
    if unit not in units or len(node.args) != 1 or node.keywords:
        raise InputError(f"a size in {function}() is a number of pixels, or is written like {kind}(20).")
    return Call(kind, (Call("multiply", (convert(node.args[0]), units[unit])),))


def _reclassify(layer: Node, breaks: ast.expr, values: ast.expr, convert: Convert) -> Node:
    if not (isinstance(breaks, ast.List) and isinstance(values, ast.List) and len(values.elts) == len(breaks.elts) + 1):
        raise InputError("reclassify() needs one more value than breaks: reclassify(grey, [85, 170], [1, 2, 3]).")
    cuts = [convert(cut) for cut in breaks.elts]
    plain = [cut for cut in cuts if isinstance(cut, float)]
    if plain != sorted(set(plain)):
        raise InputError("the breaks of reclassify() must rise from left to right.")
    return Call("reclassify", (layer, *cuts, *map(convert, values.elts)))
