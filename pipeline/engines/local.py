"""The local engine: scenes from a folder or a STAC catalogue, evaluated here."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from classify.postprocessing import PostProcessing
from features.acquisitions import Acquisition, Schedule
from features.calendar import Span
from features.errors import InputError
from features.grid import choose_grid
from features.local.evaluator import Evaluator
from features.local.observations import SceneObservations
from features.local.windows import LARGEST_BLOCK, Patches, blocks_of, evaluate_pixels, patches_around
from features.notes import Note
from features.parallel import map_threads
from features.recipe import Recipe
from features.scenes.find import find_scenes
from features.scenes.reader import SceneReader
from features.scenes.scene import Scene
from pipeline.areas.notes import NOT_THE_COUNTY
from pipeline.cache import StageCache, key_of
from pipeline.config.places import is_address, is_asset_id, is_rule_file
from pipeline.config.schema import Config
from pipeline.engines.base import Mapped, MapRequest, Probe, Probed, Sampled
from pipeline.engines.blocks import BlockClassifier, probabilities_around
from pipeline.engines.local_map import map_locally
from pipeline.inputs.layers import read_boundary
from pipeline.inputs.samples import Samples, read_samples
from pipeline.maps.ground import LONLAT, reproject
from pipeline.masks import Mask, Polygons, read_mask
from pipeline.model import Model
from pipeline.training import LocalTrainer

log = logging.getLogger(__name__)

SURVEY_SIDE = 256
SKIPPED_SHOWN = 10


class LocalEngine(LocalTrainer):
    name = "local"
    grid: GeoBox
    region: shapely.Geometry | None

    def __init__(self, config: Config, cache: StageCache | None) -> None:
        for key in ("samples", "boundary", "mask"):
            if (place := getattr(config, key)) and is_asset_id(place):
                raise InputError(f"{key}: there is no file {place}. An Earth Engine id needs imagery on Earth Engine.")
        self.config, self.cache = config, cache
        self.boundary = read_boundary(config.boundary, config.boundary_crs) if config.boundary else None
        self.notes: list[str] = []
        self.caveats: list[Note] = []
        if self.boundary is None and is_address(config.require("imagery")):
            if config.place.box is None:
                raise InputError("A catalogue needs a region. Give --boundary with its outline.")
            self.boundary = shapely.box(*config.place.box)
            self.caveats.append(NOT_THE_COUNTY)
        self._found: dict[tuple[str, str], Scene] = {}
        self._scenes: tuple[Scene, ...] = ()
        self.mask: Mask | None = None

    def read_samples(self) -> Samples:
        config = self.config
        return read_samples(config.require("samples"), config.label, config.sample_file, config.classes)

    def survey(self, spans: list[Span] | None) -> list[Acquisition]:
        bounds = None if self.boundary is None else self.boundary.bounds
        found = find_scenes(self.config.require("imagery"), self.config.scenes, bounds=bounds, spans=spans)
        if not self._found:
            skipped = [f"{name} was passed over: {reason}." for name, reason in found.skipped[:SKIPPED_SHOWN]]
            self.notes = [*found.notes, *skipped]
        self._found |= {(scene.id, str(scene.day)): scene for scene in found.scenes}
        # Ascending and descending passes see a field from opposite sides, so only the commoner direction is used.
        orbits = sorted(str(scene.orbit) for scene in found.scenes if scene.sensor.radar)
        orbit = max(orbits, key=orbits.count) if orbits and self.config.features.radar else None
        scenes = [scene for scene in found.scenes if not scene.sensor.radar or str(scene.orbit) == orbit]
        return list(map_threads(self._acquisition, scenes, self.config.compute.threads))

    def _acquisition(self, scene: Scene) -> Acquisition:
        def shares() -> tuple[float, float]:
            return self._covered_and_clear(scene)

        key = key_of(scene.fingerprint, self.boundary)
        covered, clear = self.cache.record("survey", key, tuple[float, float], shares) if self.cache else shares()
        return Acquisition(scene.id, scene.day, scene.sensor, scene.level, covered, clear, scene.cloud_source)

    def _covered_and_clear(self, scene: Scene) -> tuple[float, float]:
        """Shares of the region, or of the scene itself where there is no boundary."""
        try:
            grid = choose_grid([scene], self.boundary)
        except InputError:
            return 0.0, 0.0
        coarse = grid.zoom_out(math.ceil(max(grid.shape) / SURVEY_SIDE))
        inside = np.ones(coarse.shape.yx, bool)
        if self.boundary is not None and (within := _outline(self.boundary, coarse).covers(coarse)).any():
            inside = within
        reader = SceneReader(scene, coarse)
        covered = np.isfinite(reader.band(scene.sensor.key_band))[inside]
        return float(covered.mean()), float((covered & ~reader.cloudy()[inside]).mean())

    def choose(self, schedule: Schedule) -> str:
        config = self.config
        self._scenes = tuple(self._found[scene.id, str(scene.day)] for scene in schedule.used)
        self.grid = choose_grid(self._scenes, self.boundary)
        self.region = None if self.boundary is None else _outline(self.boundary, self.grid).shapes[0]
        if config.mask and not is_rule_file(config.mask):
            self.mask = read_mask(Path(config.mask), config.map.mask_values, self.grid)
        return key_of(
            [(scene.id, scene.fingerprint) for scene in self._scenes], schedule.series, self.grid, self.region
        )

    def sample(self, recipe: Recipe, names: Sequence[str], rows: np.ndarray, columns: np.ndarray) -> Sampled:
        evaluator, threads = Evaluator(recipe, names), self.config.compute.threads
        return Sampled(*evaluate_pixels(evaluator, self._scenes, self.grid, rows, columns, threads))

    def render(self, recipe: Recipe, names: Sequence[str], window: GeoBox) -> np.ndarray:
        evaluator = Evaluator(recipe, names)
        image = np.empty((len(names), *window.shape.yx), np.float32)
        blocks = blocks_of(window, LARGEST_BLOCK)
        pieces = map_threads(
            lambda block: evaluator.evaluate(SceneObservations(self._scenes, window[block.slices])), blocks
        )
        for block, piece in zip(blocks, pieces, strict=True):
            image[:, *block.slices] = piece
        return image

    def classify(self, model: Model, window: GeoBox) -> np.ndarray:
        return self._block_classifier(model)(window)["map"]

    def probe(self, probes: Sequence[Probe], options: Sequence[PostProcessing]) -> list[Probed]:
        widest = max(options, key=lambda post: post.halo)
        evaluator = BlockClassifier(replace(probes[0].model, postprocessing=widest), self._scenes).evaluator
        classes, halo = len(probes[0].model.trained.table.classes), evaluator.halo + widest.halo
        shapes = [(len(options), len(probe.rows)) for probe in probes]
        results = [Probed(np.empty(shape, int), np.empty((*shape, classes), np.float32)) for shape in shapes]

        def look(task: tuple[Patches, Model, Probed]) -> None:
            patches, model, result = task
            stack, clear_days = patches.evaluate(evaluator, self._scenes, self.grid)
            features, guides = np.split(stack, [len(model.features)])
            wanted = np.zeros(clear_days.shape, bool)
            wanted[patches.at] = True
            raw = probabilities_around(model, features, wanted, widest.halo)
            for number, post in enumerate(options):
                labels, chances = post.apply(raw, guides, clear_days > 0)
                result.labels[number, patches.chosen] = labels[patches.at]
                result.probabilities[number, patches.chosen] = chances[:, *patches.at].T

        tasks = [
            (patches, probe.model, result)
            for probe, result in zip(probes, results, strict=True)
            for patches in patches_around(probe.rows, probe.columns, halo, len(evaluator.rows))
        ]
        list(map_threads(look, sorted(tasks, key=lambda task: task[0].block), self.config.compute.threads))
        return results

    def adopt(self, model: Model) -> Model:
        self.notes += model.notes_for(self.name)
        if model.trained.estimator is not None:
            return model
        self.notes.append(
            "The model's classifier was trained on Earth Engine. It was trained again here, on the same table with "
            "the same settings, so the map can differ from the one that Earth Engine would make."
        )
        log.warning(self.notes[-1])
        return replace(model, trained=self.train(model.trained.learner, model.trained.table))

    def map(self, request: MapRequest, folder: Path) -> Mapped:
        assert self.cache is not None
        classifier = replace(self._block_classifier(request.model), familiarity=request.familiarity)
        return map_locally(classifier, self.grid, request, folder, self.cache, self.config.compute)

    def _block_classifier(self, model: Model) -> BlockClassifier:
        region = None if self.region is None else Polygons(np.array([self.region]))
        return BlockClassifier(model, self._scenes, region, self.mask)


def _outline(boundary: shapely.Geometry, grid: GeoBox) -> Polygons:
    return Polygons(shapely.make_valid(reproject(np.array([boundary]), LONLAT, grid.crs)))
