"""Pseudo-labelling with a bag-of-words encoder, whose similarities are predictable."""

import zlib
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec import UNSET

from turnsense.dialogue import Dialogue, Turn
from turnsense.entities import ENTITY_TYPES, extract_entities
from turnsense.errors import InputError
from turnsense.formats.label_specification import FieldDefinition, LabelDefinition, LabelSpecification
from turnsense.training.sources import descriptions
from turnsense.training.sources.label_propagation import assign_labels
from turnsense.training.sources.slot_rules import SlotLabeller

INTENTS = LabelDefinition("pay_bill"), LabelDefinition("replace_card")
ACCOUNTS = LabelDefinition("checking"), LabelDefinition("savings", examples=("rainy day fund",))


def embed_words(texts):
    vectors = np.zeros((len(texts), 2048), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        vector[[zlib.crc32(word.encode()) % len(vector) for word in text.split() or [""]]] = 1
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


ENCODERS = SimpleNamespace(embed_texts=embed_words, embed_with_ensemble=embed_words)


def create_dialogue(*texts):
    turns = [turn for text in texts for turn in (Turn("Go ahead.", "agent"), Turn(text, "caller"))]
    return Dialogue(turns)


def derive_data(specification, unlabelled, labelled=()):
    sample = descriptions.sample_transcripts(unlabelled, 0)
    return descriptions.derive_training_data(specification, labelled, sample, ENCODERS, 0)


def test_assignment_follows_clusters_when_a_prototype_is_displaced():
    angles = np.concatenate([np.linspace(-0.3, 0.3, 60), np.linspace(0.9, 1.3, 60), [-0.5, 0.9]])
    vectors = np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)
    assert (vectors[:60] @ vectors[-2:].T).argmax(axis=1).any()  # the nearest prototype is wrong for some
    assignments = assign_labels(vectors[:-2], [vectors[-2:-1], vectors[-1:]])
    assert [assignment.label_index for assignment in assignments] == [0] * 60 + [1] * 60


def test_intent_continues_until_another_is_stated():
    dialogue = create_dialogue("hello", "please pay bill", "yes", "also replace card", "thanks")
    (labelled,) = derive_data(LabelSpecification(INTENTS), [dialogue]).pseudo_labelled
    assert [turn.intent for turn in labelled.turns[1::2]] == [None, *["pay_bill"] * 2, *["replace_card"] * 2]
    assert {turn.intent for turn in labelled.turns[::2]} == {UNSET}
    assert dialogue.turns[3].intent is UNSET


def test_absent_intent_gets_no_pseudo_labels_and_unrelated_turns_are_out_of_scope(caplog):
    unlabelled = [create_dialogue(f"{text} {index}") for text in ("pay bill", "rain") for index in range(30)]
    derived = derive_data(LabelSpecification(INTENTS), unlabelled)
    intents = {(dialogue.turns[1].text[:3], dialogue.turns[1].intent) for dialogue in derived.pseudo_labelled}
    assert intents == {("pay", "pay_bill"), ("rai", None)}
    assert [dialogue.turns[0].intent for dialogue in derived.seeds] == ["pay_bill", "replace_card"]
    assert "add examples: replace_card." in caplog.text


def test_selection_is_balanced_and_excludes_calibration_dialogues(monkeypatch):
    monkeypatch.setattr(descriptions, "_MAX_DIALOGUE_TURN_COUNT", 40)
    monkeypatch.setattr(descriptions, "_CALIBRATION_DIALOGUE_COUNT", 12)
    monkeypatch.setattr(descriptions, "_MIN_HOLD_OUT_SAMPLE_SIZE", 120)
    unlabelled = [
        create_dialogue(f"{'pay bill' if index % 4 else 'replace card'} {index}") for index in range(120)
    ]
    derived = derive_data(LabelSpecification(INTENTS), unlabelled)
    assert Counter(dialogue.turns[1].intent for dialogue in derived.pseudo_labelled) == {
        "pay_bill": 10,
        "replace_card": 10,
    }
    assert len(derived.calibration) == 12
    assert not any(dialogue in derived.pseudo_labelled for dialogue in derived.calibration)


