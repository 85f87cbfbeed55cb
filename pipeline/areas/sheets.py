"""The look of a table in the workbook: ruled, with a title, and set up to print."""

import io
import math
import zipfile
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import pandas as pd
from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.worksheet import Worksheet
from openpyxl.writer.excel import ExcelWriter

from pipeline.maps.text import display_width, printable

FORMATS = {
    "text": "@",
    "count": "#,##0",
    "tenths": "#,##0.0",
    "hundredths": "#,##0.00",
    "percent": "0.0%",
    "rounded": "General",
}
HEADER_ROW = 3
NARROWEST, WIDEST, LINE_POINTS = 15, 40, 15
# Any fixed date will do. It makes the same figures give the same file.
STAMP = datetime(2000, 1, 1)


def new_workbook() -> Workbook:
    """An empty workbook with the styles that `add_table` uses."""
    book = Workbook()
    book.remove(book.active)
    plain, bold = Font(name="Calibri", size=11), Font(name="Calibri", size=11, bold=True)
    rule, hair = Side("thin", color="000000"), Side("hair", color="999999")
    book.add_named_style(NamedStyle("heading", Font(name="Calibri", size=14, bold=True)))
    book.add_named_style(
        NamedStyle("remark", Font(name="Calibri", size=10), alignment=Alignment(wrap_text=True, vertical="top"))
    )
    for name, side in (("left header", "left"), ("header", "right")):
        alignment = Alignment(side, "center", wrap_text=True)
        book.add_named_style(
            NamedStyle(name, bold, PatternFill("solid", "E8EFE3"), Border(top=rule, bottom=rule), alignment)
        )
    for name, pattern in FORMATS.items():
        book.add_named_style(NamedStyle(name, plain, border=Border(bottom=hair), number_format=pattern))
        book.add_named_style(
            NamedStyle(f"total {name}", bold, border=Border(top=rule, bottom=rule), number_format=pattern)
        )
    return book


def add_table(
    book: Workbook,
    name: str,
    title: str,
    header: Sequence[str],
    rows: Sequence[Sequence[object]],
    formats: Sequence[str],
    has_total: bool = False,
    remarks: Sequence[str] = (),
) -> None:
    """Add a sheet. The first column is text, and `formats` has a key of `FORMATS` for each of the others."""
    sheet = book.create_sheet(name)
    first = max(display_width(str(row[0])) for row in [header, *rows]) + 2
    widths = [min(max(first, NARROWEST), WIDEST), *(WIDEST if style == "text" else NARROWEST + 1 for style in formats)]
    _put(sheet, 1, 1, title, "heading")
    for column, (text, width, style) in enumerate(zip(header, widths, ["text", *formats], strict=True), 1):
        _put(sheet, HEADER_ROW, column, text, "left header" if style == "text" else "header")
        sheet.column_dimensions[get_column_letter(column)].width = width
    lines = max(
        sum(math.ceil(display_width(line) / (width - 2)) for line in text.split("\n"))
        for text, width in zip(header, widths, strict=True)
    )
    sheet.row_dimensions[HEADER_ROW].height = LINE_POINTS * lines + 6
    last = HEADER_ROW + len(rows)
    for number, row in enumerate(rows, HEADER_ROW + 1):
        for column, (value, style) in enumerate(zip(row, ["text", *formats], strict=True), 1):
            _put(sheet, number, column, value, f"total {style}" if has_total and number == last else style)
    for number, remark in enumerate(remarks, last + 2):
        _put(sheet, number, 1, remark, "remark")
        sheet.merge_cells(start_row=number, end_row=number, start_column=1, end_column=len(widths))
        # Spreadsheets do not fit a merged row to its text.
        sheet.row_dimensions[number].height = LINE_POINTS * math.ceil(display_width(remark) / sum(widths))
    sheet.freeze_panes = f"B{HEADER_ROW + 1}"
    sheet.sheet_view.showGridLines = False
    sheet.print_title_rows = f"{HEADER_ROW}:{HEADER_ROW}"
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    sheet.page_setup.paperSize, sheet.page_setup.fitToHeight = sheet.PAPERSIZE_A4, 0
    sheet.page_setup.fitToWidth = math.ceil(sum(widths) / 220)
    sheet.page_setup.orientation = "landscape" if sum(widths) > 90 else "portrait"
    sheet.oddFooter.center.text = "&P / &N"


def save(book: Workbook, path: Path) -> None:
    """Write the workbook with no trace of the time."""
    book.properties.creator, book.properties.created, book.properties.modified = "cropmap", STAMP, STAMP
    buffer = io.BytesIO()
    ExcelWriter(book, zipfile.ZipFile(buffer, "w")).save()
    with zipfile.ZipFile(buffer) as stamped, zipfile.ZipFile(path, "w") as archive:
        for name in stamped.namelist():
            archive.writestr(zipfile.ZipInfo(name), stamped.read(name), zipfile.ZIP_DEFLATED)


def _put(sheet: Worksheet, row: int, column: int, value: object, style: str) -> None:
    cell = sheet.cell(row, column)
    cell.style = style
    if isinstance(value, str):
        cell.value = printable(value)
        # openpyxl takes "=1+1" for a formula and "#N/A" for an error. The prefix keeps it text when it is edited, too.
        if cell.data_type != "s":
            cell.data_type, cell.quotePrefix = "s", True
    elif not pd.isna(value):
        cell.value = value
