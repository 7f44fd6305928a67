"""The `turnsense_details` column: the parts of a dialogue that the other columns do not reproduce exactly."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from turnsense.errors import InputError
from turnsense.formats.json_records import Json, decode_json
from turnsense.formats.tables.cells import SPAN_NAME_KEYS, format_cell, format_pairs
from turnsense.formats.tables.columns import VALUES_COLUMN
from turnsense.formats.tables.references import (
    CellEntry,
    CellKey,
    Cells,
    ReferenceEncoder,
    escape_text,
    is_resolved,
    resolve_references,
)

DAMAGED_DETAILS = "The turnsense_details cell is damaged. Clear it."

# Fields and keys whose values are names from a model's vocabulary or numbers, and not transcript text.
_LABEL_FIELDS = frozenset(
    {"intent", "intents", "intent_confidences", "runners_up", "label_details", "speaker_role", "settings"}
)
_LABEL_KEYS = frozenset({"name", "role", "group", "type", "concept", "status", "category", "currency"})
_NUMBER_KEYS = frozenset({"start", "end", "turn", "confidence"})
_RECORD_LIST_FIELDS = frozenset({*SPAN_NAME_KEYS, "findings", "history", "evidence", "attributes"})
_TURN_REFERRING_FIELDS = ("findings", "history", "state_details", "label_details")


class Details(msgspec.Struct, omit_defaults=True):
    """One row's details. Release 0.1.0 wrote only `turn` and `dialogue`, without references.

    `index` is the row's original turn index, which stays valid if the user renumbers the `turn` column.
    """

    turn: Json = {}
    dialogue: Json = {}
    index: int | None = None
    cells: list[CellEntry] | None = None


def encode_details(
    dialogue: Json, exact_turns: Sequence[Json], exact_dialogue: Json, rows: Sequence[Cells]
) -> list[str]:
    """Return each row's details cell. `rows` are the visible cells that can contain transcript text."""
    all_details = [
        _encode_row(exact_turn, {} if index else exact_dialogue, rows, index)
        for index, exact_turn in enumerate(exact_turns)
    ]
    needs_indices = len(rows) > 1 and (
        any(
            record.get(field) for record in (dialogue, *dialogue["turns"]) for field in _TURN_REFERRING_FIELDS
        )
        or any(row_index is not None for row_index, _, _ in all_details[0].cells or ())
    )
    for index, details in enumerate(all_details if needs_indices else ()):
        details.index = index
    return [
        format_cell(details) if details.turn or details.dialogue or needs_indices else ""
        for details in all_details
    ]


def needs_baseline(field: str, turn: Json) -> bool:
    """Return whether the details must repeat `field`, so that an edit can invalidate another field."""
    return field == "intents" and field in turn and "intent_confidences" in turn


def parse_details(cell: str | None) -> Details:
    try:
        return msgspec.convert(decode_json(cell), Details) if cell else Details()
    except (InputError, msgspec.ValidationError):
        raise InputError(DAMAGED_DETAILS) from None


def get_original_indices(
    all_details: Sequence[Details], turn_numbers: Sequence[float | None]
) -> list[int | None]:
    """Return the turn index that each row was written with, or None for an inserted or duplicated row."""
    indices = [details.index for details in all_details]
    if indices.count(None) == len(indices):
        indices = [int(number) if number is not None and number % 1 == 0 else None for number in turn_numbers]
    counts = Counter(indices)
    return [index if counts[index] == 1 else None for index in indices]


def resolve_details(
    all_details: Sequence[Details], rows: Sequence[Cells], indices: Sequence[int | None]
) -> int:
    """Resolve the references of `all_details` in place, and return how many rows lost a field.

    A field is dropped if it repeated the words of a cell that has since been edited.
    """
    rows_by_index = dict(zip(indices, rows, strict=True))
    shortened_count = 0
    for details, row in zip(all_details, rows, strict=True):
        if details.cells is not None:
            is_shortened = False
            for record in (details.turn, details.dialogue):
                fields = {field: record.pop(field) for field in list(record) if field not in _LABEL_FIELDS}
                if fields:
                    resolved, is_complete = resolve_references(fields, details.cells, row, rows_by_index)
                    record.update(resolved if is_complete else _drop_unresolved(resolved))
                    is_shortened = is_shortened or not is_complete
            shortened_count += is_shortened
    return shortened_count


