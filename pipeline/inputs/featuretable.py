"""Read a table of features and classes, for `cropmap select` and `cropmap compare`."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from features.errors import InputError
from features.limits import MAX_FEATURES, refuse_past
from features.notes import Note
from pipeline.inputs.columns import (
    FIELD_NAMES,
    PLAIN_NAME,
    REPEAT_MARK,
    columns_named,
    find_column,
    label_column,
    listed,
    refuse_repeated,
)
from pipeline.inputs.featurecolumns import (
    AN_ID,
    COORDINATE,
    SERIES,
    agreement,
    is_spectral,
    reason_in_name,
    reason_in_values,
)
from pipeline.inputs.groups import join_rows, named_links
from pipeline.inputs.labels import apply_class_settings, class_names, clean_text, label_key
from pipeline.inputs.layers import ARCHIVE_SUFFIXES, VECTOR_SUFFIXES, read_layer
from pipeline.inputs.numbers import to_numbers
from pipeline.inputs.rejections import TOTALS, ends_with_totals, refuse_if_all_rejected, rejections
from pipeline.inputs.sampleindex import polygons_sampled
from pipeline.inputs.samples import field_keys, sample_ids
from pipeline.inputs.settings import ClassSettings, SampleFileSettings
from pipeline.inputs.tables import read_table

NO_DATA_VALUES = (-9999, -32768, 65535)
# Forests work in float32, and GDAL's no-data value for it is about this size.
LARGEST_VALUE = 1e38
# These mark a samples.csv of ours, whose features may have any name.
OWN_COLUMNS = {"sample_id", "class", "group", "x", "y"}
# These may number fields, or may not. Earth Engine copies a polygon's outline and its randomColumn to its pixels.
DOUBTFUL_FIELD_NAMES = ("group", "groupid", "field", "parcel", "plot", "polygon", "id", "fid", "地块", "geo", "random")
REPEATED, NOT_SPECTRAL = Note("a repeated column", "重复的列"), Note("not a band or an index", "不是波段或指数")
UNMATCHED = Note("not matched by --features", "与 --features 不匹配")


@dataclass(frozen=True)
class FeatureTable:
    """The usable rows of a table. `values`, `labels` and `groups` are indexed by the user's row number."""

    values: pd.DataFrame
    """One float column for each feature, with NaN for gaps."""
    labels: pd.Series
    groups: pd.Series
    """Integers from 0. Rows of one field, and identical rows, share one."""
    ignored: dict[str, Note]
    """Each column that is not a feature, with the reason."""
    rejected: pd.DataFrame
    """As `rejections` gives it."""
    read: int
    notes: list[Note]


def read_feature_table(
    path: Path | str,
    label: str | None = None,
    features: str | None = None,
    file_settings: SampleFileSettings | None = None,
    class_settings: ClassSettings | None = None,
    like: FeatureTable | None = None,
) -> FeatureTable:
    """Read a table, taking as features the columns in whose name the regex `features` is found, else the likely ones.

    With `like`, the training table, a test table gets that one's columns and spelling of classes.
    """
    path, settings = Path(path), file_settings or SampleFileSettings()
    source, table = path.name, _cells(path, settings)
    column = label_column(table, label, source)
    names = class_names(table[column], source, known=like.labels.unique() if like else ())
    labels, notes = apply_class_settings(names, class_settings or ClassSettings(), source)
    reasons = labels["reason"].copy()
    if ends_with_totals(table):
        reasons.iloc[-1] = TOTALS
    usable = table[reasons == ""]
    classes = pd.factorize(names[usable.index])[0]
    rows = pd.DataFrame(
        {"row": table.index, "sample_id": sample_ids(table, settings, source), "label": labels["label"]}
    )
    refuse_if_all_rejected(rejections(rows, reasons.to_numpy()), len(table), source)

    fields = _field_columns(usable, column, classes, settings, source)
    roles = dict.fromkeys(fields, AN_ID) | {column: Note("the label", "类别列")}
    for setting, role in (("id", AN_ID), ("x", COORDINATE), ("y", COORDINATE)):
        if name := getattr(settings, setting):
            roles.setdefault(find_column(table, name, f"sample_file.{setting}", source), role)
    if like:
        values, ignored = _same_features(usable, like, source), dict(like.ignored)
    else:
        values, ignored = _choose_features(usable, roles, classes, features, source)
    reasons[values.index[values.isna().all(axis="columns")]] = Note("it has no feature values", "没有特征值")
    rejected = rejections(rows, reasons.to_numpy())
    refuse_if_all_rejected(rejected, len(table), source)

    values = values[reasons[values.index] == ""]
    keys = {name: field_keys(table.loc[values.index, name]) for name in fields}
    notes += [
        Note(f'Rows with the same "{name}" are treated as one field.', f"“{name}”相同的行视为同一地块。")
        for name, key in keys.items()
        if key[key != ""].duplicated().any()
    ]
    if settings.field is None and (polygons := polygons_sampled(usable, classes)):
        keys["system:index"] = polygons.keys[values.index]
        notes.append(polygons.note)
    groups = _groups(values, list(keys.values()))
    return FeatureTable(values, labels["label"][values.index], groups, ignored, rejected, len(table), notes)


def _cells(path: Path, settings: SampleFileSettings) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in VECTOR_SUFFIXES + ARCHIVE_SUFFIXES and "parquet" not in suffix:
        layer = read_layer(path, settings)
        table = pd.DataFrame(layer.drop(columns="geometry"))
        table.attrs = layer.attrs
        return table
    return read_table(path, settings)


