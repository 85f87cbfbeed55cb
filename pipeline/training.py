"""A training table, what to train on it, and the result. Either engine can do the training."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from classify.registry import classifier_type, make_classifier
from features.builder import with_patches
from features.recipe import Recipe
from pipeline.config.schema import Config


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """Training rows: float32 `values` shaped (rows, features), each one's index into `classes`, and its field."""

    features: tuple[str, ...]
    classes: tuple[str, ...]
    values: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    def rows(self, chosen: np.ndarray) -> "TrainingTable":
        return replace(self, values=self.values[chosen], labels=self.labels[chosen], groups=self.groups[chosen])

    def columns(self, names: Sequence[str]) -> "TrainingTable":
        position = {name: index for index, name in enumerate(self.features)}
        return replace(self, features=tuple(names), values=self.values[:, [position[name] for name in names]])


class Candidate(NamedTuple):
    """A classifier on a selector's subset, or on all features."""

    selector: str | None
    classifier: str


@dataclass(frozen=True)
class Learner:
    """A classifier's name and settings."""

    name: str
    seed: int
    parameters: dict[str, Any] = field(default_factory=dict)

    def make(self) -> Any:
        """An unfitted scikit-learn classifier."""
        return make_classifier(self.name, self.seed, **self.parameters)

    def recipe_from(self, recipe: Recipe) -> Recipe:
        """The recipe of the features that it reads. Patches take the place of textures."""
        if not classifier_type(self.name).reads_patches:
            return recipe
        return with_patches(replace(recipe, textures=()), self.make().patch_size)


@dataclass(frozen=True, eq=False)
class Trained:
    """A trained classifier. `estimator` is None for one that Earth Engine trains, anew each time, from the rest."""

    learner: Learner
    table: TrainingTable
    estimator: Any

    def labels(self, values: np.ndarray) -> np.ndarray:
        """Indices into the table's classes, for `values` with the table's columns."""
        return self.estimator.predict(values)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Float32 (the table's classes, rows). With a classifier that gives none, the winner takes all."""
        chances = np.zeros((len(self.table.classes), len(values)), np.float32)
        if hasattr(self.estimator, "predict_proba"):
            chances[self.estimator.classes_] = self.estimator.predict_proba(values).T
        else:
            chances[self.labels(values), np.arange(len(values))] = 1
        return chances


def main_candidate(config: Config, whole: bool = False) -> Candidate:
    """What the map is made with. Features that are meant to be used `whole` are selected only if that is asked for."""
    entry = classifier_type(config.classifier)
    if entry.stands_for:
        return Candidate(*entry.stands_for)
    method = config.selection.method or (None if whole else entry.selector)
    return Candidate(None if method == "none" else method, config.classifier)


def learner_for(name: str, config: Config) -> Learner:
    """A classifier with the config's seed. The [parameters] table belongs to the map's classifier alone."""
    return Learner(name, config.seed, config.parameters if name == main_candidate(config).classifier else {})


class Trainer(Protocol):
    """Trains and predicts as an engine's map would."""

    def train(self, learner: Learner, table: TrainingTable) -> Trained: ...

    def predict(self, trained: Trained, values: np.ndarray) -> np.ndarray:
        """Indices into the table's classes, for `values` with the table's columns."""


class LocalTrainer:
    """The `Trainer` of the local engine."""

    def train(self, learner: Learner, table: TrainingTable) -> Trained:
        return Trained(learner, table, learner.make().fit(table.values, table.labels, groups=table.groups))

    def predict(self, trained: Trained, values: np.ndarray) -> np.ndarray:
        return trained.labels(values)
