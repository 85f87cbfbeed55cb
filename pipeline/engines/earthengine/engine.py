"""The Earth Engine engine: scenes stay on the server, and only tables and previews come home."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import ee
import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from classify.earthengine.registry import SERVER_FORMS
from classify.postprocessing import PostProcessing
from features.acquisitions import Acquisition, Schedule
from features.calendar import Span
from features.earthengine import literals
from features.earthengine.client import Client
from features.earthengine.evaluator import Evaluator
from features.earthengine.granules import RADAR, Collection, Granule, collection_named
from features.earthengine.reading import read_pixels, read_window
from features.earthengine.signin import find_account
from features.earthengine.survey import Surveyor
from features.errors import InputError
from features.grid import grid_for_boundary, utm_zone
from features.notes import Note
from features.recipe import Recipe
from pipeline.cache import StageCache, key_of
from pipeline.config.places import is_asset_id, is_rule_file
from pipeline.config.schema import Config
from pipeline.engines.base import Mapped, MapRequest, Probe, Probed, Sampled
from pipeline.engines.earthengine import places
from pipeline.engines.earthengine.cropland import Cropland, read_cropland
from pipeline.engines.earthengine.destinations import Destination, choose_destinations
from pipeline.engines.earthengine.images import MapImages
from pipeline.engines.earthengine.mapping import Mapper, read_layers
from pipeline.engines.earthengine.training import ServerTrainer, check_learner, thinning_notes
from pipeline.inputs.layers import read_boundary
from pipeline.inputs.samples import Samples, read_samples, samples_from_frame
from pipeline.maps.ground import LONLAT, reproject
from pipeline.model import Model
from pipeline.stages.assessment import learner_for, main_candidate

log = logging.getLogger(__name__)

MOST_BOUNDARY_VERTICES = 30_000


class EarthEngine(ServerTrainer):
    """Making one checks the settings, signs in and finds the boundary, so that those fail before any work."""

    name = "earthengine"
    grid: GeoBox
    region: shapely.Geometry | None

    def __init__(self, config: Config, cache: StageCache | None) -> None:
        super().__init__()
        self.config, self.cache = config, cache
        self.notes: list[str] = []
        self.caveats: list[Note] = []
        self.granules: tuple[Granule, ...] = ()
        self.cropland: Cropland | None = None
        self._collections = _collections(config)
        for name in (main_candidate(config).classifier, *config.assessment.compare):
            check_learner(learner_for(name, config))
        account = find_account(config.project, config.earthengine)
        if cache:
            choose_destinations(config, account)
        if not (config.boundary or config.place.point):
            raise InputError("A collection needs a region. Give --boundary with its outline.")
        self.client = Client(account, config.earthengine)
        self._destinations = self.destinations() if cache else {}
        self._boundary = self._read_boundary()
        rough = grid_for_boundary(self._boundary, self._collections[0].metres)
        self._surveyor = Surveyor(self.client, rough, self._outline_on(rough))

    def destinations(self) -> dict[str, Destination]:
        """Where each export would go. An asset folder must exist already."""
        chosen = choose_destinations(self.config, self.client.account)
        for folder in {to.folder for to in chosen.values() if to.kind == "asset" and not to.folder.endswith("/assets")}:
            places.describe_asset(self.client, "earthengine.folder", folder)
        return chosen

    def _read_boundary(self) -> shapely.Geometry:
        place, crs = self.config.boundary, self.config.boundary_crs
        if place is None:
            outline, credit = places.find_county(self.client, self.config.place)
            self.notes.append(credit)
            return outline
        if is_asset_id(place):
            return places.outline_of(places.read_table(self.client, "boundary", place), crs, place)
        return read_boundary(place, crs)

    def _outline_on(self, grid: GeoBox) -> shapely.Geometry:
        return shapely.make_valid(reproject(np.array([self._boundary]), LONLAT, grid.crs))[0]

    def read_samples(self) -> Samples:
        config, place = self.config, self.config.require("samples")
        if is_asset_id(place):
            table = places.read_table(self.client, "samples", place)
            return samples_from_frame(table, config.label, config.sample_file, config.classes, place)
        return read_samples(place, config.label, config.sample_file, config.classes)

    def survey(self, spans: list[Span] | None) -> list[Acquisition]:
        assert spans, "a collection is only opened with dates or a season"
        scenes = [scene for collection in self._collections for scene in self._surveyor.survey(collection, spans)]
        return sorted(scenes, key=lambda scene: (scene.sensor.radar, scene.day, scene.id))

    def choose(self, schedule: Schedule) -> str:
        config, main = self.config, self._collections[0]
        self.granules = tuple(self._surveyor.granules[scene.id] for scene in schedule.used)
        # In the CRS that most scenes have, those are read without resampling.
        votes = Counter(granule.crs for granule in self.granules if granule.collection.sensor == main.sensor)
        home = str(utm_zone(self._boundary))
        zones = [name for name in votes if name.startswith("EPSG:32")] or [home]
        crs = min(zones, key=lambda name: (-votes[name], name != home, name))
        self.grid = grid_for_boundary(self._boundary, main.metres, crs)
        outline = np.array([self._outline_on(self.grid)])
        remedy = "Simplify it in a GIS, or map the region in parts with --counties."
        [self.region], notes = places.simplified(outline, MOST_BOUNDARY_VERTICES, self.grid, "the boundary", remedy)
        if config.mask and not is_rule_file(config.mask):
            self.cropland = read_cropland(self.client, config.mask, config.map.mask_values, self.grid)
            notes += self.cropland.notes
        self.notes += [*notes, *_imagery_notes(self.granules)]
        return key_of(
            config.earthengine.url, self.granules, schedule.series, self.grid, self.region, self._mask_version
        )

    @property
    def _mask_version(self) -> str | None:
        return self.cropland.version if self.cropland else None

    def evaluator(self, recipe: Recipe, pinned: bool = True) -> Evaluator:
        """The recipe on the chosen scenes and grid."""
        return Evaluator(recipe, self.granules, self.grid, pinned)

    def inside(self) -> ee.Image:
        """1 in the region and 0 outside it."""
        return literals.covered_by(literals.polygons([self.region], [1], self.grid))

    def images(self, model: Model, pinned: bool = True) -> MapImages:
        cropland = self.cropland.image if self.cropland else None
        return MapImages(model, self.form(model.trained), self.evaluator(model.recipe, pinned), self.inside(), cropland)

    def sample(self, recipe: Recipe, names: Sequence[str], rows: np.ndarray, columns: np.ndarray) -> Sampled:
        evaluator = self.evaluator(recipe)
        image = evaluator.image(names).addBands(evaluator.clear_days())
        values = read_pixels(self.client, image, len(names) + 1, self.grid, rows, columns)
        return Sampled(values[:, :-1].copy(), values[:, -1].astype(np.uint16))

    def render(self, recipe: Recipe, names: Sequence[str], window: GeoBox) -> np.ndarray:
        return read_window(self.client, self.evaluator(recipe).image(names), len(names), window)

    def classify(self, model: Model, window: GeoBox) -> np.ndarray:
        codes = {"map": self.images(model).layers()["map"]}
        return read_layers(self.client, codes, window, self.config.earthengine.tile_size)["map"]

    def probe(self, probes: Sequence[Probe], options: Sequence[PostProcessing]) -> list[Probed]:
        def look(probe: Probe) -> Probed:
            images, bands = self.images(probe.model), len(probe.model.trained.table.classes) + 1
            stack = literals.stacked([part.toFloat() for post in options for part in images.finished(post)])
            values = read_pixels(self.client, stack, len(options) * bands, self.grid, probe.rows, probe.columns)
            values = values.reshape(len(values), len(options), bands).swapaxes(0, 1)
            return Probed(values[..., 0].astype(int), values[..., 1:])

        return [look(probe) for probe in probes]

    def adopt(self, model: Model) -> Model:
        learner = model.trained.learner
        check_learner(learner)
        self.notes += model.notes_for(self.name)
        if model.trained.estimator is None or learner.name not in SERVER_FORMS:
            return model
        if learner.name != "mdc":
            self.notes.append(
                "The model's classifier was trained locally. It was trained again on Earth Engine, on the same table "
                "with the same settings, so the map can differ from the one that the local engine would make."
            )
            log.warning(self.notes[-1])
        return replace(model, trained=self.train(learner, model.trained.table))

    def map(self, request: MapRequest, folder: Path) -> Mapped:
        assert self.cache is not None
        self.notes += thinning_notes(request.model.trained)
        mapper = Mapper(self.client, self.cache, self.images(request.model), self.region, request)
        return mapper.deliver(folder, self._destinations, self._mask_version)


def _collections(config: Config) -> list[Collection]:
    """The imagery first, then any more of its kind, then radar."""
    names = dict.fromkeys([config.require("imagery"), *config.earthengine.more_collections])
    main, *more = map(collection_named, names)
    for other in more:
        if (other.sensor, other.level) != (main.sensor, main.level):
            raise InputError(
                f"earthengine.more_collections: {other.id} is not of the sensor and level of {main.id}. Leave it out."
            )
    radar = [collection_named(RADAR)] if config.features.radar and not main.sensor.radar else []
    return [main, *more, *radar]


def _imagery_notes(granules: Sequence[Granule]) -> list[str]:
    notes = []
    optical = [granule for granule in granules if granule.collection.sensor.name == "sentinel-2"]
    if unscored := [granule for granule in optical if granule.least_score is None]:
        notes.append(
            f"Cloud Score+ has nothing for {len(unscored)} of the {len(optical)} Sentinel-2 scenes, the first on "
            f"{unscored[0].day}. They were masked by {unscored[0].cloud_source} alone."
        )
    if orbit := next((granule.orbit for granule in granules if granule.orbit), None):
        notes.append(f"Only Sentinel-1's {orbit} passes were used.")
    return notes
