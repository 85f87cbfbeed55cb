"""Which of the scenes found can be used together."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, time

from features.errors import InputError
from features.notes import Note, joined
from features.scenes import names
from features.scenes.evidence import Basis
from features.scenes.identity import family
from features.scenes.repeats import drop_repeats
from features.scenes.scene import EXCLUDED, UNCALIBRATED, Found, Scene, Spans, in_spans
from features.scenes.settings import SceneSettings
from features.sensors import sensor_named
from features.sensors.definition import UNKNOWN_LEVEL


def _keep_only(found: Found, kind: Callable[[Scene], str], key: str, wanted: str | None) -> None:
    present = sorted({kind(scene) for scene in found.optical})
    if not (wanted and present):
        return
    if wanted.lower() not in map(str.lower, present):
        raise InputError(f"scenes.{key} is {wanted!r}, but the imagery has {', '.join(present)}. Name one of those.")
    found.drop(
        lambda s: not s.sensor.radar and kind(s).lower() != wanted.lower(),
        Note(f"scenes.{key} is {wanted}", f"scenes.{key} 为 {wanted}"),
    )


def _drop_strays(found: Found) -> None:
    """Drop colour pictures and lone bands that lie beside fuller scenes, since they were made from those."""

    def is_stray(scene: Scene) -> bool:
        colours = {scene.sensor.band_for(role) for role in ("red", "green", "blue")}
        is_picture = scene.level == UNCALIBRATED and set(scene.sensor.bands) <= colours
        return not scene.sensor.radar and (is_picture or (len(scene.sensor.bands) == 1 and not scene.version))

    if not all(map(is_stray, found.optical)):
        found.drop(
            is_stray,
            Note(
                "it is a colour picture or a lone band, beside scenes with more bands",
                "是彩色图片或单个波段，而其他影像的波段更多",
            ),
        )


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
    if settings.date and all(scene.dated for scene in found.scenes) and {s.day for s in found.scenes} - {settings.date}:
        found.note(
            "scenes.date is not used, since the scenes have their own dates. A table in scenes.dates corrects those.",
            "影像自带日期，未使用 scenes.date；如需更正，请用 scenes.dates 逐一指定。",
        )
    if day:
        given = datetime.combine(day, time())
        found.scenes = [
            scene if scene.dated else replace(scene, time=given).decided_by(date=Basis.SETTING)
            for scene in found.scenes
        ]
        found.drop(
            lambda scene: not in_spans(scene.time, spans),
            Note(f"its date, {day}, is not among those asked for", f"其日期 {day} 不在所选日期之内"),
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
    sensor = sensor_named(scene.sensor.name).sensor(filter(None, bands))
    return replace(scene, sensor=sensor, layers=tuple(pair for pair in scene.layers if pair[0] in sensor.bands))


def _reject_lacking(found: Found, scenes: list[Scene], wanted: list[str], remedy: str) -> None:
    lacks = {s.id: [b for b in wanted if not s.sensor.band_for(names.band_name(b) or b)] for s in scenes}
    for missing in dict.fromkeys(tuple(bands) for bands in lacks.values() if bands):
        lacking, listed = [scene for scene in scenes if tuple(lacks[scene.id]) == missing], joined(missing)
        found.reject(
            lacking, Note(f"it lacks {listed}", f"缺少 {listed.zh}"), f"{lacking[0].id} lacks {listed}, {remedy}"
        )


def _settle_bands(found: Found, settings: SceneSettings) -> None:
    """Leave the optical scenes with one set of bands, and the radar ones too."""
    if settings.only_bands:
        remedy = "which scenes.only_bands names. Take it off that list, or name the scene in scenes.exclude."
        _reject_lacking(found, found.optical, list(settings.only_bands), remedy)
        found.scenes = [_keep_bands(scene, settings.only_bands) for scene in found.scenes]
    for name in {scene.sensor.name for scene in found.scenes}:
        scenes = [scene for scene in found.scenes if scene.sensor.name == name]
        every = list(dict.fromkeys(band for scene in scenes for band in scene.sensor.bands))
        remedy = "which other scenes have. Fetch it again, or name it in scenes.exclude"
        remedy += "." if scenes[0].sensor.radar else ", or list the shared bands in scenes.only_bands."
        _reject_lacking(found, scenes, every, remedy)


def choose_scenes(found: Found, settings: SceneSettings, spans: Spans | None) -> None:
    """Leave in `found` one optical sensor at one level with one set of bands, each acquisition once, and any radar."""
    found.drop(lambda scene: settings.excludes(scene.id, scene.day), EXCLUDED)
    _keep_only(found, lambda scene: scene.sensor.name, "sensor", settings.sensor and family(settings.sensor))
    _keep_only(found, lambda scene: scene.level, "level", settings.level)
    _drop_strays(found)
    if found.faults is not None:
        # An item that lacks a band must not displace a whole one of the same acquisition.
        _settle_bands(found, settings)
    if not settings.date and any(scene.dated for scene in found.optical):
        found.drop(
            lambda scene: not scene.dated,
            Note("it has no date in its name or tags, and the other scenes do", "文件名和标签中没有日期，而其他影像有"),
        )
    drop_repeats(found, settings)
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
    _settle_bands(found, settings)
