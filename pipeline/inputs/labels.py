"""Turn what people type in a class column into class names."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from features.errors import InputError
from features.limits import MAX_CLASSES, refuse_past
from features.notes import Note
from pipeline.inputs.settings import ClassSettings

INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\u200e\u200f\u2060\ufeff]")
WHOLE_NUMBER = re.compile(r"(-?\d+)(?:[.,]0{1,2}|\.0+|,0{4,})?")
NUMBER = re.compile(r"-?\d+(\.\d+)?")
# What software writes for an empty cell. "NA" and "none" are left alone, since people use them as classes.
NO_LABEL = {"", "nan", "null", "<null>", "<na>", "#n/a", "#ref!", "#value!", "#name?", "<空>"}
NO_CLASS = Note("it has no class", "没有类别")
DROPPED = Note("its class is in classes.drop", "类别已在 classes.drop 中排除")


def clean_text(value: object) -> str:
    """A cell as tidy text: single spaces, none around it, 3.0 as "3", and "" for an empty cell."""
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = " ".join(INVISIBLE.sub("", unicodedata.normalize("NFC", str(value))).split())
    whole = WHOLE_NUMBER.fullmatch(unicodedata.normalize("NFKC", text))
    return whole[1] if whole else text


def clean_column(cells: pd.Series) -> pd.Series:
    """`clean_text` of each cell."""
    if cells.dtype == object:
        cells = cells.map(clean_text)
    codes, values = pd.factorize(cells)
    return pd.Series(np.array([*map(clean_text, values.tolist()), ""], dtype=object)[codes], cells.index, dtype=object)


def label_key(text: object) -> str:
    """What two spellings of one class share: case, spacing, full-width forms and a final stop are ignored."""
    key = unicodedata.normalize("NFKC", clean_text(text)).casefold()
    return key.rstrip(" .,;。、") or key


def class_order(names: Iterable[str]) -> list[str]:
    """The distinct names in a stable order: numbers by value, then text with "plot 2" before "plot 10"."""

    def position(name: str) -> tuple:
        key = label_key(name)
        if NUMBER.fullmatch(key):
            return 0, float(key), name
        return 1, re.sub(r"\d+", lambda digits: digits[0].zfill(20), key), name

    return sorted(set(names), key=position)


def class_names(cells: pd.Series, source: str, known: Iterable[str] = ()) -> pd.Series:
    """Each row's class, or "" for none. A class is spelt as in `known`, else as in most of its rows."""
    texts = clean_column(cells)
    counts = texts.value_counts().to_dict()
    keys = {text: label_key(text) for text in counts}
    spelling = dict.fromkeys(NO_LABEL, "") | {label_key(name): name for name in known}
    for text in sorted(
        counts, key=lambda text: (-counts[text], len(text.encode()), not text.islower(), text.isupper(), text)
    ):
        spelling.setdefault(keys[text], text)
    names = texts.map({text: spelling[key] for text, key in keys.items()}).astype(object).rename(cells.name)
    if (names == "").all():
        raise InputError(f'The column "{cells.name}" of {source} is empty. Name the column of classes with --label.')
    return names


def apply_class_settings(names: pd.Series, settings: ClassSettings, source: str) -> tuple[pd.DataFrame, list[Note]]:
    """Rename and drop classes.

    Returns a frame of `label` and `reason` ("" where the row is usable) indexed like `names`, and notes.
    """
    present = {label_key(name): name for name in names.unique() if name}
    targets = {label_key(new): clean_text(new) for new in sorted(settings.rename.values())}
    if "" in targets:
        raise InputError("classes.rename gives a class an empty name. To leave a class out, list it in classes.drop.")
    renamed = {label_key(old): label_key(new) for old, new in settings.rename.items()}
    dropped = set(map(label_key, settings.drop))
    new_name = {"": ""}
    reason: dict[str, Note | str] = {"": NO_CLASS}
    for key, name in present.items():
        new_key = renamed.get(key, key)
        new_name[name] = targets.get(new_key, name)
        reason[name] = DROPPED if {key, new_key} & dropped else ""
    kept = {new_name[name] for name in present.values() if not reason[name]}
    remedy = "Check that --label names the column of classes, or merge some with classes.rename."
    refuse_past(MAX_CLASSES, len(kept), f'classes in the column "{names.name}" of {source}', remedy)
    unmentioned = {key: name for key, name in present.items() if key not in {*renamed, *targets, *dropped}}
    notes = [
        _absent_class_note(name, setting, unmentioned, source)
        for setting, listed, known in (("rename", settings.rename, {}), ("drop", settings.drop, targets))
        for name in listed
        if label_key(name) not in present and label_key(name) not in known
    ]
    return pd.DataFrame({"label": names.map(new_name), "reason": names.map(reason)}, dtype=object), notes


def _absent_class_note(name: str, setting: str, unmentioned: dict[str, str], source: str) -> Note:
    """The note on a class that the file lacks, as a config outlives a season's classes. A likely slip raises."""
    problem = f'classes.{setting} names "{name}", which is not a class in {source}.'
    close = difflib.get_close_matches(label_key(name), unmentioned, n=1, cutoff=0.8)
    if close and not re.search(r"\d", name):
        raise InputError(f'{problem} Did you mean "{unmentioned[close[0]]}"? Correct the name or remove it.')
    return Note(problem, f"classes.{setting} 中的“{name}”不是 {source} 中的类别。")
