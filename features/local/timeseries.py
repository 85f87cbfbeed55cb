"""Kernels along time: the median of a period's clear days, and the filling of gaps. NaN marks a gap."""

import numpy as np
from numba import njit

_STRETCH = 1024


@njit(cache=True, nogil=True)
def overlay_clear(values: np.ndarray, cloudy: np.ndarray, day: np.ndarray, first: bool) -> None:
    """Copy one tile's clear values into its day's mosaic. Later tiles lie on top, as in Earth Engine's `mosaic`."""
    for i in range(day.size):
        below = np.float32(np.nan) if first else day[i]
        day[i] = below if cloudy[i] | np.isnan(values[i]) else values[i]


@njit(cache=True, nogil=True)
def median_of_clear(days: np.ndarray, out: np.ndarray) -> None:
    """The median along the first axis of `days`, shaped (days, pixels), which is used as scratch space."""
    clear = np.empty(_STRETCH, np.int32)
    for start in range(0, out.size, _STRETCH):
        n = min(_STRETCH, out.size - start)
        clear[:] = 0
        # An insertion sort of whole rows has no branches, and gaps sink to the end as infinities.
        for newest in range(len(days)):
            row = days[newest, start : start + n]
            for i in range(n):
                clear[i] += not np.isnan(row[i])
                row[i] = np.float32(np.inf) if np.isnan(row[i]) else row[i]
            for upper in range(newest, 0, -1):
                low, high = days[upper - 1, start : start + n], days[upper, start : start + n]
                for i in range(n):
                    low[i], high[i] = min(low[i], high[i]), max(low[i], high[i])
        for i in range(n):
            count = clear[i]
            if count:
                out[start + i] = (np.float64(days[(count - 1) // 2, start + i]) + days[count // 2, start + i]) / 2
            else:
                out[start + i] = np.nan


@njit(cache=True, nogil=True)
def count_gaps(values: np.ndarray) -> int:
    """The number of NaNs."""
    gaps = 0
    for i in range(values.size):
        gaps += np.isnan(values[i])
    return gaps


@njit(cache=True, nogil=True, error_model="numpy")
def fill_gaps(stack: np.ndarray, rows: np.ndarray, times: np.ndarray, medians: np.ndarray) -> None:
    """Fill one band's series in place. Its periods are `rows` of the stack, at `times`."""
    gapped = np.empty(_STRETCH, np.bool_)
    for start in range(0, stack.shape[1], _STRETCH):
        n = min(_STRETCH, stack.shape[1] - start)
        gapped[:] = False
        for row in rows:
            values = stack[row, start : start + n]
            for i in range(n):
                gapped[i] |= np.isnan(values[i])
        for i in range(n):
            if not gapped[i]:
                continue
            pixel, before, earlier = start + i, -1, 0.0
            for after in range(len(rows)):
                later = np.float64(stack[rows[after], pixel])
                if np.isnan(later):
                    continue
                for gap in range(before + 1, after):
                    share = (times[gap] - times[before]) / (times[after] - times[before])
                    stack[rows[gap], pixel] = later if before < 0 else earlier + (later - earlier) * share
                before, earlier = after, later
            for gap in range(before + 1, len(rows)):
                stack[rows[gap], pixel] = medians[gap] if before < 0 else earlier
