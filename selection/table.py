"""A labelled table in the form that the kernels take."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Table:
    """A labelled table: finite float64 `values` (rows, columns), and each row's class and group numbered from 0."""

    values: np.ndarray
    classes: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> "Table":
        """Check and encode a table. Without `groups`, each row is its own group."""
        values = np.asarray(X, dtype=np.float64)
        if values.ndim != 2 or not values.size:
            raise ValueError(f"X must be a table with rows and columns, but its shape is {values.shape}.")
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            raise ValueError(f"X has NaN or infinity at row {row}, column {column}. Fill or drop such values first.")
        rows = len(values)
        classes = _numbered(y, "y", rows)
        if not classes.any():
            raise ValueError("Selecting features needs at least two classes, but y has only one class.")
        return cls(values, classes, np.arange(rows) if groups is None else _numbered(groups, "groups", rows))

    @property
    def class_count(self) -> int:
        """The number of classes."""
        return int(self.classes.max()) + 1

    def take(self, rows: np.ndarray) -> "Table":
        """The given rows, which must leave no class empty. Groups are numbered again as they first appear."""
        _, first, groups = np.unique(self.groups[rows], return_index=True, return_inverse=True)
        return Table(self.values[rows], self.classes[rows], np.argsort(np.argsort(first))[groups])

    def sorted(self) -> "Table":
        """The rows by class and then by content, so that what is drawn from them does not depend on their order."""
        contents = np.ascontiguousarray(self.values).view(f"V{self.values.shape[1] * 8}").ravel()
        rows = np.argsort(contents, kind="stable")
        return self.take(rows[np.argsort(self.classes[rows], kind="stable")])

    def thinned(self, max_rows: int, seed: int) -> "Table":
        """At most about `max_rows` rows in their order, taken from the largest classes and their largest groups."""
        if len(self.classes) <= max_rows:
            return self
        lots = np.random.default_rng(seed).random(len(self.classes))
        turn_in_group = turns(self.groups * self.class_count + self.classes, lots)
        turn_in_class = turns(self.classes, turn_in_group + lots)
        return self.take(np.sort(np.argsort(turn_in_class, kind="stable")[: max(max_rows, self.class_count)]))


def _numbered(labels: ArrayLike, name: str, rows: int) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.shape != (rows,):
        raise ValueError(f"{name} must have one value for each of the {rows} rows, but its shape is {labels.shape}.")
    try:
        distinct, numbers = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"{name} has missing values, or mixes text and numbers. Give every row one kind.") from error
    if (distinct != distinct).any():
        raise ValueError(f"{name} has missing values. Drop those rows or fill them in.")
    return numbers


def turns(keys: np.ndarray, priority: np.ndarray) -> np.ndarray:
    """Each item's place, from 0 and by rising `priority`, among the items that share its key."""
    order = np.lexsort((priority, keys))
    turns = np.empty(len(keys), np.intp)
    turns[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return turns
