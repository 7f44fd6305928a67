from random import Random

from turnsense import Dialogue, Evidence, Finding, Turn
from turnsense.tasks.findings.cross_encoder.windows import SpeakerType
from turnsense.training.cross_encoder.augmenter import NO_FINDING, augment_turns, convert_dialogue

PRESENT, ABSENT = 2, 4
SPEAKER_TYPES = {"doctor": SpeakerType.CLINICIAN, "patient": SpeakerType.PATIENT}


def convert_turns(*turns):
    return convert_dialogue(Dialogue(list(turns)), {"fever": 0, "cough": 1}, SPEAKER_TYPES)


def test_targets_allow_repeats_by_the_clinician_and_optional_pseudo_labels():
    turns = convert_turns(
        Turn("Any high fever?", "doctor"),
        Turn("Yes", "patient", findings=[Finding("Fever", "present", evidence=[Evidence(0, 4, 14)])]),
        Turn("So a fever.", "doctor", findings=[]),
        Turn("No cough", "patient", findings=[Finding("cough", "absent", 0.5)]),
    )
    expected = [None, {0: PRESENT}, {0: NO_FINDING | PRESENT}, {1: NO_FINDING | ABSENT}]
    assert [turn.targets for turn in turns] == expected
    assert [word.concept for word in turns[0].words] == [None, 0, 0]


def test_merged_turns_keep_the_last_required_status_and_every_negation():
    turns = convert_turns(
        Turn("I have a fever.", "patient", findings=[Finding("fever", "present")]),
        Turn("Sorry, no fever.", "patient", findings=[Finding("fever", "absent")]),
        Turn("No fever then.", "doctor", findings=[]),
    )
    results = [augment_turns(turns, Random(seed)) for seed in range(300)]
    merged = [result[0] for result in results if len(result) == 1]
    assert merged and all(turn.targets == {0: ABSENT} for turn in merged)
    assert all(sum(word.text.lower() == "no" for word in turn.words) == 2 for turn in merged)
    assert [len(turn.words) for turn in turns] == [4, 3, 3]
