"""A task that this module alone defines is trained, tagged, saved, scored and shown like a built-in one."""

import csv
import sys

import pytest
import torch
from msgspec import Struct
from typer.testing import CliRunner

import turnsense
from turnsense import Dialogue, ModelError, Turn, registry
from turnsense.cli import app
from turnsense.config import ScheduleConfig, TrainingConfig
from turnsense.nn.losses import IGNORED, compute_mean_loss
from turnsense.tasks.columns import Column
from turnsense.tasks.metrics import Metrics
from turnsense.tasks.module import TaskModule
from turnsense.tasks.protocols import Decoder, Task


class ToneSchema(Struct, frozen=True):
    tones: list[str]


class ToneMemory(Struct):
    rude_count: int = 0


class ToneModule(TaskModule):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.head = torch.nn.Linear(inputs.hidden_size, len(inputs.schema.tasks["tone"].tones))

    def forward(self, features, outputs):
        return {"tones": self.head(features.turn_vectors)}

    def compute_loss(self, batch, random):
        return compute_mean_loss(
            batch.outputs["tones"], [example.targets.get("tone", IGNORED) for example in batch.examples]
        )


class ToneDecoder(Decoder):
    memory_type = ToneMemory

    def __init__(self, tones):
        self._tones = tones

    def annotate_turns(self, chunk, memory):
        for row, turn in chunk.iterate_turns("tone"):
            turn.extra["tone"] = self._tones[chunk.outputs["tones"][row].argmax()]
            memory.rude_count += turn.extra["tone"] == "rude"

    def annotate_dialogue(self, dialogue, memory):
        dialogue.extra["rude_count"] = memory.rude_count


class ToneMetrics(Metrics):
    kind, heading, score_names = "tone", "Tone", ("tone_accuracy",)

    def update_turn(self, expected, predicted, example):
        if "tone" in expected.extra:
            self.accuracies["tone_accuracy"].add_flags(
                True, expected.extra["tone"] == predicted.extra.get("tone")
            )


class ToneTask(Task):
    name, schema_type, columns = "tone", ToneSchema, (Column("tone", "Tone"),)

    def get_labels(self, turn):
        return {turn.extra["tone"]} if "tone" in turn.extra else set()

    def build_schema(self, dialogues, concepts, base_schema):
        tones = sorted(set().union(*map(self.get_dialogue_labels, dialogues)))
        return ToneSchema(tones) if tones else None

    def describe_labels(self, schema):
        return {"labels": {"tone": schema.tasks["tone"].tones}}

    def create_label_encoder(self, schema):
        def encode_labels(dialogue, examples):
            for turn, example in zip(dialogue.turns, examples, strict=True):
                for tone in self.get_labels(turn):
                    example.targets["tone"] = schema.tasks["tone"].tones.index(tone)

        return encode_labels

    def create_metrics(self):
        return ToneMetrics()

    def create_module(self, inputs):
        return ToneModule(inputs)

    def create_decoder(self, schema, model_directory):
        return ToneDecoder(schema.tasks["tone"].tones) if "tone" in schema.tasks else None


TEXTS = {"polite": "thank you kindly", "rude": "hurry up fool"}
DATA = [
    Dialogue([Turn(text, "user", extra={"tone": tone}), Turn("Noted.", "agent")])
    for tone, text in TEXTS.items()
]


def test_registered_task_needs_no_other_change(train_tiny_model, monkeypatch, tmp_path):
    module = type(sys)("tone_task")
    module.ToneTask = ToneTask
    monkeypatch.setitem(sys.modules, "tone_task", module)
    monkeypatch.setitem(registry.TASK_PATHS, "tone", "")  # so that the registration is undone
    turnsense.register_task("tone", "tone_task:ToneTask")

    model = train_tiny_model(DATA, config=TrainingConfig(schedule=ScheduleConfig(min_step_count=60)))
    assert model.card.speakers == {"user": ["tone"], "agent": []}
    assert model.card.labels == {"tone": ["polite", "rude"]}
    assert turnsense.evaluate(model, DATA).scores == {"tone_accuracy": 100}

    (tagged,) = model.tag(Dialogue([Turn("Noted.", "agent", extra={"tone": "rude", "other": 1})]))
    assert tagged.turns[0].extra == {"other": 1}

    conversation = model.conversation()
    conversation.add("user", TEXTS["rude"])
    conversation = model.resume(conversation.save())
    conversation.add("user", TEXTS["rude"])
    assert conversation.get_result().extra == {"rude_count": 2}

    turnsense.write([Dialogue([Turn(TEXTS["rude"], "user")])], tmp_path / "input.jsonl")
    arguments = ["tag", str(model.path), str(tmp_path / "input.jsonl")]
    table = CliRunner().invoke(app, [*arguments, "--table"]).stdout
    assert "Tone" in table and "rude" in table
    (row,) = csv.DictReader(CliRunner().invoke(app, [*arguments, "--to", "csv"]).stdout.splitlines())
    assert row["tone"] == "rude"

    monkeypatch.delitem(registry.TASK_PATHS, "tone")
    with pytest.raises(ModelError, match="'tone', which is not registered"):
        turnsense.load(model.path)
