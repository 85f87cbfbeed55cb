"""The table of rows that cannot be used: `row`, `sample_id`, `class`, and a `reason` that is a `Note`."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from features.errors import InputError
from features.notes import Note
from pipeline.inputs.labels import label_key

TOTAL_WORDS = {"total", "totals", "grand total", "sum", "mean", "average", "合计", "总计", "平均", "平均值"}
TOTALS = Note("it is a row of totals", "是合计行")


@dataclass(frozen=True)
class Clash(Note):
    """A reason that lies in another row. The wording has "…" where `str` puts that row's number."""

    row: int

    def __str__(self) -> str:
        return self.en.replace("…", str(self.row), 1)


def ends_with_totals(table: pd.DataFrame) -> bool:
    """Whether a table's last row adds up the others, by its first word."""
    return label_key(next(iter(table.iloc[-1].dropna()), "")) in TOTAL_WORDS


def rejections(rows: pd.DataFrame, reasons: np.ndarray | Note) -> pd.DataFrame:
    """The table for rows with `row`, `sample_id` and `label`, given one reason for all or one each ("" for none)."""
    table = pd.DataFrame(rows[["row", "sample_id", "label"]]).rename(columns={"label": "class"}).assign(reason=reasons)
    return table[table["reason"] != ""].reset_index(drop=True)


def count_reasons(rejected: pd.DataFrame) -> dict[Note, int]:
    """The number of rows with each reason, the commonest first. Reasons that differ only in a row number are one."""
    return dict(Counter(Note(reason.en, reason.zh) for reason in rejected["reason"]).most_common())


def refuse_if_all_rejected(rejected: pd.DataFrame, read: int, source: str) -> None:
    """Raise when no row is left, with the first one's reason."""
    if len(rejected) == read:
        first = rejected.iloc[0]
        raise InputError(f"No row of {source} can be used. Row {first['row']}, for one: {first['reason']}.")
