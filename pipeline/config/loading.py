"""Merge a preset, a TOML file, flags and `--set` into one checked `Config`. Later ones win."""

import difflib
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from features.calendar import Timetable, make_timetable
from features.errors import InputError
from features.settings import Settings
from pipeline.config.places import is_address, is_asset_id
from pipeline.config.schema import PLACE, PRESETS, Config
from pipeline.formats import CONFIG_VERSION, check_version
from pipeline.inputs.encodings import read_text

Table = dict[str, Any]

FLAGS_IN_TABLES = {
    "areas": ("reference", "design", "zones", "parcels"),
    "plan": ("precision", "size", "squares"),
    "rules": ("image", "legend", "tune"),
}
_TITLE = Config.model_fields["title"]


def load_config(file: Path | None = None, flags: Mapping[str, Any] | None = None, sets: Sequence[str] = ()) -> Config:
    """The checked settings. `flags` has dotted keys, and None where not given. `sets` holds "key=value" texts."""
    table = _read_file(file) if file else {}
    given = [*((key, value) for key, value in (flags or {}).items() if value is not None), *map(_assignment, sets)]
    for key, value in given:
        for part in reversed(key.split(".")):
            value = {part: value}
        table = _merged(table, value)
    table = _anchored(_merged(PRESETS.get(str(table.get("preset")), {}), table), Path.cwd())
    try:
        return Config.model_validate(_rewritten(Config, table, _as_typed))
    except ValidationError as error:
        raise InputError(_explained(error.errors()[0], file)) from None


def config_from(file: str | os.PathLike[str] | None, settings: Mapping[str, Any]) -> Config:
    """The checked settings of a call from Python, whose keywords are the config's keys or a command's flags."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: plain(item) for key, item in value.items()}
        if hasattr(value, "columns"):
            raise InputError("A table cannot be a setting, since a run records its files. Save it, and give its path.")
        return os.fspath(value) if isinstance(value, os.PathLike) else getattr(value, "tolist", lambda: value)()

    return load_config(None if file is None else Path(file), flag_keys(plain(settings)))


def fill_in(config: Config, **values: object) -> Config:
    """Replace {season}, {county} and the like in the paths and the title. None means that there is no such value."""

    def filled(text: str) -> str:
        for name, value in values.items():
            if value is None and f"{{{name}}}" in text:
                flag = "--counties" if name == "county" else "--season"
                raise InputError(f"{text} holds {{{name}}}, but no {name} is set. Write it there, or give {flag}.")
            text = text.replace(f"{{{name}}}", str(value))
        return text

    def rewrite(field: FieldInfo, value: Any) -> Any:
        return filled(str(value)) if value is not None and (_is_path(field) or field is _TITLE) else value

    return Config.model_validate(_rewritten(Config, config.model_dump(), rewrite))


def in_season(config: Config, today: date | None = None) -> tuple[Config, Timetable]:
    """The config with the season's year in its paths, and the periods that it asks for."""
    timetable = make_timetable(config.dates, config.season, config.calendar, today or date.today())
    return fill_in(config, season=timetable.season, year=timetable.season, county=None), timetable


def by_county(config: Config) -> dict[str, Config]:
    """A config for each of `counties`, with its name in the paths and the title."""
    titled = config.model_copy(update={"counties": (), "title": config.title or "{county}"})
    return {name: fill_in(titled, county=name) for name in config.counties}


def refuse_shared_folders(configs: Iterable[Config]) -> None:
    """Raise if two of a batch's runs have one `out`."""
    folders = [config.out.resolve() for config in configs if config.out]
    if len(set(folders)) < len(folders):
        raise InputError("out: two of the runs would share a folder. Put {county} in it, or give each config its own.")


