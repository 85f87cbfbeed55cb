"""A ranking of a table's columns, which every method returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Ranking:
    """A method's verdict: `order` holds every column index, best first, and `importances` a value for each column."""

    order: np.ndarray
    importances: np.ndarray


def best_first(importances: np.ndarray, constant: np.ndarray) -> np.ndarray:
    """Positions by falling importance. Ties go to the earlier one, and those marked `constant` come last."""
    return np.lexsort((-importances, constant))


def constant_columns(values: np.ndarray) -> np.ndarray:
    """A mask (columns,) of the columns of `values` (rows, columns) that hold one value only."""
    return (values == values[0]).all(axis=0)
