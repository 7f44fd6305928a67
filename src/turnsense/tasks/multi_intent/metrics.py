"""Micro F1 and exact match over each turn's set of intents."""

from msgspec import UNSET

from turnsense.dialogue import Turn
from turnsense.tasks.metrics import Example, Metrics


def get_intent_set(turn: Turn) -> set[str] | None:
    """Return `turn.intents`, or else `turn.intent` as a set, or None if the turn has neither label."""
    if turn.intents is not None:
        return set(turn.intents)
    return None if turn.intent is UNSET else set() if turn.intent is None else {turn.intent}


class MultiIntentMetrics(Metrics):
    kind = "intents"
    heading = "Intent"
    score_names = ("intents_f1", "intents_exact_match")

    def update_turn(self, expected: Turn, predicted: Turn, example: Example) -> None:
        expected_names, predicted_names = get_intent_set(expected), get_intent_set(predicted) or set()
        if expected_names is None or (expected.intents is None and predicted.intents is None):
            return
        self.f1_scores["intents_f1"].add_sets(expected_names, predicted_names)
        self.accuracies["intents_exact_match"].add_flags(True, expected_names == predicted_names)
        for name in sorted(expected_names | predicted_names):
            self.labels[name].add_flags(name in expected_names, name in predicted_names)
            if name not in predicted_names:
                self.add_confusion(name, None, example)
            elif name not in expected_names:
                self.add_confusion(None, name, example)
