"""The commented config that `cropmap init` writes, made from the settings' own descriptions."""

import textwrap
from pathlib import Path
from typing import Any

import tomli_w
from pydantic_core import to_jsonable_python

from features.errors import InputError
from features.settings import Settings
from pipeline.config.loading import section_of
from pipeline.config.schema import Config
from pipeline.formats import CONFIG_VERSION

STARTING_VALUES = {"version": CONFIG_VERSION, "imagery": "scenes", "samples": "fields.csv", "out": "out"}


def write_template(path: Path) -> Path:
    """Write the config at `path`, or in it if it is a folder, and give the file's path."""
    path = path / "cropmap.toml" if path.is_dir() else path
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(config_template())
    except FileExistsError:
        raise InputError(f"{path} exists already. Name another file: cropmap init NAME.toml") from None
    return path


def config_template() -> str:
    defaults = Config()
    lines = [
        "# Run this with: cropmap run FILE. A flag or --set key=value wins over the file.",
        "# A line that is commented out shows the default, or nothing where there is none.",
        *_describe(defaults, STARTING_VALUES),
    ]
    for name, field in Config.model_fields.items():
        if section_of(field):
            lines += ["", "", f"[{name}]", *_describe(getattr(defaults, name), {})]
    return "\n".join(lines) + "\n"


def _describe(defaults: Settings, values: dict[str, Any]) -> list[str]:
    model = type(defaults)
    lines = _comment((model.__doc__ or "").split("\n\n")[0])
    for name, field in model.model_fields.items():
        if not section_of(field):
            default = getattr(defaults, name)
            setting = f"{name} = {_toml(values[name])}" if name in values else f"# {name} = {_toml(default)}".rstrip()
            lines += ["", *_comment(field.description or ""), setting]
    return lines


def _comment(text: str) -> list[str]:
    return textwrap.wrap(" ".join(text.split()), 118, initial_indent="# ", subsequent_indent="# ")


def _toml(value: Any) -> str:
    value = to_jsonable_python(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_toml(key)} = {_toml(item)}' for key, item in value.items())}}}"
    return "" if value is None else tomli_w.dumps({"v": value}).removeprefix("v = ").strip()
