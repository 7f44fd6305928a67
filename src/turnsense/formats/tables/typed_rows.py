"""Convert a turn to a row of typed Parquet columns, and back.

The columns do not depend on the data, so that separately written files form one table.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from turnsense.dialogue import OUT_OF_SCOPE, Dialogue, Turn
from turnsense.errors import InputError
from turnsense.formats.extra_fields import build_turn_extra
from turnsense.formats.json_records import Json
from turnsense.formats.row_groups import SeenIds
from turnsense.formats.source import Source, SourceLocation
from turnsense.formats.tables.cells import SPAN_NAME_KEYS, format_cell
from turnsense.formats.tables.columns import DETAILS_COLUMN, ENTITIES_COLUMN, VALUES_COLUMN
from turnsense.formats.tables.details import encode_details, format_values_cell, needs_baseline
from turnsense.formats.tables.edits import format_mapping_cell, matches_text, merge_mapping, relocate_spans
from turnsense.formats.tables.export import remove_keys
from turnsense.formats.tables.ordering import parse_turn_number
from turnsense.formats.tables.references import Cells
from turnsense.formats.tables.written_rows import WrittenRow, restore_dialogue

_MAX_MAP_VALUE_LENGTH = 1_000  # every row repeats the values of `meta`
_STRING, _INTEGER, _FLOAT = pa.string(), pa.int64(), pa.float64()
_MAP = pa.map_(_STRING, _STRING)


def _create_list_type(**fields: Any) -> Any:
    return pa.list_(pa.struct(fields.items()))


_SPAN_TYPES = {"start": _INTEGER, "end": _INTEGER, "text": _STRING}
_SLOTS = _create_list_type(name=_STRING, **_SPAN_TYPES, role=_STRING, value=_STRING, confidence=_FLOAT)
_FIELD_TYPES = {
    "speaker": _STRING,
    "speaker_role": _STRING,
    "start": _FLOAT,
    "end": _FLOAT,
    "text": _STRING,
    "intent": _STRING,
    "confidence": _FLOAT,
    "intent_changed": pa.bool_(),
    "runners_up": _create_list_type(intent=_STRING, confidence=_FLOAT),
    "slots": _SLOTS,
    "state": _MAP,
    "findings": _create_list_type(
        concept=_STRING,
        status=_STRING,
        confidence=_FLOAT,
        evidence=_create_list_type(turn=_INTEGER, **_SPAN_TYPES),
    ),
    "intents": pa.list_(_STRING),
    "rejected_slots": _SLOTS,
    "entities": _create_list_type(type=_STRING, **_SPAN_TYPES, value=_STRING, currency=_STRING),
    "labels": _MAP,
    "extra": _MAP,
}
_COLUMN_NAMES = {field: ENTITIES_COLUMN if field == "entities" else field for field in _FIELD_TYPES}
_DIALOGUE_COLUMNS = {"labels": "dialogue_labels", "meta": "meta"}
SCHEMA = pa.schema(
    {
        "conversation_id": _STRING,
        "turn": _INTEGER,
        **{_COLUMN_NAMES[field]: arrow_type for field, arrow_type in _FIELD_TYPES.items()},
        **dict.fromkeys(_DIALOGUE_COLUMNS.values(), _MAP),
        VALUES_COLUMN: _STRING,
        DETAILS_COLUMN: _STRING,
    }
)
_SCHEMA_NAMES = frozenset(SCHEMA.names)
_TURN_FIELDS = frozenset(Turn.__struct_fields__) - {"extra"}
_MAPPING_FIELDS = ("labels", "extra")
_MAP_COLUMNS = ("state", *_MAPPING_FIELDS, *_DIALOGUE_COLUMNS.values())
_TYPE_ERROR = (
    f"A column does not have the type that turnsense wrote. Fix it, or drop the column {DETAILS_COLUMN}."
)


class _Codec(NamedTuple):
    """`encode` converts a field's JSON form to as much of it as its column can store."""

    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any] = lambda cell: cell


