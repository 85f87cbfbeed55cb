"""The map as Earth Engine images, with the codes of `pipeline.engines.blocks`."""

from dataclasses import dataclass
from functools import cached_property, reduce

import ee
import numpy as np

from classify.earthengine import postprocessing
from classify.earthengine.algebra import is_unfamiliar
from classify.earthengine.base import ImageClassifier, float_constant, position_of_greatest
from classify.familiarity import Familiarity
from classify.postprocessing import OTHER_LAND_CONFIDENCE, PostProcessing
from features.earthengine.evaluator import Evaluator
from pipeline.maps.legend import MASKED, OUTSIDE, UNOBSERVED
from pipeline.maps.rasters import CLASS_MAP, CLEAR_DAYS, CONFIDENCE, FAMILIAR, UNFAMILIAR, UNFAMILIARITY
from pipeline.model import Model


@dataclass(frozen=True, eq=False)
class MapImages:
    """A model at work on Earth Engine. `inside` and `cropland` are 1 or 0 everywhere."""

    model: Model
    classifier: ImageClassifier
    evaluator: Evaluator
    inside: ee.Image
    cropland: ee.Image | None

    @cached_property
    def _features(self) -> ee.Image:
        return self.evaluator.image(self.model.features)

    @cached_property
    def _probabilities(self) -> ee.Image:
        return self.classifier.probabilities(self._features)

    def post_processed(self, post: PostProcessing) -> tuple[ee.Image, ee.Image]:
        """Each pixel's index into the model's classes, and a band of smoothed probabilities for each of those.

        Neighbours are those of the pixels that are asked for, so ask on the grid.
        """
        guides, classes = self.model.recipe.guides, len(self.model.trained.table.classes)
        seen, known = self.evaluator.clear_days().gt(0), self.classifier.classes.tolist()
        probabilities = self._probabilities
        if post.strength:
            counts = (len(known), len(guides))
            probabilities = postprocessing.smoothed(post, probabilities, self.evaluator.image(guides), seen, counts)
        zero = ee.Image.constant(0).toFloat()
        bands = [probabilities.select(known.index(label)) if label in known else zero for label in range(classes)]
        probabilities = ee.Image.cat([band.rename(f"p{label}") for label, band in enumerate(bands)])
        if post.weights:
            weighed = probabilities.multiply(float_constant(np.array(post.weights)))
            probabilities = weighed.divide(weighed.reduce(ee.Reducer.sum())).toFloat()
        labels = postprocessing.without_small_clumps(post, position_of_greatest(probabilities), seen, classes)
        return labels, probabilities

    def on_grid(self) -> tuple[ee.Image, ee.Image]:
        """The model's own `post_processed` images, held to the grid where they look at neighbours."""
        labels, chances = self.post_processed(post := self.model.postprocessing)
        return (self.evaluator.on_grid(labels), self.evaluator.on_grid(chances)) if post.halo else (labels, chances)

    def rasters(self, familiarity: Familiarity | None = None) -> dict[str, ee.Image]:
        """Each `RasterOutput` that the model gives, by name, as a uint8 image with no masked pixel."""
        clear_days, features, codes = self.evaluator.clear_days(), self._features, self.model.merge.codes
        wanted = self.inside if self.cropland is None else self.inside.And(self.cropland)
        seen = wanted.And(clear_days.gt(0))
        post, other_land = self.model.postprocessing, self.model.merge.other_land
        labels, chances = (self.classifier.labels(features), None) if post == PostProcessing() else self.on_grid()
        classes = labels.updateMask(seen).remap(list(range(len(codes))), list(codes)).unmask(UNOBSERVED, False)
        images = {
            CLASS_MAP.name: classes.where(wanted.Not(), MASKED).where(self.inside.Not(), OUTSIDE),
            CLEAR_DAYS.name: clear_days.min(255).multiply(self.inside),
        }
        unlike = [labels.eq(len(codes) - 1)] if other_land else []
        if post.calibration and chances is not None:
            confidence = postprocessing.confidence(post, labels, chances, len(codes))
            capped = confidence.where(unlike[0], confidence.min(OTHER_LAND_CONFIDENCE)) if unlike else confidence
            images[CONFIDENCE.name] = capped.multiply(seen)
        if unlike := unlike + ([is_unfamiliar(familiarity, features)] if familiarity else []):
            images[UNFAMILIARITY.name] = seen.multiply(FAMILIAR).where(
                seen.And(reduce(ee.Image.Or, unlike)), UNFAMILIAR
            )
        return {name: image.toUint8().rename(name) for name, image in images.items()}


def published(codes: ee.Image) -> ee.Image:
    """The map as users get it, in which masked and unobserved land is no-data like the outside."""
    return codes.updateMask(codes.gt(OUTSIDE).And(codes.lt(MASKED)))
