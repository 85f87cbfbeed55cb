"""glcmTexture, from the lists of co-occurring pairs in each window."""

from functools import cached_property

import numpy as np
from scipy.special import xlogy

from ..errors import NotModelled, require
from ..model import derive
from ..pixeltypes import DOUBLE
from ..registry import algorithm

DIRECTIONS = ((-1, -1), (0, -1), (1, -1), (-1, 0))
ABSENT = np.iinfo(np.int64).max


class Pairs:
    """One direction's pairs, each counted both ways: i and j have shape (pairs, pixels)."""

    def __init__(self, first, second, present):
        self.present = np.concatenate([present, present])
        self.i, self.j = np.concatenate([first, second]) * self.present, np.concatenate([second, first]) * self.present
        self.count = np.maximum(self.present.sum(0), 1)

    def mean(self, values):
        return np.where(self.present, values, 0).sum(0, dtype=float) / self.count

    def central(self, values, power):
        return self.mean((values - self.mean(values)) ** power)

    def _tally(self, codes, function):
        """Σ function(n) over the distinct codes, where a code occurs n times."""
        codes = np.sort(np.where(self.present, codes, ABSENT), axis=0)
        steps, run, total = np.diff(function(np.arange(len(codes) + 1.0))), 0, 0
        for k, code in enumerate(codes):
            run = np.where(code == codes[k - 1], run + 1, 0) if k else np.zeros(len(code), int)
            total = total + steps[run] * (code != ABSENT)
        return total

    def entropy(self, codes):
        return np.maximum(np.log(self.count) - self._tally(codes, lambda n: xlogy(n, n)) / self.count, 0)

    @cached_property
    def cells(self):
        return (self.i << 32) + self.j

    def asm(self):
        return self._tally(self.cells, np.square) / self.count**2

    def corr(self):
        centre, variance = self.mean(self.i), self.central(self.i, 2)
        return np.where(variance > 0, self.mean((self.i - centre) * (self.j - centre)) / variance, 1)

    def information(self):
        return 2 * self.entropy(self.i) - self.entropy(self.cells)


STATISTICS = {
    "asm": Pairs.asm,
    "contrast": lambda p: p.mean((p.i - p.j) ** 2.0),
    "corr": Pairs.corr,
    "var": lambda p: p.central(p.i, 2),
    "idm": lambda p: p.mean(1 / (1 + (p.i - p.j) ** 2.0)),
    "savg": lambda p: p.mean(p.i + p.j),
    "svar": lambda p: p.central(p.i + p.j, 2),
    "sent": lambda p: p.entropy(p.i + p.j),
    "ent": lambda p: p.entropy(p.cells),
    "dvar": lambda p: p.central(abs(p.i - p.j), 2),
    "dent": lambda p: p.entropy(abs(p.i - p.j)),
    "imcorr1": lambda p: -p.information() / np.maximum(p.entropy(p.i), 1e-9),
    "imcorr2": lambda p: np.sqrt(np.maximum(1 - np.exp(-2 * p.information()), 0)),
    "maxcorr": lambda p: np.zeros(len(p.count)),
    "diss": lambda p: p.mean(abs(p.i - p.j)),
    "inertia": lambda p: p.mean((p.i - p.j) ** 2.0),
    "shade": lambda p: p.central(p.i + p.j, 3),
    "prom": lambda p: p.central(p.i + p.j, 4),
}


@algorithm("Image.glcmTexture")
def glcm_texture(image, size, kernel, average):
    if not average:
        raise NotModelled("glcmTexture without directional averaging")
    require(size >= 1, "The size must be at least 1.")
    directions = DIRECTIONS
    if kernel:
        directions = sorted({min((dx, dy), (-dx, -dy)) for dx, dy in kernel.cells()[0]} - {(0, 0)})
    window = tuple((x, y) for y in range(-size, size + 1) for x in range(-size, size + 1))
    place = {offset: k for k, offset in enumerate(window)}
    ends = [
        np.array([(k, place[x + dx, y + dy]) for (x, y), k in place.items() if (x + dx, y + dy) in place]).T
        for dx, dy in directions
    ]

    def pairs(index, source):
        values, present = source[0][index], source[1][index] > 0
        return [Pairs(values[a], values[b], present[a] & present[b]) for a, b in ends], source[1][index[place[0, 0]]]

    def averaged(statistic):
        return lambda source: (np.mean([statistic(each) for each in source[0]], axis=0), source[1])

    bands = []
    for band in image.bands:
        narrow = band.type.integer and band.type.storage.itemsize <= 4 and not band.type.dimensions
        require(narrow, "Only 32-bit or smaller integer types are currently supported.")
        shared = derive("pairs", DOUBLE, pairs, [band], lambda pixels: pixels.around(window))
        bands += [derive(f"{band.name}_{name}", DOUBLE, averaged(each), [shared]) for name, each in STATISTICS.items()]
    return image.computed(bands).reaching(lambda _: (2 * size, 2 * size))
