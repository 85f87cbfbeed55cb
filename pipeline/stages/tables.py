"""Read a table of samples as `select` and `compare` take it: gaps filled and indices derived."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from features.errors import InputError
from features.local.tables import TableRecipe
from pipeline.config.schema import Config
from pipeline.inputs.featuretable import FeatureTable, read_feature_table
from pipeline.inputs.labels import class_order
from pipeline.results import Columns, SampleCounts, TableRead
from pipeline.training import TrainingTable


@dataclass(frozen=True, eq=False)
class PreparedTables:
    """A table as it was read, and as it is trained on. `test` shares the classes and the features of `training`."""

    source: FeatureTable
    training: TrainingTable
    test: TrainingTable | None

    def summary(self) -> TableRead:
        source = self.source
        return TableRead(
            classes={name: code for code, name in enumerate(self.training.classes, 1)},
            samples=SampleCounts(read=source.read, used=len(source.values), rejected=len(source.rejected)),
            columns=Columns(taken=list(source.values.columns), ignored=source.ignored),
            features_offered=len(self.training.features),
        )


def prepare_tables(path: Path, pattern: str | None, config: Config, test_path: Path | None = None) -> PreparedTables:
    """Read the columns that `pattern` picks, and derive the rest. What is fitted owes nothing to the test table."""
    source = read_feature_table(path, config.label, pattern, config.sample_file, config.classes)
    tables = [source]
    if test_path:
        tables.append(read_feature_table(test_path, config.label, pattern, config.sample_file, config.classes, source))
    recipe = TableRecipe.fit(source.values, config.features)
    classes = tuple(class_order(name for table in tables for name in table.labels))

    training, *test = (as_training_table(table, recipe.apply(table.values), classes) for table in tables)
    return PreparedTables(source, training, test[0] if test else None)


def as_training_table(source: FeatureTable, values: pd.DataFrame, classes: tuple[str, ...]) -> TrainingTable:
    if unknown := sorted(set(source.labels) - set(classes)):
        raise InputError(f'The class "{unknown[0]}" is not one of the run\'s: {", ".join(classes)}. Rename or drop it.')
    labels = pd.Categorical(source.labels, classes).codes.astype(np.int64)
    return TrainingTable(tuple(values.columns), classes, values.to_numpy(np.float32), labels, source.groups.to_numpy())
