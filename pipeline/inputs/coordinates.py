"""Find the geometry of each row of a table: from two columns of coordinates, or from one of geometries."""

import re
import unicodedata
from dataclasses import dataclass, field

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from features.errors import InputError
from features.notes import Note
from pipeline.inputs.china import BD09, GCJ02, UNSHIFTED
from pipeline.inputs.columns import GEOMETRY_NAMES, columns_named, find_column, listed, refuse_repeated
from pipeline.inputs.crs import parse_crs
from pipeline.inputs.crsnames import OVITAL_COLUMN, system_named
from pipeline.inputs.numbers import to_numbers
from pipeline.inputs.placecells import ANY_PLACE, SURVEYED_PLACE, holds_places, parse_places
from pipeline.inputs.placecolumns import DEGREE_NAMES, GRID_NAMES, Pair, is_asked_for, question_pairs, usual_columns
from pipeline.inputs.settings import SampleFileSettings
from pipeline.inputs.tables import TITLE

HEMISPHERES = {"东经": "E", "西经": "W", "北纬": "N", "南纬": "S"}
PART = r"(\d+(?:[.,]\d+)?)"
ANGLE = re.compile(
    rf"([NSEW]?)\s*([-+]?){PART}(?:[°O˚D度:\s]+(?:{PART}(?:['′’‘M分:\s]+(?:{PART}[\"″”“′’'秒\s]*)?)?)?)?\s*([NSEW]?)"
)
# In Ovital's text files, a letter before the longitude gives the datum.
OVITAL_MARK = re.compile(r"^([gb])(?=\s*\d)", re.IGNORECASE)
OVITAL_DATUMS = {"g": GCJ02, "b": BD09}
# About 50 m, in degrees: as far from a field as a surveyor stands to record it.
SAME_PLACE = 0.0005


@dataclass(frozen=True)
class Unplaced:
    """A layer as it was read, before its CRS is settled.

    `stated` is the system that comes with its geometries. `names` are its title and its name in an archive.
    """

    layer: gpd.GeoDataFrame
    stated: str | None = None
    notes: list[Note] = field(default_factory=list)
    names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class _Places:
    """The geometry of each row, or None, that one column or one pair gives."""

    columns: tuple[str, ...]
    geometries: np.ndarray
    stated: str | None

    @property
    def filled(self) -> np.ndarray:
        return np.isfinite(shapely.bounds(self.geometries)).all(axis=1)

    @property
    def rank(self) -> int:
        """Outlines say most about a field, then points. Lines are of no use."""
        dimensions = set(shapely.get_dimensions(self.geometries[self.filled]))
        return 2 if 2 in dimensions else 1 if 0 in dimensions else 0


def parse_angle(text: str) -> tuple[float, str]:
    """Degrees, and the hemisphere letter if any, from forms such as 118°16′30″E or N32 05.5. NaN if it is none."""
    text = unicodedata.normalize("NFKC", text.replace("˚", "°").replace("´", "'")).replace("−", "-").strip()
    text = re.sub(r"(?<=\d)(m\s*[\d.,]+)s", r"\1", text).upper()
    for word, letter in HEMISPHERES.items():
        text = text.replace(word, letter)
    match = ANGLE.fullmatch(text)
    if not match or (match[1] and match[6]):
        return np.nan, ""
    parts = [float(part.replace(",", ".")) for part in match.group(3, 4, 5) if part]
    if any(part > 60 for part in parts[1:]) or any(part % 1 for part in parts[:-1]):
        return np.nan, ""
    letter = match[1] or match[6]
    degrees = sum(part / 60**place for place, part in enumerate(parts))
    return -degrees if match[2] == "-" or letter in ("S", "W") else degrees, letter


def has_places(table: pd.DataFrame) -> bool:
    """Whether any column of a table holds coordinates or geometries."""
    usual = (usual_columns(table, names) for names in (DEGREE_NAMES[0], GRID_NAMES[0], GEOMETRY_NAMES))
    asked = [*(pair.x for pair in question_pairs(table)), *(name for name in table if holds_places(table[name]))]
    return any(usual) or any(map(is_asked_for, asked))


def table_to_layer(table: pd.DataFrame, settings: SampleFileSettings, source: str) -> Unplaced:
    """The table with a geometry for each row, which is None where a row has none."""
    table = _without_ovital_marks(table, settings, source)
    candidates = _candidates(table, settings, source)
    places = _best(candidates, source)
    notes = []
    if len(candidates) > 1:
        en = f"The places in {source} were taken from {listed(places.columns)}."
        notes.append(Note(en, f"{source} 的位置取自 {listed(places.columns)}。"))
    unneeded = ["geometry", *columns_named(table[list(places.columns)], GEOMETRY_NAMES)]
    layer = gpd.GeoDataFrame(table.drop(columns=unneeded, errors="ignore"), geometry=places.geometries)
    layer.attrs = table.attrs
    return Unplaced(layer, places.stated, notes, (table.attrs.get(TITLE, ""),))


