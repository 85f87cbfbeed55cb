"""Read the cells of an xlsx, xls or ods workbook."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from features.errors import InputError
from features.limits import refuse_past
from pipeline.inputs.columns import listed
from pipeline.inputs.delimited import ROWS_EXAMINED
from pipeline.inputs.files import first_bytes, open_archive
from pipeline.inputs.labels import label_key

ZIP_START, XLS_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
MAX_SHEET_CELLS = 100_000_000


def workbook_rows(path: Path, sheet: str | None) -> Iterable[list[str]]:
    """Every row of `sheet` from the first, or of the only sheet that holds a table, with its cells as text."""
    is_ods = first_bytes(path).startswith(ZIP_START) and _inspect_archive(path)
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        name = _sheet_name(book, sheet, path.name)
        cells = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
        merged = None if is_ods else cells.merged_cell_ranges
        rows = cells.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{path.name} is not a readable workbook ({error}). Save it as xlsx or CSV.") from None
    # A cell that is merged downwards, such as one class beside several points, belongs to each of its rows.
    for (top, left), (bottom, _) in merged or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return ([_cell_text(cell) for cell in row] for row in rows)


def _cell_text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _sheet_name(book: CalamineWorkbook, wanted: str | None, source: str) -> str:
    names = book.sheet_names
    if wanted is not None:
        choices = {str(number): name for number, name in enumerate(names, 1)} | {label_key(n): n for n in names}
        if label_key(wanted) not in choices:
            raise InputError(f'{source} has no sheet "{wanted}". Set sample_file.sheet to one of: {listed(names)}.')
        return choices[label_key(wanted)]
    tables = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if len(tables) > 1:
        tables = [name for name in tables if _holds_table(book, name)]
    if len(tables) > 1:
        raise InputError(f"{source} has several sheets with tables. Set sample_file.sheet to one of: {listed(tables)}.")
    return (tables or names)[0]


def _holds_table(book: CalamineWorkbook, name: str) -> bool:
    """Whether a sheet is a table. Notes and legends have one column, or two with no fractions or outlines."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.height < 2 or sheet.width != 2:
        return sheet.height > 1 and sheet.width > 2
    cells = chain.from_iterable(sheet.to_python(nrows=ROWS_EXAMINED))
    return any(re.search(r"\d\.\d{3}", _cell_text(cell)) for cell in cells)


def _inspect_archive(path: Path) -> bool:
    """Whether a zipped workbook is an OpenDocument one. Refuses a sheet whose used range would not fit in memory."""
    with open_archive(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', member.read(4096))
            if extent:
                width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(extent[1])))
                what = f"cells in a sheet of {path.name}, up to {extent[1].decode()}{extent[2].decode()}"
                refuse_past(MAX_SHEET_CELLS, width * int(extent[2]), what, "Copy the table alone to a new workbook.")
        return "content.xml" in archive.namelist()
