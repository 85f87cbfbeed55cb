"""Pixel types. Integers carry their range and are held as int64."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

INTEGERS = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "int64")


@dataclass(frozen=True)
class PixelType:
    precision: str
    low: int | None = None
    high: int | None = None
    dimensions: int = 0

    @property
    def integer(self):
        return self.precision == "int"

    @property
    def dtype(self):
        return {"int": np.int64, "float": np.float32, "double": np.float64}[self.precision]

    @cached_property
    def storage(self):
        """The smallest NumPy type that holds it, which is what a download has."""
        if not self.integer:
            return np.dtype(self.dtype)
        return next(np.dtype(n) for n in INTEGERS if np.iinfo(n).min <= self.low and self.high <= np.iinfo(n).max)

    def rank(self, dimensions):
        return self if dimensions == self.dimensions else replace(self, dimensions=dimensions)

    def cast(self, values):
        """Casts to integers truncate and clamp."""
        if not self.integer:
            return as_dtype(values, self.dtype)
        if values.dtype.kind == "f":
            values = np.clip(np.nan_to_num(values.astype(float)), -(2.0**63), 2.0**63 - 1024)
        return np.clip(values.astype(np.int64), self.low, self.high)


def integers(low, high):
    return PixelType("int", max(int(low), -(2**63)), min(int(high), 2**63 - 1))


FLOAT, DOUBLE, BOOLEAN = PixelType("float"), PixelType("double"), integers(0, 1)
NAMED = {name: integers(np.iinfo(name).min, np.iinfo(name).max) for name in INTEGERS}
NAMED |= {"float32": FLOAT, "float64": DOUBLE, "bool": BOOLEAN}
INT32, INT64 = NAMED["int32"], NAMED["int64"]
CASTS = {name: NAMED[name] for name in INTEGERS}
CASTS |= {"byte": NAMED["uint8"], "short": NAMED["int16"], "int": INT32, "long": INT64}
CASTS |= {"float": FLOAT, "double": DOUBLE}


def union(*types):
    dimensions = max(each.dimensions for each in types)
    if all(each.integer for each in types):
        return integers(min(each.low for each in types), max(each.high for each in types)).rank(dimensions)
    wide = any(t.precision == "double" or (t.integer and max(-t.low, t.high) > 2**32) for t in types)
    return (DOUBLE if wide else FLOAT).rank(dimensions)


def type_of(value):
    """The narrowest type of a constant. JSON does not tell 2.0 from 2, so both are integers."""
    value = np.asarray(value)
    if value.size and np.all(np.abs(value.astype(float)) < 2.0**63) and np.all(value == np.round(value)):
        return integers(value.min(), value.max()).rank(value.ndim)
    return (FLOAT if not value.ndim and float(np.float32(value)) == float(value) else DOUBLE).rank(value.ndim)


def as_dtype(values, dtype):
    """Like astype, but a constant that is broadcast over the pixels stays broadcast."""
    if values.dtype == dtype:
        return values
    if values.ndim and values.size and not values.strides[0]:
        return np.broadcast_to(values[:1].astype(dtype), values.shape)
    return values.astype(dtype)
