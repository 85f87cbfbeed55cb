"""Compare the default classifier on Earth Engine with the local one, on a patch whose classes are made up."""

from dataclasses import dataclass, replace

import ee
import numpy as np
from odc.geo.geobox import GeoBox

from classify.postprocessing import PostProcessing
from classify.registry import DEFAULT_CLASSIFIER
from features.earthengine import literals
from features.earthengine.failures import TILE_SIDE
from features.local.windows import Block
from features.recipe import Recipe
from pipeline.engines.earthengine.engine import EarthEngineImagery
from pipeline.inputs.settings import ClassSettings
from pipeline.model import Merge, Model
from pipeline.results import Origin
from pipeline.training import Learner, TrainingTable

SMOOTHED = PostProcessing(strength=3)
CLASSES = ("dark", "middling", "bright")
ROWS, TREES = 300, 30


@dataclass(frozen=True)
class Gap:
    """How far the engines differ in one respect, and how far they may."""

    found: float
    allowed: float


def compare_auto(
    imagery: EarthEngineImagery, recipe: Recipe, window: GeoBox, stack: np.ndarray, seen: np.ndarray
) -> dict[str, Gap]:
    """The gaps on a `window`. `stack` has the local features and then the guides, and like `seen` it has a halo."""
    features, guides = np.split(np.ascontiguousarray(stack, np.float32), [len(recipe.features)])
    values = features.reshape(len(features), -1).T
    core = ..., *Block(SMOOTHED.halo, SMOOTHED.halo, *window.shape.yx).slices
    labels = guides[0].ravel().argsort(kind="stable").argsort() * len(CLASSES) // len(values)
    # The last class comes first, which would show if the service's probabilities follow the order of the rows.
    rows = np.r_[labels.argmax(), np.random.default_rng(0).permutation(len(values))[:ROWS]]
    table = TrainingTable(recipe.features, CLASSES, values[rows], labels[rows], np.arange(len(rows)))
    origin = Origin(season=imagery.schedule.season, level="", engine=imagery.engine, simulated=False)

    def both(tree_share: float, post: PostProcessing, asked: GeoBox) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities (classes, rows, columns) on the window, from here and from one request for `asked`."""
        learner = Learner(DEFAULT_CLASSIFIER, 0, {"tree_share": tree_share, "n_estimators": TREES})
        model = Model(recipe, imagery.trainer.train(learner, table), Merge.of(CLASSES, ClassSettings()), origin)
        image = imagery.images(replace(model, postprocessing=post)).on_grid()[1].unmask(0, False)
        request = {"expression": image, "fileFormat": "NUMPY_NDARRAY", "grid": literals.pixel_grid(asked)}
        records = imagery.client.call(lambda: ee.data.computePixels(dict(request)))[asked.overlap_roi(window)]
        local = post.apply(model.trained.probabilities(values).reshape(-1, *seen.shape), guides, seen)[1]
        return local[core][:, seen[core]], np.array([records[band] for band in records.dtype.names])[:, seen[core]]

    def other_class(local: np.ndarray, remote: np.ndarray) -> float:
        return float(np.mean(local.argmax(axis=0) != remote.argmax(axis=0)))

    tile = window[:1, :1].pad(TILE_SIDE // 2)[:TILE_SIDE, :TILE_SIDE]
    # The service's forest is not the local one, so their classes are compared. A wrong order would change most.
    return {
        "auto: kernel model, smoothed": Gap(float(abs(np.subtract(*both(0, SMOOTHED, window))).max()), 0.005),
        "auto: forest from shuffled rows": Gap(other_class(*both(1, PostProcessing(), window)), 0.25),
        "auto: one full tile": Gap(other_class(*both(1 / 3, SMOOTHED, tile)), 0.15),
    }
