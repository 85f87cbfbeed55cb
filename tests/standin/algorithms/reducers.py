"""Reducers. A numeric one reduces axis 0 of (values, weights), so one definition serves stacks, windows and regions."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..errors import NotModelled, require
from ..pixeltypes import BOOLEAN, DOUBLE, INT64, NAMED
from ..registry import algorithm, table


@dataclass(frozen=True)
class Output:
    name: str
    function: Callable
    type: Callable | None = None  # The pixel type from the input's. None if the result is no number.
    weighted: bool = False
    always: bool = False  # Whether it has a value for no input.
    input: int = 0  # The input that it reads, in a reducer of several.

    def stack(self, values, weights):
        """(result, whether there is one) along axis 0."""
        if self.type is None:
            raise NotModelled(f"the reducer output '{self.name}' as pixels")
        present = weights > 0
        with np.errstate(all="ignore"):
            return self.function(values, weights if self.weighted else present), present.any(0)

    def column(self, values, weights):
        """The plain value for one column."""
        if self.type is None:
            return self.function(values, weights if self.weighted else weights > 0)
        if not len(values):
            return 0 if self.always else None
        result, present = self.stack(values[:, None], weights[:, None])
        return result.item(0) if present[0] or self.always else None


@dataclass(frozen=True)
class Reducer:
    outputs: tuple
    inputs: int = 1
    grouping: tuple | None = None  # (field, name, the reducer of each group)
    repeated: bool = False
    tuples: bool = False  # Whether it lists its inputs side by side.

    def apply(self, columns, weights):
        """A dictionary of outputs from one column and one weight column for each input."""
        require(len(columns) == self.inputs, f"The reducer has {self.inputs} inputs, but got {len(columns)}.")
        if self.grouping:
            return {"groups": self._groups(columns, weights)}
        if self.tuples:
            keep = np.all([each > 0 for each in weights], axis=0)
            return {"list": [list(row) for row in zip(*(each[keep].tolist() for each in columns), strict=True)]}
        if self.repeated:
            return {o.name: [o.column(*each) for each in zip(columns, weights, strict=True)] for o in self.outputs}
        return {o.name: o.column(columns[o.input], weights[o.input]) for o in self.outputs}

    def _groups(self, columns, weights):
        field, name, inner = self.grouping
        keys, keep = columns[field], np.all([each > 0 for each in weights], axis=0)
        rest = [i for i in range(self.inputs) if i != field]
        groups = []
        for key in np.unique(keys[keep]).tolist():
            rows = keep & (keys == key)
            groups.append({name: key} | inner.apply([columns[i][rows] for i in rest], [weights[i][rows] for i in rest]))
        return groups

    def single(self):
        if self.inputs != 1:
            raise NotModelled("a reducer of several inputs on pixels")
        return self.outputs


def _sum(values, weights):
    kept = np.where(weights > 0, values, 0)
    if weights.dtype == bool:
        return kept.sum(0, dtype=None if values.dtype.kind == "i" else float)
    return (kept.astype(float) * weights).sum(0)


def _mean(values, weights):
    return _sum(values, weights) / weights.sum(0, dtype=float)


def _variance(values, weights):
    return _mean((values - _mean(values, weights)) ** 2, weights)


def _limit(values, top):
    return (np.inf if top else -np.inf) if values.dtype.kind == "f" else INT64.high if top else INT64.low


def _min(values, present):
    return np.where(present, values, _limit(values, True)).min(0)


def _max(values, present):
    return np.where(present, values, _limit(values, False)).max(0)


def _at(values, position):
    return np.take_along_axis(values, position[None], 0)[0]


def _sorted(values):
    """Along axis 0, in place. NumPy is slow to sort many short columns, so those go by exchanges."""
    if len(values) > 8:
        return np.sort(values, axis=0)
    for end in range(len(values) - 1, 0, -1):
        for i in range(end):
            values[i], values[i + 1] = np.fmin(values[i], values[i + 1]), np.maximum(values[i], values[i + 1])
    return values


def _percentile(percent, values, weights):
    ordered = _sorted(np.where(weights > 0, values, np.inf).astype(float))
    if len(ordered) == 1:
        return ordered[0]
    position = ((weights > 0).sum(0) - 1).clip(0) * percent / 100
    below = position.astype(int)
    share = position - below
    low, high = _at(ordered, below), _at(ordered, below + (share > 0))
    return np.where(low == high, low, low * (1 - share) + high * share)


def _mode(values, weights):
    """Ties go to the smallest value."""
    distinct = np.unique(values[weights > 0])
    candidates = [np.full(values.shape[1:], each) for each in distinct] if 0 < len(distinct) < len(values) else values
    votes = np.array([((values == each) * weights).sum(0) for each in candidates])
    return _min(np.array(candidates), votes == votes.max(0))


def key_text(value):
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _histogram(values, weights):
    totals = Counter()
    for value, weight in zip(values[weights > 0].tolist(), weights[weights > 0].tolist(), strict=True):
        totals[key_text(value)] += weight
    return dict(totals)


def _same(kind):
    return kind


def _real(kind):
    return DOUBLE if kind.integer else kind


def _total(kind):
    return INT64 if kind.integer else DOUBLE


def _first(values, present):
    return _at(values, present.argmax(0))


OUTPUTS = {
    "sum": Output("sum", _sum, _total, weighted=True, always=True),
    "product": Output("product", lambda v, w: np.where(w, v, 1).prod(0), _total),
    "mean": Output("mean", _mean, _real, weighted=True),
    "variance": Output("variance", _variance, lambda _: DOUBLE, weighted=True),
    "stdDev": Output("stdDev", lambda v, w: _variance(v, w) ** 0.5, lambda _: DOUBLE, weighted=True),
    "median": Output("median", partial(_percentile, 50), _real, weighted=True),
    "mode": Output("mode", _mode, _same, weighted=True),
    "min": Output("min", _min, _same),
    "max": Output("max", _max, _same),
    "count": Output("count", lambda v, w: w.sum(0), lambda _: NAMED["uint32"], always=True),
    "countEvery": Output("count", lambda v, w: np.full(v.shape[1:], len(v)), lambda _: INT64, always=True),
    "first": Output("first", _first, _same),
    "firstNonNull": Output("first", _first, _same),
    "last": Output("last", lambda v, w: _first(v[::-1], w[::-1]), _same),
    "lastNonNull": Output("last", lambda v, w: _first(v[::-1], w[::-1]), _same),
    "anyNonZero": Output("any", lambda v, w: ((v != 0) & w).any(0).astype(int), lambda _: BOOLEAN),
    "allNonZero": Output("all", lambda v, w: ((v != 0) | ~w).all(0).astype(int), lambda _: BOOLEAN),
    "frequencyHistogram": Output("histogram", _histogram, weighted=True),
    "countDistinctNonNull": Output("count", lambda v, w: len(set(v[w].tolist()))),
    "toList": Output("list", lambda v, w: v[w].tolist()),
}


def _simple(name, *options):
    if name == "toList" and options[0]:
        return Reducer((OUTPUTS[name],), options[0], tuples=True)
    if name in ("min", "max") and options[0] != 1:
        raise NotModelled(f"Reducer.{name} with several inputs")
    return Reducer((OUTPUTS[name],))


def _named(outputs, inputs):
    names = [output.name for output in outputs]
    require(len(set(names)) == len(names), f"Duplicate output name in {names}.")
    return Reducer(tuple(outputs), inputs)


@algorithm("Reducer.percentile")
def percentile(percents, names, *_):
    names = names or [f"p{percent:g}" for percent in percents]
    return _named([Output(n, partial(_percentile, p), _real, True) for n, p in zip(names, percents, strict=True)], 1)


@algorithm("Reducer.unweighted")
def unweighted(reducer):
    grouping = reducer.grouping and (*reducer.grouping[:2], unweighted(reducer.grouping[2]))
    return replace(reducer, outputs=tuple(replace(o, weighted=False) for o in reducer.outputs), grouping=grouping)


def _shifted(output, by, name):
    return replace(output, name=name, input=output.input + by)


@algorithm("Reducer.combine")
def combine(first, second, prefix, shared):
    if first.grouping or second.grouping:
        raise NotModelled("combining grouped reducers")
    require(not shared or first.inputs == second.inputs, "Shared inputs need reducers with as many inputs.")
    shift = 0 if shared else first.inputs
    return _named(
        [*first.outputs, *(_shifted(o, shift, prefix + o.name) for o in second.outputs)], shift + second.inputs
    )


@algorithm("Reducer.forEach")
def for_each(reducer, names):
    outputs = [
        _shifted(output, i, name if len(reducer.outputs) == 1 else f"{name}_{output.name}")
        for i, name in enumerate(names)
        for output in reducer.single()
    ]
    return _named(outputs, len(names))


@algorithm("Reducer.group")
def group(reducer, field, name):
    require(0 <= field <= reducer.inputs, "The group field is out of range.")
    late = field == reducer.inputs or not any(output.weighted for output in reducer.outputs)
    require(late, "Group input must come after weighted inputs.")
    return Reducer(reducer.outputs, reducer.inputs + 1, (field, name, reducer))


@algorithm("Reducer.setOutputs")
def set_outputs(reducer, names):
    require(len(names) == len(reducer.outputs), f"Need {len(reducer.outputs)} output names, got {len(names)}.")
    return _named([replace(o, name=name) for o, name in zip(reducer.outputs, names, strict=True)], reducer.inputs)


table("Reducer.", {name: partial(_simple, name) for name in OUTPUTS})
table(
    "Reducer.",
    {
        "minMax": lambda: Reducer((OUTPUTS["min"], OUTPUTS["max"])),
        "forEachBand": lambda reducer, image: for_each(reducer, image.names),
        "repeat": lambda reducer, count: Reducer(reducer.single(), count, repeated=True),
    },
)
