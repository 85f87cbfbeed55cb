"""Classify one block of the map with a model. Threads and cluster workers run this same code."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np
from odc.geo.geobox import GeoBox

from classify.familiarity import Familiarity
from classify.postprocessing import OTHER_LAND_CONFIDENCE, PostProcessing
from features.local.evaluator import Evaluator
from features.local.windows import Block, block_side, blocks_of, evaluate_window
from features.scenes.scene import Scene
from pipeline.config.schema import ComputeSettings
from pipeline.engines.base import BlockClassifier, Rasters, Workers
from pipeline.engines.cluster import on_cluster
from pipeline.engines.masks import Mask, covered
from pipeline.maps.legend import MASKED, OUTSIDE, UNOBSERVED
from pipeline.maps.rasters import CLASS_MAP, CLEAR_DAYS, CONFIDENCE, FAMILIAR, UNFAMILIAR, UNFAMILIARITY
from pipeline.model import Model

# Gathering the wanted pixels costs about as much as classifying this share of a block.
WORTH_GATHERING = 0.8


class ModelBlocks(BlockClassifier):
    """A model at work on local scenes."""

    def __init__(
        self,
        model: Model,
        scenes: tuple[Scene, ...],
        grid: GeoBox,
        region: Mask | None,
        mask: Mask | None,
        familiarity: Familiarity | None,
        compute: ComputeSettings,
    ) -> None:
        self.model, self.scenes, self.grid, self.region, self.mask = model, scenes, grid, region, mask
        self.familiarity, self.threads, self.cluster = familiarity, compute.threads, compute.cluster
        self.evaluator = evaluator_for(model, model.postprocessing)
        self.halo = self.evaluator.halo + model.postprocessing.halo
        optional = {CONFIDENCE: model.postprocessing.calibration, UNFAMILIARITY: familiarity or model.merge.other_land}
        self.rasters = (CLASS_MAP, CLEAR_DAYS, *(raster for raster, source in optional.items() if source))
        # Moved back by its halo, a block ends where a file's tile does, and reads four tiles where it would read nine.
        layout = (compute.block_size, 0) if compute.block_size else (block_side(self.evaluator), self.halo)
        self.blocks = blocks_of(grid, *layout)

    def workers(self) -> AbstractContextManager[Workers]:
        return on_cluster(self.cluster, self) if self.cluster else super().workers()

    def __call__(self, block: Block) -> Rasters:
        window, halo = self.grid[block.slices], self.halo
        rasters = {raster.name: np.full(window.shape.yx, OUTSIDE, np.uint8) for raster in self.rasters}
        inside = covered(self.region, window)
        if not inside.any():
            return rasters
        wanted = inside & self.mask.covers(window) if self.mask else inside
        core = Block(halo, halo, block.height, block.width).slices
        stack, clear_days = evaluate_window(self.evaluator, self.scenes, window, halo)
        classified = wanted & (clear_days[core] > 0)
        if classified.any():
            images = self._classify(stack, clear_days > 0, np.pad(classified, halo))
            rasters |= {name: image[core] * classified for name, image in images.items()}
        rasters[CLASS_MAP.name][inside ^ wanted] = MASKED
        rasters[CLASS_MAP.name][wanted ^ classified] = UNOBSERVED
        rasters[CLEAR_DAYS.name] = np.minimum(clear_days[core], 255).astype(np.uint8) * inside
        return rasters

    def _classify(self, stack: np.ndarray, seen: np.ndarray, wanted: np.ndarray) -> Rasters:
        model, post, images = self.model, self.model.postprocessing, {}
        features, guides = np.split(stack, [len(model.features)])
        if post == PostProcessing():
            labels = _where_wanted(model.trained.labels, features, wanted)
        else:
            labels, chances = post.apply(probabilities_around(model, features, wanted, post.halo), guides, seen)
            if post.calibration:
                images[CONFIDENCE.name] = post.confidence(np.take_along_axis(chances, labels[None], 0)[0])
        images[CLASS_MAP.name] = np.array(model.merge.codes, np.uint8).take(labels)
        unlike = labels == len(model.merge.codes) - 1 if model.merge.other_land else np.zeros(labels.shape, bool)
        if CONFIDENCE.name in images:
            np.minimum(images[CONFIDENCE.name], OTHER_LAND_CONFIDENCE, out=images[CONFIDENCE.name], where=unlike)
        if familiarity := self.familiarity:
            unlike |= _where_wanted(lambda values: familiarity.distance(values.T), features, wanted) > familiarity.limit
        if UNFAMILIARITY in self.rasters:
            images[UNFAMILIARITY.name] = np.where(unlike, np.uint8(UNFAMILIAR), np.uint8(FAMILIAR))
        return images


def evaluator_for(model: Model, post: PostProcessing) -> Evaluator:
    """An evaluator of the model's features, followed by the guides if `post` smooths."""
    return Evaluator(model.recipe, (*model.features, *(model.recipe.guides if post.strength else ())))


def probabilities_around(model: Model, features: np.ndarray, wanted: np.ndarray, reach: int) -> np.ndarray:
    """Class probabilities as float32 (classes, rows, columns), right within `reach` of the wanted pixels.

    Masked land and land outside the region count as neighbours, so that neither changes a pixel's class.
    """
    if reach and wanted.mean() <= WORTH_GATHERING:
        from scipy.ndimage import maximum_filter

        wanted = maximum_filter(wanted, 2 * reach + 1)
    return _where_wanted(model.trained.probabilities, features, wanted)


def _where_wanted(work: Callable[[np.ndarray], np.ndarray], features: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """An image of `work` at the wanted pixels. It takes (pixels, features) and gives (..., pixels)."""
    stack = features.reshape(len(features), -1)
    if wanted.mean() > WORTH_GATHERING:
        result = work(stack.T)
    else:
        chosen = np.flatnonzero(wanted)
        values = work(stack.take(chosen, axis=1).T)
        result = np.zeros((*values.shape[:-1], wanted.size), values.dtype)
        result[..., chosen] = values
    return result.reshape(*result.shape[:-1], *wanted.shape)
