"""Rasa's entity markup: `[Oslo](city)`, `[NYC](city:New York)` and the JSON forms."""

import json
import re

from msgspec import Struct, ValidationError, convert

from turnsense.dialogue import Slot
from turnsense.errors import InputError
from turnsense.formats.extra_fields import get_unused_fields
from turnsense.formats.json_records import Json, decode_json

FALLBACK = "nlu_fallback"  # Rasa's intent for a message below the confidence threshold
OUT_OF_SCOPE_INTENT = "out_of_scope"  # Rasa's default intent for a request that the bot does not handle
USER, BOT = "user", "bot"

_ENTITY = re.compile(
    r"\[(?P<text>[^\[\]]+)\]"
    r"(?:\((?P<name>[^:)]{1,200})(?::(?P<value>[^)]{1,1000}))?\)"
    r"|(?P<json>\{[^}]{1,2000}\}|\[\s*\{[^\]]{1,4000}\]))"
)
# `/intent@confidence{"entity": "value"}`, or Rasa Pro's `/SetSlots(name=value)`. Rasa ignores text after the
# confidence or the entities, but text directly after the name makes the message an ordinary one.
_PAYLOAD = re.compile(
    r"/(?:SetSlots\(.*\)|[^\s{@]++\s*+(?=[{@]|$)(?:@[\d.]+)?\s*+(?:\{.*\})?)(?P<text>.*)", re.DOTALL
)


class _Entity(Struct):
    entity: str
    role: str | None = None
    group: str | int | None = None
    value: str | int | float | bool | None = None


def parse_markup(markup: str) -> tuple[str, list[Slot]]:
    """Return the text of `markup` without its annotations, and the annotations as slots."""
    segments: list[str] = []
    slots = []
    text_length = markup_offset = 0
    for match in _ENTITY.finditer(markup):
        segments += markup[markup_offset : match.start()], match["text"]
        start = text_length + match.start() - markup_offset
        text_length, markup_offset = start + len(match["text"]), match.end()
        slots += [_convert_entity(entity, start, match["text"]) for entity in _parse_entities(match)]
    return "".join(segments) + markup[markup_offset:], slots


def remove_payload(message: str) -> str | None:
    """Return the text after the payload that starts `message`, or `None` if it starts with none."""
    match = _PAYLOAD.fullmatch(message.strip())
    return match["text"].strip() if match else None


def _parse_entities(match: re.Match[str]) -> list[Json]:
    if match["name"]:
        return [{"entity": match["name"], "value": match["value"]}]
    entities = decode_json(match["json"])
    return entities if isinstance(entities, list) else [entities]


def _convert_entity(raw: Json, start: int, text: str) -> Slot:
    try:
        entity = convert(raw, _Entity)
    except ValidationError as error:
        raise InputError(f'{error}. An entity looks like [Oslo]{{"entity": "city", "role": "to"}}.') from None
    value = None if entity.value == text else entity.value
    extra = get_unused_fields(raw, {*_Entity.__struct_fields__, *Slot.__struct_fields__})
    return Slot(entity.entity, start, start + len(text), None, entity.role, entity.group, value, extra=extra)


def format_markup(text: str, slots: list[Slot]) -> str | None:
    """Return `text` annotated with `slots`, or `None` if Rasa would parse the result differently."""
    entities_by_span: dict[tuple[int, int], list[Json]] = {}
    for slot in sorted(slots, key=lambda slot: slot.start):
        entities_by_span.setdefault((slot.start, slot.end), []).append(_build_entity(slot, text))
    markup, text_offset = "", 0
    for (start, end), entities in entities_by_span.items():
        if len(entities) == 1 and len(entities[0]) == 1 and not re.search("[:)]", entities[0]["entity"]):
            annotation = f"({entities[0]['entity']})"
        else:
            annotation = json.dumps(entities if len(entities) > 1 else entities[0], ensure_ascii=False)
        markup += f"{text[text_offset:start]}[{text[start:end]}]{annotation}"
        text_offset = end
    markup += text[text_offset:]
    # Rasa has no escapes, and its pattern also matches "[a [b](c)" and "[laughs][noise]" as entities.
    if len(re.findall(r"\[[^\]]+\][(\[{]", markup)) != len(entities_by_span) or (
        entities_by_span and re.search(r"\[[^\]]*\[", markup)
    ):
        return None
    try:
        parsed_text, parsed_slots = parse_markup(markup)
    except InputError:
        return None
    parsed_spans = {(slot.start, slot.end) for slot in parsed_slots}
    return markup if parsed_text == text and parsed_spans == entities_by_span.keys() else None


def _build_entity(slot: Slot, text: str) -> Json:
    value = slot.value if has_scalar_value(slot) and slot.value != text[slot.start : slot.end] else None
    group = None if slot.group is None else str(slot.group)
    return {"entity": slot.name} | get_unused_fields({"role": slot.role, "group": group, "value": value}, ())


def has_scalar_value(slot: Slot) -> bool:
    """Return whether `slot.value` is a string or a number, the only types that the markup holds."""
    return isinstance(slot.value, str | int | float) and not isinstance(slot.value, bool)
