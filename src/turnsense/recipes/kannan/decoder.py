"""Tag as Kannan et al. do: at most one finding for a turn, from a window of turns centred on it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from turnsense.backend.graph import Array, OnnxGraph
from turnsense.backend.text_encoder import EncodedText
from turnsense.concepts import Concept
from turnsense.dialogue import STATUSES, Evidence, Finding
from turnsense.schema import Schema
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.protocols import Decoder, EmptyMemory

SPEAKER_TOKEN_COUNT = 16  # the first ids of the vocabulary, one for each role
OTHER_SPEAKER = SPEAKER_TOKEN_COUNT - 1
NO_FINDING = 0
_MAX_TURN_WORD_COUNT = 127
_BATCH_SIZE = 12  # windows of similar length

TokenisedTurn: TypeAlias = tuple[int, list[int]]  # the speaker token and the word ids


def get_window_ids(turns: Sequence[TokenisedTurn], centre: int, size: int) -> list[int]:
    """Return the tokens of `size` turns. A long turn keeps its start, or its end if it precedes `centre`."""
    ids: list[int] = []
    for index in range(max(centre - size // 2, 0), min(centre + size // 2 + 1, len(turns))):
        speaker, words = turns[index]
        ids += [speaker, *(words[-_MAX_TURN_WORD_COUNT:] if index < centre else words[:_MAX_TURN_WORD_COUNT])]
    return ids


def encode_label(concept: int, status: int) -> int:
    return 1 + concept * len(STATUSES) + status


def decode_label(label: int, concepts: Sequence[Concept]) -> list[Finding]:
    concept, status = divmod(label - 1, len(STATUSES))
    return [] if label == NO_FINDING else [Finding(concepts[concept].name, STATUSES[status])]


def compute_no_outputs(
    context: Array | None, encoded: Sequence[EncodedText], roles: list[int]
) -> dict[str, Array]:
    """A `TurnNetwork` with no state: the decoder runs the network on its own windows."""
    return {"contexts": np.zeros((1, 1), np.float32)}


class KannanDecoder(Decoder[EmptyMemory]):
    memory_type = EmptyMemory

    def __init__(self, schema: Schema, model_directory: Path, window_size: int) -> None:
        self._concepts, self._window_size = schema.tasks["findings"].concepts, window_size
        self._graph = OnnxGraph(model_directory / "turns.onnx")
        self.is_causal = window_size == 1

    def annotate_turns(self, chunk: TurnChunk, memory: EmptyMemory) -> None:
        turns = [
            (role, tokens.ids[1:-1]) for role, tokens in zip(chunk.role_indices, chunk.tokens, strict=True)
        ]
        windows = []
        for row, turn in chunk.iterate_turns("findings"):
            turn.findings = []
            windows += [(get_window_ids(turns, row, self._window_size), row)] if turn.text.strip() else []
        windows.sort(key=lambda window: len(window[0]))
        for start in range(0, len(windows), _BATCH_SIZE):
            batch, rows = zip(*windows[start : start + _BATCH_SIZE], strict=True)
            padded = np.array([ids + [0] * (len(batch[-1]) - len(ids)) for ids in batch], np.int64)
            outputs = self._graph(ids=padded, lengths=np.array(list(map(len, batch)), np.int64))
            for row, label, probability in zip(
                rows, outputs["labels"].tolist(), outputs["chances"], strict=True
            ):
                chunk.turns[row].findings = [
                    replace(
                        finding,
                        confidence=round(float(probability), 4),
                        evidence=[Evidence(chunk.first_index + row)],
                    )
                    for finding in decode_label(label, self._concepts)
                ]
