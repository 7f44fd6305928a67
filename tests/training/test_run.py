"""The logic of a training run, on a tiny encoder."""

import os
import subprocess
import sys
from random import Random

import pytest
from msgspec import UNSET
from msgspec.structs import replace

import turnsense
from turnsense import Concept, Dialogue, Finding, InputError, Lexicon, Slot, Turn
from turnsense.config import PRETRAINING_OBJECTIVES, ScheduleConfig, TrainingConfig
from turnsense.nn.label_noise import LabelNoiseModel
from turnsense.tasks.intent.module import IntentModule
from turnsense.training.pretraining_loss import PretrainingLoss
from turnsense.training.trainer import Trainer


def interrupt_after(monkeypatch, steps):
    original, completed_steps = Trainer._update_parameters, []

    def step(*arguments):
        if len(completed_steps) == steps:
            raise KeyboardInterrupt
        completed_steps.append(original(*arguments))

    monkeypatch.setattr(Trainer, "_update_parameters", step)
    return completed_steps


def test_training_is_deterministic_across_processes(tiny_encoder, assistant_dialogues, tmp_path):
    turnsense.write(assistant_dialogues[:6], tmp_path / "data.jsonl")
    (tmp_path / "config.yml").write_text("seed: 7\nschedule: {epoch_count: 0, min_step_count: 10}")
    script = (
        "import sys, turnsense; data, out, encoder, config = sys.argv[1:];"
        "print(turnsense.train(data, out, encoder=encoder, config=config, device='cpu').card.fingerprint)"
    )
    command = [
        sys.executable,
        "-c",
        script,
        tmp_path / "data.jsonl",
        tmp_path / "model",
        tiny_encoder,
        tmp_path / "config.yml",
    ]
    runs = [
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True, check=True)
        for seed in "12"
    ]
    assert runs[0].stdout == runs[1].stdout


def test_an_interrupted_run_keeps_the_earlier_model_and_resumes(
    train_tiny_model, sample, tmp_path, monkeypatch
):
    schedule = ScheduleConfig(epoch_count=0, min_step_count=10, checkpoint_seconds=0)
    options = {"unlabelled": sample[20:26], "steps": [6, 8], "config": TrainingConfig(schedule=schedule)}
    uninterrupted = train_tiny_model(sample[:6], "whole", **options).card
    earlier = train_tiny_model(sample[:2], seed=1).card
    assert uninterrupted.training["steps"] == "6,8" and earlier.fingerprint != uninterrupted.fingerprint
    with monkeypatch.context() as patch:
        interrupt_after(patch, 20)
        with pytest.raises(KeyboardInterrupt):
            train_tiny_model(sample[:6], **options)
    assert turnsense.load(tmp_path / "model").card == earlier
    completed_steps = interrupt_after(monkeypatch, None)
    assert train_tiny_model(sample[:6], **options).card == uninterrupted
    assert len(completed_steps) == uninterrupted.training["all_steps"] - 20
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "whole"]


def test_a_resumed_run_restores_cached_features_and_corrected_labels(train_tiny_model, sample, monkeypatch):
    schedule = ScheduleConfig(
        epoch_count=0, min_step_count=20, encoder_step_fraction=0.5, checkpoint_seconds=0
    )
    config = TrainingConfig(schedule=schedule)
    monkeypatch.setattr(LabelNoiseModel, "is_noisy", True)
    monkeypatch.setattr(IntentModule, "find_corrections", lambda module, batch: iter([(0, 0)]))
    uninterrupted = train_tiny_model(sample[:2], "whole", config=config).card
    assert "replaced those of" in uninterrupted.notes[0]
    with monkeypatch.context() as patch:
        interrupt_after(patch, 9)  # the next step repeats the first batch of the second phase
        with pytest.raises(KeyboardInterrupt):
            train_tiny_model(sample[:2], config=config)
    assert train_tiny_model(sample[:2], config=config).card == uninterrupted


