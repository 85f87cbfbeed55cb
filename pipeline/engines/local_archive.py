"""Find and survey the scenes of a folder or a STAC catalogue."""

import math
from pathlib import Path

import numpy as np
import shapely

from features.acquisitions import Acquisition, Schedule
from features.calendar import Span
from features.errors import InputError
from features.grid import choose_grid
from features.notes import Note
from features.parallel import map_threads
from features.scenes.find import find_scenes
from features.scenes.reader import SceneReader
from features.scenes.scene import Scene
from pipeline.areas.notes import NOT_THE_COUNTY
from pipeline.cache import StageCache, key_of
from pipeline.config.places import is_address, is_asset_id, is_rule_file
from pipeline.config.schema import Config
from pipeline.engines.local import LocalImagery
from pipeline.engines.masks import Polygons, outline_on, read_mask
from pipeline.inputs.layers import read_boundary
from pipeline.training import LocalTrainer

SURVEY_SIDE = 256


class LocalArchive:
    """The `SceneArchive` of the local engine."""

    def __init__(self, config: Config, cache: StageCache) -> None:
        for key in ("samples", "boundary", "mask"):
            if (place := getattr(config, key)) and is_asset_id(place):
                raise InputError(f"{key}: there is no file {place}. An Earth Engine id needs imagery on Earth Engine.")
        self.config, self.cache = config, cache
        self.boundary = read_boundary(config.boundary, config.boundary_crs) if config.boundary else None
        self._caveats: tuple[Note, ...] = ()
        if self.boundary is None and is_address(config.require("imagery")):
            if config.place.box is None:
                raise InputError("A catalogue needs a region. Give --boundary with its outline.")
            self.boundary, self._caveats = shapely.box(*config.place.box), (NOT_THE_COUNTY,)
        self._found: dict[tuple[str, str], Scene] = {}
        self._notes: tuple[Note, ...] = ()

    def survey(self, spans: list[Span] | None) -> list[Acquisition]:
        bounds = None if self.boundary is None else self.boundary.bounds
        found = find_scenes(self.config.require("imagery"), self.config.scenes, bounds=bounds, spans=spans)
        self._notes = self._notes if self._found else tuple(found.notes)
        self._found |= {(scene.id, str(scene.day)): scene for scene in found.scenes}
        # Ascending and descending passes see a field from opposite sides, so only the commoner direction is used.
        orbits = sorted(str(scene.orbit) for scene in found.scenes if scene.sensor.radar)
        orbit = max(orbits, key=orbits.count) if orbits and self.config.features.radar else None
        scenes = [scene for scene in found.scenes if not scene.sensor.radar or str(scene.orbit) == orbit]
        return list(map_threads(self._acquisition, scenes, self.config.compute.threads))

    def open(self, schedule: Schedule) -> LocalImagery:
        config, scenes = self.config, tuple(self._found[scene.id, str(scene.day)] for scene in schedule.used)
        grid = choose_grid(scenes, self.boundary)
        region = None if self.boundary is None else outline_on(grid, self.boundary)
        has_file = config.mask and not is_rule_file(config.mask)
        mask = read_mask(Path(config.require("mask")), config.map.mask_values, grid) if has_file else None
        return LocalImagery(
            config=config,
            cache=self.cache,
            trainer=LocalTrainer(),
            schedule=schedule,
            scenes=scenes,
            grid=grid,
            region=region,
            key=key_of([(scene.id, scene.fingerprint) for scene in scenes], schedule.series, grid, region),
            mask=mask,
            mask_key=mask.key if mask else "",
            notes=self._notes,
            caveats=self._caveats,
        )

    def _acquisition(self, scene: Scene) -> Acquisition:
        key = key_of(scene.fingerprint, self.boundary)
        stored = self.cache.arrays("survey", key, lambda: {"shares": np.array(self._covered_and_clear(scene))})
        covered, clear = stored["shares"].tolist()
        return Acquisition(scene.id, scene.day, scene.sensor, scene.level, covered, clear, scene.cloud_source)

    def _covered_and_clear(self, scene: Scene) -> tuple[float, float]:
        """Shares of the region, or of the scene itself where there is no boundary."""
        try:
            grid = choose_grid([scene], self.boundary)
        except InputError:
            return 0.0, 0.0
        coarse = grid.zoom_out(math.ceil(max(grid.shape) / SURVEY_SIDE))
        inside = np.ones(coarse.shape.yx, bool)
        if self.boundary is not None:
            within = Polygons(np.array([outline_on(coarse, self.boundary)])).covers(coarse)
            inside = within if within.any() else inside
        reader = SceneReader(scene, coarse)
        covered = np.isfinite(reader.band(scene.sensor.key_band))[inside]
        return float(covered.mean()), float((covered & ~reader.cloudy()[inside]).mean())
