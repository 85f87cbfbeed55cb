"""Rasters of annual embeddings, whose years and values are told otherwise than those of scenes."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import PurePosixPath

import numpy as np

from features.errors import InputError
from features.scenes.evidence import Basis, strongest
from features.scenes.files import header
from features.scenes.scene import UNDATED, Scene
from features.scenes.settings import SceneSettings
from features.scenes.survey import stored_sample
from features.sensors import sensor_named
from features.sensors.registry import SENSORS

_YEAR = re.compile(r"(?<!\d)20\d\d(?=\d{4}(?!\d)|(?!\d))")
# The files of Google's bucket are named by 17 random letters and digits, which may look like a year.
_RANDOM_NAME = re.compile(r"^[a-z0-9]{17}-\d{10}-\d{10}")
_USUAL_FILLS = (-9999, -32768)


def are_embedding(bands: Iterable[str]) -> bool:
    """Whether a raster's bands are those of an embedding."""
    return any(sensor.embedding and not set(sensor.bands).isdisjoint(bands) for sensor in SENSORS)


def _new_year(name: str) -> datetime | None:
    return datetime(int(found[0]), 1, 1) if (found := _YEAR.search(name)) else None


def year_in(path: PurePosixPath, settings: SceneSettings) -> tuple[Basis, datetime]:
    """1 January of the year in a raster's name, else in its nearest folder's unless the config gives a date."""
    folders = () if settings.date else reversed(path.parts[:-1])
    return strongest(
        (Basis.NAME, _new_year(_RANDOM_NAME.sub("", path.name))),
        *((Basis.FOLDER, _new_year(folder)) for folder in folders),
        otherwise=UNDATED,
    )


def as_vectors(scene: Scene, settings: SceneSettings) -> Scene:
    """An embedding's scene with values from -1 to 1. Zero is one of them, and not fill."""
    definition, key = sensor_named(scene.sensor.name), scene.key_layer
    nodata: tuple[float, ...] = _USUAL_FILLS if settings.nodata is None else (settings.nodata,)
    scaling = definition.scaling
    if definition.signed_bytes and header(key.source).dtype(key.index) == "int8":
        scaling, nodata = definition.signed_bytes, (*nodata, -128)
    stored = stored_sample(key)
    stored = stored[~np.isin(stored, nodata) & (np.abs(stored) < 1e30)]
    if (largest := np.abs(scaling.apply(stored)).max(initial=0)) > 1:
        raise InputError(
            f"{scene.id} has values of up to {largest:g}, and an embedding's lie between -1 and 1. Give it as floats, "
            "or as the int8 that its provider delivers."
        )
    layers = tuple((name, replace(band, scaling=scaling, nodata=nodata)) for name, band in scene.layers)
    return replace(scene, layers=layers).decided_by(scale=Basis.PRODUCT, offset=Basis.PRODUCT)
