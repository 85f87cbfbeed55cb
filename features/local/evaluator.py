"""Evaluate a recipe with NumPy and numba, on a window of imagery or on the rows of a table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from features.formula import parse
from features.local.arithmetic import compile_formula
from features.local.texture import glcm_texture
from features.local.timeseries import count_gaps, fill_gaps
from features.recipe import Composite, Formula, Neighbour, Period, Recipe, Series, Texture, dated


class Observations(Protocol):
    """Clear values on some pixels, laid out as an image of `shape`."""

    shape: tuple[int, int]

    def composite(self, series: Series, period: Period, into: Mapping[str, np.ndarray]) -> None:
        """Write each band's median of clear values to its flat float32 array, and NaN where there is none."""


class Evaluator:
    """The local evaluator of a recipe's layers `names`. It reads only the bands they need, and serves many threads."""

    def __init__(self, recipe: Recipe, names: Sequence[str]) -> None:
        self.recipe, self.names = recipe, tuple(names)
        self.halo = recipe.halo(names)
        self.steps = recipe.steps(names)
        self.wanted = [step for step in self.steps if isinstance(step, Composite)]
        wanted_bands = {(layer.series, layer.band) for layer in self.wanted}
        wanted_names = {layer.name for layer in self.wanted}
        # The same bands in the other periods are read only where there is a gap to fill.
        self.spare = [
            layer
            for layer in recipe.composites
            if (layer.series, layer.band) in wanted_bands and layer.name not in wanted_names
        ]
        order = dict.fromkeys([*names, *(layer.name for layer in (*self.steps, *self.spare))])
        self.rows = {name: row for row, name in enumerate(order)}
        self.programs = {
            step.name: compile_formula(parse(step.expression), self.rows)
            for step in self.steps
            if isinstance(step, Formula)
        }
        self.textures: dict[tuple[str, int], list[Texture]] = defaultdict(list)
        for step in self.steps:
            if isinstance(step, Texture):
                self.textures[step.grey, step.radius].append(step)

    def evaluate(self, observations: Observations) -> np.ndarray:
        """Float32 values shaped (names, rows, columns). Those within `halo` of the edge are not to be used."""
        height, width = observations.shape
        stack = np.empty((len(self.rows), height * width), np.float32)
        images = stack.reshape(len(stack), height, width)
        self._composite_and_fill(observations, stack)
        for step in self.steps:
            row = self.rows[step.name]
            if isinstance(step, Formula):
                self.programs[step.name].run(stack, stack[row])
            elif isinstance(step, Neighbour):
                stack[row] = np.roll(stack[self.rows[step.source]], -(step.down * width + step.right))
            elif isinstance(step, Texture) and step is (together := self.textures[step.grey, step.radius])[0]:
                grey = images[self.rows[step.grey]].astype(np.uint8)
                computed = glcm_texture(grey, step.radius, [texture.statistic for texture in together])
                for texture in together:
                    images[self.rows[texture.name]] = computed[texture.statistic]
        return images[: len(self.names)]

    def _composite_and_fill(self, observations: Observations, stack: np.ndarray) -> None:
        self._read(observations, self.wanted, stack)
        gapped = {(layer.series, layer.band) for layer in self.wanted if count_gaps(stack[self.rows[layer.name]])}
        self._read(observations, [layer for layer in self.spare if (layer.series, layer.band) in gapped], stack)
        for series, band in gapped:
            names = [dated(band, period) for period in series.periods]
            fill_gaps(
                stack,
                np.array([self.rows[name] for name in names]),
                np.array([period.middle for period in series.periods]),
                np.array([self.recipe.medians.get(name, np.nan) for name in names]),
            )

    def _read(self, observations: Observations, layers: list[Composite], stack: np.ndarray) -> None:
        by_period: dict[tuple[Series, Period], dict[str, np.ndarray]] = defaultdict(dict)
        for layer in layers:
            by_period[layer.series, layer.period][layer.band] = stack[self.rows[layer.name]]
        for (series, period), into in by_period.items():
            observations.composite(series, period, into)
