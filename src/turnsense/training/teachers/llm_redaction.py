"""The text of a dialogue as an LLM receives it, with a map from its offsets to the original's."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnsense.dialogue import Dialogue, Slot

_TOKEN = re.compile(r"[A-Za-z]+|\S")


class OutgoingTurn(NamedTuple):
    """`token_spans` pairs the span of each original token with its span in `text`, if they may differ."""

    speaker: str | None
    text: str
    token_spans: Sequence[tuple[Slot, Slot]] = ()

    def restore_span(self, start: int, end: int) -> tuple[int, int]:
        """Return the original offsets of a span of `text`. A placeholder maps to all that it replaced."""
        tokens = [original for original, sent in self.token_spans if sent.start < end and start < sent.end]
        return (tokens[0].start, tokens[-1].end) if tokens else (start, end)


def create_outgoing_turns(dialogue: Dialogue, should_redact: bool) -> list[OutgoingTurn]:
    if not should_redact:
        return [OutgoingTurn(turn.speaker, turn.text) for turn in dialogue.turns]
    from turnsense.redaction import redact_dialogue

    # Redaction moves each slot to its offsets in the redacted text, so one slot for each token gives the map.
    turns = [
        replace(turn, slots=[Slot("token", *match.span()) for match in _TOKEN.finditer(turn.text)])
        for turn in dialogue.turns
    ]
    redacted_turns = redact_dialogue(replace(dialogue, turns=turns)).turns
    return [
        OutgoingTurn(sent.speaker, sent.text, list(zip(turn.slots or (), sent.slots or (), strict=True)))
        for turn, sent in zip(turns, redacted_turns, strict=True)
    ]
