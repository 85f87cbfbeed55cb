"""Open a finished run again, to try other classifiers on its samples and its imagery."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from classify.postprocessing import PostProcessing
from features.errors import CropmapError, InputError
from features.notes import Note
from pipeline.config.schema import Config
from pipeline.engines.base import Imagery
from pipeline.engines.pictures import close_ups
from pipeline.inputs.featuretable import FeatureTable, read_feature_table
from pipeline.inputs.settings import ClassSettings, SampleFileSettings
from pipeline.maps.previews import CloseUps
from pipeline.model import Merge, load_model
from pipeline.results import RunSummary
from pipeline.runfolder import SAMPLES_FILE, read_summary
from pipeline.stages.reopening import recorded_config, reopen
from pipeline.stages.sampling import pixel_indices
from pipeline.stages.tables import PreparedTables, as_training_table
from pipeline.training import Learner, LocalTrainer, TrainingTable

FIRST_DATA_ROW = 2


class FinishedRun:
    """A run's samples as `tables`, with their places as `xy`. Its imagery is opened only for patches and maps.

    The tables have all the features that the run was offered, since its own subset was chosen on some of these rows.
    """

    def __init__(self, folder: Path, config: Config, pattern: str | None = None, test: Path | None = None) -> None:
        self.summary, self.model = read_summary(folder, RunSummary), load_model(folder)
        self.config = recorded_config(self.summary, config.earthengine.url, compute=config.compute, mask=None)
        recipe, classes, path = self.model.recipe, tuple(self.summary.merged_into), folder / SAMPLES_FILE
        every = f"^({'|'.join(map(re.escape, recipe.features))})$"
        source = read_feature_table(path, "class", pattern or every, SampleFileSettings(field="group"))
        if strangers := [name for name in source.values if name not in recipe.layers]:
            raise InputError(f"--features matches {strangers[0]}, which is not a feature of the run. Narrow it.")

        def prepared(table: FeatureTable) -> TrainingTable:
            return as_training_table(table, table.values.fillna(source.values.median()), classes)

        withheld = prepared(read_feature_table(test, "class", like=source)) if test else None
        self.tables = PreparedTables(source, prepared(source), withheld)
        self.xy = pd.read_csv(path, usecols=["x", "y"]).to_numpy()[source.values.index - FIRST_DATA_ROW]
        self._unmerged = Merge.of(classes, ClassSettings())

    @cached_property
    def _imagery(self) -> tuple[Imagery, pd.DataFrame]:
        imagery, table = reopen(self.summary, self.model, self.config), self.tables.training
        columns, rows = np.floor(~imagery.grid.transform @ tuple(self.xy.T)).astype(int)
        return imagery, pd.DataFrame(
            {"pixel_row": rows, "pixel_col": columns, "label": table.labels, "group": table.groups}
        )

    def patch_table(self, learner: Learner) -> TrainingTable:
        """The samples' patches, for a classifier that reads those."""
        (imagery, pixels), recipe = self._imagery, learner.recipe_from(self.model.recipe)
        values = imagery.sample(recipe, recipe.features, *pixel_indices(pixels)).values
        return replace(self.tables.training, features=recipe.features, values=values)

    def close_ups(
        self, patches: TrainingTable | None, learners: Mapping[str, Learner]
    ) -> tuple[CloseUps | None, list[Note]]:
        """Each classifier's map of one window, trained on all the samples, or a note on why there is none."""
        try:
            imagery, pixels = self._imagery
        except CropmapError as error:
            en = f"There are no maps, because the run's imagery could not be opened. {error}"
            return None, [Note(en, f"无法打开该次运行的影像，因此没有地图。{error}")]
        models = {}
        for name, learner in learners.items():
            recipe = learner.recipe_from(self.model.recipe)
            trained = LocalTrainer().train(learner, patches if patches and recipe.neighbours else self.tables.training)
            plain = replace(
                self.model, recipe=recipe, trained=trained, merge=self._unmerged, postprocessing=PostProcessing()
            )
            models[f"none/{name}"] = imagery.adopt(plain)[0]
        return close_ups(imagery, self.model.recipe, models, pixels), []

    def inherited(self) -> dict[str, Any]:
        """What a comparison's summary takes from the run."""
        colours = dict(zip(self._unmerged.legend.names, self._unmerged.legend.colours, strict=True))
        return {"title": self.summary.title, "simulated": self.summary.simulated, "colours": colours}
