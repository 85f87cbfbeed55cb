"""Evaluates bands on pixels, each shared step once, freeing what no later step needs."""

from collections import Counter

import numpy as np

from .projection import Pixels

BLOCK, ARRAY_BLOCK, SMALLEST_BLOCK = 65536, 16384, 64


def evaluate(bands, pixels):
    """(values, mask) for each band. A mask is boolean, or a weight from 0 to 1."""
    nodes, whole = [band.node for band in bands], None
    for positions, results in _blocks(nodes, pixels):
        if len(positions) == pixels.size:
            return results
        whole = whole or [[np.empty((pixels.size, *each.shape[1:]), each.dtype) for each in both] for both in results]
        for gathered, both in zip(whole, results, strict=True):
            for i, each in enumerate(both):
                # One block's mask may be boolean and the next one's a weight.
                gathered[i] = gathered[i].astype(np.result_type(gathered[i], each), copy=False)
                gathered[i][positions] = each
    return whole


def _blocks(nodes, pixels):
    """(positions, results) for compact blocks, which share most of their neighbours.

    Arrays take much memory, so a block is also halved while the neighbours that need them are too many.
    """
    limit, stack = ARRAY_BLOCK if any(node.arrays for node in nodes) else BLOCK, [np.arange(pixels.size)]
    while stack:
        positions = stack.pop()
        block = Pixels(pixels.projection, pixels.cols[positions], pixels.rows[positions])
        if block.size <= limit:
            roots = [(node, block) for node in nodes]
            steps = _plan(roots)
            widest = max((where.size for (node, where), *_ in steps if node.arrays), default=0)
            if widest <= 2 * ARRAY_BLOCK or block.size <= SMALLEST_BLOCK:
                yield positions, _run(roots, steps)
                continue
        order = np.argsort(max(block.rows, block.cols, key=np.ptp), kind="stable")
        stack += [positions[np.sort(half)] for half in np.array_split(order, 2)]


def _plan(roots):
    """Steps in an order that puts inputs first. There is no recursion, since graphs can be very deep."""
    steps, planned, stack = [], set(), [(root, None) for root in reversed(roots)]
    while stack:
        key, ready = stack.pop()
        if ready:
            steps.append((key, *ready))
        elif key not in planned:
            planned.add(key)
            node, pixels = key
            source, index = node.move(pixels) if node.move else (pixels, None)
            inputs = [(each, source) for each in node.inputs]
            stack.append((key, (inputs, index)))
            stack += [(each, None) for each in reversed(inputs)]
    return steps


def _run(roots, steps):
    readers = Counter(roots + [each for _, inputs, _ in steps for each in inputs])
    results = {}
    with np.errstate(all="ignore"):
        for key, inputs, index in steps:
            node, where = key
            arguments = [results[each] for each in inputs] if inputs else [where]
            results[key] = node.run(index, *arguments) if node.move else node.run(*arguments)
            for each in inputs:
                readers[each] -= 1
                if not readers[each]:
                    del results[each]
    return [results[root] for root in roots]
