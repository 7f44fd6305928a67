"""The response bodies of the labelling routes. Field names are the JSON keys that the page reads."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from turnsense.dialogue import Dialogue, Scalar
from turnsense.labelling.labels import get_editable_fields, has_labels
from turnsense.labelling.review_queue import ReviewItem
from turnsense.labelling.suggestions import list_suggestions
from turnsense.labelling.vocabulary import LabelVocabulary

ListName: TypeAlias = Literal["todo", "labelled", "skipped", "review"]
_PREVIEW_LENGTH = 120


class DialogueEntry(Struct):
    key: str
    id: str | None
    opening: str
    turns: int
    labelled_turns: int


class TurnView(Struct):
    text: str
    speaker: str | None
    labels: dict[str, Any]
    suggested: dict[str, Any]
    review_reasons: list[str]


class DialogueView(Struct, kw_only=True):
    key: str
    id: str | None
    held_out: bool
    turns: list[TurnView]
    note: str | None
    labels: dict[str, Scalar | None] | None
    suggested_labels: dict[str, Scalar | None] | None


class ModelRow(Struct):
    number: int
    path: str
    turns: int | None  # that a retrained model was trained on
    scores: dict[str, float]
    in_use: bool


class TrainingStatus(Struct, frozen=True):
    running: bool = False
    percent: int | None = None
    left: str | None = None  # remaining time, as minutes:seconds
    error: str | None = None


class Overview(Struct, kw_only=True):
    file: str
    counts: dict[ListName, int]
    labelled_turns: int
    choosing: bool  # true until the first ranking is complete
    reviewing: bool  # true while the review list is being computed
    notes: list[str]
    names: LabelVocabulary
    training: TrainingStatus
    models: list[ModelRow]
    scored_dialogues: int
    scored_turns: int


def create_entry(key: str, dialogue: Dialogue, first_turn_index: int = 0) -> DialogueEntry:
    turns = dialogue.turns
    preview = " · ".join(
        turn.text[:_PREVIEW_LENGTH] for turn in turns[first_turn_index : first_turn_index + 3]
    )
    labelled_turn_count = sum(map(has_labels, turns))
    return DialogueEntry(
        key, _format_id(dialogue), preview[:_PREVIEW_LENGTH], len(turns), labelled_turn_count
    )


def create_dialogue_view(
    key: str,
    dialogue: Dialogue,
    tagged: Dialogue,
    *,
    is_held_out: bool,
    note: str | None,
    review_items: Sequence[ReviewItem],
) -> DialogueView:
    """Combine the labels of `dialogue` with the predictions of its copy `tagged`."""
    turns = [
        TurnView(turn.text, turn.speaker, get_editable_fields(turn), suggestions, [])
        for turn, suggestions in zip(dialogue.turns, list_suggestions(tagged), strict=True)
    ]
    for item in review_items:
        turns[item.turn_index].review_reasons.append(item.reason)
    return DialogueView(
        key=key,
        id=_format_id(dialogue),
        held_out=is_held_out,
        turns=turns,
        note=note,
        labels=dialogue.labels,
        suggested_labels=tagged.labels,
    )


def _format_id(dialogue: Dialogue) -> str | None:
    return None if dialogue.id is None else str(dialogue.id)
