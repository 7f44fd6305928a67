"""Slots whose offsets are invalid, overlap or are not at word boundaries."""

import re
from collections.abc import Iterable, Iterator

from turnsense.checks.report import Example
from turnsense.checks.turns import IndexedTurn
from turnsense.dialogue import Slot, Turn
from turnsense.formats.validation import describe_offset_problem

# Two letters of Latin, Greek or Cyrillic, or two digits. Other scripts need not put spaces between words.
_INSIDE_WORD = re.compile(r"[A-Za-zÀ-ÖØ-öø-ɏͰ-ӿ]{2}|\d{2}")


def find_invalid_offsets(turns: Iterable[IndexedTurn]) -> Iterator[Example]:
    for indexed in turns:
        for slot in indexed.turn.slots or ():
            if problem := describe_offset_problem(slot, indexed.turn.text):
                yield indexed.create_example(problem)


def find_overlapping_slots(turns: Iterable[IndexedTurn]) -> Iterator[Example]:
    for indexed in turns:
        rightmost_slot = None
        for slot in sorted(_get_valid_slots(indexed.turn), key=lambda slot: slot.start):
            if rightmost_slot and slot.start < rightmost_slot.end:
                yield indexed.create_example(
                    f"{_format_slot(rightmost_slot, indexed.turn)} and {_format_slot(slot, indexed.turn)}"
                )
            if not rightmost_slot or slot.end > rightmost_slot.end:
                rightmost_slot = slot


def find_misaligned_slots(turns: Iterable[IndexedTurn]) -> Iterator[Example]:
    for indexed in turns:
        text = indexed.turn.text
        for slot in _get_valid_slots(indexed.turn):
            slot_text = text[slot.start : slot.end]
            splits_word = any(
                offset and _INSIDE_WORD.match(text, offset - 1) for offset in (slot.start, slot.end)
            )
            if splits_word or slot_text != slot_text.strip():
                yield indexed.create_example(_format_slot(slot, indexed.turn))


def _get_valid_slots(turn: Turn) -> list[Slot]:
    return [slot for slot in turn.slots or () if not describe_offset_problem(slot, turn.text)]


def _format_slot(slot: Slot, turn: Turn) -> str:
    return f"{slot.name} {turn.text[slot.start : slot.end]!r}"