def flag_keys(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Flags under their settings' dotted keys, for `load_config`."""
    dotted = {name: f"{table}.{name}" for table, names in FLAGS_IN_TABLES.items() for name in names}
    keys = {dotted.get(name, name): value for name, value in flags.items() if name != "detach"}
    return keys | ({"earthengine.wait": False} if flags.get("detach") else {})


def input_paths(config: Config) -> list[Path]:
    """Every path in the settings, besides the imagery and the output folder."""
    paths = []

    def collect(field: FieldInfo, value: Any) -> None:
        if value is not None and _is_path(field):
            paths.append(Path(value))

    _rewritten(Config, config.model_dump(exclude={"imagery", "out"}), collect)
    return paths


def _read_file(file: Path) -> Table:
    if not file.is_file():
        raise InputError(f"The config file {file} does not exist. `cropmap init` writes one.")
    try:
        text = read_text(file, None)
    except InputError:
        raise InputError(f"The config file {file} is not text in a usual encoding. Save it as UTF-8.") from None
    try:
        table = tomllib.loads(re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " "))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{file} is not valid TOML: {error}. Text goes in straight quotes, and Windows paths in single ones."
        ) from None
    check_version(table.get("version", CONFIG_VERSION), CONFIG_VERSION, file)

    return _anchored(table, file.absolute().parent)


def _anchored(table: Table, folder: Path) -> Table:
    """The table with relative paths taken from `folder`, so that it means the same wherever it is read later."""

    def anchor(field: FieldInfo, value: Any) -> Any:
        if not (isinstance(value, str | Path) and _is_path(field)) or is_address(str(value)):
            return value
        if re.search(r"[\b\t\n\f\r]", str(value)):
            raise InputError(
                f"The path {str(value)!r} has a backslash that was taken for a tab, a line break or the like. "
                "Write a Windows path in single quotes, or with / between its folders."
            )
        if PLACE in field.metadata and is_asset_id(re.sub(r"[{}]", "", str(value)), folder):
            return value
        return os.path.normpath(folder / Path(value).expanduser())

    return _rewritten(Config, table, anchor)


def _is_path(field: FieldInfo) -> bool:
    return PLACE in field.metadata or Path in (field.annotation, *get_args(field.annotation))


def section_of(field: FieldInfo) -> type[Settings] | None:
    kind = field.annotation
    return kind if isinstance(kind, type) and issubclass(kind, Settings) else None


def _rewritten(model: type[Settings], table: Table, rewrite: Callable[[FieldInfo, Any], Any]) -> Table:
    result = dict(table)
    for key in table.keys() & model.model_fields.keys():
        field, value = model.model_fields[key], table[key]
        section = section_of(field)
        result[key] = (
            _rewritten(section, value, rewrite) if section and isinstance(value, dict) else rewrite(field, value)
        )
    return result


def _as_typed(field: FieldInfo, value: Any) -> Any:
    """Take a list as "a,b", and a bare date or number where text is wanted."""
    kinds = (field.annotation, *get_args(field.annotation))
    if any(get_origin(kind) in (tuple, list) for kind in kinds) and not isinstance(value, dict) and value is not None:
        if isinstance(value, list | tuple):
            return [str(item).strip() for item in value]
        return [item.strip() for item in re.split("[,，]", str(value)) if item.strip()]
    if (str in kinds or Path in kinds) and int not in kinds and type(value) in (int, date):
        return str(value)
    return value


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {text}: write it as key=value, such as --set assessment.scheme=folds.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value.strip()


def _merged(lower: Table, upper: Table) -> Table:
    nested = {
        key: _merged(lower[key], value)
        for key, value in upper.items()
        if isinstance(value, dict) and isinstance(lower.get(key), dict)
    }
    return lower | upper | nested


def _all_keys(model: type[Settings], prefix: str = "") -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        section = section_of(field)
        keys += _all_keys(section, f"{name}.") if section else [prefix + name]
    return keys


def _explained(error: Any, file: Path | None) -> str:
    keys = _all_keys(Config)
    path = [str(part) for part in error["loc"]]
    key = next((key for key in keys if key.split(".") == path[: key.count(".") + 1]), ".".join(path))
    where = f"The setting {key}" + (f" ({file})" if file else "")
    if error["type"] == "extra_forbidden":
        # A key typed below the wrong table heading is the commonest slip in TOML.
        close = [k for k in keys if k.split(".")[-1] == path[-1]] or difflib.get_close_matches(key, keys, 1)
        hint = f"Did you mean {close[0]}?" if close else "`cropmap init` writes a config that lists them all."
        return f"{where} does not exist. {hint}"
    if error["type"] == "value_error":
        return f"{where} is wrong: {error['ctx']['error']}"
    return f"{where} cannot be {error['input']!r}. {error['msg']}."
