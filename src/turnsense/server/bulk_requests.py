"""Read, limit and queue the requests that contain whole dialogues."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from starlette.requests import Request
from starlette.responses import Response

from turnsense.dialogue import Dialogue, from_dict
from turnsense.errors import InputError
from turnsense.formats.validation import validate_dialogue
from turnsense.server.errors import ApiError
from turnsense.server.limits import Limits
from turnsense.server.serialisation import create_json_response, decode_json, read_body
from turnsense.server.service import get_service

DIALOGUES_TYPE: Any = Dialogue | list[Dialogue]
DialogueFunction: TypeAlias = Callable[[Iterable[Dialogue]], list[Dialogue]]


async def process_body(request: Request, function: Callable[[bytes], object]) -> Response:
    """Call `function` with the body of `request` on the bulk queue, and return its result as JSON."""
    service = get_service(request)
    with service.bulk_queue.reserve_slot():
        body = await read_body(request, service.limits.body_bytes)
        return await service.bulk_queue.run(lambda: create_json_response(function(body)))


def map_json_dialogues(
    body: bytes, function: DialogueFunction, *, check_offsets: bool = False
) -> Dialogue | list[Dialogue]:
    """Apply `function` to the dialogue or the list of dialogues in `body`, and return the same form."""
    data = decode_json(body, object)
    dialogues = function(
        convert_dialogue(record, check_offsets=check_offsets)
        for record in (data if isinstance(data, list) else [data])
    )
    return dialogues if isinstance(data, list) else dialogues[0]


def convert_dialogue(record: Any, *, check_offsets: bool = False) -> Dialogue:
    dialogue = from_dict(record)
    validate_dialogue(dialogue, offsets=check_offsets)
    return dialogue


def collect_within_limits(dialogues: Iterable[Dialogue], limits: Limits) -> list[Dialogue]:
    """Return `dialogues` as a list, raising 413 as soon as they exceed `limits`."""
    collected_dialogues, turn_count, character_count = [], 0, 0
    for dialogue in dialogues:
        turn_count += len(dialogue.turns) or 1
        character_count += sum(len(turn.text) for turn in dialogue.turns)
        if turn_count > limits.turns or character_count > limits.body_bytes:
            limit = f"{limits.turns:,} turns or {limits.body_bytes:,} characters"
            raise ApiError(413, f"The request exceeds {limit}. Send it in parts, or use the command line.")
        collected_dialogues.append(dialogue)
    return collected_dialogues


def parse_query_pairs(
    pairs: list[str] | None, syntax: str, partition: Callable[[str, str], tuple[str, str, str]]
) -> dict[str, str]:
    partitions = [partition(pair, "=") for pair in pairs or ()]
    if not all(separator and value.strip() for _, separator, value in partitions):
        raise InputError(f"Expected {syntax} in the query.")
    return {key.strip(): value.strip() for key, _, value in partitions}
