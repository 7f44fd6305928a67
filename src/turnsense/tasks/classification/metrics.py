"""Accuracy, recall of None and calibration, for each field of `labels`."""

from collections import Counter

from turnsense.dialogue import Dialogue, Turn
from turnsense.tasks.classification.fields import format_value, get_labels, normalise_value
from turnsense.tasks.metrics import Example, Metrics

_SCORE_SUFFIXES = ("accuracy", "null_recall", "calibration_error")


class _LabelMetrics(Metrics):
    """Scores are named `FIELD_accuracy` and so on, after `score_prefix`.

    A field that no prediction has is not scored, because the expected data may have unrelated fields.
    """

    score_prefix: str

    def __init__(self) -> None:
        super().__init__()
        self._spellings: dict[tuple[str, str | None], str] = {}
        self._fields: dict[str, None] = {}
        self._missing_counts: Counter[tuple[str, str]] = Counter()  # by field and score name

    def update_labels(self, expected: Dialogue | Turn, predicted: Dialogue | Turn, example: Example) -> None:
        predicted_labels = get_labels(predicted)
        for field, value in get_labels(expected).items():
            name = self.score_prefix + field
            score_name = f"{name}_null_recall" if value is None else f"{name}_accuracy"
            if field not in predicted_labels and field not in self._fields:
                self._missing_counts[field, score_name] += 1
                continue
            self._fields[field] = None
            predicted_value = predicted_labels.get(field)
            is_correct = normalise_value(value) == normalise_value(predicted_value)
            self.accuracies[score_name].add_flags(True, is_correct)
            if detail := (predicted.label_details or {}).get(field):
                self.calibration_errors[f"{name}_calibration_error"].add_prediction(
                    detail.confidence, is_correct
                )
            expected_label, predicted_label = (
                self._spellings.setdefault((field, normalise_value(item)), f"{field}: {format_value(item)}")
                for item in (value, predicted_value)
            )
            self.labels[expected_label].add_flags(True, is_correct)
            if not is_correct:
                self.labels[predicted_label].add_flags(False, True)
                self.add_confusion(expected_label, predicted_label, example)

    def compute_scores(self) -> dict[str, float]:
        # A label that had no prediction counts as a predicted None, once its field is known to be predicted.
        for field, score_name in [key for key in self._missing_counts if key[0] in self._fields]:
            count = self._missing_counts.pop((field, score_name))
            self.accuracies[score_name].add_counts(count, 0, count * score_name.endswith("null_recall"))
        self.score_names = tuple(
            f"{self.score_prefix}{field}_{suffix}" for field in self._fields for suffix in _SCORE_SUFFIXES
        )
        return super().compute_scores()


class DialogueLabelMetrics(_LabelMetrics):
    kind = "dialogue_labels"
    heading = "Dialogue label"
    score_prefix = "dialogue_"

    def update_dialogue(self, expected: Dialogue, predicted: Dialogue, dialogue_id: str | int) -> None:
        if expected.labels and expected.turns:
            details = (predicted.label_details or {}).values()
            index = next((index for detail in details for index in detail.turns or ()), 0)
            index = index if 0 <= index < len(expected.turns) else 0
            self.update_labels(expected, predicted, Example(dialogue_id, index, expected.turns[index].text))


class TurnLabelMetrics(_LabelMetrics):
    kind = "turn_labels"
    heading = "Turn label"
    score_prefix = "turn_"

    def update_turn(self, expected: Turn, predicted: Turn, example: Example) -> None:
        if expected.labels:
            self.update_labels(expected, predicted, example)
