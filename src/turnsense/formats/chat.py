"""Chat logs with `messages` of `role` and `content`, and ShareGPT's `conversations`."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from msgspec import Struct

from turnsense.dialogue import Dialogue, Turn
from turnsense.errors import InputError
from turnsense.formats.extra_fields import build_turn_extra, get_unused_fields
from turnsense.formats.json_records import Json, Records, convert_json, convert_records
from turnsense.formats.source import Source
from turnsense.formats.speakers import SpeakerNormaliser
from turnsense.formats.tables.conversation_ids import find_named_id_column
from turnsense.formats.target import Target

_MESSAGE_LIST_KEYS = ("messages", "conversations", "conversation")
_ROLE_KEYS = ("role", "from", "speaker", "author", "sender")
_CONTENT_KEYS = ("content", "value", "text")
_TOOL_CALL_KEYS = ("tool_calls", "function_call")
_NON_SPEAKER_ROLES = frozenset(
    {"system", "developer", "observation", "ipython", "tool", "tool_call", "tool_response", "tool_result"}
    | {"function", "function_call", "function_response"}
)


class _ContentPart(Struct):
    type: str = "text"
    text: str = ""


class _Message(Struct):
    role: str
    content: str | list[_ContentPart | str] | None


class _Chat(Struct):
    messages: list[Json]
    id: str | int | None = None


def matches(record: Json, source: Source) -> bool:
    messages = _get_first_value(_unwrap_conversation(record), _MESSAGE_LIST_KEYS)
    return isinstance(messages, list) or _is_message(record)


def read(records: Records, source: Source) -> Iterator[Dialogue]:
    remaining_records = iter(records)
    location, first_record = next(remaining_records)
    chats: Records = chain([(location, first_record)], remaining_records)
    if _is_message(first_record):  # The file is one list of messages.
        chats = [(None, {"id": source.id, "messages": [message for _, message in chats]})]
    normalise_speaker = SpeakerNormaliser()
    return convert_records(
        chats, source, lambda record: _convert_chat(_unwrap_conversation(record), normalise_speaker)
    )


def _is_message(record: Json) -> bool:
    # With a conversation id, the record is a table row.
    return {"role", "content"} <= record.keys() and find_named_id_column(list(record)) is None


def _unwrap_conversation(record: Json) -> Json:
    nested = record.get("conversation")
    return get_unused_fields(record, {"conversation"}) | nested if isinstance(nested, dict) else record


def _get_first_value(record: Json, keys: Iterable[str]) -> Any:
    return next((record[key] for key in keys if key in record), None)


def _convert_chat(record: Json, normalise_speaker: SpeakerNormaliser) -> Dialogue:
    messages = _get_first_value(record, _MESSAGE_LIST_KEYS)
    if messages is None:
        raise InputError(
            'Expected {"messages": [{"role": "user", "content": "Hello"}]}, as on the first line.'
        )
    meta = record["meta"] if isinstance(record.get("meta"), dict) else {}
    chat = convert_json({"messages": messages, "id": record.get("id")}, _Chat)
    turns: list[Turn] = []
    other_messages = []
    for raw in chat.messages:
        if turn := _convert_message(raw):
            turn.speaker = normalise_speaker(turn.speaker)
            turns.append(turn)
        else:
            other_messages.append({"before_turn": len(turns), **raw})
    used_keys = {"id", *_MESSAGE_LIST_KEYS, *(["meta"] if meta else [])}
    fields = record | {"other_messages": other_messages or record.get("other_messages")}
    return Dialogue(turns, chat.id, meta | get_unused_fields(fields, used_keys) or None)


def _convert_message(raw: Json) -> Turn | None:
    """Return the message `raw` as a turn, or `None` for a system message, a tool call or its result."""
    role = _get_first_value(raw, _ROLE_KEYS)
    if str(role).strip().lower().replace("-", "_") in _NON_SPEAKER_ROLES:
        return None
    message = convert_json({"role": role, "content": _get_first_value(raw, _CONTENT_KEYS)}, _Message)
    if not raw.keys() & {*_CONTENT_KEYS, *_TOOL_CALL_KEYS}:
        raise InputError(f"A message has no `content`; its keys are {list(raw)[:6]}. Rename the text's key.")
    text = _extract_text(message)
    if text is None or (not text.strip() and any(map(raw.get, _TOOL_CALL_KEYS))):
        return None
    used_keys = {next(key for key in keys if key in raw) for keys in (_ROLE_KEYS, _CONTENT_KEYS)}
    return Turn(text, message.role, extra=build_turn_extra(raw, used_keys))


def _extract_text(message: _Message) -> str | None:
    if not isinstance(message.content, list):
        return message.content
    parts = [_ContentPart(text=part) if isinstance(part, str) else part for part in message.content]
    texts = [part.text for part in parts if part.type.endswith("text")]  # also input_text and output_text
    return "\n".join(texts) if texts else None


def write(dialogues: Iterable[Dialogue], target: Target) -> None:
    target.write_json_lines(_build_record(dialogue, target) for dialogue in dialogues)


def _build_record(dialogue: Dialogue, target: Target) -> Json:
    target.count_lost_fields(dialogue, {"turns", "id", "meta"})
    messages = []
    for turn in dialogue.turns:
        target.count_lost_fields(turn, {"speaker", "text"})
        messages.append({"role": turn.speaker or "user", "content": turn.text})
    return get_unused_fields({"id": dialogue.id, "meta": dialogue.meta}, ()) | {"messages": messages}
