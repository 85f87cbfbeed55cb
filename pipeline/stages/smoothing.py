"""Choose the strength of smoothing on withheld training fields, and assess the map that it gives."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import median_low

import numpy as np
from scipy.special import expit

from classify.postprocessing import PostProcessing, fit_calibration
from classify.registry import classifier_type
from classify.splits import tuning_folds
from pipeline.engines.base import Imagery, Probe, Probed
from pipeline.model import Model
from pipeline.training import Candidate, Trained

# A fourth level gains only in very large fields, and makes every sample four times dearer to assess.
STRENGTHS = (0, 1, 2, 3)
MOST_TUNING_PIXELS = 1_500
# A pixel won by less than about this counts as only partly right, which steadies the choice on few samples.
CLOSE_CALL = 0.05
FEW_FIELDS = 30


@dataclass
class SmoothingTuner:
    """Chooses each candidate's smoothing and calibrates its confidence, within the training rows of each split.

    `model_of` makes the map's model around a classifier. `rows` and `columns` place the table's rows.
    """

    imagery: Imagery
    model_of: Callable[[Trained], Model]
    rows: np.ndarray
    columns: np.ndarray
    _strengths: dict[Candidate, list[int]] = field(default_factory=lambda: defaultdict(list))
    _outcomes: dict[tuple[Candidate, int], list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))

    def applies_to(self, candidate: Candidate) -> bool:
        """Whether anything follows the classifier. If not, the map is the classifier's own answer, pixel by pixel."""
        return bool(
            classifier_type(candidate.classifier).smoothed
            or self.imagery.config.map.smoothing
            or self.imagery.config.map.minimum_pixels
        )

    def _options(self, candidate: Candidate) -> list[PostProcessing]:
        smoothing = self.imagery.config.map.smoothing
        tuned = smoothing == "auto" or (smoothing is None and classifier_type(candidate.classifier).smoothed)
        return [
            PostProcessing(strength, self.imagery.config.map.minimum_pixels)
            for strength in (STRENGTHS if tuned else [int(smoothing or 0)])
        ]

    def predict(self, candidate: Candidate, trained: Trained, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """The final map's labels at the rows `test`, from a fit on the rows `train`."""
        table, options = trained.table, self._options(candidate)
        tuned = trained.estimator.tuned_settings() if trained.estimator else {}
        learner = replace(trained.learner, parameters=trained.learner.parameters | tuned)
        rng = np.random.default_rng(self.imagery.config.seed)
        folds = [
            (
                self.imagery.trainer.train(learner, table.rows(fitted)),
                np.sort(rng.permutation(withheld)[:MOST_TUNING_PIXELS]),
            )
            for fitted, withheld in tuning_folds(table.labels, table.groups, self.imagery.config.seed)
        ]
        probes = [self._probe(fold, train[withheld]) for fold, withheld in folds]
        *inner, tested = self.imagery.probe([*probes, self._probe(trained, test)], options)

        gains = np.zeros((len(options), table.groups.max() + 1))
        for (_, withheld), probed in zip(folds, inner, strict=True):
            truth = table.labels[withheld]
            right = _softly_right(probed.probabilities, truth)
            np.add.at(gains.T, table.groups[withheld], (right - right[0]).T)
            for number, option in enumerate(options):
                self._outcomes[candidate, option.strength].append(_chance_and_outcome(probed, number, truth))
        best = _best_option(gains, len(np.unique(table.groups)))
        self._strengths[candidate].append(options[best].strength)
        return tested.labels[best]

    def _probe(self, trained: Trained, chosen: np.ndarray) -> Probe:
        return Probe(self.model_of(trained), self.rows[chosen], self.columns[chosen])

    def postprocessing(self, candidate: Candidate) -> PostProcessing:
        """What the assessment settled on. Where its splits chose differently, the middle choice."""
        if not self._strengths[candidate]:
            return PostProcessing()
        strength = median_low(self._strengths[candidate])
        calibration = None
        if outcomes := self._outcomes[candidate, strength]:
            chances, right = np.concatenate(outcomes, axis=1)
            calibration = fit_calibration(chances, right > 0)
        return PostProcessing(strength, self.imagery.config.map.minimum_pixels, calibration)


def _best_option(gains: np.ndarray, fields: int) -> int:
    """The option to take, from each one's gain over the first, by field.

    Smoothing spreads a wrong class as well as a right one, so with few fields a gain that could be chance is not taken.
    """
    best = int(gains.sum(axis=1).argmax())
    return best if fields >= FEW_FIELDS or gains[best].sum() > np.linalg.norm(gains[best]) else 0


def _softly_right(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """How far each pixel is right, from 0 to 1, given probabilities shaped (options, pixels, classes)."""
    is_true = np.eye(probabilities.shape[2], dtype=bool)[truth]
    return expit((probabilities[:, is_true] - np.where(is_true, 0, probabilities).max(axis=2)) / CLOSE_CALL)


def _chance_and_outcome(probed: Probed, option: int, truth: np.ndarray) -> np.ndarray:
    labels = probed.labels[option]
    return np.array([probed.probabilities[option, np.arange(len(labels)), labels], labels == truth])
