from turnsense.tasks.examples import ExampleEncoder
from turnsense.training.teachers.pseudo_labels import PseudoLabelTeacher


def test_teacher_gives_user_intents_and_slots_but_no_state(assistant_model, assistant_dialogues):
    segments = list(map(ExampleEncoder(assistant_model.schema).encode_dialogue, assistant_dialogues))
    labelled = PseudoLabelTeacher(assistant_model.path).label_segments(segments)
    pairs = [pair for both in zip(segments, labelled, strict=True) for pair in zip(*both, strict=True)]
    assert all(actual.targets.keys() <= expected.targets.keys() - {"state"} for expected, actual in pairs)
    assert sum(
        actual.targets.get("intent") == expected.targets.get("intent") for expected, actual in pairs
    ) > 0.9 * len(pairs)
    are_equal = [
        actual.spans.get("slots") == expected.spans["slots"]
        for expected, actual in pairs
        if expected.spans.get("slots")
    ]
    assert sum(are_equal) > 0.8 * len(are_equal)


def test_teacher_omits_labels_below_its_thresholds(sample_model, sample):
    teacher = PseudoLabelTeacher(sample_model.path, intent_threshold=1.1, slot_threshold=1.1)
    labelled = teacher.label_segments(
        list(map(ExampleEncoder(sample_model.schema).encode_dialogue, sample[:10]))
    )
    assert not any(
        example.targets or example.spans.get("slots") for segment in labelled for example in segment
    )
