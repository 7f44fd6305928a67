"""A ConvoKit corpus: utterances.jsonl, with speaker and conversation metadata in the same directory."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from turnsense.dialogue import Dialogue, Turn
from turnsense.formats.extra_fields import build_turn_extra, get_unused_fields
from turnsense.formats.json_records import Json, Records, convert_json, decode_json
from turnsense.formats.source import Source, open_source

_KEY_ALIASES = {"user": "speaker", "root": "conversation_id", "reply-to": "reply_to"}


class _Utterance(Struct):
    id: str | int
    conversation_id: str | int
    speaker: str | int
    text: str | None = None
    reply_to: str | int | None = None
    timestamp: Any = None


class _Post(NamedTuple):
    utterance: _Utterance
    turn: Turn


def matches(record: Json, source: Source) -> bool:
    return ("reply-to" in record or "reply_to" in record) and (
        "conversation_id" in record or "root" in record
    )


def read(records: Records, source: Source) -> Iterator[Dialogue]:
    # Lines can be in any order, so the corpus is held in memory.
    threads: dict[str | int, list[_Post]] = defaultdict(list)
    for location, record in records:
        with source.locate_errors(location):
            record = {_KEY_ALIASES.get(key, key): value for key, value in record.items()}
            utterance = convert_json(record, _Utterance)
            extra = build_turn_extra(record, {"conversation_id", "speaker", "text", "vectors"})
            turn = source.validate_turn(Turn(utterance.text or "", str(utterance.speaker), extra=extra))
            threads[utterance.conversation_id].append(_Post(utterance, turn))
    conversations = _read_metadata(source, "conversations.json")
    speakers = _read_metadata(source, "speakers.json") or _read_metadata(source, "users.json")
    for id, posts in threads.items():
        turns = [post.turn for post in _sort_posts(posts)]
        speaker_meta = {turn.speaker: speakers[turn.speaker] for turn in turns if turn.speaker in speakers}
        meta = conversations.get(str(id), {}) | get_unused_fields({"speakers": speaker_meta}, ())
        yield source.validate_dialogue(Dialogue(turns, id, meta or None))


def _sort_posts(posts: list[_Post]) -> list[_Post]:
    """Sort `posts` by timestamp if all have a numeric one, and otherwise depth-first by reply."""
    ids = {post.utterance.id for post in posts}
    replies: dict[str | int | None, list[_Post]] = defaultdict(list)
    for post in posts:
        replies[post.utterance.reply_to if post.utterance.reply_to in ids else None].append(post)
    ordered, stack = [], replies.pop(None, [])[::-1]
    while stack:
        ordered.append(stack.pop())
        stack += replies.pop(ordered[-1].utterance.id, [])[::-1]
    ordered += [post for cycle in replies.values() for post in cycle]
    if all(isinstance(post.utterance.timestamp, int | float) for post in posts):
        ordered.sort(key=lambda post: post.utterance.timestamp)
    return ordered


def _read_metadata(source: Source, file_name: str) -> dict[str, Json]:
    """Return the metadata by id from `file_name` in the directory of `source`, if that file exists."""
    metadata: dict[str, Json] = {}
    if source.path and source.path.with_name(file_name).is_file():
        with open_source(source.path.with_name(file_name), None, source.options) as metadata_source:
            for id, entry in convert_json(decode_json(metadata_source.read_text()), dict[str, Json]).items():
                if meta := convert_json(entry.get("meta", entry), Json):
                    metadata[id] = meta
    return metadata
