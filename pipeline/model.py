"""The model: a fitted recipe, a classifier, and the legend that its classes are mapped to."""

import difflib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from classify.postprocessing import PostProcessing
from classify.registry import classifier_type
from features.errors import InputError
from features.notes import Note
from features.recipe import Recipe
from pipeline.formats import MODEL_VERSION, check_version
from pipeline.inputs.labels import label_key
from pipeline.inputs.settings import ClassSettings
from pipeline.maps.legend import OTHER_COLOUR, Legend
from pipeline.results import Origin
from pipeline.training import Learner, Trained, TrainingTable

MODEL_FILE = "model.skops"


@dataclass(frozen=True)
class Merge:
    """The map's legend, and the code in it of each class that the classifier knows.

    `absent` lists classes that were to be kept and have no samples. Nothing is merged then, since one of them may be
    there under another name, and would vanish among the others. With `other_land`, the classifier's last class is land
    that is unlike every sample.
    """

    legend: Legend
    codes: tuple[int, ...]
    absent: tuple[str, ...] = ()
    other_land: bool = False

    @staticmethod
    def other_class(classes: tuple[str, ...], settings: ClassSettings) -> str:
        """The name of the class that takes the rest, as the samples spell it if they have it."""
        return next((name for name in classes if label_key(name) == label_key(settings.other)), settings.other)

    @classmethod
    def of(cls, classes: tuple[str, ...], settings: ClassSettings, other_land: bool = False) -> "Merge":
        """The merge of the sampled `classes`, and of other land if there is any."""
        by_key = {label_key(name): name for name in classes}
        found = {
            entry: [by_key[key] for key in map(label_key, (entry, *entry.split("|"))) if key in by_key]
            for entry in settings.keep
        }
        absent = tuple(entry.partition("|")[0] for entry, names in found.items() if not names)
        for name in absent:
            if close := difflib.get_close_matches(label_key(name), by_key, n=1, cutoff=0.8):
                raise InputError(
                    f'classes.keep names "{name}", which has no samples. Did you mean "{by_key[close[0]]}"?'
                )
        kept = [name for names in found.values() for name in names] if found and not absent else list(classes)
        other = cls.other_class(classes, settings)
        shown = [name if name in kept else other for name in classes] + [other] * other_land
        # Other land is grey even where a class of the samples, such as "other crops", would have had that colour.
        legend = Legend.for_classes([*kept, *shown], {other: OTHER_COLOUR} if other_land else None)
        return cls(legend, tuple(legend.codes[name] for name in shown), absent, other_land)

    @property
    def notes(self) -> list[Note]:
        return [
            Note(
                f'No sample is labelled "{name}", which classes.keep names, so no classes were merged. '
                "If it is there under another name, correct classes.keep.",
                f"没有样本标注为 classes.keep 中的“{name}”，因此未合并类别。"
                "若样本中用了别的名称，请修改 classes.keep。",
            )
            for name in self.absent
        ]


@dataclass(frozen=True, eq=False)
class Model:
    """All that is needed to make a map from imagery."""

    recipe: Recipe
    trained: Trained
    merge: Merge
    origin: Origin
    postprocessing: PostProcessing = field(default_factory=PostProcessing)

    @property
    def features(self) -> tuple[str, ...]:
        return self.trained.table.features

    def notes_for(self, engine: str) -> list[Note]:
        """What to say of mapping with it on an engine."""
        note = classifier_type(self.trained.learner.name).engine_note
        return [note] if note and engine != self.origin.engine else []


# By their keys in the file.
_PARTS = {"recipe": Recipe, "merge": Merge, "origin": Origin, "finish": PostProcessing, "learner": Learner}


def _plain(value: Any) -> Any:
    return TypeAdapter(type(value)).dump_python(value, mode="json")


def dump_model(model: Model) -> bytes:
    """The content of a model file."""
    from classify.storage import dumps

    return dumps(
        {
            "format_version": MODEL_VERSION,
            "recipe": _plain(model.recipe),
            "merge": _plain(model.merge),
            "origin": _plain(model.origin),
            "finish": _plain(model.postprocessing),
            "learner": _plain(model.trained.learner),
            "table": vars(model.trained.table),
            "estimator": model.trained.estimator,
        }
    )


def parse_model(content: bytes, name: object = MODEL_FILE) -> Model:
    """The model in a file's content. Nothing is run: a classifier is arrays, and formulas meet a whitelist."""
    from classify.storage import loads

    stored = loads(content, str(name))
    check_version(stored.get("format_version") if isinstance(stored, dict) else None, MODEL_VERSION, name)
    try:
        recipe, merge, origin, post, learner = (
            TypeAdapter[Any](kind).validate_python(stored[key]) for key, kind in _PARTS.items()
        )
        table = TrainingTable(**stored["table"])
        recipe.steps((*table.features, *recipe.guides))
        if np.shape(table.values) != (len(table.labels), len(table.features)) or len(merge.codes) != len(table.classes):
            raise TypeError("parts of unequal size")
        if post.weights is not None and (
            len(post.weights) != len(merge.codes) or not np.all(np.greater(post.weights, 0))
        ):
            raise TypeError("not a weight for each class")
    except (KeyError, TypeError, ValidationError):
        raise InputError(f"{name} is damaged, or is not a cropmap model. Use the {MODEL_FILE} of a run.") from None
    return Model(recipe, Trained(learner, table, stored["estimator"]), merge, origin, post)


def model_file(path: Path) -> Path:
    """The model file that `path` is, or that the run folder at `path` holds."""
    return path / MODEL_FILE if path.is_dir() else path


def load_model(path: Path) -> Model:
    """The model in a file or a run folder."""
    path = model_file(path)
    if not path.is_file():
        raise InputError(f"The model {path} does not exist. Name the {MODEL_FILE} of a run, or its folder.")
    return parse_model(path.read_bytes(), path)
