"""What the network and the prototype model share: both learn along chosen axes of the scaled features."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from classify.base import ScaledClassifier, fit_scaling
from classify.neural.inputs import AxesPlan, choose_axes, scale_rows
from classify.neural.plan import choose_plan

Plan = TypeVar("Plan", bound=AxesPlan)


@dataclass(eq=False, repr=False)
class AxesClassifier(ScaledClassifier, Generic[Plan]):
    """A classifier that is trained by epochs along principal and discriminant axes, from a start that may be searched.

    `settings` names a plan, and each other setting that is not None overrides that plan's. A subclass declares the
    further fields of its plan as settings, and writes `_plans` and `_train`.
    """

    optimiser: str | None = None
    _: KW_ONLY
    settings: str = "default"
    whitening: float | None = None
    components: int | None = None
    emphasis: float | None = None
    epochs: int | None = None
    rate: float | None = None
    search: dict[str, Any] | None = None

    def _plans(self) -> Mapping[str, Plan]:
        """The plans that `settings` may name."""
        raise NotImplementedError

    def _train(
        self, table: np.ndarray, codes: np.ndarray, axes: np.ndarray, plan: Plan, rng: np.random.Generator
    ) -> None:
        """Learn from `table` (rows, axes), and fold `axes` (features, axes) into the fitted weights."""
        raise NotImplementedError

    def _fit(self, X: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> None:
        plan = choose_plan(self._plans(), self.get_params())
        self.mean_, self.scale_ = fit_scaling(X)
        self.history_: dict[str, list[float]] = {}
        scaled = scale_rows(X, self.mean_, self.scale_)
        # BLAS rounds differently with each number of threads, and training would magnify the difference.
        with threadpool_limits(1, "blas"):
            axes = choose_axes(scaled, codes, plan)
            self._train(np.ascontiguousarray(scaled @ axes), codes, axes, plan, np.random.default_rng(self._seed()))
