"""Parse one row of a table into a turn's JSON form."""

from collections.abc import Mapping, Sequence
from typing import Any

from turnsense.errors import InputError
from turnsense.formats.extra_fields import build_turn_extra
from turnsense.formats.json_records import Json
from turnsense.formats.speakers import SpeakerNormaliser
from turnsense.formats.tables.cells import (
    SPAN_NAME_KEYS,
    format_cell,
    format_field,
    parse_field,
    parse_pairs,
    strip_cell,
)
from turnsense.formats.tables.columns import EXTRA_PREFIX, LABELS_PREFIX, PREFIXES, VALUES_COLUMN
from turnsense.formats.tables.edits import drop_stale_values, matches_text, merge_mapping, relocate_spans
from turnsense.formats.tables.references import Cells

_STRUCTURAL_FIELDS = ("conversation", "turn", "text", "values", "details")
_TEXT_CELL_KEYS = {field: field for field in ("text", "speaker", "state", *SPAN_NAME_KEYS)} | {
    "values": VALUES_COLUMN,
    "conversation": "id",
}


def select_text_cells(record: Json, fields: Mapping[str, str]) -> Cells:
    """Return the cells of `record` that can contain transcript text, keyed by field or else by column."""
    cells = {key: record.get(fields[field]) for field, key in _TEXT_CELL_KEYS.items() if field in fields}
    field_columns = set(fields.values())
    for column, cell in record.items():
        if column not in field_columns:
            cells.setdefault(column, cell)
    return {key: format_cell(cell).strip() for key, cell in cells.items()}


class TurnParser:
    """`fields` maps fields to columns. The other `columns` pass through."""

    def __init__(
        self,
        columns: Sequence[str],
        fields: Mapping[str, str],
        millisecond_fields: Sequence[str],
        decimal_comma: bool,
    ) -> None:
        self._fields = fields
        self._millisecond_fields = millisecond_fields
        self._decimal_comma = decimal_comma
        self._field_columns = {
            field: column for field, column in fields.items() if field not in _STRUCTURAL_FIELDS
        }
        self._extra_keys = {
            column: column.removeprefix(EXTRA_PREFIX)
            for column in columns
            if column not in fields.values()
            and (column.startswith(EXTRA_PREFIX) or not column.startswith(PREFIXES))
        }
        self._labels_columns = {
            column.removeprefix(LABELS_PREFIX): column
            for column in columns
            if column.startswith(LABELS_PREFIX)
        }
        self._normalise_speaker = SpeakerNormaliser()

    def parse_row(self, record: Json, exact: Json, text_cells: Cells) -> Json:
        """Return the turn of `record`. `exact` is its details, which apply where the cell is unedited."""
        cells = {
            field: format_cell(record.get(column)).strip() for field, column in self._field_columns.items()
        }
        text = format_cell(record.get(self._fields["text"]))
        if "text" in exact and format_field("text", exact) == text.strip():
            text = exact["text"]
        elif not cells.get("slots", "").startswith("["):  # JSON offsets count leading whitespace
            text = text.strip()
        turn: Json = exact | {"text": text}
        for field in (SPAN_NAME_KEYS.keys() & exact.keys()) - cells.keys() if exact else ():
            if isinstance(spans := exact[field], list) and all(
                map(_is_span, spans)
            ):  # its column was deleted
                turn[field] = [span for span in spans if matches_text(span, text)]
        for field, cell in cells.items():
            try:
                if field not in exact:
                    turn |= self._parse_cell(field, cell, text)
                elif (edited := self._parse_edited_cell(field, cell, turn, text_cells)) is not None:
                    del turn[field]
                    turn |= edited
            except InputError as error:
                raise InputError(f"Column {self._fields[field]!r}: {error}") from None
        for column, key in self._extra_keys.items():
            value = strip_cell(record.get(column))
            if key not in exact or format_cell(exact[key]).strip() != format_cell(value):
                if key in exact and not isinstance(exact[key], dict | list):
                    del turn[key]
                turn |= build_turn_extra({key: value})
        if self._labels_columns and isinstance(turn.get("labels", {}), dict):
            cells = {name: strip_cell(record.get(column)) for name, column in self._labels_columns.items()}
            if (labels := merge_mapping(turn.pop("labels", None), cells, is_labels=True)) is not None:
                turn["labels"] = labels
        return turn

    def _parse_edited_cell(self, field: str, cell: str, turn: Json, text_cells: Cells) -> Json | None:
        """Return the replacement for `turn[field]`, which is from the details, or None to keep it."""
        items, text = turn[field], turn["text"]
        if field in SPAN_NAME_KEYS and items:
            if not all(map(_is_span, items)):  # another tool's value under the same key
                return self._parse_cell(field, cell, text) or None
            if format_field(field, turn) == cell and all(matches_text(span, text) for span in items):
                return {field: drop_stale_values(items, text, text_cells)}
            if cell[:1] not in "[{":
                spans = relocate_spans(field, items, parse_pairs(field, cell), text, text_cells)
                if spans is not None:
                    return {field: spans}
        elif format_field(field, turn) == cell:
            return None
        parsed = self._parse_cell(field, cell, text)
        if field == "findings" and items and cell[:1] not in "[{":
            unedited = {(finding["concept"], finding["status"]): finding for finding in items}
            return {
                field: [
                    unedited.get((finding["concept"], finding["status"]), finding)
                    for finding in parsed[field]
                ]
            }
        return parsed

    def _parse_cell(self, field: str, cell: str, text: str) -> Json:
        if field == "speaker":
            return {field: self._normalise_speaker(cell)}
        parsed = parse_field(field, cell, text, decimal_comma=self._decimal_comma)
        return {field: parsed[field] / 1000} if parsed and field in self._millisecond_fields else parsed


def _is_span(item: Any) -> bool:
    return isinstance(item, dict) and {"start", "end"} <= item.keys() and ("name" in item or "type" in item)
