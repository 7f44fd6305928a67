"""Validate an LLM's response against the label specification, and write its labels to a dialogue."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import UNSET, UnsetType

from turnsense.dialogue import STATUSES, Dialogue, Finding, Slot, Turn
from turnsense.formats.label_specification import LabelDefinition, LabelSpecification
from turnsense.text.phrase_matcher import PhraseMatcher, find_words
from turnsense.training.teachers.llm_prompt import LabelRequest
from turnsense.training.teachers.llm_redaction import OutgoingTurn


class ResponseParser:
    """Counts the labels that it accepts and those that it drops."""

    def __init__(self, specification: LabelSpecification) -> None:
        self._specification = specification
        self.accepted_label_count = self.invalid_label_count = self.dropped_span_count = 0

    def apply_response(
        self, content: Mapping[str, Any], request: LabelRequest, turns: list[OutgoingTurn], dialogue: Dialogue
    ) -> None:
        """Write the labels in `content` to `dialogue`, whose turns were sent as `turns`."""
        items, values = _get_object(content.get("turns")), _get_object(content.get("labels"))
        for index in request.turn_indices:
            self._apply_turn_labels(_get_object(items.get(str(index))), turns[index], dialogue.turns[index])
        for field in self._specification.labels if request.has_dialogue_labels else ():
            value = self._parse_name(values.get(field.name, UNSET), field.values)
            if value is not UNSET and (dialogue.labels or {}).get(field.name, "") == "":
                dialogue.labels = (dialogue.labels or {}) | {field.name: value}

    def _apply_turn_labels(self, item: Mapping[str, Any], outgoing: OutgoingTurn, turn: Turn) -> None:
        specification = self._specification
        if specification.intents:
            turn.intent = self._parse_name(item.get("intent", UNSET), specification.intents)
        if specification.slots and self._check_label(isinstance(item.get("slots"), list)):
            turn.slots = self._parse_slots(item["slots"], outgoing)
        if specification.findings and self._check_label(isinstance(item.get("findings"), list)):
            turn.findings = self._parse_findings(item["findings"])

    def _parse_findings(self, items: list[Any]) -> list[Finding] | None:
        """Return None (unlabelled) if `items` give one concept two statuses."""
        pairs = dict.fromkeys(
            (concept, item["status"])
            for item in map(_get_object, items)
            if self._check_label(item.get("status") in STATUSES)
            and (concept := self._parse_name(item.get("concept") or UNSET, self._specification.findings))
        )
        is_consistent = self._check_label(len(pairs) == len({concept for concept, _ in pairs}))
        return [Finding(*pair) for pair in pairs] if is_consistent else None

    def _parse_slots(self, items: list[Any], outgoing: OutgoingTurn) -> list[Slot]:
        """Locate the longest texts first, so that a short one is not found inside another slot."""
        slots: list[Slot] = []
        for item in sorted(map(_get_object, items), key=lambda item: -len(str(item.get("text")))):
            if not (name := self._parse_name(item.get("name") or UNSET, self._specification.slots)):
                continue
            for span in _find_occurrences(str(item.get("text") or "").strip(), outgoing.text):
                start, end = outgoing.restore_span(*span)
                if all(end <= slot.start or slot.end <= start for slot in slots):
                    slots.append(Slot(name, start, end))
                    break
            else:
                self.dropped_span_count += 1
        return sorted(slots, key=lambda slot: slot.start)

    def _parse_name(self, value: object, definitions: Iterable[LabelDefinition]) -> str | UnsetType | None:
        """Return the defined name that `value` spells, None for null, or `UNSET` for any other value."""
        key = str(value).strip().casefold()
        names = (definition.name for definition in definitions if definition.name.casefold() == key)
        name = None if value is None else UNSET if value is UNSET else next(names, UNSET)
        self._check_label(name is not UNSET)
        return name

    def _check_label(self, is_valid: bool) -> bool:
        self.accepted_label_count += is_valid
        self.invalid_label_count += not is_valid
        return is_valid


def _get_object(value: object) -> dict[str, Any]:
    """A `value` of another type becomes an empty object, whose labels then count as missing."""
    return value if isinstance(value, dict) else {}


def _find_occurrences(phrase: str, text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of `phrase` in `text`: exact ones, then those with other case or punctuation."""
    if not phrase:
        return
    inner_offsets = {offset for word in find_words(text) for offset in range(word.start() + 1, word.end())}
    for pattern in (re.escape(phrase), f"(?i){re.escape(phrase)}"):
        spans = (match.span() for match in re.finditer(pattern, text))
        yield from filter(inner_offsets.isdisjoint, spans)
    yield from ((start, end) for start, end, _ in PhraseMatcher([(phrase, True)]).find(text))
