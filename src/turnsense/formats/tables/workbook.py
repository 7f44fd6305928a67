"""Excel workbooks. Every visible sheet with a text column is read."""

import datetime
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.formats.archives import read_archive, translate_archive_errors
from turnsense.formats.source import Source, SourceLocation
from turnsense.formats.tables.columns import DETAILS_COLUMN
from turnsense.formats.tables.export import Cell, generate_rows
from turnsense.formats.tables.header import NoHeaderError, read_records
from turnsense.formats.tables.table_reader import read_table
from turnsense.formats.target import Target

_FILE_TYPE = ".xlsx workbook"
_MAX_ROW_COUNT, _MAX_CELL_LENGTH = 1_048_576, 32_767  # Excel's limits
_COLUMN_WIDTHS = {"text": 80, "slots": 36, "state": 36, "findings": 36, "intent": 24, "turn": 6}
_DEFAULT_COLUMN_WIDTH = 16
# A workbook escapes a character that is invalid in XML as _x000D_.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_ESCAPE = re.compile(r"_x((?![dD][89a-fA-F])[0-9A-Fa-f]{4})_")


def read(source: Source) -> Iterator[Dialogue]:
    with open_workbook(source) as workbook:
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        header_errors = []
        for sheet in sheets:
            id = "/".join(filter(None, [source.id, sheet.title])) if len(sheets) > 1 else source.id
            try:
                yield from read_table(read_records(read_sheet_rows(sheet), source), source, id)
            except NoHeaderError as error:
                header_errors.append(error)
        if header_errors and len(header_errors) == len(sheets):
            raise header_errors[0]
        if omitted_count := len(workbook.worksheets) - len(sheets) + len(header_errors):
            source.notes["Sheets that are hidden or have no text column were omitted: {count}."] = (
                omitted_count
            )


@contextmanager
def open_workbook(source: Source) -> Iterator[Any]:
    # openpyxl warns about styles, which are not used.
    with translate_archive_errors(_FILE_TYPE), warnings.catch_warnings(action="ignore"):
        workbook = openpyxl.load_workbook(
            read_archive(source), read_only=True, data_only=True, keep_links=False
        )
    with closing(workbook):
        yield workbook


def read_sheet_rows(sheet: Any) -> Iterator[tuple[SourceLocation, list[str]]]:
    sheet.reset_dimensions()  # many tools declare wrong dimensions
    with translate_archive_errors(_FILE_TYPE):
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > _MAX_ROW_COUNT:
                raise InputError(
                    f"Sheet {sheet.title!r} has more than {_MAX_ROW_COUNT:,} rows. Save it as CSV."
                )
            if values:
                yield f"sheet {sheet.title!r}, row {number}", list(map(_format_value, values))


def _format_value(value: Any) -> str:
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def write(dialogues: Iterable[Dialogue], target: Target) -> None:
    write_rows(generate_rows(dialogues, target), target, "Turns")


def write_rows(rows: Iterator[list[Cell]], target: Target, sheet_name: str = "Rows") -> None:
    """Write `rows`, of which the first is the header, as a workbook with one sheet."""
    header = next(rows)
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet(sheet_name)
    sheet.freeze_panes = "A2"
    for number, name in enumerate(header, 1):
        width = _COLUMN_WIDTHS.get(str(name), _DEFAULT_COLUMN_WIDTH)
        sheet.column_dimensions[get_column_letter(number)].width = width
    sheet.append([_create_cell(sheet, name, Font(bold=True)) for name in header])
    try:
        row_count = 1
        for row_count, row in enumerate(rows, 2):
            if row_count > _MAX_ROW_COUNT:
                raise InputError(f"A sheet has at most {_MAX_ROW_COUNT:,} rows. Write CSV instead.")
            if header[-1] == DETAILS_COLUMN and len(_escape_text(str(row[-1]))) > _MAX_CELL_LENGTH:
                target.lost_counts["details too long for a cell"] += 1
                row[-1] = ""
            sheet.append([_create_cell(sheet, value) for value in row])
        sheet.auto_filter.ref = f"A1:{get_column_letter(max(len(header), 1))}{row_count}"
    except BaseException:
        sheet.close()
        raise
    workbook.save(target.file)


def _escape_text(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _create_cell(sheet: Any, value: Cell, font: Font | None = None) -> Any:
    if not isinstance(value, str) or not value:
        return None if value == "" else value
    text = _escape_text(value)
    if len(text) > _MAX_CELL_LENGTH:
        raise InputError(f"A workbook cell has at most {_MAX_CELL_LENGTH:,} characters. Write CSV instead.")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # never a formula or an error value
    cell.number_format = "@"  # stays text after an edit
    if font:
        cell.font = font
    return cell