def _create_encoder(arrow_type: Any) -> Callable[[Any], Any]:
    if arrow_type == _STRING:
        return format_cell
    if arrow_type == _MAP:
        return lambda mapping: {key: format_cell(value) for key, value in mapping.items()}
    if not (pa.types.is_list(arrow_type) and pa.types.is_struct(arrow_type.value_type)):
        return lambda value: value
    encoders = {field.name: _create_encoder(field.type) for field in arrow_type.value_type}
    return lambda items: [
        {key: encode(item[key]) for key, encode in encoders.items() if item.get(key) is not None}
        for item in items
    ]


def _encode_mapping(mapping: Any, is_labels: bool) -> dict[str, str]:
    """Return the cells of the values of `mapping` that are scalar and short."""
    items = mapping.items() if isinstance(mapping, dict) else ()
    cells = {
        key: format_mapping_cell(mapping, key, is_labels)
        for key, value in items
        if not isinstance(value, dict | list)
    }
    return {key: cell for key, cell in cells.items() if len(cell) <= _MAX_MAP_VALUE_LENGTH}


def _encode_intent(intent: str | None) -> str:
    return OUT_OF_SCOPE if intent is None else intent


def _decode_intent(cell: str) -> str | None:
    return None if cell == OUT_OF_SCOPE else cell


_CODECS = {
    field: _Codec(_create_encoder(arrow_type))
    for field, arrow_type in _FIELD_TYPES.items()
    if field not in _MAPPING_FIELDS
} | {
    "intent": _Codec(_encode_intent, _decode_intent),
    "runners_up": _Codec(
        lambda items: [
            {"intent": _encode_intent(item["intent"]), "confidence": item["confidence"]} for item in items
        ],
        lambda items: [item | {"intent": _decode_intent(item["intent"])} for item in items],
    ),
    "entities": _Codec(
        _create_encoder(_FIELD_TYPES["entities"]), lambda items: [{"value": None} | item for item in items]
    ),
}


def format_typed_rows(
    dialogue: Json, foreign_keys: list[list[str]], seen_ids: SeenIds, number: int
) -> Iterator[Json]:
    """Yield the rows of the `number`th dialogue of a file, as `convert_dialogues` gives it."""
    id_cell = format_cell(dialogue.get("id"))
    if not id_cell:  # a counter would restart in each file of a directory
        texts = msgspec.json.encode([turn["text"] for turn in dialogue["turns"]])
        id_cell = f"#{sha256(texts).hexdigest()[:16]}"
    id_cell = seen_ids.add_unique(id_cell, number)
    exact_dialogue = remove_keys(
        {"id": None} | dialogue, ["turns", "id"] if dialogue.get("id") == id_cell else ["turns"]
    )
    dialogue_cells = {
        column: _extract_mapping(exact_dialogue, field) for field, column in _DIALOGUE_COLUMNS.items()
    }
    rows, exact_turns = [], []
    for index, (turn, keys) in enumerate(zip(dialogue["turns"], foreign_keys, strict=True)):
        exact = {key: value for key, value in turn.items() if key in _TURN_FIELDS and key not in keys}
        row: Json = {
            "conversation_id": id_cell,
            "turn": index,
            VALUES_COLUMN: format_values_cell(exact) or None,
        }
        if len(exact) < len(turn):
            exact["extra"] = {key: value for key, value in turn.items() if key not in exact}
        for field in exact.keys() & _CODECS.keys():
            cell = row[_COLUMN_NAMES[field]] = _CODECS[field].encode(exact[field])
            if _CODECS[field].decode(cell) == exact[field] and not needs_baseline(field, turn):
                del exact[field]
        rows.append(
            row | dialogue_cells | {field: _extract_mapping(exact, field) for field in _MAPPING_FIELDS}
        )
        exact_turns.append(exact)
    all_details = encode_details(dialogue, exact_turns, exact_dialogue, list(map(_select_text_cells, rows)))
    for row, details in zip(rows, all_details, strict=True):
        yield row | {DETAILS_COLUMN: details or None}


