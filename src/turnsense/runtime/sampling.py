"""Sample a stream of dialogues in bounded memory."""

import heapq
from hashlib import blake2b

from turnsense.dialogue import Dialogue

_CHARACTERS_PER_TURN = 200  # a longer turn counts as several


def compute_fingerprint(dialogue: Dialogue, salt: str = "") -> int:
    """Return a hash of the words of `dialogue`, which ignores its id, letter case and spacing."""
    words = "\n".join(" ".join(turn.text.casefold().split()) for turn in dialogue.turns)
    return int.from_bytes(blake2b(f"{salt}\n{words}".encode(errors="replace"), digest_size=8).digest())


class Sample:
    """Keeps the dialogues with the lowest keys: up to `max_turn_count` turns, or `min_dialogue_count`."""

    def __init__(self, max_turn_count: int, min_dialogue_count: int = 1) -> None:
        self._remaining_turn_count, self._min_dialogue_count = max_turn_count, min_dialogue_count
        self._dialogues: dict[int, Dialogue] = {}
        self._negated_keys: list[int] = []  # a heap
        self._key_limit = float("inf")

    def add_dialogue(self, key: int, dialogue: Dialogue) -> None:
        if key >= self._key_limit or key in self._dialogues:
            return
        self._dialogues[key] = dialogue
        heapq.heappush(self._negated_keys, -key)
        self._remaining_turn_count -= _estimate_turn_count(dialogue)
        while self._remaining_turn_count < 0 and len(self._dialogues) > self._min_dialogue_count:
            self._key_limit = evicted_key = -heapq.heappop(self._negated_keys)
            self._remaining_turn_count += _estimate_turn_count(self._dialogues.pop(evicted_key))

    def get_dialogues(self) -> dict[int, Dialogue]:
        """Return the sampled dialogues, in ascending order of key."""
        return {key: self._dialogues[key] for key in sorted(self._dialogues)}


def _estimate_turn_count(dialogue: Dialogue) -> int:
    return sum(1 + len(turn.text) // _CHARACTERS_PER_TURN for turn in dialogue.turns)
