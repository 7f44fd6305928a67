"""Convert a tagged turn, or a button payload, to Rasa's parse result."""

import re
from collections.abc import Container
from datetime import datetime
from typing import Any

import msgspec
from msgspec import UNSET

from turnsense.dialogue import ModelSettings, Slot, Turn
from turnsense.entities import convert_to_duckling, extract_entities
from turnsense.formats.limits import check_depth
from turnsense.formats.rasa.markup import FALLBACK
from turnsense.server.rasa_schemas import RasaEntity, RasaIntent, RasaParse

_FALLBACK_THRESHOLD = 0.3  # of the FallbackClassifier in Rasa's default pipeline
_EXTRACTOR_NAME = "turnsense"
_PAYLOAD_PATTERN = re.compile(
    r"/(?P<intent>[^{@]++)(?:@(?P<confidence>[0-9.]++))?\s*+(?P<entities>\{.+\})?(?P<rest>.*)", re.DOTALL
)


def convert_turn(turn: Turn, synonyms: Container[str], settings: ModelSettings) -> RasaParse:
    """Return the parse result of `turn`. `synonyms` holds the canonical values of the model's lexicon."""
    entities = [_convert_slot(slot, synonyms) for slot in turn.slots or ()]
    if settings.entity_types:
        now = datetime.now().astimezone()  # Rasa sends no reference time
        matches = convert_to_duckling(extract_entities(turn.text, now, types=settings.entity_types), now)
        entities += msgspec.convert(matches, list[RasaEntity])
    parse = _build_parse(turn.text, _rank_intents(turn, settings), entities)
    parse.state = UNSET if turn.state is None else turn.state
    parse.intents = UNSET if turn.intents is None else turn.intents
    return parse


def _rank_intents(turn: Turn, settings: ModelSettings) -> list[RasaIntent]:
    threshold = (
        _FALLBACK_THRESHOLD if settings.out_of_scope_threshold is None else settings.out_of_scope_threshold
    )
    confidence = 1.0 if turn.confidence is None else turn.confidence
    runners_up = [(runner_up.intent, runner_up.confidence) for runner_up in turn.runners_up or ()]
    ranking = [
        RasaIntent(name, probability)
        for intent, probability in [
            (_get_combined_name(turn, settings) or turn.intent, confidence),
            *runners_up,
        ]
        if (name := settings.out_of_scope_intent if intent is None else intent)
    ]
    if turn.intent is UNSET or (turn.intent is None and not settings.out_of_scope_intent):
        return [RasaIntent(FALLBACK, confidence), *ranking]
    if turn.intent is None and _is_threshold_rejection(
        confidence, [probability for _, probability in runners_up]
    ):
        return [RasaIntent(FALLBACK, threshold), *ranking[1:]]
    return [RasaIntent(FALLBACK, threshold), *ranking] if confidence < threshold else ranking


def _is_threshold_rejection(confidence: float, runner_up_confidences: list[float]) -> bool:
    """Return whether out of scope results from the threshold, and is not the most probable class.

    Its confidence is then the complement of the best intent's, so the values are not one distribution.
    """
    return (
        confidence < max(runner_up_confidences, default=0) or confidence + sum(runner_up_confidences) > 1.001
    )


def _get_combined_name(turn: Turn, settings: ModelSettings) -> str | None:
    """Return the project's name for the intents of `turn`, such as `a+b`. Its domain has no other names."""
    for name in settings.combined_intents or ():
        if {part.strip() for part in name.split(settings.intent_separator)} == set(turn.intents or ()):
            return name
    return None


def parse_payload(text: str, model_intents: Container[str]) -> RasaParse | None:
    """Parse `/intent@0.9{"entity": "value"}`, ignoring text after it as Rasa does. Return None otherwise.

    Rasa accepts only the intents of its domain. An intent that only buttons send is not in `model_intents`,
    so an unknown name is accepted if it is one word and the syntax is unambiguous.
    """
    text = text.strip()
    if not (match := _PAYLOAD_PATTERN.fullmatch(text)):
        return None
    name = match["intent"].strip()
    has_payload_syntax = match["entities"] or match["confidence"] or not match["rest"]
    if name not in model_intents and not (has_payload_syntax and len(name.split()) == 1):
        return None
    entities = [
        RasaEntity(entity_type, *match.span("entities"), value, _EXTRACTOR_NAME)
        for entity_type, values in _decode_entities(match["entities"] or "{}").items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return _build_parse(text, [RasaIntent(name, _parse_confidence(match["confidence"] or "1"))], entities)


def _decode_entities(text: str) -> dict[str, Any]:
    try:
        entities = msgspec.json.decode(text, type=dict)
    except (msgspec.DecodeError, RecursionError):
        return {}  # as in Rasa
    check_depth(entities)
    return entities


def _parse_confidence(text: str) -> float:
    try:
        return min(float(text), 1.0)
    except ValueError:
        return 0.0  # as in Rasa


def _build_parse(text: str, ranking: list[RasaIntent], entities: list[RasaEntity]) -> RasaParse:
    """Merge retrieval intents: in Rasa, `faq/hours` is the intent `faq` with the response key `faq/hours`."""
    confidences: dict[str, float] = {}
    for intent in ranking:
        name = intent.name.partition("/")[0]
        confidences[name] = confidences.get(name, 0.0) + intent.confidence
    merged_ranking = [RasaIntent(name, round(confidence, 4)) for name, confidence in confidences.items()]
    parse, top_intent = RasaParse(text, merged_ranking[0], entities, merged_ranking), ranking[0]
    if "/" in top_intent.name:
        response = {
            "intent_response_key": top_intent.name,
            "utter_action": f"utter_{top_intent.name}",
            "confidence": top_intent.confidence,
        }
        parse.response_selector = {
            "all_retrieval_intents": [parse.intent.name],
            parse.intent.name: {"response": response},
        }
    return parse


def _convert_slot(slot: Slot, synonyms: Container[str]) -> RasaEntity:
    value = slot.value if isinstance(slot.value, str) and slot.value in synonyms else slot.text
    group = None if slot.group is None else str(slot.group)
    normalised = None if slot.value == value else slot.value
    return RasaEntity(
        slot.name, slot.start, slot.end, value, _EXTRACTOR_NAME, slot.confidence, slot.role, group, normalised
    )
