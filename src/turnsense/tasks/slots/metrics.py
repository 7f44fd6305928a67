"""Exact-span slot F1."""

from msgspec import UNSET

from turnsense.dialogue import Turn
from turnsense.tasks.metrics import Example, Metrics


class SlotMetrics(Metrics):
    kind = "slot"
    heading = "Slot"
    score_names = ("slot_f1", "slot_f1_on_intent_turns")

    def update_turn(self, expected: Turn, predicted: Turn, example: Example) -> None:
        if expected.slots is None:
            return
        expected_spans, predicted_spans = _get_spans(expected), _get_spans(predicted)
        self.f1_scores["slot_f1"].add_sets(expected_spans, predicted_spans)
        if expected.intent is not UNSET:
            self.f1_scores["slot_f1_on_intent_turns"].add_sets(expected_spans, predicted_spans)
        for span in expected_spans | predicted_spans:
            self.labels[span[2]].add_flags(span in expected_spans, span in predicted_spans)
        spurious = sorted(predicted_spans - expected_spans)
        for start, end, name in sorted(expected_spans - predicted_spans):
            overlapping = next((span for span in spurious if span[0] < end and start < span[1]), None)
            if overlapping is None:
                self.add_confusion(name, None, example)
            else:
                spurious.remove(overlapping)
                self.add_confusion(
                    name, f"{name} (other span)" if overlapping[2] == name else overlapping[2], example
                )
        for *_, name in spurious:
            self.add_confusion(None, name, example)


def _get_spans(turn: Turn) -> set[tuple[int, int, str]]:
    return {(slot.start, slot.end, slot.name) for slot in turn.slots or ()}
