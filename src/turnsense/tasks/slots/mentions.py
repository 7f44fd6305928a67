"""A decoded slot, as the slots task passes it to the tasks that run later."""

from collections.abc import Sequence
from dataclasses import dataclass

from turnsense.dialogue import Slot, Turn


@dataclass(slots=True)
class Mention:
    """A slot with the indices of its first and stop tokens."""

    slot: Slot
    first: int
    stop: int
    hidden: bool = False  # it feeds the state and is not reported
    joined_text: str | None = None  # the whole value, if it started in an earlier turn
    is_rejected: bool = False

    @property
    def text(self) -> str:
        return self.joined_text or self.slot.text or ""


def is_out_of_scope(turn: Turn) -> bool:
    """Whether `turn` gets no slots. With several intents, a bare value has none, but is in scope."""
    return turn.intent is None and turn.intents is None


def write_slots(turn: Turn, mentions: Sequence[Mention]) -> None:
    """Set `slots` and `rejected_slots`, if the speaker of `turn` has slots."""
    if turn.slots is not None:
        reported = [mention for mention in mentions if not mention.hidden]
        turn.slots = [mention.slot for mention in reported if not mention.is_rejected]
        turn.rejected_slots = [mention.slot for mention in reported if mention.is_rejected] or None
