"""The dialogue-level classifier and decoder, on synthetic turn vectors."""

import numpy as np
import pytest

from turnsense import Dialogue, Turn
from turnsense.dialogue import LabelDetail
from turnsense.tasks.classification.decoder import (
    TURN_VECTORS_OUTPUT,
    DialogueLabelDecoder,
    DialogueLabelMemory,
)
from turnsense.tasks.classification.key_turn_fitting import NULL_INDEX, fit_classifier
from turnsense.tasks.classification.key_turns import serialise_classifier
from turnsense.tasks.classification.schema import DialogueField, DialogueLabelSchema

TOPICS = np.random.default_rng(0).normal(size=(12, 96))
GREETING, NAME, FAREWELL = 9, 10, 11
VALUES = ["a", "b", "c", "d"]


def embed_topics(topics, random):
    vectors = TOPICS[topics] + 0.5 * random.normal(size=(len(topics), 96))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def create_decoder(topics_by_index, dialogue_count=5):
    random = np.random.default_rng(1)
    indices = list(topics_by_index) * dialogue_count
    vectors = [embed_topics([GREETING, NAME, *topics_by_index[index], FAREWELL], random) for index in indices]
    classifier = serialise_classifier(fit_classifier(vectors, indices))
    return DialogueLabelDecoder(DialogueLabelSchema([DialogueField("reason", VALUES, classifier)]))


@pytest.fixture(scope="module")
def decoder():
    return create_decoder({index: [index] for index in range(4)})


@pytest.fixture
def decode(create_chunk):
    def decode_topics(decoder, topics, chunk_size=32, dialogue=None):
        vectors, memory = embed_topics(topics, np.random.default_rng(2)), DialogueLabelMemory()
        for start in range(0, len(topics), chunk_size):
            rows = vectors[start : start + chunk_size]
            decoder.annotate_turns(
                create_chunk([Turn("text")] * len(rows), [], start, **{TURN_VECTORS_OUTPUT: rows}), memory
            )
        decoder.annotate_dialogue(dialogue := dialogue or Dialogue([]), memory)
        return dialogue.labels["reason"], dialogue.label_details["reason"]

    return decode_topics


@pytest.mark.parametrize("index", range(4))
def test_value_and_supporting_turn_are_found_at_any_position(decoder, decode, index):
    value, detail = decode(decoder, [GREETING, *[NAME] * 40, index, FAREWELL])
    assert (value, detail.turns) == (VALUES[index], [41])
    assert detail.confidence > 0.8


@pytest.mark.parametrize("topics", [[], [GREETING], [GREETING, NAME], [GREETING, NAME, 6, FAREWELL]])
def test_value_is_none_without_evidence_or_for_unseen_topic(decoder, decode, topics):
    value, detail = decode(decoder, topics)
    assert (value, detail.turns) == (None, [])


def test_result_is_independent_of_chunk_size(decoder, decode):
    topics = [GREETING, NAME, 2, NAME, 2, FAREWELL]
    assert decode(decoder, topics, 1) == decode(decoder, topics, 4) == decode(decoder, topics)


def test_value_that_is_defined_by_absence_of_evidence_is_learned(decode):
    decoder = create_decoder({0: [5], 1: []}, 20)
    assert decode(decoder, [GREETING, NAME, 5, FAREWELL])[0] == "a"
    assert decode(decoder, [GREETING, NAME, FAREWELL])[0] == "b"
    assert decode(decoder, [GREETING])[0] is None


def test_dialogues_labelled_none_are_learned_as_none(decode):
    decoder = create_decoder({0: [0, 4], 1: [1], NULL_INDEX: [0, 5]})
    assert [decode(decoder, [GREETING, NAME, 0, topic, FAREWELL])[0] for topic in (4, 5)] == ["a", None]


def test_one_dialogue_per_value_is_enough(decode):
    assert decode(create_decoder({0: [0], 1: [1], 2: [2]}, 1), [GREETING, NAME, 1, FAREWELL])[0] == "b"


def test_labels_unrelated_to_text_give_low_confidence(decode):
    decoder = create_decoder({index: [5] for index in range(4)}, 15)
    value, detail = decode(decoder, [GREETING, NAME, 5, FAREWELL])
    assert value is None or detail.confidence < 0.45


def test_other_fields_pass_through_and_input_is_not_modified(decoder, decode):
    labels, details = {"reason": "old", "queue": "x"}, {"queue": LabelDetail(0.5)}
    decode(
        decoder,
        [GREETING, NAME, 0],
        dialogue=(dialogue := Dialogue([], labels=labels, label_details=details)),
    )
    assert (dialogue.labels, list(dialogue.label_details)) == (
        {"queue": "x", "reason": "a"},
        ["queue", "reason"],
    )
    assert (labels["reason"], list(details)) == ("old", ["queue"])
