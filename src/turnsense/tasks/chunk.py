"""The input of a decoder: consecutive turns of one dialogue, with the network's outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from turnsense.backend.graph import Array
from turnsense.dialogue import Turn
from turnsense.schema import Role
from turnsense.text.tokens import Tokens


@dataclass(slots=True)
class TurnChunk:
    """Every sequence has an item for each turn. A live turn is a chunk of length 1."""

    first_index: int  # of `turns[0]` in the dialogue
    turns: Sequence[Turn]
    texts: Sequence[str]  # with non-speech markers blanked, at the same offsets
    prefixes: Sequence[str]  # the earlier text of the same utterance, or ""
    tokens: Sequence[Tokens]
    token_slices: Sequence[slice]  # each turn's rows in the token-level `outputs`
    role_indices: Sequence[int]
    roles: Sequence[Role]
    outputs: dict[str, Array]  # of turns.onnx, with a row for each turn or for each token
    now: datetime | None
    results: dict[str, Any] = field(default_factory=dict)  # by task name, for the decoders that run later

    def iterate_turns(self, task_name: str) -> Iterator[tuple[int, Turn]]:
        """Yield the row and the turn wherever the speaker's role has the task `task_name`."""
        return ((row, turn) for row, turn in enumerate(self.turns) if task_name in self.roles[row].tasks)
