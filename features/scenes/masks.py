"""Cloud masks that come as files of their own."""

import glob
from dataclasses import replace
from datetime import date
from pathlib import Path, PurePosixPath

import numpy as np

from features.errors import InputError
from features.grid import overlaps
from features.notes import joined
from features.scenes import names, rasters
from features.scenes.clouds import MASK_FILE
from features.scenes.dating import time_of
from features.scenes.evidence import Basis
from features.scenes.files import header, with_sidecars
from features.scenes.scene import UNDATED, Found, Mask, Scene, Source, StoredBand
from features.scenes.settings import SceneSettings
from features.scenes.survey import stored_sample
from features.sensors import QualityBand
from features.sensors.products import product_named
from features.sensors.registry import quality_bands

DatedMasks = list[tuple[date, Mask]]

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
    if (product := product_named(path.name)) and product.images:
        return False
    head = header(source)
    return len(head.dtypes) == 1 and head.crs is not None and set(stored_sample(StoredBand(source))) <= {0, 1}


def cloud_mask(layer: StoredBand, name: str, settings: SceneSettings) -> Mask:
    """A mask of no known product: 0 is clear and 1 is cloud, unless the settings say otherwise."""
    mask = Mask(QualityBand(name, classes=settings.cloud_values or None, threshold=settings.cloud_threshold), layer)
    if settings.cloud_values or settings.cloud_threshold is not None:
        return mask
    values = np.unique(stored_sample(layer))
    # An export may have divided the mask by 10,000 along with the bands.
    is_binary = set(values) <= {0, 1, 255} or set(values.round(6)) == {0.0001} or (len(values) == 2 and values[0] == 0)
    if not is_binary:
        raise InputError(
            f"The cloud mask {layer.source.name} holds values from {values[0]:g} to {values[-1]:g}, not just 0 and 1. "
            "List those that mean cloud in scenes.cloud_values, or set scenes.cloud_threshold for a probability."
        )
    return mask


def _of_file(source: Source, settings: SceneSettings) -> Mask:
    layer, head = StoredBand(source), header(source)
    if head.crs is None:
        raise InputError(f"The cloud mask {source.name} has no CRS. Save it with the georeferencing of its scene.")
    kinds = (names.split_band(Path(source.name).stem)[1], names.band_name(head.descriptions[0]))
    rule = next(filter(None, (quality_bands().get(kind or "") for kind in kinds)), None)
    if rule and not settings.cloud_values and settings.cloud_threshold is None:
        return Mask(rule, layer)
    return cloud_mask(layer, MASK_FILE, settings)


def attach_masks(found: Found, sources: list[Source], bands: DatedMasks, settings: SceneSettings) -> None:
    """Add to each optical scene the mask files and the loose quality `bands` of its day that overlap it."""

    def day_of(source: Source) -> date:
        path = PurePosixPath(Path(source.name).as_posix())
        (basis, time), month = time_of(path, header(source), settings), names.month_in(path.name)
        is_undated = basis in (Basis.FOLDER, Basis.ASSUMED)
        return month.date() if is_undated and month and month.date() in days else time.date()

    def masked(scene: Scene) -> Scene:
        day = scene.day if scene.day in {day for day, _ in (*files, *bands)} or len(days) > 1 else UNDATED.date()
        masks = [_of_file(source, settings) for own, source in files if own == day]
        masks += [mask for own, mask in bands if own == day]
        masks = [mask for mask in masks if overlaps(header(mask.layer.source).grid, scene.grid)]
        basis = scene.evidence.mask if not masks else Basis.SETTING if settings.cloud_masks else Basis.NAME
        return replace(scene, masks=(*scene.masks, *masks)).decided_by(mask=basis)

    optical = found.optical
    days = {scene.day for scene in optical}
    files = [(day_of(source), source) for source in sources]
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
