"""Label a chunk of encoded turns in the context of the earlier ones. Live and batch tagging share it."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, groupby, pairwise
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from turnsense.backend.graph import Array, OnnxGraph
from turnsense.backend.text_encoder import EncodedText
from turnsense.dialogue import Dialogue, Turn
from turnsense.registry import get_task, get_tasks
from turnsense.runtime.memory import Memory
from turnsense.runtime.speakers import NO_ROLE, RoleAssigner
from turnsense.schema import Schema
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.protocols import Decoder
from turnsense.text.tokens import validate_text
from turnsense.text.transcript import Fragment, blank_markers, is_non_speech

MAX_CHUNK_TURN_COUNT = 32  # the cost of a chunk grows with the square of its length


class TurnNetwork(Protocol):
    def __call__(
        self, context: Array | None, encoded: Sequence[EncodedText], roles: list[int]
    ) -> dict[str, Array]:
        """Return outputs by turn or by token. The last row of `contexts` is the next call's `context`."""


class TurnGraph:
    """The context GRU and all heads, in turns.onnx."""

    def __init__(self, model_directory: Path) -> None:
        self._graph = OnnxGraph(model_directory / "turns.onnx")
        self._zero_context = np.zeros(int(self._graph.input_shapes.get("context", [1])[0]), np.float32)

    def __call__(
        self, context: Array | None, encoded: Sequence[EncodedText], roles: list[int]
    ) -> dict[str, Array]:
        tokens = [
            list(chain.from_iterable(item.tokens.ids for item in encoded)),
            list(chain.from_iterable(item.tokens.shapes for item in encoded)),
            list(chain.from_iterable([row] * len(item.vectors) for row, item in enumerate(encoded))),
        ]
        return self._graph(
            vectors=np.concatenate([item.vectors for item in encoded]),
            tokens=np.array(tokens, np.int64),
            roles=np.array(roles, np.int64),
            context=self._zero_context if context is None else context,
        )


def create_decoders(schema: Schema, model_directory: Path) -> dict[str, Decoder[Any]]:
    """Return the decoder of each registered task that runs with `schema`, in dependency order."""
    decoders = {task.name: task.create_decoder(schema, model_directory) for task in get_tasks()}
    return {name: decoder for name, decoder in decoders.items() if decoder}


class Pipeline:
    def __init__(
        self,
        schema: Schema,
        model_directory: Path,
        network: TurnNetwork | None,
        decoders: Mapping[str, Decoder[Any]],
    ) -> None:
        """`network` is None if none of the `decoders` uses it."""
        self.uses_network = network is not None
        self._roles, self._network, self._decoders = schema.roles, network, decoders
        speaker_graph = OnnxGraph(model_directory / "speaker.onnx") if len(schema.roles) > 1 else None
        self.role_assigner = RoleAssigner(schema.roles, speaker_graph)
        self.memory_types = {name: decoder.memory_type for name, decoder in decoders.items()}
        self.is_causal = all(decoder.is_causal for decoder in decoders.values())
        self._columns = [column for name in decoders for column in get_task(name).columns]

    def copy_without_labels(self, dialogue: Dialogue) -> Dialogue:
        """Also clear the tasks' keys in `extra`, or expected labels would be scored as predictions."""
        copy = dialogue.unlabelled()
        for column in self._columns:
            if column.key not in (Dialogue if column.is_dialogue_level else Turn).__struct_fields__:
                for record in [copy] if column.is_dialogue_level else copy.turns:
                    record.extra.pop(column.key, None)
        return copy

    def select_encoded_rows(self, memory: Memory, turns: Sequence[Turn]) -> Sequence[int]:
        """Return the indices of the `turns` whose vectors `annotate_turns` needs."""
        if self.uses_network:
            return range(len(turns))
        for turn in turns:
            validate_text(turn.text)  # as the encoder would
        needs_vectors = self.role_assigner.needs_vectors
        return [row for row, turn in enumerate(turns) if needs_vectors(memory.speakers, turn.speaker)]

    def annotate_turns(
        self,
        memory: Memory,
        turns: Sequence[Turn],
        fragments: Sequence[Fragment],
        encoded: Mapping[int, EncodedText],
    ) -> None:
        """Label up to `MAX_CHUNK_TURN_COUNT` unlabelled `turns` in place, and update `memory`.

        `encoded` has at least the rows of `select_encoded_rows`.
        """
        roles = [
            NO_ROLE
            if is_non_speech(turn.text)
            else self.role_assigner.assign_role(memory.speakers, turn.speaker, encoded.get(row))
            for row, turn in enumerate(turns)
        ]
        start = 0
        for is_skipped, group in groupby(roles, lambda role: role == NO_ROLE):
            rows = slice(start, start := start + len(list(group)))
            if is_skipped:
                for _ in turns[rows]:
                    for name, decoder in self._decoders.items():
                        decoder.skip_turn(memory.tasks[name])
            else:
                items = [encoded[row] for row in range(rows.start, rows.stop)] if self.uses_network else []
                self._annotate_chunk(memory, turns[rows], fragments[rows], items, roles[rows])
            memory.turn_count += rows.stop - rows.start

    def annotate_dialogue(self, dialogue: Dialogue, memory: Memory) -> None:
        for name, decoder in self._decoders.items():
            decoder.annotate_dialogue(dialogue, memory.tasks[name])

    def _annotate_chunk(
        self,
        memory: Memory,
        turns: Sequence[Turn],
        fragments: Sequence[Fragment],
        encoded: Sequence[EncodedText],
        role_indices: list[int],
    ) -> None:
        outputs = {}
        if self._network is not None:
            outputs = self._network(memory.context, encoded, role_indices)
            memory.context = outputs["contexts"][-1].copy()
        offsets = accumulate((len(item.vectors) for item in encoded), initial=0)
        chunk = TurnChunk(
            first_index=memory.turn_count,
            turns=turns,
            texts=[blank_markers(turn.text) for turn in turns],
            prefixes=[fragment.prefix for fragment in fragments],
            tokens=[item.tokens for item in encoded],
            token_slices=[slice(*pair) for pair in pairwise(offsets)],
            role_indices=role_indices,
            roles=[self._roles[index] for index in role_indices],
            outputs=outputs,
            now=memory.now,
        )
        for turn, role in zip(turns, chunk.roles, strict=True):
            if role.name and role.name != turn.speaker:
                turn.speaker_role = role.name
        for name, decoder in self._decoders.items():
            decoder.annotate_turns(chunk, memory.tasks[name])
