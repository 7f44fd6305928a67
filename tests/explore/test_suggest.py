from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense import Dialogue, Finding, InputError, Slot, Turn
from turnsense.dialogue import LabelDetail, RunnerUp
from turnsense.explore.suggest import suggest
from turnsense.explore.uncertainty import compute_uncertainty, is_labelled_by_person, remove_predictions
from turnsense.runtime.sampling import Sample

SUBJECTS = {
    "pizza": "I'd like to order a pizza with {}",
    "train": "When is the next train to {}?",
    "password": "I forgot my password on {}",
}
FILLERS = ["ham", "olives", "Leeds", "York", "Monday", "my phone"]


def create_dialogue(text, id=None, **labels):
    return Dialogue([Turn(text, "user", **labels)], id)


@pytest.fixture
def pool():
    return [
        create_dialogue(template.format(filler), name)
        for name, template in SUBJECTS.items()
        for filler in FILLERS
    ]


def test_without_model_every_subject_is_selected_before_any_repeats(pool):
    assert {dialogue.id for dialogue in suggest(None, pool, 3)} == set(SUBJECTS)


def test_unlabelled_subjects_rank_above_labelled_ones(pool):
    labelled = [
        create_dialogue("Can I order a pizza?", intent="order"),
        create_dialogue("When is the next train?", intent="ask"),
    ]
    assert suggest(None, pool, 1, labelled=labelled)[0].id == "password"
    assert suggest(None, pool + labelled, 1)[0].id == "password"


def test_confident_predictions_rank_last(sample_model, pool):
    known = [
        create_dialogue(f"I want to send money to {name}", "known") for name in ("Priya", "Tom", "Ana", "Lee")
    ]
    selected = suggest(sample_model, iter(known + pool), 4)
    subjects = {dialogue.id for dialogue in selected}
    assert subjects - {"pizza"} == {
        "train",
        "password",
    }  # the model has a pizza intent, but not these toppings
    assert not any(map(is_labelled_by_person, selected))


def test_skips_labelled_empty_and_duplicate_dialogues_but_not_tagged_ones(sample_model):
    (tagged,) = sample_model.tag(create_dialogue("Send $15 to Tom."))
    dialogues = [
        create_dialogue("cancel it"),
        create_dialogue("Cancel  it", intent="cancel"),
        create_dialogue("book it"),
        create_dialogue(" "),
        Dialogue([]),
    ]
    selected = suggest(sample_model, [*dialogues, tagged, tagged], 10, labelled=[create_dialogue("BOOK IT")])
    assert selected == [tagged]


def test_selection_is_independent_of_input_order(sample_model):
    dialogues = [create_dialogue(f"send {number} to Tom") for number in range(500)]
    selected = suggest(sample_model, dialogues, 4, sample=30)
    Random(0).shuffle(dialogues)
    assert len(selected) == 4
    assert suggest(sample_model, dialogues, 4, sample=30) == selected


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(0, 999), st.integers(1, 9)), st.integers(1, 30), st.integers(1, 4))
def test_sample_keeps_lowest_keys_within_turn_limit(lengths, max_turn_count, min_dialogue_count):
    sample = Sample(max_turn_count, min_dialogue_count)
    for key, length in lengths.items():
        sample.add_dialogue(key, Dialogue([Turn("hi")] * length))
    keys = list(sample.get_dialogues())
    assert keys == sorted(lengths)[: len(keys)]
    assert len(keys) >= min(min_dialogue_count, len(lengths))
    assert len(keys) <= min_dialogue_count or sum(map(lengths.get, keys)) <= max_turn_count


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({}, 0),
        ({"labels": {"mood": "calm"}, "label_details": {"mood": LabelDetail(0.8)}}, 0.4),
        ({"labels": {"mood": None}, "label_details": {"mood": LabelDetail(1.0)}}, 0.5),
        ({"intent": "pay", "confidence": 0.5, "runners_up": [RunnerUp("book", 0.4)]}, 0.9),
        ({"intent": None, "confidence": 1.0}, 0.5),
        ({"intent": "pay", "confidence": 1.0, "slots": [Slot("city", 0, 1, confidence=0.6)]}, 0.8),
        ({"findings": [Finding("fever", "absent", 0.95), Finding("rash", "absent", 0.45)]}, 1),
    ],
)
def test_turn_uncertainty_is_that_of_least_confident_label(labels, expected):
    assert compute_uncertainty(Turn("text", **labels)) == pytest.approx(expected)


def test_invalid_arguments_raise_input_error(pool):
    with pytest.raises(InputError, match="at least 1"):
        suggest(None, pool, 0)
    with pytest.raises(InputError, match="Dialogue objects"):
        suggest(None, "calls.jsonl", 5)


def test_only_unpredicted_labels_of_model_fields_count_as_labelled():
    dialogue = Dialogue(
        [Turn("hi")], labels={"queue": "A", "reason": "pay"}, label_details={"reason": LabelDetail(0.9)}
    )
    assert not is_labelled_by_person(dialogue, ["reason"])
    assert is_labelled_by_person(dialogue, ["queue"])
    assert remove_predictions(dialogue) == Dialogue([Turn("hi")], labels={"queue": "A"})
    assert "reason" in dialogue.labels
