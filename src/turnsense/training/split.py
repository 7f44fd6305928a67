"""Select validation dialogues from the training data, where there is no dev file."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from turnsense.dialogue import Dialogue
from turnsense.registry import get_tasks

_VALIDATION_FRACTION, _MAX_VALIDATION_TURN_COUNT = 0.2, 400
MIN_VALIDATION_DIALOGUE_COUNT = 10


def collect_labels(dialogue: Dialogue) -> set[tuple[str, str]]:
    """Return the task name and the label of each label in `dialogue`."""
    return {(task.name, label) for task in get_tasks() for label in task.get_dialogue_labels(dialogue)}


def select_validation_indices(dialogues: Sequence[Dialogue], seed: int) -> set[int]:
    """Return the indices of the `dialogues` to use for validation, sampled with `seed`.

    Selects at most about 20% of each label's dialogues, and none for a label with fewer than 3.
    Returns an empty set if fewer than `MIN_VALIDATION_DIALOGUE_COUNT` qualify.
    """
    labels = list(map(collect_labels, dialogues))
    label_counts = Counter(label for dialogue_labels in labels for label in dialogue_labels)
    label_quotas = Counter(
        {label: int(_VALIDATION_FRACTION * count + 0.4) for label, count in label_counts.items()}
    )
    turn_count = sum(len(dialogue.turns) for dialogue in dialogues)
    remaining_turn_count = min(_VALIDATION_FRACTION * turn_count, _MAX_VALIDATION_TURN_COUNT)
    indices: set[int] = set()
    for index in Random(seed).sample(range(len(dialogues)), len(dialogues)):
        needs_more_dialogues = remaining_turn_count > 0 or len(
            indices
        ) < MIN_VALIDATION_DIALOGUE_COUNT <= _VALIDATION_FRACTION * len(dialogues)
        if (
            needs_more_dialogues
            and dialogues[index].turns
            and all(label_quotas[label] > 0 for label in labels[index])
        ):
            indices.add(index)
            label_quotas.subtract(labels[index])
            remaining_turn_count -= len(dialogues[index].turns)
    return indices if len(indices) >= MIN_VALIDATION_DIALOGUE_COUNT else set()