def parse_typed_rows(
    id_cell: str, rows: Sequence[tuple[SourceLocation, Json]], columns: Container[str], source: Source
) -> Iterator[Dialogue]:
    """Yield the dialogue of `rows`, which have no null cells. `columns` are the file's."""

    def get_mapping_cells(field: str, exact: Any) -> Json:
        cells: Any = next(
            (record[_DIALOGUE_COLUMNS[field]] for _, record in rows if _DIALOGUE_COLUMNS[field] in record), {}
        )
        return _add_cleared_cells(cells, exact, field) if _DIALOGUE_COLUMNS[field] in columns else {}

    try:
        written_rows = [
            WrittenRow(
                location,
                parse_turn_number(format_cell(record.get("turn"))),
                _select_text_cells(record),
                format_cell(record.get(DETAILS_COLUMN)),
                partial(_parse_turn, record),
            )
            for location, record in rows
        ]
    except (AttributeError, TypeError, ValueError):
        raise InputError(_TYPE_ERROR) from None
    yield from restore_dialogue(id_cell or source.id, written_rows, get_mapping_cells, source)


def _extract_mapping(exact: Json, field: str) -> dict[str, str] | None:
    """Return the map cell for `exact[field]`, and remove the field from `exact` if the cell reproduces it."""
    if field not in exact:
        return None
    cells = _encode_mapping(exact[field], field == "labels")
    if merge_mapping(None, cells, field == "labels") == exact[field]:
        del exact[field]
    return cells or None


def _add_cleared_cells(cells: Any, exact: Any, field: str) -> Json:
    return dict.fromkeys(_encode_mapping(exact, field == "labels") if exact else (), "") | dict(cells)


def _select_text_cells(row: Json) -> Cells:
    cells = {
        "text": row.get("text", ""),
        "speaker": row.get("speaker"),
        "id": row.get("conversation_id"),
        VALUES_COLUMN: row.get(VALUES_COLUMN),
    }
    for field in SPAN_NAME_KEYS:
        if spans := row.get(_COLUMN_NAMES[field]):
            cells[field] = " ".join(span.get("text") or "" for span in spans)
    for column in _MAP_COLUMNS:
        if mapping := row.get(column):
            cells |= {f"{column}.{key}": value for key, value in dict(mapping).items()}
    return {key: format_cell(cell) for key, cell in cells.items() if cell}


def _parse_turn(record: Json, exact: Json, text_cells: Cells) -> Json:
    """Return the turn of `record`. `exact` is its details, which apply where the cell is unedited."""
    turn = {field: value for field, value in exact.items() if field not in _FIELD_TYPES}
    try:
        for field, codec in _CODECS.items():
            if (cell := record.get(_COLUMN_NAMES[field])) is not None:
                cell = dict(cell) if field == "state" else cell
                is_unedited = field in exact and codec.encode(exact[field]) == cell
                turn[field] = exact[field] if is_unedited else codec.decode(cell)
        for field, name_key in SPAN_NAME_KEYS.items():
            spans, text = turn.get(field, ()), turn.get("text", "")
            if all("text" in span for span in spans) and not all(matches_text(span, text) for span in spans):
                turn[field] = relocate_spans(
                    field, spans, [(span[name_key], span["text"]) for span in spans], text, text_cells
                )
        labels, extra = (
            merge_mapping(
                exact.get(field),
                _add_cleared_cells(record.get(field, ()), exact.get(field), field),
                field == "labels",
            )
            for field in _MAPPING_FIELDS
        )
    except (AttributeError, LookupError, TypeError, ValueError):
        raise InputError(_TYPE_ERROR) from None
    return (
        (extra or {})
        | build_turn_extra(record, _SCHEMA_NAMES)
        | turn
        | ({} if labels is None else {"labels": labels})
    )
