"""The table of algorithms. Signatures and defaults come from the list that ships with the client."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from .errors import Invalid, NotModelled, ServiceError
from .geometry import Geometry, merged
from .model import Collection, Date, ErrorMargin, Feature, Function, Image, constant_band
from .projection import Projection, parse_crs

PUBLISHED = Path(find_spec("ee").origin).parent / "tests"
ALGORITHMS = {}
NEED_CATALOGUE = set()
PYTHON_NAMES = {"int": "Integer", "float": "Float", "str": "String", "bool": "Boolean", "list": "List<Object>"}
PYTHON_NAMES |= {"dict": "Dictionary<Object>", "ndarray": "Array", "NoneType": "null", "Function": "Algorithm"}


@cache
def signatures():
    listed = json.loads((PUBLISHED / "algorithms.json").read_bytes())["algorithms"]
    return {
        entry["name"].removeprefix("algorithms/"): {each["argumentName"]: each for each in entry.get("arguments", [])}
        for entry in listed
    }


def algorithm(*names, catalogue=False):
    """Register a function. It gets every argument, checked, in the published order (after the catalogue, if asked)."""

    def register(function):
        ALGORITHMS.update(dict.fromkeys(names, function))
        NEED_CATALOGUE.update(names if catalogue else ())
        return function

    return register


def table(prefix, functions):
    ALGORITHMS.update({prefix + name: function for name, function in functions.items()})


def type_name(value):
    if isinstance(value, Collection):
        return "ImageCollection" if value.images else "FeatureCollection"
    return PYTHON_NAMES.get(type(value).__name__, type(value).__name__)


def is_number(value):
    return isinstance(value, int | float)


def coerce(value, kind):
    """The value as the published type, or None if it is not one."""
    match kind.partition("<")[0], value:
        case "Object", _:
            return value
        case ("Image", Image()) | ("Element", Image() | Feature() | Collection()) | ("Algorithm", Function()):
            return value
        case "Image", int() | float() | np.ndarray():
            return Image([constant_band(value)])
        case (("Float" | "Double" | "Number"), int() | float()):
            return value
        case (("Integer" | "Long"), int() | float()):
            return int(value) if float(value).is_integer() and (kind == "Long" or abs(value) <= 2**31) else None
        case "Boolean", int():
            return bool(value)
        case "List", list():
            inner = kind[5:-1] or "Object"
            if inner == "Object" or (inner == "String" and set(map(type, value)) <= {str}):
                return value
            items = [coerce(item, inner) for item in value]
            return None if any(item is None for item in items) else items
        case ("Dictionary", dict()) | ("FeatureCollection", Collection()):
            return value
        case "ImageCollection", Collection():
            return value if all(isinstance(element, Image) for element in value.elements) else None
        case (("Element" | "Feature"), Geometry()):
            return Feature(value, {})
        case "Geometry", Feature() | Image():
            return value.geometry
        case "Geometry", Collection():
            return merged([element.geometry for element in value.elements if element.geometry])
        case "Projection", str():
            parse_crs(value)
            return Projection(value)
        case "Date", int() | float() | str():
            return Date.of(value)
        case "ErrorMargin", int() | float():
            return ErrorMargin(value)
        case "Array", int() | float() | list():
            return ALGORITHMS["Array"](value, None)
    return value if type_name(value) == kind else None


def _argument(name, published, value):
    if value is None:
        if not published.get("optional"):
            raise Invalid(f"Parameter '{published['argumentName']}' is required and may not be null.")
        value = published.get("defaultValue")
        if value is None or isinstance(value, dict):
            return None
    checked = coerce(value, published["type"])
    if checked is None:
        raise ServiceError(
            f"{name}, argument '{published['argumentName']}': Invalid type.\n"
            f"Expected type: {published['type']}.\nActual type: {type_name(value)}."
        )
    return checked


def invoke(name, arguments, catalogue):
    signature = signatures().get(name)
    if signature is None:
        raise ServiceError(f"Unknown algorithm: '{name}'.")
    if name not in ALGORITHMS:
        raise NotModelled(f"the algorithm {name}")
    try:
        if unknown := arguments.keys() - signature.keys():
            raise Invalid(f"Unrecognized argument: '{min(unknown)}'.")
        values = [_argument(name, published, arguments.get(key)) for key, published in signature.items()]
        return ALGORITHMS[name](catalogue, *values) if name in NEED_CATALOGUE else ALGORITHMS[name](*values)
    except Invalid as error:
        raise ServiceError(f"{name}: {error}") from None
