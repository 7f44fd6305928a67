"""Decide what a table's columns mean, from their names and their cells."""

import re
from itertools import islice
from typing import NamedTuple

from turnsense.errors import InputError
from turnsense.formats.source import Source
from turnsense.formats.tables.cells import matches_field
from turnsense.formats.tables.columns import NO_COLUMN, map_fields, normalise_column_name
from turnsense.formats.tables.conversation_ids import (
    IdColumns,
    find_id_columns,
    has_cells,
    has_repeats,
    is_row_counter,
)
from turnsense.formats.tables.ordering import parse_turn_number
from turnsense.formats.tables.spool import Spool
from turnsense.formats.tables.time_columns import (
    SAMPLE_CELL_COUNT,
    TimestampColumns,
    find_millisecond_fields,
    find_timestamp_columns,
)

_TURN_NUMBER_NAME = re.compile(
    r"(?:turn|utterance|utt|message|msg|line|segment|sentence|sequence|seq)"
    r"(?:number|no|nr|num|index|idx|order|seq|sequence|position)|turnid|seq|sequence"
)
# The last two are an unnamed first column, such as the index of concatenated data frames.
_COUNTER_NAMES = ("id", "index", "idx", "no", "nr", "number", "line", "column1", "unnamed0")


class TableLayout(NamedTuple):
    """`fields` maps fields to columns. The columns of the other attributes may also pass through."""

    fields: dict[str, str]
    id_columns: IdColumns
    turn_column: str | None
    timestamps: list[TimestampColumns]
    millisecond_fields: list[str]


def detect_layout(table: Spool, source: Source) -> TableLayout:
    user_columns = source.options.columns
    fields = map_fields(table.names, user_columns)
    for field, column in {"text": "text", **user_columns}.items():
        if field not in fields and (field == "text" or column.lower() != NO_COLUMN):
            raise InputError(f"No column is called {column!r}. The columns are {table.names[:30]}.")
    if "details" in fields:  # turnsense wrote the table
        id_columns = IdColumns(fields.get("conversation"))
        return TableLayout(fields, id_columns, fields.get("turn"), [], find_millisecond_fields(table, fields))

    timestamps = find_timestamp_columns(table, fields)
    if "start" in user_columns:
        timestamps = [columns for columns in timestamps if fields.get("start", "") in columns]
    if any(fields.get("start") == columns.time for columns in timestamps):
        fields.pop("start", None)
    for field, column in list(fields.items()):
        if field not in user_columns and not _matches_cells(table, field, fields):
            del fields[field]
            if field not in ("turn", "confidence"):
                source.notes[
                    f"Column {column!r} is kept as it is: its cells do not look like a turn's {field}."
                ] = 1

    timestamp_columns = {column for columns in timestamps if columns.time for column in columns if column}
    named_id_column = fields.get("conversation")
    if "conversation" in user_columns:
        id_columns = IdColumns(named_id_column)
    else:
        id_columns = find_id_columns(table, fields, timestamp_columns)
    if id_columns.primary != named_id_column:
        fields.pop("conversation", None)

    turn_column = fields.get("turn")
    if turn_column is None and "turn" not in user_columns:
        turn_column = _find_turn_column(table, fields, id_columns)
    return TableLayout(fields, id_columns, turn_column, timestamps, find_millisecond_fields(table, fields))


def _sample_cells(table: Spool, column: str) -> list[str]:
    return list(islice(filter(None, table.read_cells(column)), SAMPLE_CELL_COUNT))


def _matches_cells(table: Spool, field: str, fields: dict[str, str]) -> bool:
    if field == "turn":
        return _has_turn_numbers(table, fields[field])
    cells = _sample_cells(table, fields[field])
    if field == "confidence" and cells and "intent" not in fields:  # a recogniser's confidence
        return False
    return not cells or any(matches_field(field, cell) for cell in cells)


def _has_turn_numbers(table: Spool, column: str) -> bool:
    cells = _sample_cells(table, column)
    return sum(parse_turn_number(cell) is not None for cell in cells) * 2 >= len(cells)


def _find_turn_column(table: Spool, fields: dict[str, str], id_columns: IdColumns) -> str | None:
    counter_names = _COUNTER_NAMES if id_columns.is_person or not id_columns.primary else ()
    for column in table.names:
        name = normalise_column_name(column)
        if column in fields.values() or column == id_columns.primary:
            continue
        if (
            _TURN_NUMBER_NAME.fullmatch(name)
            and has_cells(table, column)
            and _has_turn_numbers(table, column)
        ):
            return column
        if name in counter_names and is_row_counter(table, column) and has_repeats(table, column):
            return column
    return None
