"""Train and predict for Earth Engine, so that what is assessed is what makes the map."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from classify.earthengine.base import ImageClassifier
from classify.earthengine.registry import SERVER_FORMS, fitted_form, require_form
from classify.earthengine.trained import ServerForm, check_forest, row_limit, tune_machine
from features.earthengine.client import Client
from pipeline.training import Learner, LocalTrainer, Trained, TrainingTable


def check_learner(learner: Learner) -> None:
    """Refuse what the service cannot do. This makes no request."""
    require_form(learner.name)
    if learner.name == "rf":
        check_forest(learner.make())


def thinning_notes(trained: Trained) -> list[str]:
    rows, features = trained.table.values.shape
    if trained.learner.name not in ("rf", "svm", "auto") or rows <= (limit := row_limit(features)):
        return []
    return [
        f"A request to Earth Engine has room for about {limit:,} of the {rows:,} training pixels. They were drawn at "
        "random, class by class, for the assessment and for the map alike."
    ]


class ServerTrainer(LocalTrainer):
    client: Client

    def __init__(self) -> None:
        self._forms: WeakKeyDictionary[Trained, ImageClassifier] = WeakKeyDictionary()

    def train(self, learner: Learner, table: TrainingTable) -> Trained:
        """The service keeps no classifier between requests, so one of its own is trained wherever it is used."""
        check_learner(learner)
        if learner.name == "svm":
            tuned = tune_machine(learner.make(), table.values, table.labels, table.groups)
            learner = replace(learner, parameters=learner.parameters | tuned)
        trained = Trained(learner, table, None) if learner.name in SERVER_FORMS else super().train(learner, table)
        # One that is too large to send is refused now, not after the assessment.
        self.form(trained)
        return trained

    def predict(self, trained: Trained, values: np.ndarray) -> np.ndarray:
        form = self.form(trained)
        return form.predict(self.client, values) if isinstance(form, ServerForm) else super().predict(trained, values)

    def form(self, trained: Trained) -> ImageClassifier:
        """The classifier as a function of images."""
        if trained not in self._forms:
            learner, table = trained.learner, trained.table
            self._forms[trained] = (
                SERVER_FORMS[learner.name](learner.make(), table.values, table.labels, table.groups)
                if learner.name in SERVER_FORMS
                else fitted_form(learner.name, trained.estimator, table.values, table.labels)
            )
        return self._forms[trained]
