"""What the state task remembers, and how it writes a turn's state."""

from typing import Any

import numpy as np
from msgspec import Struct

from turnsense.dialogue import Scalar, StateDetail, Turn

EXPIRY_TURN_COUNT = 200  # turns after which a value that was not given again is dropped
MAX_LIST_LENGTH = 64  # additions beyond this drop the oldest values, so that the memory is bounded
_LIST_SEPARATOR = ", "


class StateEntry(Struct):
    """With several values, `value` is a list and `text` joins their texts."""

    text: Scalar
    turn: int
    value: Any

    def get_items(self) -> list[tuple[str, Any]]:
        """Return the text and the value of each item."""
        if not isinstance(self.value, list):
            return [(str(self.text), self.value)]
        texts = str(self.text).split(_LIST_SEPARATOR)
        return list(
            zip(texts if len(texts) == len(self.value) else map(str, self.value), self.value, strict=True)
        )


class StateMemory(Struct):
    entries: dict[str, StateEntry] = {}
    # Learned state only.
    mentions: list[tuple[int, str]] = []  # turn and text; the text of a rejected value is empty
    mention_vectors: list[np.ndarray] = []
    turn_vectors: list[np.ndarray] = []
    # The values that another speaker has proposed, and whether its last turn asked for more items.
    offers: dict[str, StateEntry] = {}
    expects_addition: bool = False

    def get_values(self) -> dict[str, Scalar]:
        return {name: entry.text for name, entry in self.entries.items()}

    def get_items(self, name: str) -> list[tuple[str, Any]]:
        return self.entries[name].get_items() if name in self.entries else []

    def set_items(self, name: str, items: list[tuple[str, Any]], turn_index: int) -> None:
        """Set the slot `name` to `items`, each a text and a value. An empty list clears it."""
        if not items:
            self.entries.pop(name, None)
            return
        texts, values = zip(*items[-MAX_LIST_LENGTH:], strict=True)
        value = values[0] if len(values) == 1 else list(values)
        self.entries[name] = StateEntry(_LIST_SEPARATOR.join(texts), turn_index, value)

    def write_state(self, turn_index: int, turn: Turn) -> None:
        self.entries = {
            name: entry for name, entry in self.entries.items() if turn_index - entry.turn < EXPIRY_TURN_COUNT
        }
        turn.state = dict(self.get_values())
        turn.state_details = {
            name: StateDetail(entry.turn, entry.value) for name, entry in self.entries.items()
        }
