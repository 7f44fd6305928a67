"""Redact a whole dialogue: its text, the offsets of its labels, and every other field."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from turnsense.dialogue import (
    Attribute,
    Dialogue,
    Entity,
    Evidence,
    Finding,
    HistoryEntry,
    Lexicon,
    Record,
    Slot,
    Turn,
    require_dialogues,
)
from turnsense.entities import extract_entities
from turnsense.redaction.detection import detect_spans
from turnsense.redaction.field_values import find_field_values, find_label_value, normalise_value
from turnsense.redaction.fields import FieldRedactor
from turnsense.redaction.placeholders import PlaceholderRegistry, format_slot_type
from turnsense.redaction.tokens import Span, Transcript, split_text_words
from turnsense.redaction.word_timings import redact_word_timings
from turnsense.text.edits import EditedText
from turnsense.text.placeholders import PLACEHOLDER

_Record = TypeVar("_Record", bound=Record)
_Label = TypeVar("_Label", Slot, Entity, Evidence, Attribute)
_HEX_TO_LETTERS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")


def redact(dialogues: Iterable[Dialogue], *, slots: Collection[str] = ()) -> Iterator[Dialogue]:
    """Lazily yield a copy of each of `dialogues` with placeholders, such as `[NAME_1]`, for personal data.

    Replaces names, phone, card and account numbers, addresses, emails and birth dates, and the labelled or
    predicted slots that `slots` names. Labels keep their positions, and other fields lose their copies.
    """
    return (redact_dialogue(dialogue, slots) for dialogue in require_dialogues(dialogues))


def redact_dialogue(
    dialogue: Dialogue, slots: Collection[str] = (), predicted: Dialogue | None = None
) -> Dialogue:
    """Return `dialogue` without personal data, as `redact` describes. The argument is not modified.

    `predicted` is a model's output for `dialogue`. Its `slots` are replaced too, but are not copied.
    """
    slot_names = frozenset([slots] if isinstance(slots, str) else slots)
    registry = PlaceholderRegistry(msgspec.json.encode(dialogue, enc_hook=str).decode())
    redacted = _RedactionPass(dialogue, registry, slot_names).run(predicted)
    # A placeholder is context for its neighbours, so repeat until a second redaction would change nothing.
    previous = dialogue
    while redacted != previous:
        previous, redacted = redacted, _RedactionPass(redacted, registry, slot_names).run()
    if redacted.id != dialogue.id:
        # Distinct ids must stay distinct, and a digest of the original could be reversed by enumeration.
        digest = hashlib.sha256(msgspec.json.encode(redacted, enc_hook=str)).hexdigest()[:12]
        redacted = replace(redacted, id=f"{redacted.id}-{digest.translate(_HEX_TO_LETTERS)}")
    return redacted


class _RedactionPass:
    def __init__(self, dialogue: Dialogue, registry: PlaceholderRegistry, slot_names: frozenset[str]) -> None:
        self._dialogue, self._registry, self._slot_names = dialogue, registry, slot_names
        self._fields = FieldRedactor(registry)
        self._speakers: dict[str | None, str] = {}  # the labels that change
        self._texts: dict[int, EditedText] = {}  # of the turns that change, by index

    def run(self, predicted: Dialogue | None = None) -> Dialogue:
        dialogue, fields = self._dialogue, self._fields
        self._add_field_values()
        self._edit_texts([*self._find_slot_spans(dialogue), *self._find_slot_spans(predicted)])
        lexicon = dialogue.lexicon and msgspec.convert(
            {key: fields.redact_value(value) for key, value in msgspec.to_builtins(dialogue.lexicon).items()},
            Lexicon,
        )
        return replace(
            dialogue,
            turns=[self._redact_turn(index, turn) for index, turn in enumerate(dialogue.turns)],
            id=self._redact_id(dialogue.id),
            meta=fields.redact_value(dialogue.meta, is_word_list=None),
            labels=dialogue.labels and fields.redact_labels(dialogue.labels),
            lexicon=lexicon,
            findings=dialogue.findings and list(map(self._redact_finding, dialogue.findings)),
            history=dialogue.history and list(map(self._redact_history_entry, dialogue.history)),
            extra=fields.redact_value(dialogue.extra, is_word_list=None),
        )

    def _redact_id(self, id: str | int | None) -> Any:
        if isinstance(id, str) and PLACEHOLDER.search(id):  # its digest could be detected as a name
            return self._fields.redact_string(id, is_detected=False)
        return self._fields.redact_value(id)

    def _add_field_values(self) -> None:
        """Register the speakers' names and the fields whose keys mark them as personal data."""
        dialogue = self._dialogue
        for speaker in dict.fromkeys(turn.speaker for turn in dialogue.turns):
            if speaker and (label_span := find_label_value(speaker)):
                type, start, end = label_span
                text = speaker[start:end]
                placeholder = self._add_value(type, normalise_value(type, text), text, is_exact=True)
                self._speakers[speaker] = speaker[:start] + placeholder + speaker[end:]
        containers = [dialogue.meta, dialogue.labels, dialogue.extra]
        containers += [fields for turn in dialogue.turns for fields in (turn.extra, turn.labels) if fields]
        for type, text in dict.fromkeys(find_field_values(containers)):
            self._add_value(type, normalise_value(type, text), text)

    def _add_value(self, type: str, value: str, text: str, *, is_exact: bool = False) -> str:
        placeholder = self._registry.assign_placeholder(type, value, is_exact=is_exact)
        self._fields.add_value(type, value, text, placeholder)
        return placeholder

    def _find_slot_spans(self, dialogue: Dialogue | None) -> Iterator[Span]:
        for index, turn in enumerate(dialogue.turns if dialogue and self._slot_names else ()):
            for slot in (*(turn.slots or ()), *(turn.rejected_slots or ())):
                start, end = max(slot.start, 0), min(slot.end, len(turn.text))
                if slot.name not in self._slot_names or start >= end:
                    continue
                for match in PLACEHOLDER.finditer(turn.text):
                    if match.start() < end and start < match.end():
                        start, end = min(start, match.start()), max(end, match.end())
                if words := split_text_words(turn.text[start:end]):
                    yield Span(index, start, end, format_slot_type(slot.name), " ".join(words))

    def _edit_texts(self, slot_spans: list[Span]) -> None:
        turns = self._dialogue.turns
        transcript = Transcript((turn.speaker, turn.text) for turn in turns)
        edits = defaultdict(list)
        for span in detect_spans(transcript, self._fields.name_words, slot_spans):
            text = turns[span.turn].text[span.start : span.end]
            placeholder = self._add_value(span.type, span.value, text)
            edits[span.turn].append((span.start, span.end, placeholder))
            if span.type == "BIRTH_DATE":
                for entity in extract_entities(span.value, types="date"):
                    for date in filter(None, (entity.value, *(entity.candidates or ()))):
                        self._fields.add_value(span.type, date, date, placeholder)
        for index, turn_edits in edits.items():
            text_edit = self._texts[index] = EditedText(turns[index].text, turn_edits)
            self._fields.add_replacement(text_edit.original, text_edit.text)
            for slot in (*(turns[index].slots or ()), *(turns[index].rejected_slots or ())):
                if text_edit.is_edited(slot.start, slot.end):
                    replacement = text_edit.text[slice(*text_edit.map_span(slot.start, slot.end))]
                    for copy in (text_edit.original[slot.start : slot.end], slot.value):
                        if isinstance(copy, str | int):
                            self._fields.add_replacement(str(copy), replacement)

    def _redact_turn(self, index: int, turn: Turn) -> Turn:
        changes: dict[str, Any] = {}
        extra = turn.extra
        if text := self._texts.get(index):
            changes["text"] = text.text
            extra = extra and redact_word_timings(extra, text)
        if turn.speaker in self._speakers:
            changes["speaker"] = self._speakers[turn.speaker]
        if extra or turn.extra:
            changes["extra"] = self._fields.redact_value(extra)
        if turn.labels:
            changes["labels"] = self._fields.redact_labels(turn.labels)
        for key in ("slots", "rejected_slots", "entities"):
            if labels := getattr(turn, key):
                changes[key] = [self._redact_label(label, index) for label in labels]
        if turn.findings:
            changes["findings"] = list(map(self._redact_finding, turn.findings))
        if turn.state or turn.state_details:
            changes |= self._redact_state(turn)
        return replace(turn, **changes) if changes else turn

    def _redact_state(self, turn: Turn) -> dict[str, Any]:
        original_state = turn.state or {}
        state = {key: self._redact_state_value(key, value) for key, value in original_state.items()}
        details = {
            key: replace(
                self._redact_extra(detail),
                value=state[key]
                if state.get(key) != original_state.get(key) and detail.value is not None
                else self._fields.redact_value(detail.value),
            )
            for key, detail in (turn.state_details or {}).items()
        }
        return {"state": turn.state and state, "state_details": turn.state_details and details}

    def _redact_state_value(self, key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._redact_state_value(key, item) for item in value]
        is_selected = key in self._slot_names and value not in (None, "dontcare")
        if is_selected and (words := split_text_words(str(value))):
            return self._registry.assign_placeholder(format_slot_type(key), " ".join(words))
        # The detectors have seen a state value in its context, so only known values are replaced.
        return (
            self._fields.redact_string(value, is_detected=False)
            if isinstance(value, str)
            else self._fields.redact_value(value)
        )

    def _redact_label(self, label: _Label, turn_index: int) -> _Label:
        """Move `label` to its offsets in the redacted text, and rewrite its copies of that text."""
        label = self._redact_extra(label)
        if label.start is None or label.end is None:
            return replace(label, text=label.text and self._fields.redact_string(label.text))
        text = self._texts.get(turn_index)
        is_edited = text is not None and text.is_edited(label.start, label.end)
        changes: dict[str, Any] = {}
        if text is not None:
            changes["start"], changes["end"] = text.map_span(label.start, label.end)
            if is_edited:
                replacement = text.text[changes["start"] : changes["end"]]
                changes |= {
                    key: replacement for key in ("text", "value") if getattr(label, key, None) is not None
                }
                changes |= {"candidates": None} if isinstance(label, Entity) else {}
        if isinstance(label, Slot | Entity) and not is_edited and isinstance(label.value, str):
            changes["value"] = self._fields.redact_string(label.value, is_detected=False)
        return replace(label, **changes)

    def _redact_finding(self, finding: Finding) -> Finding:
        return replace(
            self._redact_extra(finding),
            evidence=finding.evidence and [self._redact_label(item, item.turn) for item in finding.evidence],
            attributes=finding.attributes
            and [self._redact_label(item, item.turn) for item in finding.attributes],
        )

    def _redact_history_entry(self, entry: HistoryEntry) -> HistoryEntry:
        return replace(
            self._redact_extra(entry),
            text=self._fields.redact_string(entry.text, is_detected=False),
            evidence=entry.evidence and [self._redact_label(item, item.turn) for item in entry.evidence],
        )

    def _redact_extra(self, record: _Record) -> _Record:
        return replace(record, extra=self._fields.redact_value(record.extra)) if record.extra else record
