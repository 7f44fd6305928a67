"""Sample transcripts of any size in bounded memory, and hold some out to measure the student."""

import hashlib
import heapq
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from turnsense.chunks import split_into_chunks
from turnsense.dialogue import Dialogue, Turn, require_dialogues
from turnsense.errors import InputError
from turnsense.tasks.examples import Example
from turnsense.text.transcript import blank_markers

MIN_TURN_COUNT = 200
_MAX_HELD_OUT_TURN_COUNT, _HELD_OUT_FRACTION = 2000, 0.1
_MAX_DIALOGUE_TURN_COUNT, _MAX_DIALOGUE_LENGTH = 100, 20_000  # a longer dialogue is split
_MAX_TEXT_LENGTH = 2000


class TranscriptSample(NamedTuple):
    """Distinct dialogues in random order, with only texts and speakers."""

    training: list[Dialogue]
    held_out: list[Dialogue]


def sample_transcripts(dialogues: Iterable[Dialogue], max_token_count: int, seed: int) -> TranscriptSample:
    """Read `dialogues` once, and keep about `max_token_count` tokens of them.

    Keeps the dialogues with the highest digests, so the result does not depend on the order of the input,
    and a duplicate is never on both sides. Raises `InputError` below `MIN_TURN_COUNT` turns.
    """
    digests: list[bytes] = []
    selected: dict[bytes, list[Turn]] = {}
    token_count = 0
    for turns in _split_dialogues(dialogues):
        content = msgspec.json.encode([seed, *(ascii(turn.text.casefold()) for turn in turns)])
        if (digest := hashlib.sha256(content).digest()) in selected:
            continue
        selected[digest] = turns
        heapq.heappush(digests, digest)
        token_count += _count_tokens(turns)
        while token_count - _count_tokens(selected[digests[0]]) >= max_token_count:
            token_count -= _count_tokens(selected.pop(heapq.heappop(digests)))
    sample = [Dialogue(selected[digest]) for digest in sorted(selected, reverse=True)]
    turn_count = sum(len(dialogue.turns) for dialogue in sample)
    if turn_count < MIN_TURN_COUNT:
        raise InputError(
            f"The transcripts have {turn_count:,} turns in distinct dialogues, and distillation needs at "
            f"least {MIN_TURN_COUNT}. Give more transcripts: they need no labels, and tens of thousands of "
            "turns give the best student."
        )
    limit = min(int(_HELD_OUT_FRACTION * turn_count), _MAX_HELD_OUT_TURN_COUNT)
    held_out = next(split_into_chunks(sample[:-1], lambda dialogue: len(dialogue.turns), limit))
    return TranscriptSample(sample[len(held_out) :], held_out)


def estimate_text_size(text: str) -> int:
    """Return about the number of tokens in `text`, without a tokenizer."""
    return Example(text, None, 0).token_count


def _count_tokens(turns: Iterable[Turn]) -> int:
    return sum(estimate_text_size(turn.text) for turn in turns)


def _split_dialogues(dialogues: Iterable[Dialogue]) -> Iterator[list[Turn]]:
    min_length = _MAX_DIALOGUE_LENGTH // _MAX_DIALOGUE_TURN_COUNT
    for dialogue in require_dialogues(dialogues):
        turns = (
            Turn(turn.text[:_MAX_TEXT_LENGTH], turn.speaker, speaker_role=turn.speaker_role)
            for turn in dialogue.turns
            if blank_markers(turn.text).strip()
        )
        yield from split_into_chunks(
            turns, lambda turn: max(len(turn.text), min_length), _MAX_DIALOGUE_LENGTH
        )
