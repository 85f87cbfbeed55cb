"""The one reader for users' tables: CSV, TSV, space-separated text, workbooks and Parquet."""

import re
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from features.errors import InputError
from features.limits import MAX_FEATURES, refuse_past
from pipeline.csvfile import FORMULA_STARTS
from pipeline.inputs.columns import distinct_names
from pipeline.inputs.delimited import ROWS_EXAMINED, find_delimiter, split_rows
from pipeline.inputs.encodings import read_text
from pipeline.inputs.files import SMALLER, check_file, check_row_count, first_bytes
from pipeline.inputs.header import find_header
from pipeline.inputs.labels import clean_text
from pipeline.inputs.numbers import LIKELY_MARK, STATED_MARK, evident_mark
from pipeline.inputs.settings import SampleFileSettings
from pipeline.inputs.workbooks import XLS_START, ZIP_START, workbook_rows

PARQUET_START = b"PAR1"
GUARDED = f"^'([{re.escape(''.join(FORMULA_STARTS))}])"
EMPTY = pa.scalar("", pa.large_string())
# The key of DataFrame.attrs for the text above the header.
TITLE = "title"
CELLS_PER_BATCH = 500_000
# Room for ids, coordinates and the like beside the features.
MAX_COLUMNS = MAX_FEATURES + 100


def read_table(path: Path | str, settings: SampleFileSettings | None = None) -> pd.DataFrame:
    """Read a table whose index, `row`, is the row number that a spreadsheet shows (from 1 in Parquet).

    Titles and empty rows are left out, and empty cells are missing values. Cells stay as they are written, and
    `to_numbers` reads a column of numbers.
    """
    path, settings = Path(path), settings or SampleFileSettings()
    check_file(path)
    start = first_bytes(path)
    if start.startswith(PARQUET_START):
        return with_stated_mark(_read_parquet(path), settings)
    if start.startswith((ZIP_START, XLS_START)):
        table = _tabulate(workbook_rows(path, settings.sheet), path.name)
    else:
        text = read_text(path, settings.encoding)
        delimiter = find_delimiter(text)
        table = _tabulate(split_rows(text, delimiter, path.name), path.name)
        cells = table.head(ROWS_EXAMINED).iloc[:, :100].fillna("").to_numpy().ravel()
        semicolons_and_commas = delimiter == ";" and any(re.fullmatch(r"-?\d+,\d+", cell) for cell in cells)
        table.attrs[LIKELY_MARK] = "," if semicolons_and_commas else evident_mark(set(cells))
    return with_stated_mark(table, settings)


def with_stated_mark(table: pd.DataFrame, settings: SampleFileSettings) -> pd.DataFrame:
    """`table`, which now tells `to_numbers` the decimal mark that the user set, if any."""
    if settings.decimal:
        table.attrs |= {STATED_MARK: settings.decimal, LIKELY_MARK: settings.decimal}
    return table


def numbered(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with its rows numbered from 1 and its headers tidied, for formats that have no row numbers."""
    names = distinct_names(map(clean_text, table.columns))
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row")).set_axis(names, axis="columns")


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        with pq.ParquetFile(path) as file:
            check_row_count(file.metadata.num_rows, path.name)
            refuse_past(MAX_COLUMNS, file.metadata.num_columns, f"columns in {path.name}", SMALLER)
            return numbered(file.read().to_pandas(ignore_metadata=True))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path.name} is a damaged Parquet file ({error}). Save or copy it again.") from None


def _tabulate(rows: Iterable[list[str]], source: str) -> pd.DataFrame:
    filled = ((number, row) for number, row in enumerate(rows, 1) if _is_filled(row))
    top = list(islice(filled, ROWS_EXAMINED))
    if not top:
        raise InputError(f"{source} has no rows. Check that it is the right file.")
    refuse_past(MAX_COLUMNS, max(len(row) for _, row in top), f"columns in {source}", SMALLER)
    header_at, first = find_header([[cell.strip() for cell in row] for _, row in top])
    header = [""] * len(top[first][1]) if header_at is None else top[header_at][1]
    # Exports that were pasted together repeat their header.
    body = ((number, row) for number, row in chain(top[first:], filled) if row != header)
    numbers: list[int] = []
    batches = []
    while batch := list(islice(body, CELLS_PER_BATCH // len(header))):
        numbers += [number for number, _ in batch]
        check_row_count(len(numbers), source)
        even = [row if len(row) == len(header) else _fit(row, len(header), number, source) for number, row in batch]
        batches.append([pa.array(cells, pa.large_string()) for cells in zip(*even, strict=True)])
    if not numbers:
        raise InputError(f"{source} has a header and no rows below it. Check that it is the right file.")
    names = distinct_names(re.sub(GUARDED, r"\1", clean_text(cell)) for cell in header)
    columns = {name: _tidy(pa.chunked_array(parts)) for name, *parts in zip(names, *batches, strict=True)}
    named = {name for name, cell in zip(names, header, strict=True) if cell.strip()}
    kept = {name: cells for name, cells in columns.items() if name in named or cells.null_count < len(cells)}
    arrays = {name: pd.arrays.ArrowStringArray(cells) for name, cells in kept.items()}
    table = pd.DataFrame(arrays, index=pd.Index(numbers, name="row"))
    table.attrs[TITLE] = " ".join(cell for _, row in top[: first if header_at is None else header_at] for cell in row)
    return table


def _is_filled(row: list[str]) -> bool:
    """Whether a row holds more than dashes, as stand for missing units, or the fence around a pasted table."""
    return any(cell.strip().strip("-–—`") for cell in row)


def _fit(row: list[str], width: int, number: int, source: str) -> list[str]:
    if any(map(str.strip, row[width:])):
        raise InputError(
            f"Row {number} of {source} has {len(row)} cells, and the table has {width} columns. Put quotation marks "
            "around any cell that holds the delimiter, such as a decimal comma, or give every column a header."
        )
    return row[:width] + [""] * (width - len(row))


def _tidy(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.starts_with(text, "'")).as_py():
        text = pc.replace_substring_regex(text, GUARDED, r"\1")
    return pc.if_else(pc.equal(text, EMPTY), None, text)
