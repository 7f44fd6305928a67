"""Validate the invariants of a dialogue that its types do not express."""

import math

from turnsense.dialogue import Dialogue, Slot, Turn
from turnsense.errors import InputError
from turnsense.formats.limits import check_depth


def validate_dialogue(dialogue: Dialogue, *, offsets: bool = True) -> None:
    check_depth([dialogue.meta, dialogue.extra])
    for index, turn in enumerate(dialogue.turns):
        try:
            validate_turn(turn, offsets=offsets)
        except InputError as error:
            raise InputError(f"{error} (At turns[{index}].)") from None


def validate_turn(turn: Turn, *, offsets: bool = True) -> None:
    if not math.isfinite((turn.start or 0) + (turn.end or 0) + (turn.confidence or 0)):
        raise InputError("A time or a confidence is not a finite number. Correct it, or omit it.")
    if turn.extra:
        check_depth(turn.extra)
    for slot in turn.slots or ():
        if slot.extra or slot.value is not None:
            check_depth([slot.value, slot.extra])
        if offsets and (problem := describe_offset_problem(slot, turn.text)):
            raise InputError(
                f"{problem} Offsets count code points from 0, end exclusive. "
                "`turnsense check` lists all such slots."
            )
    for finding in turn.findings or ():
        if finding.extra:
            check_depth(finding.extra)


def describe_offset_problem(slot: Slot, text: str) -> str | None:
    if not 0 <= slot.start < slot.end <= len(text):
        return f"Slot {slot.name!r} runs from {slot.start} to {slot.end} in a text of {len(text)} characters."
    if slot.text is not None and slot.text != text[slot.start : slot.end]:
        return f"The text of slot {slot.name!r} is not what the turn has from {slot.start} to {slot.end}."
    return None
