"""Class areas and area-weighted accuracies from a stratified random sample.

The estimators are those of Olofsson et al. (2014) and Stehman (2014). Each figure is a ratio of two totals of
indicators, so one formula serves them all.

The papers do not cover a stratum with fewer than two points. Our choice is to give it the largest variance that a
proportion can have, so that the interval holds whatever the stratum contains.
"""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from features.errors import InputError

log = logging.getLogger(__name__)

Z95 = 1.96
WORST_VARIANCE = 0.25


def estimate_area(
    counts: ArrayLike | pd.DataFrame, mapped_area: ArrayLike | pd.Series | Mapping[object, float]
) -> pd.DataFrame:
    """Areas from a sample that was stratified by map class (Olofsson et al. 2014).

    `counts` has a row for each map class and a column for each reference class. `mapped_area` is each map class's
    area, in any unit. Labelled arguments are aligned by label, and the others by position.

    The result has a row for each class. `mapped_area`, `area`, `se` and `area_ci95` are in the unit given, and `cv`
    is se / area. `users`, `producers` and `overall` are area-weighted accuracies. Every `_ci95` is the half-width
    of a 95% interval. `samples` counts the points whose reference class it is.

    >>> estimate_area([[45, 5], [10, 40]], [200, 800]).area.round().tolist()
    [340.0, 660.0]
    """
    matrix, areas = _align(counts, mapped_area)
    cells = matrix.to_numpy()
    size = cells.sum(axis=1)
    if (stray := areas.index[(size > 0) & (areas == 0)]).size:
        raise InputError(
            f"Map class {stray[0]!r} has sample points but no mapped area. The rows of counts must be map classes."
        )
    if (thin := areas.index[(size < 2) & (areas > 0)]).size:
        log.warning("Map classes %s have fewer than two points, which widens every interval.", thin.tolist())
    table = _estimate(
        areas.index, areas.to_numpy(), size, np.ones(len(size)), np.diag(size), cells, np.diag(cells.diagonal()),
        unsampled=np.eye(len(size)),
    )  # fmt: skip
    table.insert(0, "mapped_area", areas)
    return table


