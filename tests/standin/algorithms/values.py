"""Lists, dictionaries, strings and dates."""

import calendar
import re
from datetime import datetime, timedelta
from functools import reduce

import numpy as np

from ..errors import Invalid, NotModelled, require
from ..model import Date, DateRange, Feature, Image, constant_band, matching
from ..registry import algorithm, table, type_name

MILLISECONDS = {"second": 1000, "minute": 60_000, "hour": 3_600_000, "day": 86_400_000, "week": 604_800_000}
JODA = {"yyyy": "%Y", "YYYY": "%Y", "MM": "%m", "dd": "%d", "DDD": "%j", "HH": "%H", "mm": "%M", "ss": "%S"}
DATE_FIELDS = {name: lambda t, name=name: getattr(t, name) for name in ("year", "month", "day", "hour", "minute")}
DATE_FIELDS |= {"day_of_month": lambda t: t.day, "day_of_year": lambda t: t.timetuple().tm_yday}


def _utc(zone):
    if zone not in (None, "UTC", "GMT"):
        raise NotModelled("time zones")


def _pattern(joda):
    def translate(found):
        if found[1] is None and found[0] not in JODA:
            raise NotModelled(f"the date pattern '{found[0]}'")
        return found[1] or JODA[found[0]]

    return re.sub(r"'([^']+)'|([A-Za-z])\2*", translate, joda or "yyyy-MM-dd'T'HH:mm:ss")


@algorithm("Date.advance")
def advance(date, delta, unit, zone):
    _utc(zone)
    unit = unit.removesuffix("s")
    if unit in MILLISECONDS:
        return Date.of(date.moment + timedelta(milliseconds=delta * MILLISECONDS[unit]))
    require(unit in ("month", "year"), f"Invalid unit: '{unit}'.")
    moment = date.moment
    year, month = divmod(moment.year * 12 + moment.month - 1 + int(delta * (12 if unit == "year" else 1)), 12)
    return Date.of(moment.replace(year, month + 1, min(moment.day, calendar.monthrange(year, month + 1)[1])))


@algorithm("DateRange")
def date_range(start, end, zone):
    _utc(zone)
    return DateRange(Date.of(start), Date(Date.of(start).millis + 1) if end is None else Date.of(end))


@algorithm("List.get", "List.getNumber", "List.getString", "List.getArray", "List.getGeometry")
def list_get(items, index):
    require(-len(items) <= index < len(items), f"List index must be between {-len(items)} and {len(items) - 1}.")
    return items[index]


@algorithm("List.set")
def list_set(items, index, item):
    list_get(items, index)
    return [item if i == index % len(items) else each for i, each in enumerate(items)]


def _first_replaced(items, old, new):
    if old not in items:
        return items
    return items[: items.index(old)] + new + items[items.index(old) + 1 :]


@algorithm("List.sequence")
def sequence(start, end, step, count):
    require(end is not None or count is not None, "Either 'end' or 'count' is required.")
    if end is not None and count is not None:
        return np.linspace(start, end, count).tolist()
    return [start + i * step for i in range(int((end - start) / step + 1e-9 + 1) if count is None else count)]


@algorithm("List.flatten")
def flatten(items):
    return [leaf for item in items for leaf in (flatten(item) if isinstance(item, list) else [item])]


@algorithm("List.map")
def list_map(items, function, drop_nulls):
    return [result for result in map(function.call, items) if result is not None or not drop_nulls]


@algorithm("List.reduce")
def list_reduce(items, reducer):
    results = reducer.apply([np.array(items)], [np.ones(len(items), bool)])
    return results if len(results) > 1 else next(iter(results.values()))


@algorithm("List.sort")
def list_sort(items, keys):
    return [items[i] for i in sorted(range(len(items)), key=(keys or items).__getitem__)]


@algorithm("Dictionary")
def dictionary(value):
    if isinstance(value, list):
        return from_lists(value[::2], value[1::2])
    require(value is None or isinstance(value, dict), f"Cannot make a dictionary from {type_name(value)}.")
    return value or {}


@algorithm("Dictionary.fromLists")
def from_lists(keys, values):
    require(len(keys) == len(values), "The keys and values must have the same length.")
    return dict(zip(keys, values, strict=True))


