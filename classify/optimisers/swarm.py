"""A particle swarm, alone and with genetic operators."""

import numpy as np
from pydantic import Field

from classify.optimisers.base import Box, Cost, Generations, Optimiser, score
from classify.optimisers.genetic import blend, mutate


class Particles:
    """A swarm's state: where each particle is, how it moves, and the best place that it has been."""

    def __init__(self, cost: Cost, places: np.ndarray) -> None:
        self.cost = cost
        self.places = places
        self.velocities = np.zeros_like(places)
        self.costs = score(cost, places)
        self.best_places = places.copy()
        self.best_costs = self.costs.copy()

    def move(self, which: np.ndarray, places: np.ndarray) -> None:
        """Put the particles numbered `which` at `places` (particles, dimensions), and score them there."""
        self.places[which] = places
        self.costs[which] = score(self.cost, places)
        improved = self.costs < self.best_costs
        self.best_places[improved] = self.places[improved]
        self.best_costs[improved] = self.costs[improved]


class Swarm(Optimiser):
    """A particle swarm. Each particle is drawn towards its own best place and the swarm's."""

    inertia: float = Field(default=0.7298, ge=0, le=1)
    """The share of its velocity that a particle keeps."""

    own_pull: float = Field(default=1.4962, ge=0)
    """The pull towards the particle's own best place."""

    swarm_pull: float = Field(default=1.4962, ge=0)
    """The pull towards the swarm's best place."""

    speed_limit: float = Field(default=0.2, gt=0)
    """The longest step, as a share of the distance between the bounds."""

    def _evolve(self, cost: Cost, box: Box, members: np.ndarray, rng: np.random.Generator) -> Generations:
        particles = Particles(cost, members)
        while True:
            yield particles.best_places, particles.best_costs
            self._step(particles, box, rng)

    def _step(self, particles: Particles, box: Box, rng: np.random.Generator) -> None:
        places = particles.places
        leader = particles.best_places[particles.best_costs.argmin()]
        velocities = self.inertia * particles.velocities
        velocities += self.own_pull * rng.random(places.shape) * (particles.best_places - places)
        velocities += self.swarm_pull * rng.random(places.shape) * (leader - places)
        limit = self.speed_limit * box.width
        velocities = np.clip(velocities, -limit, limit)
        wanted = places + velocities
        reached = box.clip(wanted)
        # Particles bounce off a bound: ones that kept pressing on it would pin the swarm there.
        particles.velocities = np.where(reached == wanted, velocities, -velocities / 2)
        particles.move(np.arange(len(places)), reached)


class GeneticSwarm(Swarm):
    """A particle swarm with genetic operators.

    After each swarm step, the best third is kept, the middle third crossed and the worst third mutated.
    """

    mutation: float = Field(default=0.1, ge=0, le=1)
    """The chance that a value of a particle in the worst third mutates."""

    def _step(self, particles: Particles, box: Box, rng: np.random.Generator) -> None:
        super()._step(particles, box, rng)
        _, middle, worst = np.array_split(np.argsort(particles.costs, kind="stable"), 3)
        middle = rng.permutation(middle)
        crossed = box.clip(blend(particles.places[middle], particles.places[np.roll(middle, 1)], rng))
        mutated = mutate(particles.places[worst], self.mutation, box, rng)
        particles.move(np.concatenate([middle, worst]), np.concatenate([crossed, mutated]))
