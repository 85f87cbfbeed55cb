"""A rule file's content, checked: thresholds, layers, scores and ordered rules."""

import keyword
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictFloat, StrictInt, StringConstraints, ValidationError

from classify.rules.language import parse_rule, suggestion
from features.errors import InputError
from features.formula import Call, Node, names_in
from features.limits import MAX_CLASSES, refuse_past
from features.settings import Settings

MAX_LAYERS = 250
MAX_THRESHOLDS = 1_000
MAX_CLUES = 60
BASE = "base"

Number = StrictInt | StrictFloat
Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    BeforeValidator(lambda value: str(value) if type(value) in (int, float, bool) else value),
]


class Threshold(Settings):
    """A named number. With a range it can be tuned, and stays whole if it and its range are written whole."""

    value: Number
    range: tuple[Number, Number] | None = None


class Rule(Settings):
    """A class, and the condition under which a pixel takes it."""

    assigns: Text = Field(alias="class")
    when: Text
    name: Text | None = None


class Score(Settings):
    """A layer that is `base` plus the weighted sum of others, its clues. Tuning fits it to be high on one class."""

    favours: Text = Field(alias="class")
    base: Number = 0
    weights: dict[str, Number] = Field(min_length=1, max_length=MAX_CLUES)


class _File(Settings):
    version: int = 1
    otherwise: Text = "other"
    classes: dict[Text, str] = Field(default_factory=dict)
    thresholds: dict[
        str, Annotated[Threshold, BeforeValidator(lambda given: given if isinstance(given, dict) else {"value": given})]
    ] = Field(default_factory=dict, max_length=MAX_THRESHOLDS)
    layers: dict[str, Text] = Field(default_factory=dict, max_length=MAX_LAYERS)
    scores: dict[str, Score] = Field(default_factory=dict, max_length=MAX_LAYERS)
    rules: list[Rule] = Field(min_length=1, max_length=MAX_LAYERS)


@dataclass(frozen=True, eq=False)
class RuleTree:
    """A checked rule file, made by `tree_from`.

    A pixel takes the class of the first rule that holds there, or else `otherwise`.
    """

    source: str
    """What messages call the file."""
    file: _File
    values: Mapping[str, float]
    """Every threshold by its name, and every number of a score by `weight_name`."""

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The class names in the order of their codes, which start at 1."""
        return tuple(dict.fromkeys([*self.file.classes, *(r.assigns for r in self.file.rules), self.file.otherwise]))

    def code(self, name: str) -> int:
        """A class's code on the map."""
        return self.classes.index(name) + 1

    def rule_place(self, index: int) -> str:
        """What messages call the rule at `index`, counted from 0."""
        rule = self.file.rules[index]
        return f"{self.source}, rule {index + 1} ({rule.name or rule.assigns})"

    def layer_place(self, name: str) -> str:
        """What messages call a layer or a score."""
        return f"{self.source}, {'score' if name in self.file.scores else 'layer'} {name}"

    @cached_property
    def conditions(self) -> tuple[Node, ...]:
        """Each rule's condition, parsed."""
        return tuple(parse_rule(rule.when, self.rule_place(i)) for i, rule in enumerate(self.file.rules))

    @cached_property
    def layers(self) -> dict[str, Node]:
        """Layers and scores, each after those that it reads."""
        nodes = {name: parse_rule(text, self.layer_place(name)) for name, text in self.file.layers.items()}
        for name, score in self.file.scores.items():
            total: Node = weight_name(name, BASE)
            for clue in score.weights:
                total = Call("add", (total, Call("multiply", (weight_name(name, clue), clue))))
            nodes[name] = total
        reads = {name: [used for used in names_in(node) if used in nodes] for name, node in nodes.items()}
        try:
            return {name: nodes[name] for name in TopologicalSorter(reads).static_order()}
        except CycleError as error:
            cycle = error.args[1][::-1]
            raise InputError(
                f"{self.layer_place(cycle[0])}: it depends on itself in a cycle, {' → '.join(cycle)}. "
                "Make one of these read something else."
            ) from None

    def with_values(self, values: Mapping[str, float]) -> "RuleTree":
        """A copy in which the named thresholds and weights have these values."""
        return replace(self, values={**self.values, **values})


