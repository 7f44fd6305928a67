"""The accuracy cases and their targets."""

from collections.abc import Callable
from dataclasses import dataclass, field

import derived
from models import STARTER


@dataclass(frozen=True)
class Case:
    """`test` is a data set, in which `{split}` stands for dev or test. `derive` also gets the workspace.

    A target is a minimum score, or a maximum for calibration_error. `near` names another case, and
    the points that this one may lose against it on each score.
    """

    model: str
    test: str
    targets: dict[str, float] = field(default_factory=dict)
    derive: Callable | None = None
    near: tuple[str, dict[str, float]] | None = None
    errors_removed_from: str | None = None


def _keep_user_turns(dialogues, _):
    return derived.keep_user_turns(dialogues)


def _rename_speakers(dialogues, _):
    return derived.rename_speakers(dialogues)


def _remove_punctuation(dialogues, _):
    return derived.remove_punctuation(dialogues)


def _swap_homophones(dialogues, workspace):
    return derived.swap_homophones(
        dialogues, derived.read_dialogues(workspace.get_data_path("consultations/unlabelled"))
    )


def _select_validation(dialogues, _):
    return derived.select_validation(dialogues)


def _select_unseen_validation(dialogues, workspace):
    training_texts = {
        d["turns"][0]["text"]
        for d in derived.read_dialogues(workspace.get_data_path("banking77/train-10shot"))
    }
    return (d for d in derived.select_validation(dialogues) if d["turns"][0]["text"] not in training_texts)


SERVICES, CONSULTATIONS = "services/{split}", "consultations/{split}"
CASES = {
    "services-200": Case(
        "services-200",
        SERVICES,
        {
            "intent_accuracy": 95.5,
            "slot_f1": 91,
            "slot_f1_on_intent_turns": 87,
            "calibration_error": 4,
            "joint_state_accuracy": 50,
            "state_f1": 87,
        },
    ),
    "services-200-user-only": Case("services-200", SERVICES, {"intent_accuracy": 88}, _keep_user_turns),
    "services-200-renamed": Case(
        "services-200",
        SERVICES,
        derive=_rename_speakers,
        near=("services-200", {"intent_accuracy": 1, "slot_f1": 1, "state_f1": 1}),
    ),
    "services-200-rule": Case("services-200-rule", SERVICES, {"state_f1": 73}),
    "services-200-cost-of-state": Case(
        "services-200", SERVICES, near=("services-200-rule", {"intent_accuracy": 0.5, "slot_f1": 0.5})
    ),
    "services-200-unlabelled": Case(
        "services-200-unlabelled",
        SERVICES,
        {"intent_accuracy": 97, "slot_f1": 93.5},
        errors_removed_from="services-200",
    ),
    "services": Case("services", SERVICES, {"joint_state_accuracy": 80, "state_f1": 96}),
    "kvret-stream": Case("kvret", "kvret/{split}-stream", {"intent_accuracy": 99.87}),
    "atis": Case("atis", "atis/{split}", {"intent_accuracy": 98, "slot_f1": 96.2}),
    "banking77-10shot": Case(
        "banking77-10shot", "banking77/test", {"intent_accuracy": 87, "calibration_error": 4}
    ),
    "banking77-continued": Case(
        "banking77-continued", "banking77/test", near=("banking77-10shot", {"intent_accuracy": 2})
    ),
    "nlupp-banking": Case("nlupp-banking", "nlupp-banking/{split}", {"intents_f1": 86, "slot_f1": 75}),
    "restaurants8k": Case("restaurants8k", "restaurants8k/test", {"slot_f1": 87}),
    "hint3-sofmattress": Case(
        "hint3-sofmattress", "hint3-sofmattress/test", {"overall_accuracy": 80, "intent_mcc": 73}
    ),
    "hint3-powerplay11": Case(
        "hint3-powerplay11",
        "hint3-powerplay11/test",
        {"overall_accuracy": 77, "intent_mcc": 50, "calibration_error": 6},
    ),
    "banking77": Case("banking77", "banking77/test", {"intent_accuracy": 93.5}),
    "clinc150-10shot": Case(
        "clinc150-10shot", "clinc150/{split}", {"intent_accuracy": 89, "out_of_scope_recall": 80}
    ),
    "consultations": Case(
        "consultations", CONSULTATIONS, {"finding_f1": 88, "absent_finding_f1": 92, "dialogue_finding_f1": 92}
    ),
    "consultations-spoken": Case(
        "consultations", "consultations/test-spoken", near=("consultations", {"finding_f1": 1})
    ),
    "consultations-misheard": Case(
        "consultations", CONSULTATIONS, derive=_swap_homophones, near=("consultations", {"finding_f1": 6})
    ),
    "consultations-renamed": Case(
        "consultations", CONSULTATIONS, derive=_rename_speakers, near=("consultations", {"finding_f1": 1})
    ),
    "consultations-15": Case("consultations-15", CONSULTATIONS, {"finding_f1": 82}),
    "symptoms": Case(STARTER, CONSULTATIONS, {"finding_f1": 78}),
    "symptoms-renamed": Case(
        STARTER, CONSULTATIONS, derive=_rename_speakers, near=("symptoms", {"finding_f1": 1})
    ),
    "cmdd": Case("cmdd", "cmdd/{split}", {"concept_f1": 88}),
}

# What changes with `--split dev`, where the data has no dev file.
DEV_CHANGES = {
    "banking77-10shot": {"test": "banking77/train", "derive": _select_unseen_validation},
    "banking77": {"model": "banking77-nine-tenths", "test": "banking77/train", "derive": _select_validation},
    "consultations-spoken": {"test": CONSULTATIONS, "derive": _remove_punctuation},
}
