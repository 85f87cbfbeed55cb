"""Labelled field samples, with an account of every row that cannot be used."""

from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely

from features.errors import InputError
from features.notes import Note
from pipeline.inputs.china import UNSHIFTED
from pipeline.inputs.columns import FIELD_NAMES, ID_NAMES, columns_named, find_column, label_column
from pipeline.inputs.coordinates import Unplaced
from pipeline.inputs.crs import Placed
from pipeline.inputs.files import check_row_count
from pipeline.inputs.labels import NO_LABEL, apply_class_settings, class_names, clean_column, label_key
from pipeline.inputs.layers import place_layer, read_placed
from pipeline.inputs.numbers import MISSING_MARKERS
from pipeline.inputs.rejections import TOTALS, ends_with_totals, refuse_if_all_rejected, rejections
from pipeline.inputs.sampleindex import polygons_sampled
from pipeline.inputs.settings import ClassSettings, SampleFileSettings
from pipeline.inputs.tables import numbered

LINE = Note("it is a line, and a sample is a point or a polygon", "是线要素，而样本应为点或面")
NO_PLACE = Note("its coordinates or geometry are missing or cannot be read", "坐标或几何缺失，或无法读取")


@dataclass(frozen=True)
class Samples:
    """The rows of a sample file. `read` equals the lengths of `table` and `rejected` together."""

    table: gpd.GeoDataFrame
    """`row`, `sample_id`, `label`, `field` ("" for none) and `geometry`, in the file's own CRS."""
    rejected: pd.DataFrame
    """As `rejections` gives it."""
    read: int
    notes: list[Note]
    source: str = "the samples"
    """What messages call the file."""
    datum: str | None = UNSHIFTED
    """As in `Placed`."""


def read_samples(
    path: Path | str,
    label: str | None = None,
    file_settings: SampleFileSettings | None = None,
    class_settings: ClassSettings | None = None,
) -> Samples:
    """Read points or polygons with their class in the column `label`, or in the one obvious column."""
    file_settings = file_settings or SampleFileSettings()
    path = Path(path)
    placed = read_placed(path, file_settings)
    if path.suffix.lower() == ".shp" and placed.layer.shape[1] == 1:
        raise InputError(f"{path.name} has no attributes. Copy {path.stem}.dbf along with it.")
    return _labelled(placed, label, file_settings, class_settings or ClassSettings(), path.name)


def samples_from_frame(
    frame: gpd.GeoDataFrame,
    label: str | None = None,
    file_settings: SampleFileSettings | None = None,
    class_settings: ClassSettings | None = None,
    source: str = "the sample table",
) -> Samples:
    """As `read_samples`, for a GeoDataFrame. Its rows are numbered from 1, whatever its index."""
    file_settings = file_settings or SampleFileSettings()
    check_row_count(len(frame), source)
    if getattr(frame, "active_geometry_name", None) is None:
        raise InputError(f"There are no geometries in {source}. Pass a GeoDataFrame with a geometry column.")
    placed = place_layer(Unplaced(frame.reset_index(drop=True)), file_settings.crs, source)
    placed = replace(placed, layer=numbered(placed.layer))
    return _labelled(placed, label, file_settings, class_settings or ClassSettings(), source)


def sample_ids(table: pd.DataFrame, settings: SampleFileSettings, source: str) -> pd.Series:
    """Each row's id as text: from the stated column, else from a usual one that has no repeats, else its number."""
    numbers = pd.Series(table.index.astype(str), table.index, dtype=object)
    if settings.id is not None:
        candidates = [clean_column(table[find_column(table, settings.id, "sample_file.id", source)])]
    else:
        usual = (clean_column(table[name]) for name in columns_named(table, ID_NAMES))
        candidates = [ids for ids in usual if 2 * ids.nunique() > len(ids)]
    return candidates[0].where(candidates[0] != "", numbers) if candidates else numbers


def field_keys(cells: pd.Series) -> pd.Series:
    """Field names in a form that can be compared, with "" where a row names none."""
    texts = clean_column(cells)
    keys = {text: label_key(text) for text in texts.unique()}
    return texts.map({text: "" if key in NO_LABEL or key in MISSING_MARKERS else key for text, key in keys.items()})


def _labelled(
    placed: Placed, label: str | None, settings: SampleFileSettings, classes: ClassSettings, source: str
) -> Samples:
    layer = placed.layer
    attributes = pd.DataFrame(layer.drop(columns="geometry"))
    column = label_column(attributes, label, source)
    labels, notes = apply_class_settings(class_names(attributes[column], source), classes, source)
    if label is None:
        notes.append(Note(f'The classes were taken from the column "{column}".', f"类别取自“{column}”列。"))
    others = attributes.drop(columns=column)
    if settings.field:
        fields = field_keys(attributes[find_column(attributes, settings.field, "sample_file.field", source)])
    elif settings.field is None and (usual := columns_named(others, FIELD_NAMES)):
        fields = field_keys(others[usual[0]])
        if fields[fields != ""].duplicated().any():
            en = f'Samples with the same "{usual[0]}" are treated as one field.'
            notes.append(Note(en, f"“{usual[0]}”相同的样本视为同一地块。"))
    elif settings.field is None and (polygons := polygons_sampled(others, pd.factorize(labels["label"])[0])):
        fields = polygons.keys
        notes.append(polygons.note)
    else:
        fields = ""
    geometries = layer.geometry.to_numpy()
    reasons = labels["reason"].to_numpy(dtype=object, copy=True)
    reasons[shapely.get_dimensions(geometries) == 1] = LINE
    reasons[shapely.is_missing(geometries)] = NO_PLACE
    if ends_with_totals(attributes):
        reasons[-1] = TOTALS
    ids = sample_ids(attributes if settings.id else others, settings, source)
    columns = {"row": layer.index, "sample_id": ids, "label": labels["label"], "field": fields}
    rows = gpd.GeoDataFrame(columns, geometry=layer.geometry).reset_index(drop=True)
    rows.attrs = {}
    rejected = rejections(rows, reasons)
    refuse_if_all_rejected(rejected, len(rows), source)
    return Samples(
        rows[reasons == ""].reset_index(drop=True), rejected, len(rows), [*placed.notes, *notes], source, placed.datum
    )
