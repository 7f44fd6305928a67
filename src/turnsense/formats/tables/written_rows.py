"""Restore a dialogue from the rows of a table that turnsense wrote, which a user may have edited."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from turnsense.dialogue import Dialogue, from_dict, turn_from_dict
from turnsense.errors import InputError
from turnsense.formats.json_records import Json
from turnsense.formats.source import Source, SourceLocation
from turnsense.formats.tables.details import (
    DAMAGED_DETAILS,
    get_original_indices,
    parse_details,
    resolve_details,
)
from turnsense.formats.tables.edits import merge_mapping, reconcile_dialogue, restore_id
from turnsense.formats.tables.ordering import create_turn_number_error, order_by_turn_number
from turnsense.formats.tables.references import Cells

_SHAPE_ERRORS = (AttributeError, LookupError, TypeError)  # raised by details of the wrong JSON types


class WrittenRow(NamedTuple):
    """`parse_turn` returns the turn's JSON form, given its resolved details and `text_cells`."""

    location: SourceLocation
    turn_number: float | None
    text_cells: Cells
    details_cell: str
    parse_turn: Callable[[Json, Cells], Json]


def restore_dialogue(
    id: str | None,
    rows: Sequence[WrittenRow],
    get_mapping_cells: Callable[[str, Any], Json],
    source: Source,
) -> Iterator[Dialogue]:
    """Yield the dialogue of `rows`, unless all of them are bad and skipped.

    `get_mapping_cells` returns the cells of the dialogue's "meta" or "labels", given its stored value.
    """
    if (order := order_by_turn_number([row.turn_number for row in rows])) is None:
        raise create_turn_number_error("turn")
    valid_rows, all_details = [], []
    for row in map(rows.__getitem__, order):
        with source.locate_errors(row.location):
            all_details.append(parse_details(row.details_cell))
            valid_rows.append(row)
    indices = get_original_indices(all_details, [row.turn_number for row in valid_rows])
    if edited_count := resolve_details(all_details, [row.text_cells for row in valid_rows], indices):
        source.notes["Rows whose details repeated an edited cell, and were shortened: {count}."] += (
            edited_count
        )
    parsed_rows = []
    for row, details, index in zip(valid_rows, all_details, indices, strict=True):
        with source.locate_errors(row.location):
            try:
                turn = row.parse_turn(details.turn, row.text_cells)
            except _SHAPE_ERRORS:
                raise InputError(DAMAGED_DETAILS) from None
            parsed_rows.append((turn, row.text_cells, index, details))
    if not parsed_rows:
        return
    turns, text_cells, original_indices, row_details = zip(*parsed_rows, strict=True)
    exact = {key: value for details in all_details for key, value in details.dialogue.items()}
    data = exact | {"id": restore_id(exact, id), "turns": turns}
    try:
        for key in ("meta", "labels"):
            if (cells := get_mapping_cells(key, exact.get(key))) and isinstance(exact.get(key) or {}, dict):
                data.pop(key, None)
                if (mapping := merge_mapping(exact.get(key), cells, key == "labels")) is not None:
                    data[key] = mapping
        reconcile_dialogue(data, text_cells, original_indices, row_details)
    except _SHAPE_ERRORS:
        raise InputError(DAMAGED_DETAILS) from None
    dialogue = from_dict(data | {"turns": []})
    dialogue.turns = list(map(turn_from_dict, turns))
    yield source.validate_dialogue(dialogue)
