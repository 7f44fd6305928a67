"""Random networks with every task, so that nothing is trained or exported."""

import copy
from types import SimpleNamespace

import pytest
import torch
from msgspec.structs import replace

from turnsense import Concept, Finding, TrainingConfig
from turnsense.nn.packed_batch import encode_fragments
from turnsense.training.distillation.classifiers import calibrate_classifiers, list_classifiers
from turnsense.training.distillation.corpus import convert_dialogues
from turnsense.training.distillation.losses import DistillationLoss
from turnsense.training.distillation.paired_batch import run_paired_batch
from turnsense.training.encoder_loader import load_encoder
from turnsense.training.network import MultiTaskNetwork
from turnsense.training.schema_builder import build_schema


def add_labels(turn, index, is_multi_label):
    if turn.speaker != "user":
        return turn
    return replace(
        turn,
        intents=[turn.intent or "other", "ask"] if is_multi_label else None,
        state=None if is_multi_label else turn.state,  # without labels, the state has no head
        findings=[Finding("fever", "present")],
        labels={"mood": f"mood {index % 3}", "topic": f"topic {index % 4}"},
    )


@pytest.fixture(params=["intent", "multi_intent"])
def pair(request, tiny_encoder, assistant_dialogues):
    """A teacher, a student that is its copy, and a function that runs both."""
    dialogues = [
        replace(
            dialogue, turns=[add_labels(turn, index, request.param != "intent") for turn in dialogue.turns]
        )
        for index, dialogue in enumerate(assistant_dialogues[:4])
    ]
    schema = build_schema(dialogues, [Concept("fever"), Concept("cough")])
    assert schema.tasks.keys() >= {request.param, "slots", "state", "findings", "turn_labels"}
    fields = [replace(field, role_indices=[0]) for field in schema.tasks["turn_labels"].fields]
    schema = schema.replace_task("turn_labels", fields=fields)
    torch.manual_seed(0)
    _, tokenizer, backbone = load_encoder(str(tiny_encoder))
    student = MultiTaskNetwork(backbone, tokenizer, schema, TrainingConfig(), []).eval()
    teacher = copy.copy(student)
    teacher.__dict__ = copy.deepcopy(student.__dict__, {id(tokenizer): tokenizer})
    encoder = teacher.requires_grad_(False).backbone.encoder
    cache = SimpleNamespace(read_vectors=lambda texts: encode_fragments(encoder, tokenizer, texts).vectors)
    dialogues[0].turns[1] = replace(dialogues[0].turns[1], speaker="unknown")
    segments = convert_dialogues(dialogues, schema)
    return SimpleNamespace(
        schema=schema, student=student, run_batch=lambda: run_paired_batch(teacher, student, cache, segments)
    )


def measure_gradients(pair):
    pair.student.zero_grad()
    DistillationLoss(pair.schema, pair.student.task_modules)(pair.run_batch()).backward()
    return {
        name: sum(float(tensor.grad.abs().sum()) for tensor in module.parameters() if tensor.grad is not None)
        for name, module in (*pair.student.task_modules.items(), ("roles", pair.student.role_classifier))
    }


def test_loss_is_stationary_at_the_teacher_and_reaches_every_head(pair):
    gradients_at_teacher = measure_gradients(pair)
    pair.student.backbone.encoder.positions.weight.data.normal_()
    for name, gradient in measure_gradients(pair).items():
        assert gradient > 20 * gradients_at_teacher[name], name


@torch.no_grad()
def test_calibration_undoes_overconfidence(pair):
    batch = pair.run_batch()
    batch.student.outputs.update({name: 2 * logits for name, logits in batch.student.outputs.items()})
    classifiers = list_classifiers(calibrate_classifiers(pair.schema, [batch] * 10))
    assert [classifier.temperature for classifier in classifiers] == pytest.approx([2.0] * 3, rel=0.15)
