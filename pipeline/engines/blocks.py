"""Classify one block of the map. Threads and cluster workers run this same code."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from odc.geo.geobox import GeoBox

from classify.familiarity import Familiarity
from classify.postprocessing import PostProcessing
from features.local.evaluator import Evaluator
from features.local.windows import evaluate_window
from features.scenes.scene import Scene
from pipeline.maps.legend import MASKED, OUTSIDE, UNOBSERVED
from pipeline.masks import Mask, Polygons
from pipeline.model import Model

Layers = dict[str, np.ndarray]

FAMILIAR, UNFAMILIAR = 1, 2
# Gathering the wanted pixels costs about as much as classifying this share of a block.
WORTH_GATHERING = 0.8


@dataclass(frozen=True, eq=False)
class BlockClassifier:
    model: Model
    scenes: tuple[Scene, ...]
    region: Polygons | None = None
    mask: Mask | None = None
    familiarity: Familiarity | None = None

    @cached_property
    def evaluator(self) -> Evaluator:
        guides = self.model.recipe.guides if self.model.postprocessing.strength else ()
        return Evaluator(self.model.recipe, (*self.model.features, *guides))

    @property
    def halo(self) -> int:
        return self.evaluator.halo + self.model.postprocessing.halo

    @property
    def layer_names(self) -> tuple[str, ...]:
        optional = {"confidence": self.model.postprocessing.calibration, "unfamiliar": self.familiarity}
        return ("map", "clear_days", *(name for name, source in optional.items() if source))

    def __call__(self, window: GeoBox) -> Layers:
        """uint8 images of the window, one for each of `layer_names`."""
        layers = {name: np.full(window.shape.yx, OUTSIDE, np.uint8) for name in self.layer_names}
        inside = self.region.covers(window) if self.region else np.ones(window.shape.yx, bool)
        if not inside.any():
            return layers
        wanted = inside & self.mask.covers(window) if self.mask else inside
        halo = self.halo
        core = (slice(halo, halo + window.height), slice(halo, halo + window.width))
        stack, clear_days = evaluate_window(self.evaluator, self.scenes, window, halo)
        classified = wanted & (clear_days[core] > 0)
        if classified.any():
            images = self._classify(stack, clear_days > 0, np.pad(classified, halo))
            layers |= {name: image[core] * classified for name, image in images.items()}
        layers["map"][inside ^ wanted] = MASKED
        layers["map"][wanted ^ classified] = UNOBSERVED
        layers["clear_days"] = np.minimum(clear_days[core], 255).astype(np.uint8) * inside
        return layers

    def _classify(self, stack: np.ndarray, seen: np.ndarray, wanted: np.ndarray) -> Layers:
        model, post, images = self.model, self.model.postprocessing, {}
        features, guides = np.split(stack, [len(model.features)])
        if post == PostProcessing():
            labels = _where_wanted(model.trained.labels, features, wanted)
        else:
            labels, chances = post.apply(probabilities_around(model, features, wanted, post.halo), guides, seen)
            if post.calibration:
                images["confidence"] = post.confidence(np.take_along_axis(chances, labels[None], 0)[0])
        images["map"] = np.array(model.merge.codes, np.uint8).take(labels)
        if familiarity := self.familiarity:
            far = _where_wanted(lambda values: familiarity.distance(values.T), features, wanted) > familiarity.limit
            images["unfamiliar"] = np.where(far, np.uint8(UNFAMILIAR), np.uint8(FAMILIAR))
        return images


def probabilities_around(model: Model, features: np.ndarray, wanted: np.ndarray, reach: int) -> np.ndarray:
    """Float32 (classes, rows, columns), right within `reach` of the wanted pixels.

    Masked land and land outside the region count as neighbours, so that neither changes a pixel's class.
    """
    if reach and wanted.mean() <= WORTH_GATHERING:
        from scipy.ndimage import maximum_filter

        wanted = maximum_filter(wanted, 2 * reach + 1)
    return _where_wanted(model.trained.probabilities, features, wanted)


def _where_wanted(work: Callable[[np.ndarray], np.ndarray], features: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`work` takes (pixels, features) and gives (..., pixels). The result is laid out as an image."""
    stack = features.reshape(len(features), -1)
    if wanted.mean() > WORTH_GATHERING:
        result = work(stack.T)
    else:
        chosen = np.flatnonzero(wanted)
        values = work(stack.take(chosen, axis=1).T)
        result = np.zeros((*values.shape[:-1], wanted.size), values.dtype)
        result[..., chosen] = values
    return result.reshape(*result.shape[:-1], *wanted.shape)
