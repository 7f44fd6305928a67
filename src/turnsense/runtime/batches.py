"""Tag a stream of dialogues on all cores, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from turnsense.backend.embedding import compute_embedding
from turnsense.backend.graph import Array
from turnsense.backend.text_encoder import TextEncoder
from turnsense.dialogue import Dialogue, Turn
from turnsense.runtime.memory import Memory
from turnsense.runtime.pipeline import MAX_CHUNK_TURN_COUNT, Pipeline
from turnsense.text.transcript import Fragment, link_fragment

_MAX_CHUNK_LENGTH = 8_000  # characters


class _PendingChunk(NamedTuple):
    dialogue: Dialogue
    memory: Memory
    turns: list[Turn]
    fragments: list[Fragment]
    is_last: bool


def tag_batches(
    dialogues: Iterable[Dialogue],
    encoder: TextEncoder,
    pipeline: Pipeline,
    create_memory: Callable[[Dialogue], Memory],
    embeddings: dict[str, Array] | None,
) -> Iterator[Dialogue]:
    """Yield a tagged copy of each dialogue. Add to `embeddings` each text that was encoded with no prefix."""

    def select_rows(chunk: _PendingChunk) -> Sequence[int]:
        if embeddings is None:
            return pipeline.select_encoded_rows(chunk.memory, chunk.turns)
        return range(len(chunk.turns))

    requests = (
        (chunk, select_rows(chunk))
        for dialogue in map(pipeline.copy_without_labels, dialogues)
        for chunk in _split_dialogue(dialogue, create_memory(dialogue), pipeline.is_causal)
    )
    for (chunk, rows), encoded in encoder.stream(
        requests, _get_fragments, lambda request: request[0].fragments
    ):
        pipeline.annotate_turns(
            chunk.memory, chunk.turns, chunk.fragments, dict(zip(rows, encoded, strict=True))
        )
        if embeddings is not None:
            pairs = zip(chunk.fragments, encoded, strict=True)
            embeddings.update((text, compute_embedding(item)) for (text, prefix), item in pairs if not prefix)
        if chunk.is_last:
            pipeline.annotate_dialogue(chunk.dialogue, chunk.memory)
            yield chunk.dialogue


def _get_fragments(request: tuple[_PendingChunk, Sequence[int]]) -> list[Fragment]:
    chunk, rows = request
    return [chunk.fragments[row] for row in rows]


def _split_dialogue(dialogue: Dialogue, memory: Memory, is_causal: bool) -> Iterator[_PendingChunk]:
    chunk, length = _PendingChunk(dialogue, memory, [], [], is_last=False), 0
    for turn in dialogue.turns:
        is_full = len(chunk.turns) == MAX_CHUNK_TURN_COUNT or length + len(turn.text) > _MAX_CHUNK_LENGTH
        if chunk.turns and is_full and is_causal:
            yield chunk
            chunk, length = chunk._replace(turns=[], fragments=[]), 0
        chunk.turns.append(turn)
        chunk.fragments.append(link_fragment(memory.utterance, turn.speaker, turn.text))
        length += len(turn.text)
    yield chunk._replace(is_last=True)
