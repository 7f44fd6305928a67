"""Decode intent logits into an intent, its confidence and the runners-up."""

import numpy as np
from msgspec import UNSET, Struct, UnsetType, field

from turnsense.backend.graph import Array
from turnsense.dialogue import RunnerUp, Turn
from turnsense.schema import Schema
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.intent.schema import IntentSchema
from turnsense.tasks.priors import compute_transition_prior
from turnsense.tasks.protocols import Decoder

RUNNER_UP_COUNT = 3
# The network has read the earlier turns too, so neither it nor the prior gets an exponent of 1.
_NETWORK_EXPONENT, _PRIOR_EXPONENT = 0.83, 0.6


class IntentMemory(Struct):
    intent: str | UnsetType | None = UNSET
    posterior: np.ndarray | None = field(name="belief", default=None)  # as of the last turn in scope


def compute_probabilities(logits: Array, temperature: float, out_of_scope_shift: float) -> Array:
    """Return the calibrated softmax of `logits` [..., intents + 1], whose last column is out of scope."""
    scaled = logits.astype(np.float64) / temperature
    scaled[..., -1] += out_of_scope_shift
    probabilities: Array = np.exp(scaled - scaled.max(axis=-1, keepdims=True))
    probabilities /= probabilities.sum(axis=-1, keepdims=True)
    return probabilities


class IntentDecoder(Decoder[IntentMemory]):
    """Sets `chunk.results["intent"]` to the intent posterior, or None, as of each turn."""

    memory_type = IntentMemory

    def __init__(self, schema: Schema) -> None:
        self._schema: IntentSchema = schema.tasks["intent"]
        self._threshold = schema.settings.out_of_scope_threshold or 0.0
        self._names = [*self._schema.intents, None]
        self._prior = None
        if pairs := self._schema.transition_counts:
            self._prior = compute_transition_prior(pairs, len(self._schema.intents)) ** _PRIOR_EXPONENT

    def annotate_turns(self, chunk: TurnChunk, memory: IntentMemory) -> None:
        posteriors = chunk.results["intent"] = []
        probabilities = compute_probabilities(
            chunk.outputs["intents"], self._schema.temperature, self._schema.out_of_scope_shift
        )
        for row, turn in enumerate(chunk.turns):
            if "intent" in chunk.roles[row].tasks:
                if turn.text.strip():
                    self._annotate_turn(turn, probabilities[row], memory)
                else:
                    turn.intent, turn.confidence, turn.runners_up = None, 1.0, []
                turn.intent_changed = memory.intent is not UNSET and memory.intent != turn.intent
                memory.intent = turn.intent
            posteriors.append(memory.posterior)

    def _annotate_turn(self, turn: Turn, probabilities: Array, memory: IntentMemory) -> None:
        posterior = None
        if self._prior is not None:
            posterior = probabilities[:-1] ** _NETWORK_EXPONENT + 1e-30
            if memory.posterior is not None:
                posterior *= memory.posterior @ self._prior
            posterior /= posterior.sum()
            probabilities[:-1] = posterior * (1 - probabilities.item(-1))
        order = (-probabilities).argsort(kind="stable")[: RUNNER_UP_COUNT + 1].tolist()
        best, *rest = [RunnerUp(self._names[index], round(probabilities.item(index), 4)) for index in order]
        if best.intent is not None and best.confidence < self._threshold:
            rest = [other for other in (best, *rest) if other.intent is not None][:RUNNER_UP_COUNT]
            best = RunnerUp(None, round(1 - best.confidence, 4))
        turn.intent, turn.confidence, turn.runners_up = best.intent, best.confidence, rest
        if posterior is not None and best.intent is not None:
            memory.posterior = posterior.astype(np.float32)
