"""Few-shot pseudo-labelling, with texts that spell out their own vectors."""

from types import SimpleNamespace

import numpy as np
import pytest
from msgspec import UNSET

from turnsense.config import ScheduleConfig, TrainingConfig
from turnsense.dialogue import Dialogue, Slot, Turn
from turnsense.errors import ModelError
from turnsense.training.inputs import TrainingInputs
from turnsense.training.sources import frozen_encoders, specification_inputs
from turnsense.training.sources.frozen_encoders import LARGE_ENGLISH, FrozenEncoders

TOPICS = ["pay", "block", "weather"]


def embed_topics(texts):
    """A text is a topic and a seed for the noise around that topic's axis."""
    vectors = []
    for topic, _, seed in (text.partition(" ") for text in texts):
        vectors.append(
            np.eye(32)[TOPICS.index(topic)] + np.random.default_rng(int(seed or 0)).normal(0, 0.1, 32)
        )
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def create_labelled(**fields):
    return [
        Dialogue([Turn(f"{TOPICS[index % 2]} {index}", intent=TOPICS[index % 2], **fields)])
        for index in range(100)
    ]


def create_inputs(labelled, topics):
    unlabelled = [Dialogue([Turn(f"{topic} {index}")]) for index, topic in enumerate(topics, 1000)]
    return TrainingInputs(labelled, unlabelled=lambda: unlabelled)


@pytest.fixture(autouse=True)
def use_topic_encoder(monkeypatch):
    encoders = SimpleNamespace(embed_texts=embed_topics, embed_with_ensemble=embed_topics)
    monkeypatch.setattr(specification_inputs, "FrozenEncoders", lambda *_: encoders)


def test_similar_traffic_is_pseudo_labelled_without_its_outliers():
    inputs = create_inputs(create_labelled(), ["pay"] * 500 + ["block"] * 50 + ["weather"] * 10)
    result = specification_inputs.apply_specification(inputs, TrainingConfig())
    turns = [dialogue.turns[0] for dialogue in result.derived_dialogues]
    assert {(turn.text.split()[0], turn.intent) for turn in turns} == {("pay", "pay"), ("block", "block")}
    assert len(turns) > 450 and result.unlabelled is None
    assert {dialogue.turns[0].intent for dialogue in inputs.unlabelled()} == {UNSET}


@pytest.mark.parametrize(
    ("labelled", "topics", "schedule"),
    [
        (create_labelled(), TOPICS * 200, ScheduleConfig()),
        (create_labelled(), TOPICS[:2] * 100, ScheduleConfig()),
        (create_labelled(slots=[Slot("verb", 0, 3)]), TOPICS[:2] * 300, ScheduleConfig()),
        (create_labelled(), TOPICS[:2] * 300, ScheduleConfig(minutes=1)),
    ],
    ids=["out-of-scope traffic", "little traffic", "slots", "time budget"],
)
def test_other_data_is_left_to_self_training(labelled, topics, schedule):
    inputs = create_inputs(labelled, topics)
    assert specification_inputs.apply_specification(inputs, TrainingConfig(schedule=schedule)) == inputs


@pytest.mark.parametrize(
    ("encoder", "is_available", "expected_size"), [(None, True, 64), (None, False, 32), ("named", True, 32)]
)
def test_ensemble_adds_large_encoder_only_to_default_one(monkeypatch, encoder, is_available, expected_size):
    def load_encoder(_, name):
        if name == LARGE_ENGLISH and not is_available:
            raise ModelError("offline")
        return name

    monkeypatch.setattr(FrozenEncoders, "_load_quantised_encoder", load_encoder)
    monkeypatch.setattr(frozen_encoders, "select_default_encoder", lambda _: frozen_encoders.ENGLISH)
    monkeypatch.setattr(frozen_encoders, "embed_texts", lambda _, texts: embed_topics(texts))
    (vector,) = FrozenEncoders(TrainingConfig(encoder=encoder), []).embed_with_ensemble(["pay"])
    assert (len(vector), np.linalg.norm(vector)) == (expected_size, pytest.approx(1, abs=1e-5))
