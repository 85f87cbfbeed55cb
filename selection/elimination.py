"""Recursive feature elimination by a random forest's out-of-bag permutation importance."""

import logging
from dataclasses import replace

import numpy as np

from selection.forest import Forests
from selection.ranking import Ranking, best_first, constant_columns
from selection.table import Table

ONE_AT_A_TIME = 100
SHARE_DROPPED = 0.1

log = logging.getLogger(__name__)


def rank_by_elimination(table: Table, trees: int = 100, seed: int = 0, step: int = 1) -> Ranking:
    """Rank columns by RF-RFE: drop the `step` least important, refit a forest of `trees` trees, and repeat.

    Above 100 columns, a tenth goes at a time. The importances are those of the first forest, the only one that holds
    every column.
    """
    table = table.sorted()
    if len(np.unique(table.groups * table.class_count + table.classes)) == table.class_count:
        log.warning("No class has two groups, so features are ranked on held-out rows, not on held-out groups.")
        table = replace(table, groups=np.arange(len(table.groups)))
    forests = Forests(table, trees, seed)
    constant = constant_columns(table.values)
    importances = np.zeros(len(constant))
    order = best_first(importances, constant)
    varying = left = int(np.sum(~constant))
    while left > 1 or left == varying > 0:
        columns = np.sort(order[:left])
        scores = forests.importances(columns)
        if left == varying:
            importances[columns] = scores
        order[:left] = columns[np.argsort(-scores, kind="stable")]
        left -= max(step, min(int(left * SHARE_DROPPED), left - ONE_AT_A_TIME))
    return Ranking(order, importances)