def weight_name(score: str, clue: str) -> str:
    """The key in `RuleTree.values` of a clue's weight in a score."""
    return f"{score}.{clue}"


def tree_from(table: Mapping[str, Any], source: str) -> RuleTree:
    """Check the tables of a rule file. `compile_tree` checks that the imagery has the layers that it reads."""
    try:
        file = _File.model_validate(table)
    except ValidationError as error:
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(_explained(faults[0], source)) from None
    values = {name: float(threshold.value) for name, threshold in file.thresholds.items()}
    for name, score in file.scores.items():
        values |= {weight_name(name, clue): float(w) for clue, w in {**score.weights, BASE: score.base}.items()}
    tree = RuleTree(source, file, values)
    _check_names(tree)
    _check_classes(tree)
    for name, threshold in file.thresholds.items():
        if threshold.range and not threshold.range[0] <= threshold.value <= threshold.range[1]:
            raise InputError(
                f"{source}, threshold {name}: its value {threshold.value} is not within its range "
                f"{list(threshold.range)}. Widen the range, and write its lower end first."
            )
    assert tree.layers is not None and tree.conditions
    return tree


def _check_names(tree: RuleTree) -> None:
    names = [*tree.file.thresholds, *tree.file.layers, *tree.file.scores]
    for name in names:
        if not name.isidentifier() or keyword.iskeyword(name) or unicodedata.normalize("NFKC", name) != name:
            raise InputError(f"{tree.source}: {name!r} cannot be a name. Use letters, digits and underscores.")
        if names.count(name) > 1:
            raise InputError(f"{tree.source}: {name} names two things. Rename one.")
    for misplaced in {"otherwise", "version"} & set(names):
        raise InputError(f"{tree.source}: {misplaced} belongs at the top of the file, before any [table].")
    for name, score in tree.file.scores.items():
        for clue in score.weights:
            if clue == BASE or clue in tree.values:
                raise InputError(f"{tree.layer_place(name)}: {clue} cannot have a weight. Only layers can.")


def _check_classes(tree: RuleTree) -> None:
    file = tree.file
    refuse_past(MAX_CLASSES, len(tree.classes), f"classes in {tree.source}", "Merge the rare ones.")
    spellings = {file.otherwise.casefold(): file.otherwise}
    for index, rule in enumerate(file.rules):
        if (first := spellings.setdefault(rule.assigns.casefold(), rule.assigns)) != rule.assigns:
            raise InputError(f"{tree.rule_place(index)}: elsewhere this class is spelt {first}. Use one spelling.")
    assigned = list(spellings.values())
    for name in file.classes:
        if name not in assigned:
            raise InputError(f"{tree.source}, [classes]: no rule assigns {name}.{suggestion(name, assigned)}")
    for name, score in file.scores.items():
        if score.favours not in assigned:
            raise InputError(
                f"{tree.layer_place(name)}: no rule assigns its class {score.favours}."
                + suggestion(score.favours, assigned)
            )


def _explained(fault: Any, source: str) -> str:
    path = [part for part in fault["loc"] if part not in ("int", "float")]
    where, keys = source, list(_File.model_fields)
    if len(path) > 1:
        entry = path[1] + 1 if isinstance(path[1], int) else path[1]
        where += f", {'class' if path[0] == 'classes' else path[0].removesuffix('s')} {entry}"
        model = {"rules": Rule, "scores": Score}.get(path[0], Threshold)
        keys = [field.alias or name for name, field in model.model_fields.items()]  # type: ignore[attr-defined]
    key = next(part for part in reversed(path) if isinstance(part, str))
    if fault["type"] == "extra_forbidden":
        if key in ("otherwise", "version"):
            return f"{where}: {key} belongs at the top of the file, before any [table]."
        return f"{where}: there is no key {key}.{suggestion(key, keys)} The keys are {', '.join(keys)}."
    if path == ["rules"] and fault["type"] != "too_long":
        return f"{source} has no list of rules. Start each with [[rules]], then give its class and when."
    if fault["type"] == "missing":
        return f"{where}: {key} is missing or incomplete. Add it."
    reason = "It should be a number" if fault["type"] == "int_type" else fault["msg"]
    return f"{where}: {key} cannot be {str(fault['input'])[:60]!r}. {reason}."
