"""Cloud masks that come as files of their own."""

import glob
from collections import defaultdict
from dataclasses import replace
from datetime import date
from pathlib import Path, PurePosixPath

import numpy as np

from features.errors import InputError
from features.grid import overlaps
from features.notes import joined
from features.scenes import names, rasters
from features.scenes.files import header, with_sidecars
from features.scenes.scene import UNDATED, Found, Mask, Scene, Source, StoredBand
from features.scenes.settings import SceneSettings
from features.scenes.survey import stored_sample
from features.sensors import QualityBand
from features.sensors.registry import quality_bands

CLOUD_WORDS = {"clm", "cloud", "clouds", "cloudmask", "cloudmasks"}


def named_masks(pattern: Path) -> list[Source]:
    """The rasters in the folder, or matching the glob, that the config names."""
    where = pattern.expanduser()
    if where.exists():
        paths = list(where.rglob("*")) if where.is_dir() else [where]
    else:
        paths = [Path(path) for path in glob.glob(str(where), recursive=True)]  # noqa: PTH207
    paths = [path for path in paths if path.suffix.lower() in rasters.SUFFIXES and not path.name.startswith(".")]
    sources = [with_sidecars(Source.local(path)) for path in sorted(paths)]
    sources = [source for source in sources if len(header(source).dtypes) == 1]
    if not sources:
        raise InputError(f"scenes.cloud_masks is {pattern}, where there is no one-band raster. Correct the path.")
    return sources


def is_cloud_mask(path: PurePosixPath, source: Source) -> bool:
    """Whether a raster among the scenes is plainly a cloud mask: named as one, and holding only 0 and 1."""
    folder = names.words_in(path.parent.name)
    words = names.words_in(path.name) | (folder if folder <= CLOUD_WORDS | {"mask", "masks"} else set())
    if not words & CLOUD_WORDS or words & {"free", "clear", "no", "score", "prob"}:
        return False
    head = header(source)
    return len(head.dtypes) == 1 and head.crs is not None and set(stored_sample(StoredBand(source))) <= {0, 1}


def _mask(source: Source, settings: SceneSettings) -> Mask:
    layer, head = StoredBand(source), header(source)
    if head.crs is None:
        raise InputError(f"The cloud mask {source.name} has no CRS. Save it with the georeferencing of its scene.")
    stated = Mask(
        QualityBand("mask file", classes=settings.cloud_values or None, threshold=settings.cloud_threshold), layer
    )
    if settings.cloud_values or settings.cloud_threshold is not None:
        return stated
    for kind in (names.split_band(Path(source.name).stem)[1], names.band_name(head.descriptions[0])):
        if rule := quality_bands(source.name).get(kind or ""):
            return Mask(rule, layer)
    values = np.unique(stored_sample(layer))
    if not set(values) <= {0, 1, 255} and not (len(values) == 2 and values[0] == 0):
        raise InputError(
            f"The cloud mask {source.name} holds values from {values[0]:g} to {values[-1]:g}, not just 0 and 1. List "
            "those that mean cloud in scenes.cloud_values, or set scenes.cloud_threshold for a probability."
        )
    return stated


def attach_masks(found: Found, sources: list[Source], settings: SceneSettings) -> None:
    """Add to each optical scene the masks of its day that overlap it."""
    by_day: dict[date, list[Source]] = defaultdict(list)
    for source in sources:
        time = rasters.time_of(PurePosixPath(Path(source.name).as_posix()), header(source), settings)
        by_day[time.date()].append(source)

    def masked(scene: Scene) -> Scene:
        own = by_day[scene.day] or (by_day[UNDATED.date()] if len(days) == 1 else [])
        masks = [_mask(source, settings) for source in own]
        masks = [mask for mask in masks if overlaps(header(mask.layer.source).grid, scene.grid)]
        return replace(scene, masks=(*scene.masks, *masks))

    optical = found.optical
    days = {scene.day for scene in optical}
    changed = {scene.id: masked(scene) for scene in optical}
    bare = [scene for scene in optical if changed[scene.id].masks == scene.masks]
    if settings.cloud_masks and optical and len(bare) == len(optical):
        raise InputError(
            f"No mask in {settings.cloud_masks} has the date and place of a scene. Put the scene's date in each "
            f"mask's name, as in cloud_{optical[0].day:%Y%m%d}.tif."
        )
    if 0 < len(bare) < len(optical):
        listed = joined(sorted({scene.day for scene in bare}))
        found.note(f"There is no cloud-mask file for {listed}.", f"以下日期没有云掩膜文件：{listed.zh}。")
    found.scenes = [changed.get(scene.id, scene) for scene in found.scenes]
