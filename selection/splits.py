"""The split of a tree's node that leaves the least Gini impurity.

A node's rows stay sorted by class, so one pass over them counts each class on the left of 32 cuts at once.
In a small node those are all the cuts there are. In a nearly pure one they are all that can be best, since the best
cut borders a row outside the commonest class. Elsewhere columns compete on a sample of 32 cuts, and the winner's
cut is then narrowed down to the single row.
"""

from typing import NamedTuple

import numpy as np

from selection.compiled import inlined
from selection.lanes import WIDTH, bits, largest, load, lowest_bit, splat, store, where, widen

TOP_CODE = np.iinfo(np.int16).max

# The fields of a run of rows of one class.
RUN_STOP, RUN_DRAWS, RUN_CLASS = range(3)


class Search(NamedTuple):
    """One thread's working memory for finding splits."""

    candidates: np.ndarray  # the tree's columns, shuffled as they are drawn
    runs: np.ndarray
    draws: np.ndarray  # of each of the node's rows
    values: np.ndarray  # (tries, rows): the node's codes in the columns being tried
    cuts: np.ndarray  # (tries, 32)
    probes: np.ndarray  # the rows whose values are tried as cuts
    between: np.ndarray

    @classmethod
    def sized(cls, rows: int, columns: int, classes: int) -> "Search":
        """Room for trees on this many rows, columns and classes."""
        tries, room = int(np.sqrt(columns)), rows + WIDTH
        return cls(
            np.zeros(columns, np.uint32),
            np.zeros((classes, 3), np.uint32),
            np.zeros(room, np.int16),
            np.zeros((tries, room), np.int16),
            np.zeros((tries, WIDTH), np.int16),
            np.zeros(WIDTH, np.uint32),
            np.zeros(room, np.int16),
        )


