"""Convert dialogues to rows of text cells that an analyst can edit and that read back exactly."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TypeAlias

import msgspec

from turnsense.dialogue import SHARED_KEYS, Dialogue, Turn, to_dict
from turnsense.errors import InputError
from turnsense.formats.json_records import Json
from turnsense.formats.row_groups import SeenIds
from turnsense.formats.speakers import SpeakerNormaliser
from turnsense.formats.tables.cells import (
    NUMBER_FIELDS,
    SPAN_NAME_KEYS,
    format_cell,
    format_field,
    parse_field,
)
from turnsense.formats.tables.columns import (
    DETAILS_COLUMN,
    DIALOGUE_LABELS_PREFIX,
    ENTITIES_COLUMN,
    EXTRA_PREFIX,
    LABELS_PREFIX,
    META_PREFIX,
    PREFIXES,
    RESERVED_NAMES,
    VALUES_COLUMN,
    map_fields,
    normalise_column_name,
)
from turnsense.formats.tables.details import encode_details, format_values_cell, needs_baseline
from turnsense.formats.tables.edits import format_mapping_cell, merge_mapping
from turnsense.formats.tables.task_cells import encode_task_cells, list_task_keys
from turnsense.formats.tables.turn_parser import select_text_cells
from turnsense.formats.target import Target

Cell: TypeAlias = str | int | float

_FIELD_COLUMNS = {
    field: ENTITIES_COLUMN if field == "entities" else field
    for field in (
        *("speaker", "speaker_role", "start", "end", "text", "intent", "intents", "confidence"),
        *("intent_changed", "slots", "rejected_slots", "entities", "state", "findings"),
    )
}
_MAX_COLUMN_COUNT = 100  # for each of `extra`, `meta` and `labels`
_MAX_COLUMN_NAME_LENGTH = 100


def generate_rows(dialogues: Iterable[Dialogue], target: Target) -> Iterator[list[Cell]]:
    """Yield the header, then a row for each turn."""
    # The columns depend on all dialogues, so these are buffered on disk.
    with tempfile.TemporaryFile() as buffer, closing(SeenIds()) as seen_ids:
        table = _Table()
        for data, foreign_keys in convert_dialogues(dialogues, target):
            table.add_columns(data, foreign_keys)
            buffer.write(msgspec.json.encode([data, foreign_keys]) + b"\n")
        yield table.build_header()
        buffer.seek(0)
        for number, line in enumerate(buffer, 1):
            data, foreign_keys = msgspec.json.decode(line)
            id_cell = seen_ids.add_unique(format_cell(data.get("id")).strip(), number)
            yield from table.format_rows(data, foreign_keys, id_cell)


def convert_dialogues(
    dialogues: Iterable[Dialogue], target: Target
) -> Iterator[tuple[Json, list[list[str]]]]:
    """Yield the JSON form of each dialogue that has turns, and each turn's foreign keys.

    A foreign key is one of `SHARED_KEYS` whose value is another tool's, and so has no column.
    """
    task_keys = list_task_keys(), list_task_keys(is_dialogue_level=True)
    for dialogue in dialogues:
        if dialogue.turns:
            foreign_keys = [
                [key for key in SHARED_KEYS[Turn] if key in turn.extra and getattr(turn, key) is None]
                if turn.extra
                else []
                for turn in dialogue.turns
            ]
            yield encode_task_cells(to_dict(dialogue), *task_keys), foreign_keys
        else:
            target.lost_counts[
                "synonyms, lookups and patterns" if dialogue.lexicon else "empty dialogues"
            ] += 1


def remove_keys(turn: Json, keys: list[str]) -> Json:
    return {key: value for key, value in turn.items() if key not in keys} if keys else turn


class _Table:
    def __init__(self) -> None:
        self._used_fields = {"text"}
        self._has_values = False
        self._extra_keys: dict[str, None] = {}
        self._mapping_keys: dict[str, dict[str, None]] = {
            prefix: {} for prefix in (LABELS_PREFIX, DIALOGUE_LABELS_PREFIX, META_PREFIX)
        }
        self._normalise_speaker = SpeakerNormaliser()

    def add_columns(self, dialogue: Json, foreign_keys: list[list[str]]) -> None:
        for turn in map(remove_keys, dialogue["turns"], foreign_keys):
            self._used_fields.update(turn.keys() & _FIELD_COLUMNS.keys())
            self._has_values = self._has_values or bool(format_values_cell(turn))
            _add_keys(self._extra_keys, {key: turn[key] for key in turn if key not in Turn.__struct_fields__})
            _add_keys(self._mapping_keys[LABELS_PREFIX], turn.get("labels"))
        _add_keys(self._mapping_keys[DIALOGUE_LABELS_PREFIX], dialogue.get("labels"))
        _add_keys(self._mapping_keys[META_PREFIX], dialogue.get("meta"))

    def build_header(self) -> list[Cell]:
        self._field_columns = {
            field: column for field, column in _FIELD_COLUMNS.items() if field in self._used_fields
        }
        # The prefix keeps the reader from taking a user's column for one of the fields.
        self._extra_columns = {
            key: EXTRA_PREFIX + key
            if normalise_column_name(key) in RESERVED_NAMES or key.startswith(PREFIXES)
            else key
            for key in self._extra_keys
        }
        self._columns = [
            *("conversation_id", "turn", *self._field_columns.values()),
            *([VALUES_COLUMN] if self._has_values else []),
            *self._extra_columns.values(),
            *(prefix + key for prefix, keys in self._mapping_keys.items() for key in keys),
        ]
        self._fields = map_fields([*self._columns, DETAILS_COLUMN], {})
        return [*self._columns, DETAILS_COLUMN]

    def format_rows(
        self, dialogue: Json, foreign_keys: list[list[str]], id_cell: str
    ) -> Iterator[list[Cell]]:
        exact_dialogue = remove_keys(
            {"id": None} | dialogue, ["turns", "id"] if dialogue.get("id") == id_cell else ["turns"]
        )
        dialogue_cells = self._format_mapping(exact_dialogue, "labels", DIALOGUE_LABELS_PREFIX)
        dialogue_cells |= self._format_mapping(exact_dialogue, "meta", META_PREFIX)
        records, exact_turns = [], []
        for index, (whole_turn, keys) in enumerate(zip(dialogue["turns"], foreign_keys, strict=True)):
            turn = remove_keys(whole_turn, keys)
            exact = dict(turn)
            record: Json = {"conversation_id": id_cell, "turn": index, **dialogue_cells}
            for field, column in self._field_columns.items():
                record[column] = turn.get(field, "") if field in NUMBER_FIELDS else format_field(field, turn)
                exact.setdefault(field, None)
                if field in NUMBER_FIELDS or self._is_cell_sufficient(field, record[column], turn):
                    del exact[field]
            for key, column in self._extra_columns.items():
                record[column] = format_cell(turn.get(key)).strip()
                if record[column] and record[column] == turn[key]:
                    del exact[key]
            if self._has_values:
                record[VALUES_COLUMN] = format_values_cell(turn)
            records.append(record | self._format_mapping(exact, "labels", LABELS_PREFIX))
            exact_turns.append(exact | {key: whole_turn[key] for key in keys})
        text_cells = [select_text_cells(record, self._fields) for record in records]
        for record, details in zip(
            records, encode_details(dialogue, exact_turns, exact_dialogue, text_cells), strict=True
        ):
            yield [*map(record.__getitem__, self._columns), details]

    def _format_mapping(self, exact: Json, field: str, prefix: str) -> dict[str, str]:
        """Return the cells of the mapping `exact[field]`, and remove it from `exact` if they reproduce it."""
        mapping = exact[field] if isinstance(exact.get(field), dict) else {}
        cells = {
            key: format_mapping_cell(mapping, key, field == "labels") for key in self._mapping_keys[prefix]
        }
        if mapping and merge_mapping(None, cells, field == "labels") == mapping:
            del exact[field]
        return {prefix + key: cell for key, cell in cells.items()}

    def _is_cell_sufficient(self, field: str, cell: str, turn: Json) -> bool:
        if needs_baseline(field, turn):
            return False
        if field in SPAN_NAME_KEYS and any("confidence" in span for span in turn.get(field, ())):
            return False  # a cell has no confidences, and parsing it is slow
        if field == "speaker":
            return self._normalise_speaker(cell) == turn.get(field)
        try:
            return parse_field(field, cell, turn["text"]) == ({field: turn[field]} if field in turn else {})
        except InputError:
            return False


def _add_keys(column_keys: dict[str, None], mapping: object) -> None:
    """Add the keys of `mapping` that can have a column: those with a plain name and a scalar value."""
    for key, value in mapping.items() if isinstance(mapping, dict) else ():
        if key not in column_keys and len(column_keys) < _MAX_COLUMN_COUNT:
            is_plain_name = (
                key.isprintable() and key == key.strip() and 0 < len(key) < _MAX_COLUMN_NAME_LENGTH
            )
            if is_plain_name and not isinstance(value, dict | list):
                column_keys[key] = None
