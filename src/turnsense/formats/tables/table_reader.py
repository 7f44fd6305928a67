"""Read dialogues from a table's records."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TypeAlias

from turnsense.dialogue import Dialogue, from_dict, turn_from_dict
from turnsense.formats.json_records import Json, Records
from turnsense.formats.row_groups import group_rows_by_dialogue
from turnsense.formats.source import Source, SourceLocation
from turnsense.formats.tables.cells import format_cell, strip_cell
from turnsense.formats.tables.columns import DIALOGUE_LABELS_PREFIX, META_PREFIX, normalise_column_name
from turnsense.formats.tables.edits import merge_mapping
from turnsense.formats.tables.row_ids import assign_ids
from turnsense.formats.tables.row_order import RowOrder
from turnsense.formats.tables.spool import Spool, estimate_size, spool_records
from turnsense.formats.tables.table_layout import detect_layout
from turnsense.formats.tables.task_cells import decode_task_cells
from turnsense.formats.tables.transcript_cells import has_transcript_cells, read_transcript_cells
from turnsense.formats.tables.turn_parser import TurnParser, select_text_cells
from turnsense.formats.tables.written_rows import WrittenRow, restore_dialogue

_Row: TypeAlias = tuple[SourceLocation, Json]
# A group's key is the first prefix and an id, or the second and the number of an example without an id.
_ID_PREFIX, _EXAMPLE_PREFIX = "=", "#"
_ROUNDED_ID = re.compile(r"\d(?:[.,]\d{1,5})?E\+\d\d")  # how Excel saves a number of 12 or more digits as CSV


def read_table(
    records: Records, source: Source, default_id: str | None, *, decimal_comma: bool = False
) -> Iterator[Dialogue]:
    """Yield the dialogues of `records`. `default_id` applies to a table without an id column."""
    with spool_records(records) as table:
        if has_transcript_cells(table, source):
            yield from read_transcript_cells(table, source, default_id)
        elif table.row_count:
            yield from decode_task_cells(
                _TableReader(table, source, default_id, decimal_comma).read_dialogues()
            )


class _TableReader:
    def __init__(self, table: Spool, source: Source, default_id: str | None, decimal_comma: bool) -> None:
        self._table, self._source, self._default_id = table, source, default_id
        self._layout = layout = detect_layout(table, source)
        self._fields = layout.fields
        self._parser = TurnParser(table.names, layout.fields, layout.millisecond_fields, decimal_comma)
        self._row_order = RowOrder(table, layout)
        self._mapping_columns = {
            field: {
                column.removeprefix(prefix): column for column in table.names if column.startswith(prefix)
            }
            for field, prefix in (("meta", META_PREFIX), ("labels", DIALOGUE_LABELS_PREFIX))
        }
        has_clock = any(columns.time not in (None, columns.date) for columns in layout.timestamps)
        self._has_turn_columns = has_clock or bool(layout.fields.keys() & {"speaker", "start"})

    def read_dialogues(self) -> Iterator[Dialogue]:
        build = self._restore_dialogue if "details" in self._fields else self._build_dialogues
        if self._layout.id_columns.primary or self._has_turn_columns:
            for key, rows in group_rows_by_dialogue(self._read_keyed_rows(), self._source):
                id = key.removeprefix(_ID_PREFIX) or self._default_id
                with self._source.locate_errors(f"conversation {id!r}"):
                    yield from build(None if key.startswith(_EXAMPLE_PREFIX) else id, rows)
            return
        for location, record in self._table.read_records():  # independent examples
            if self._has_text(record):
                with self._source.locate_errors(location):
                    yield from build(None, [(location, record)])

    def _read_keyed_rows(self) -> Iterator[tuple[SourceLocation, str, int, _Row]]:
        id_column = self._layout.id_columns.primary or ""
        has_example_ids = normalise_column_name(id_column) == "id" and not self._has_turn_columns
        for number, (location, id, record) in enumerate(assign_ids(self._table, self._layout.id_columns)):
            if not self._has_text(record):
                continue
            if has_example_ids and not format_cell(record.get(id_column)).strip():
                yield location, f"{_EXAMPLE_PREFIX}{number}", estimate_size(record), (location, record)
            elif id is None:
                self._source.report_bad_record(
                    location,
                    f"Column {id_column!r} is empty, and the rows around it do not show which conversation "
                    "this row belongs to. Fill in the id.",
                )
            elif _ROUNDED_ID.fullmatch(id):
                self._source.report_bad_record(
                    location,
                    f"A spreadsheet rounded the id in column {id_column!r} to {id}, so different "
                    "conversations may share it. Use the original export, or import that column as text.",
                )
            else:
                yield location, _ID_PREFIX + id, estimate_size(record), (location, record)

    def _has_text(self, record: Json) -> bool:
        """Return whether `record` is a turn, and count it as omitted if not."""
        if format_cell(record.get(self._fields["text"])).strip() or self._get_details_cell(record):
            return True
        self._source.notes["Rows with no text were omitted: {count}."] += 1
        return False

    def _get_details_cell(self, record: Json) -> str:
        return format_cell(record.get(self._fields["details"])).strip() if "details" in self._fields else ""

    def _build_dialogues(self, id: str | None, rows: list[_Row]) -> Iterator[Dialogue]:
        records, turns = [], []
        for location, record in rows:
            with self._source.locate_errors(location):
                turns.append(
                    self._source.validate_turn(turn_from_dict(self._parser.parse_row(record, {}, {})))
                )
                records.append(record)
        groups = self._row_order.order_rows(records, turns) if turns else []
        for number, indices in enumerate(groups, 1):
            data: Json = {"id": f"{id}-{number}" if id and len(groups) > 1 else id, "turns": []}
            for field in self._mapping_columns:
                cells = self._collect_mapping_cells([records[index] for index in indices], field)
                if mapping := merge_mapping(None, cells, field == "labels"):
                    data[field] = mapping
            dialogue = self._source.validate_dialogue(from_dict(data))
            dialogue.turns = [turns[index] for index in indices]
            yield dialogue

    def _restore_dialogue(self, id: str | None, rows: list[_Row]) -> Iterator[Dialogue]:
        records = [record for _, record in rows]
        written_rows = [
            WrittenRow(
                location,
                number,
                select_text_cells(record, self._fields),
                self._get_details_cell(record),
                partial(self._parser.parse_row, record),
            )
            for (location, record), number in zip(
                rows, self._row_order.parse_turn_numbers(records), strict=True
            )
        ]
        return restore_dialogue(
            id, written_rows, lambda field, _: self._collect_mapping_cells(records, field), self._source
        )

    def _collect_mapping_cells(self, records: Sequence[Json], field: str) -> Json:
        """Return the first non-empty cell of each column of the dialogue's `field`, "meta" or "labels"."""
        cells = {}
        for key, column in self._mapping_columns[field].items():
            values = (strip_cell(record.get(column)) for record in records)
            cells[key] = next((value for value in values if value not in (None, "")), "")
        return cells