@algorithm("Dictionary.get", "Dictionary.getNumber", "Dictionary.getString", "Dictionary.getArray")
def dictionary_get(entries, key, default=None):
    require(key in entries or default is not None, f"Dictionary does not contain key: '{key}'.")
    return entries.get(key, default)


@algorithm("Dictionary.values")
def dictionary_values(entries, keys):
    return [dictionary_get(entries, key) for key in keys or sorted(entries)]


@algorithm("Dictionary.select")
def dictionary_select(entries, selectors, ignore_missing):
    found = [matching(selector, entries) for selector in selectors]
    require(ignore_missing or all(found), f"Dictionary does not contain all of {selectors}.")
    return {key: entries[key] for keys in found for key in keys}


@algorithm("String")
def string(value):
    require(isinstance(value, str | int | float), f"Invalid argument specified for ee.String(): {type_name(value)}.")
    return str(value)


@algorithm("Number.parse")
def parse_number(text, radix):
    try:
        return int(text, radix) if radix != 10 or text.lstrip("-").isdigit() else float(text)
    except ValueError:
        raise Invalid(f"Cannot parse '{text}' as a number.") from None


table(
    "List.",
    {
        "add": lambda items, item: [*items, item],
        "cat": lambda items, more: items + more,
        "contains": lambda items, item: item in items,
        "distinct": lambda items: list({repr(item): item for item in items}.values()),
        "filter": lambda items, rule: [
            item for item in items if rule.test(item if hasattr(item, "properties") else Feature(None, {"item": item}))
        ],
        "indexOf": lambda items, item: items.index(item) if item in items else -1,
        "iterate": lambda items, function, first: reduce(lambda state, item: function.call(item, state), items, first),
        "join": lambda items, separator: separator.join(map(string, items)),
        "length": len,
        "size": len,
        "remove": lambda items, item: _first_replaced(items, item, []),
        "replace": lambda items, old, new: _first_replaced(items, old, [new]),
        "removeAll": lambda items, others: [item for item in items if item not in others],
        "repeat": lambda item, count: [item] * count,
        "reverse": lambda items: items[::-1],
        "slice": lambda items, start, end, step: items[start:end:step],
        "zip": lambda items, others: [list(pair) for pair in zip(items, others, strict=False)],
    },
)
table(
    "Dictionary.",
    {
        "combine": lambda first, second, overwrite: first | second if overwrite else second | first,
        "contains": lambda entries, key: key in entries,
        "keys": sorted,
        "map": lambda entries, function: {key: function.call(key, value) for key, value in entries.items()},
        "set": lambda entries, key, value: entries | {key: value},
        "size": len,
        "toImage": lambda entries, keys: Image([constant_band(entries[key], key) for key in keys or sorted(entries)]),
    },
)
table(
    "String.",
    {
        "cat": lambda first, second: first + second,
        "compareTo": lambda first, second: (first > second) - (first < second),
        "equals": lambda first, second: first == second,
        "length": len,
        "replace": lambda text, old, new, flags: re.sub(old, new, text, count=0 if "g" in flags else 1),
        "slice": lambda text, start, end: text[start:end],
        "split": lambda text, separator, _: re.split(separator, text),
    },
)
table(
    "Date.",
    {
        "millis": lambda date: date.millis,
        "format": lambda date, joda, zone: _utc(zone) or date.moment.strftime(_pattern(joda)),
        "parse": lambda joda, text, zone: _utc(zone) or Date.of(datetime.strptime(text, _pattern(joda))),
        "fromYMD": lambda year, month, day, zone: _utc(zone) or Date.of(f"{year}-{month}-{day}"),
        "get": lambda date, unit, zone: _utc(zone) or DATE_FIELDS[unit](date.moment),
        "difference": lambda date, start, unit: (date.millis - start.millis) / MILLISECONDS[unit.removesuffix("s")],
    },
)
table(
    "",
    {
        "Date": lambda value, zone: _utc(zone) or Date.of(value),
        "DateRange.start": lambda span: span.start,
        "DateRange.end": lambda span: span.end,
        "IsEqual": lambda left, right: left == right,
        "ObjectType": type_name,
        "Number.format": lambda number, pattern: pattern % number,
        "Number.clamp": lambda number, low, high: min(max(number, low), high),
    },
)
