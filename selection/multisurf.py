"""skrebate's MultiSURF (Urbanowicz et al. 2018)."""

import numpy as np

from selection.ranking import Ranking, best_first, constant_columns
from selection.table import Table


def rank_by_multisurf(table: Table) -> Ranking:
    """Rank columns by their MultiSURF weights. Time and memory grow with the square of the rows."""
    from skrebate import MultiSURF

    constant = constant_columns(table.values)
    weights = np.zeros(len(constant))
    if not constant.all():
        # Left to guess, skrebate takes over ten classes for a quantity, and a column of few values for categories.
        scorer = MultiSURF(categorical_features=[], label_type="binary" if table.class_count == 2 else "multiclass")
        weights[~constant] = scorer.fit(table.values[:, ~constant], table.classes).feature_importances_
    return Ranking(best_first(weights, constant), weights)
