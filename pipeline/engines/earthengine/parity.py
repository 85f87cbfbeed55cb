"""Compute a small patch's features on Earth Engine, and again here from the same scenes' stored numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import ee
import numpy as np
from odc.geo.geobox import GeoBox

from features.earthengine.client import Client
from features.earthengine.granules import Granule
from features.earthengine.reading import read_window
from features.local.evaluator import Evaluator
from features.local.timeseries import median_of_clear, overlay_clear
from features.local.windows import Block
from features.recipe import Period, Recipe, Series
from pipeline.engines.base import Imagery
from pipeline.engines.constants import fit_constants, lattice
from pipeline.engines.earthengine.engine import EarthEngineImagery
from pipeline.engines.earthengine.parity_auto import SMOOTHED, Gap, compare_auto

PATCH_SIDE = 32
# A few units in the last place of a float32, relative to the value or to 1, whichever is larger.
TOLERANCE = 2e-6


@dataclass(frozen=True)
class Parity:
    """Each feature's largest difference over the patch, and the share of the patch that had a gap to fill."""

    window: GeoBox
    differences: dict[str, float]
    filled_share: float
    classifier: dict[str, Gap]
    """How the default classifier's probabilities and classes differ."""

    @property
    def disagreeing(self) -> list[str]:
        gaps = {name: Gap(difference, TOLERANCE) for name, difference in self.differences.items()} | self.classifier
        return [name for name, gap in gaps.items() if not gap.found <= gap.allowed]


class _Downloaded:
    """Observations for the local evaluator. Only the cloud masks, and radar's speckle filter, are the server's."""

    def __init__(self, client: Client, granules: Sequence[Granule], window: GeoBox) -> None:
        height, width = window.shape.yx
        self.shape = (height, width)

        def download(granule: Granule) -> np.ndarray:
            bands = list(granule.collection.sensor.bands)
            image = ee.Image.cat([granule.stored(bands), granule.clear()])
            return read_window(client, image, len(bands) + 1, window).reshape(len(bands) + 1, -1)

        granules = sorted(granules, key=lambda granule: (granule.day, granule.id))
        self.stored = dict(zip(granules, client.each(download, granules), strict=True))
        self.gaps = np.zeros(height * width, bool)

    def seen(self, series: Series) -> np.ndarray:
        """Whether each pixel was clear on any day of a series."""
        own = [stored[-1] == 1 for granule, stored in self.stored.items() if granule.sensor.name == series.sensor.name]
        return np.any(own, axis=0).reshape(self.shape)

    def composite(self, series: Series, period: Period, into: Mapping[str, np.ndarray]) -> None:
        own = [g for g in self.stored if g.collection.sensor.name == series.sensor.name and period.holds(g.day)]
        days = [list(tiles) for _, tiles in groupby(own, lambda granule: granule.day)]
        for band, out in into.items():
            mosaics = np.empty((len(days), len(out)), np.float32)
            for tiles, mosaic in zip(days, mosaics, strict=True):
                for number, granule in enumerate(tiles):
                    stored, collection = self.stored[granule], granule.collection
                    values = collection.scaling.apply(stored[collection.sensor.bands.index(band)])
                    overlay_clear(values, stored[-1] != 1, mosaic, number == 0)
            median_of_clear(mosaics, out)
            self.gaps |= np.isnan(out)


def compare_engines(imagery: Imagery, recipe: Recipe) -> Parity:
    """Fit the recipe, and compare its features and the default classifier on a patch."""
    assert isinstance(imagery, EarthEngineImagery)
    recipe, pixels = fit_constants(imagery, recipe), np.array(lattice(imagery))
    # A cloud's border is the hardest test. The cloudy side is taken, as the patch may not reach from one to the other.
    days = imagery.sample(recipe, recipe.features[:1], *pixels).clear_days.astype(int)
    row, column = pixels[:, np.lexsort((np.diff(days, append=days[-1]), days > 0))[-1]].tolist()
    window = imagery.grid[row : row + 1, column : column + 1].pad(PATCH_SIDE // 2)
    evaluator = Evaluator(recipe, (*recipe.features, *recipe.guides))
    around = window.pad(SMOOTHED.halo)
    observations = _Downloaded(imagery.client, imagery.granules, around.pad(evaluator.halo))
    sound = Block(evaluator.halo, evaluator.halo, *around.shape.yx).slices
    stack, seen = evaluator.evaluate(observations)[:, *sound], observations.seen(recipe.series[0])[sound]
    local = stack[: len(recipe.features), *Block(SMOOTHED.halo, SMOOTHED.halo, *window.shape.yx).slices].astype(float)
    remote = imagery.render(recipe, recipe.features, window)
    differences = (abs(remote - local) / np.maximum(abs(local), 1)).max(axis=(1, 2))
    return Parity(
        window,
        dict(zip(recipe.features, differences.tolist(), strict=True)),
        float(observations.gaps.mean()),
        compare_auto(imagery, recipe, window, stack, seen),
    )
