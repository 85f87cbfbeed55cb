"""Read a labelled reference sample, and match its rows to a design and its labels to a legend."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from features.errors import InputError
from features.limits import MAX_CLASSES, refuse_past
from features.notes import Note
from pipeline.areas.design import DESIGN_FILE, Design, read_design
from pipeline.areas.notes import naming
from pipeline.areas.settings import AreaSettings
from pipeline.inputs import columns
from pipeline.inputs.columns import columns_named, find_column, label_column, listed
from pipeline.inputs.coordinates import has_places
from pipeline.inputs.geometry import reproject
from pipeline.inputs.labels import NO_LABEL, NUMBER, class_names, clean_column, label_key
from pipeline.inputs.layers import TABLE_SUFFIXES, read_layer
from pipeline.inputs.numbers import to_numbers
from pipeline.inputs.rejections import ends_with_totals
from pipeline.inputs.settings import ClassSettings, SampleFileSettings
from pipeline.inputs.tables import read_table
from pipeline.maps.geodesy import LONLAT
from pipeline.maps.opening import run_summary
from pipeline.maps.polygons import blaming

# What surveyors write where they could not tell. None of these is a kind of land.
UNDECIDED = {
    *NO_LABEL,
    *("?", "??", "-", "--", "—", "/", "na", "n/a", "unknown", "unsure", "unclear", "inaccessible", "no access"),
    *("not visited", "skipped", "cloud", "未知", "不详", "不确定", "无法判断", "无法到达", "未调查"),
}
OTHER_NAMES = ("other", "others", "其他", "其它")
AREA_COLUMNS = {"area_ha": 1.0, "area_mu": 1 / 15}


@dataclass(frozen=True)
class Reference:
    """A reference file and the design that goes with it, if any.

    `rows` is indexed by the file's row numbers. It has `id`, `label` ("" for none), `stratum`, `area_ha` and
    `geometry` (in longitude and latitude, or None). `classes` is how the training labels were renamed and merged.
    """

    rows: pd.DataFrame
    design: Design | None
    settings: AreaSettings
    source: str
    classes: ClassSettings


def read_reference(path: Path, settings: AreaSettings, classes: ClassSettings | None = None) -> Reference:
    """Read the file and its design. This needs no map, so a run can fail on it before the slow work."""
    beside = path.with_name(DESIGN_FILE) if path.name else path
    design_path = settings.design or (beside if beside.is_file() and not settings.sampling else None)
    design = read_design(design_path) if design_path else None
    file_settings = settings.reference_file or SampleFileSettings()
    with blaming("reference"):
        table, geometries = _read(path, file_settings, design is not None)
        rows = pd.DataFrame({"label": _labels(table, settings, path.name), "geometry": geometries})
        if ends_with_totals(table):
            rows.loc[rows.index[-1], "label"] = ""
        rows["id"] = _ids(table, design, file_settings, path.name)
        stratum = settings.stratum and find_column(table, settings.stratum, "areas.stratum", path.name)
        rows["stratum"] = clean_column(table[stratum]) if stratum else ""
        rows["area_ha"] = _surveyed_hectares(table, path.name) if design and design.squares else np.nan
    return Reference(rows, design, settings, path.name, classes or ClassSettings())


def trained_classes(map_path: Path) -> ClassSettings:
    """How the run behind a map renamed and merged its classes."""
    return ClassSettings(**run_summary(map_path).get("settings", {}).get("classes", {}))


def resolve_labels(
    reference: Reference, labels: pd.Series, classes: Sequence[str], by_value: dict[int, str]
) -> tuple[pd.Series, list[Note]]:
    """The class that each label means, or "" for none. `by_value` names the codes that may be typed instead.

    A label that the map lacks goes to the map's "other" class if it has one, and is else a class of its own.
    """
    settings, source, trained = reference.settings, reference.source, reference.classes
    known = {str(value): name for value, name in by_value.items()} | {label_key(name): name for name in classes}
    for aliases in ([label_key(name) for name in entry.split("|")] for entry in trained.keep):
        if mapped_as := next((known[alias] for alias in aliases if alias in known), None):
            known = dict.fromkeys(aliases, mapped_as) | known
    known = dict.fromkeys(UNDECIDED, "") | known
    exact = {name: name for name in classes}
    stated = {
        label_key(old): known.get(label_key(new), new) for old, new in (trained.rename | settings.relabel).items()
    }
    others = [settings.other, trained.other, *OTHER_NAMES]
    other = next(filter(None, (known.get(label_key(name)) for name in others)), None)
    # A run adds "other" by itself, so that name says nothing of how the reference spells the rest.
    named = [name for name in classes if name != other] or classes
    meaning, strangers = {}, []
    for row, label in labels.drop_duplicates().items():
        key = label_key(label)
        meaning[label] = stated.get(key, exact.get(label, known.get(key, label)))
        if key not in stated and key not in known:
            _refuse_slip(label, f"Row {row} of {source}", named)
        if meaning[label] and meaning[label] not in exact:
            strangers.append(meaning[label])
            meaning[label] = other or meaning[label]
    strangers = list(dict.fromkeys(strangers))
    refuse_past(MAX_CLASSES, len(strangers), f"labels in {source} that the map lacks", "Check areas.label.")
    if strangers and not any(stated.get(label_key(label), known.get(label_key(label))) in named for label in meaning):
        raise InputError(
            f"No label in {source} ({listed(strangers, 8)}) is a class of the map ({listed(named)}). "
            "Say which is which with areas.relabel, or name the map's values with areas.class_names."
        )
    merged = naming(strangers, f'These reference labels count as "{other}"', f"以下参考类别计入“{other}”")
    own = naming(strangers, "The reference sample found classes that the map lacks", "参考样本中有地图未包含的类别")
    return labels.map(meaning), merged if other else own


def _refuse_slip(label: str, where: str, classes: Sequence[str]) -> None:
    """Raise for a label that nearly names a class, since a mistyped one would take that class's land."""
    key = label_key(label)
    remedy = f'Correct it, or say what it means with areas.relabel = {{ "{label}" = "CLASS" }}.'
    names = {label_key(name): name for name in classes}
    if NUMBER.fullmatch(key):
        if not all(map(NUMBER.fullmatch, names)):
            raise InputError(f'{where} has the label "{label}", which is not a code of the map. {remedy}')
        return
    for close in difflib.get_close_matches(key, names, cutoff=0.8) + [n for n in names if sorted(n) == sorted(key)]:
        if re.sub(r"\d", "", close) != re.sub(r"\d", "", key):
            raise InputError(f'{where} has the label "{label}", which resembles the class "{names[close]}". {remedy}')


