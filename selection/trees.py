"""The kernel that grows classification trees and scores them on their out-of-bag rows."""

from typing import NamedTuple

import numpy as np

from selection.compiled import helper, inlined, kernel
from selection.splits import Search, best_split, draw

# The fields of a node. A leaf has no LEFT child, and its CUT is its class. The right child follows the left.
LEFT, COLUMN, CUT, PARENT, START, STOP, OUT_START, OUT_STOP = range(8)


class Scratch(NamedTuple):
    """One thread's working memory for growing trees."""

    nodes: np.ndarray
    entries: np.ndarray  # rows in the bag, each with its draws in the high half
    outside: np.ndarray  # rows out of it, each with 1 in the high half once the tree gets it right
    spare: np.ndarray
    walkers: np.ndarray

    @classmethod
    def sized(cls, rows: int) -> "Scratch":
        """Room for trees with up to `rows` rows in the bag, and as many out of it."""
        nodes, walkers = np.zeros((2 * rows, 8), np.uint32), np.zeros((2 * rows, 4), np.uint32)
        entries, outside, spare = np.zeros((3, rows), np.uint64)
        return cls(nodes, entries, outside, spare, walkers)


@inlined
def _partition(column: np.ndarray, entries: np.ndarray, cut: int, spare: np.ndarray) -> np.int64:
    """Move the entries at or below `cut` to the front, keeping both sides in order, and count them."""
    left = np.uint64(0)
    for at in range(len(entries)):
        entry = entries[at]
        entries[left] = spare[np.uint64(at) - left] = entry
        left += np.uint64(column[np.uint32(entry)] <= cut)
    for moved in range(np.uint64(len(entries)) - left):
        entries[left + moved] = spare[moved]
    return np.int64(left)


@helper
def _grow(
    codes: np.ndarray,
    classes: np.ndarray,
    inside: int,
    outside: int,
    state: np.uint64,
    scratch: Scratch,
    search: Search,
) -> int:
    """Grow a tree until its leaves are pure, sending the out-of-bag rows down with it. Returns the node count."""
    nodes = scratch.nodes
    nodes[0, START], nodes[0, STOP], nodes[0, OUT_START], nodes[0, OUT_STOP] = 0, inside, 0, outside
    at, count = -1, 1
    while at + 1 < count:
        at += 1
        node = nodes[at]
        entries = scratch.entries[node[START] : node[STOP]]
        node[LEFT], node[CUT] = 0, classes[np.uint32(entries[0])]
        if node[CUT] == classes[np.uint32(entries[-1])]:
            continue
        state, column, cut = best_split(codes, classes, entries, state, search)
        if column < 0:
            node[CUT] = cut
            continue
        kept = _partition(codes[column], entries, cut, scratch.spare)
        sent = _partition(codes[column], scratch.outside[node[OUT_START] : node[OUT_STOP]], cut, scratch.spare)
        node[LEFT], node[COLUMN], node[CUT] = count, column, cut
        left, right = nodes[count], nodes[count + 1]
        left[PARENT] = right[PARENT] = at
        left[START], right[STOP] = node[START], node[STOP]
        left[STOP] = right[START] = node[START] + kept
        left[OUT_START], right[OUT_STOP] = node[OUT_START], node[OUT_STOP]
        left[OUT_STOP] = right[OUT_START] = node[OUT_START] + sent
        count += 2
    return count


@helper
def _walk(codes: np.ndarray, classes: np.ndarray, count: np.int64, scratch: Scratch, losses: np.ndarray) -> None:
    """Take each walker (node, row, permuted column, its value) to a leaf, and take 1 from `losses` if it is right.

    All of them step together, with no branch for the processor to mispredict.
    """
    nodes, walkers = scratch.nodes, scratch.walkers
    while count:
        going = np.uint64(0)
        for at in range(count):
            node, row, permuted, donated = walkers[at, 0], walkers[at, 1], walkers[at, 2], walkers[at, 3]
            column = nodes[node, COLUMN]
            own = np.uint32(codes[column, row])
            value = donated if column == permuted else own
            node = np.uint32(nodes[node, LEFT] + (value > nodes[node, CUT]))
            arrived = nodes[node, LEFT] == 0
            losses[permuted] -= arrived & (nodes[node, CUT] == classes[row])
            walkers[going, 0], walkers[going, 1], walkers[going, 2], walkers[going, 3] = node, row, permuted, donated
            going += np.uint64(not arrived)
        count = np.int64(going)


@helper
def _permute(
    codes: np.ndarray, classes: np.ndarray, size: int, donors: np.ndarray, scratch: Scratch, losses: np.ndarray
) -> None:
    """Add to `losses` the right answers that permuting each column costs the tree.

    Only the rows that reach a split on the column are walked again, from the first such split.
    """
    nodes, outside, walkers = scratch.nodes, scratch.outside, scratch.walkers
    waiting = np.int64(0)  # with a bare 0, numba would compile _walk a second time for the literal
    for at in range(size):
        node = nodes[at]
        if node[LEFT] == 0:
            continue
        column, ancestor, is_first = node[COLUMN], at, True
        while ancestor:
            ancestor = nodes[ancestor, PARENT]
            is_first &= nodes[ancestor, COLUMN] != column
        if not is_first:
            continue
        # Each column reads the shuffled rows from its own starting point, so it has its own permutation.
        shift = np.int64(draw(np.uint64(column), len(donors))[1])
        for place in range(node[OUT_START], node[OUT_STOP]):
            donor = donors[place + shift - len(donors)]
            walker = walkers[waiting]
            walker[0], walker[1], walker[2], walker[3] = at, np.uint32(outside[place]), column, codes[column, donor]
            losses[column] += np.int64(outside[place] >> np.uint64(32))
            waiting += 1
        if waiting + len(donors) > len(walkers):
            _walk(codes, classes, waiting, scratch, losses)
            waiting = np.int64(0)
    _walk(codes, classes, waiting, scratch, losses)


@kernel
def grow_trees(
    codes: np.ndarray,
    classes: np.ndarray,
    columns: np.ndarray,
    bags: np.ndarray,
    left_out: np.ndarray,
    counts: np.ndarray,
    seeds: np.ndarray,
    scratch: Scratch,
    search: Search,
    votes: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Grow a tree for each seed on `columns` of `codes` (columns, rows), whose rows are sorted by class.

    Tree t has counts[t, 0] entries in bags[t], and counts[t, 1] shuffled rows in left_out[t]. Its out-of-bag
    votes are added to `votes` (rows, classes), and its permutation losses to `losses` (trees, columns).
    Either may be empty, and is then not computed.
    """
    nodes, outside = scratch.nodes, scratch.outside
    for tree in range(len(seeds)):
        donors = left_out[tree, : counts[tree, 1]]
        for at in range(len(columns)):
            search.candidates[at] = columns[at]
        for at in range(counts[tree, 0]):
            scratch.entries[at] = bags[tree, at]
        for at in range(len(donors)):
            outside[at] = donors[at]
        size = _grow(codes, classes, counts[tree, 0], len(donors), seeds[tree], scratch, search)
        for at in range(size):
            if nodes[at, LEFT] == 0:
                for place in range(nodes[at, OUT_START], nodes[at, OUT_STOP]):
                    row = outside[place]
                    if len(votes):
                        votes[row, nodes[at, CUT]] += 1
                    outside[place] |= np.uint64(classes[row] == nodes[at, CUT]) << np.uint64(32)
        if len(losses):
            _permute(codes, classes, size, donors, scratch, losses[tree])
