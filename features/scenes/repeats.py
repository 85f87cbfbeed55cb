"""Telling the tiles of one day from repeats and from rivals, by their footprints and their pixels."""

import re
from collections import defaultdict
from collections.abc import Callable
from datetime import time

import numpy as np
import shapely

from features.errors import InputError
from features.grid import footprint
from features.notes import Note
from features.scenes.dating import TILE_OVERLAP
from features.scenes.evidence import Basis
from features.scenes.remedies import exclusion
from features.scenes.scene import UNCALIBRATED, Found, Scene
from features.scenes.settings import SceneSettings
from features.scenes.survey import MIN_PIXELS, Survey

SURFACE_LEVELS = ("L2A", "L2")
# A repeat adds less ground than this. Deliveries of different levels are framed a little differently.
NEW_GROUND, NEW_GROUND_OF_ANOTHER_LEVEL = 0.0002, 0.05
SAME_FRAME = 0.95
# Catalogues simplify footprints by about this many degrees.
OUTLINE_SLACK = 0.002
# The median difference between copies of an image, and between deliveries of one pass that were corrected apart.
SAME_IMAGE, SAME_PASS = 0.002, 0.02
DECIBELS_PER_REFLECTANCE = 25
_TILE = re.compile(r"(?<![A-Za-z0-9])(?:T?\d\d[C-X][A-Z]{2}|(?<=L[CETO]0\d_)(?:L\w{3}_)?\d{6})(?![A-Za-z0-9])")


def _merit(scene: Scene) -> tuple:
    return (
        scene.level in SURFACE_LEVELS,
        scene.version,
        scene.level != UNCALIBRATED,
        len(scene.sensor.bands),
        bool(scene.masks),
    )


def _overlap(one: Scene, other: Scene, of: Callable[[float, float], float] = min) -> float:
    """The ground that two frames share, as a share `of` the smaller or the larger."""
    a, b = footprint(one.grid), footprint(other.grid)
    return a.intersection(b).area / of(a.area, b.area) if a.intersects(b) else 0


def _is_other_pass(one: Scene, other: Scene) -> bool:
    """Whether two scenes of one day were taken at different times. On one grid, both must give their time."""
    are_timed = time() not in (one.time.time(), other.time.time()) or one.grid != other.grid
    return are_timed and abs((one.time - other.time).total_seconds()) > (1800 if one.version else 0)


def _refuse_rival(scene: Scene, kept: Scene, settings: SceneSettings) -> None:
    """Stop if two rasters show the same ground on what is taken for one day, and show it differently."""
    is_dated = scene.dated and scene.evidence.date != Basis.FOLDER
    if is_dated and (_merit(kept)[:3] > _merit(scene)[:3] or _TILE.findall(scene.id) != _TILE.findall(kept.id)):
        return
    small, large = sorted((scene, kept), key=lambda one: footprint(one.grid).area)
    own, other = Survey(small), Survey(large, small)
    both = own.seen & other.seen
    # The data of the one that has less, as a share of the smaller frame.
    least = min(own.seen.mean(), Survey(large).seen.mean() * footprint(large.grid).area / footprint(small.grid).area)
    if both.sum() < MIN_PIXELS or both.mean() < (0.5 if is_dated else TILE_OVERLAP) * least:
        return
    is_of_a_pass = is_dated and (scene.time.time() != time() or _TILE.search(scene.id))
    limit = (SAME_PASS if is_of_a_pass else SAME_IMAGE) * (DECIBELS_PER_REFLECTANCE if scene.sensor.radar else 1)
    gaps = (
        np.abs(own.band(band) - other.band(band))[both] for band in small.sensor.bands if band in large.sensor.bands
    )
    if not any(np.sum(gap > limit) > np.isfinite(gap).sum() / 2 for gap in gaps):
        return
    fault = f"both are taken to be of {scene.day} ({scene.evidence.date})" if scene.dated else "neither has a date"
    as_tiles = "" if is_dated else " Tiles of one image take the same day."
    raise InputError(
        f"{kept.id} and {scene.id} cover the same ground with different values, and {fault}. Give each its day in its "
        f'file name, or as in scenes.dates = {{"{kept.id}" = 2022-03-12, "{scene.id}" = 2022-04-21}}.{as_tiles} '
        f"To leave one out, set {exclusion([scene], settings)}."
    )


def _new_ground(scene: Scene, kept: list[Scene]) -> float:
    """The share of a scene's data that none of the `kept` ones has."""
    if scene.outline and scene.outline.area and all(other.outline for other in kept):
        slack = min(OUTLINE_SLACK, scene.outline.area**0.5 / 100)
        rest = scene.outline.difference(shapely.union_all([other.outline for other in kept]).buffer(slack))
        return rest.area / scene.outline.area
    seen = Survey(scene).seen
    if not seen.any():
        return 1  # its data may lie between the pixels that were looked at
    return float(np.mean(~np.any([Survey(other, scene).seen for other in kept], axis=0)[seen]))


def drop_repeats(found: Found, settings: SceneSettings) -> None:
    """Keep each piece of ground of each acquisition once: surface reflectance first, and then the latest version."""
    kept: dict[tuple, list[Scene]] = defaultdict(list)
    # Of equals, the shortest name is the original, and the last in order is the latest to be processed.
    for scene in sorted(found.scenes, key=lambda scene: (_merit(scene), -len(scene.id), scene.id), reverse=True):
        same_day = kept[scene.sensor.name, scene.day, scene.orbit]
        peers = [peer for peer in same_day if _overlap(peer, scene) > TILE_OVERLAP and not _is_other_pass(peer, scene)]
        for peer in peers if not scene.version else ():
            _refuse_rival(scene, peer, settings)
        twins = [peer for peer in peers if _overlap(peer, scene, max) > SAME_FRAME]
        least = NEW_GROUND if all(twin.level == scene.level for twin in twins) else NEW_GROUND_OF_ANOTHER_LEVEL
        if twins and _new_ground(scene, twins) < least:
            reason = Note(f"it is the same acquisition as {twins[0].id}", f"与 {twins[0].id} 是同一次成像")
            found.skipped.append((scene.id, reason))
        else:
            same_day.append(scene)
    found.scenes = [scene for scenes in kept.values() for scene in scenes]
