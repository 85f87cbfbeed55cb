"""Tell from Earth Engine's `system:index` which polygon each sampled pixel is from.

sampleRegions adds "_N" to the polygon's id for its Nth pixel. Each merge of collections puts "1_" or "2_" before an
id, and flattening puts an image's id there. So "1_2_7_0" may be a polygon's pixel, but "1_2_7" a point of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from features.notes import Note
from pipeline.inputs.columns import columns_named, name_key
from pipeline.inputs.featurecolumns import agreement
from pipeline.inputs.labels import clean_column

# A shapefile cuts the name short, and GeoJSON has it as the feature's id.
INDEX_NAMES = ("systemindex", "systemind", "systemin", "id")
INDEX = r"(?:.*_)?[0-9a-f]+_[0-9a-f]+"
MERGES_ONLY = r"[12](?:_[12])*"


@dataclass(frozen=True, eq=False)
class SampledPolygons:
    """The polygon of each row as `keys`, which are "" where it is not known, and a note on that."""

    keys: pd.Series
    note: Note


def polygons_sampled(table: pd.DataFrame, classes: np.ndarray) -> SampledPolygons | None:
    """Group rows by the coarsest part of their ids under which they share a class. None if no part does."""
    for column in columns_named(table, INDEX_NAMES):
        ids = clean_column(table[column])
        # Rows may have been added by hand.
        if (formed := ids.str.fullmatch(INDEX).to_numpy(bool)).mean() < 0.5:
            continue
        fitting = [keys for keys in _parts_of(ids[formed]) if _names_features(keys, classes[formed])]
        if finer := [keys for keys in fitting if keys.nunique() > len(set(classes[formed]))]:
            keys = min(finer, key=pd.Series.nunique)
            en = f'By "{column}" the rows are from {keys.nunique():,} polygons or points. Each is treated as one field.'
            zh = f"根据“{column}”，各行来自 {keys.nunique():,} 个多边形或点，每个视为一个地块。"
            return SampledPolygons(keys.reindex(ids.index, fill_value=""), Note(en, zh))
        if fitting and name_key(column) != "id":
            en = f'By "{column}" each class is one feature, so it does not tell fields apart. If pixels of one field '
            en += "are split, that flatters the accuracy. Sample a collection with a feature for each field."
            zh = f"根据“{column}”，每个类别只有一个要素，无法区分地块；同一地块的像元被拆分时精度会偏高。"
            return SampledPolygons(ids.str.slice(0, 0), Note(en, f"{zh}请用每个地块一个要素的集合采样。"))
    return None


def _parts_of(ids: pd.Series) -> Iterator[pd.Series]:
    """The ids without any number of their first words, each with and without their last."""
    split = [text.split("_") for text in ids]
    for start in range(min(map(len, split))):
        for end in (-1, None):
            yield pd.Series(["_".join(words[start:end]) for words in split], ids.index, dtype=object)


def _names_features(keys: pd.Series, classes: np.ndarray) -> bool:
    distinct = keys.drop_duplicates()
    if distinct.str.fullmatch(MERGES_ONLY).all() or (distinct == "").any():
        return False
    return agreement(keys.to_numpy(), classes) >= 0.95
