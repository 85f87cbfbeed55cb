"""Tables on their way out: CSV files that are safe to open in a spreadsheet, and rows for a summary."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table` without its index. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.rename(columns=_as_text)
    text_columns = safe.select_dtypes(exclude=["number", "bool"]).columns
    safe[text_columns] = safe[text_columns].astype(object).map(_as_text)
    text = safe.to_csv(index=False, lineterminator="\n")
    # Excel needs the byte-order mark to read Chinese, while plain files are kinder to scripts without one.
    path.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows as plain data, with None for a gap."""
    return json.loads(table.to_json(orient="records", double_precision=8))
