"""An artificial bee colony."""

from abc import ABC, abstractmethod

import numpy as np
from pydantic import Field

from classify.optimisers.base import Box, Cost, Generations, Optimiser, score


class IncrementalCost(ABC):
    """A cost that remembers each food source, and so can score a change to one value cheaply."""

    @abstractmethod
    def __call__(self, members: np.ndarray) -> np.ndarray:
        """Score whole members, as any cost does."""

    @abstractmethod
    def settle(self, sources: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Remember `members` as the sources numbered `sources`, and return their costs."""

    @abstractmethod
    def attempt(self, sources: np.ndarray, dimensions: np.ndarray, values: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Return each source's cost with one value changed, and keep the changes that fall below `costs`.

        No source is named twice.
        """


class _WholeCost(IncrementalCost):
    """A plain cost for the colony, which scores a change by scoring the whole member again."""

    def __init__(self, cost: Cost, shape: tuple[int, ...]) -> None:
        self.cost = cost
        self.members = np.empty(shape)

    def __call__(self, members: np.ndarray) -> np.ndarray:
        return score(self.cost, members)

    def settle(self, sources: np.ndarray, members: np.ndarray) -> np.ndarray:
        self.members[sources] = members
        return self(members)

    def attempt(self, sources: np.ndarray, dimensions: np.ndarray, values: np.ndarray, costs: np.ndarray) -> np.ndarray:
        changed = self.members[sources]
        changed[np.arange(len(sources)), dimensions] = values
        found = self(changed)
        self.members[sources[found < costs]] = changed[found < costs]
        return found


def _shares(costs: np.ndarray) -> np.ndarray:
    """Each source's share of the onlookers: its fitness is 1/(1 + cost), or 1 - cost for a negative cost."""
    size = 1 + np.minimum(np.abs(costs), 1e150)
    fitness = np.where(costs >= 0, 1 / size, size)
    return fitness / fitness.sum()


class BeeColony(Optimiser):
    """An artificial bee colony.

    Bees move one value of a food source towards or away from another source's, and keep the better.

    `population` counts the sources. Each has one employed bee, and as many onlookers pick sources by roulette.
    """

    limit: int | None = Field(default=None, ge=1)
    """Failures in a row after which a scout replaces a source. Without it, sources times dimensions."""

    def _evolve(self, cost: Cost, box: Box, members: np.ndarray, rng: np.random.Generator) -> Generations:
        nectar = cost if isinstance(cost, IncrementalCost) else _WholeCost(cost, members.shape)
        count, size = members.shape
        everyone = np.arange(count)
        costs = nectar.settle(everyone, members)
        failures = np.zeros(count, dtype=int)

        def visit(sources: np.ndarray) -> None:
            which, other, reach = rng.random((3, len(sources)))
            dimensions = (which * size).astype(np.intp)
            partners = (sources + 1 + (other * (count - 1)).astype(np.intp)) % count
            values = members[sources, dimensions]
            values += (2 * reach - 1) * (values - members[partners, dimensions])
            values = np.minimum(np.maximum(values, box.lower[dimensions]), box.upper[dimensions])
            found = nectar.attempt(sources, dimensions, values, costs[sources])
            better = found < costs[sources]
            improved = sources[better]
            members[improved, dimensions[better]] = values[better]
            costs[improved] = found[better]
            failures[sources] += 1
            failures[improved] = 0

        while True:
            yield members, costs
            tired = failures.argmax(0, keepdims=True)
            if failures[tired[0]] >= (self.limit or count * size):
                members[tired] = box.draw(1, rng)
                costs[tired] = nectar.settle(tired, members[tired])
                failures[tired] = 0
            visit(everyone)
            onlookers = rng.multinomial(count, _shares(costs))
            # Onlookers at one source take turns, so that each starts from what the last one found.
            for turn in range(onlookers.max()):
                visit(everyone[onlookers > turn])