def format_values_cell(turn: Json) -> str:
    """Return the `normalised_values` cell: `two=2` for each value that is not spelled out in its span."""
    pairs = [(text, format_cell(value)) for text, value in _list_values(turn) if not is_verbatim(value, text)]
    return format_pairs(dict.fromkeys(pairs))


def is_verbatim(value: Any, text: str) -> bool:
    """Return whether `value`, or each item of it, is a part of `text`."""
    if isinstance(value, list):
        return all(is_verbatim(item, text) for item in value)
    return value == text or format_cell(value).casefold() in text.casefold()


def is_current_value(value: Any, text: str, row: Cells) -> bool:
    """Return whether `value` was written as the normalised form of `text`."""
    return is_verbatim(value, text) or format_pairs([(text, value)]) in row.get(VALUES_COLUMN, "")


def _list_values(turn: Json) -> Iterator[tuple[str, Any]]:
    for field in SPAN_NAME_KEYS:
        for span in turn.get(field) or ():
            for key in ("value", "candidates"):
                if span.get(key) is not None:
                    yield turn["text"][span["start"] : span["end"]], span[key]
    for name, detail in turn.get("state_details", {}).items():
        yield format_cell(turn.get("state", {}).get(name)), detail.get("value")


def _encode_row(exact_turn: Json, exact_dialogue: Json, rows: Sequence[Cells], row_index: int) -> Details:
    if not (exact_turn or exact_dialogue):
        return Details()
    encoder = ReferenceEncoder(rows, row_index)
    row = rows[row_index]
    own_cells: tuple[CellKey, ...] = tuple((None, column) for column, cell in row.items() if cell)

    def encode_value(value: Any, sources: tuple[CellKey, ...], is_record: bool) -> Any:
        if type(value) is list:
            return [encode_value(item, sources, is_record) for item in value]
        if type(value) is not dict:
            return encoder.encode_value(value, sources)
        if is_record and type(turn_index := value.get("turn")) is int and 0 <= turn_index < len(rows):
            sources = ((None if turn_index == row_index else turn_index, "text"),)
        encoded = dict(value)
        for key, item in value.items():
            if is_record and key in _LABEL_KEYS and type(item) is str:
                encoded[key] = escape_text(item)
            elif key not in _NUMBER_KEYS or type(item) not in (int, float):
                encoded[key] = encode_value(item, sources, is_record and key in _RECORD_LIST_FIELDS)
        return encoded

    def get_own_cell(column: str) -> CellKey:
        return None, column if row.get(column) else "text"

    def encode_fields(record: Json, sources: tuple[CellKey, ...]) -> Json:
        encoded = dict(record)
        for field, value in record.items():
            if field == "state_details" and isinstance(value, dict) and "state" not in row:
                # Parquet has a cell for each state slot.
                encoded[field] = {
                    name: encode_value(detail, (get_own_cell(f"state.{name}"), *sources), False)
                    for name, detail in value.items()
                }
            elif value and field not in _LABEL_FIELDS:
                # A field prefers its own cell, so that an edit of another cell does not drop it.
                own_cell = get_own_cell("state" if field == "state_details" else field)
                encoded[field] = encode_value(value, (own_cell, *sources), field in _RECORD_LIST_FIELDS)
        return encoded

    turn = encode_fields(exact_turn, own_cells)
    other_texts = [(index, "text") for index in range(1, len(rows))] if exact_dialogue else []
    dialogue = encode_fields(exact_dialogue, (*own_cells, *other_texts))
    if not encoder.cell_entries:
        return Details(exact_turn, exact_dialogue)
    return Details(turn, dialogue, cells=list(encoder.cell_entries))


def _drop_unresolved(record: Json) -> Json:
    """Return `record` without the smallest whole parts that have an unresolved reference."""
    resolved_fields = {}
    for key, value in record.items():
        if is_resolved(value):
            resolved_fields[key] = value
        elif key in ("meta", "labels", "state_details", "extra") and isinstance(value, dict):
            resolved_fields[key] = {name: item for name, item in value.items() if is_resolved(item)}
        elif (
            key in _RECORD_LIST_FIELDS
            and isinstance(value, list)
            and all(isinstance(item, dict) for item in value)
        ):
            # A text of None marks a span that no longer matches its turn.
            items = [
                _drop_unresolved(item) | ({} if is_resolved(item.get("text")) else {"text": None})
                for item in value
            ]
            resolved_fields[key] = items
    return resolved_fields
