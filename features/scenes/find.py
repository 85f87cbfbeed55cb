"""From what the user gave as imagery to a list of scenes."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path

from features.errors import InputError
from features.grid import Bounds
from features.notes import Note, joined
from features.parallel import map_threads
from features.redaction import redact
from features.scenes import landsat
from features.scenes.calibration import with_settings
from features.scenes.choice import choose_scenes
from features.scenes.folder import OUTSIDE, FolderSearch
from features.scenes.masks import DatedMasks, attach_masks, named_masks
from features.scenes.quality import refuse_inverted_mask, with_checked_masks
from features.scenes.scene import EXCLUDED, Found, Spans, in_spans
from features.scenes.settings import SceneSettings
from features.scenes.survey import with_spectral_test
from features.scenes.verification import verify_scenes
from features.sensors.registry import is_embedding

SHOWN = 4
SKIPPED_NOTED = 10
SCREENING = {
    "spectral test": Note(
        "were screened by a simple spectral test, which misses shadows and some thin cloud. It needs reflectance: "
        "for raw counts, set scenes.spectral_test = false",
        "改用简单的光谱阈值检测，可能漏掉云影和部分薄云。"
        "该检测需要反射率；若影像为原始 DN 值，请设置 scenes.spectral_test = false",
    ),
    "none": Note("were taken to be clear", "已按无云处理"),
}


def is_catalogue(imagery: str) -> bool:
    """Whether `imagery` is a STAC address, or a STAC document on disk."""
    return imagery.lower().startswith(("http://", "https://")) or imagery.lower().endswith((".json", ".geojson"))


def _refuse_nothing(imagery: str, found: Found) -> None:
    reasons = "; ".join(f"{name}: {reason}" for name, reason in found.skipped[:SHOWN])
    if len(found.skipped) > SHOWN:
        reasons += f"; and {len(found.skipped) - SHOWN} more"
    if any(reason == OUTSIDE for _, reason in found.skipped):
        raise InputError(f"No scene in {imagery} covers the region. Check the boundary or the samples, and their CRS.")
    remedy = "Give Sentinel-2 or Landsat products, or GeoTIFFs with named bands"
    raise InputError(f"There is no usable scene in {imagery}. {reasons or remedy}.")


def _describe_screening(found: Found) -> None:
    optical = [scene for scene in found.optical if not is_embedding(scene.sensor)]
    for source, text in SCREENING.items():
        if count := sum(scene.cloud_source == source for scene in optical):
            en = f"{count} of {len(optical)} scenes have no cloud information, and {text}."
            found.note(en, f"{len(optical)} 景影像中有 {count} 景没有云信息，{text.zh}。")


def _settle_faults(found: Found, spans: Spans | None) -> None:
    """Leave out a catalogue's faulty items with a note, unless that would empty a period."""
    faults = found.faults or []
    for fault in faults:
        if not found.scenes:
            raise fault.error
        own = [(first, last) for first, last in spans or [] if fault.day and first <= fault.day <= last]
        if own and not any(in_spans(scene.time, own) for scene in found.optical or found.scenes):
            period = " to ".join(map(str, dict.fromkeys(own[0])))
            raise InputError(
                f"The only scene of {period} is {fault.id}, and {fault.reason}. Ask for other dates or a wider window. "
                f'In a season, scenes.exclude = ["{fault.id}"] leaves its period out.'
            )
    for fault in faults[:SKIPPED_NOTED]:
        found.note(f"{fault.id} was left out: {fault.reason}.", f"未使用 {fault.id}：{fault.reason.zh}。")
    if (more := len(faults) - SKIPPED_NOTED) > 0:
        found.note(f"{more} more faulty items were left out.", f"另有 {more} 个有问题的条目未使用。")


def find_scenes(
    imagery: str,
    settings: SceneSettings,
    *,
    bounds: Bounds | None = None,
    spans: Spans | None = None,
    asked: Sequence[date] = (),
) -> Found:
    """The scenes in a folder, a file or a STAC catalogue.

    `bounds` is (west, south, east, north) in degrees, with west > east or east > 180 across the antimeridian. `spans`
    are (first day, last day). The list is empty when there are scenes, but none in the spans: `notes` then says so.
    `asked` are the days that the user named, if any.
    """
    masks = named_masks(settings.cloud_masks) if settings.cloud_masks else []
    bands: DatedMasks = []
    if is_catalogue(imagery) and not landsat.METADATA.fullmatch(imagery):
        from features.scenes.stac import search_catalogue

        found = search_catalogue(imagery, settings, bounds, spans)
        if found.skipped and not (found.scenes or found.faults or settings.exclude):
            _refuse_nothing(redact(imagery), found)
    else:
        search = FolderSearch(settings, bounds, spans, asked)
        search.run(Path(imagery).expanduser(), masks)
        found, masks, bands = search.found, masks or search.cloud_masks, [] if masks else search.quality_bands
        if not found.scenes and not search.other_days:
            found.skipped += search.side_files
            _refuse_nothing(imagery, found)
        if not found.scenes:
            days = sorted(search.other_days)
            span = Note(f"{len(days)} days from {days[0]} to {days[-1]}", f"{days[0]} 至 {days[-1]} 的 {len(days)} 天")
            has = joined(days) if len(days) <= 12 else span
            en = f"No scene is of the dates asked for. The imagery has {has}."
            found.note(en, f"所选日期没有影像。现有影像的日期为 {has.zh}。")
    found.scenes = [with_settings(scene, settings) for scene in found.scenes]
    choose_scenes(found, settings, spans)
    if masks or bands:
        attach_masks(found, masks, bands, settings)
    found.scenes = list(map_threads(partial(with_checked_masks, settings=settings), found.scenes))
    verify_scenes(found, settings)
    _settle_faults(found, spans)
    list(map_threads(refuse_inverted_mask, found.optical))
    if settings.spectral_test:
        found.scenes = list(map_threads(with_spectral_test, found.scenes))
    _describe_screening(found)
    if settings.exclude and not any(reason == EXCLUDED for _, reason in found.skipped):
        found.note(
            "scenes.exclude names none of these scenes. Give a whole name, or use * for the rest of it.",
            "scenes.exclude 没有匹配到任何影像。请填写完整名称，或用 * 代替其余部分。",
        )
    for name, reason in found.skipped[:SKIPPED_NOTED]:
        found.note(f"{name} was passed over: {reason}.", f"已跳过 {name}：{reason.zh}。")
    return found
