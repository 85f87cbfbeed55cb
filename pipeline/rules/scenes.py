"""Rules on satellite scenes, whose layers are the recipe's features."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from classify.rules.arrays import Patch
from classify.rules.blocks import BlockEvaluator
from classify.rules.steps import PixelSize, Plan
from features.acquisitions import Schedule, plan_schedule
from features.builder import build_recipe
from features.local.windows import Block
from features.notes import Note
from features.recipe import Recipe, dated
from features.scenes.scene import Source
from features.sensors import SENTINEL_2_ROLES
from pipeline.config.schema import Config
from pipeline.engines.local import LocalEngine
from pipeline.job import Job, in_season, open_job
from pipeline.maps.ground import pixel_size
from pipeline.maps.legend import OUTSIDE, UNOBSERVED, Legend
from pipeline.maps.mapfile import write_layer
from pipeline.masks import Polygons, RasterMask
from pipeline.rules.ground import Classifier, RuleMap, flag_tags, map_here
from pipeline.stages.pictures import clearest_period, preview_grid, true_colour
from pipeline.stages.provenance import describe_imagery
from pipeline.stages.sampling import calibrate

MASK_FILE = "rule_mask.tif"


class SceneGround:
    """Scenes that an engine has chosen. Rules are evaluated on this machine."""

    def __init__(self, job: Job, schedule: Schedule, imagery_key: str) -> None:
        self.job, self.schedule, self.imagery_key, self.grid = job, schedule, imagery_key, job.engine.grid
        self.pixel_size: PixelSize | None = pixel_size(self.grid)
        self.recipe = build_recipe(schedule.series, job.config.features)
        self.features = _features_by_name(self.recipe)
        self.names = list(self.features)
        self.notes = [*job.engine.caveats, *(Note(text, text) for text in job.engine.notes)]
        self.tags = {"SEASON": str(schedule.season)} | flag_tags(
            {"simulated": job.config.simulated, "provisional": schedule.provisional}
        )
        self._region = None if job.engine.region is None else Polygons(np.array([job.engine.region]))

    def load(self, plan: Plan) -> None:
        self.recipe = calibrate(self.job, self.recipe, None, self.imagery_key)

    def _inside(self, window: Block) -> np.ndarray:
        return self._region.covers(self.grid[window.slices]) if self._region else np.ones(window[2:], bool)

    def read(self, window: Block, names: Sequence[str]) -> Patch:
        engine, recipe, valid = self.job.engine, self.recipe, self._inside(window)
        if valid.any():
            # With no median to fall back on, the key band is NaN just where no day was clear.
            key_band = dated(recipe.sensor.key_band, recipe.periods[0])
            valid &= np.isfinite(engine.render(replace(recipe, medians={}), [key_band], self.grid[window.slices])[0])
        if not (names and valid.any()):
            return Patch({name: np.zeros(valid.shape, np.float32) for name in names}, valid)
        wanted = list(dict.fromkeys(self.features[name] for name in names))
        halo = recipe.halo(wanted)
        images = engine.render(recipe, wanted, self.grid[window.slices].pad(halo))
        images = np.nan_to_num(images[:, *Block(halo, halo, *valid.shape).slices])
        return Patch({name: images[wanted.index(self.features[name])] for name in names}, valid)

    def classifier(self, plan: Plan) -> Classifier:
        return self._evaluator(plan)

    def _evaluator(self, plan: Plan) -> BlockEvaluator:
        compute = self.job.config.compute
        return BlockEvaluator(plan, self, compute.block_size, compute.threads, self.job.folder.private)

    def map(self, classifier: Classifier, legend: Legend, folder: Path) -> RuleMap:
        assert isinstance(classifier, BlockEvaluator)
        return map_here(self.grid, self.with_unobserved(classifier.codes()), legend, folder, self.tags)

    def with_unobserved(self, blocks: Iterable[tuple[Block, np.ndarray]]) -> Iterator[tuple[Block, np.ndarray]]:
        for block, codes in blocks:
            codes[self._inside(block) & (codes == OUTSIDE)] = UNOBSERVED
            yield block, codes

    def mask_engine(self, plan: Plan, kept: Sequence[int]) -> None:
        """Have the engine map only the pixels that the plan gives one of the `kept` codes."""
        path = self.job.folder.staging / MASK_FILE
        blocks = ((b.row, b.column, np.isin(codes, kept).view(np.uint8)) for b, codes in self._evaluator(plan).codes())
        write_layer(path, self.grid, blocks)
        assert isinstance(self.job.engine, LocalEngine)
        self.job.engine.mask = RasterMask(Source.local(path), (1,))

    def true_colour(self, window: Block | None) -> np.ndarray:
        grid = self.grid[window.slices] if window else preview_grid(self.grid)
        return true_colour(self.job.engine, self.recipe, clearest_period(self.schedule), grid)

    def describe(self) -> dict[str, Any]:
        return {"engine": self.job.engine.name} | describe_imagery(self.schedule, self.grid)


def _features_by_name(recipe: Recipe) -> dict[str, str]:
    """Each name that rules may use, and its feature. A band also goes by its role, and a lone period by no date."""
    names = {name: name for name in (*recipe.features, *recipe.layers)}
    for series in recipe.series:
        for period in series.periods:
            bands = {role: band for role in SENTINEL_2_ROLES if (band := series.sensor.band_for(role))}
            names |= {dated(role, period): dated(band, period) for role, band in bands.items()}
    if len(recipe.periods) == 1:
        ending = dated("", recipe.periods[0])
        names = {name.removesuffix(ending): feature for name, feature in names.items()} | names
    return names


def ground_on(job: Job, schedule: Schedule, imagery_key: str) -> SceneGround:
    if job.engine.name == "local":
        return SceneGround(job, schedule, imagery_key)
    from pipeline.rules.earthengine import ServerGround

    return ServerGround(job, schedule, imagery_key)


@contextmanager
def open_scenes(config: Config, today: date, expected: Iterable[str]) -> Iterator[SceneGround]:
    config, timetable = in_season(config, today)
    with open_job(config, timetable, "rules", expected) as job:
        schedule = plan_schedule(timetable, job.engine.survey, config.calendar, today)
        yield ground_on(job, schedule, job.engine.choose(schedule))
        job.cache.prune()
