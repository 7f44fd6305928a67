"""Find the source of each value in state labels: a span of the text, or a closed set."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnsense.dialogue import Dialogue, Scalar, Slot, Turn, get_value_key
from turnsense.tasks.slots.schema import IMPLIED
from turnsense.tasks.state.schema import NO_PREFERENCE, ClosedValue
from turnsense.text.phrase_matcher import PhraseMatcher

_MAX_CLOSED_VALUE_COUNT = 60


class StateTarget(NamedTuple):
    """Each maps a slot's index to the value keys of its equivalent spellings."""

    values: dict[int, frozenset[str]]
    previous_values: dict[int, frozenset[str]]


def get_spellings(turn: Turn) -> dict[str, list[Scalar]]:
    """Return the set slots of `turn.state`, each with its list of equivalent spellings."""
    listed = {
        name: value if isinstance(value, list) else [value]
        for name, value in (turn.state or {}).items()
        if value is not None
    }
    return {name: values for name, values in listed.items() if values}


def collect_state_values(dialogues: Sequence[Dialogue]) -> dict[str, list[str]]:
    values = defaultdict(list)
    for dialogue in dialogues:
        for name, value, _ in _iterate_updates(dialogue):
            values[name].append(str(value))
    return dict(values)


def find_closed_values(dialogues: Sequence[Dialogue], slots: list[str]) -> list[ClosedValue]:
    """Return for each slot: None, no preference, and its most frequent values that no span gave."""
    unmentioned_counts: dict[str, Counter[str]] = defaultdict(Counter)
    spelling: dict[tuple[str, str], Scalar] = {}
    for dialogue in dialogues:
        for name, value, mentioned in _iterate_updates(dialogue):
            if not mentioned and get_value_key(value) != NO_PREFERENCE:
                unmentioned_counts[name][get_value_key(value)] += 1
                spelling.setdefault((name, get_value_key(value)), value)
    return [
        ClosedValue(slot, value)
        for slot, name in enumerate(slots)
        for value in (
            None,
            NO_PREFERENCE,
            *(
                spelling[name, key]
                for key, _ in unmentioned_counts[name].most_common(_MAX_CLOSED_VALUE_COUNT)
            ),
        )
    ]


def add_implied_spans(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    """Add spans where state values occur verbatim without a slot label, so that they can be copied."""
    labelled_slots = {
        slot.name for dialogue in dialogues for turn in dialogue.turns for slot in turn.slots or ()
    }
    update_counts: Counter[str] = Counter()
    verbatim_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for dialogue in dialogues:
        text = "\n".join(turn.text for turn in dialogue.turns).casefold()
        for name, value, mentioned in _iterate_updates(dialogue):
            update_counts[name] += 1
            if not mentioned and isinstance(value, str) and get_value_key(value) in text:
                verbatim_counts[name][get_value_key(value)] += 1
    # Among labelled spans only a slot that keeps taking new values is worth adding; the rest are closed sets.
    open_slots = {
        name
        for name, values in verbatim_counts.items()
        if name not in labelled_slots
        and sum(count == 1 and not key.isdigit() for key, count in values.items())
        > max(0.4 * update_counts[name], 3)
    }
    copied_slots = {
        name for name, values in verbatim_counts.items() if values.total() > 0.5 * update_counts[name]
    } | labelled_slots
    value_matcher = PhraseMatcher(
        (key, name)
        for name in sorted(copied_slots)
        for key in verbatim_counts.get(name, ())
        if not key.isdigit()
    )
    return [
        _add_spans(dialogue, copied_slots, open_slots, labelled_slots, value_matcher)
        for dialogue in dialogues
    ]


def _add_spans(
    dialogue: Dialogue,
    copied_slots: set[str],
    open_slots: set[str],
    labelled_slots: set[str],
    value_matcher: PhraseMatcher[str],
) -> Dialogue:
    if all(turn.state is None for turn in dialogue.turns):
        return dialogue
    # A value belongs to the slot that next takes it, so the turns are read backwards.
    slot_names: dict[str, str] = {}
    turns = []
    for previous_state, turn in reversed(list(_pair_with_previous_state(dialogue))):
        for name, values in get_spellings(turn).items():
            for key in map(get_value_key, values):
                if name in copied_slots and (
                    key not in slot_names or key not in previous_state.get(name, ())
                ):
                    slot_names[key] = name
        slots = list(turn.slots or ())
        if turn.slots is None or open_slots:
            text = turn.text.casefold()
            matches = PhraseMatcher((key, name) for key, name in slot_names.items() if key in text).find(
                turn.text
            )
            for start, end, name in matches + value_matcher.find(turn.text):
                is_free = all(slot.end <= start or slot.start >= end for slot in slots)
                if is_free and (turn.slots is None or name in open_slots):
                    slots.append(
                        Slot(name, start, end, extra={} if name in labelled_slots else {IMPLIED: True})
                    )
        turns.append(replace(turn, slots=slots))
    return replace(dialogue, turns=turns[::-1])


def _pair_with_previous_state(dialogue: Dialogue) -> Iterator[tuple[dict[str, set[str]], Turn]]:
    previous_state: dict[str, set[str]] = {}
    for turn in dialogue.turns:
        yield previous_state, turn
        if turn.state is not None:
            previous_state = {
                name: set(map(get_value_key, values)) for name, values in get_spellings(turn).items()
            }


def _iterate_updates(dialogue: Dialogue) -> Iterator[tuple[str, Scalar, bool]]:
    """Yield each new value: its slot, the value, and whether an earlier span has it."""
    mentioned = set()
    for previous_state, turn in _pair_with_previous_state(dialogue):
        mentioned |= {get_value_key(turn.text[slot.start : slot.end]) for slot in turn.slots or ()}
        for name, values in get_spellings(turn).items():
            keys = set(map(get_value_key, values))
            if keys.isdisjoint(previous_state.get(name, ())):
                yield name, values[0], not keys.isdisjoint(mentioned)
