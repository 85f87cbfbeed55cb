"""Models as skops archives. Loading builds only plain data and our own classes, and runs no code from the file."""

import io
import json
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from classify.registry import CLASSIFIERS
from features.errors import InputError
from features.limits import MAX_TABLE_BYTES

# Stored files name these classes and those of the registry, so none of them may move or lose an attribute.
# Each is a NamedTuple that its classifier's `check_state` checks.
PARTS = ("classify.kernels.trees.Trees", "classify.machine.Machine", "classify.kernel_ridge.KernelModel")

_SCHEMA = "schema.json"
_ESTIMATORS = {entry.address.replace(":", ".") for entry in CLASSIFIERS.values()}
_NUMPY_SCALARS = {f"numpy.{np.dtype(code).type.__name__}" for code in "?efdU" + np.typecodes["AllInteger"]}
# skops trusts all of scikit-learn, and more, by default. We allow each of its loaders only the types that we need.
_ALLOWED = {
    "JsonNode": {"builtins.str"},
    "DictNode": {"builtins.dict"},
    "ListNode": {"builtins.list"},
    "TupleNode": {"builtins.tuple", *PARTS},
    "NdArrayNode": {"numpy.ndarray", *_NUMPY_SCALARS},
    "TypeNode": {"builtins.str", "builtins.int", "builtins.float", *_NUMPY_SCALARS},
    "ObjectNode": _ESTIMATORS,
}


def dumps(obj: Any) -> bytes:
    """An archive of dicts, lists, tuples, text, numbers, arrays and our classifiers. Equal models give equal bytes."""
    import skops.io

    source = zipfile.ZipFile(io.BytesIO(skops.io.dumps(obj)))
    schema = json.loads(source.read(_SCHEMA))
    if foreign := _foreign_type(schema):
        raise TypeError(f"A model cannot hold a {foreign}, since it could not be loaded again.")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # skops numbers objects by their address in memory and dates each member. Neither would repeat.
        for number, node in enumerate(list(_nodes(schema)), start=1):
            node["__id__"] = number
            if "file" in node:
                array, node["file"] = source.read(node["file"]), f"{number}.npy"
                archive.writestr(zipfile.ZipInfo(node["file"]), array)
        archive.writestr(zipfile.ZipInfo(_SCHEMA), json.dumps(schema), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def loads(data: bytes, name: str = "The model file") -> Any:
    """What `dumps` was given. Anything else raises InputError, whose message calls the file `name`."""
    import skops.io

    remedy = "Use a model.skops that cropmap wrote, or train the model again."
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        if sum(sizes.values()) > MAX_TABLE_BYTES:
            raise ValueError("it unpacks to more than any model needs")
        schema = json.loads(archive.read(_SCHEMA))
        if foreign := _foreign_type(schema):
            raise InputError(
                f"{name} holds a {foreign}, which is no part of a cropmap model, so it was not loaded. {remedy}"
            )
        _refuse_repeats(schema)
        model = skops.io.loads(data, trusted=sorted(set().union(*_ALLOWED.values())))
        _check_classifiers(model)
    except InputError:
        raise
    except Exception as error:  # A damaged archive can fail in any of zipfile, json, NumPy and skops.
        raise InputError(f"{name} is damaged or is not a cropmap model ({error}). {remedy}") from error
    return model


def _nodes(state: Any) -> Iterator[dict[str, Any]]:
    """Every node of a schema. A dict's content is keyed by the user's own text, but its values are never text."""
    if isinstance(state, dict):
        if isinstance(state.get("__loader__"), str):
            yield state
        state = list(state.values())
    if isinstance(state, list):
        for value in state:
            yield from _nodes(value)


def _foreign_type(schema: Any) -> str | None:
    for node in _nodes(schema):
        kind = f"{node['__module__']}.{node['__class__']}"
        if kind not in _ALLOWED.get(node["__loader__"], ()):
            return kind
    return None


def _refuse_repeats(schema: Any) -> None:
    """`dumps` shares nothing. Shared parts would let a small file take any amount of memory or time."""
    for key in ("__id__", "file"):
        names = [node[key] for node in _nodes(schema) if key in node]
        if len(set(names)) < len(names):
            raise ValueError("it uses a part twice")


def _check_classifiers(value: Any) -> None:
    """Check each classifier's arrays, since compiled kernels index with them unchecked."""
    kind = type(value)
    if f"{kind.__module__}.{kind.__name__}" in _ESTIMATORS:
        if any(hasattr(kind, attribute) for attribute in vars(value)):
            raise ValueError("it overrides a classifier's methods")
        _check_classifiers(vars(value))
        if hasattr(value, "check_state") and any(attribute.endswith("_") for attribute in vars(value)):
            value.check_state()
    elif isinstance(value, dict | list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        for item in value.values() if isinstance(value, dict) else value:
            _check_classifiers(item)