def test_only_rare_intents_are_pseudo_labelled_beside_user_labels():
    labelled = [Dialogue([Turn(f"pay invoice {index}", intent="pay_bill")]) for index in range(6)]
    unlabelled = [
        create_dialogue(f"{text} {index}") for text in ("pay bill", "replace card") for index in range(40)
    ]
    derived = derive_data(LabelSpecification(INTENTS), unlabelled, labelled)
    assert Counter(dialogue.turns[1].intent for dialogue in derived.pseudo_labelled).keys() == {
        "replace_card"
    }


@pytest.mark.parametrize(("user_value", "expected_count"), [("Pay_Bill", 2), ("replace_card", 0)])
def test_dialogue_labels_require_agreement_with_user_labels(user_value, expected_count):
    specification = LabelSpecification(labels=(FieldDefinition("reason", values=INTENTS),))
    labelled = [Dialogue([Turn("pay bill today")], labels={"reason": user_value})]
    unlabelled = [create_dialogue("hello", text, "bye") for text in ("pay bill", "replace card", "rain")]
    selected = derive_data(specification, unlabelled, labelled).pseudo_labelled
    assert [dialogue.labels["reason"] for dialogue in selected] == [
        dialogue.turns[3].text.replace(" ", "_") for dialogue in selected
    ]
    assert len(selected) == expected_count


def test_small_sample_is_calibrated_on_copies_with_some_label_errors():
    unlabelled = [
        create_dialogue(f"{text} {index}") for text in ("pay bill", "replace card") for index in range(45)
    ]
    derived = derive_data(LabelSpecification(INTENTS), unlabelled)
    error_counts = [
        sum(dialogue.turns[1].intent[:3] != dialogue.turns[1].text[:3] for dialogue in dialogues)
        for dialogues in (derived.pseudo_labelled, derived.calibration)
    ]
    assert len(derived.pseudo_labelled) == len(derived.calibration) == 90
    assert error_counts[0] == 0 and 3 <= error_counts[1] <= 18


@pytest.mark.parametrize("entity_type", ENTITY_TYPES)
def test_typed_slot_is_learned_without_values_in_transcripts(entity_type, caplog):
    specification = LabelSpecification(INTENTS, (FieldDefinition("value", type=entity_type),))
    turns = [turn for seed in derive_data(specification, []).seeds for turn in seed.turns if turn.slots]
    values = [turn.text[turn.slots[0].start :] for turn in turns]
    assert {turn.intent for turn in turns} == {"pay_bill", "replace_card"} and not caplog.text
    for value in values:
        assert [value[span.start : span.end] for span in extract_entities(value, types=[entity_type])] == [
            value
        ]


def test_turns_without_slot_values_are_negative_examples():
    specification = LabelSpecification(slots=(FieldDefinition("account", values=ACCOUNTS),))
    selected = derive_data(specification, map(create_dialogue, ["my savings", "hello"])).pseudo_labelled
    assert sorted(len(dialogue.turns[1].slots) for dialogue in selected) == [0, 1]


def test_unknown_speaker_is_reported():
    with pytest.raises(InputError, match="the speaker 'customer'"):
        derive_data(LabelSpecification(INTENTS, speaker="customer"), [create_dialogue("pay bill")])


@pytest.mark.parametrize(
    ("previous_text", "text", "expected"),
    [
        (
            "",
            "Move $5 from Checking to my rainy day fund",
            ["amount $5", "from_account Checking", "to_account rainy day fund"],
        ),
        ("What is the destination?", "savings", ["to_account savings"]),
        ("", "2 cards by May 3", ["count 2"]),
        ("", "savings", None),
    ],
)
def test_slot_rules_use_types_values_and_context(previous_text, text, expected):
    labeller = SlotLabeller(
        [
            FieldDefinition("amount", type="money"),
            FieldDefinition("count", type="number"),
            FieldDefinition("from_account", "The source", values=ACCOUNTS),
            FieldDefinition("to_account", "The destination", values=ACCOUNTS),
        ]
    )
    slots = labeller.find_slots(text, previous_text)
    assert (slots and [f"{slot.name} {text[slot.start : slot.end]}" for slot in slots]) == expected
