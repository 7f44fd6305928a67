"""Counters for evaluation. Their size follows the number of labels, not the amount of data."""

from collections import defaultdict
from collections.abc import Hashable, Set
from dataclasses import dataclass

_CONFIDENCE_BIN_COUNT = 10


def compute_percentage(count: float, total: float) -> float:
    return round(100 * (count / total), 2) if total else 0.0


@dataclass(slots=True)
class PRFCounter:
    """The counts behind precision, recall and F1."""

    expected_count: int = 0
    predicted_count: int = 0
    correct_count: int = 0

    def add_counts(self, expected_count: int, predicted_count: int, correct_count: int) -> None:
        self.expected_count += expected_count
        self.predicted_count += predicted_count
        self.correct_count += correct_count

    def add_sets(self, expected: Set[Hashable], predicted: Set[Hashable]) -> None:
        self.add_counts(len(expected), len(predicted), len(expected & predicted))

    def add_flags(self, is_expected: bool, is_predicted: bool) -> None:
        self.add_counts(is_expected, is_predicted, is_expected and is_predicted)

    @property
    def precision(self) -> float:
        return compute_percentage(self.correct_count, self.predicted_count)

    @property
    def recall(self) -> float:
        return compute_percentage(self.correct_count, self.expected_count)

    @property
    def f1(self) -> float:
        return compute_percentage(2 * self.correct_count, self.expected_count + self.predicted_count)


class CalibrationCounter:
    """Expected calibration error over bins of equal width."""

    def __init__(self) -> None:
        self.count = 0
        self._overconfidence: defaultdict[int, float] = defaultdict(float)

    def add_prediction(self, confidence: float, is_correct: bool) -> None:
        self.count += 1
        bin_index = min(int(_CONFIDENCE_BIN_COUNT * confidence), _CONFIDENCE_BIN_COUNT - 1)
        self._overconfidence[bin_index] += confidence - is_correct

    @property
    def error(self) -> float:
        return compute_percentage(sum(map(abs, self._overconfidence.values())), self.count)