def estimate_area_by_strata(
    strata: ArrayLike,
    mapped: ArrayLike,
    reference: ArrayLike,
    stratum_area: pd.Series | Mapping,
    stratum_units: pd.Series | Mapping | None = None,
    classes: Sequence | None = None,
) -> pd.DataFrame:
    """Areas from a sample whose strata need not be the map's classes (Stehman 2014), laid out as `estimate_area`'s.

    The first three arguments have one label for each point. A point whose `mapped` is None lies off the map: it
    counts towards its stratum's sample size and towards no class. `stratum_units`, the pixels in each stratum, turns
    on the finite-population correction. A stratum with no point is credited to the class of the same name, if any.
    """
    areas = pd.Series(stratum_area, dtype=float)
    _require_amounts(areas.to_numpy(), "stratum_area")
    strata, mapped, reference = (np.asarray(labels, object) for labels in (strata, mapped, reference))
    if not len(strata) == len(mapped) == len(reference) or pd.isna(reference).any():
        raise InputError("Every point needs a stratum, a map class and a reference class.")
    stratum = areas.index.get_indexer(strata)
    if (stratum < 0).any():
        raise InputError(f"Stratum {strata[stratum < 0][0]!r} has no area. Add it to the strata's areas.")
    on_map = pd.notna(mapped)
    index = pd.Index(list(dict.fromkeys([*(() if classes is None else classes), *mapped[on_map], *reference[on_map]])))
    if classes is None:
        index = index.sort_values(key=lambda labels: labels.astype(str))

    def count(labels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        table = np.zeros((len(areas), len(index)))
        np.add.at(table, (stratum[chosen], index.get_indexer(labels[chosen])), 1)
        return table

    size = np.bincount(stratum, minlength=len(areas)).astype(float)
    units = np.inf if stratum_units is None else pd.Series(stratum_units).reindex(areas.index).to_numpy(float)
    if not np.all(units >= size):
        raise InputError("stratum_units must give every stratum at least as many units as it has points.")
    tables = count(mapped, on_map), count(reference, on_map), count(reference, on_map & (mapped == reference))
    same_name = index.get_indexer(areas.index)[:, None] == np.arange(len(index))
    return _estimate(index, areas.to_numpy(), size, 1 - size / np.maximum(units, 1), *tables, unsampled=same_name)


def _estimate(
    classes: pd.Index,
    areas: np.ndarray,
    size: np.ndarray,
    correction: np.ndarray,
    mapped: np.ndarray,
    reference: np.ndarray,
    agreed: np.ndarray,
    unsampled: np.ndarray,
) -> pd.DataFrame:
    """Areas and accuracies with their intervals, for both stratified estimators.

    The tables are points by (stratum, class). `unsampled` is the share that a stratum with no point is given.
    """
    if not (size * areas).any():
        raise InputError("The sample has no labelled point, so nothing can be estimated.")
    points, weight, empty = size[:, None], areas[:, None], size == 0
    divisor = np.maximum(points, 1)

    def ratio(part: np.ndarray, whole: np.ndarray, doubtful: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The ratio of two totals and its standard error. The points in `part` are among those in `whole`."""
        total = (weight * whole / divisor).sum(axis=0)
        total = np.where(total > 0, total, np.nan)
        value = (weight * part / divisor).sum(axis=0) / total
        mean = (part - value * whole) / divisor
        mean_square = (part * (1 - value) ** 2 + (whole - part) * value**2) / divisor
        variance = correction[:, None] * (mean_square - mean**2).clip(0) / np.maximum(points - 1, 1)
        variance = np.where(points > 1, variance, WORST_VARIANCE * (points * doubtful))
        return value, np.sqrt((weight**2 * variance).sum(axis=0)) / total

    share, share_se = ratio(reference, points)
    sampled_area = areas[~empty].sum()
    area = share * sampled_area + areas[empty] @ unsampled[empty]
    se = np.sqrt((share_se * sampled_area) ** 2 + WORST_VARIANCE * (areas[empty] ** 2).sum())
    table = area_table(classes, area, se, Z95, reference.sum(axis=0))
    for name, (value, error) in {
        "users": ratio(agreed, mapped, mapped > 0),
        "producers": ratio(agreed, reference),
        "overall": ratio(agreed.sum(axis=1, keepdims=True), mapped.sum(axis=1, keepdims=True)),
    }.items():
        table[name] = np.broadcast_to(value, len(classes))
        table[f"{name}_ci95"] = np.broadcast_to(Z95 * error, len(classes))
    return table


def area_table(
    classes: pd.Index, area: np.ndarray, se: np.ndarray, quantile: float, samples: np.ndarray
) -> pd.DataFrame:
    """The columns that every estimator returns, from each class's area, its standard error and its sample count.
    `quantile` is the number of standard errors in half of a 95% interval.
    """
    cv = se / np.where(area > 0, area, np.nan)
    columns = {"area": area, "se": se, "area_ci95": quantile * se, "cv": cv, "samples": samples.astype(int)}
    return pd.DataFrame(columns, index=classes.rename("class"))


def _require_amounts(values: np.ndarray, name: str) -> None:
    if not np.isfinite(values).all() or (values < 0).any():
        raise InputError(f"{name} holds a negative or missing value. Use 0 where there is none.")


def _holds_labels(axis: pd.Index, axes: Sequence[pd.Index]) -> bool:
    """Whether an axis of the user's table names classes.

    0, 1, 2… are only positions, unless the axis is named or another has the same numbers in another order.
    """
    if axis.name is not None or not axis.equals(pd.RangeIndex(len(axis))):
        return True
    return any(set(other) == set(axis) and not other.equals(axis) for other in axes)


def _align(counts: ArrayLike | pd.DataFrame, mapped_area: object) -> tuple[pd.DataFrame, pd.Series]:
    """A square matrix and its areas, over the same classes in the same order."""
    try:
        matrix, areas = pd.DataFrame(counts, dtype=float), pd.Series(mapped_area, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError("counts must be a table of numbers, and mapped_area a number for each row.") from error
    _require_amounts(matrix.to_numpy(), "counts")
    _require_amounts(areas.to_numpy(), "mapped_area")
    if (matrix % 1).to_numpy().any():
        raise InputError("counts holds fractions. Give numbers of sample points, not proportions.")
    axes = matrix.index, matrix.columns, areas.index
    has_rows, has_columns = (isinstance(counts, pd.DataFrame) and _holds_labels(axis, axes) for axis in axes[:2])
    has_areas = isinstance(mapped_area, pd.Series | Mapping) and _holds_labels(areas.index, axes)
    by_position = not (has_rows and has_areas)
    if (by_position and len(areas) != len(matrix)) or (
        not (has_rows and has_columns) and len(matrix) != matrix.shape[1]
    ):
        raise InputError(
            f"counts has shape {matrix.shape} and mapped_area has {len(areas)} values. "
            "Give one row, one column and one area for each class."
        )
    if not has_rows:
        matrix.index = matrix.columns if has_columns else areas.index
    if not has_columns:
        matrix.columns = matrix.index
    if not has_areas:
        areas.index = matrix.index
    if not (matrix.index.is_unique and matrix.columns.is_unique and areas.index.is_unique):
        raise InputError("A class appears twice in counts or mapped_area. Give each once.")
    if matrix.index.intersection(matrix.columns).empty:
        raise InputError("The rows and columns of counts share no label. Name the classes alike on both.")
    if (missing := matrix.index.difference(areas.index)).size:
        raise InputError(f"mapped_area has no value for map class {missing[0]!r}. Add it.")
    classes = matrix.index.union(areas.index, sort=False).union(matrix.columns, sort=False)
    return matrix.reindex(index=classes, columns=classes, fill_value=0), areas.reindex(classes, fill_value=0)
