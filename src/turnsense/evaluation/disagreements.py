"""Describe where a model's predictions differ from the labels, for a person who reviews them."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from turnsense.dialogue import OUT_OF_SCOPE, Dialogue, Turn, get_value_key
from turnsense.tasks.classification.fields import format_value, get_labels, normalise_value
from turnsense.tasks.state.labels import get_spellings

# Keys of a wrong turn in an errors file. A table shows only the second, which is text, as a column.
PREDICTED_KEY, DISAGREEMENT_KEY = "predicted", "disagreement"


def describe_disagreement(expected: Turn | Dialogue, predicted: Turn | Dialogue) -> str | None:
    """Return a sentence with the predictions that differ from the labels of `expected`, or None."""
    predicted_labels = get_labels(predicted)
    differences = [
        f"{field}: {format_value(predicted_labels[field])}"
        for field, value in get_labels(expected).items()
        if normalise_value(predicted_labels.get(field, value)) != normalise_value(value)
    ]
    if isinstance(expected, Turn) and isinstance(predicted, Turn):
        differences = [*_iterate_turn_differences(expected, predicted), *differences]
    return f"The model predicts {'; '.join(differences)}" if differences else None


def remove_disagreements(dialogue: Dialogue) -> Dialogue:
    """Return `dialogue` without the keys that an errors file adds. Any other dialogue is unchanged."""
    if not any(DISAGREEMENT_KEY in turn.extra and PREDICTED_KEY in turn.extra for turn in dialogue.turns):
        return dialogue
    turns = [replace(turn, extra=_remove_keys(turn.extra)) for turn in dialogue.turns]
    return replace(dialogue, turns=turns, extra=_remove_keys(dialogue.extra))


def _remove_keys(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in (PREDICTED_KEY, DISAGREEMENT_KEY)}


def _iterate_turn_differences(expected: Turn, predicted: Turn) -> Iterator[str]:
    predictions = _describe_label_sets(predicted)
    for field, labels in _describe_label_sets(expected).items():
        if predictions.get(field, labels) != labels:
            yield ", ".join(sorted(predictions[field])) or f"no {field}"
    if expected.state is not None and predicted.state is not None:
        spellings, values = get_spellings(expected), get_spellings(predicted)
        for name in sorted(spellings.keys() | values.keys()):
            if name not in values:
                yield f"no state for {name}"
            elif get_value_key(values[name][0]) not in map(get_value_key, spellings.get(name, ())):
                yield f"the state {name}={values[name][0]}"


def _describe_label_sets(turn: Turn) -> dict[str, set[str]]:
    """Return a comparable description of the labelled intents, slots and findings of `turn`."""
    descriptions: dict[str, set[str]] = {}
    if turn.intents is not None:
        descriptions["intent"] = set(turn.intents or [OUT_OF_SCOPE])
    elif turn.intent is not UNSET:
        descriptions["intent"] = {turn.intent or OUT_OF_SCOPE}
    if turn.slots is not None:
        slots = [*turn.slots, *(turn.rejected_slots or ())]
        descriptions["slots"] = {f"{slot.name} “{turn.text[slot.start : slot.end]}”" for slot in slots}
    if turn.findings is not None:
        descriptions["findings"] = {f"{item.concept.casefold()} {item.status}" for item in turn.findings}
    return descriptions
