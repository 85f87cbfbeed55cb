"""The values that expressions evaluate to, besides Python's own and NumPy's arrays."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import reduce

import numpy as np

from .errors import Invalid, require
from .geometry import Geometry
from .pixeltypes import PixelType, as_dtype, type_of
from .projection import WGS84, Projection

INDEX, TIME = "system:index", "system:time_start"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Node:
    """One step of a lazy pixel computation, which gives (values, mask), each with one row a pixel.

    With no inputs, `run(pixels)`. With inputs, `run(*their results)`. With `move`, the inputs are evaluated on other
    pixels: `move(pixels)` gives those and an index, and then `run(index, *results)`.

    The rest is for the tile cap and the meter. `reads` are the steps that it needs, as inputs or by evaluating them
    itself. It may read a stored `source`, be needed only `within` a geometry, or force a projection on its inputs.
    """

    __slots__ = ("arrays", "classifies", "constant", "forces", "inputs", "move", "reads", "run", "source", "within")

    def __init__(self, run, inputs=(), move=None, arrays=False, *, constant=False, reads=(), source=None, forces=None):
        self.run, self.inputs, self.move = run, inputs, move
        self.arrays = arrays or any(node.arrays for node in inputs)
        self.constant = all(node.constant for node in inputs) if inputs else constant
        self.reads, self.source, self.forces = inputs or reads, source, forces
        self.within, self.classifies = None, False


@dataclass(frozen=True, eq=False)
class Source:
    """Where a stored band comes from."""

    key: object  # The same for all bands of one image.
    grid: object
    footprint: Geometry
    scenes: float  # What reading it counts as, in scenes of the catalogue. An asset is 0.


@dataclass(frozen=True, eq=False, slots=True)
class Band:
    name: str
    type: PixelType
    node: Node
    projection: Projection = WGS84

    def named(self, name):
        return Band(name, self.type, self.node, self.projection)


def derive(name, kind, run, bands, move=None):
    """A band computed from others, with the first projection among them that is not the default."""
    projection = next((band.projection for band in bands if band.projection is not WGS84), WGS84)
    return Band(name, kind, Node(run, [band.node for band in bands], move, kind.dimensions > 0), projection)


def pointwise(name, kind, function, bands):
    """A band of `function(*values)`, masked where any input is."""

    def run(*inputs):
        return as_dtype(function(*(values for values, _ in inputs)), kind.dtype), least(mask for _, mask in inputs)

    return derive(name, kind, run, bands)


def least(masks):
    return reduce(lambda a, b: a if a is b else np.minimum(a, b), masks)


def spread(values, like):
    """Give one value a pixel the axes to broadcast against array pixels."""
    return values.reshape(values.shape + (1,) * (like.ndim - values.ndim))


def constant_band(value, name="constant", kind=None, masked=False):
    kind = kind or type_of(value)
    value = np.asarray(value, kind.dtype)

    def run(pixels):
        return np.broadcast_to(value, (pixels.size, *value.shape)), ~pixels.everywhere if masked else pixels.everywhere

    return Band(name, kind, Node(run, arrays=value.ndim > 0, constant=True))


@dataclass(eq=False, slots=True)
class Feature:
    geometry: Geometry | None
    properties: Mapping


@dataclass(eq=False)
class Image:
    bands: list
    properties: Mapping = field(default_factory=dict)
    footprint: Geometry | None = None  # None is the whole Earth.
    region: Geometry | None = None  # What an export covers, if not the footprint.
    scaled: bool = False  # Whether an export has been told its pixel size.
    origin: object = None  # See tiles.py, which also takes `reach` from the algorithm that sets it.
    reach: Callable | None = None

    def __post_init__(self):
        if len(self.bands) > 1 and len(set(names := self.names)) < len(names):
            raise Invalid(f"Duplicate band name: '{next(name for name in names if names.count(name) > 1)}'.")

    @property
    def names(self):
        return [band.name for band in self.bands]

    @property
    def geometry(self):
        return self.footprint

    @property
    def first(self):
        require(self.bands, "Image has no bands.")
        return self.bands[0]

    def with_bands(self, bands):
        """Other bands under the same metadata and footprint."""
        return Image(list(bands), self.properties, self.footprint)

    def computed(self, bands):
        """Other bands on the same footprint. Computation drops the metadata."""
        return Image(list(bands), {}, self.footprint)

    def reaching(self, reach):
        """This result of a neighbourhood operation, whose inputs' tiles gain `reach(projection)` columns and rows."""
        return replace(self, reach=reach)

    def select(self, selectors):
        chosen, by_name = [], {band.name: band for band in self.bands}
        for selector in selectors:
            if isinstance(selector, str):
                names = [selector] if selector in by_name else matching(selector, by_name)
                if not names:
                    known = f"Available bands: [{', '.join(by_name)}]" if by_name else "The image has no bands."
                    raise Invalid(f"Band pattern '{selector}' did not match any bands. {known}")
                chosen += [by_name[name] for name in names]
            else:
                valid = isinstance(selector, int | float) and 0 <= selector < len(self.bands)
                require(valid, f"Invalid band number ({selector}) specified to select. Input has {len(by_name)} bands.")
                chosen.append(self.bands[int(selector)])
        return list(dict.fromkeys(chosen))


def matching(pattern, names):
    try:
        return [name for name in names if re.fullmatch(pattern, name)]
    except re.error:
        raise Invalid(f"Invalid regular expression: '{pattern}'.") from None


def with_properties(element, changes):
    properties = {**element.properties, **changes}
    return replace(element, properties={key: value for key, value in properties.items() if value is not None})


def own_properties(element):
    return {key: value for key, value in element.properties.items() if not key.startswith("system:")}


@dataclass(eq=False)
class Collection:
    elements: list
    properties: Mapping = field(default_factory=dict)
    images: bool = False


class Row(Mapping):
    """A sampled feature's properties: its own, and one record of a structured array that the whole table shares."""

    __slots__ = ("own", "position", "table")

    def __init__(self, own, table, position):
        self.own, self.table, self.position = own, table, position

    def __getitem__(self, key):
        return self.table[key].item(self.position) if key in self.table.dtype.fields else self.own[key]

    def __iter__(self):
        return iter(self.copy())

    def __len__(self):
        return len(self.copy())

    def copy(self):
        return self.own | dict(zip(self.table.dtype.names, self.table.item(self.position), strict=True))

    def items(self):
        return self.copy().items()


@dataclass(frozen=True, order=True)
class Date:
    millis: int

    @classmethod
    def of(cls, value):
        if isinstance(value, cls):
            return value
        if isinstance(value, int | float):
            return cls(int(value))
        if isinstance(value, str) and (parts := re.fullmatch(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)([T ].+)?)?)?", value)):
            year, month, day, time = parts.groups()
            text = f"{year}-{month or 1:0>2}-{day or 1:0>2}{time or ''}"
            try:
                value = datetime.fromisoformat(text)
            except ValueError:
                raise Invalid(f"Bad date/time '{value}'.") from None
        require(isinstance(value, datetime), f"Bad date/time '{value}'.")
        return cls((value.replace(tzinfo=value.tzinfo or UTC) - EPOCH) // timedelta(milliseconds=1))

    @property
    def moment(self):
        return EPOCH + timedelta(milliseconds=self.millis)


@dataclass(frozen=True)
class DateRange:
    start: Date
    end: Date


@dataclass(frozen=True)
class Filter:
    test: Callable


@dataclass(frozen=True)
class Function:
    names: list
    call: Callable  # Takes one value for each name.


@dataclass(frozen=True)
class ErrorMargin:
    value: float
