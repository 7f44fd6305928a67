"""Dialogue keys, and the distinction between a dialogue's labels and a model's predictions."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Literal, TypeAlias, TypeVar, get_args

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from turnsense.dialogue import Dialogue, Finding, HistoryEntry, Slot, Turn, to_dict
from turnsense.explore.uncertainty import is_labelled_by_person

FieldName: TypeAlias = Literal["intent", "intents", "slots", "findings", "state", "labels", "speaker_role"]
EDITABLE_FIELDS: tuple[FieldName, ...] = get_args(FieldName)
_Label = TypeVar("_Label", Slot, Finding, HistoryEntry)


def compute_dialogue_key(dialogue: Dialogue) -> str:
    """Return a hash of the speakers and texts, because ids may be missing, repeated or derived from paths."""
    content = [[(turn.speaker, turn.text) for turn in dialogue.turns], dialogue.lexicon]
    return hashlib.sha256(msgspec.json.encode(content)).hexdigest()[:24]


def assign_keys(dialogues: Iterable[Dialogue]) -> Iterator[tuple[str, Dialogue]]:
    """Yield each dialogue with a unique key. Duplicates get the suffixes `-1`, `-2` and so on."""
    key_counts: Counter[str] = Counter()
    for dialogue in dialogues:
        key = compute_dialogue_key(dialogue)
        yield f"{key}-{key_counts[key]}" if key_counts[key] else key, dialogue
        key_counts[key] += 1


def get_editable_fields(turn: Turn) -> dict[str, Any]:
    return {field: value for field, value in to_dict(turn).items() if field in EDITABLE_FIELDS}


def has_labels(turn: Turn) -> bool:
    optional_fields = turn.slots, turn.state, turn.findings, turn.intents, turn.labels
    return turn.intent is not UNSET or any(value is not None for value in optional_fields)


def is_labelled(dialogue: Dialogue) -> bool:
    has_training_settings = dialogue.lexicon is not None or dialogue.settings is not None
    return has_training_settings or bool(dialogue.labels) or any(map(has_labels, dialogue.turns))


def is_predicted(dialogue: Dialogue) -> bool:
    """Return whether a model wrote the labels of `dialogue`, and no person has corrected any of them."""
    has_confidences = dialogue.label_details or any(
        turn.has_confidences or turn.label_details for turn in dialogue.turns
    )
    return bool(has_confidences) and not is_labelled_by_person(dialogue)


def remove_confidences(dialogue: Dialogue) -> Dialogue:
    """Return a copy in which predictions are plain labels, which `train` accepts."""
    turns = [
        replace(
            turn,
            confidence=None,
            intent_changed=None,
            runners_up=None,
            intent_confidences=None,
            state_details=None,
            label_details=None,
            slots=_clear_confidence_fields(turn.slots),
            rejected_slots=_clear_confidence_fields(turn.rejected_slots),
            findings=_clear_confidence_fields(turn.findings),
        )
        for turn in dialogue.turns
    ]
    findings, history = (
        _clear_confidence_fields(dialogue.findings),
        _clear_confidence_fields(dialogue.history),
    )
    return replace(dialogue, turns=turns, findings=findings, history=history, label_details=None)


def _clear_confidence_fields(labels: list[_Label] | None) -> list[_Label] | None:
    return labels and [replace(label, confidence=None) for label in labels]
