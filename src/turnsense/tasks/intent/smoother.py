"""Smooth a dialogue's intents with the forward-backward algorithm.

The result uses later turns, so a causal model learns more from it than it already predicts.
"""

from collections.abc import Sequence

import numpy as np

from turnsense.backend.graph import Array
from turnsense.dialogue import Turn
from turnsense.tasks.intent.schema import IntentSchema
from turnsense.tasks.priors import compute_transition_prior

_MIN_UNLISTED_PROBABILITY = 1e-4  # of all the intents that a turn does not list; rounding can make it 0


class ForwardBackwardSmoother:
    def __init__(self, schema: IntentSchema, contextual: bool) -> None:
        self._indices = {name: index for index, name in enumerate(schema.intents)}
        self._prior = (
            compute_transition_prior(schema.transition_counts, len(schema.intents)) if contextual else None
        )

    def compute_posteriors(self, turns: Sequence[Turn], has_intent_role: Sequence[bool]) -> dict[int, Array]:
        """Return the intent posterior, by row, of the in-scope `turns` for which `has_intent_role` is true.

        The other turns must be tagged too, with the intent that they answer.
        """
        predictions = {
            row: self._get_probabilities(turn)
            for row, turn in enumerate(turns)
            if isinstance(turn.intent, str)
        }
        rows = [row for row in predictions if has_intent_role[row]]
        if self._prior is None or not rows:
            return {row: predictions[row] for row in rows}
        emissions = [
            np.sqrt(predictions[row] * predictions[row + 1])
            if row + 1 in predictions and not has_intent_role[row + 1]
            else predictions[row]
            for row in rows
        ]
        forward = _pass_messages(emissions, self._prior)
        backward = _pass_messages(emissions[::-1], self._prior.T)[::-1]
        posteriors = np.array(emissions) * forward * backward
        in_scope = [[predictions[row].sum()] for row in rows]  # the out-of-scope probability is unchanged
        return dict(zip(rows, posteriors / posteriors.sum(axis=1, keepdims=True) * in_scope, strict=True))

    def _get_probabilities(self, turn: Turn) -> Array:
        listed = {turn.intent: turn.confidence or 0.0}
        listed |= {other.intent: other.confidence for other in turn.runners_up or ()}
        unlisted = max(1 - sum(listed.values()), _MIN_UNLISTED_PROBABILITY)
        probabilities = np.full(len(self._indices), unlisted / len(self._indices))
        for name, probability in listed.items():
            if isinstance(name, str):
                probabilities[self._indices[name]] += probability
        return probabilities


def _pass_messages(emissions: Sequence[Array], transitions: Array) -> Array:
    messages = [np.ones(len(transitions))]
    for emission in emissions[:-1]:
        message = (messages[-1] * emission) @ transitions
        messages.append(message / message.sum())
    return np.array(messages)
