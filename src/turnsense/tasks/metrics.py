"""The base class of each task's metrics, and the records that it reports. Every score is a percentage."""

from collections import Counter, defaultdict
from typing import TypeAlias

from msgspec import Struct

from turnsense.dialogue import Dialogue, Turn
from turnsense.tasks.counters import CalibrationCounter, PRFCounter

_MAX_EXAMPLE_COUNT = 3
_MAX_CONFUSION_COUNT = 20  # for each task, so that many slot errors cannot hide those of intents
_LabelPair: TypeAlias = tuple[str | None, str | None]


class LabelScore(Struct, frozen=True):
    """`support` counts the label in the expected data. An intent's `label` is None for out of scope."""

    label: str | None
    precision: float
    recall: float
    f1: float
    support: int


class Example(Struct, frozen=True):
    """A turn. `dialogue` is the dialogue's id, or else its index. Indices count from 0."""

    dialogue: str | int
    turn: int
    text: str


class Confusion(Struct, frozen=True):
    """One type of error and its count. None is out of scope for an intent, and otherwise no label."""

    kind: str
    gold: str | None
    predicted: str | None
    count: int
    examples: list[Example]


class Metrics:
    """Accumulates one task's scores in constant memory. Subclasses implement `update_turn`."""

    kind: str  # its key in `Evaluation.labels`
    heading: str  # of its label column in a terminal
    score_names: tuple[str, ...] = ()  # in the order of the report

    def __init__(self) -> None:
        self.accuracies: defaultdict[str, PRFCounter] = defaultdict(PRFCounter)
        self.f1_scores: defaultdict[str, PRFCounter] = defaultdict(PRFCounter)
        self.calibration_errors: defaultdict[str, CalibrationCounter] = defaultdict(CalibrationCounter)
        self.labels: defaultdict[str | None, PRFCounter] = defaultdict(PRFCounter)
        self._confusion_counts: Counter[_LabelPair] = Counter()
        self._confusion_examples: defaultdict[_LabelPair, list[Example]] = defaultdict(list)
        self._error_indices: set[int] = set()

    def update_counts(self, expected: Dialogue, predicted: Dialogue, dialogue_id: str | int) -> set[int]:
        """Count one dialogue, and return the indices of the turns that have an error."""
        self._error_indices = set()
        for index, turns in enumerate(zip(expected.turns, predicted.turns, strict=True)):
            self.update_turn(*turns, Example(dialogue_id, index, turns[0].text))
        self.update_dialogue(expected, predicted, dialogue_id)
        return self._error_indices

    def update_turn(self, expected: Turn, predicted: Turn, example: Example) -> None:
        """Count one turn, if `expected` is labelled for this task."""

    def update_dialogue(self, expected: Dialogue, predicted: Dialogue, dialogue_id: str | int) -> None:
        """Count what depends on more than one turn."""

    def add_confusion(self, expected: str | None, predicted: str | None, example: Example) -> None:
        self._error_indices.add(example.turn)
        self._confusion_counts[expected, predicted] += 1
        examples = self._confusion_examples[expected, predicted]
        if len(examples) < _MAX_EXAMPLE_COUNT and example not in examples:
            examples.append(example)

    def compute_scores(self) -> dict[str, float]:
        """Return the scores for which the expected data has labels."""
        scores = {name: counter.recall for name, counter in self.accuracies.items()}
        scores |= {name: counter.f1 for name, counter in self.f1_scores.items() if counter.expected_count}
        scores |= {name: counter.error for name, counter in self.calibration_errors.items()}
        return {name: scores[name] for name in sorted(scores, key=self.score_names.index)}

    def compute_label_scores(self) -> list[LabelScore]:
        return [
            LabelScore(label, counter.precision, counter.recall, counter.f1, counter.expected_count)
            for label, counter in sorted(self.labels.items(), key=lambda item: item[0] or "")
        ]

    def get_confusions(self) -> list[Confusion]:
        return [
            Confusion(self.kind, *pair, count, self._confusion_examples[pair])
            for pair, count in self._confusion_counts.most_common(_MAX_CONFUSION_COUNT)
        ]
