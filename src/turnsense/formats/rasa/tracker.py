"""Rasa's trackers, and the event streams that its event brokers write."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from turnsense.dialogue import Dialogue, Turn
from turnsense.formats.extra_fields import build_turn_extra, get_unused_fields
from turnsense.formats.json_paths import get_value
from turnsense.formats.json_records import Json, Records, convert_json
from turnsense.formats.rasa.markup import BOT, USER, remove_payload
from turnsense.formats.row_groups import group_rows_by_dialogue
from turnsense.formats.source import Source, SourceLocation
from turnsense.formats.speakers import get_name_key

_DEFAULT_SESSION_TIMEOUT_SECONDS = 3600
_MAX_EPOCH_SECONDS = 1e11
_SESSION_EVENTS = ("session_started", "restart")
_EXTERNAL_PREFIX = "EXTERNAL: "


class _Event(Struct):
    event: str
    timestamp: Annotated[float, Meta(ge=0, le=1e14)] | None = None
    text: str | None = None
    parse_data: Json | None = None

    def __post_init__(self) -> None:
        self.event = get_name_key(self.event)
        if self.timestamp and self.timestamp > _MAX_EPOCH_SECONDS:  # Some databases export milliseconds.
            self.timestamp /= 1000


class _Tracker(Struct):
    events: list[Json]
    sender_id: str | int | None = None


def matches(record: Json, source: Source) -> bool:
    return isinstance(record.get("events"), list) or {"event", "timestamp"} <= record.keys()


def read(records: Records, source: Source) -> Iterator[Dialogue]:
    for sender, messages in group_rows_by_dialogue(_read_messages(records, source), source, Turn | None):
        sessions = (_resolve_payloads(session, source) for session in _split_sessions(messages))
        for number, turns in enumerate(filter(None, sessions), 1):
            yield _build_dialogue(f"{sender}/{number}" if number > 1 else sender or None, turns)


def _read_messages(
    records: Records, source: Source
) -> Iterator[tuple[SourceLocation, str, int, Turn | None]]:
    """Yield a row for `group_rows_by_dialogue` with each message, and with `None` at each session start."""
    for location, record in records:
        with source.locate_errors(location):
            tracker = convert_json(record if "events" in record else record | {"events": [record]}, _Tracker)
            sender = str(source.id or "" if tracker.sender_id is None else tracker.sender_id)
            events = [(convert_json(raw, _Event), raw) for raw in tracker.events]
            for event, raw in events:
                if event.event in _SESSION_EVENTS or raw.get("name") == "action_session_start":
                    yield location, sender, 0, None
                elif event.event == USER and (
                    (event.text or "").startswith(_EXTERNAL_PREFIX) or get_value(raw, "metadata.is_external")
                ):
                    source.notes["External events, which no user wrote, were skipped: {count}."] += 1
                elif event.event in (USER, BOT):
                    turn = source.validate_turn(_convert_event(event, raw))
                    yield location, sender, len(turn.text), turn


def _convert_event(event: _Event, raw: Json) -> Turn:
    """Return the message `event` without labels. The old model's predictions go in `source_*` fields."""
    intent = get_value(event.parse_data, "intent.name")
    selectors = get_value(event.parse_data, "response_selector")
    for selector in selectors.values() if isinstance(selectors, dict) else ():
        response_key = get_value(selector, "response.intent_response_key")
        if isinstance(response_key, str) and response_key.startswith(f"{intent}/"):
            intent = response_key
    predictions = {
        "source_intent": intent,
        "source_confidence": get_value(event.parse_data, "intent.confidence"),
        "source_entities": get_value(event.parse_data, "entities"),
    }
    extra = build_turn_extra(raw, {*_Event.__struct_fields__, "sender_id"}) | get_unused_fields(
        predictions, ()
    )
    return Turn(event.text or "", event.event, event.timestamp, extra=extra)


def _split_sessions(messages: Sequence[Turn | None]) -> list[list[Turn]]:
    """Split `messages` at each `None` or, if the export has no session events, at Rasa's default timeout."""
    has_session_events = any(message is None for message in messages)
    sessions: list[list[Turn]] = [[]]
    last_user_time = None
    for message in messages:
        if message is None:
            sessions.append([])
            continue
        if message.speaker == USER and message.start is not None and not has_session_events:
            if (
                last_user_time is not None
                and message.start - last_user_time > _DEFAULT_SESSION_TIMEOUT_SECONDS
            ):
                sessions.append([])
            last_user_time = message.start
        sessions[-1].append(message)
    return sessions


def _resolve_payloads(messages: list[Turn], source: Source) -> list[Turn]:
    """Return the `messages` that have text, with each payload replaced by the title of its button."""
    titles: dict[str, str] = {}
    for message in messages:
        if message.speaker == BOT:
            titles |= _find_button_titles(message.extra.get("data"))
        elif (text := remove_payload(message.text)) is not None and _was_parsed_as_payload(message):
            message.extra["payload"] = message.text
            message.text = text or titles.get("".join(message.text.split()), "")
            if not message.text:
                source.notes["Payloads that match no button's title were skipped: {count}."] += 1
    return [message for message in messages if message.text]


def _was_parsed_as_payload(message: Turn) -> bool:
    """Return whether Rasa took the intent from the text. It classifies `/name` if `name` is no intent."""
    intent = str(message.extra.get("source_intent", "")).partition("/")[0]
    return message.text.strip().startswith((f"/{intent}", "/SetSlots("))


def _find_button_titles(data: Any) -> dict[str, str]:
    """Return the title for each payload, without whitespace, of the buttons at any depth of `data`."""
    titles = {}
    if isinstance(data, dict) and isinstance(data.get("payload"), str) and isinstance(data.get("title"), str):
        titles["".join(data["payload"].split())] = data["title"]
    for child in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        titles |= _find_button_titles(child)
    return titles


def _build_dialogue(id: str | None, turns: list[Turn]) -> Dialogue:
    """Return a dialogue whose times are seconds from its first message, with that time in `meta.date`."""
    start_time = min((turn.start for turn in turns if turn.start is not None), default=None)
    if start_time is None:
        return Dialogue(turns, id)
    for turn in turns:
        turn.start = None if turn.start is None else round(turn.start - start_time, 3)
    date = datetime.fromtimestamp(start_time, UTC).isoformat(timespec="milliseconds")
    return Dialogue(turns, id, {"date": date})
