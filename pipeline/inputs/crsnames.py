"""Recognise a coordinate system in a header, a title, a cell or a file's name."""

import re
import unicodedata

import pandas as pd

from features.errors import InputError
from pipeline.inputs.china import BD09, GCJ02, UNSHIFTED
from pipeline.inputs.columns import columns_named, name_key
from pipeline.inputs.labels import clean_column

DATUM_NAMES = {
    GCJ02: r"gcj[-_ ]?(?:0?2)?|(?:火星|国测局|高德|腾讯)(?:地图)?(?:坐标|经纬度)系?",
    BD09: r"bd[-_ ]?09(?:ll)?|百度(?:地图)?(?:坐标|经纬度)系?",
    # CGCS2000 and WGS 84 differ by far less than a pixel.
    UNSHIFTED: r"wgs[-_ ]?(?:19)?84|cgcs[-_ ]?2000|crs84",
}
# Initials, which count only right beside an axis, as in bd_lng.
BESIDE_AN_AXIS = r"(?<![a-z]){0}(?=[ _]?(?:lon|lng|lat))|(?:(?<=lon_)|(?<=lng_)|(?<=lat_)){0}(?![a-z])"
# These name a datum only in a column, since 高德 is also a town.
NICKNAMES = {
    GCJ02: r"火星|高德|腾讯|(?<![a-z])(?:amap|gaode|tencent)(?![a-z])|" + BESIDE_AN_AXIS.format("gd"),
    BD09: r"百度|baidu|" + BESIDE_AN_AXIS.format("bd"),
    UNSHIFTED: r"wgs",
}
CONVERTED = re.compile(r"纠偏|转换|校正|correct|convert|(?<![a-z])from(?![a-z])")
ANY_DATUM = re.compile("|".join([*DATUM_NAMES.values(), *NICKNAMES.values()]))
EPSG_CODE = re.compile(r"epsg[-_: ]?(\d{4,5})(?!\d)")
# Ovital's mark on each placemark. It always names a system, where a column such as "Datum" may hold dates.
OVITAL_COLUMN = "OvCoordType"
CRS_COLUMNS = (
    *(name_key(OVITAL_COLUMN), "crs", "srs", "epsg", "srid", "epsgcode", "datum", "geodeticdatum", "coordtype"),
    *("coordsys", "coordsystem", "coordinatesystem", "coordinatetype", "坐标系", "坐标系统", "坐标类型", "坐标系类型"),
)


def system_named(text: str, nicknames: bool = False) -> str | None:
    """The EPSG code or datum that `text` names. None unless it is plainly one, which "gcj02_to_wgs84" is not."""
    text = unicodedata.normalize("NFKC", text).casefold()
    tables = (DATUM_NAMES, NICKNAMES) if nicknames else (DATUM_NAMES,)
    datums = {datum for table in tables for datum, pattern in table.items() if re.search(pattern, text)}
    codes = {f"EPSG:{code}" for code in EPSG_CODE.findall(text)}
    named = codes | (datums - {UNSHIFTED} if codes else datums)
    return named.pop() if len(named) == 1 and not (datums - {UNSHIFTED} and CONVERTED.search(text)) else None


def systems_of_rows(table: pd.DataFrame, source: str) -> pd.Series | None:
    """Each row's system, where a column gives it. A row that gives none is in WGS 84 if all the others are."""
    for column in columns_named(table, CRS_COLUMNS):
        cells = clean_column(table[column])
        prefix = "EPSG:" if name_key(column) in ("crs", "srs", "epsg", "srid", "epsgcode") else ""
        meanings = {cell: system_named(prefix + cell if cell.isdecimal() else cell, True) for cell in cells.unique()}
        meanings |= {cell: UNSHIFTED for cell in meanings if cell.casefold() == "gps"}
        named = set(meanings.values()) - {None}
        if not named and (column != OVITAL_COLUMN or (cells == "").all()):
            continue
        if named == {UNSHIFTED} or (len(named) == 1 and named.isdisjoint({GCJ02, BD09})):
            meanings[""] = next(iter(named))
        systems = cells.map(meanings)
        if systems.isna().any():
            row = systems.index[systems.isna()][0]
            found = f'"{cells[row]}", which is not a known system,' if cells[row] else "nothing"
            raise InputError(
                f'Row {row} of {source} has {found} for "{column}". Write {GCJ02}, {BD09}, {UNSHIFTED} or an EPSG code '
                "there, or give one system for all rows with sample_file.crs."
            )
        return systems
    return None
