"""What each out-of-scope threshold would accept and reject."""

from collections import Counter

from msgspec import UNSET, Struct

from turnsense.dialogue import Dialogue
from turnsense.tasks.counters import compute_percentage

THRESHOLDS = (0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


class ThresholdScore(Struct, frozen=True):
    """Percentages of the turns with an intent label, if intents below `threshold` are rejected."""

    threshold: float
    accepted: float
    accepted_accuracy: float
    overall_accuracy: float  # a rejection is correct if the turn is out of scope


class ThresholdCounter:
    def __init__(self) -> None:
        # By threshold: the turns that are accepted, accepted and correct, and correctly rejected.
        self._accepted, self._correct, self._rejected = Counter[float](), Counter[float](), Counter[float]()
        self._turn_count = 0

    def update_counts(self, expected: Dialogue, predicted: Dialogue) -> None:
        for expected_turn, turn in zip(expected.turns, predicted.turns, strict=True):
            if expected_turn.intent is UNSET or turn.confidence is None:
                continue
            self._turn_count += 1
            for threshold in THRESHOLDS:
                if turn.intent and turn.confidence >= threshold:
                    self._accepted[threshold] += 1
                    self._correct[threshold] += turn.intent == expected_turn.intent
                else:
                    self._rejected[threshold] += expected_turn.intent is None

    def compute_scores(self) -> list[ThresholdScore]:
        return [
            ThresholdScore(
                threshold,
                compute_percentage(self._accepted[threshold], self._turn_count),
                compute_percentage(self._correct[threshold], self._accepted[threshold]),
                compute_percentage(self._correct[threshold] + self._rejected[threshold], self._turn_count),
            )
            for threshold in THRESHOLDS
            if self._turn_count
        ]
