"""Decide from a turn's wording which of its slot values the speaker rejects."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from turnsense.dialogue import Slot
from turnsense.tasks.slots.schema import get_state_key
from turnsense.tasks.state import cues

_WINDOW_LENGTH = 80  # the characters of masked text on each side of a value that a cue may span


class SlotFacts(NamedTuple):
    """What the cues need to know about one mention besides its surroundings."""

    value_type: str | None  # "number", "date", "time", "datetime", or None for text
    is_list: bool  # whether the slot holds several values
    is_removable: bool  # whether the state has the value, and the turn is not a request to delete it


def find_rejected(masked: str, slots: Sequence[Slot], get_facts: Callable[[Slot], SlotFacts]) -> set[int]:
    """Return the indices of the `slots` that are negated, removed or corrected in the masked text."""
    gaps = masked.split(f"{cues.MASK} ")
    keys = [get_state_key(slot) for slot in slots]
    rejected: set[int] = set()
    last_indices: dict[str, int] = {}
    for index, slot in enumerate(slots):
        before = gaps[index][-_WINDOW_LENGTH:]
        after = f"{cues.MASK} ".join(gap[:_WINDOW_LENGTH] for gap in gaps[index + 1 : index + 6])
        previous = last_indices.get(keys[index])
        has_replacement = keys[index + 1 : index + 2] == [keys[index]]
        if _is_negated(before, after, get_facts(slot)) or (
            has_replacement
            and cues.REPLACEMENT.search(before)
            and cues.REPLACEMENT_LINK.fullmatch(gaps[index + 1])
        ):
            rejected.update(_extend_over_list(gaps, keys, index))
        elif previous is not None and index not in rejected and _is_correction(before, slots[previous], slot):
            rejected.add(previous)
        last_indices[keys[index]] = index
    return rejected


def _is_correction(before: str, earlier: Slot, later: Slot) -> bool:
    return earlier.value != later.value and bool(cues.REPAIR.search(before))


def _is_negated(before: str, after: str, facts: SlotFacts) -> bool:
    if cues.EXCLUSION.search(before):
        return True
    if facts.value_type in ("date", "time", "datetime"):
        return bool(cues.UNAVAILABILITY.search(before) or cues.UNSUITABILITY.match(after))
    if facts.value_type:
        return False  # "take 50 out" is a withdrawal
    # Without punctuation, "no Boston" is usually an answer and a correction, so "no" needs a list slot.
    if facts.is_list and (cues.BARE_NO.search(before) or cues.OMISSION.search(before)):
        return True
    is_split_removal = cues.SPLIT_REMOVAL.search(before) and cues.REMOVAL_PARTICLE.match(after)
    return facts.is_removable and bool(is_split_removal or cues.REMOVAL.search(before))


def _extend_over_list(gaps: Sequence[str], keys: Sequence[str], first: int) -> range:
    """Return the indices of "ham, olives or onions". A list without a conjunction is a contrast."""
    last = first
    for index in range(first + 1, min(first + 12, len(keys))):
        if keys[index] != keys[first]:
            break
        if cues.CONJUNCTION.fullmatch(gaps[index]):
            last = index
        elif last > first or not cues.LIST_SEPARATOR.fullmatch(gaps[index]):
            break
    return range(first, last + 1)
