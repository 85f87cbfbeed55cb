"""Which of the scenes found can be used together."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, time

from features.errors import InputError
from features.notes import Note
from features.scenes import names
from features.scenes.scene import UNCALIBRATED, Found, Scene, Spans, in_spans
from features.scenes.settings import SceneSettings
from features.sensors import sensor_named
from features.sensors.definition import UNKNOWN_LEVEL

SURFACE_LEVELS = ("L2A", "L2")
# Two deliveries of a Landsat scene are framed a little differently.
SAME_FRAME = 0.02


def _drop(found: Found, unwanted: Callable[[Scene], object], en: str, zh: str) -> None:
    found.skipped += [(scene.id, Note(en, zh)) for scene in found.scenes if unwanted(scene)]
    found.scenes = [scene for scene in found.scenes if not unwanted(scene)]


def _keep_only(found: Found, kind: Callable[[Scene], str], key: str, wanted: str | None) -> None:
    present = sorted({kind(scene) for scene in found.optical})
    if not (wanted and present):
        return
    if wanted.lower() not in map(str.lower, present):
        raise InputError(f"scenes.{key} is {wanted!r}, but the imagery has {', '.join(present)}. Name one of those.")
    _drop(
        found,
        lambda s: not s.sensor.radar and kind(s).lower() != wanted.lower(),
        f"scenes.{key} is {wanted}",
        f"scenes.{key} 为 {wanted}",
    )


def _drop_strays(found: Found) -> None:
    """Drop colour pictures and lone bands that lie beside fuller scenes, since they were made from those."""

    def is_stray(scene: Scene) -> bool:
        is_picture = scene.level == UNCALIBRATED and set(scene.sensor.bands) <= {"red", "green", "blue"}
        return not scene.sensor.radar and (is_picture or (len(scene.sensor.bands) == 1 and not scene.version))

    if not all(map(is_stray, found.optical)):
        _drop(
            found,
            is_stray,
            "it is a colour picture or a lone band, beside scenes with more bands",
            "是彩色图片或单个波段，而其他影像的波段更多",
        )


def _same_frame(one: Scene, other: Scene) -> bool:
    a, b = one.grid.boundingbox, other.grid.boundingbox
    slack = SAME_FRAME * min(a.span_x, a.span_y) if one.version and other.version else 0
    return one.grid.crs == other.grid.crs and all(abs(p - q) <= slack for p, q in zip(a, b, strict=True))


def _drop_repeats(found: Found) -> None:
    def merit(scene: Scene) -> tuple:
        return scene.level in SURFACE_LEVELS, scene.version, len(scene.sensor.bands), bool(scene.masks)

    kept: dict[tuple, list[Scene]] = defaultdict(list)
    # Of equals, the shortest name is the original, and the last in order is the latest to be processed.
    for scene in sorted(found.scenes, key=lambda scene: (merit(scene), -len(scene.id), scene.id), reverse=True):
        peers = kept[scene.sensor.name, scene.day, scene.orbit]
        rivals = (peer for peer in peers if peer.part == scene.part or merit(peer)[:2] > merit(scene)[:2])
        twin = next((peer for peer in rivals if _same_frame(peer, scene)), None)
        if twin and not scene.dated:
            raise InputError(
                f"{twin.id} and {scene.id} cover the same ground, and neither has a date. Put each one's date in its "
                "file name, as in scene_20220312.tif."
            )
        if twin:
            found.skipped.append(
                (scene.id, Note(f"it is the same acquisition as {twin.id}", f"与 {twin.id} 是同一次成像"))
            )
        else:
            peers.append(scene)
    found.scenes = [scene for peers in kept.values() for scene in peers]


def _refuse_mixture(scenes: list[Scene], kind: Callable[[Scene], str], what: str, key: str) -> None:
    groups = defaultdict(list)
    for scene in scenes:
        groups[kind(scene)].append(scene)
    if len(groups) > 1:
        listed = " and ".join(f"{name} ({len(group)}, such as {group[0].id})" for name, group in sorted(groups.items()))
        most = max(groups, key=lambda name: len(groups[name]))
        raise InputError(
            f"The imagery mixes {what}, whose values cannot be compared: {listed}. Choose one, as in "
            f'scenes.{key} = "{most}".'
        )


def _give_dates(found: Found, settings: SceneSettings, spans: Spans | None) -> None:
    day = settings.date or (spans[0][0] if spans and len(spans) == 1 else None)
    if day:
        given = datetime.combine(day, time())
        found.scenes = [scene if scene.dated else replace(scene, time=given) for scene in found.scenes]
        _drop(
            found,
            lambda scene: not in_spans(scene.time, spans),
            f"its date, {day}, is not among those asked for",
            f"其日期 {day} 不在所选日期之内",
        )
    elif not all(scene.dated for scene in found.scenes):
        found.note(
            "The imagery has no date, so 1970-01-01 stands for it. To give it one, set scenes.date.",
            "影像没有日期，暂以 1970-01-01 代替，可用 scenes.date 指定。",
        )


def _keep_bands(scene: Scene, wanted: tuple[str, ...]) -> Scene:
    if scene.sensor.radar:
        return scene
    bands = [scene.sensor.band_for(names.band_name(name) or name) for name in wanted]
    if None in bands:
        raise InputError(
            f"scenes.only_bands names {wanted[bands.index(None)]}, but {scene.id} has {', '.join(scene.sensor.bands)}."
        )
    sensor = sensor_named(scene.sensor.name).sensor(filter(None, bands))
    return replace(scene, sensor=sensor, layers=tuple(pair for pair in scene.layers if pair[0] in sensor.bands))


def _refuse_missing_bands(scenes: list[Scene], remedy: str) -> None:
    every = dict.fromkeys(band for scene in scenes for band in scene.sensor.bands)
    for scene in scenes:
        if missing := [band for band in every if band not in scene.sensor.bands]:
            raise InputError(f"{scene.id} lacks {', '.join(missing)}, which other scenes have. {remedy}")


def choose_scenes(found: Found, settings: SceneSettings, spans: Spans | None) -> None:
    """Leave in `found` one optical sensor at one level with one set of bands, each acquisition once, and any radar."""
    _keep_only(found, lambda scene: scene.sensor.name, "sensor", settings.sensor)
    _keep_only(found, lambda scene: scene.level, "level", settings.level)
    _drop_strays(found)
    if not settings.date and any(scene.dated for scene in found.optical):
        _drop(
            found,
            lambda scene: not scene.dated,
            "it has no date in its name or tags, and the other scenes do",
            "文件名和标签中没有日期，而其他影像有",
        )
    _drop_repeats(found)
    _give_dates(found, settings, spans)
    found.scenes.sort(key=lambda scene: (scene.time, scene.id))
    optical = found.optical
    _refuse_mixture(optical, lambda scene: scene.sensor.name, "sensors", "sensor")
    stated = [scene for scene in optical if scene.level != UNKNOWN_LEVEL]
    comparable = optical if any(scene.level == UNCALIBRATED for scene in optical) else stated
    _refuse_mixture(comparable, lambda scene: scene.level, "processing levels", "level")
    if 0 < len(stated) < len(optical):
        level, count = stated[0].level, len(optical) - len(stated)
        found.note(
            f"{count} scenes do not state their level, and are taken as {level}.",
            f"有 {count} 景影像未注明处理级别，按 {level} 处理。",
        )
        found.scenes = [replace(s, level=level) if s.level == UNKNOWN_LEVEL else s for s in found.scenes]
    if settings.only_bands:
        found.scenes = [_keep_bands(scene, settings.only_bands) for scene in found.scenes]
    _refuse_missing_bands(found.optical, "Download it again, remove it, or list the shared bands in scenes.only_bands.")
    _refuse_missing_bands([scene for scene in found.scenes if scene.sensor.radar], "Add the file, or remove the scene.")
