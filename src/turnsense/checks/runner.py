"""Run every check."""

from collections.abc import Iterable
from typing import Literal

from turnsense.checks import duplicates, labels, spans
from turnsense.checks.label_errors import find_label_errors
from turnsense.checks.report import Example, Problem, Report
from turnsense.checks.turns import IndexedTurn, index_turns
from turnsense.dialogue import Dialogue
from turnsense.formats.intent_names import get_intent_names

_PROBLEM_KINDS: dict[str, tuple[Literal["error", "warning"], str]] = {
    "no_labels": (
        "error",
        "Training needs intents, slots, state, findings or labels. For a table, see --column.",
    ),
    "bad_offsets": ("error", "Offsets count code points from 0, end exclusive. Correct these slots."),
    "bad_offsets_in_test": ("error", "Offsets count code points from 0, end exclusive. Correct these slots."),
    "test_in_training": ("warning", "Scores on these will be too high. Remove them from one side."),
    "labels_only_in_test": ("warning", "The training data has no example of these. Add some."),
    "overlapping_slots": ("warning", "A model gives a word one slot. Keep one of each pair."),
    "ragged_slots": ("warning", "These start or end inside a word or on a space. Are the offsets shifted?"),
    "unnamed_labels": ("warning", "A label's name is empty. Name it, or omit its key."),
    "look_alike_labels": ("warning", "These count as different labels. Spell each one way."),
    "rare_labels": (
        "warning",
        f"These have fewer than {labels.MIN_EXAMPLE_COUNT} examples. Add more, or merge them.",
    ),
    "conflicting_duplicates": ("warning", "The same words in the same context have different labels."),
    "likely_label_errors": (
        "warning",
        "The most similar turns have another intent. The most likely are first.",
    ),
}


def check(data: Iterable[Dialogue], test: Iterable[Dialogue] | None = None) -> Report:
    """Count the labels of the training `data` and list its problems, also those relative to `test`.

    Read both with `check_offsets=False`, so that invalid offsets are reported and not raised.
    """
    data = list(data)
    retrieval_intents = labels.get_retrieval_intents(
        name for dialogue in data for turn in dialogue.turns for name in get_intent_names(turn)
    )
    dialogues = _index_dialogues(data, retrieval_intents)
    turns = [turn for dialogue in dialogues for turn in dialogue]
    counts = labels.count_labels(turns)
    examples: dict[str, Iterable[Example]] = {
        "no_labels": [] if counts.keys() - {"speakers"} else [Example("No turn has a label.")],
        "bad_offsets": spans.find_invalid_offsets(turns),
        "overlapping_slots": spans.find_overlapping_slots(turns),
        "ragged_slots": spans.find_misaligned_slots(turns),
        "unnamed_labels": labels.find_unnamed_labels(counts),
        "look_alike_labels": labels.find_spelling_variants(counts),
        "rare_labels": labels.find_rare_labels(counts),
        "conflicting_duplicates": duplicates.find_conflicting_duplicates(turns),
        "likely_label_errors": find_label_errors(turns),
    }
    if test is not None:
        test_dialogues = _index_dialogues(test, retrieval_intents)
        test_turns = [turn for dialogue in test_dialogues for turn in dialogue]
        examples |= {
            "bad_offsets_in_test": spans.find_invalid_offsets(test_turns),
            "test_in_training": duplicates.find_test_overlap(turns, test_dialogues),
            "labels_only_in_test": labels.find_test_only_labels(counts, labels.count_labels(test_turns)),
        }
    problems = [
        Problem(kind, severity, advice, list(examples.get(kind, ())))
        for kind, (severity, advice) in _PROBLEM_KINDS.items()
    ]
    return Report(len(dialogues), len(turns), counts, [problem for problem in problems if problem.examples])


def _index_dialogues(dialogues: Iterable[Dialogue], retrieval_intents: set[str]) -> list[list[IndexedTurn]]:
    return [
        list(index_turns(dialogue, number, retrieval_intents))
        for number, dialogue in enumerate(dialogues, 1)
        if dialogue.turns
    ]