def test_step_counts_on_the_card_reproduce_a_timed_run(train_tiny_model, sample):
    timed = train_tiny_model(sample[:6], unlabelled=sample[20:26], minutes=0.1).card
    steps = [int(count) for count in timed.training["steps"].split(",")]
    assert train_tiny_model(sample[:6], unlabelled=sample[20:26], steps=steps).card == timed


@pytest.mark.parametrize("objective", PRETRAINING_OBJECTIVES)
def test_each_objective_learns(objective, tiny_encoder, sample, tmp_path, monkeypatch):
    original, losses = PretrainingLoss.forward, []
    monkeypatch.setattr(
        PretrainingLoss, "forward", lambda *arguments: losses.append(original(*arguments)) or losses[-1]
    )
    turnsense.pretrain(sample, tmp_path / "out", encoder=tiny_encoder, objective=objective, steps=[60])
    assert sum(losses[-10:]) < 0.97 * sum(losses[:10])


def test_a_pretrained_encoder_is_reused(train_tiny_model, tiny_encoder, sample, tmp_path):
    saved = turnsense.pretrain(sample, tmp_path / "calls", encoder=tiny_encoder, steps=[3], progress=False)
    card = train_tiny_model(sample[:10], encoder=saved).card
    assert card.encoder == "calls" and card.fingerprint != train_tiny_model(sample[:10]).card.fingerprint


def test_state_is_learned_without_spans(train_tiny_model, assistant_dialogues):
    data = [
        Dialogue([replace(turn, slots=None) for turn in dialogue.turns])
        for dialogue in assistant_dialogues[:20]
    ]
    model = train_tiny_model(data, config=None)
    assert model.card.slots == [] and model.card.speakers == {"user": ["intent", "state"], "agent": []}
    assert turnsense.evaluate(model, data).scores["state_f1"] > 80


def test_a_listed_concept_needs_no_examples(train_tiny_model):
    random = Random(0)
    concepts = [Concept(name) for name in ("late delivery", "damage", "overcharge", "rude staff", "refund")]

    def create_call(concept):
        answer, status = random.choice([("Yes.", "present"), ("No.", "absent")])
        question = Turn(f"Is this about {concept.name}?", "agent", findings=[])
        return Dialogue([question, Turn(answer, "caller", findings=[Finding(concept.name, status)])])

    model = train_tiny_model(
        [create_call(random.choice(concepts[:-1])) for _ in range(60)], concepts=concepts, config=None
    )
    assert model.card.speakers == {"agent": [], "caller": ["findings"]}
    assert (
        turnsense.evaluate(model, [create_call(concepts[-1]) for _ in range(10)]).scores["finding_f1"] == 100
    )


def test_kernel_ridge_fits_dissimilar_examples(train_tiny_model):
    texts = {"a": ["red wine", "seven trains", "my uncle"], "b": ["white wine", "six trains", "my aunt"]}
    data = [
        Dialogue([Turn(text, intent=intent)])
        for intent, intent_texts in texts.items()
        for text in intent_texts
    ]
    assert turnsense.evaluate(train_tiny_model(data), data).scores["intent_accuracy"] == 100


def test_unlisted_concept_is_reported(train_tiny_model, capsys):
    data = [Dialogue([Turn("It came late", "caller", findings=[Finding("late", "present")])])]
    train_tiny_model(data, concepts=[Concept("delay", ("late",))], progress=True)
    assert "learned as new: late." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("requested", "used"), [(None, "masked-words"), ("next-turn,self-training", "next-turn")]
)
def test_findings_are_not_self_trained_and_have_their_own_default(train_tiny_model, sample, requested, used):
    data = [Dialogue([Turn("It came late", "caller", findings=[Finding("delay", "present")])])]
    card = train_tiny_model(data, unlabelled=sample, steps=[2, 2], objective=requested).card
    assert (card.training["objective"], card.training["steps"]) == (used, "2")


