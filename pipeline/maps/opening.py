"""Find a classified map's files, grid and class names."""

import json
import logging
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from odc.geo.geobox import GeoBox
from pydantic import TypeAdapter, ValidationError
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from features.errors import InputError
from features.limits import MAX_CLASSES, MAX_MAP_PIXELS, refuse_past
from pipeline.maps.classmap import ClassMap, MapPart, windows
from pipeline.maps.legend import MASKED, OUTSIDE, UNOBSERVED, Legend
from pipeline.maps.rasters import CLASS_MAP

log = logging.getLogger(__name__)

CLASSES_TAG = "CLASSES"
ALIGNMENT_PIXELS = 0.01
MAPPING_COMMANDS = ("run", "predict", "rules")
# Drive adds each file's offset to the name of a large export, and a browser may add " (1)".
EXPORT_NAME = re.compile(r".*_map_[0-9a-f]{8}")


@dataclass(frozen=True)
class _Header:
    path: Path
    grid: GeoBox
    nodata: float | None
    classes: dict[str, int] | None
    palette: dict[int, tuple[int, ...]]
    tags: dict[str, str]


def open_map(source: Path | str | Sequence[Path | str], class_names: Mapping[int, str] | None = None) -> ClassMap:
    """Open a classified GeoTIFF, several that tile one map, a folder of them, or a run's folder.

    Names come from `class_names` (value in the file → name; values may share a name), else from inside the file, else
    from a summary.json beside it. A value with no name is called by its number.
    """
    sources = [Path(source)] if isinstance(source, str | Path) else [Path(path) for path in source]
    paths = dict.fromkeys(path.resolve() for given in sources for path in _files(given))
    if not paths:
        raise InputError("No map was given. Name a classified GeoTIFF or a run's folder.")
    headers = [_read_header(path) for path in paths]
    first = headers[0]
    grid, parts = _mosaic(headers)
    refuse_past(MAX_MAP_PIXELS, grid.height * grid.width, f"pixels in {first.path}", "Split the map into regions.")

    summary = {} if first.classes else run_summary(first.path)
    _check_export(parts, summary)
    recorded = first.classes or _valid_classes(summary.get("classes"))
    names = {value: name for name, value in (recorded or {}).items()} | dict(class_names or {})
    recode = {code: code for code in (OUTSIDE, MASKED, UNOBSERVED)} if recorded else {}
    if class_names and first.nodata is None:
        recode[0] = OUTSIDE
    if class_names or not recorded:
        names = {value: str(value) for value in _values(parts) if value not in recode} | names
        if not names:
            raise InputError(f"{first.path} holds only no-data. Give a classified map.")
    if names.get(0) == "0" and first.nodata is None:
        log.warning("%s declares no no-data value, so 0 counts as a class. class_names can say otherwise.", first.path)
    names = dict(sorted(names.items()))
    colours = {
        name: "#{:02x}{:02x}{:02x}".format(*first.palette[value])
        for value, name in names.items()
        if value in first.palette
    }
    legend = Legend.for_classes(names.values(), colours)
    return ClassMap(grid, legend, parts, recode | {value: legend.codes[name] for value, name in names.items()})


def run_summary(map_path: Path) -> dict:
    """The summary.json beside a map, or nothing. That of `area` or `select` numbers its classes in its own way."""
    path = map_path.with_name("summary.json")
    if not path.is_file():
        return {}
    try:
        summary = TypeAdapter(dict).validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path} is not a run's summary. Restore it, or move it away from the map.") from error
    return summary if summary.get("command", "run") in MAPPING_COMMANDS else {}


def is_marked(map_path: Path, flag: str) -> bool:
    """Whether a map has a mark such as "simulated", by its tags, its name as an export, or its run's summary."""
    by_name = EXPORT_NAME.match(map_path.name) and f"_{flag}_" in map_path.name
    return bool(by_name or flag.upper() in _read_header(map_path).tags or run_summary(map_path).get(flag))


def _export_of(summary: dict) -> str:
    """The name that the files of a run's exported map start with, or ""."""
    location = summary.get("map")
    address = location.get("file") or location.get("asset") if isinstance(location, dict) else None
    found = EXPORT_NAME.match(str(address).rpartition("/")[2])
    return found[0] if found else ""


