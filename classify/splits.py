"""Stratified splits into training and test rows that never divide a group, such as the pixels of one field."""

import logging
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from features.errors import InputError

log = logging.getLogger(__name__)

SCHEMES = ("holdout", "folds", "blocks")
BLOCKS_PER_FOLD = 5
TUNING_FOLDS = 3
# A thinned table keeps at least this many rows of each class, where it has them.
FEWEST_ROWS = 10

Split = tuple[np.ndarray, np.ndarray]

_ALWAYS_TRAINS = -1
_UNDEALT = -2


class _Membership:
    """Which groups hold which classes. Both are numbered in sorted order, so nothing depends on the order of rows."""

    def __init__(self, y: ArrayLike, groups: ArrayLike | None) -> None:
        self.classes, self.class_of_row = np.unique(np.asarray(y), return_inverse=True)
        rows = len(self.class_of_row)
        names, self.group_of_row = np.unique(np.arange(rows) if groups is None else groups, return_inverse=True)
        if self.group_of_row.shape != (rows,):
            raise InputError(f"There are {rows:,} labels but {self.group_of_row.size:,} groups. Give one for each row.")
        self.count = len(names)
        pairs = np.unique(self.class_of_row * self.count + self.group_of_row)
        self.pair_class, self.pair_group = np.divmod(pairs, max(self.count, 1))
        self.sizes = np.bincount(self.pair_class, minlength=len(self.classes))
        self.groups_of_class = np.split(self.pair_group, np.cumsum(self.sizes))[:-1]

    def holding(self, classes: np.ndarray) -> np.ndarray:
        """A mask of the groups that hold any class of the mask `classes`."""
        return np.bincount(self.pair_group[classes[self.pair_class]], minlength=self.count) > 0


def too_small_to_assess(y: ArrayLike, groups: ArrayLike | None) -> list[Any]:
    """The classes of `y` (rows,) that always stay in training.

    They have one group, or are found only in the groups of such classes.
    """
    members = _Membership(y, groups)
    pinned = members.holding(members.sizes < 2)
    return [
        name for name, own in zip(members.classes.tolist(), members.groups_of_class, strict=True) if pinned[own].all()
    ]


def make_splits(
    y: ArrayLike,
    groups: ArrayLike | None,
    *,
    scheme: str = "holdout",
    seed: int,
    test_share: float = 0.3,
    folds: int = 5,
    repeats: int = 1,
    xy: ArrayLike | None = None,
    block_size: float | None = None,
) -> list[Split]:
    """(training rows, test rows) for each fold of each repeat. With `groups` None, each row is its own group.

    "holdout" tests `test_share` of each class's groups, and "folds" tests each group once. "blocks" makes the folds
    from squares of side `block_size`, in the units of the (rows, 2) coordinates `xy`; by default there are about five
    squares a fold. Folds that would be empty are left out.
    """
    if scheme not in SCHEMES:
        raise InputError(f"There is no way of splitting named {scheme!r}. Choose from {', '.join(SCHEMES)}.")
    if not 0 < test_share < 1 or folds < 2 or repeats < 1:
        raise InputError("Splitting needs a test share between 0 and 1, at least 2 folds and at least 1 repeat.")
    members = _Membership(y, groups)
    free = ~members.holding(members.sizes < 2)[members.group_of_row]
    if not free.any():
        raise InputError(
            "Accuracy cannot be assessed, because no class has a field or point to spare for testing. "
            "Give at least two separate samples of each class."
        )
    if scheme == "blocks":
        members, free = _merge_into_blocks(members, free, xy, block_size, folds)
    movable = np.bincount(members.group_of_row[free], minlength=members.count) > 0
    rng = np.random.default_rng(seed)
    splits = []
    for _ in range(repeats):
        fold_of_group = _deal(members, movable, rng, folds, test_share if scheme == "holdout" else None)
        fold_of_row = np.where(free, fold_of_group[members.group_of_row], _ALWAYS_TRAINS)
        for fold in np.unique(fold_of_row[fold_of_row >= 0]):
            splits.append((np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)))
    return splits


def tuning_folds(codes: np.ndarray, groups: np.ndarray | None, seed: int) -> list[Split]:
    """A few folds for choosing a classifier's settings, or none where the rows are too few to choose by."""
    if np.ptp(codes) == 0 or len(too_small_to_assess(codes, groups)) == len(np.unique(codes)):
        return []
    return make_splits(codes, groups, scheme="folds", folds=TUNING_FOLDS, seed=seed)


