"""Predictions that the page shows as suggestions until the user confirms them."""

from typing import Any

from msgspec.structs import replace

from turnsense.dialogue import Dialogue, Slot, Turn
from turnsense.labelling.labels import get_editable_fields, remove_confidences
from turnsense.runtime.model import Model


def predict_labels(model: Model, dialogue: Dialogue) -> Dialogue:
    """Tag `dialogue` with one role for each speaker: the labelled one, or else the last predicted one."""
    model_roles = {role.casefold() for role in model.card.speakers if role}
    labelled_roles = {
        name: role for name, role in _get_roles(dialogue).items() if role.casefold() in model_roles
    }
    (tagged,) = model.tag(dialogue, speakers=labelled_roles)
    roles = _get_roles(tagged)
    if any(turn.speaker_role != roles[turn.speaker] for turn in tagged.turns if turn.speaker in roles):
        (tagged,) = model.tag(dialogue, speakers=roles)
    return tagged


def infer_missing_roles(model: Model, dialogue: Dialogue) -> Dialogue:
    """Return a copy for training, in which speakers without a labelled role have an inferred one.

    A speaker who has labels is never given a role that the model gives no labels.
    """
    role_tasks = {role.casefold(): tasks for role, tasks in model.card.speakers.items() if role}
    if len(role_tasks) < 2 or all(
        turn.speaker_role or (turn.speaker or "").casefold() in role_tasks for turn in dialogue.turns
    ):
        return dialogue
    labelled_role = max(model.card.speakers, key=lambda role: len(model.card.speakers[role]))
    labelled_speakers = {
        turn.speaker for turn in dialogue.turns if turn.speaker and _has_positive_labels(turn)
    }
    turns = []
    for turn, tagged_turn in zip(dialogue.turns, predict_labels(model, dialogue).turns, strict=True):
        role = tagged_turn.speaker_role
        has_labels = turn.speaker in labelled_speakers or _has_positive_labels(turn)
        if role and has_labels and not role_tasks.get(role.casefold()):
            role = labelled_role
        turns.append(replace(turn, speaker_role=turn.speaker_role or role))
    return replace(dialogue, turns=turns)


def list_suggestions(tagged: Dialogue) -> list[dict[str, Any]]:
    """Return the editable fields of each turn, ready to save as labels, and the intent's `confidence`."""
    return [
        _get_suggested_fields(turn)
        | ({} if original.confidence is None else {"confidence": original.confidence})
        for turn, original in zip(remove_confidences(tagged).turns, tagged.turns, strict=True)
    ]


def _get_suggested_fields(turn: Turn) -> dict[str, Any]:
    """Omit slot values, which the page does not show, such as the date that "tomorrow" resolved to."""
    # A rejected value is still a span of its slot: rejection is derived from the text, not from labels.
    spans = sorted([*(turn.slots or ()), *(turn.rejected_slots or ())], key=lambda slot: slot.start)
    slots = [Slot(slot.name, slot.start, slot.end, role=slot.role, group=slot.group) for slot in spans]
    return get_editable_fields(replace(turn, slots=slots or turn.slots))


def _has_positive_labels(turn: Turn) -> bool:
    return bool(turn.intent or turn.intents or turn.slots or turn.findings)


def _get_roles(dialogue: Dialogue) -> dict[str, str]:
    return {turn.speaker: turn.speaker_role for turn in dialogue.turns if turn.speaker and turn.speaker_role}