def _check_export(parts: Sequence[MapPart], summary: dict) -> None:
    """Raise unless the files are the whole of the summary's export, which they cannot show by themselves."""
    name = _export_of(summary)
    for part in parts:
        if summary.get("map") and (found := EXPORT_NAME.match(part.path.name)) and found[0] != name:
            raise InputError(
                f"{part.path} is another export than the summary.json beside it describes, so its classes may differ. "
                f"Use {name or CLASS_MAP.name}.tif, or move this file to a folder of its own and set class_names."
            )
    if name and all(part.path.name.startswith(name) for part in parts):
        present = sum(height * width for _, _, height, width in {part.window for part in parts})
        if (share := present / (summary["grid"]["width"] * summary["grid"]["height"])) < 1:
            raise InputError(
                f"These files hold only {share:.1%} of the exported map. Put every file whose name starts with {name} "
                f"in {parts[0].path.parent}, and name that folder."
            )


def _valid_classes(classes: object) -> dict[str, int] | None:
    """`classes` if it is name → code. Other programs use the same key for other things."""
    try:
        return TypeAdapter(dict[str, int]).validate_python(json.loads(classes) if isinstance(classes, str) else classes)
    except ValueError:
        return None


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a classified GeoTIFF or a run's folder.")
    if not path.is_dir():
        return [path]
    if (path / CLASS_MAP.file).is_file():
        return [path / CLASS_MAP.file]
    found = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() in (".tif", ".tiff"))
    if not found:
        raise InputError(f"{path} holds no GeoTIFF. If the map was exported from Earth Engine, download it there.")
    # Other layers and earlier maps may have been downloaded with it.
    export = _export_of(run_summary(found[0]))
    return [file for file in found if file.name.startswith(export)] or found


def _read_header(path: Path) -> _Header:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(path, driver="GTiff") as image,
        ):
            if not image.crs or not (image.crs.is_projected or image.crs.is_geographic):
                raise InputError(f"{path} has no coordinate system, so its areas are unknown. Assign one in a GIS.")
            if image.count - (ColorInterp.alpha in image.colorinterp) != 1:
                raise InputError(f"{path} has {image.count} bands. Give a map with one band of class codes.")
            grid = GeoBox(image.shape, image.transform, image.crs.to_wkt())
            palette = image.colormap(1) if image.colorinterp[0] == ColorInterp.palette else {}
            tags = image.tags()
            return _Header(path, grid, image.nodata, _valid_classes(tags.get(CLASSES_TAG)), palette, tags)
    except RasterioError as error:
        raise InputError(f"{path} cannot be read as a GeoTIFF. Give a classified map, or download it again.") from error


def _mosaic(headers: list[_Header]) -> tuple[GeoBox, tuple[MapPart, ...]]:
    first = headers[0]
    corners = []
    for header in headers:
        height, width = header.grid.shape
        own = np.array([[0, width, 0], [0, 0, height]])
        shift = np.array(~first.grid.transform @ header.grid.transform @ tuple(own)) - own
        whole = shift[:, :1].round()
        if header.grid.crs != first.grid.crs or np.abs(shift - whole).max() > ALIGNMENT_PIXELS:
            raise InputError(f"{header.path} is not on the grid of {first.path}. Give only the files of one map.")
        if header.classes != first.classes:
            raise InputError(f"{header.path} has other classes than {first.path}. Give only the files of one map.")
        corners.append((int(whole[1, 0]), int(whole[0, 0])))
    top, left = min(row for row, _ in corners), min(col for _, col in corners)
    parts = tuple(
        MapPart(header.path, (row - top, col - left, header.grid.height, header.grid.width), header.nodata)
        for header, (row, col) in zip(headers, corners, strict=True)
    )
    height, width = (max(part.window[axis] + part.window[axis + 2] for part in parts) for axis in (0, 1))
    return GeoBox((height, width), first.grid.translate_pix(left, top).transform, first.grid.crs), parts


def _values(parts: Sequence[MapPart]) -> set[int]:
    """Every value in the files but no-data."""
    found: set[int] = set()
    for part in parts:
        for window in windows(*part.window[2:]):
            values = pd.unique(part.read(*window).ravel())
            values = values[~np.isnan(values) & (values != part.nodata)]
            if not np.isfinite(values).all() or (values != values.round()).any():
                raise InputError(
                    f"{part.path} holds fractions, so it is not a classified map. Give one of class codes."
                )
            found.update(int(value) for value in values[: MAX_CLASSES + 1])
            refuse_past(MAX_CLASSES, len(found), f"or more values in {part.path}", "Give a map of class codes.")
    return found
