"""Give a cell to each key of a registered task that is not a field of `Turn` or `Dialogue`.

Such a value is in `extra`. Its cell is the string itself or else JSON, in a column named after the key, or in
`dialogue_labels` for a dialogue-level key.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from turnsense.dialogue import Dialogue, Turn
from turnsense.formats.json_records import Json
from turnsense.tasks.columns import get_columns


def list_task_keys(*, is_dialogue_level: bool = False) -> list[str]:
    fields = (Dialogue if is_dialogue_level else Turn).__struct_fields__
    return [
        column.key for column in get_columns(is_dialogue_level=is_dialogue_level) if column.key not in fields
    ]


def encode_task_cells(dialogue: Json, turn_keys: list[str], dialogue_keys: list[str]) -> Json:
    """Replace the task values of `dialogue`, which is in its JSON form, with cells."""
    for key in turn_keys:
        for turn in dialogue["turns"]:
            if key in turn:
                turn[key] = _encode_value(turn[key])
    for key in dialogue_keys:
        if key in dialogue and isinstance(dialogue.setdefault("labels", {}), dict):
            dialogue["labels"][key] = _encode_value(dialogue.pop(key))
    return dialogue


def decode_task_cells(dialogues: Iterable[Dialogue]) -> Iterator[Dialogue]:
    turn_keys, dialogue_keys = list_task_keys(), list_task_keys(is_dialogue_level=True)
    for dialogue in dialogues:
        for key in turn_keys:
            for turn in dialogue.turns:
                if key in turn.extra:
                    turn.extra[key] = _decode_cell(turn.extra[key])
        for key in dialogue_keys:
            if dialogue.labels and key in dialogue.labels:
                dialogue.extra[key] = _decode_cell(dialogue.labels.pop(key))
                dialogue.labels = dialogue.labels or None
        yield dialogue


def _encode_value(value: Any) -> str:
    is_plain_string = isinstance(value, str) and _decode_cell(value) == value
    return value if is_plain_string else msgspec.json.encode(value).decode()


def _decode_cell(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    try:
        # A spreadsheet writes TRUE and FALSE.
        return msgspec.json.decode(cell.lower() if cell in ("TRUE", "FALSE") else cell)
    except msgspec.DecodeError:
        return cell
