"""Many random forests on one table, each on other columns, scored out of bag."""

import numpy as np

from features.parallel import core_count, map_threads, spans
from selection.splits import TOP_CODE, Search
from selection.table import Table
from selection.trees import Scratch, grow_trees

# The pixels of a field are much alike, so a tree learns little from more than a few of each.
TREE_ROWS_A_GROUP = 10
MIN_TREE_ROWS, MAX_TREE_ROWS = 600, 2_000


class Forests:
    """Forests that share their bootstrap samples, so that two sets of columns are compared on equal terms.

    A sample draws whole groups. A tree takes a limited number of its rows, and is scored on at most as many others.
    The table's rows must be sorted by class.
    """

    def __init__(self, table: Table, trees: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        self._codes = _rank_codes(table.values)
        self._classes = table.classes.astype(np.uint32)
        self._class_count = table.class_count
        group_count = int(table.groups.max()) + 1
        room = min(len(table.classes), max(MIN_TREE_ROWS, TREE_ROWS_A_GROUP * group_count), MAX_TREE_ROWS)
        self._bags = np.zeros((trees, room), np.uint64)
        self._left_out = np.zeros((trees, room), np.uint32)
        self._counts = np.zeros((trees, 2), np.int64)
        for tree in range(trees):
            draws = np.bincount(random.integers(group_count, size=group_count), minlength=group_count)
            draws = draws[table.groups]
            inside, outside = np.flatnonzero(draws), np.flatnonzero(draws == 0)
            outside = random.choice(outside, min(len(outside), room), replace=False)
            if len(inside) > room:
                inside = np.sort(random.choice(inside, room, replace=False))
            self._bags[tree, : len(inside)] = inside | draws[inside] << 32
            self._left_out[tree, : len(outside)] = outside
            self._counts[tree] = len(inside), len(outside)
        self._seed = seed

    def importances(self, columns: np.ndarray) -> np.ndarray:
        """For each of `columns`, the mean over trees of the rise in out-of-bag error when it is permuted."""
        trees = len(self._bags)
        seeds, votes = self._seeds(columns), np.zeros((0, 0), np.int32)
        losses = np.zeros((trees, len(self._codes)), np.int32)
        parts = (slice(*span) for span in spans(trees, -(-trees // core_count())))
        list(map_threads(lambda part: self._grow(columns, part, seeds, votes, losses), parts))
        return (losses[:, columns] / np.maximum(self._counts[:, 1:], 1)).mean(axis=0)

    def votes(self, columns: np.ndarray) -> np.ndarray:
        """Out-of-bag votes (rows, classes) of a forest on `columns`: those of trees that did not see a row's group."""
        votes = np.zeros((len(self._classes), self._class_count), np.int32)
        self._grow(columns, slice(None), self._seeds(columns), votes, np.zeros((0, 0), np.int32))
        return votes

    def kappa(self, columns: np.ndarray) -> float:
        """Cohen's kappa of the out-of-bag vote. It is 0 where no row is ever out of bag."""
        votes = self.votes(columns)
        voted = votes.any(axis=1)
        truth, predicted = self._classes[voted], votes[voted].argmax(axis=1)
        rows, classes = len(truth), self._class_count
        chance = np.bincount(truth, minlength=classes) @ np.bincount(predicted, minlength=classes)
        return float((rows * np.sum(truth == predicted) - chance) / max(rows * rows - chance, 1))

    def _seeds(self, columns: np.ndarray) -> np.ndarray:
        return np.random.PCG64([self._seed, len(columns)]).random_raw(len(self._bags))

    def _grow(self, columns: np.ndarray, part: slice, seeds: np.ndarray, votes: np.ndarray, losses: np.ndarray) -> None:
        rows = self._bags.shape[1]
        scratch = Scratch.sized(rows), Search.sized(rows, len(columns), self._class_count)
        samples = self._bags[part], self._left_out[part], self._counts[part], seeds[part]
        grow_trees(self._codes, self._classes, columns.astype(np.uint32), *samples, *scratch, votes, losses[part])


def _rank_codes(values: np.ndarray) -> np.ndarray:
    """Each value's rank among the distinct values of its column, squeezed to fit int16, as (columns, rows)."""
    codes = np.empty(values.shape[::-1], np.int16)
    for start, stop in spans(len(codes), 16):
        block = np.ascontiguousarray(values[:, start:stop].T)
        order = np.argsort(block)
        ordered = np.take_along_axis(block, order, axis=1)
        ranks = np.zeros(block.shape, np.int64)
        np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1, out=ranks[:, 1:])
        np.put_along_axis(codes[start:stop], order, ranks // (ranks[:, -1:] // TOP_CODE + 1), axis=1)
    return codes