def _read(path: Path, settings: SampleFileSettings, has_design: bool) -> tuple[pd.DataFrame, np.ndarray | None]:
    if has_design and path.suffix.lower() in TABLE_SUFFIXES and not (settings.x or settings.geometry):
        table = read_table(path, settings)
        if not has_places(table):
            return table, None
    layer = read_layer(path, settings)
    table = pd.DataFrame(layer.drop(columns="geometry"))
    table.attrs = layer.attrs
    return table, reproject(layer.geometry.to_numpy(), layer.crs, LONLAT)


def _labels(table: pd.DataFrame, settings: AreaSettings, source: str) -> pd.Series:
    own = settings.label is None and "label" in table and (clean_column(table["label"]) != "").any()
    # Google Earth lets people edit a placemark's description, and not its data.
    typed_in_earth = source.lower().endswith(("kml", "kmz")) and settings.label is None and not own
    if own:
        column = "label"
    elif typed_in_earth and table["description"].notna().any():
        column = "description"
    else:
        column = label_column(table, settings.label, source)
    if (clean_column(table[column]) == "").all():
        raise InputError(f'The column "{column}" of {source} is empty. Fill in what each place really is, and save it.')
    return class_names(table[column], source)


def _ids(table: pd.DataFrame, design: Design | None, settings: SampleFileSettings, source: str) -> pd.Series:
    """Ids as the design spells them, from whichever usual column holds the most of the design's."""
    planned = {label_key(unit.id): unit.id for unit in design.units} if design else {}
    stated = settings.id and [find_column(table, settings.id, "sample_file.id", source)]
    candidates = [
        clean_column(table[name]).map(lambda text: planned.get(label_key(text), text))
        for name in stated or columns_named(table, (*columns.ID_NAMES, "name"))
    ]
    return max(candidates, key=lambda ids: ids.isin(planned.values()).sum(), default=pd.Series("", table.index))


def _surveyed_hectares(table: pd.DataFrame, source: str) -> pd.Series:
    hectares = pd.Series(np.nan, table.index)
    for name in table:
        if factor := AREA_COLUMNS.get(label_key(name)):
            values, strays = to_numbers(table[name], source)
            if (wrong := table.index[strays | (values < 0) | np.isinf(values)]).size:
                raise InputError(
                    f'Row {wrong[0]} of {source} has "{table[name][wrong[0]]}" for {name}. Give a number from 0 up.'
                )
            hectares = hectares.fillna(values * factor)
    return hectares


def places(rows: pd.DataFrame) -> np.ndarray:
    """Longitude and latitude of each row, shaped (2, rows). NaN where a row has no single place."""
    geometries = rows["geometry"].to_numpy()
    centres = np.where(shapely.get_num_coordinates(geometries) == 1, geometries, np.array(None))
    return shapely.bounds(centres)[:, :2].T
