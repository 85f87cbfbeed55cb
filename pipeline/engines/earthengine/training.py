"""Train and predict for Earth Engine, so that what is assessed is what makes the map."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from classify.earthengine.base import ImageClassifier, TrainingRows
from classify.earthengine.trained import ServiceClassifier
from classify.registry import classifier_type, image_classifier_class
from features.earthengine.client import Client
from features.notes import Note
from pipeline.training import Learner, LocalTrainer, Trained, TrainingTable


def check_learner(learner: Learner) -> None:
    """Refuse a classifier or a setting that Earth Engine cannot run. This makes no request."""
    image_classifier_class(learner.name).check_settings(learner.make())


def thinning_notes(trained: Trained, classifier: ImageClassifier) -> list[Note]:
    """Notes on the rows and features of the training table that a request has no room for."""
    (rows, features), notes = trained.table.values.shape, []
    sent_rows, sent_features = classifier.sent or (rows, features)
    if sent_rows < rows:
        notes.append(
            Note(
                f"A request to Earth Engine has room for {sent_rows:,} of the {rows:,} training pixels. They were "
                "drawn at random, class by class, for the assessment and for the map alike.",
                f"Earth Engine 的单次请求只能容纳 {rows:,} 个训练像元中的 {sent_rows:,} 个，"
                "精度评定和制图均按类别随机抽取。",
            )
        )
    if sent_features < features:
        notes.append(
            Note(
                f"Earth Engine's forest read the {sent_features} most telling of the {features:,} features.",
                f"Earth Engine 的随机森林使用了 {features:,} 个特征中最重要的 {sent_features} 个。",
            )
        )
    return notes


class ServerTrainer(LocalTrainer):
    """A trainer whose classifiers run on Earth Engine images."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._image_classifiers: WeakKeyDictionary[Trained, ImageClassifier] = WeakKeyDictionary()

    def train(self, learner: Learner, table: TrainingTable) -> Trained:
        """Fit a classifier here, or only tune one that the service trains anew in each request that uses it."""
        check_learner(learner)
        if classifier_type(learner.name).trained_by_service:
            tuned = image_classifier_class(learner.name).tuned_settings(learner.make(), _rows(table))
            trained = Trained(replace(learner, parameters=learner.parameters | tuned), table, None)
        else:
            trained = super().train(learner, table)
        # One that is too large to send is refused now, not after the assessment.
        self.image_classifier(trained)
        return trained

    def predict(self, trained: Trained, values: np.ndarray) -> np.ndarray:
        """Indices into the table's classes for `values` (rows, features), from whichever side did the training."""
        classifier = self.image_classifier(trained)
        if isinstance(classifier, ServiceClassifier):
            return classifier.predict(self.client, values)
        return super().predict(trained, values)

    def image_classifier(self, trained: Trained) -> ImageClassifier:
        """The classifier as a function of images."""
        if trained not in self._image_classifiers:
            name = trained.learner.name
            estimator = trained.learner.make() if classifier_type(name).trained_by_service else trained.estimator
            self._image_classifiers[trained] = image_classifier_class(name)(estimator, _rows(trained.table))
        return self._image_classifiers[trained]


def _rows(table: TrainingTable) -> TrainingRows:
    return TrainingRows(table.values, table.labels, table.groups)
