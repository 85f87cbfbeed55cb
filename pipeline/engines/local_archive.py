"""Find and survey the scenes of a folder or a STAC catalogue."""

import math
from pathlib import Path

import numpy as np
import shapely

from features.acquisitions import Acquisition, Schedule
from features.calendar import Span, Timetable
from features.errors import InputError
from features.grid import choose_grid, footprint
from features.notes import Note
from features.parallel import map_threads
from features.scenes.evidence import Reading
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
# A region of more pixels than this, of which the scenes cover less than that share, is not the one that was meant.
VAST_REGION, LEAST_COVER = 100_000_000, 0.001


class LocalArchive:
    """The `SceneArchive` of the local engine."""

    def __init__(self, config: Config, cache: StageCache, timetable: Timetable) -> None:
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
        self._asked = [period.start for period in timetable.periods] if timetable.named_by_user else []

    def survey(self, spans: list[Span] | None) -> list[Acquisition]:
        bounds = None if self.boundary is None else self.boundary.bounds
        found = find_scenes(
            self.config.require("imagery"), self.config.scenes, bounds=bounds, spans=spans, asked=self._asked
        )
        self._notes = self._notes if self._found else tuple(found.notes)
        self._found |= {(scene.id, str(scene.day)): scene for scene in found.scenes}
        # Ascending and descending passes see a field from opposite sides, so only the commoner direction is used.
        orbits = sorted(str(scene.orbit) for scene in found.scenes if scene.sensor.radar)
        orbit = max(orbits, key=orbits.count) if orbits and self.config.features.radar else None
        scenes = [scene for scene in found.scenes if not scene.sensor.radar or str(scene.orbit) == orbit]
        if scenes:
            self._refuse_wrong_region(scenes)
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
        scaling = scene.key_layer.scaling
        reading = Reading(scaling.scale, scaling.stored_offset, scene.evidence)
        return Acquisition(scene.id, scene.day, scene.sensor, scene.level, covered, clear, scene.cloud_source, reading)

    def _refuse_wrong_region(self, scenes: list[Scene]) -> None:
        """Stop if the boundary misses the scenes or dwarfs them, which a survey would take for cloud."""
        if self.boundary is None:
            return
        covered = shapely.union_all([footprint(own) for own in {scene.grid for scene in scenes}])
        if is_address(self.config.require("imagery")) and not covered.intersects(self.boundary):
            return  # a catalogue is searched by the boundary's box, and may yet get scenes of the region
        grid = choose_grid(scenes, self.boundary)
        if grid.width * grid.height > VAST_REGION and covered.area < LEAST_COVER * footprint(grid).area:
            raise InputError(
                f"The boundary is over {1 / LEAST_COVER:,.0f} times as large as all that the scenes cover, so the map "
                "would be next to empty. Give a --boundary around the scenes, or none."
            )

    def _covered_and_clear(self, scene: Scene) -> tuple[float, float]:
        """Shares of the region, or of the scene itself where there is no boundary."""
        try:
            grid = choose_grid([scene], self.boundary)
        except InputError:
            return 0.0, 0.0
        # Only the scene's part of the region is looked at, or a small scene could fall between the survey's pixels.
        part = grid[grid.overlap_roi(choose_grid([scene], None))]
        if part.is_empty():
            return 0.0, 0.0
        coarse = part.zoom_out(math.ceil(max(part.shape) / SURVEY_SIDE))
        inside, share = np.ones(coarse.shape.yx, bool), 1.0
        if self.boundary is not None:
            outline = outline_on(coarse, self.boundary)
            within = Polygons(np.array([outline])).covers(coarse)
            inside = within if within.any() else inside
            share = shapely.box(*part.boundingbox).intersection(outline).area / outline.area if part != grid else 1.0
        reader = SceneReader(scene, coarse)
        covered = np.isfinite(reader.band(scene.sensor.key_band))[inside]
        return share * float(covered.mean()), share * float((covered & ~reader.cloudy()[inside]).mean())
