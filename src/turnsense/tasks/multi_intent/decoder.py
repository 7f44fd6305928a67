"""Decode independent intent logits into `intents`, and the most probable one into `intent`."""

import numpy as np
from msgspec import Struct

from turnsense.backend.graph import Array
from turnsense.dialogue import RunnerUp
from turnsense.schema import Schema
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.intent.decoder import RUNNER_UP_COUNT
from turnsense.tasks.multi_intent.schema import MultiIntentSchema
from turnsense.tasks.protocols import Decoder

_DEFAULT_THRESHOLD = 0.4  # the expected F1 of calibrated probabilities peaks at about half of its value


class MultiIntentMemory(Struct):
    intents: list[str] | None = None


def compute_sigmoid(logits: Array, temperature: float, shift: float) -> Array:
    probabilities: Array = (1 + np.tanh((logits.astype(np.float64) / temperature + shift) / 2)) / 2
    return probabilities


class MultiIntentDecoder(Decoder[MultiIntentMemory]):
    memory_type = MultiIntentMemory

    def __init__(self, schema: Schema) -> None:
        self._schema: MultiIntentSchema = schema.tasks["multi_intent"]
        threshold = schema.settings.out_of_scope_threshold
        self._threshold = _DEFAULT_THRESHOLD if threshold is None else threshold

    def annotate_turns(self, chunk: TurnChunk, memory: MultiIntentMemory) -> None:
        all_probabilities = compute_sigmoid(
            chunk.outputs["multi_intents"], self._schema.temperature, self._schema.shift
        )
        for row, turn in chunk.iterate_turns("multi_intent"):
            probabilities = all_probabilities[row] * bool(turn.text.strip())
            order = (-probabilities).argsort(kind="stable").tolist()
            # The user's threshold decides whether the turn is in scope, not how many intents it has.
            is_in_scope = probabilities[order[0]] > self._threshold
            count = max(int((probabilities > _DEFAULT_THRESHOLD).sum()), 1) if is_in_scope else 0
            ranking = [
                (self._schema.intents[index], round(probabilities.item(index), 4))
                for index in order[: count + RUNNER_UP_COUNT + 1]
            ]
            turn.intent_confidences = dict(ranking[:count])
            turn.intents = list(turn.intent_confidences)
            turn.intent, turn.confidence = ranking[0] if count else (None, round(1 - ranking[0][1], 4))
            turn.runners_up = [RunnerUp(*item) for item in ranking[bool(count) :][:RUNNER_UP_COUNT]]
            turn.intent_changed = memory.intents is not None and set(memory.intents) != set(turn.intents)
            memory.intents = list(turn.intents)
