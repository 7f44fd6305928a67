"""Duplicate texts with different labels, and test data that is also training data."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial

from turnsense.checks.report import Example
from turnsense.checks.turns import IndexedTurn, normalise_text

_MAX_OVERLAP_FRACTION = 0.8


def find_conflicting_duplicates(turns: Sequence[IndexedTurn]) -> Iterator[Example]:
    """Yield the `turns` with equal text and equal context but different labels."""
    for format_label in (_format_intent, _format_slots, _format_findings):
        yield from _find_conflicts(turns, format_label)
    for field in dict.fromkeys(label.partition("=")[0] for indexed in turns for label in indexed.labels):
        yield from _find_conflicts(turns, partial(_format_field, field))


def _find_conflicts(
    turns: Iterable[IndexedTurn], format_label: Callable[[IndexedTurn], str | None]
) -> Iterator[Example]:
    turns_by_context: dict[Hashable, dict[str, IndexedTurn]] = {}
    history_hash = 0
    for indexed in turns:
        utterance = (indexed.turn.speaker, indexed.normalised_text)
        history_hash = hash((history_hash if indexed.turn_index else 0, utterance))
        if (label := format_label(indexed)) is not None:
            # The previous intent summarises the history for intents. Other labels depend on all of it.
            intent_context = (utterance, indexed.previous_text, indexed.previous_intent)
            context = intent_context if format_label is _format_intent else history_hash
            turns_by_context.setdefault(context, {}).setdefault(label, indexed)
    for turns_by_label in turns_by_context.values():
        if len(turns_by_label) > 1:
            (label, first), *others = turns_by_label.items()
            conflicts = "; ".join(
                f"{other_label} in {other.dialogue_id}, turn {other.turn_index}"
                for other_label, other in others
            )
            yield first.create_example(f"{label} here, but {conflicts}")


def _format_intent(indexed: IndexedTurn) -> str | None:
    return indexed.intent


def _format_slots(indexed: IndexedTurn) -> str | None:
    turn = indexed.turn
    if turn.slots is None:
        return None
    pairs = (f"{slot.name}={normalise_text(turn.text[slot.start : slot.end])}" for slot in turn.slots)
    return ", ".join(sorted(pairs)) or "no slots"


def _format_findings(indexed: IndexedTurn) -> str | None:
    if indexed.turn.findings is None:
        return None
    pairs = (f"{finding.concept}={finding.status}" for finding in indexed.turn.findings)
    return ", ".join(sorted(pairs)) or "no findings"


def _format_field(field: str, indexed: IndexedTurn) -> str | None:
    return next((label for label in indexed.labels if label.startswith(f"{field}=")), None)


def find_test_overlap(
    training_turns: Iterable[IndexedTurn], test_dialogues: Iterable[Sequence[IndexedTurn]]
) -> Iterator[Example]:
    """Yield the `test_dialogues` with over `_MAX_OVERLAP_FRACTION` of their text in `training_turns`."""
    dialogue_ids: dict[str, str | int] = {}
    for indexed in training_turns:
        dialogue_ids.setdefault(indexed.normalised_text, indexed.dialogue_id)
    for turns in test_dialogues:
        shared_turns = [indexed for indexed in turns if indexed.normalised_text in dialogue_ids]
        shared_length = sum(len(indexed.normalised_text) for indexed in shared_turns)
        total_length = sum(len(indexed.normalised_text) for indexed in turns)
        if shared_length > _MAX_OVERLAP_FRACTION * total_length:
            longest = max(shared_turns, key=lambda indexed: len(indexed.normalised_text))
            yield longest.create_example(
                f"{shared_length / total_length:.0%} of its text is in training, "
                f"this in {dialogue_ids[longest.normalised_text]}"
            )
