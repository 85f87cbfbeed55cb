"""The loops behind `Trees`, whose arrays they take as a plain tuple.

Pixels go down a tree together, as 64-bit masks. A split compares 64 values at once and divides each mask between its
children, so no branch depends on a single pixel. One more word says which of a node's masks are not empty.
"""

import numpy as np
from numba import njit, types

from classify.kernels.blocks import WORD
from selection.lanes import bits, loader, lowest_bit, splatter, store, truths, widen

# One word short of the 64 that a node can track, so that the features' rows fall on different cache lines.
TILE = 63 * WORD

TreeArrays = tuple[np.ndarray, ...]
load, splat = loader(WORD), splatter(WORD, types.float32)


@njit(cache=True, nogil=True)
def gather(block: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """`block[:, pixels]`, padded to whole words and starting on a cache line."""
    width = -(-len(pixels) // WORD) * WORD
    memory = np.empty(len(block) * width + 16, dtype=np.float32)
    skip = -np.int64(memory.ctypes.data) % 64 // 4
    tile = memory[skip : skip + len(block) * width].reshape((len(block), width))
    for feature in range(len(block)):
        for index in range(len(pixels)):
            tile[feature, index] = block[feature, np.uintp(pixels[index])]
        for index in range(len(pixels), width):
            tile[feature, index] = 0
    return tile


@njit(cache=True, nogil=True)
def first_leaves(block: np.ndarray, trees: TreeArrays) -> np.ndarray:
    """A number for the leaf of the first tree that each pixel reaches. Near leaves have near numbers."""
    roots, features = trees[:2]
    places = np.zeros(block.shape[1], dtype=np.uint16)
    stack, votes, shares = _new_stack(len(features)), np.empty((0, 0), dtype=np.int16), np.empty((0, 0))
    for start in range(0, block.shape[1], TILE):
        live = np.full(min(TILE, block.shape[1] - start) // WORD, -1)
        _descend(block, start, live, roots[0], trees, stack, votes, shares, places)
    return places


@njit(cache=True, nogil=True)
def tally(tile: np.ndarray, pixels: int, trees: TreeArrays, stop_when_decided: bool) -> tuple[np.ndarray, np.ndarray]:
    """The votes of pure leaves (classes, pixels) and, if there are others, their summed shares (pixels, classes)."""
    roots, features, _, _, leaf_shares = trees
    width, classes = tile.shape[1], leaf_shares.shape[1]
    votes = np.zeros((classes, width), dtype=np.int16)
    shares = np.zeros((width if len(leaf_shares) > classes else 0, classes))
    stack, places = _new_stack(len(features)), np.zeros(0, dtype=np.uint16)
    live = np.full(width // WORD, -1)
    if pixels % WORD:
        live[-1] = (1 << pixels % WORD) - 1
    next_count = len(roots) // 2 + 1 + len(roots) // 32
    for tree in range(len(roots)):
        if stop_when_decided and tree == next_count:
            next_count += 1 + len(roots) // 16
            unsure = leaders(votes, len(roots))[1]
            for word in range(len(live)):
                live[word] &= ~bits(load(unsure, word * WORD) <= splat(-1.0))
        _descend(tile, np.intp(0), live, roots[tree], trees, stack, votes, shares, places)
    return votes, shares


@njit(cache=True, nogil=True)
def _new_stack(splits: int) -> np.ndarray:
    """Working memory for `_descend`.

    A row holds a node's masks, which of them are occupied, and its place in `children`. Row 0 is the node in hand.
    Nodes that wait share no pixel and are not empty, so there are never more of them than pixels.
    """
    return np.empty((min(TILE, splits) + 2, WORD + 2), dtype=np.int64)


@njit(cache=True, nogil=True)
def _descend(
    block: np.ndarray,
    start: int | np.intp,
    live: np.ndarray,
    root: int,
    trees: TreeArrays,
    stack: np.ndarray,
    votes: np.ndarray,
    shares: np.ndarray,
    places: np.ndarray,
) -> None:
    """Send the `live` pixels from `start` down one tree. Leaves write to `places` if it is given, else they vote."""
    _, features, thresholds, children, leaf_shares = trees
    width, classes = block.shape[1], leaf_shares.shape[1]
    node, place, source, depth, occupied = int(root), 0, 0, 1, 0
    for word in range(len(live)):
        stack[0, word] = live[word]
        occupied |= int(live[word] != 0) << word
    while True:
        if node >= 0:
            row, threshold = features[np.uintp(node)] * width + start, thresholds[np.uintp(node)]
            first, second = 0, 0
            while occupied:
                word, bit = lowest_bit(occupied), occupied & -occupied
                mask = stack[np.uintp(source), word]
                low = mask & bits(load(block, row + word * WORD) <= splat(threshold))
                stack[0, word], stack[np.uintp(depth), word] = low, mask ^ low
                first |= bit * (low != 0)
                second |= bit * (low != mask)
                occupied &= occupied - 1
            stack[np.uintp(depth), WORD], stack[np.uintp(depth), WORD + 1] = second, 2 * node + 1
            depth += second != 0
            node, place, source, occupied = children[np.uintp(node), 0], 2 * node, 0, first
            if first:
                continue
        elif ~node < classes and not len(places):
            while occupied:
                word = lowest_bit(occupied)
                at = ~node * width + word * WORD
                store(votes, at, load(votes, at) + widen(truths(stack[np.uintp(source), word]), np.int16))
                occupied &= occupied - 1
        else:
            while occupied:
                word = lowest_bit(occupied)
                mask = stack[np.uintp(source), word]
                while mask:
                    pixel = np.uintp(start + word * WORD + lowest_bit(mask))
                    if len(places):
                        places[pixel] = place
                    else:
                        for code in range(classes):
                            shares[pixel, code] += leaf_shares[np.uintp(~node), code]
                    mask &= mask - 1
                occupied &= occupied - 1
        if depth == 1:
            return
        depth -= 1
        source, occupied, place = depth, stack[np.uintp(depth), WORD], stack[np.uintp(depth), WORD + 1]
        node = children[np.uintp(place >> 1), 1]


@njit(cache=True, nogil=True)
def leaders(votes: np.ndarray, trees: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's leading class, and the trees that gave no vote less its lead: below 0, it cannot be caught."""
    width = votes.shape[1]
    best, second = np.zeros(width, dtype=np.int16), np.zeros(width, dtype=np.int16)
    cast, winners = np.zeros(width, dtype=np.int16), np.zeros(width, dtype=np.int16)
    for code in range(len(votes)):
        for pixel in range(width):
            count, most = votes[code, pixel], best[pixel]
            winners[pixel] += (code - winners[pixel]) * (count > most)
            second[pixel] = max(second[pixel], min(count, most))
            best[pixel] = max(count, most)
            cast[pixel] += count
    unsure = np.empty(width, dtype=np.float32)
    for pixel in range(width):
        unsure[pixel] = np.int32(trees - cast[pixel] - best[pixel] + second[pixel])
    return winners, unsure


@njit(cache=True, nogil=True, error_model="numpy")
def scatter_means(votes: np.ndarray, shares: np.ndarray, trees: int, pixels: np.ndarray, result: np.ndarray) -> None:
    """Write each pixel's mean class shares into its row of `result`."""
    for index in range(len(pixels)):
        for code in range(len(votes)):
            result[pixels[index], code] = (votes[code, index] + (shares[index, code] if len(shares) else 0.0)) / trees


@njit(cache=True, nogil=True)
def settle(
    tile: np.ndarray, pixels: np.ndarray, votes: np.ndarray, shares: np.ndarray, trees: TreeArrays, winners: np.ndarray
) -> None:
    """Let impure leaves decide `pixels`. A near tie is added up again in scikit-learn's order, to round as it does."""
    roots, features, thresholds, children, leaf_shares = trees
    classes = len(votes)
    totals = np.empty(classes)
    for pixel in pixels:
        winner, rivals = 0, 0
        for code in range(classes):
            totals[code] = votes[code, pixel] + shares[pixel, code]
            winner = code if totals[code] > totals[winner] else winner
        for code in range(classes):
            rivals += totals[code] > totals[winner] - 1e-6 and code != winner
        if rivals:
            totals[:] = 0
            for node in roots:
                while node >= 0:
                    node = children[node, int(tile[features[node], pixel] > thresholds[node])]
                for code in range(classes):
                    totals[code] += leaf_shares[~node, code]
            winner = 0
            for code in range(classes):
                winner = code if totals[code] / len(roots) > totals[winner] / len(roots) else winner
        winners[pixel] = winner
