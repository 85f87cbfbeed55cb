"""The Earth Engine engine: scenes stay on the server, and only tables and finished rasters come home."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import date
from functools import reduce
from pathlib import Path
from typing import Self

import ee
import geopandas as gpd
import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from classify.familiarity import Familiarity
from classify.postprocessing import PostProcessing
from classify.registry import classifier_type
from classify.rules.earthengine import check_exact
from classify.rules.steps import Plan
from features.earthengine import literals
from features.earthengine.client import Client
from features.earthengine.composites import SceneComposites
from features.earthengine.evaluator import Evaluator
from features.earthengine.failures import WIDEST_IMAGE
from features.earthengine.granules import Granule
from features.earthengine.reading import read_pixels, read_window
from features.notes import Note
from features.recipe import Recipe
from pipeline.cache import key_of
from pipeline.engines.base import BlockClassifier, Imagery, Mapped, MapRequest, Probe, Probed, RuleInputs, Sampled
from pipeline.engines.cost import Cost
from pipeline.engines.earthengine import places
from pipeline.engines.earthengine.blocks import ServerBlocks, ServerRuleBlocks
from pipeline.engines.earthengine.chain import Chain
from pipeline.engines.earthengine.code_editor import SCRIPT_FILE, code_editor_script
from pipeline.engines.earthengine.cropland import Cropland
from pipeline.engines.earthengine.destinations import choose_destinations, scratch_folder
from pipeline.engines.earthengine.images import MapImages
from pipeline.engines.earthengine.ledger import Call, ledger_path
from pipeline.engines.earthengine.mapping import Mapper
from pipeline.engines.earthengine.stored import StoredSeason, outline_around, reach_of, stored_bytes
from pipeline.engines.earthengine.training import ServerTrainer, check_learner, thinning_notes
from pipeline.maps.rasters import CLASS_MAP
from pipeline.model import Model

# The service classifies a whole tile for each point. Tiles of 32 pixels still hold the widest usual smoothing.
PROBE_TILE_SCALE = 8
TRAINED_AGAIN = Note(
    "The model's classifier was trained locally. It was trained again on Earth Engine, on the same table with the "
    "same settings, so the map can differ from the one that the local engine would make.",
    "模型的分类器原在本地训练，现用相同的样本和参数在 Earth Engine 上重新训练，结果可能与本地不同。",
)


@dataclass(frozen=True, eq=False, kw_only=True)
class EarthEngineImagery(Imagery):
    """Scenes that Earth Engine reads."""

    engine = "earthengine"

    client: Client
    granules: tuple[Granule, ...]
    trainer: ServerTrainer
    region: shapely.Geometry
    mask: Cropland | None
    today: date
    chain: Chain | None = None
    """The tasks of the job that it serves. Without one, everything is asked for directly."""
    stored: StoredSeason | None = None

    def for_job(self, command: str, argument: Path | None = None, samples: bool = False) -> Self:
        config, series, scenes = self.config, self.schedule.series, tuple(s.id for s in self.schedule.acquisitions)
        call = Call(command, str(argument) if argument else None, self.today, config.deciding_settings(), scenes)
        chain = Chain(
            self.client, ledger_path(config.require("out")), call, scratch_folder(config, self.client.account)
        )
        if not samples or stored_bytes(config, self.region, self.grid, series) is None:
            return replace(self, chain=chain)
        source = SceneComposites(self.granules)
        stored = StoredSeason(chain, source, series, self.grid, self.region, reach_of(config), self.mask)
        return replace(self, chain=chain, stored=stored)

    def publishing(self) -> AbstractContextManager[None]:
        return self.chain.closing() if self.chain else super().publishing()

    def cost(self) -> Cost:
        size = stored_bytes(self.config, self.region, self.grid, self.schedule.series)
        return Cost.of(outline_around(self.region, self.grid, reach_of(self.config)), self.grid, self.schedule, size)

    def read_table(self, setting: str) -> gpd.GeoDataFrame:
        return places.read_table(self.client, setting, self.config.require(setting))

    def evaluator(self, recipe: Recipe, pinned: bool = True) -> Evaluator:
        """The recipe on the chosen scenes and grid."""
        return Evaluator(recipe, self.granules, self.grid, pinned, self.stored.composites if self.stored else None)

    @property
    def _cropland(self) -> ee.Image | None:
        if self.mask is None:
            return None
        return self.stored.cropland if self.stored else self.mask.image

    def _store(self) -> None:
        if self.stored:
            self.stored.obtain()

    def _read(
        self, image: ee.Image, count: int, rows: np.ndarray, columns: np.ndarray, tile_scale: int = 1
    ) -> np.ndarray:
        self._store()
        return read_pixels(self.client, image, count, self.grid, rows, columns, self.chain, tile_scale)

    def inside(self) -> ee.Image:
        """1 in the region and 0 outside it."""
        return literals.covered_by(literals.polygons([self.region], self.grid))

    def images(self, model: Model, pinned: bool = True) -> MapImages:
        """The model's map as images. Unless `pinned`, neighbourhoods follow the pixels that are asked for."""
        classifier, evaluator = self.trainer.image_classifier(model.trained), self.evaluator(model.recipe, pinned)
        return MapImages(model, classifier, evaluator, self.inside(), self._cropland)

    def _sample(self, recipe: Recipe, names: Sequence[str], rows: np.ndarray, columns: np.ndarray) -> Sampled:
        evaluator = self.evaluator(recipe)
        bands = [*evaluator.bands(names), *(day for one in recipe.series for day in evaluator.composites.days(one))]
        values = self._read(literals.BandStack(bands), len(bands), rows, columns)
        return Sampled.of(recipe, values[:, : len(names)].copy(), values[:, len(names) :])

    def _unmasked(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        assert self._cropland is not None
        return self._read(self._cropland, 1, rows, columns)[:, 0] > 0

    def render(self, recipe: Recipe, names: Sequence[str], window: GeoBox) -> np.ndarray:
        # A picture is not worth storing the season for.
        source = replace(self, stored=None) if self.stored and not self.stored.chain.has(self.stored.order) else self
        return read_window(self.client, source.evaluator(recipe).image(names), len(names), window)

    def probe(self, probes: Sequence[Probe], options: Sequence[PostProcessing]) -> list[Probed]:
        def look(probe: Probe) -> Probed:
            model, bands = probe.model, len(probe.model.trained.table.classes) + 1

            def read() -> dict[str, np.ndarray]:
                images = self.images(model)
                stack = literals.stacked([part.toFloat() for post in options for part in images.post_processed(post)])
                return {"values": self._read(stack, len(options) * bands, probe.rows, probe.columns, PROBE_TILE_SCALE)}

            trained = model.trained.learner, model.trained.table
            key = key_of(self.key, model.recipe, trained, options, probe.rows, probe.columns)
            values = self.cache.arrays("probe", key, read)["values"].reshape(-1, len(options), bands).swapaxes(0, 1)
            return Probed(values[..., 0].astype(int), values[..., 1:])

        return [look(probe) for probe in probes]

    def adopt(self, model: Model) -> tuple[Model, list[Note]]:
        trained, kind = model.trained, classifier_type(model.trained.learner.name)
        check_learner(trained.learner)
        notes = model.notes_for(self.engine)
        if trained.estimator is not None and kind.trained_by_service:
            notes += [] if kind.same_on_both_engines else [TRAINED_AGAIN]
            model = replace(model, trained=self.trainer.train(trained.learner, trained.table))
        return model, [*notes, *thinning_notes(model.trained, self.trainer.image_classifier(model.trained))]

    def classifier(self, model: Model, familiarity: Familiarity | None = None) -> ServerBlocks:
        images, halo = self.images(model), model.recipe.halo(model.features) + model.postprocessing.halo
        bands = max(len(model.features), WIDEST_IMAGE)
        return ServerBlocks(
            self.client, self.region, images.evaluator, images.rasters(familiarity), bands, halo, self._store
        )

    def rule_classifier(self, plan: Plan, inputs: RuleInputs) -> ServerRuleBlocks:
        if self.config.rules.tune:
            # Tuning may take any threshold to the top of its range, and that should not be refused only afterwards.
            highest = {name: one.range[1] for name, one in plan.tree.file.thresholds.items() if one.range}
            check_exact(replace(plan, tree=plan.tree.with_values(highest)))
        evaluator = self.evaluator(inputs.recipe)
        features = evaluator.layers([inputs.features[name] for name in plan.inputs])
        layers = {name: features[inputs.features[name]] for name in plan.inputs}
        return ServerRuleBlocks(self.client, self.region, plan, layers, evaluator, self.inside())

    def masked_by(self, classifier: BlockClassifier, kept: Sequence[int], key: str) -> Self:
        assert isinstance(classifier, ServerBlocks)
        cropland = reduce(ee.Image.Or, map(classifier.images[CLASS_MAP.name].eq, kept))
        return replace(self, mask=Cropland(cropland), mask_key=key)

    def map(self, request: MapRequest, folder: Path) -> Mapped:
        assert self.chain, "tasks are recorded in a job's folder"
        if self.stored:
            self.chain.recall(self.stored.order)
        mapper = Mapper(request, self.chain, self.mask.version if self.mask else None)
        mapped = mapper.deliver(folder, choose_destinations(self.config, self.client.account), self.cache)
        script = code_editor_script(self, self.granules, request, mapped.location.asset)
        (folder / SCRIPT_FILE).write_text(script, encoding="utf-8")
        return mapped
