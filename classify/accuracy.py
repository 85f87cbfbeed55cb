"""The error matrix, the figures that follow from it, their interval, and a test of whether two classifiers differ."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from features.errors import InputError

# Past this many additions there are so many groups that the normal curve is as good as the exact distribution.
_MAX_EXACT_WORK = 50_000_000


@dataclass(frozen=True, eq=False)
class Accuracy:
    """An error matrix, whose rows are map classes and columns reference classes, and its figures as fractions.

    `producers`, `users` and `f1` are arrays in the order of `classes`. A figure that is undefined is NaN.
    """

    classes: tuple[Any, ...]
    matrix: np.ndarray
    overall: float
    kappa: float
    producers: np.ndarray
    users: np.ndarray
    f1: np.ndarray

    @classmethod
    def from_matrix(cls, matrix: ArrayLike, classes: Iterable[Any]) -> "Accuracy":
        """The figures of a (classes, classes) matrix of counts or area shares."""
        names, counts = _plain(classes), np.array(matrix)
        if counts.shape != (len(names), len(names)):
            raise InputError(f"An error matrix of {len(names)} classes needs a row and a column for each.")
        if not (np.isfinite(counts) & (counts >= 0)).all():
            raise InputError("An error matrix holds counts, which cannot be negative or missing.")
        right, mapped, reference = np.diag(counts), counts.sum(axis=1, dtype=float), counts.sum(axis=0, dtype=float)
        total = mapped.sum()
        with np.errstate(invalid="ignore", divide="ignore"):
            overall, chance = right.sum() / total, mapped @ reference / total**2
            kappa = (overall - chance) / (1 - chance)
            by_class = right / reference, right / mapped, 2.0 * right / (mapped + reference)
        for array in (counts, *by_class):
            array.flags.writeable = False
        return cls(names, counts, float(overall), float(kappa), *by_class)

    def as_dict(self) -> dict[str, Any]:
        """Plain data for JSON. Per-class figures are keyed by class, and undefined ones are None."""

        def by_class(values: np.ndarray) -> dict[str, float | None]:
            return {str(name): _defined(value) for name, value in zip(self.classes, values, strict=True)}

        return {
            "overall": _defined(self.overall),
            "kappa": _defined(self.kappa),
            "classes": list(self.classes),
            "matrix": self.matrix.tolist(),
            "producers": by_class(self.producers),
            "users": by_class(self.users),
            "f1": by_class(self.f1),
        }


def assess(truth: ArrayLike, predicted: ArrayLike, classes: Iterable[Any]) -> Accuracy:
    """The accuracy of `predicted` against `truth`. Both are (rows,) and hold values of `classes`."""
    names = _plain(classes)
    reference, mapped = (_positions(labels, names) for labels in _columns(truth, predicted))
    size = len(names)
    return Accuracy.from_matrix(np.bincount(mapped * size + reference, minlength=size**2).reshape(size, size), names)


def overall_interval(right: ArrayLike, groups: ArrayLike | None = None) -> tuple[float, float]:
    """The 95% interval (low, high) of overall accuracy, from whether each tested row was `right` and its field.

    Both are (rows,), and a row that was tested twice is given twice. Pixels of a field err together, so this is
    Clopper and Pearson's interval on the number of independent rows that would vary as much as these fields do. It
    covers the luck of which fields were sampled, and not any bias in how they were chosen.

    >>> [round(end, 2) for end in overall_interval([True] * 500, np.arange(500) // 50)]
    [0.69, 1.0]
    """
    from scipy.special import betaincinv

    right, groups = _columns(right, np.arange(np.size(right)) if groups is None else groups)
    if not len(right):
        raise InputError("An interval of accuracy needs at least one tested row.")
    members, overall = np.unique(groups, return_inverse=True)[1], float(np.mean(right))
    shares, excess = np.bincount(members) / len(right), np.bincount(members, right - overall) / len(right)
    # The rows are worth at least this many, as when every field is wholly right or wholly wrong.
    fewest = 1 / float(shares @ shares)
    # A few fields may hide that some fail whole, so the variance counts such a field besides those that were seen.
    variance = excess @ excess * fewest / max(fewest - 1, 1) + 1 / fewest**2
    count = float(np.clip(overall * (1 - overall) / variance, fewest, len(right)))
    hits, misses = count * overall, count * (1 - overall)
    low = betaincinv(hits, misses + 1, 0.025) if hits else 0.0
    return float(low), float(betaincinv(hits + 1, misses, 0.975) if misses else 1.0)


def mcnemar(truth: ArrayLike, a: ArrayLike, b: ArrayLike, groups: ArrayLike | None = None) -> float:
    """The two-sided p-value that predictions `a` and `b` are equally often right.

    Pixels of a field err together, so the evidence is each group's net lead of `a` over `b`, whose sign is a coin
    toss if neither is better. Without `groups` this is McNemar's exact test.
    """
    truth, a, b = _columns(truth, a, b)
    leads = (a == truth).astype(np.int64) - (b == truth)
    if groups is not None:
        members = np.unique(_columns(truth, groups)[1], return_inverse=True)[1]
        leads = np.bincount(members, weights=leads).astype(np.int64)
    sizes = np.abs(leads[leads != 0])
    if leads.sum() == 0:
        return 1.0
    step = int(np.gcd.reduce(sizes))
    sizes, lead = sizes // step, abs(int(leads.sum())) // step
    behind = (int(sizes.sum()) - lead) // 2
    if len(sizes) * behind > _MAX_EXACT_WORK:
        return math.erfc((lead - 1) / math.sqrt(2 * float(sizes @ sizes)))
    chances = np.zeros(behind + 1)  # of each total that the groups which favour the loser could reach
    chances[0] = 1.0
    for size in sizes:
        chances[size:] += chances[:-size].copy()
        chances /= 2
    return min(1.0, 2 * float(chances.sum()))


def _plain(classes: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(name.item() if isinstance(name, np.generic) else name for name in classes)


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _columns(*columns: ArrayLike) -> list[np.ndarray]:
    arrays = [np.asarray(column) for column in columns]
    if any(array.ndim != 1 or array.shape != arrays[0].shape for array in arrays):
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise InputError(f"Labels are compared row by row, but their shapes are {shapes}.")
    return arrays


def _positions(labels: np.ndarray, classes: tuple[Any, ...]) -> np.ndarray:
    present, rows = np.unique(labels, return_inverse=True)
    position = {name: index for index, name in enumerate(classes)}
    if unknown := [name for name in present.tolist() if name not in position]:
        raise InputError(f"The label {unknown[0]!r} is not among the classes {', '.join(map(str, classes))}.")
    return np.array([position[name] for name in present.tolist()], dtype=np.intp)[rows]
