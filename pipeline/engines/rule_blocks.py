"""Classify blocks with a rule tree on this machine."""

from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from classify.rules.blocks import BlockEvaluator, LayerSource
from classify.rules.steps import Plan
from features.local.windows import Block
from pipeline.config.schema import ComputeSettings
from pipeline.engines.base import Rasters, RuleClassifier, Workers
from pipeline.engines.masks import Mask, covered
from pipeline.maps.legend import OUTSIDE, UNOBSERVED
from pipeline.maps.rasters import CLASS_MAP


class RuleBlocks(RuleClassifier):
    """A plan at work on a photograph or on local scenes. Temporary files go in `scratch`.

    In scenes, land of the `region` that has no data is unobserved. A photograph ends where its data does.
    """

    def __init__(
        self,
        plan: Plan,
        source: LayerSource,
        compute: ComputeSettings,
        scratch: Path | None,
        scenes: bool = False,
        region: Mask | None = None,
    ) -> None:
        self._evaluator = BlockEvaluator(plan, source, compute.block_size, compute.threads, scratch)
        self.plan, self.blocks, self.threads = self._evaluator.plan, self._evaluator.blocks, self._evaluator.threads
        self.grid, self._scenes, self._region = source.grid, scenes, region

    def workers(self) -> AbstractContextManager[Workers]:
        # Clumps take passes over the whole image, which should have all the threads.
        self._evaluator.prepare()
        return super().workers()

    def __call__(self, block: Block) -> Rasters:
        codes = self._evaluator.classify(block)
        if self._scenes:
            codes[covered(self._region, self.grid[block.slices]) & (codes == OUTSIDE)] = UNOBSERVED
        return {CLASS_MAP.name: codes}

    def layers(self, block: Block) -> dict[str, np.ndarray]:
        return self._evaluator.layers(block)
