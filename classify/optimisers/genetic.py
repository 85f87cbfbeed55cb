"""A genetic algorithm on real or binary genes."""

import numpy as np
from pydantic import Field

from classify.optimisers.base import Box, Cost, Generations, Optimiser, score

# A blended gene may fall this share of the parents' distance beyond either, or the population would only shrink.
BLEND_REACH = 0.5
# Steps run from the box's width down to 2**-STEP_OCTAVES of it, so that one operator both explores and refines.
STEP_OCTAVES = 15


def blend(mothers: np.ndarray, fathers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One child for each pair, with every gene drawn between, or a little beyond, its parents'."""
    return mothers + rng.uniform(-BLEND_REACH, 1 + BLEND_REACH, mothers.shape) * (fathers - mothers)


def mutate(members: np.ndarray, rate: float, box: Box, rng: np.random.Generator) -> np.ndarray:
    """Move each gene with probability `rate`, and at least one gene of each member unless `rate` is 0."""
    chosen = rng.random(members.shape) < rate
    chosen[np.arange(len(members)), rng.integers(members.shape[1], size=len(members))] |= ~chosen.any(1) & (rate > 0)
    rows, genes = np.nonzero(chosen)
    steps = rng.choice([-1, 1], len(genes)) * 2 ** rng.uniform(-STEP_OCTAVES, 0, len(genes))
    mutants = members.copy()
    mutants[rows, genes] += steps * box.width[genes]
    return box.clip(mutants)


class Genetic(Optimiser):
    """A genetic algorithm. Parents are drawn by roulette on rank, and their children replace the worst members."""

    crossover: float = Field(default=0.9, ge=0, le=1)
    """The chance that a child has two parents instead of one."""

    mutation: float = Field(default=0.1, ge=0, le=1)
    """The chance that a value mutates. A binary value then has one bit flipped."""

    gap: float = Field(default=0.8, gt=0, le=1)
    """The share of the population that each generation replaces. The best member always stays."""

    bits: int | None = Field(default=None, ge=1, le=52)
    """Bits for each value, crossed at one point of the whole string. Without it, genes are real numbers."""

    def _evolve(self, cost: Cost, box: Box, members: np.ndarray, rng: np.random.Generator) -> Generations:
        births = min(max(round(self.gap * self.population), 1), self.population - 1)
        by_rank = np.arange(self.population, 0, -1)
        costs = score(cost, members)
        while True:
            yield members, costs
            order = np.argsort(costs, kind="stable")
            mothers, fathers = rng.choice(order, (2, births), p=by_rank / by_rank.sum())
            fathers = np.where(rng.random(births) < self.crossover, fathers, mothers)
            if self.bits is None:
                children = mutate(blend(members[mothers], members[fathers], rng), self.mutation, box, rng)
            else:
                children = self._breed_binary(members[mothers], members[fathers], self.bits, box, rng)
            members[order[-births:]] = children
            costs[order[-births:]] = score(cost, children)

    def _breed_binary(
        self, mothers: np.ndarray, fathers: np.ndarray, bits: int, box: Box, rng: np.random.Generator
    ) -> np.ndarray:
        step = box.width / (2**bits - 1)
        codes = np.rint((np.stack([mothers, fathers]) - box.lower) / np.where(step > 0, step, 1)).astype(np.int64)
        births, genes = mothers.shape
        cuts = rng.integers(genes * bits, size=(births, 1))
        bits_after_cut = np.clip(bits * np.arange(1, genes + 1) - cuts, 0, bits)
        from_father = (1 << bits_after_cut) - 1
        children = (codes[0] & ~from_father) | (codes[1] & from_father)
        children ^= (rng.random(children.shape) < self.mutation) << rng.integers(bits, size=children.shape)
        return box.clip(box.lower + children * step)
