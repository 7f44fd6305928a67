"""Find a table's delimiter and its header row, which may be below a title."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

from turnsense.errors import InputError
from turnsense.formats.json_records import Json
from turnsense.formats.source import Source, SourceLocation
from turnsense.formats.tables.columns import count_fields

MAX_HEADER_ROW_COUNT = 30  # the number of leading rows that are searched for the header
Rows: TypeAlias = Iterable[tuple[SourceLocation, Sequence[str]]]
# Returns how many fields a row's cells name, or 0 if they lack the required field.
CountFields: TypeAlias = Callable[[Sequence[str]], int]

_MAX_HEADER_LINE_LENGTH = 20_000
_MAX_COLUMN_NAME_LENGTH = 200


class NoHeaderError(InputError):
    """A table has no text column."""


class Header(NamedTuple):
    cells: Sequence[str]  # the first row's, if no header was found
    is_found: bool
    title_row_count: int
    data_rows: Iterator[tuple[SourceLocation, Sequence[str]]]


def find_delimiter(lines: Sequence[str], count: CountFields) -> str | None:
    """Return the delimiter that gives the best header among `lines`, or None if none gives one."""

    def score_delimiter(delimiter: str) -> int:
        readers = (
            csv.reader([line[:_MAX_HEADER_LINE_LENGTH]], delimiter=delimiter, skipinitialspace=True)
            for line in lines
        )
        return max((_score_header(cells, count) for cells in chain.from_iterable(readers)), default=0)

    scores = {delimiter: score_delimiter(delimiter) for delimiter in ",\t;|"}
    best_delimiter = max(scores, key=scores.__getitem__)
    return best_delimiter if scores[best_delimiter] else None


def find_header(rows: Rows, count: CountFields) -> Header:
    """Find the header of `rows`. Skips empty rows, and the repeated headers of concatenated exports."""
    filled_rows = (row for row in rows if any(map(str.strip, row[1])))
    leading_rows = list(islice(filled_rows, MAX_HEADER_ROW_COUNT))
    if not leading_rows:
        return Header([], False, 0, filled_rows)
    scores = [_score_header(cells, count) for _, cells in leading_rows]
    index = scores.index(max(scores))
    cells = leading_rows[index][1]
    data_rows = (row for row in chain(leading_rows[index + 1 :], filled_rows) if row[1] != cells)
    return Header(cells, any(scores), index, data_rows)


def read_records(
    rows: Rows, source: Source, count: CountFields | None = None
) -> Iterator[tuple[SourceLocation, Json]]:
    """Yield each row below the header as a mapping from column name to cell.

    Without `count`, the header is the row that names a turn's fields, and a text column is required.
    """
    header = find_header(rows, count or partial(count_fields, user_columns=source.options.columns))
    if header.cells and not header.is_found and count is None:
        expected = source.options.columns.get("text", "text, utterance or message")
        raise NoHeaderError(
            f"No column is called {expected}; the first row is {[cell[:30] for cell in header.cells[:12]]}. "
            "Add a header row, or name the text column with --column text=NAME."
        )
    if header.title_row_count:
        source.notes["Rows above the header were omitted: {count}."] += header.title_row_count
    names: dict[str, None] = {}
    for number, cell in enumerate(header.cells, 1):
        name = cell.strip() or f"column {number}"
        names[f"{name} ({number})" if name in names else name] = None
    for location, cells in header.data_rows:
        if len(cells) > len(names) and any(map(str.strip, cells[len(names) :])):
            source.report_bad_record(
                location,
                f"The row has {len(cells)} cells and the header {len(names)}. "
                "Name every column, and put quotes around a text that contains the delimiter.",
            )
        else:
            yield location, dict(zip(names, cells, strict=False))


def _score_header(cells: Sequence[str], count: CountFields) -> int:
    """A title such as "Transcript" also names a field, so a row with several cells scores one more."""
    field_count = count([cell for cell in cells if len(cell) < _MAX_COLUMN_NAME_LENGTH])
    return field_count and field_count + (sum(map(bool, cells)) > 1)
