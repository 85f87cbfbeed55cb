"""Models as skops archives. Loading builds only plain data and our own classes, and runs no code from the file."""

import inspect
import io
import json
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from classify.registry import CLASSIFIERS
from features.errors import InputError
from features.limits import MAX_TABLE_BYTES

# NamedTuples of arrays that classifiers hold. Each is checked by its classifier's `check_state`.
PARTS = ("classify.kernels.trees.Trees", "classify.support_vectors.SupportVectors", "classify.kernel_ridge.KernelModel")
# Stored files name those, the registry's classes and their attributes, so one that is renamed needs an entry here.
_RENAMED_CLASSES = {("classify.machine", "Machine"): ("classify.support_vectors", "SupportVectors")}
_RENAMED_ATTRIBUTES = {
    "classify.svm.SVMClassifier": {"machine_": "support_vectors_"},
    "classify.svm_tree.SVMTreeClassifier": {"machines_": "forks_"},
}

_SCHEMA = "schema.json"
_NUMPY_SCALARS = {f"numpy.{np.dtype(code).type.__name__}" for code in "?efdU" + np.typecodes["AllInteger"]}


def _allowed_types() -> dict[str, set[str]]:
    """The types that each of skops' loaders may build. By default it trusts all of scikit-learn, and more."""
    return {
        "JsonNode": {"builtins.str"},
        "DictNode": {"builtins.dict"},
        "ListNode": {"builtins.list"},
        "TupleNode": {"builtins.tuple", *PARTS},
        "NdArrayNode": {"numpy.ndarray", *_NUMPY_SCALARS},
        "TypeNode": {"builtins.str", "builtins.int", "builtins.float", *_NUMPY_SCALARS},
        "ObjectNode": {entry.address.replace(":", ".") for entry in CLASSIFIERS.values()},
    }


def dumps(obj: Any) -> bytes:
    """An archive of dicts, lists, tuples, text, numbers, arrays and our classifiers. Equal models give equal bytes."""
    import skops.io

    source = zipfile.ZipFile(io.BytesIO(skops.io.dumps(obj)))
    schema = json.loads(source.read(_SCHEMA))
    if foreign := _foreign_type(schema):
        raise TypeError(f"A model cannot hold a {foreign}, since it could not be loaded again.")
    return _archive(schema, source)


def _archive(schema: Any, source: zipfile.ZipFile) -> bytes:
    """An archive of `schema`, with the arrays that it names in `source`."""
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
        _update_names(schema)
        if foreign := _foreign_type(schema):
            raise InputError(
                f"{name} holds a {foreign}, which is no part of a cropmap model, so it was not loaded. {remedy} "
                "A classifier of your own must be registered first."
            )
        _refuse_repeats(schema)
        model = skops.io.loads(_archive(schema, archive), trusted=sorted(set().union(*_allowed_types().values())))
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


def _update_names(schema: Any) -> None:
    """Give the classes and attributes that an earlier release stored the names that they have now."""
    for node in list(_nodes(schema)):
        stored = node["__module__"], node["__class__"]
        node["__module__"], node["__class__"] = _RENAMED_CLASSES.get(stored, stored)
        if renamed := _RENAMED_ATTRIBUTES.get(".".join(stored)):
            state = node["content"]
            state["content"] = {renamed.get(name, name): value for name, value in state["content"].items()}


def _foreign_type(schema: Any) -> str | None:
    allowed = _allowed_types()
    for node in _nodes(schema):
        kind = f"{node['__module__']}.{node['__class__']}"
        if kind not in allowed.get(node["__loader__"], ()):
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
    if hasattr(kind, "get_params"):
        settings = inspect.signature(kind).parameters
        if any(hasattr(kind, attribute) and attribute not in settings for attribute in vars(value)):
            raise ValueError("it overrides a classifier's methods")
        _check_classifiers(vars(value))
        if hasattr(value, "check_state") and any(attribute.endswith("_") for attribute in vars(value)):
            value.check_state()
    elif isinstance(value, dict | list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        for item in value.values() if isinstance(value, dict) else value:
            _check_classifiers(item)