def test_partial_labels_train_and_the_card_says_what_was_seen(train_tiny_model, sample):
    data = [
        Dialogue(
            [
                replace(turn, intent=UNSET) if index % 2 else replace(turn, slots=None)
                for turn in dialogue.turns
            ]
        )
        for index, dialogue in enumerate(sample)
    ]
    card = train_tiny_model(data, dev=sample[:5]).card
    assert card.speakers == {"user": ["intent", "slots", "state"], "agent": []}
    assert (card.data["dialogues"], card.data["dev_dialogues"]) == (len(sample), 5)
    assert {"intent_accuracy", "slot_f1"} <= card.dev_scores.keys()


def test_single_role_model_skips_assistant_turns(train_tiny_model, sample):
    chat = train_tiny_model(
        [Dialogue([dialogue.turns[0]]) for dialogue in sample if dialogue.turns[0].speaker == "user"]
    ).conversation()
    assert chat.add("assistant", "Where to?").intent is UNSET
    assert chat.add("Ana", "to Oslo").speaker_role == "user"


def test_invalid_arguments_are_refused_before_training(train_tiny_model, sample, tmp_path):
    with pytest.raises(InputError, match="no labels"):
        train_tiny_model([Dialogue([Turn("hello")])])
    with pytest.raises(InputError, match="unlabelled"):
        train_tiny_model(sample, minutes=5)
    with pytest.raises(InputError, match="next-turn"):
        train_tiny_model(sample, unlabelled=sample, objective="magic")
    with pytest.raises(InputError, match="'call', turn 0"):
        train_tiny_model([Dialogue([Turn("to Oslo", slots=[Slot("city", 3, 9)])], id="call")])
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "mine.txt").write_text("keep")
    with pytest.raises(InputError, match="holds other files"):
        train_tiny_model(sample, "notes")


def test_the_counts_of_a_saved_model_include_the_held_out_dialogues(sample_model, sample):
    dialogue_intents = [
        [turn.intent for turn in dialogue.turns if isinstance(turn.intent, str)] for dialogue in sample
    ]
    assert sample_model.card.data["held_out_dialogues"]
    assert sum(count for *_, count in sample_model.schema.tasks["intent"].transition_counts) == sum(
        len(intents[1:]) for intents in dialogue_intents
    )


def test_checkpoint_is_not_resumed_with_another_encoder_of_the_same_name(
    train_tiny_model, tiny_encoder, sample, tmp_path, monkeypatch
):
    config = TrainingConfig(schedule=ScheduleConfig(epoch_count=0, min_step_count=10, checkpoint_seconds=0))
    encoder = turnsense.pretrain(
        sample, tmp_path / "encoder", encoder=tiny_encoder, steps=[1], progress=False
    )
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_after(patch, 5)
        train_tiny_model(sample[:5], encoder=encoder, config=config)
    turnsense.pretrain(sample, encoder, encoder=tiny_encoder, steps=[2], progress=False)
    completed_steps = interrupt_after(monkeypatch, None)
    train_tiny_model(sample[:5], encoder=encoder, config=config)
    assert len(completed_steps) == 10


def test_invalid_lexicon_pattern_is_refused_before_training(train_tiny_model, sample, tmp_path):
    with pytest.raises(InputError, match=r"'\(a' of the slot 'city'"):
        train_tiny_model([*sample, Dialogue([], lexicon=Lexicon(patterns={"city": ["(a"]}))])
    assert not (tmp_path / "model").exists()


def test_predictions_are_labels_only_when_trusted(train_tiny_model):
    data = [Dialogue([Turn("hello", intent="greet", confidence=0.9)], id="chat")]
    with pytest.raises(InputError, match=r"'chat'.*--trust-predictions"):
        train_tiny_model(data)
    model = train_tiny_model(data, trust_predictions=True)
    with pytest.raises(InputError, match="--trust-predictions"):
        turnsense.evaluate(model, data)
    assert "intent_accuracy" in turnsense.evaluate(model, data, trust_predictions=True).scores
