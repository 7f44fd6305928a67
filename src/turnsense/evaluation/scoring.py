"""Score streams of dialogues in constant memory, with each registered task's metrics."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from msgspec import Struct

from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.evaluation.comparison import Comparison
from turnsense.evaluation.thresholds import ThresholdCounter, ThresholdScore
from turnsense.registry import get_tasks
from turnsense.tasks.metrics import Confusion, LabelScore


class Evaluation(Struct, frozen=True):
    """`scores` are percentages, for the labels that the expected data has. `confusions` are by count."""

    scores: dict[str, float]
    labels: dict[str, list[LabelScore]]
    confusions: list[Confusion]
    dialogues: int
    turns: int
    thresholds: list[ThresholdScore] = []
    training_overlap: int | None = None  # dialogues that the model was trained on, if it recorded them
    comparison: Comparison | None = None
    llm_labelled_dialogues: dict[str, int] = {}  # counts by the LLM that assigned the expected labels


class Scorer:
    def __init__(self) -> None:
        self._metrics = [metrics for task in get_tasks() if (metrics := task.create_metrics())]
        self._thresholds = ThresholdCounter()
        self._dialogue_count = self._turn_count = 0

    def update_counts(self, expected: Dialogue, predicted: Dialogue) -> set[int]:
        """Count one dialogue, and return the indices of the turns that have an error."""
        dialogue_id = self._dialogue_count if expected.id is None else expected.id
        self._dialogue_count += 1
        self._turn_count += len(expected.turns)
        self._thresholds.update_counts(expected, predicted)
        return {
            index
            for metrics in self._metrics
            for index in metrics.update_counts(expected, predicted, dialogue_id)
        }

    def compute_evaluation(self) -> Evaluation:
        confusions = [confusion for metrics in self._metrics for confusion in metrics.get_confusions()]
        return Evaluation(
            {name: value for metrics in self._metrics for name, value in metrics.compute_scores().items()},
            {metrics.kind: metrics.compute_label_scores() for metrics in self._metrics if metrics.labels},
            sorted(confusions, key=lambda confusion: -confusion.count),
            self._dialogue_count,
            self._turn_count,
            self._thresholds.compute_scores(),
        )

    def get_counts(self) -> dict[str, tuple[int, int]]:
        """Return the numerator and denominator so far of each accuracy and F1 score."""
        counts: dict[str, tuple[int, int]] = {}
        for metrics in self._metrics:
            counts |= {
                name: (counter.correct_count, counter.expected_count)
                for name, counter in metrics.accuracies.items()
            }
            counts |= {
                name: (2 * counter.correct_count, counter.expected_count + counter.predicted_count)
                for name, counter in metrics.f1_scores.items()
            }
        return counts


def score(gold: Iterable[Dialogue], predicted: Iterable[Dialogue]) -> Evaluation:
    """Compare `predicted` with the labels of `gold`. Dialogues and turns are matched by index.

    Missing slots, state or findings count as empty, and a missing intent counts as wrong.
    """
    scorer = Scorer()
    for pair in _pair_dialogues(gold, predicted):
        scorer.update_counts(*pair)
    return scorer.compute_evaluation()


def remove_labels(dialogue: Dialogue) -> Dialogue:
    """Also remove the `labels`, which would pass through a model that does not predict them."""
    copy = dialogue.unlabelled()
    for turn in copy.turns:
        turn.labels = turn.label_details = None
    copy.labels = copy.label_details = None
    return copy


def _pair_dialogues(
    gold: Iterable[Dialogue], predicted: Iterable[Dialogue]
) -> Iterator[tuple[Dialogue, Dialogue]]:
    for index, (expected, actual) in enumerate(zip_longest(gold, predicted)):
        if expected is None or actual is None:
            raise InputError(
                f"The {'gold' if expected is None else 'predicted'} dialogues end after {index} "
                "and the others continue. Give the same dialogues in the same order."
            )
        if len(expected.turns) != len(actual.turns):
            raise InputError(
                f"Dialogue {index + 1} has {len(expected.turns)} gold turns and {len(actual.turns)} "
                "predicted turns. Give the same dialogues in the same order."
            )
        yield expected, actual
