"""Interprets the REST API's expression graphs.

Steps are generators that yield the steps they need, so a graph's depth does not count against Python's stack.
"""

import numpy as np

from . import algorithms  # noqa: F401  (fills the registry)
from .errors import ServiceError
from .model import Function
from .registry import invoke
from .tiles import traced

# An image that one of these gives was there already.
FETCHERS = ("Image.load", "List.", "Dictionary.get", "Element.", "Collection.first", "Collection.iterate")


def interpret(expression, catalogue):
    if not isinstance(expression, dict) or "result" not in expression:
        raise ServiceError("An expression is required.")
    graph = _Graph(expression.get("values", {}), catalogue)
    with np.errstate(all="ignore"):
        return _drive(graph.reference(expression["result"], {}, graph.shared))


def _drive(step):
    stack, value = [step], None
    while stack:
        try:
            stack.append(stack[-1].send(value))
            value = None
        except StopIteration as done:
            stack.pop()
            value = done.value
    return value


def _whole(value):
    """Numbers travel as doubles, so 2.0 arrives as 2."""
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, list):
        return value if set(map(type, value)) <= {int, str} else [_whole(item) for item in value]
    return {key: _whole(item) for key, item in value.items()} if isinstance(value, dict) else value


class _Graph:
    def __init__(self, nodes, catalogue):
        self.nodes, self.catalogue = nodes, catalogue
        self.shared, self.variables = {}, {}

    def node(self, key):
        if key not in self.nodes:
            raise ServiceError(f"Unknown value reference: '{key}'.")
        return self.nodes[key]

    def reference(self, key, bound, memo):
        if bound and not (yield self.free({"valueReference": key})):
            bound, memo = {}, self.shared
        if key not in memo:
            memo[key] = yield self.value(self.node(key), bound, memo)
        return memo[key]

    def free(self, node):
        """The function arguments that a node depends on."""
        ((kind, content),) = node.items()
        match kind:
            case "argumentReference":
                return {content}
            case "valueReference":
                if content not in self.variables:
                    self.variables[content] = yield self.free(self.node(content))
                return self.variables[content]
            case "functionDefinitionValue":
                return (yield self.free({"valueReference": content["body"]})) - set(content["argumentNames"])
            case "arrayValue":
                children = content.get("values", [])
            case "dictionaryValue":
                children = content.get("values", {}).values()
            case "functionInvocationValue":
                children = content.get("arguments", {}).values()
            case _:
                children = []
        names = set()
        for child in children:
            names |= yield self.free(child)
        return names

    def values(self, nodes, bound, memo):
        results = {}
        for key, node in nodes:
            constant = "constantValue" in node
            results[key] = _whole(node["constantValue"]) if constant else (yield self.value(node, bound, memo))
        return results

    def value(self, node, bound, memo):
        ((kind, content),) = node.items()
        match kind:
            case "constantValue":
                return _whole(content)
            case "integerValue":
                return int(content)
            case "valueReference":
                return (yield from self.reference(content, bound, memo))
            case "argumentReference" if content in bound:
                return bound[content]
            case "arrayValue":
                return list((yield from self.values(enumerate(content.get("values", [])), bound, memo)).values())
            case "dictionaryValue":
                return (yield from self.values(content.get("values", {}).items(), bound, memo))
            case "functionDefinitionValue":
                return self.function(content["argumentNames"], content["body"], bound)
            case "functionInvocationValue":
                return (yield from self.call(content, bound, memo))
        raise ServiceError(f"Invalid value node: {kind} '{content}'.")

    def function(self, names, body, bound):
        return Function(
            names, lambda *values: _drive(self.reference(body, bound | dict(zip(names, values, strict=True)), {}))
        )

    def call(self, content, bound, memo):
        name, nodes = content.get("functionName"), content.get("arguments", {})
        if name == "If":
            null = {"constantValue": None}
            condition = yield self.value(nodes.get("condition", null), bound, memo)
            return (yield self.value(nodes.get("trueCase" if condition else "falseCase", null), bound, memo))
        arguments = yield from self.values(nodes.items(), bound, memo)
        if name:
            result = invoke(name, arguments, self.catalogue)
            return result if name.startswith(FETCHERS) else traced(result, arguments.values())
        function = yield self.reference(content["functionReference"], bound, memo)
        return traced(function.call(*(arguments.get(each) for each in function.names)), arguments.values())
