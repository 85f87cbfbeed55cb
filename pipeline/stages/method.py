"""How a map's model is made from training rows: fitted to the region, weighed, smoothed and calibrated."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from classify.postprocessing import STRENGTHS, PostProcessing, fit_calibration
from classify.region import RegionFit, repeated_rows
from classify.registry import classifier_type
from classify.splits import Split, sample_rows, tuning_folds
from features.sensors.registry import is_embedding
from pipeline.config.schema import Config
from pipeline.engines.base import Imagery, Probe, Probed
from pipeline.model import Model
from pipeline.stages.region import Region
from pipeline.training import Candidate, LocalTrainer, Trained, Trainer, TrainingTable, learner_for, main_candidate

MOST_TUNING_PIXELS = 1_500
# A pixel won by less than about this counts as only partly right, which steadies the choice on few samples.
CLOSE_CALL = 0.05
FEW_FIELDS = 30


class Evidence(NamedTuple):
    """A model's map at rows of the table that it was not trained on, under each strength of smoothing."""

    rows: np.ndarray
    probed: Probed


class PlainMethod:
    """Trains on the rows of `table` as they are, and takes the classifier's own answer for each."""

    def __init__(self, table: TrainingTable, config: Config, trainer: Trainer) -> None:
        self.table, self.config, self.trainer = table, config, trainer
        self.main = main_candidate(config)

    def training_rows(self, train: np.ndarray | None) -> tuple[TrainingTable, RegionFit | None]:
        """What to select features and train on, given the table's rows `train`, or all."""
        return self.table if train is None else self.table.rows(train), None

    def predict(self, candidate: Candidate, rows: TrainingTable, fit: RegionFit | None, split: Split) -> np.ndarray:
        """The labels at a split's test rows, from a candidate that learns from its `training_rows` alone."""
        trained = self.trainer.train(learner_for(candidate.classifier, self.config), rows)
        return self.trainer.predict(trained, self.table.columns(rows.features).values[split[1]])


