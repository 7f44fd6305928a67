"""The native format: JSON Lines with one dialogue a line, or a JSON list of them."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from turnsense.dialogue import Dialogue, from_dict, to_dict
from turnsense.formats.json_records import Json, Records, convert_records
from turnsense.formats.source import Source
from turnsense.formats.target import Target

_TURNS_AT_ONCE = 500


def matches(record: Json, source: Source) -> bool:
    return "turns" in record


def read(records: Records, source: Source) -> Iterator[Dialogue]:
    return convert_records(records, source, from_dict)


def write_lines(dialogues: Iterable[Dialogue], target: Target) -> None:
    for dialogue in dialogues:
        if len(dialogue.turns) <= _TURNS_AT_ONCE:
            target.write_json_lines([to_dict(dialogue)])
            continue
        # In pieces: a long dialogue's JSON form is several times its size, with a state in every turn.
        before, after = msgspec.json.encode(to_dict(replace(dialogue, turns=[]))).split(b"[", 1)
        target.file.write(before + b"[")
        for start in range(0, len(dialogue.turns), _TURNS_AT_ONCE):
            turns = [to_dict(turn) for turn in dialogue.turns[start : start + _TURNS_AT_ONCE]]
            target.file.write(b"," * bool(start) + msgspec.json.encode(turns)[1:-1])
        target.file.write(after + b"\n")
        target.file.flush()


def write_list(dialogues: Iterable[Dialogue], target: Target) -> None:
    target.write_json_list(map(to_dict, dialogues))
