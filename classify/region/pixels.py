"""The two tables that a fit to the region starts from: labelled samples, and unlabelled pixels of the whole region."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from features.recipe import Neighbour, Recipe

REGION_PIXELS = 4_000
# Past this many tries for each pixel, a region that is a sliver of its grid makes do with fewer.
MOST_TRIES_A_PIXEL = 256
# Steps of 1/g and 1/g², where g³ = g + 1, cover a square more evenly than random ones, and in step with no field.
_STEPS = np.array([0.7548776662466927, 0.5698402909980532])


@dataclass(frozen=True, eq=False)
class Pixels:
    """Pixels of the grid, with their features. All of them were seen on at least one day."""

    values: np.ndarray
    """Finite float32 (pixels, features)."""
    places: np.ndarray
    """(pixels, 2): the row and the column."""
    clear: np.ndarray
    """Bool (pixels, periods): whether the pixel was seen in each period of each series, in the recipe's order."""

    def __len__(self) -> int:
        return len(self.values)

    def rows(self, chosen: np.ndarray) -> Self:
        """The pixels that a mask or indices choose."""
        return replace(self, **{field.name: getattr(self, field.name)[chosen] for field in fields(self)})

    def without(self, places: np.ndarray) -> Self:
        """The pixels that lie at none of `places`, such as those of the samples that a fold withholds."""
        return self.rows(~np.isin(_numbers(self.places), _numbers(places)))

    def order(self) -> np.ndarray:
        """Indices that put the pixels in an order which owes nothing to the one that they came in."""
        return np.lexsort((*self.clear.T, _numbers(self.places)))


@dataclass(frozen=True, eq=False)
class SamplePixels(Pixels):
    """Labelled pixels, with any copies of them that lack more periods."""

    labels: np.ndarray
    """Each pixel's class, counted from 0."""
    groups: np.ndarray
    """The field that each pixel is from, as a whole number."""
    copied: np.ndarray
    """Whether each is a copy. A copy has its original's place, class and field, and is never assessed."""

    def order(self) -> np.ndarray:
        return np.lexsort((self.labels, *self.clear.T, self.copied, _numbers(self.places)))

    def joined(self, other: "SamplePixels") -> "SamplePixels":
        """These rows, and then the other's."""
        return SamplePixels(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))


def spread_pixels(
    shape: tuple[int, int], wanted: Callable[[np.ndarray], np.ndarray], count: int = REGION_PIXELS
) -> np.ndarray:
    """(pixels, 2) rows and columns of up to `count` different pixels, spread evenly over a grid of `shape`.

    `wanted` says which of some places (pixels, 2) are inside the boundary and the mask. It is called a few times.
    """
    tries = count
    while True:
        places = ((0.5 + np.arange(tries)[:, None] * _STEPS) % 1 * shape).astype(np.int64)
        places = places[np.sort(np.unique(_numbers(places), return_index=True)[1])]
        places = places[wanted(places)][:count]
        if len(places) == count or tries >= min(MOST_TRIES_A_PIXEL * count, 4 * shape[0] * shape[1]):
            return places[np.argsort(_numbers(places))]
        tries *= 4


def own_columns(recipe: Recipe) -> np.ndarray:
    """Indices of the features that describe a pixel alone, by which land is compared with the samples.

    Textures and neighbours are left out: they are extreme along the edges of fields, which are crop all the same.
    """

    def is_own(name: str) -> bool:
        layer = recipe.layers[name]
        return (layer.down, layer.right) == (0, 0) if isinstance(layer, Neighbour) else not recipe.halo([name])

    return np.flatnonzero([is_own(name) for name in recipe.features])


def _numbers(places: np.ndarray) -> np.ndarray:
    return (places[:, 0].astype(np.int64) << 32) + places[:, 1]
