"""Tell a table's features from its ids, coordinates and recodings of the label."""

import re

import numpy as np
import pandas as pd

from features.notes import Note
from pipeline.inputs import columns
from pipeline.inputs.columns import name_key
from pipeline.inputs.labels import label_key

SERIES = re.compile(r".+_(19|20)\d\d-?(0[1-9]|1[0-2])(-?[0-3]\d)?")
SPECTRAL_WORD = re.compile(
    r"b\d{1,3}a?|bands?\d*|vv|vh|hh|hv|blue|green|red|rededge\d?|re\d|nir\d*|swir\d*|pan|coastal|pca?\d+|glcm"
    r"|[gmb]?nd[a-z]{1,3}\d?|[a-z]{1,4}vi(re)?\d?|lswi|nbr\d?|bsi|ci(re|g)|mtci|reip|s2rep|ireci|[mt]cari|psri|lai"
    r"|asm|contrast|corr|idm|ent|entropy|savg|diss|homogeneity"
)
AN_ID, COORDINATE, DATE = Note("an id", "编号"), Note("a coordinate", "坐标"), Note("a date", "日期")
SIZE, CLASS_CODE = Note("an area or a length", "面积或长度"), Note("a class or a code", "类别或代码")
VERDICT, BOOKKEEPING = Note("a classifier's output", "分类器的输出"), Note("metadata", "元数据")
WORDS = {
    AN_ID: {
        *("id", "fid", "oid", "gid", "uid", "objectid", "uuid", "idx", "no", "nr", "number", "unnamed", "row", "col"),
        *(
            "field",
            "parcel",
            "plot",
            "polygon",
            "group",
            "tile",
            "fold",
            "split",
            "random",
            "rand",
            "train",
            "training",
        ),
    },
    COORDINATE: {*columns.LONGITUDE_NAMES, *columns.LATITUDE_NAMES, "easting", "northing", "coord", "utm"} - {"long"},
    SIZE: {"area", "ha", "hectares", "acres", "perimeter", "shape", "flaeche"},
    DATE: {"date", "year", "timestamp"},
    CLASS_CODE: {"class", "label", "code", "crop", "landcover", "lulc", "remapped"},
    VERDICT: {"classification", "classified", "predicted", "prediction", "cluster", "probability", "confidence"},
    BOOKKEEPING: {"system", "precision", "accuracy"},
}
WHOLE_NAMES = {
    AN_ID: {*columns.ID_NAMES, *columns.FIELD_NAMES, "index", "systemindex", "indexlevel0", "sample", "point"},
    COORDINATE: {*columns.X_NAMES, *columns.Y_NAMES, *columns.GEOMETRY_NAMES, "long"},
    CLASS_CODE: {*columns.LABEL_NAMES, *columns.WEAK_LABEL_NAMES},
}
CHINESE_PARTS = {AN_ID: "编号|序号", COORDINATE: "经度|纬度|坐标", SIZE: "面积(?!指数)|周长"}
CHINESE_PARTS |= {DATE: "日期|年份", CLASS_CODE: "代码|编码", VERDICT: "分类结果|预测", BOOKKEEPING: "精度"}
FEWEST_REPEATS = 5
MOST_CODES_PER_CLASS = 8


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", label_key(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)))


def is_spectral(name: str) -> bool:
    """Whether a column is named as a band, an index, a texture or a BAND_date value."""
    return bool(SERIES.fullmatch(name)) or any(map(SPECTRAL_WORD.fullmatch, _words(name)))


def reason_in_name(name: str) -> Note | None:
    """Why a column's name rules it out as a feature, if it does."""
    words = set(_words(name))
    if any(map(SPECTRAL_WORD.fullmatch, words)) or "leaf" in words:
        return None
    if words & {"x", "y"} and any(map(str.isalpha, words - {"x", "y"})):
        return COORDINATE
    for reason, telling in WORDS.items():
        if words & telling or name_key(name) in WHOLE_NAMES.get(reason, ()) or re.search(CHINESE_PARTS[reason], name):
            return reason
    return None


def agreement(keys: np.ndarray, outcomes: np.ndarray) -> float:
    """How far equal keys have equal outcomes: 1 always, 0 no more than by guessing the commonest outcome.

    Only repeats of a key are evidence, so keys that hardly repeat give 0.
    """
    counts = pd.DataFrame({"key": keys, "outcome": outcomes}).value_counts()
    repeats = len(keys) - counts.index.get_level_values("key").nunique()
    chance_of_error = 1 - counts.groupby(level="outcome").sum().max() / len(keys)
    if repeats < FEWEST_REPEATS or chance_of_error == 0:
        return 0.0
    errors = len(keys) - counts.groupby(level="key").max().sum()
    return max(0.0, 1 - errors / repeats / chance_of_error)


def reason_in_values(values: np.ndarray, classes: np.ndarray) -> Note | None:
    """Why a column's values rule it out as a feature, if they do. `classes` holds an integer for each row."""
    values, classes = values[~np.isnan(values)], classes[~np.isnan(values)]
    distinct, first = np.unique(values, return_index=True)
    class_count = len(np.unique(classes))
    if len(distinct) <= class_count and agreement(classes, values) >= 0.95:
        return Note("a recoding of the label", "类别的另一种编码")
    if (distinct % 1 != 0).any():
        return None
    if len(distinct) == len(values) >= 10:
        counts_up = (np.diff(values) > 0).all()
        return AN_ID if counts_up or distinct[-1] - distinct[0] < 1.1 * len(values) else None
    if 4 * len(distinct) > 3 * len(values) or agreement(values, classes) < 0.95:
        return None
    # A measurement can separate the classes too, but then each has one range of many values, in no order by row.
    scattered = np.count_nonzero(np.diff(classes[first])) > 2 * class_count
    if len(distinct) <= MOST_CODES_PER_CLASS * class_count or scattered or (np.diff(values) >= 0).all():
        return Note("a recoding of the label, or a field id", "类别的另一种编码，或地块编号")
    return None
