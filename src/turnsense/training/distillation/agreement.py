"""Measure a student against its teacher."""

import time
from collections.abc import Iterator, Sequence

from turnsense.card import Distillation
from turnsense.dialogue import Dialogue
from turnsense.evaluation.scoring import score
from turnsense.runtime.model import Model

_MIN_AGREEMENT = 85.0
# Scores with these suffixes fall far below the others even for a close student, or rest on few turns.
_VOLATILE_SUFFIXES = ("joint_state_accuracy", "intent_change_f1", "exact_match", "recall")


def compare_models(teacher: Model, student: Model, dialogues: Sequence[Dialogue]) -> Distillation:
    """Tag `dialogues`, which `student` was not trained on, with both models."""
    expected, teacher_seconds = _measure_tagging(teacher, dialogues)
    actual, student_seconds = _measure_tagging(student, dialogues)
    scores = score(expected, actual).scores
    return Distillation(
        teacher=teacher.card.fingerprint,
        held_out_turns=sum(len(dialogue.turns) for dialogue in dialogues),
        # A calibration error needs true labels.
        agreement={name: value for name, value in scores.items() if not name.endswith("calibration_error")},
        speedup=round(teacher_seconds / student_seconds, 1),
    )


def describe_disagreement(distillation: Distillation) -> Iterator[str]:
    """Yield the card's note on a student that differs much from its teacher."""
    scores = {
        name: value for name, value in distillation.agreement.items() if not name.endswith(_VOLATILE_SUFFIXES)
    }
    if scores and scores[name := min(scores, key=scores.__getitem__)] < _MIN_AGREEMENT:
        yield (
            f"The student often disagrees with its teacher: {name} is {scores[name]:.0f}%. Distill again "
            "with more transcripts or time, or compare them on labelled data: `turnsense evaluate --compare`."
        )


def _measure_tagging(model: Model, dialogues: Sequence[Dialogue]) -> tuple[list[Dialogue], float]:
    """Return the tagged `dialogues` and the CPU time in seconds, after a warm-up on a tenth of them."""
    list(model.tag(dialogues[: 1 + len(dialogues) // 10]))
    start = time.process_time()
    tagged = list(model.tag(dialogues))
    return tagged, max(time.process_time() - start, 1e-3)
