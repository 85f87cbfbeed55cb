"""Find samples whose label looks wrong: a forest that never saw the field is sure that it is something else."""

import numpy as np
import pandas as pd

from classify.registry import make_classifier
from classify.splits import make_splits
from pipeline.results import Suspect
from pipeline.training import TrainingTable

FOLDS, TREES = 3, 40
PIXELS_PER_SAMPLE, MOST_TRAINING_ROWS = 10, 3_000
# A forest does not know a class of fewer fields well enough to doubt its labels.
FEWEST_FIELDS = 5
MOST_FOR_OWN_CLASS, LEAST_FOR_OTHER_CLASS = 0.15, 0.6


def suspect_labels(table: TrainingTable, pixels: pd.DataFrame, seed: int) -> list[Suspect]:
    """The doubtful samples, the most doubtful first. `pixels` has each table row's `row` and `sample_id`."""
    rng = np.random.default_rng(seed)
    shuffled = pixels.iloc[rng.permutation(len(pixels))]
    kept = np.sort(shuffled.index[shuffled.groupby("row").cumcount() < PIXELS_PER_SAMPLE])
    table, pixels = table.rows(kept), pixels.iloc[kept]
    chances = np.zeros((len(kept), len(table.classes)))
    for train, test in make_splits(table.labels, table.groups, scheme="folds", folds=FOLDS, seed=seed):
        own = table.rows(rng.permutation(train)[:MOST_TRAINING_ROWS])
        forest = make_classifier("rf", seed, n_estimators=TREES).fit(own.values, own.labels)
        chances[np.ix_(test, forest.classes_)] = forest.predict_proba(table.values[test])

    rows, first = np.unique(pixels["row"], return_index=True)
    by_sample = pd.DataFrame(chances).groupby(pixels["row"].to_numpy()).mean().to_numpy()
    labels = table.labels[first]
    own_chance, best = by_sample[np.arange(len(rows)), labels], by_sample.max(axis=1)
    fields = pd.Series(table.groups).groupby(table.labels).nunique()[labels].to_numpy()
    doubtful = np.flatnonzero(
        (fields >= FEWEST_FIELDS) & (own_chance <= MOST_FOR_OWN_CLASS) & (best >= LEAST_FOR_OTHER_CLASS)
    )
    return [
        Suspect(
            row=rows[i],
            sample_id=pixels["sample_id"].iloc[first[i]],
            label=table.classes[labels[i]],
            looks_like=table.classes[by_sample[i].argmax()],
            probability=round(float(best[i]), 3),
        )
        for i in doubtful[np.argsort(-best[doubtful], kind="stable")]
    ]
