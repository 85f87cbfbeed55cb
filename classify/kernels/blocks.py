"""A block of pixels as the kernels take it: the width of their vectors, padding, scaling and each pixel's winner."""

import numpy as np
from numba import config, njit, types
from numba.core.codegen import get_host_cpu_features

from selection.lanes import loader, splatter

# The pixels in one bit mask.
WORD = 64
_FEATURES = vars(config)["CPU_FEATURES"]
# Two registers' worth, so that a kernel with four running sums keeps eight multiply-adds in flight.
LANES = 32 if "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES) else 16
# Far past any real value, and small enough that its square is finite.
_FURTHEST = 1e12

load, splat = loader(LANES), splatter(LANES, types.float32)


def pad_to_words(block: np.ndarray) -> np.ndarray:
    """`block` with zero pixels added up to a multiple of `WORD`, so that kernels only ever read whole vectors."""
    missing = -block.shape[1] % WORD
    return np.pad(block, ((0, 0), (0, missing))) if missing else block


def standardise(block: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Standard scores of `block` (features, pixels), as float32 and padded to whole vectors."""
    return _standardise(pad_to_words(block), mean, scale)


@njit(cache=True, nogil=True, error_model="numpy")
def _standardise(block: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    scaled = np.empty(block.shape, dtype=np.float32)
    for feature in range(block.shape[0]):
        centre, factor = mean[feature], 1 / scale[feature]
        for pixel in range(block.shape[1]):
            scaled[feature, pixel] = min(max((block[feature, pixel] - centre) * factor, -_FURTHEST), _FURTHEST)
    return scaled


@njit(cache=True, nogil=True)
def standardise_clipped(
    block: np.ndarray, start: int, stop: int, columns: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Standard scores of pixels `start`:`stop` in some `columns` of a block, clipped and padded to whole vectors.

    The rows of float32 `bounds` (4, columns) are low, high, mean and 1 / scale.
    """
    scaled = np.empty((len(columns), -((start - stop) // LANES) * LANES), dtype=np.float32)
    for row in range(len(columns)):
        low, high, mean, factor = bounds[0, row], bounds[1, row], bounds[2, row], bounds[3, row]
        values = block[columns[row], start:stop]
        for pixel in range(len(values)):
            scaled[row, pixel] = (min(max(values[pixel], low), high) - mean) * factor
        scaled[row, len(values) :] = 0
    return scaled


@njit(cache=True, nogil=True)
def best_rows(scores: np.ndarray) -> np.ndarray:
    """`scores.argmax(axis=0)` of a float32 array, many times faster than NumPy's."""
    best, winners = scores[0].copy(), np.zeros(scores.shape[1], dtype=np.int32)
    for row in range(1, scores.shape[0]):
        for pixel in range(scores.shape[1]):
            better = scores[row, pixel] > best[pixel]
            winners[pixel] = row if better else winners[pixel]
            best[pixel] = scores[row, pixel] if better else best[pixel]
    return winners