def _without_ovital_marks(table: pd.DataFrame, settings: SampleFileSettings, source: str) -> pd.DataFrame:
    """The table with the letters before its longitudes moved to a column of datums."""
    chosen = [find_column(table, settings.x, "sample_file.x", source)] if settings.x else []
    for name in chosen or usual_columns(table, (*DEGREE_NAMES[0], *GRID_NAMES[0], "经纬度")):
        if not pd.api.types.is_numeric_dtype(table[name]):
            cells = table[name].astype("string")
            if cells.str.match(OVITAL_MARK.pattern, case=False).any():
                datums = cells.str.extract(OVITAL_MARK)[0].str.lower().map(OVITAL_DATUMS).fillna(UNSHIFTED)
                return table.assign(**{name: cells.str.replace(OVITAL_MARK, "", regex=True), OVITAL_COLUMN: datums})
    return table


def _candidates(table: pd.DataFrame, settings: SampleFileSettings, source: str) -> list[_Places]:
    """Every column or pair that may be meant as the samples' places."""
    if settings.geometry:
        return [_from_cells(table[find_column(table, settings.geometry, "sample_file.geometry", source)])]
    chosen = bool(settings.x or settings.y)
    for name in [] if chosen else columns_named(table, GEOMETRY_NAMES):
        if (places := _from_cells(table[name])).filled.any():
            return [places]
    usual = _usual_pair(table, settings, source)
    if usual and (chosen or _is_projected(settings)):
        return [_from_pair(table, usual, source)]
    pairs = [] if chosen else [usual] if usual else question_pairs(table)
    found = [_from_pair(table, pair, source) for pair in pairs]
    # Beside lon and lat, only a surveyed outline is likely to be the sample's own.
    pattern = SURVEYED_PLACE if usual else ANY_PLACE
    cells = [] if chosen else [_from_cells(table[name]) for name in table if holds_places(table[name], pattern)]
    found += [places for places in cells if places.rank == 2 or not usual]
    found = [places for places in found if places.filled.any()] or found
    if not found:
        raise InputError(
            f"{source} has no columns of coordinates, such as lon and lat, and no geometry. Name them with "
            f"sample_file.x and sample_file.y, or sample_file.geometry. Its columns are: {listed(table.columns)}."
        )
    return [places for places in found if is_asked_for(places.columns[0])] or found


def _best(candidates: list[_Places], source: str) -> _Places:
    """The outlines if there are any, else the points. Other columns fill its gaps, unless they show other places."""
    best, *others = sorted(candidates, key=lambda places: -places.rank)
    for other in others:
        both = best.filled & other.filled
        near = shapely.dwithin(best.geometries[both], other.geometries[both], SAME_PLACE)
        if best.stated == other.stated and near.sum() >= 0.9 * len(near):
            if (gaps := other.filled & ~best.filled).any():
                geometries = np.where(gaps, other.geometries, best.geometries)
                best = _Places((*best.columns, *other.columns), geometries, best.stated)
        elif other.rank == best.rank:
            raise InputError(
                f"{source} gives different places in {listed(best.columns)} and in {listed(other.columns)}. Choose "
                "two columns with sample_file.x and sample_file.y, or one with sample_file.geometry."
            )
    return best


def _from_cells(cells: pd.Series) -> _Places:
    geometries, stated = parse_places(cells)
    return _Places((str(cells.name),), geometries, stated or system_named(str(cells.name), nicknames=True))


def _from_pair(table: pd.DataFrame, pair: Pair, source: str) -> _Places:
    for name in pair:
        refuse_repeated(table, name, source)
    points = shapely.points(_coordinates(table[pair.x], "NS", source), _coordinates(table[pair.y], "EW", source))
    return _Places(pair, points, pair.system)


def _is_projected(settings: SampleFileSettings) -> bool:
    return bool(settings.crs and parse_crs(settings.crs).is_projected)


def _usual_pair(table: pd.DataFrame, settings: SampleFileSettings, source: str) -> Pair | None:
    """The columns that the settings name, or else those with a usual name such as lon and lat."""
    for x_names, y_names in (GRID_NAMES, DEGREE_NAMES) if _is_projected(settings) else (DEGREE_NAMES, GRID_NAMES):
        xs = [find_column(table, settings.x, "sample_file.x", source)] if settings.x else usual_columns(table, x_names)
        ys = [find_column(table, settings.y, "sample_file.y", source)] if settings.y else usual_columns(table, y_names)
        xs, ys = _in_surest_system(xs, settings.crs), _in_surest_system(ys, settings.crs)
        if len(xs) == len(ys) == 1:
            return Pair(xs[0], ys[0])
        if xs and ys:
            raise InputError(
                f"{source} has several coordinate columns: {listed(xs + ys)}. Choose two with sample_file.x and "
                "sample_file.y."
            )
    return None


def _in_surest_system(names: list[str], setting: str | None) -> list[str]:
    """Of columns such as lon and lon_wgs84, those in the system that was set, or else those that say theirs."""
    systems = {name: system_named(name, nicknames=True) for name in names}
    for wanted in (system_named(setting), None) if setting else (UNSHIFTED, GCJ02, BD09):
        if chosen := [name for name in names if systems[name] == wanted]:
            return chosen
    return names


def _coordinates(cells: pd.Series, wrong_letters: str, source: str) -> np.ndarray:
    numbers, strays = to_numbers(cells, source)
    values = numbers.to_numpy(copy=True)
    for place, text in zip(np.flatnonzero(strays), cells[strays].tolist(), strict=True):
        values[place], letter = parse_angle(str(text))
        if letter and letter in wrong_letters:
            raise InputError(
                f'Longitude and latitude look swapped in row {cells.index[place]} of {source}: "{text}" is in the '
                f'column "{cells.name}". Exchange them.'
            )
    return values
