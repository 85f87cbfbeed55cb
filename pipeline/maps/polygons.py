"""Read a user's layer of zones or parcels."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely

from features.errors import InputError
from pipeline.inputs.columns import columns_named, find_column, name_key
from pipeline.inputs.labels import clean_column, label_key
from pipeline.inputs.layers import read_layer
from pipeline.inputs.settings import SampleFileSettings

NAME_COLUMNS = (
    *("zone", "zonename", "township", "town", "乡镇", "乡镇名称", "name", "名称"),
    *("shapename", "xzqmc", "行政区名称", "village", "村名", "nom"),
)


@contextmanager
def blaming(kind: str) -> Iterator[None]:
    """Make the readers' messages name the settings of this kind of file, and not the sample file's."""
    try:
        yield
    except InputError as error:
        message = str(error).replace("sample_file.", f"areas.{kind}_file.").replace("--label", "areas.label")
        raise InputError(message) from None


def read_polygons(path: Path, kind: str, settings: SampleFileSettings | None) -> gpd.GeoDataFrame:
    """A layer of polygons, in which a row may have no geometry. `kind` is "zones" or "parcels"."""
    with blaming(kind):
        layer = read_layer(path, settings or SampleFileSettings())
    strays = layer.index[pd.Series(shapely.get_dimensions(layer.geometry.to_numpy())).isin([0, 1])]
    if len(strays):
        raise InputError(f"Row {strays[0]} of {path} is a point or a line. Give {kind} as polygons.")
    return layer


def names_of(layer: gpd.GeoDataFrame, column: str | None, path: Path) -> list[str]:
    """Each row's zone name. Spellings that differ in case or spacing are one name, and a blank is the row's number."""
    table = pd.DataFrame(layer.drop(columns="geometry"))
    if column is not None:
        candidates = [find_column(table, column, "areas.zone_name", str(path))]
    else:
        texts = [name for name in table if pd.api.types.is_string_dtype(table[name].dropna())]
        candidates = columns_named(table, NAME_COLUMNS) + [name for name in table if "name" in name_key(name)]
        # Of a county's name and its townships' names, the townships' tell more rows apart.
        candidates = sorted(candidates or texts or table, key=lambda name: -table[name].astype(str).nunique())
    names = clean_column(table[candidates[0]]) if candidates else pd.Series("", table.index)
    spellings: dict[str, str] = {}
    return [spellings.setdefault(label_key(name), name) or f"row {row}" for row, name in names.items()]
