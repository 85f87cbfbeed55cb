"""Decide which of a tree's classes each name, value or colour of a reference stands for. Code 0 is unlabelled."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from classify.rules.tree import RuleTree
from features.errors import InputError
from features.notes import Note
from pipeline.inputs.columns import listed
from pipeline.inputs.labels import NO_LABEL, label_key

IGNORE = "ignore"
UNLABELLED = {*NO_LABEL, IGNORE, "unlabelled", "unlabeled", "unknown", "nodata", "no data"}


@dataclass(frozen=True)
class Entry:
    """One thing that a reference holds. Any of its `spellings` picks it in the legend, and messages use the first."""

    spellings: tuple[str, ...]
    name: str | None = None
    """What the file itself calls it."""
    number: float | None = None


@dataclass(eq=False)
class Matcher:
    tree: RuleTree
    legend: Sequence[str]
    path: Path
    notes: list[Note] = field(default_factory=list)

    def codes(self, entries: Sequence[Entry]) -> list[int]:
        stated = self._stated(entries)
        if not stated and all(entry.name is None for entry in entries):
            stated = self._implied(entries)
        codes, unmatched = [], []
        for entry in entries:
            code = stated.get(entry, None if entry.name is None else self._code_of(entry.name))
            codes.append(self.tree.code(self.tree.file.otherwise) if code is None else code)
            unmatched += [entry.name or entry.spellings[0]] if code is None else []
        if len(unmatched) == len(entries):
            raise self._unknown(entries)
        if unmatched:
            names, rest = listed(unmatched), self.tree.file.otherwise
            self.notes.append(
                Note(f"The reference's {names} counted as {rest}.", f"参考数据中的 {names} 计为 {rest}。")
            )
        return codes

    def _class_named(self, name: str) -> int | None:
        known = {label_key(own): code for code, own in enumerate(self.tree.classes, 1)}
        key = label_key(name)
        return next((known[form] for form in (key, key.removesuffix("s"), f"{key}s") if form in known), None)

    def _code_of(self, name: str) -> int | None:
        if (code := self._class_named(name)) is not None:
            return code
        if label_key(name) in UNLABELLED:
            return 0
        close = difflib.get_close_matches(label_key(name), self.tree.classes, 1, 0.8)
        if close and not re.match(r"no[nt]?[\W_]", label_key(name)):
            raise InputError(
                f'{self.path.name} has the class "{name}", and the rules have "{close[0]}". Correct it, or say what '
                f'it is, as in --legend "{close[0]}={name}".'
            )
        return None

    def _stated(self, entries: Sequence[Entry]) -> dict[Entry, int]:
        spelt: dict[str, list[Entry]] = {}
        for entry in entries:
            for spelling in {_key(spelling) for spelling in (*entry.spellings, entry.name or entry.spellings[0])}:
                spelt.setdefault(spelling, []).append(entry)
        stated: dict[Entry, int] = {}
        absent = []
        for item in self.legend:
            name, equals, value = item.partition("=")
            code = self._class_named(name) or (0 if label_key(name) == IGNORE else None)
            if not equals or code is None:
                raise InputError(
                    f'The legend has "{item}". Write class=value, such as building=255, where the class is '
                    f"{listed(self.tree.classes)} or {IGNORE}."
                )
            absent += [] if _key(value) in spelt else [item]
            for entry in spelt.get(_key(value), ()):
                if stated.setdefault(entry, code) != code:
                    raise InputError(f"The legend gives {value} to two classes. Remove one.")
        if absent and not stated:
            raise InputError(f"{self.path.name} holds nothing that the legend names. It holds {_shown(entries)}.")
        if absent:
            items = listed(absent)
            self.notes.append(Note(f"The reference holds no {items}.", f"参考数据中没有 {items}。"))
        return stated

    def _implied(self, entries: Sequence[Entry]) -> dict[Entry, int]:
        """A mask of one class, or the map's own codes."""
        tree, marked = self.tree, [entry for entry in entries if entry.number != 0]
        rest, codes = tree.code(tree.file.otherwise), set(range(1, len(tree.classes) + 1))
        numbers = {entry.number for entry in marked}
        named = {code for word in re.split(r"[\W_\d]+", self.path.stem) if (code := self._class_named(word))} - {rest}
        if len(marked) == 1:
            # Any mask may use 1, so that value says nothing about its class.
            likely = named or (codes - {1, rest}) & numbers or codes - {rest}
            if len(likely) == 1:
                return self._noted(dict.fromkeys(entries, rest) | {marked[0]: min(likely)})
        elif marked and named <= numbers <= codes:
            return self._noted({entry: int(entry.number or 0) for entry in entries})
        raise self._unknown(entries)

    def _noted(self, codes: dict[Entry, int]) -> dict[Entry, int]:
        read = ", ".join(f"{self.tree.classes[code - 1]}={entry.spellings[0]}" for entry, code in codes.items() if code)
        self.notes.append(
            Note(
                f"The reference was read as {read}. --legend can say otherwise.",
                f"参考数据按 {read} 解读，可用 --legend 更改。",
            )
        )
        return codes

    def _unknown(self, entries: Sequence[Entry]) -> InputError:
        example = f"{self.tree.file.rules[0].assigns}={entries[-1].spellings[0]}"
        return InputError(
            f"{self.path.name} holds {_shown(entries)}, and the rules' classes are {listed(self.tree.classes)}. "
            f'Say which is which, as in --legend "{example}".'
        )


def _key(text: str) -> str:
    return label_key(text).removeprefix("#")


def _shown(entries: Sequence[Entry]) -> str:
    return listed(" or ".join(entry.spellings) for entry in entries)
