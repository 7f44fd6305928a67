"""A turn with its position in the data and its preceding context."""

import re
import unicodedata
from collections.abc import Container, Iterator
from typing import NamedTuple

from turnsense.checks.report import Example
from turnsense.dialogue import Dialogue, Turn
from turnsense.formats.intent_names import get_intent_names


class IndexedTurn(NamedTuple):
    dialogue_id: str | int
    turn_index: int
    turn: Turn
    normalised_text: str
    intent: str | None  # several are joined by " + ", and None is unlabelled
    labels: list[str]  # `field=value` for the turn's `labels` and, on the last turn, the dialogue's
    previous_text: str  # normalised
    previous_intent: str | None  # of the last turn that has one

    def create_example(self, detail: str) -> Example:
        return Example(detail, self.dialogue_id, self.turn_index, self.turn.text)


def index_turns(dialogue: Dialogue, number: int, retrieval_intents: Container[str]) -> Iterator[IndexedTurn]:
    """Yield the turns of `dialogue`, which is identified by `number` if it has no id.

    One of `retrieval_intents` is compatible with each of its response keys, so it counts as unlabelled.
    """
    dialogue_id = f"#{number}" if dialogue.id is None else dialogue.id
    previous_text, previous_intent = "", None
    for turn_index, turn in enumerate(dialogue.turns):
        names = sorted(get_intent_names(turn))
        intent = " + ".join(names) if names and not any(name in retrieval_intents for name in names) else None
        fields = [*(turn.labels or {}).items()]
        if turn_index == len(dialogue.turns) - 1:
            fields += (dialogue.labels or {}).items()
        # A float is a measurement, not a class.
        labels = [
            field if isinstance(value, float) else f"{field}={value}"
            for field, value in fields
            if value is not None
        ]
        text = normalise_text(turn.text)
        yield IndexedTurn(dialogue_id, turn_index, turn, text, intent, labels, previous_text, previous_intent)
        previous_text, previous_intent = text, intent or previous_intent


def normalise_text(text: str) -> str:
    """Return `text` case-folded, without punctuation or repeated spaces. Emoji and other symbols remain."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(re.sub(r"[^\w\s]|_", _replace_punctuation, folded).split()) or folded.strip()


def _replace_punctuation(match: re.Match[str]) -> str:
    return " " if unicodedata.category(match[0]).startswith("P") else match[0]
