"""Weighted sums of a block's features, as in a linear classifier or one layer of a network."""

import numpy as np
from numba import njit

from classify.kernels.blocks import LANES, load, splat
from selection.lanes import multiply_add, store


def weighted_sums(weights: np.ndarray, biases: np.ndarray, block: np.ndarray) -> np.ndarray:
    """weights (units, inputs) @ block (inputs, pixels) + biases (units,), the same wherever a pixel lies.

    `block` is contiguous float32, padded to whole vectors as `standardise` leaves it.
    """
    return _weighted_sums(
        np.require(weights, np.float32, ["C", "W"]), np.require(biases, np.float32, ["C", "W"]), block
    )


@njit(cache=True, nogil=True)
def _weighted_sums(weights: np.ndarray, biases: np.ndarray, block: np.ndarray) -> np.ndarray:
    inputs, width = block.shape
    last = len(weights) - 1
    sums = np.empty((len(weights), width), dtype=np.float32)
    for pixel in range(0, width, LANES):
        # Four units share each load. At the end, the last unit stands in for those that are missing.
        for i in range(0, len(weights), 4):
            j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            a, b, c, d = splat(biases[i]), splat(biases[j]), splat(biases[k]), splat(biases[m])
            for row in range(inputs):
                x = load(block, row * width + pixel)
                a = multiply_add(x, splat(weights[i, row]), a)
                b = multiply_add(x, splat(weights[j, row]), b)
                c = multiply_add(x, splat(weights[k, row]), c)
                d = multiply_add(x, splat(weights[m, row]), d)
            store(sums, i * width + pixel, a)
            store(sums, j * width + pixel, b)
            store(sums, k * width + pixel, c)
            store(sums, m * width + pixel, d)
    return sums
