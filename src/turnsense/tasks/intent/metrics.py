"""Intent accuracy, out-of-scope recall, change detection and calibration."""

from itertools import pairwise

from msgspec import UNSET

from turnsense.dialogue import Dialogue, Turn
from turnsense.tasks.metrics import Example, Metrics


class IntentMetrics(Metrics):
    kind = "intent"
    heading = "Intent"
    score_names = ("intent_accuracy", "out_of_scope_recall", "intent_change_f1", "calibration_error")

    def update_turn(self, expected: Turn, predicted: Turn, example: Example) -> None:
        if expected.intent is UNSET:
            return
        is_correct = expected.intent == predicted.intent
        self.accuracies["intent_accuracy" if expected.intent else "out_of_scope_recall"].add_flags(
            True, is_correct
        )
        if predicted.confidence is not None:
            self.calibration_errors["calibration_error"].add_prediction(predicted.confidence, is_correct)
        self.labels[expected.intent].add_flags(True, is_correct)
        if predicted.intent is UNSET:
            self.add_confusion(expected.intent, "(untagged)", example)
        elif not is_correct:
            self.labels[predicted.intent].add_flags(False, True)
            self.add_confusion(expected.intent, predicted.intent, example)

    def update_dialogue(self, expected: Dialogue, predicted: Dialogue, dialogue_id: str | int) -> None:
        indices = [index for index, turn in enumerate(expected.turns) if turn.intent is not UNSET]
        for previous, index in pairwise(indices):
            is_changed = predicted.turns[index].intent_changed
            if is_changed is None:
                is_changed = (predicted.turns[index].intent or None) != (
                    predicted.turns[previous].intent or None
                )
            is_expected = expected.turns[index].intent != expected.turns[previous].intent
            self.f1_scores["intent_change_f1"].add_flags(is_expected, is_changed)
