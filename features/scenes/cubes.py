"""NetCDF cubes as openEO and xarray write them: a variable for each band, with or without a time axis."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import PurePosixPath

import pyproj
import rasterio
from rasterio.errors import RasterioError

from features.scenes import layers, names, rasters
from features.scenes.files import Header, header
from features.scenes.scene import IN_ARCHIVE, NotAScene, Source, StoredBand, unreadable
from features.scenes.settings import SceneSettings
from features.scenes.stack import Stack

SUFFIXES = (".nc", ".nc4")
SECONDS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1, "millisecond": 1e-3, "microsecond": 1e-6,
           "nanosecond": 1e-9}  # fmt: skip
REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")


def _variables(source: Source) -> dict[str, Source]:
    """Each raster in the file, by the name of its variable."""
    try:
        with rasterio.open(source.path) as cube:
            if cube.count:
                return {cube.tags(1).get("NETCDF_VARNAME", ""): source}
            paths = [path for key, path in cube.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]
    except RasterioError as error:
        raise unreadable(source.name, error) from None
    named = {re.split("[:/]", path)[-1]: replace(source, path=path) for path in paths}
    return {name: variable for name, variable in named.items() if not name.endswith(("_bnds", "_bounds"))}


def _with_crs(source: Source) -> Source:
    """The variable with a CRS that GDAL does not look for: xarray's `crs` attribute, or axes in degrees."""
    head = header(source)
    if head.crs:
        return source
    stated = (value for key, value in head.tags.items() if re.search("#(CRS|EPSG|CRS_WKT|SPATIAL_REF)$", key))
    in_degrees = any(re.fullmatch("(LON|LONGITUDE)#.*", key) or v == "degrees_east" for key, v in head.tags.items())
    for text in (*stated, *["EPSG:4326"] * in_degrees):
        try:
            return replace(source, crs=pyproj.CRS(int(text) if text.isdigit() else text).to_wkt())
        except pyproj.exceptions.CRSError:
            continue
    return source


def _listed(text: str) -> list[str]:
    return [part for part in text.strip("{}").split(",") if part]


def _time_labels(head: Header) -> list[str]:
    """The time of each of a variable's bands, or "" for each if it has no time axis that can be read."""
    count, axes = len(head.dtypes), _listed(head.tags.get("NETCDF_DIM_EXTRA", "").upper())
    for at, axis in enumerate(axes):
        units = re.fullmatch(
            r"(\w+?)s? since (\d+)-(\d+)-(\d+)(?:[ T](\d+):(\d+)(?::(\d+))?)?.*", head.tags.get(f"{axis}#UNITS", "")
        )
        if units and units[1] in SECONDS and head.tags.get(f"{axis}#CALENDAR", "standard") in REAL_CALENDARS:
            year, month, day, hour, minute, second = (int(part or 0) for part in units.groups()[1:])
            origin = datetime(year, month, day, hour, minute, second)
            steps = [float(value) for value in _listed(head.tags.get(f"NETCDF_DIM_{axis}_VALUES", ""))]
            times = [f"{origin + timedelta(seconds=step * SECONDS[units[1]]):%Y%m%dT%H%M%S}" for step in steps]
            if times and at in (0, len(axes) - 1):
                each = count // len(times)
                return [time for time in times for _ in range(each)] if at == 0 else times * each
    return [""] * count


def _bands_of(name: str, labels: list[str], is_alone: bool, settings: SceneSettings) -> tuple[list[str | None], bool]:
    """The band that each layer of a variable holds, and whether the config named them."""
    listed = settings.bands if isinstance(settings.bands, tuple) else ()
    table = settings.bands if isinstance(settings.bands, dict) else {band: band for band in listed}
    if own := [rasters.user_band(band)[1] for band, where in table.items() if where == name]:
        return [own[0]] * len(labels), True
    if band := layers.parse(name)[1]:
        return [band] * len(labels), False
    # One variable may hold every band, along an axis whose labels GDAL does not read.
    if is_alone and listed and labels.count(labels[0]) % len(listed) == 0:
        bands = [None if text in ("", "-") else rasters.user_band(text)[1] for text in listed]
        return [bands[labels[:at].count(label) % len(bands)] for at, label in enumerate(labels)], True
    return [None] * len(labels), False


def read_stacks(path: PurePosixPath, source: Source, settings: SceneSettings) -> list[Stack]:
    """The named layers of a cube, date by date."""
    if IN_ARCHIVE.fullmatch(source.path):
        raise NotAScene("NetCDF cannot be read inside an archive. Unpack it", "无法读取压缩包内的 NetCDF，请先解压")
    variables = _variables(source)
    shared, named = names.split_band(path.stem)
    if len(variables) == 1 and named and not layers.parse(next(iter(variables)))[1]:
        variables = {named: next(iter(variables.values()))}
    stored, parsed, by_user = [], [], False
    for name, variable in variables.items():
        variable = _with_crs(variable)
        labels = _time_labels(head := header(variable))
        bands, is_named = _bands_of(name, labels, len(variables) == 1, settings)
        if any(bands) and head.crs is None:
            raise NotAScene(*rasters.NO_CRS)
        by_user |= is_named
        stored += [StoredBand(variable, index + 1) for index in range(len(labels))]
        parsed += [(label or layers.parse(name)[0], band) for label, band in zip(labels, bands, strict=True)]
    groups = layers.group_by_date(parsed)
    if not groups:
        listed = ", ".join(list(variables)[:4])
        raise NotAScene(
            f"its variables ({listed}) are not known bands. {rasters.NAME_THE_BANDS}",
            f"无法识别其变量（{listed}）。{rasters.NAME_THE_BANDS.zh}",
        )
    dated = [(label, {band: stored[index - 1] for band, index in own.items()}) for label, own in groups]
    return rasters.stacks_of(path.parent / (shared if len(variables) == 1 else path.stem), dated, by_user)
