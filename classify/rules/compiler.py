"""Turn a tree's formulas into steps, checking its names and sizes against the imagery."""

import math
from collections.abc import Collection, Iterable

from classify.rules.language import CLUMPS, NEIGHBOURHOODS, is_constant, is_on_ground, suggestion, value_of
from classify.rules.steps import PixelSize, Plan, Step
from classify.rules.tree import RuleTree
from features.errors import InputError
from features.formula import Call, Node, names_in

MAX_CHAIN = 150
COMPARISONS = {"lt": "gt", "lte": "gte", "gt": "lt", "gte": "lte", "eq": "eq", "neq": "neq"}  # each with its mirror


def compile_tree(tree: RuleTree, available: Collection[str], pixel_size: PixelSize | None) -> Plan:
    """The plan of steps that carries out `tree`, or an InputError that names the rule at fault.

    `available` names the imagery's layers. A layer of the tree hides one of the same name. `pixel_size` is in metres,
    and None where it is unknown.
    """
    return _compiled(_Builder(tree, available, pixel_size is not None), pixel_size)


def simplified(plan: Plan) -> Plan:
    """A plan with the same results for the tree's present values only, without the steps that those make idle."""
    return _compiled(_Simplifier(plan.tree, plan.inputs, True), plan.pixel_size)


def _compiled(builder: "_Builder", pixel_size: PixelSize | None) -> Plan:
    tree = builder.tree
    for name, node in tree.layers.items():
        builder.place = tree.layer_place(name)
        builder.layers[name] = builder.step_of(node)
    conditions = []
    for index, node in enumerate(tree.conditions):
        builder.place = tree.rule_place(index)
        conditions.append(builder.step_of(node))
    plan = Plan(tree, tuple(builder.steps), builder.layers, tuple(conditions), pixel_size)
    for index, step in enumerate(plan.steps):
        numbers = plan.numbers(index)
        if step.operator == "clumps" and numbers[0] > numbers[1] and not names_in(Call("", step.constants)):
            raise InputError(f"{step.place}: in clumps(), min is above max, so nothing would pass. Exchange them.")
    plan.reach(range(len(plan.steps)))
    return plan


class _Builder:
    """A plan in the making. Equal steps are made once, wherever they are written."""

    def __init__(self, tree: RuleTree, available: Collection[str], has_scale: bool) -> None:
        self.tree, self.available, self.has_scale = tree, available, has_scale
        self.steps: dict[Step, int] = {}
        self.depths: list[int] = []
        self.layers: dict[str, int] = {}
        self.place = ""

    def step_of(self, node: Node) -> int:
        node = self._reduced(node)
        if self._is_constant(node):
            return self._arithmetic(node)
        if not isinstance(node, Call):
            return self.layers[node] if node in self.layers else self._input(str(node))
        operator, terms = node.operator, node.arguments
        if operator in ("and", "or"):
            return self._add(operator, terms)
        if operator in COMPARISONS:
            if self._is_constant(terms[1]):
                return self._add(operator, terms[:1], terms[1:])
            if self._is_constant(terms[0]):
                return self._add(COMPARISONS[operator], terms[1:], terms[:1])
            return self._add(operator, terms)
        if operator in NEIGHBOURHOODS or operator in CLUMPS:
            layers = 2 if operator == "clump_share" else 1
            for size in terms[layers:]:
                self._check_size(size, operator)
            return self._add(operator, terms[:layers], terms[layers:])
        return self._arithmetic(node)

    def _reduced(self, node: Node) -> Node:
        return node

    def _is_constant(self, node: Node) -> bool:
        return is_constant(node, self.tree.values)

    def _add(self, operator: str, layers: Iterable[Node], constants: Iterable[Node] = ()) -> int:
        return self._number(Step(operator, tuple(map(self.step_of, layers)), tuple(constants), "", self.place))

    def _number(self, step: Step) -> int:
        if step not in self.steps:
            self.steps[step] = len(self.steps)
            self.depths.append(1 + max((self.depths[index] for index in step.inputs), default=0))
            if self.depths[-1] > MAX_CHAIN:
                raise InputError(f"{self.place}: it ends a chain of over {MAX_CHAIN} operations. Shorten the chain.")
        return self.steps[step]

    def _input(self, name: str) -> int:
        if name not in self.available:
            offered = list(self.available)
            hint = suggestion(name, [*self.tree.layers, *self.tree.file.thresholds, *offered])
            raise InputError(
                f"{self.place}: unknown layer {name}.{hint} Define it under [layers] or [thresholds], or use one of "
                f"the imagery's: {', '.join(offered[:30])}{' …' if len(offered) > 30 else '.'}"
            )
        return self._number(Step("input", formula=name))

    def _arithmetic(self, node: Node) -> int:
        inputs: dict[int, int] = {}
        constants: list[Node] = []

        def convert(term: Node) -> Node:
            term = self._reduced(term)
            if self._is_constant(term):
                constants.append(term)
                return float(len(constants) - 1)
            if isinstance(term, Call) and term.operator == "reclassify":
                breaks = (len(term.arguments) - 2) // 2
                return convert(_choice(term.arguments[0], term.arguments[1 : breaks + 1], term.arguments[breaks + 1 :]))
            if isinstance(term, Call) and term.operator not in ("and", "or", *COMPARISONS, *NEIGHBOURHOODS, *CLUMPS):
                return Call(term.operator, tuple(map(convert, term.arguments)))
            return str(inputs.setdefault(self.step_of(term), len(inputs)))

        formula = convert(node)
        return self._number(Step("formula", tuple(inputs), tuple(constants), formula, self.place))

    def _check_size(self, size: Node, function: str) -> None:
        if isinstance(size, Call) and is_on_ground(size):
            if not self.has_scale:
                raise InputError(
                    f"{self.place}: a size is in metres, and the image's pixel size is unknown. Give it, as in "
                    "--set rules.pixel_size=0.5, or write the size in pixels."
                )
            size = size.arguments[0]
        if not self._is_constant(size):
            names = [name for name in names_in(size) if name not in self.tree.values]
            culprit = f" {names[0]} is neither.{suggestion(names[0], list(self.tree.file.thresholds))}" if names else ""
            raise InputError(f"{self.place}: a size in {function}() is made of numbers and thresholds.{culprit}")


class _Simplifier(_Builder):
    def _reduced(self, node: Node) -> Node:
        values = self.tree.values
        match node:
            case Call("add", (rest, Call("multiply", (str(weight), str())))) if "." in weight and values[weight] == 0:
                return self._reduced(rest)
            case Call("clumps", (Call(operator) as condition, least, math.inf, _)) if operator in COMPARISONS:
                if not is_on_ground(least) and value_of(least, values) <= 1:
                    return condition
        return node


def _choice(layer: Node, breaks: tuple[Node, ...], values: tuple[Node, ...]) -> Node:
    if not breaks:
        return values[0]
    half = len(breaks) // 2
    below, above = (
        _choice(layer, breaks[:half], values[: half + 1]),
        _choice(layer, breaks[half + 1 :], values[half + 1 :]),
    )
    return Call("where", (Call("lt", (layer, breaks[half])), below, above))
