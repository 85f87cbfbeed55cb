"""The local engine: scenes from a folder or a STAC catalogue, evaluated here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from odc.geo.geobox import GeoBox

from classify.familiarity import Familiarity
from classify.postprocessing import PostProcessing
from classify.rules.steps import Plan
from features.local.evaluator import Evaluator
from features.local.observations import SceneObservations
from features.local.windows import LARGEST_BLOCK, Block, Patches, blocks_of, evaluate_pixels, patches_around
from features.notes import Note
from features.parallel import map_threads
from features.recipe import Recipe
from features.scenes.scene import Scene, Source
from pipeline.engines.base import (
    BlockClassifier,
    Imagery,
    Mapped,
    MapRequest,
    Probe,
    Probed,
    RuleClassifier,
    RuleInputs,
    Sampled,
)
from pipeline.engines.blocks import ModelBlocks, evaluator_for, probabilities_around
from pipeline.engines.local_map import map_locally
from pipeline.engines.masks import Mask, Polygons, RasterMask, covered
from pipeline.maps.mapfile import write_layer
from pipeline.maps.rasters import CLASS_MAP
from pipeline.model import Model

RULE_MASK_FILE = "rule_mask.tif"
TRAINED_AGAIN = Note(
    "The model's classifier was trained on Earth Engine. It was trained again here, on the same table with the same "
    "settings, so the map can differ from the one that Earth Engine would make.",
    "模型的分类器原在 Earth Engine 上训练，现用相同的样本和参数在本地重新训练，结果可能与 Earth Engine 不同。",
)


@dataclass(frozen=True, eq=False)
class ClassMask:
    """The pixels to which a classifier gives one of the `kept` codes. They are classified when they are asked for."""

    classifier: BlockClassifier
    kept: tuple[int, ...]

    def covers(self, window: GeoBox) -> np.ndarray:
        rows, columns = self.classifier.grid.overlap_roi(window)
        block = Block(rows.start, columns.start, *window.shape.yx)
        return np.isin(self.classifier(block)[CLASS_MAP.name], self.kept)

    def saved_as(self, path: Path) -> RasterMask:
        """The same mask as a file, which users can look at and a cluster's workers can read."""
        grid, blocks = self.classifier.grid, self.classifier.blocks
        with self.classifier.workers() as (_, threads):
            pieces = map_threads(
                lambda b: (b.row, b.column, self.covers(grid[b.slices]).view(np.uint8)), blocks, threads
            )
            write_layer(path, grid, pieces)
        return RasterMask(Source.local(path), (1,))


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalImagery(Imagery):
    """Scenes that this machine reads."""

    engine = "local"

    scenes: tuple[Scene, ...]
    mask: Mask | None

    def _sample(self, recipe: Recipe, names: Sequence[str], rows: np.ndarray, columns: np.ndarray) -> Sampled:
        evaluator, threads = Evaluator(recipe, names), self.config.compute.threads
        return Sampled.of(recipe, *evaluate_pixels(evaluator, self.scenes, self.grid, rows, columns, threads))

    def _unmasked(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        kept = np.zeros(len(rows), bool)
        for block in blocks_of(self.grid, LARGEST_BLOCK):
            down, right = rows - block.row, columns - block.column
            here = (down >= 0) & (down < block.height) & (right >= 0) & (right < block.width)
            if here.any():
                kept[here] = covered(self.mask, self.grid[block.slices])[down[here], right[here]]
        return kept

    def render(self, recipe: Recipe, names: Sequence[str], window: GeoBox) -> np.ndarray:
        evaluator = Evaluator(recipe, names)
        image = np.empty((len(names), *window.shape.yx), np.float32)
        blocks = blocks_of(window, LARGEST_BLOCK)
        pieces = map_threads(
            lambda block: evaluator.evaluate(SceneObservations(self.scenes, window[block.slices])), blocks
        )
        for block, piece in zip(blocks, pieces, strict=True):
            image[:, *block.slices] = piece
        return image

    def probe(self, probes: Sequence[Probe], options: Sequence[PostProcessing]) -> list[Probed]:
        widest = max(options, key=lambda post: post.halo)
        evaluator = evaluator_for(probes[0].model, widest)
        classes, halo = len(probes[0].model.trained.table.classes), evaluator.halo + widest.halo
        shapes = [(len(options), len(probe.rows)) for probe in probes]
        results = [Probed(np.empty(shape, int), np.empty((*shape, classes), np.float32)) for shape in shapes]

        def look(task: tuple[Patches, Model, Probed]) -> None:
            patches, model, result = task
            observations = patches.observations(self.scenes, self.grid)
            stack, clear_days = evaluator.evaluate(observations), observations.clear_days(model.recipe.series[0])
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

    def adopt(self, model: Model) -> tuple[Model, list[Note]]:
        trained, notes = model.trained, model.notes_for(self.engine)
        if trained.estimator is not None:
            return model, notes
        return replace(model, trained=self.trainer.train(trained.learner, trained.table)), [*notes, TRAINED_AGAIN]

    def classifier(self, model: Model, familiarity: Familiarity | None = None) -> ModelBlocks:
        return ModelBlocks(
            model, self.scenes, self.grid, Polygons.of(self.region), self.mask, familiarity, self.config.compute
        )

    def rule_classifier(self, plan: Plan, inputs: RuleInputs) -> RuleClassifier:
        from pipeline.engines.rule_blocks import RuleBlocks

        scratch = self.cache.folder and self.cache.folder.parent
        return RuleBlocks(plan, inputs, self.config.compute, scratch, scenes=True, region=Polygons.of(self.region))

    def masked_by(self, classifier: BlockClassifier, kept: Sequence[int], key: str) -> Self:
        return replace(self, mask=ClassMask(classifier, tuple(kept)), mask_key=key)

    def map(self, request: MapRequest, folder: Path) -> Mapped:
        if isinstance(blocks := request.classifier, ModelBlocks) and isinstance(self.mask, ClassMask):
            saved = replace(self, mask=self.mask.saved_as(folder / RULE_MASK_FILE))
            request = replace(request, classifier=saved.classifier(blocks.model, blocks.familiarity))
        return map_locally(request, folder, self.cache)
