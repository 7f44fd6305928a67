"""CSV and TSV, with a comma, a tab, a semicolon or a bar as the delimiter."""

import codecs
import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.formats.limits import MAX_CELL_CHARACTERS
from turnsense.formats.source import Source, SourceLocation, check_encoding
from turnsense.formats.tables.columns import count_fields
from turnsense.formats.tables.export import Cell, generate_rows
from turnsense.formats.tables.header import MAX_HEADER_ROW_COUNT, CountFields, find_delimiter, read_records
from turnsense.formats.tables.table_reader import read_table
from turnsense.formats.target import Target

# A spreadsheet evaluates such a cell as a formula, unless it starts with an apostrophe.
_FORMULA = re.compile(r"['\s]*[=+\-@＝＋－＠]")
_WHISPER_TSV_HEADER = ["start\tend\ttext"]  # Whisper never quotes, so a quote is part of the text
_UNCLOSED_QUOTE = 'A quote is not closed where its cell ends. Inside a quoted cell, write a quote twice: "".'


def read(source: Source) -> Iterator[Dialogue]:
    delimiter = detect_delimiter(source, partial(count_fields, user_columns=source.options.columns))
    # Spreadsheets use semicolons in exactly the locales that have a decimal comma.
    records = read_records(read_rows(source, delimiter), source)
    return read_table(records, source, source.id, decimal_comma=delimiter == ";")


def detect_delimiter(source: Source, count: CountFields) -> str:
    """Return the delimiter that gives a header, or else the most frequent one in the first line."""
    return find_delimiter(source.peek_lines(MAX_HEADER_ROW_COUNT), count) or max(
        ",\t;", key="".join(source.peek_lines(1)).count
    )


def read_rows(source: Source, delimiter: str) -> Iterator[tuple[SourceLocation, list[str]]]:
    """Yield each row's first line number and its cells, without the apostrophes of `format_csv_line`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    first_line = source.peek_lines(1)
    is_all_quoted = "".join(first_line).startswith('"')
    quoting: Any = csv.QUOTE_NONE if first_line == _WHISPER_TSV_HEADER else csv.QUOTE_MINIMAL
    unread_lines = source.read_lines()
    retry_lines: deque[tuple[int, str]] = deque()
    row_lines: list[tuple[int, str]] = []

    def generate_lines() -> Iterator[str]:
        while numbered_line := retry_lines.popleft() if retry_lines else next(unread_lines, None):
            row_lines.append(numbered_line)
            yield numbered_line[1]

    reader = None
    previous_cells: list[str] = []
    while True:
        reader = reader or csv.reader(
            generate_lines(), delimiter=delimiter, skipinitialspace=True, strict=True, quoting=quoting
        )
        row_lines.clear()
        try:
            cells = next(reader)
            if len(row_lines) > 1 and not is_all_quoted:
                _check_stray_quotes([line for _, line in row_lines], delimiter, previous_cells)
        except StopIteration:
            return
        except csv.Error as error:
            # An unclosed quote consumes the lines after it, which may be valid rows.
            reader = None
            retry_lines.extendleft(reversed(row_lines[1:]))
            del row_lines[1:]
            if (recovered_cells := _recover_cells(row_lines[0][1], delimiter)) is None:
                source.report_bad_record(row_lines[0][0], _describe_csv_error(error))
                continue
            cells = recovered_cells
        try:
            for _, line in row_lines:
                check_encoding(line)
        except InputError as error:
            source.report_bad_record(row_lines[0][0], str(error))
        else:
            previous_cells = cells or previous_cells
            yield (
                row_lines[0][0],
                [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells],
            )


def _check_stray_quotes(lines: Sequence[str], delimiter: str, previous_cells: Sequence[str]) -> None:
    """Raise `csv.Error` if the `lines` of one quoted cell are each a row, joined by two stray quotes."""
    rows = [line.split(delimiter) for line in lines if line.strip()]
    has_row_shape = len(previous_cells) > 1 and all(len(row) == len(previous_cells) for row in rows)
    # Prose has commas too, so for those a line must also start like a row above it.
    if has_row_shape and (
        delimiter == "\t" or any(row[0] in (rows[0][0], previous_cells[0]) for row in rows[1:])
    ):
        raise csv.Error


def _recover_cells(line: str, delimiter: str) -> list[str] | None:
    """Parse a line that is not valid CSV, if it is TSV without quoting or has backslash escapes."""
    if len(line) > MAX_CELL_CHARACTERS:
        return None
    if delimiter == "\t":
        return line.rstrip("\r\n").split("\t")
    with suppress(csv.Error):
        if '\\"' in line:
            return next(csv.reader([line], delimiter=delimiter, escapechar="\\", strict=True))
    return None


def _describe_csv_error(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"A cell has more than {MAX_CELL_CHARACTERS:,} characters, the limit. Is a quote left open?"
    return _UNCLOSED_QUOTE


def format_csv_line(cells: Iterable[str | float | None], delimiter: str = ",") -> str:
    """Return one row with its line terminator, escaped so that a spreadsheet evaluates no formula."""
    line = io.StringIO()
    # Quoting every text keeps it in one cell whichever delimiter a spreadsheet assumes.
    csv.writer(line, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC).writerow(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells]
    )
    return line.getvalue()


def write_rows(rows: Iterable[list[Cell]], target: Target, delimiter: str = ",") -> None:
    # Excel reads UTF-8 only after a byte order mark. Tools in a pipe do not expect one.
    stream = codecs.getwriter("utf-8" if target.is_stdout else "utf-8-sig")(target.file)
    for row in rows:
        stream.write(format_csv_line(row, delimiter))


def write_csv(dialogues: Iterable[Dialogue], target: Target) -> None:
    write_rows(generate_rows(dialogues, target), target)


def write_tsv(dialogues: Iterable[Dialogue], target: Target) -> None:
    write_rows(generate_rows(dialogues, target), target, "\t")
