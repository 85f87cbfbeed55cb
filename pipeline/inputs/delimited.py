"""Split the text of a CSV, TSV or space-separated file into rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from features.errors import InputError

# In order of preference, since decimal commas split a semicolon file's rows just as evenly.
DELIMITERS = "\t;|,，"
SPACES = " "
ROWS_EXAMINED = 200

# One cell can hold a whole outline as WKT.
csv.field_size_limit(2**31 - 1)


def find_delimiter(text: str) -> str:
    """The delimiter that Excel's `sep=` line states, else the one that gives most rows the same width."""
    if stated := re.match(r'"?sep=([^\r\n"])', text):
        return stated[1]
    lines = [line for line in islice(io.StringIO(text[:2_000_000], newline=None), ROWS_EXAMINED) if line.strip()]

    def even_rows(delimiter: str) -> int:
        widths = Counter(len(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))) for line in lines)
        return max((count for width, count in widths.items() if width > 1), default=0)

    if (
        lines
        and all(re.fullmatch(r"[-+\d.eE\s]+", line) and "\t\t" not in line for line in lines)
        and " " in lines[0].strip()
    ):
        return SPACES
    best = max(DELIMITERS, key=even_rows)
    return best if 4 * even_rows(best) >= len(lines) else SPACES


def split_rows(text: str, delimiter: str, source: str) -> Iterator[list[str]]:
    """Yield every row as a spreadsheet would number it, the empty ones too."""
    if (zero := text.rstrip("\0").find("\0")) >= 0:
        line = text.count("\n", 0, zero) + 1
        raise InputError(
            f"Line {line} of {source} has a zero byte, which no text table has. Remove it, save the file as CSV or "
            "xlsx, or set sample_file.encoding."
        )
    lines: Iterator[str] = io.StringIO(text.rstrip("\x1a\0"), newline=None)
    if delimiter == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    else:
        lines = (line.rstrip(" \n") + "\n" for line in lines)
    done = 0
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            done += 1
            yield row
    except csv.Error:
        raise InputError(
            f'Row {done + 1} of {source} has a quotation mark (") that is not closed at the end of its cell. '
            "Close it or remove it."
        ) from None