def sample_rows(codes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """About `count` row numbers, with each class of `codes` (rows,) in proportion and none left out."""
    if len(codes) <= count:
        return np.arange(len(codes))
    classes = [rng.permutation(np.flatnonzero(codes == code)) for code in range(codes.max() + 1)]
    return np.concatenate([rows[: max(len(rows) * count // len(codes), FEWEST_ROWS)] for rows in classes])


def _deal(
    members: _Membership, movable: np.ndarray, rng: np.random.Generator, folds: int, test_share: float | None
) -> np.ndarray:
    """Each group's fold. The rarest class is dealt first, since it has the least room to make up for the others."""
    fold_of_group = np.where(movable, _UNDEALT, _ALWAYS_TRAINS)
    folds = min(folds, members.count)
    load = np.zeros(folds, dtype=np.intp)
    for index in np.argsort(members.sizes, kind="stable"):
        own = members.groups_of_class[index]
        waiting = rng.permutation(own[fold_of_group[own] == _UNDEALT])
        held = np.bincount(fold_of_group[own][fold_of_group[own] >= 0], minlength=folds)
        if test_share is None:
            fold_of_group[waiting] = _emptiest_places(held, load, len(waiting))
            load += np.bincount(fold_of_group[waiting], minlength=folds)
        else:
            wanted = min(max(round(test_share * len(own)), 1), len(own) - 1)
            fold_of_group[waiting] = np.where(np.arange(len(waiting)) < wanted - held[0], 0, _ALWAYS_TRAINS)
    _spread_lopsided_classes(members, movable, fold_of_group, [_ALWAYS_TRAINS, 0] if test_share else [0, 1])
    return fold_of_group


def _emptiest_places(held: np.ndarray, load: np.ndarray, count: int) -> np.ndarray:
    """Folds for `count` more groups of a class, which even out what each fold holds of it, then of all classes."""
    rounds = np.arange(held.min(), held.max() + count // len(held) + 1)
    order = np.argsort(load, kind="stable")
    return order[np.nonzero(rounds[:, None] >= held[order])[1][:count]]


def _spread_lopsided_classes(
    members: _Membership, movable: np.ndarray, fold_of_group: np.ndarray, sides: list[int]
) -> None:
    """Where mixed groups left a class all on one side, move one across, unless that does the same to another class."""

    def lopsided(index: int) -> bool:
        return np.ptp(fold_of_group[members.groups_of_class[index]]) == 0

    for index, own in enumerate(members.groups_of_class):
        if len(own) < 2 or not lopsided(index):
            continue
        side = fold_of_group[own[0]]
        for group in own[movable[own]]:
            fold_of_group[group] = sides[side == sides[0]]
            if not any(map(lopsided, members.pair_class[members.pair_group == group])):
                break
            fold_of_group[group] = side


def _merge_into_blocks(
    members: _Membership, free: np.ndarray, xy: ArrayLike | None, size: float | None, folds: int
) -> tuple[_Membership, np.ndarray]:
    """Regroup rows by the square that their group's centre is in, and say which rows may still be tested."""
    points = np.asarray(xy, dtype=float)
    if points.shape != (len(free), 2) or not np.isfinite(points).all():
        raise InputError("Spatial blocks need an x and a y for every sample. Give coordinates, or split by folds.")
    if size is not None and not size > 0:
        raise InputError(f"The block size is {size}. Give a distance above zero.")
    low, high = np.full((members.count, 2), np.inf), np.full((members.count, 2), -np.inf)
    np.minimum.at(low, members.group_of_row, points)
    np.maximum.at(high, members.group_of_row, points)
    centres = (low + high) / 2
    centres -= centres.min(axis=0)
    cells = np.floor(centres / (size or _default_block_size(centres, BLOCKS_PER_FOLD * folds)))
    blocks = _Membership(members.class_of_row, _number_cells(cells)[members.group_of_row])
    confined = blocks.sizes < 2
    free = free & ~members.holding(confined)[members.group_of_row]
    if not free.any():
        raise InputError("No class has samples in two spatial blocks. Use a smaller block size, or split by folds.")
    for name in members.classes[confined & (members.sizes > 1)]:
        log.warning("All samples of %s lie in one spatial block, so they stay in training and are not assessed.", name)
    return blocks, free


def _number_cells(cells: np.ndarray) -> np.ndarray:
    return np.unique(cells[:, 0] + 1j * cells[:, 1], return_inverse=True)[1]


def _default_block_size(centres: np.ndarray, wanted: int) -> float:
    """About the largest side that gives `wanted` occupied squares. The extent alone would mislead on far outliers."""
    size = float(centres.max()) or 1.0
    wanted = min(wanted, _number_cells(centres).max() // 2 + 1)
    while _number_cells(np.floor(centres / size)).max() + 1 < wanted:
        size /= 1.3
    return size
