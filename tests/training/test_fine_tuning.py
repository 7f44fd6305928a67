import shutil
from pathlib import Path

import pytest
import torch
from msgspec.structs import replace
from safetensors.torch import load_file

import turnsense
from turnsense import Dialogue, Finding, InputError, ModelError, Slot, Turn
from turnsense.config import OptimiserConfig

FORMAT_1_MODEL = Path(__file__).parents[1] / "compatibility/fixtures/v1/models/rule-state"


def create_dialogues(texts_by_intent):
    return [
        Dialogue([Turn(text, intent=intent)]) for intent, texts in texts_by_intent.items() for text in texts
    ]


OLD = create_dialogues(
    {"travel": ["train to Leeds", "a ferry ticket"], "weather": ["rain today", "is it sunny"]}
)
NEW = create_dialogues({"account": ["my bank balance", "recent payments"]})


def test_new_intent_is_added_without_the_earlier_data(train_tiny_model):
    base = train_tiny_model(OLD, "base")
    model = train_tiny_model(NEW, base_model=base.path)
    assert (model.card.intents, model.card.base_model) == (
        ["account", "travel", "weather"],
        base.card.fingerprint,
    )
    assert turnsense.evaluate(model, OLD + NEW).scores["intent_accuracy"] == 100
    assert model.card.files["encoder.onnx"] == base.card.files["encoder.onnx"]
    third = train_tiny_model(create_dialogues({"music": ["play jazz"]}), "third", base_model=model.path)
    assert turnsense.evaluate(third, OLD + NEW).scores["intent_accuracy"] == 100


def test_encoder_is_trained_when_the_earlier_data_is_included(train_tiny_model):
    base = train_tiny_model(OLD, "base")
    assert (
        train_tiny_model(OLD + NEW, base_model=base.path).card.files["encoder.onnx"]
        != base.card.files["encoder.onnx"]
    )


def test_weights_are_copied_by_label_for_every_task(train_tiny_model, short_config):
    def create_dialogue(intent, slot, concept, speaker):
        labels = {
            "slots": [Slot(slot, 0, 4)],
            "state": {slot: "Oslo"},
            "findings": [Finding(concept, "present")],
        }
        return Dialogue([Turn("Oslo now", speaker, intent=intent, **labels), Turn("Right.", "agent")])

    base = train_tiny_model([create_dialogue("travel", "city", "cough", "user")], "base")
    frozen = replace(short_config, optimiser=OptimiserConfig(encoder_learning_rate=0, head_learning_rate=0))
    model = train_tiny_model(
        [create_dialogue("ask", "area", "ache", "caller")], base_model=base.path, config=frozen
    )
    assert (model.card.slots, model.card.state_slots) == (["area", "city"], ["area", "city"])
    assert [concept.name for concept in model.card.concepts] == ["cough", "ache"]
    old, new = (load_file(trained.path / "weights.safetensors") for trained in (base, model))
    for name in (
        "tasks.intent.head.prototypes",
        "tasks.findings.head.queries",
        "tasks.state.head.slots.label_vectors",
    ):
        assert len(new[name]) == 2 and torch.equal(new[name][:1], old[name])
    name = "tasks.state.head.intent_weights.label_vectors"  # out of scope moves from column 1 to column 2
    assert old[name].any() and torch.equal(new[name][:1, [0, 2]], old[name])
    assert torch.equal(new["role_embedding.weight"][[0, 1, 3]], old["role_embedding.weight"])


def test_turns_without_a_speaker_take_the_base_models_user_role(train_tiny_model, sample):
    base = train_tiny_model(sample[:10], "base")
    assert train_tiny_model(NEW, base_model=base.path).card.speakers == base.card.speakers


def test_model_without_weights_tags_but_cannot_be_continued(train_tiny_model):
    base, other = train_tiny_model(OLD, "base"), train_tiny_model(NEW, "other")
    shutil.copy(other.path / "weights.safetensors", base.path)
    with pytest.raises(ModelError, match="from another model"):
        train_tiny_model(NEW, base_model=base.path)
    (base.path / "weights.safetensors").unlink()
    assert turnsense.load(base.path).card == base.card
    for path in (base.path, FORMAT_1_MODEL):
        with pytest.raises(InputError, match="Train it once from its data"):
            train_tiny_model(NEW, base_model=path)
