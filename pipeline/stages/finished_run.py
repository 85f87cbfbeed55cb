"""Open a finished run again, to try other classifiers on its samples and its imagery."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from classify.postprocessing import PostProcessing
from features.acquisitions import Schedule, match_schedule
from features.builder import with_patches
from features.calendar import Timetable
from features.errors import CropmapError, InputError
from features.recipe import Recipe
from pipeline.config.schema import Config
from pipeline.engines.base import Engine
from pipeline.inputs.featuretable import FeatureTable, read_feature_table
from pipeline.inputs.settings import ClassSettings, SampleFileSettings
from pipeline.job import open_engine
from pipeline.model import Merge, load_model
from pipeline.runfolder import SAMPLES_FILE, SUMMARY, read_record
from pipeline.stages.pictures import CloseUps, clearest_period, close_up_window, true_colour
from pipeline.stages.sampling import pixel_indices
from pipeline.stages.tables import PreparedTables, as_training_table
from pipeline.training import Learner, LocalTrainer, TrainingTable


class FinishedRun:
    """Its imagery is opened only for patches and maps. Where it has gone, there are simply no maps."""

    def __init__(self, folder: Path, config: Config) -> None:
        self.recorded = read_record(folder / SUMMARY)
        if self.recorded["command"] != "run":
            raise InputError(f"{folder} was made by `cropmap {self.recorded['command']}`. Name the folder of a run.")
        self.model = load_model(folder)
        self.samples_path = folder / SAMPLES_FILE
        self.notes: list[str] = []
        # A folder may come from anyone, so it never says where credentials or blocks are sent.
        access = self.recorded["settings"]["earthengine"] | {"url": config.earthengine.url}
        own = {"earthengine": access, "compute": config.compute, "mask": None}
        self.config = Config.model_validate(self.recorded["settings"] | own)

    def tables(self, pattern: str | None, test_path: Path | None) -> PreparedTables:
        """All the features that the run was offered, since its own subset was chosen on some of these rows."""
        every = f"^({'|'.join(map(re.escape, self.model.recipe.features))})$"
        self._source = read_feature_table(
            self.samples_path, "class", pattern or every, SampleFileSettings(field="group")
        )
        if strangers := [name for name in self._source.values if name not in self.model.recipe.layers]:
            raise InputError(f"--features matches {strangers[0]}, which is not a feature of the run. Narrow it.")
        classes = self.model.trained.table.classes

        def prepared(table: FeatureTable) -> TrainingTable:
            return as_training_table(table, table.values.fillna(self._source.values.median()), classes)

        self._table = prepared(self._source)
        test = prepared(read_feature_table(test_path, "class", like=self._source)) if test_path else None
        return PreparedTables(self._source, self._table, test)

    @cached_property
    def xy(self) -> np.ndarray:
        first_data_row = 2
        return pd.read_csv(self.samples_path, usecols=["x", "y"]).to_numpy()[self._source.values.index - first_data_row]

    @cached_property
    def _imagery(self) -> tuple[Engine, Schedule, pd.DataFrame]:
        timetable = Timetable(self.model.recipe.periods, self.model.origin.season)
        engine = open_engine(self.config, timetable, None)
        schedule = match_schedule(self.model.recipe.series, timetable, engine.survey, self.config.calendar, date.max)
        engine.choose(schedule)
        columns, rows = np.floor(~engine.grid.transform @ tuple(self.xy.T)).astype(int)
        places = {"pixel_row": rows, "pixel_col": columns, "label": self._table.labels, "group": self._table.groups}
        return engine, schedule, pd.DataFrame(places)

    def _recipe_for(self, learner: Learner) -> Recipe:
        side = getattr(learner.make(), "patch_size", None)
        return with_patches(self.model.recipe, side) if side else self.model.recipe

    def patch_table(self, learner: Learner) -> TrainingTable:
        """The samples' patches, for a classifier that reads those."""
        (engine, _, pixels), recipe = self._imagery, self._recipe_for(learner)
        values = engine.sample(recipe, recipe.features, *pixel_indices(pixels)).values
        return replace(self._table, features=recipe.features, values=values)

    def close_ups(
        self, table: TrainingTable, patches: TrainingTable | None, learners: Mapping[str, Learner]
    ) -> CloseUps | None:
        """Each classifier's map of one window, trained on all the samples."""
        try:
            engine, schedule, pixels = self._imagery
        except CropmapError as error:
            self.notes.append(f"There are no maps, because the run's imagery could not be opened. {error}")
            return None
        window, maps = close_up_window(engine.grid, pixels), {}
        for name, learner in learners.items():
            recipe = self._recipe_for(learner)
            trained = LocalTrainer().train(learner, patches if patches and recipe.neighbours else table)
            model = replace(
                self.model, recipe=recipe, trained=trained, merge=self._unmerged, postprocessing=PostProcessing()
            )
            maps[f"none/{name}"] = engine.classify(engine.adopt(model), window)
        return CloseUps(window, true_colour(engine, self.model.recipe, clearest_period(schedule), window), maps)

    @property
    def _unmerged(self) -> Merge:
        return Merge.of(self.model.trained.table.classes, ClassSettings())

    def summary(self) -> dict[str, Any]:
        """What a comparison's summary takes from the run."""
        legend = self._unmerged.legend
        inherited = {key: self.recorded[key] for key in ("title", "simulated")}
        return inherited | {"colours": dict(zip(legend.names, legend.colours, strict=True)), "notes": self.notes}
