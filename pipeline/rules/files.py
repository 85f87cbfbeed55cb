"""Read a rule file or a preset, and write a tuned one."""

import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomli_w

from classify.rules.tree import BASE, RuleTree, tree_from, weight_name
from features.errors import InputError
from features.limits import refuse_past
from pipeline.formats import RULES_VERSION, check_version
from pipeline.inputs.encodings import read_text
from pipeline.inputs.files import check_file

PRESETS = ("aerial",)
RULES_FILE = "rules.toml"
MAX_RULE_FILE_BYTES = 1_000_000
TUNED_MARK = "# Tuned: "
_NUMBER = r"[-+]?\d[\d_]*(?:\.[\d_]+)?(?:[eE][-+]?\d+)?"


@dataclass(frozen=True, eq=False)
class RuleFile:
    """`path` is None for a preset."""

    tree: RuleTree
    text: str
    path: Path | None


def read_rules(name: str | Path) -> RuleFile:
    """A file of that name wins over a preset."""
    path = Path(name)
    if str(name) in PRESETS and not path.is_file():
        return _parsed(files("classify.rules").joinpath(f"{name}.toml").read_text("utf-8"), str(name), None)
    if not path.exists():
        raise InputError(f"There is no rule file {path}. Name a TOML file, or a preset: {', '.join(PRESETS)}.")
    check_file(path)
    refuse_past(MAX_RULE_FILE_BYTES, path.stat().st_size, f"bytes in {path.name}", "Name the file of rules first.")
    lines = read_text(path, None).replace("\N{NO-BREAK SPACE}", " ").splitlines()
    return _parsed("\n".join(lines) + "\n", path.name, path.absolute())


def _parsed(text: str, source: str, path: Path | None) -> RuleFile:
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f'{source} is not valid TOML: {error}. Formulas go in straight quotes, as in when = "red > 200", and so '
            "do names that are not in Latin letters."
        ) from None
    check_version(table.get("version", RULES_VERSION), RULES_VERSION, source)
    return RuleFile(tree_from(table, source), text, path)


def tuned_text(original: RuleFile, tuned: RuleTree, remark: str) -> str:
    """The original file with the tuned numbers, keeping its comments and layout where it is laid out as usual."""
    numbers = _changed_numbers(original.tree, tuned)
    table = {"version": RULES_VERSION} | tomllib.loads(original.text)
    lines = [line for line in original.text.splitlines() if not line.startswith(TUNED_MARK)]
    if "version" not in tomllib.loads(original.text):
        lines.insert(0, f"version = {RULES_VERSION}")
    for (*tables, key), number in numbers.items():
        inner: Any = table
        for name in tables:
            inner = inner[name]
        inner[key] = number
    text = "\n".join(_with_numbers(lines, numbers)) + "\n"
    return f"{TUNED_MARK}{' '.join(remark.split())}\n" + (
        text if tomllib.loads(text) == table else tomli_w.dumps(table)
    )


def _changed_numbers(before: RuleTree, after: RuleTree) -> dict[tuple[str, ...], Any]:
    """By their keys in the file."""
    keys: dict[str, tuple[str, ...]] = {name: ("thresholds", name, "value") for name in before.file.thresholds}
    for name, score in before.file.scores.items():
        keys[weight_name(name, BASE)] = ("scores", name, BASE)
        keys |= {weight_name(name, clue): ("scores", name, "weights", clue) for clue in score.weights}
    whole = {name for name, threshold in before.file.thresholds.items() if isinstance(threshold.value, int)}
    return {
        keys[name]: int(value) if name in whole and value.is_integer() else value
        for name, value in after.values.items()
        if value != before.values[name]
    }


def _with_numbers(lines: list[str], numbers: dict[tuple[str, ...], Any]) -> list[str]:
    written: list[str] = []
    heading: tuple[str, ...] = ()
    for line in lines:
        if found := re.match(r"\s*\[+([\w.]+)\]", line):
            heading = tuple(found[1].split("."))
        elif found := re.match(rf"\s*(\w+)\s*=\s*(\{{.*?\bvalue\s*=\s*)?({_NUMBER})", line):
            key = (*heading, found[1], *(["value"] if found[2] else []))
            if key in numbers:
                line = f"{line[: found.start(3)]}{numbers[key]}{line[found.end(3) :]}"
        written.append(line)
    return written
