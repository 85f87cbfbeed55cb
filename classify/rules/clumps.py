"""Clumps: connected pixels of one value, in one image or joined across the blocks of a large one."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from classify.rules.neighbourhoods import Frame, truth

LARGEST_VALUE = 2**30


def clump_values(image: np.ndarray, frame: Frame) -> np.ndarray:
    """What pixels must share to join: a truth, or a value rounded down. 0 joins nothing."""
    if image.dtype != bool:
        image = np.floor(np.fmin(np.fmax(image, -LARGEST_VALUE), LARGEST_VALUE)).astype(np.int32)
    return frame.filled(image, 0)


def mark(values: np.ndarray, neighbours: float, condition: np.ndarray | None = None) -> np.ndarray:
    """Twice the number of each pixel's clump, which is 0 for none, plus 1 where `condition` holds."""
    connectivity = 2 if neighbours == 8 else 1
    if values.dtype == bool:
        marks = ndimage.label(values, ndimage.generate_binary_structure(2, connectivity))[0]
    else:
        from skimage.measure import label

        marks = label(values, connectivity=connectivity).astype(np.int32)
    marks += marks
    if condition is not None:
        marks += truth(condition)
    return marks


def count(marks: np.ndarray) -> np.ndarray:
    """For each clump, its pixels where the condition fails and where it holds, shaped (clumps + 1, 2)."""
    counts = np.bincount(marks.ravel())
    return np.pad(counts, (0, len(counts) % 2)).reshape(-1, 2)


def measure(operator: str, numbers: tuple[float, ...], marks: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The image that `clumps` or `clump_share` gives."""
    sizes = counts[:, 0] + counts[:, 1]
    if operator == "clumps":
        by_clump = (sizes >= numbers[0]) & (sizes <= numbers[1])
    else:
        by_clump = (counts[:, 1] / np.maximum(sizes, 1)).astype(np.float32)
    by_clump[0] = 0
    return by_clump.repeat(2).take(marks)


@dataclass(frozen=True, eq=False)
class Rim:
    """The clumps that touch a block's edge: their `labels` and `counts`.

    `sides` has the top, bottom, left and right, each shaped (2, length): a position in `labels`, and the value.
    """

    labels: np.ndarray
    counts: np.ndarray
    sides: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, values: np.ndarray, marks: np.ndarray) -> "Rim":
        """The rim of a block, from its `clump_values` and the marks that `mark` gave them."""
        edges = (np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1])
        labels = np.unique(np.concatenate([marks[edge] // 2 for edge in edges]))
        sides = (np.array([labels.searchsorted(marks[edge] // 2), values[edge]], np.int32) for edge in edges)
        return cls(labels, count(marks)[labels], tuple(sides))


def join(rims: list[Rim], columns: int, neighbours: float) -> list[np.ndarray]:
    """Each rim's `counts` over the whole image. The blocks come row by row, `columns` to a row."""
    starts = np.cumsum([0, *(len(rim.labels) for rim in rims)])

    def line(blocks: range, side: int) -> np.ndarray:
        return np.hstack([rims[block].sides[side] + [[starts[block]], [0]] for block in blocks])

    # Seams run the whole way across, so that clumps which meet only at the corner of four blocks join too.
    rows = [range(start, start + columns) for start in range(0, len(rims), columns)]
    stacks = [range(start, len(rims), columns) for start in range(columns)]
    links = [np.empty((2, 0), np.int64)]
    for lines, last, first in ((rows, 1, 0), (stacks, 3, 2)):
        for before, after in pairwise(lines):
            a, b = line(before, last), line(after, first)
            for one, other in [(a, b), (a[:, 1:], b[:, :-1]), (a[:, :-1], b[:, 1:])][: 3 if neighbours == 8 else 1]:
                touching = (one[1] == other[1]) & (one[1] != 0)
                links.append(np.unique(np.array([one[0][touching], other[0][touching]]), axis=1))
    pairs = np.hstack(links)
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(starts[-1], starts[-1]))
    wholes, whole_of = connected_components(graph, directed=False)
    totals = np.zeros((wholes, 2), np.int64)
    np.add.at(totals, whole_of, np.concatenate([rim.counts for rim in rims]))
    return np.split(totals[whole_of], starts[1:-1])
