"""Learned state: the network's updates, except where a turn rejects a value or edits a list."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np

from turnsense.backend.graph import Array, OnnxGraph
from turnsense.dialogue import Scalar, get_value_key
from turnsense.entities import Normaliser
from turnsense.schema import Schema
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.protocols import Decoder
from turnsense.tasks.slots.mentions import is_out_of_scope
from turnsense.tasks.state import cues
from turnsense.tasks.state.editor import StateEditor, TurnEdit
from turnsense.tasks.state.memory import StateEntry, StateMemory
from turnsense.tasks.state.schema import StateSchema

MAX_MENTION_COUNT = 32  # the most recent mentions, which a slot can copy from
RECENT_TURN_COUNT = 16  # the most recent turns, which can imply a closed-set value
_MAX_DISTANCE = 64  # turns after which a mention is out of reach
_BUCKET_BOUNDARIES = np.array([1, 2, 3, 4, 5, 6, 8, 12, 20])
UNREACHABLE_BUCKET = len(_BUCKET_BOUNDARIES) + 1
_DISTANCE_BUCKETS = np.append(
    np.searchsorted(_BUCKET_BOUNDARIES, np.arange(_MAX_DISTANCE), side="right"), UNREACHABLE_BUCKET
)


def compute_distance_buckets(
    turn_indices: Array, mention_turns: Array, first_index: int, turn_count: int
) -> dict[str, Array]:
    """Return the distance inputs of state.onnx for `turn_indices`: to each mention and each recent turn."""
    mention_counts = (mention_turns <= turn_indices[:, None]).sum(axis=1)
    mention_distances = turn_indices[:, None] - mention_turns
    mention_distances[
        (mention_distances < 0)
        | (mention_distances > _MAX_DISTANCE)
        | (np.arange(len(mention_turns)) < mention_counts[:, None] - MAX_MENTION_COUNT)
    ] = _MAX_DISTANCE
    turn_distances = turn_indices[:, None] - np.arange(first_index, first_index + turn_count)
    turn_distances[(turn_distances < 0) | (turn_distances >= RECENT_TURN_COUNT)] = _MAX_DISTANCE
    return {
        "rows": turn_indices - first_index,
        "mention_distances": _DISTANCE_BUCKETS[mention_distances],
        "turn_distances": _DISTANCE_BUCKETS[turn_distances],
    }


class StateDecoder(Decoder[StateMemory]):
    memory_type = StateMemory

    def __init__(self, schema: Schema, model_directory: Path) -> None:
        self._schema: StateSchema = schema.tasks["state"]
        self._graph = OnnxGraph(model_directory / "state.onnx")
        self._normaliser = Normaliser(schema.value_types, schema.lexicon.synonyms)
        self._editor = StateEditor(schema)
        self._no_mention = np.zeros(int(self._graph.input_shapes["mentions"][1]), np.float32)
        self._closed_indices = defaultdict(list)
        for index, closed in enumerate(self._schema.closed_values):
            self._closed_indices[closed.slot].append(index)

    def skip_turn(self, memory: StateMemory) -> None:
        memory.turn_vectors += [np.zeros_like(vector) for vector in memory.turn_vectors[-1:]]
        del memory.turn_vectors[:-RECENT_TURN_COUNT]

    def annotate_turns(self, chunk: TurnChunk, memory: StateMemory) -> None:
        memory.turn_vectors += list(chunk.outputs["state_turns"])
        for row, mentions in enumerate(chunk.results.get("slots", ())):
            for mention in mentions:
                vectors = chunk.outputs["state_tokens"][chunk.token_slices[row]][mention.first : mention.stop]
                memory.mentions.append((chunk.first_index + row, mention.text))
                memory.mention_vectors.append(vectors.sum(axis=0) / len(vectors))
        rows = [row for row, _ in chunk.iterate_turns("state")]
        turn_count = chunk.first_index + len(chunk.turns)
        first_index = turn_count - len(memory.turn_vectors)
        outputs = {}
        if rows:
            mention_turns = np.array([turn_index for turn_index, _ in memory.mentions] or [turn_count])
            outputs = self._graph(
                mentions=np.array(memory.mention_vectors or [self._no_mention]),
                turns=np.array(memory.turn_vectors),
                **compute_distance_buckets(
                    chunk.first_index + np.array(rows), mention_turns, first_index, len(memory.turn_vectors)
                ),
            )
        for row, turn in enumerate(chunk.turns):
            if row not in rows:
                memory.expects_addition = cues.asks_for_more(chunk.texts[row])
                continue
            output_row, turn_index = rows.index(row), chunk.first_index + row
            edit = self._editor.read_turn(chunk, row, memory)
            edited_keys = self._apply_rules(memory, edit, turn_index)
            if not is_out_of_scope(turn) and turn.text.strip():
                for slot in np.flatnonzero(outputs["keep"][output_row] < 0.5).tolist():
                    if (name := self._schema.state_slots[slot]) not in edited_keys:
                        candidates = self._iterate_candidates(memory, outputs, output_row, slot, first_index)
                        self._update_slot(
                            memory, name, outputs["keep"][output_row, slot], candidates, chunk.now
                        )
                        _take_contextual_value(memory, name, edit)
            memory.write_state(turn_index, turn)
        del (
            memory.mentions[:-MAX_MENTION_COUNT],
            memory.mention_vectors[:-MAX_MENTION_COUNT],
            memory.turn_vectors[:-RECENT_TURN_COUNT],
        )

    def _apply_rules(self, memory: StateMemory, edit: TurnEdit, turn_index: int) -> list[str]:
        """Update and return the state slots whose values the turn rejects, continues or adds to."""
        if edit.rejected:
            texts = {get_value_key(mention.text) for group in edit.rejected.values() for mention in group}
            memory.mentions = [
                (index, "" if index <= turn_index and get_value_key(text) in texts else text)
                for index, text in memory.mentions
            ]
        keys = [
            key
            for key, group in edit.accepted.items()
            if group[0].joined_text or self._editor.is_list_edit(memory, key, edit)
        ]
        keys = [key for key in dict.fromkeys([*keys, *edit.rejected]) if key in self._schema.state_slots]
        for key in keys:
            self._editor.update_slot(memory, key, edit, turn_index)
        return keys

    def _iterate_candidates(
        self, memory: StateMemory, outputs: dict[str, Array], row: int, slot: int, first_index: int
    ) -> Iterator[tuple[float, Scalar | None, int]]:
        """Yield the probability, the value and the source turn of each likely update."""
        for probability, (turn_index, text) in zip(
            outputs["copy"][row, slot].tolist(), memory.mentions, strict=False
        ):
            if probability > 0.02 and text:
                yield probability, text, turn_index
        for index in self._closed_indices[slot]:
            if (probability := outputs["closed"].item(row, index)) > 0.02:
                yield (
                    probability,
                    self._schema.closed_values[index].value,
                    first_index + outputs["source"].item(row, index),
                )

    def _update_slot(
        self,
        memory: StateMemory,
        name: str,
        keep_probability: float,
        candidates: Iterator[tuple[float, Scalar | None, int]],
        now: datetime | None,
    ) -> None:
        entry = memory.entries.get(name)
        current = get_value_key(entry.text) if entry else None
        probabilities, sources = {current: keep_probability}, {}
        for probability, value, turn_index in sorted(candidates, key=lambda candidate: candidate[0]):
            key = None if value is None else get_value_key(value)
            probabilities[key] = probabilities.get(key, 0.0) + probability
            sources[key] = value, turn_index
        best = max(probabilities, key=probabilities.__getitem__)
        if best not in sources:
            return
        value, turn_index = sources[best]
        if value is None:
            memory.entries.pop(name, None)
        elif entry is None or best != current or turn_index > entry.turn:
            normalised_value = self._normaliser.value(name, value, now) if isinstance(value, str) else value
            memory.entries[name] = StateEntry(value, turn_index, normalised_value)


def _take_contextual_value(memory: StateMemory, name: str, edit: TurnEdit) -> None:
    """Prefer the value of the turn's own mention, which was normalised with its sentence's tense."""
    entry = memory.entries.get(name)
    for mention in edit.accepted.get(name, ()):
        if entry and entry.text == mention.text:
            entry.value = mention.slot.value