@inlined
def draw(state: np.uint64, count: int) -> tuple[np.uint64, np.uint64]:
    """The next state of Knuth's 64-bit congruential generator, and a number below `count`."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, ((state >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)


@inlined
def _find_runs(entries: np.ndarray, classes: np.ndarray, runs: np.ndarray, draws: np.ndarray) -> tuple[int, int]:
    """Fill `runs` and `draws`. Returns the number of runs, and the one drawn most."""
    count, at, commonest = 0, np.uint64(0), 0
    while at < len(entries):
        total, label = 0, classes[np.uint32(entries[at])]
        while at < len(entries) and classes[np.uint32(entries[at])] == label:
            draws[at] = entries[at] >> np.uint64(32)
            total += draws[at]
            at += np.uint64(1)
        runs[count, RUN_STOP], runs[count, RUN_DRAWS], runs[count, RUN_CLASS] = at, total, label
        commonest = count if total > runs[commonest, RUN_DRAWS] else commonest
        count += 1
    return count, commonest


@inlined
def _best_cut(values: np.ndarray, draws: np.ndarray, runs: np.ndarray, cuts: np.ndarray) -> tuple[float, int]:
    """The Gini purity of the best of 32 cuts, which is 0 if none of them divides the rows, and that cut."""
    trial = load(cuts, 0)
    left = right = left_squares = right_squares = splat(np.float32(0))
    start = np.uint32(0)
    for run in range(len(runs)):
        count = splat(np.int16(0))
        for at in range(start, runs[run, RUN_STOP]):
            count = where(splat(values[at]) <= trial, count + splat(draws[at]), count)
        start = runs[run, RUN_STOP]
        below = widen(count, np.float32)
        above = splat(np.float32(runs[run, RUN_DRAWS])) - below
        left, left_squares = left + below, left_squares + below * below
        right, right_squares = right + above, right_squares + above * above
    purity = (left_squares * right + right_squares * left) / max(left * right, splat(np.float32(1)))
    best = largest(purity)
    return best, cuts[lowest_bit(bits(purity == splat(best)))]


@inlined
def _narrow(values: np.ndarray, runs: np.ndarray, cuts: np.ndarray, cut: int, search: Search) -> int:
    """Improve on `cut`, the best of `cuts`, with the values that lie between its two neighbours."""
    between = search.between
    low, high = splat(np.int16(-1)), splat(np.int16(TOP_CODE))
    count = WIDTH
    while count >= WIDTH:
        tried, best, zero = load(cuts, 0), splat(np.int16(cut)), splat(np.int16(0))
        # A row is tried with a cut on either side of it, and those two are not each other's neighbours.
        low = splat(largest(where(best - splat(np.int16(1)) <= tried, low, max(low, tried))))
        high = zero - splat(largest(zero - where(tried <= best + splat(np.int16(1)), high, min(high, tried))))
        count = 0
        for block in range(0, len(values), WIDTH):
            some = load(values, block)
            within = bits(where(some <= low, high, some) <= high - splat(np.int16(1)))
            while within:
                at = block + lowest_bit(within)
                within &= within - 1
                between[count] = values[at]
                count += at < len(values) and abs(values[at] - cut) > 1
        for lane in range(3):
            cuts[lane] = cut - 1 + lane
        for lane in range(WIDTH - 3):
            cuts[lane + 3] = between[lane * count // (WIDTH - 3)] if count else cut
        cut = _best_cut(values, search.draws, runs, cuts)[1]
        count += 2
    return cut


@inlined
def _centred(values: np.ndarray, size: int, cut: int) -> int:
    """The cut halfway between the values on either side of `cut`, among the first `size`."""
    store(values, size, splat(values[0]))
    limit, top = splat(np.int16(cut)), splat(np.int16(TOP_CODE))
    below = headroom = splat(np.int16(0))
    for block in range(0, size, WIDTH):
        some = load(values, block)
        below = where(some <= limit, max(below, some), below)
        headroom = where(some <= limit, headroom, max(headroom, top - some))
    return (largest(below) + TOP_CODE - largest(headroom)) // 2


@inlined
def best_split(
    codes: np.ndarray, classes: np.ndarray, entries: np.ndarray, state: np.uint64, search: Search
) -> tuple[np.uint64, int, np.int64]:
    """The generator's next state, the best of some random columns, and its cut: codes up to it go left.

    If no column varies, the column is -1 and the cut is the commonest class.
    """
    candidates, values, cuts, probes = search.candidates, search.values, search.cuts, search.probes
    count, commonest = _find_runs(entries, classes, search.runs, search.draws)
    runs, size = search.runs[:count], len(entries)
    skip_from = np.int64(runs[commonest - 1, RUN_STOP]) if commonest else 0
    skipped = runs[commonest, RUN_STOP] - skip_from
    others = size - skipped
    if size > WIDTH:
        for lane in range(WIDTH):
            at = lane * others // WIDTH
            probes[lane] = at + skipped * (at >= skip_from)
    best, winner, cut, drawn = np.float32(0), -1, np.int64(0), 0
    while winner < 0:
        tries = len(values) if drawn + len(values) < len(candidates) else len(candidates) - drawn
        if tries == 0:
            return state, -1, np.int64(runs[commonest, RUN_CLASS])
        for slot in range(tries):
            state, step = draw(state, len(candidates) - drawn)
            other = np.uint64(drawn) + step
            candidates[drawn], candidates[other] = candidates[other], candidates[drawn]
            column, gathered = codes[candidates[drawn]], values[slot]
            drawn += 1
            for at in range(size):
                gathered[at] = column[np.uint32(entries[at])]
            if size > WIDTH:
                for lane in range(WIDTH):
                    cuts[slot, lane] = gathered[probes[lane]] - (lane & 1)
        for slot in range(tries):
            # Past a small node's own values lie stale ones. They can only repeat a cut, and so never win.
            purity, trial = _best_cut(values[slot], search.draws, runs, cuts[slot] if size > WIDTH else values[slot])
            if purity > best:
                best, winner, cut = purity, slot, trial
    if size > WIDTH and 2 * others > WIDTH:
        cut = _narrow(values[winner, :size], runs, cuts[winner], cut, search)
    return state, candidates[drawn - tries + winner], _centred(values[winner], size, cut)
