"""Apply the page's edits to a dialogue, with optimistic concurrency control."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from turnsense.dialogue import Attribute, Dialogue, Evidence, Finding, Turn, turn_from_dict
from turnsense.errors import InputError, TurnsenseError
from turnsense.formats.validation import validate_turn
from turnsense.labelling.labels import FieldName, remove_confidences

_MAX_NAME_LENGTH = 200


class Change(Struct, forbid_unknown_fields=True):
    """An edit of one field, in JSON form. An absent `before` or `after` means unlabelled.

    `turn` is the turn index, or None for the dialogue's own `labels`.
    """

    turn: int | None
    field: FieldName
    before: Any | UnsetType = UNSET
    after: Any | UnsetType = UNSET


class ConflictError(TurnsenseError):
    """The stored value of a field is neither the `before` nor the `after` of a change."""


def apply_changes(dialogue: Dialogue, changes: Sequence[Change]) -> Dialogue:
    """Return a copy of `dialogue` with all `changes`, and without confidences. Retrying is idempotent."""
    dialogue = replace(dialogue, turns=list(dialogue.turns))
    for change in changes:
        if change.turn is None:
            if change.field != "labels":
                raise InputError(
                    f"`field` is {change.field!r}, but a change without a `turn` edits `labels`."
                )
            dialogue.labels = _apply_change(Turn("", labels=dialogue.labels), change).labels
        elif 0 <= change.turn < len(dialogue.turns):
            turn = dialogue.turns[change.turn] = _apply_change(dialogue.turns[change.turn], change)
            if change.field == "findings":
                _validate_finding_spans(turn.findings or (), dialogue.turns)
        else:
            raise InputError(f"There is no turn {change.turn}: the conversation has {len(dialogue.turns)}.")
    return remove_confidences(dialogue)


def validate_label_name(name: object) -> None:
    if isinstance(name, str) and not 0 < len(name.strip()) <= _MAX_NAME_LENGTH:
        raise InputError(f"A label name must have 1 to {_MAX_NAME_LENGTH} characters.")


def _apply_change(turn: Turn, change: Change) -> Turn:
    new_value = _decode_value(turn, change.field, change.after)
    if getattr(turn, change.field) not in (new_value, _decode_value(turn, change.field, change.before)):
        subject = "The conversation" if change.turn is None else f"Turn {change.turn + 1}"
        raise ConflictError(
            f"{subject} was changed elsewhere, perhaps in another tab. Your edit was not saved."
        )
    turn = replace(turn, **{change.field: new_value})
    validate_turn(turn)
    for name in _list_label_names(turn, change.field):
        validate_label_name(name)
    return turn


def _decode_value(turn: Turn, field: FieldName, data: Any) -> Any:
    decoded_turn = turn_from_dict({"text": turn.text} | ({} if data is UNSET else {field: data}))
    if data is not None and field in decoded_turn.extra:  # a shared key with the wrong type passes through
        raise InputError(f"`{field}` has the wrong type. docs/formats.md describes the native format.")
    return getattr(decoded_turn, field)


def _list_label_names(turn: Turn, field: FieldName) -> Iterable[object]:
    names: dict[FieldName, Iterable[object]] = {
        "intent": [turn.intent],
        "intents": turn.intents or (),
        "slots": [slot.name for slot in turn.slots or ()],
        "findings": [finding.concept for finding in turn.findings or ()],
        "state": turn.state or (),
        "labels": turn.labels or (),
        "speaker_role": [turn.speaker_role],
    }
    return names[field]


def _validate_finding_spans(findings: Iterable[Finding], turns: Sequence[Turn]) -> None:
    for finding in findings:
        spans: list[Evidence | Attribute] = [*(finding.evidence or ()), *(finding.attributes or ())]
        for span in spans:
            if not 0 <= span.turn < len(turns):
                raise InputError(f"{finding.concept!r} cites turn {span.turn}, of {len(turns)} turns.")
            if not 0 <= (span.start or 0) <= (span.end or 0) <= len(turns[span.turn].text):
                raise InputError(f"A span of {finding.concept!r} lies outside the text of turn {span.turn}.")