def _field_columns(
    table: pd.DataFrame, label: str, classes: np.ndarray, settings: SampleFileSettings, source: str
) -> list[str]:
    if settings.field is not None:
        return [find_column(table, settings.field, "sample_file.field", source)] if settings.field else []

    def numbers_fields(name: str) -> bool:
        keys = field_keys(table[name]).to_numpy()
        has_digits = any(map(str.isdigit, "".join(keys[:100])))
        return has_digits and len(set(keys)) > len(set(classes)) and agreement(keys, classes) >= 0.8

    certain = (*FIELD_NAMES, "sampleid", *(["group"] if set(table.columns) >= OWN_COLUMNS else []))
    found = columns_named(table, certain) + list(filter(numbers_fields, columns_named(table, DOUBTFUL_FIELD_NAMES)))
    return [name for name in dict.fromkeys(found) if name != label]


def _numbers(cells: pd.Series, source: str) -> tuple[pd.Series, pd.Series]:
    values, strays = to_numbers(cells, source)
    numbers = values.to_numpy()
    is_gap = np.isin(numbers, NO_DATA_VALUES) | (np.abs(numbers) > LARGEST_VALUE)
    return pd.Series(np.where(is_gap, np.nan, numbers), values.index), strays


def _refuse_strays(cells: pd.Series, strays: pd.Series, source: str) -> None:
    if strays.any():
        row = strays.idxmax()
        raise InputError(
            f'Row {row} of {source} has "{clean_text(cells[row])[:40]}" in the column "{cells.name}", which is not a '
            "number. Correct it, leave the cell empty, or leave the column out with --features."
        )


def _choose_features(
    table: pd.DataFrame, roles: dict[str, Note], classes: np.ndarray, pattern: str | None, source: str
) -> tuple[pd.DataFrame, dict[str, Note]]:
    ignored = _ruled_out_by_name(table, roles, pattern)
    chosen = {}
    for name in [name for name in table.columns if name not in ignored]:
        cells = table[name]
        values, strays = _numbers(cells, source)
        meant_as_numbers = is_spectral(name) and re.search(r"\d", "".join(map(str, cells[strays].head(20))))
        if meant_as_numbers:
            _refuse_strays(cells, strays, source)
        if strays.sum() > values.count():
            ignored[name] = Note("not numbers", "不是数值")
        elif values.isna().all():
            ignored[name] = Note("empty", "空列")
        elif pattern is None and values.min() == values.max():
            ignored[name] = Note("constant", "取值不变")
        elif pattern is None and not is_spectral(name) and (reason := reason_in_values(values.to_numpy(), classes)):
            ignored[name] = reason
        else:
            refuse_repeated(table, name, source)
            _refuse_strays(cells, strays, source)
            chosen[name] = values
    if not chosen:
        remedy = "Name them with --features" if pattern is None else f'Change --features "{pattern}"'
        described = listed(f"{name} ({ignored[name]})" for name in table.columns)
        raise InputError(f"No column of {source} can be taken as a feature. {remedy}. Its columns are: {described}.")
    refuse_past(MAX_FEATURES, len(chosen), f"features in {source}", "Choose fewer with --features.")
    return pd.DataFrame(chosen), {name: ignored[name] for name in table.columns if name in ignored}


def _ruled_out_by_name(table: pd.DataFrame, roles: dict[str, Note], pattern: str | None) -> dict[str, Note]:
    repeats = {name: REPEATED for name in table.columns if name.rpartition(REPEAT_MARK)[0] in table}
    if pattern is not None:
        try:
            wanted = re.compile(pattern)
        except re.error as error:
            raise InputError(f'--features "{pattern}" is not a regular expression ({error}). Try "^B\\d".') from None
        return {name: UNMATCHED for name in table if not wanted.search(name)} | repeats | roles
    is_own = set(table.columns) >= OWN_COLUMNS
    doubted = [name for name in table.columns if not (is_own and SERIES.fullmatch(name))]
    ignored = {name: reason for name in doubted if (reason := reason_in_name(name))} | repeats | roles
    if table.columns[0] == PLAIN_NAME.format(1) and PLAIN_NAME.format(2) not in table:
        ignored.setdefault(table.columns[0], AN_ID)
    has_series = any(SERIES.fullmatch(name) for name in table.columns if name not in ignored)
    if has_series and not is_own:
        return {name: NOT_SPECTRAL for name in table.columns if not is_spectral(name)} | ignored
    return ignored


def _same_features(table: pd.DataFrame, training: FeatureTable, source: str) -> pd.DataFrame:
    by_key = {label_key(name): name for name in table.columns}
    own = {name: name if name in table else by_key.get(label_key(name)) for name in training.values.columns}
    if absent := [name for name in own if own[name] is None]:
        raise InputError(
            f"{source} lacks columns that the training table has: {listed(absent)}. Add them, or leave them out of "
            "both with --features."
        )
    values = {}
    for name, column in own.items():
        values[name], strays = _numbers(table[column], source)
        _refuse_strays(table[column], strays, source)
    return pd.DataFrame(values)


def _groups(values: pd.DataFrame, keys: list[pd.Series]) -> pd.Series:
    """Each row's group. They are numbered by content, so that the order of the rows does not matter."""
    content = pd.util.hash_pandas_object(values + 0.0, index=False).to_numpy()
    joined = join_rows(len(values), [(np.arange(len(values)), content), *map(named_links, keys)])
    smallest = pd.Series(content).groupby(joined).transform("min")
    return pd.Series(pd.factorize(smallest, sort=True)[0], values.index, name="group")
