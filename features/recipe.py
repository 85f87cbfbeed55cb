"""The recipe: every feature of a run, described once as frozen data for either engine to evaluate.

Each named layer holds float32 values. A band's layer is the median of its clear observations in one period. A gap is
interpolated in time between the pixel's clear periods, takes the nearest one past either end, and takes the fitted
median where there is none.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any

from features.errors import InputError
from features.formula import names_in, parse
from features.sensors import Sensor


@dataclass(frozen=True)
class Period:
    """One date, or a window that includes both its ends. The label ends the names of its features."""

    label: str
    start: date
    end: date

    @property
    def middle(self) -> float:
        """The period's place in time, in days."""
        return (self.start.toordinal() + self.end.toordinal()) / 2

    def holds(self, day: date) -> bool:
        return self.start <= day <= self.end

    def __str__(self) -> str:
        return f"{self.start}" if self.start == self.end else f"{self.start}/{self.end}"


@dataclass(frozen=True)
class Series:
    """A sensor's composites, in order of time."""

    sensor: Sensor
    periods: tuple[Period, ...]

    def days(self, period: Period, scenes: Iterable[Any]) -> list[list[Any]]:
        """A period's scenes or granules by day, each day's in the order in which they are mosaicked."""
        own = (scene for scene in scenes if scene.sensor.name == self.sensor.name and period.holds(scene.day))
        return [list(tiles) for _, tiles in groupby(sorted(own, key=attrgetter("day", "id")), attrgetter("day"))]


@dataclass(frozen=True)
class Composite:
    """One band in one period of a series."""

    series: Series
    band: str
    period: Period

    @property
    def name(self) -> str:
        return dated(self.band, self.period)


@dataclass(frozen=True)
class Formula:
    """Arithmetic over other layers, in the language of `features.formula`."""

    name: str
    expression: str


@dataclass(frozen=True)
class Texture:
    """A GLCM statistic of the whole-number layer `grey`, in a window of side 2 * radius + 1."""

    name: str
    grey: str
    statistic: str
    radius: int


@dataclass(frozen=True)
class Neighbour:
    """Another layer's value some pixels down and to the right. Patch classifiers are fed with these."""

    name: str
    source: str
    down: int
    right: int


FeatureBand = Composite | Formula | Texture | Neighbour


def dated(name: str, period: Period) -> str:
    """The name of a band or an index in one period, such as NDVI_0421."""
    return f"{name}_{period.label}"


def inputs_of(layer: FeatureBand) -> tuple[str, ...]:
    """The names of the layers that a layer reads."""
    match layer:
        case Formula():
            return names_in(parse(layer.expression))
        case Texture():
            return (layer.grey,)
        case Neighbour():
            return (layer.source,)
    return ()


@dataclass(frozen=True)
class Recipe:
    """Every feature of a run, and the layers that it is made from.

    `series[0]` decides whether a pixel was observed.

    `features` names the layers that are offered to classifiers, and `guides` those in which smoothing looks for edges.
    """

    series: tuple[Series, ...]
    features: tuple[str, ...]
    formulas: tuple[Formula, ...] = ()
    textures: tuple[Texture, ...] = ()
    neighbours: tuple[Neighbour, ...] = ()
    guides: tuple[str, ...] = ()
    medians: dict[str, float] = field(default_factory=dict)

    @property
    def sensor(self) -> Sensor:
        return self.series[0].sensor

    @property
    def periods(self) -> tuple[Period, ...]:
        return self.series[0].periods

    @cached_property
    def composites(self) -> tuple[Composite, ...]:
        return tuple(
            Composite(series, band, period)
            for series in self.series
            for period in series.periods
            for band in series.sensor.bands
        )

    @cached_property
    def layers(self) -> dict[str, FeatureBand]:
        every: tuple[FeatureBand, ...] = (*self.composites, *self.formulas, *self.textures, *self.neighbours)
        return {layer.name: layer for layer in every}

    def steps(self, names: Iterable[str]) -> list[FeatureBand]:
        """The layers that `names` need and no others, each after its inputs."""
        ordered: dict[str, FeatureBand] = {}

        def visit(name: str, path: tuple[str, ...]) -> None:
            if name in path:
                raise InputError(f"Formulas depend on each other in a circle: {' → '.join((*path, name))}.")
            if name not in ordered:
                for needed in inputs_of(self.layers[name]):
                    visit(needed, (*path, name))
                ordered[name] = self.layers[name]

        for name in names:
            visit(name, ())
        return list(ordered.values())

    def halo(self, names: Iterable[str]) -> int:
        """How many pixels away the inputs of `names` can lie."""
        reach: dict[str, int] = {}
        for layer in self.steps(names):
            own = 0
            if isinstance(layer, Texture):
                own = layer.radius
            elif isinstance(layer, Neighbour):
                own = max(abs(layer.down), abs(layer.right))
            reach[layer.name] = own + max((reach[name] for name in inputs_of(layer)), default=0)
        return max(reach.values(), default=0)