class MapMethod(PlainMethod):
    """Makes each candidate's whole model, so that what is assessed is the final map.

    `model_of` makes a model around a classifier, and `places` (2, rows) puts the table's rows on the grid. `models`
    holds each candidate's latest.
    """

    def __init__(
        self,
        table: TrainingTable,
        places: np.ndarray,
        imagery: Imagery,
        region: Region | None,
        model_of: Callable[[Trained], Model],
    ) -> None:
        super().__init__(region.table if region else table, imagery.config, imagery.trainer)
        self.places, self.imagery, self.region, self.model_of = places, imagery, region, model_of
        self.main = main_candidate(self.config, whole=is_embedding(imagery.schedule.series[0].sensor))
        self.models: dict[Candidate, Model] = {}
        self._evidence: dict[Candidate, list[Evidence]] = defaultdict(list)
        self._chosen: dict[tuple[bytes, tuple[int, ...]], int] = {}
        settings = self.config.assessment
        self._one_split = settings.scheme == "holdout" and settings.repeats == 1

    def training_rows(self, train: np.ndarray | None) -> tuple[TrainingTable, RegionFit | None]:
        return self.region.fit(train) if self.region else super().training_rows(train)

    def predict(self, candidate: Candidate, rows: TrainingTable, fit: RegionFit | None, split: Split) -> np.ndarray:
        (train, test), strengths = split, self._strengths(candidate)
        model = self.models[candidate] = self._train(candidate, rows, fit)
        options = [replace(model.postprocessing, strength=strength) for strength in strengths]
        if options == [PostProcessing()]:
            return self.trainer.predict(model.trained, self.table.columns(rows.features).values[test])
        # The map's own candidate comes first, and those beside it take its strength.
        choice = test.tobytes(), strengths
        probes = [] if len(options) == 1 or choice in self._chosen else self._tuning_probes(model, train)
        probes.append((test, model))
        found = self.imagery.probe([Probe(one, *self.places[:, chosen]) for chosen, one in probes], options)
        *inner, tested = (Evidence(chosen, probed) for (chosen, _), probed in zip(probes, found, strict=True))
        if choice not in self._chosen:
            self._chosen[choice] = self._best(inner, len(options), train)
        best = self._chosen[choice]
        self._evidence[candidate] += inner if inner and self._one_split else [tested]
        self.models[candidate] = replace(model, postprocessing=options[best])
        return tested.probed.labels[best]

    def final_model(self, candidate: Candidate, rows: TrainingTable, fit: RegionFit | None) -> Model:
        """The model from all samples. Its smoothing and confidence rest on the fields that the assessment withheld."""
        model, strengths = self._train(candidate, rows, fit), self._strengths(candidate)
        if not (evidence := self._evidence[candidate]):
            return model
        # After one split, the map has the very strength that was assessed.
        best = next(iter(self._chosen.values()))
        if not self._one_split:
            best = self._best(evidence, len(strengths), slice(None))
        post = replace(model.postprocessing, strength=strengths[best], calibration=self._calibration(evidence, best))
        if fit and post.weights and post.strength:
            # Smoothing favours the larger classes, so the map's own weights are matched after it.
            [probed] = self.imagery.probe([Probe(model, *fit.held.places.T)], [PostProcessing(post.strength)])
            post = replace(post, weights=tuple(fit.weights(probed.probabilities[0]).tolist()))
        return replace(model, postprocessing=post)

    def _strengths(self, candidate: Candidate) -> tuple[int, ...]:
        settings = self.config.map
        by_default = {None: classifier_type(candidate.classifier).smoothed, "with-fit": settings.fit_to_region}
        if isinstance(settings.smoothing, int):
            return (settings.smoothing,)
        return STRENGTHS if by_default.get(settings.smoothing, True) else (0,)

    def _train(self, candidate: Candidate, rows: TrainingTable, fit: RegionFit | None) -> Model:
        learner, weights = learner_for(candidate.classifier, self.config), None
        weighable = hasattr(learner.make(), "predict_proba")
        if fit and not weighable:
            repeats = repeated_rows(rows.labels, fit.shares)
            rows = rows.rows(np.r_[: len(rows.labels), repeats[1:][np.diff(repeats) == 0]])
        trained = self.trainer.train(learner, rows)
        if fit and weighable and len(fit.held):
            # A classifier that Earth Engine trains has a twin here, which spares a pass over the imagery.
            local = LocalTrainer().train(learner, rows) if trained.estimator is None else trained
            held = replace(self.table, values=fit.held.values).columns(rows.features).values
            weights = tuple(fit.weights(local.probabilities(held).T).tolist())
        post = PostProcessing(minimum_pixels=self.config.map.minimum_pixels, weights=weights)
        return replace(self.model_of(trained), postprocessing=post)

    def _tuning_probes(self, model: Model, train: np.ndarray) -> list[tuple[np.ndarray, Model]]:
        """Models from parts of a split's training rows, each with rows of the table that it did not see.

        Where there are several splits one small one will do, as the map's own choice rests on all their test rows.
        """
        trained, table, seed = model.trained, model.trained.table, self.config.seed
        tuned: dict = getattr(trained.estimator, "tuned_settings", dict)()
        learner = replace(trained.learner, parameters=trained.learner.parameters | tuned)
        folds, rng = tuning_folds(table.labels, table.groups, seed), np.random.default_rng(seed)
        if not self._one_split:
            folds = [(own[sample_rows(table.labels[own], MOST_TUNING_PIXELS, rng)], rest) for own, rest in folds[:1]]
        return [
            (
                train[np.sort(rng.permutation(withheld[withheld < len(train)])[:MOST_TUNING_PIXELS])],
                replace(model, trained=self.trainer.train(learner, table.rows(fitted))),
            )
            for fitted, withheld in folds
        ]

    def _best(self, evidence: list[Evidence], options: int, train: np.ndarray | slice) -> int:
        gains = np.zeros((options, self.table.groups.max() + 1))
        for rows, probed in evidence:
            right = _softly_right(probed.probabilities, self.table.labels[rows])
            np.add.at(gains.T, self.table.groups[rows], (right - right[0]).T)
        return _best_option(gains, len(np.unique(self.table.groups[train])))

    def _calibration(self, evidence: list[Evidence], option: int) -> tuple[float, float]:
        """The calibration, fitted where a sampled class was given: no sample can show that other land is right."""
        labels = np.concatenate([probed.labels[option] for _, probed in evidence])
        chances = np.concatenate([probed.probabilities[option] for _, probed in evidence])
        right = labels == self.table.labels[np.concatenate([rows for rows, _ in evidence])]
        sampled = labels <= self.table.labels.max()
        return fit_calibration(chances[sampled, labels[sampled]], right[sampled])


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
