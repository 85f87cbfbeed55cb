"""The Earth Engine engine: scenes stay on the server, and only tables and previews come home."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from features.earthengine.composites import days_by_period
from features.earthengine.evaluator import Evaluator
from features.earthengine.granules import Granule
from features.earthengine.reading import read_pixels, read_window
from features.notes import Note
from features.recipe import Recipe
from pipeline.engines.base import BlockClassifier, Imagery, Mapped, MapRequest, Probe, Probed, RuleInputs, Sampled
from pipeline.engines.earthengine import places
from pipeline.engines.earthengine.blocks import Images, ServerBlocks, ServerRuleBlocks
from pipeline.engines.earthengine.cropland import Cropland
from pipeline.engines.earthengine.destinations import choose_destinations
from pipeline.engines.earthengine.images import MapImages
from pipeline.engines.earthengine.ledger import LEDGER_FILE
from pipeline.engines.earthengine.mapping import Mapper
from pipeline.engines.earthengine.training import ServerTrainer, check_learner, thinning_notes
from pipeline.maps.rasters import CLASS_MAP
from pipeline.model import Model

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

    def read_table(self, setting: str) -> gpd.GeoDataFrame:
        return places.read_table(self.client, setting, self.config.require(setting))

    def evaluator(self, recipe: Recipe, pinned: bool = True) -> Evaluator:
        """The recipe on the chosen scenes and grid."""
        return Evaluator(recipe, self.granules, self.grid, pinned)

    def inside(self) -> ee.Image:
        """1 in the region and 0 outside it."""
        return literals.covered_by(literals.polygons([self.region], [1], self.grid))

    def images(self, model: Model, pinned: bool = True) -> MapImages:
        """The model's map as images. Unless `pinned`, neighbourhoods follow the pixels that are asked for."""
        classifier, evaluator = self.trainer.image_classifier(model.trained), self.evaluator(model.recipe, pinned)
        return MapImages(model, classifier, evaluator, self.inside(), self.mask.image if self.mask else None)

    def _sample(self, recipe: Recipe, names: Sequence[str], rows: np.ndarray, columns: np.ndarray) -> Sampled:
        days = [image for series in recipe.series for image in days_by_period(self.granules, series)]
        image = literals.stacked([self.evaluator(recipe).image(names), *days])
        values = read_pixels(self.client, image, len(names) + len(days), self.grid, rows, columns)
        return Sampled.of(recipe, values[:, : len(names)].copy(), values[:, len(names) :])

    def _unmasked(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        assert self.mask is not None
        return read_pixels(self.client, self.mask.image, 1, self.grid, rows, columns)[:, 0] > 0

    def render(self, recipe: Recipe, names: Sequence[str], window: GeoBox) -> np.ndarray:
        return read_window(self.client, self.evaluator(recipe).image(names), len(names), window)

    def probe(self, probes: Sequence[Probe], options: Sequence[PostProcessing]) -> list[Probed]:
        def look(probe: Probe) -> Probed:
            images, bands = self.images(probe.model), len(probe.model.trained.table.classes) + 1
            stack = literals.stacked([part.toFloat() for post in options for part in images.post_processed(post)])
            values = read_pixels(self.client, stack, len(options) * bands, self.grid, probe.rows, probe.columns)
            values = values.reshape(len(values), len(options), bands).swapaxes(0, 1)
            return Probed(values[..., 0].astype(int), values[..., 1:])

        return [look(probe) for probe in probes]

    def adopt(self, model: Model) -> tuple[Model, list[Note]]:
        trained, kind = model.trained, classifier_type(model.trained.learner.name)
        check_learner(trained.learner)
        notes = model.notes_for(self.engine)
        if trained.estimator is not None and kind.trained_by_service:
            notes += [] if kind.same_on_both_engines else [TRAINED_AGAIN]
            model = replace(model, trained=self.trainer.train(trained.learner, trained.table))
        return model, [*notes, *thinning_notes(model.trained)]

    def classifier(self, model: Model, familiarity: Familiarity | None = None) -> ServerBlocks:
        def rasters(pinned: bool = False) -> Images:
            return self.images(model, pinned).rasters(familiarity)

        return ServerBlocks(self.client, self.region, self.evaluator(model.recipe), rasters(pinned=True), rasters)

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
        assert self.cache.folder, "exports are recorded in a run folder"
        destinations = choose_destinations(self.config, self.client.account)
        ledger, version = self.cache.folder.with_name(LEDGER_FILE), self.mask.version if self.mask else None
        return Mapper(request, self.cache).deliver(folder, destinations, ledger, version)
