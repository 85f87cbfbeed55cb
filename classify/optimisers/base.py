"""What the optimisers share: the box that they search, the record of their best, and their interface."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from features.settings import Settings

Cost = Callable[[np.ndarray], np.ndarray]
"""Scores a (members, dimensions) array at once and returns (members,) costs. Lower is better."""

Generations = Iterator[tuple[np.ndarray, np.ndarray]]
"""The members and their costs: first as they start, then after each generation."""


@dataclass(frozen=True)
class Result:
    """The best point found, its cost, and the best cost so far at the start and after each generation."""

    best: np.ndarray
    cost: float
    history: list[float]


@dataclass(frozen=True)
class Box:
    """The bounds of a search, each of shape (dimensions,)."""

    lower: np.ndarray
    upper: np.ndarray

    def __post_init__(self) -> None:
        if self.lower.ndim != 1 or not self.lower.size or self.lower.shape != self.upper.shape:
            raise ValueError("lower and upper must each hold one bound for every dimension.")
        if not (np.isfinite(self.width) & (self.width >= 0)).all():
            raise ValueError("Bounds must be finite, with lower at most upper.")

    @property
    def width(self) -> np.ndarray:
        """The distance between the bounds, (dimensions,)."""
        return self.upper - self.lower

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, dimensions) points drawn uniformly within the bounds."""
        return self.lower + self.width * rng.random((count, self.lower.size))

    def clip(self, members: np.ndarray) -> np.ndarray:
        """`members` (members, dimensions), moved to the nearest place within the bounds."""
        return np.clip(members, self.lower, self.upper)


def score(cost: Cost, members: np.ndarray) -> np.ndarray:
    """The members' costs. One that is not a number counts as the worst."""
    costs = np.asarray(cost(members), dtype=float)
    if costs.shape != (len(members),):
        raise ValueError(f"The cost must return one value for each of {len(members)} members, not {costs.shape}.")
    return np.where(np.isnan(costs), np.inf, costs)


class Optimiser(Settings):
    """A search that improves a population of points, generation by generation."""

    population: int = Field(default=30, ge=3)
    """How many points are searched at once."""

    generations: int = Field(default=100, ge=0)
    """How many times the population is renewed."""

    def minimise(
        self, cost: Cost, lower: ArrayLike, upper: ArrayLike, rng: np.random.Generator, start: ArrayLike | None = None
    ) -> Result:
        """Search between `lower` and `upper`, each of shape (dimensions,).

        `start` is one point or (points, dimensions), clipped to the bounds. These join the first population,
        so the result is never worse than they are. The other members are drawn uniformly.
        """
        box = Box(np.asarray(lower, dtype=float), np.asarray(upper, dtype=float))
        first = box.draw(self.population, rng)
        if start is not None:
            given = np.atleast_2d(np.asarray(start, dtype=float))
            if given.shape[1:] != box.lower.shape or len(given) > self.population:
                raise ValueError(f"start must hold at most {self.population} points of {box.lower.size} dimensions.")
            first[: len(given)] = box.clip(given)

        best, lowest, history = first[0].copy(), np.inf, []
        for members, costs in islice(self._evolve(cost, box, first, rng), self.generations + 1):
            leader = costs.argmin()
            if costs[leader] < lowest:
                best, lowest = members[leader].copy(), float(costs[leader])
            history.append(lowest)
        return Result(best, lowest, history)

    @abstractmethod
    def _evolve(self, cost: Cost, box: Box, members: np.ndarray, rng: np.random.Generator) -> Generations:
        """Yield generations without end."""
