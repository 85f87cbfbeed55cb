"""The map as Earth Engine images, with the codes of `pipeline.engines.blocks`."""

from dataclasses import dataclass

import ee

from classify.earthengine import postprocessing
from classify.earthengine.algebra import is_unfamiliar
from classify.earthengine.base import ImageClassifier, position_of_greatest
from classify.familiarity import Familiarity
from classify.postprocessing import PostProcessing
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

    def features(self) -> ee.Image:
        return self.evaluator.image(self.model.features)

    def post_processed(self, post: PostProcessing) -> tuple[ee.Image, ee.Image]:
        """Each pixel's index into the model's classes, and a band of smoothed probabilities for each of those."""
        guides, classes = self.model.recipe.guides, len(self.model.trained.table.classes)
        seen, known = self.evaluator.clear_days().gt(0), self.classifier.classes.tolist()
        probabilities = self.classifier.probabilities(self.features())
        if post.strength:
            counts = (len(known), len(guides))
            probabilities = postprocessing.smoothed(post, probabilities, self.evaluator.image(guides), seen, counts)
        zero = ee.Image.constant(0).toFloat()
        bands = [probabilities.select(known.index(label)) if label in known else zero for label in range(classes)]
        probabilities = ee.Image.cat([band.rename(f"p{label}") for label, band in enumerate(bands)])
        labels = postprocessing.without_small_clumps(post, position_of_greatest(probabilities), seen, classes)
        pin = self.evaluator.on_grid if post.halo else lambda image: image
        return pin(labels), pin(probabilities)

    def rasters(self, familiarity: Familiarity | None = None) -> dict[str, ee.Image]:
        """Each `RasterOutput` that the model gives, by name, as a uint8 image with no masked pixel."""
        clear_days, features, codes = self.evaluator.clear_days(), self.features(), self.model.merge.codes
        wanted = self.inside if self.cropland is None else self.inside.And(self.cropland)
        seen = wanted.And(clear_days.gt(0))
        post, extra = self.model.postprocessing, {}
        if post == PostProcessing():
            labels = self.classifier.labels(features)
        else:
            labels, probabilities = self.post_processed(post)
            if post.calibration:
                extra[CONFIDENCE.name] = postprocessing.confidence(post, labels, probabilities, len(codes)).multiply(
                    seen
                )
        classes = labels.updateMask(seen).remap(list(range(len(codes))), list(codes))
        images = {
            CLASS_MAP.name: classes.unmask(UNOBSERVED, False)
            .where(wanted.Not(), MASKED)
            .where(self.inside.Not(), OUTSIDE),
            CLEAR_DAYS.name: clear_days.min(255).multiply(self.inside),
            **extra,
        }
        if familiarity:
            far = is_unfamiliar(familiarity, features)
            images[UNFAMILIARITY.name] = seen.multiply(FAMILIAR).where(seen.And(far), UNFAMILIAR)
        return {name: image.toUint8().rename(name) for name, image in images.items()}


def published(codes: ee.Image) -> ee.Image:
    """The map as users get it, in which masked and unobserved land is no-data like the outside."""
    return codes.updateMask(codes.gt(OUTSIDE).And(codes.lt(MASKED)))
