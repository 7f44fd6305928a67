"""In the data a doctor names a symptom and the patient only says yes or no, so a window is needed."""

from itertools import product
from random import Random

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import turnsense
from turnsense import Dialogue, Finding, InputError, ModelError, Turn
from turnsense.config import ScheduleConfig, TrainingConfig
from turnsense.recipes.kannan.decoder import get_window_ids
from turnsense.recipes.kannan.encoder import PRETRAINED_FILE, WindowEncoder, load_pretrained
from turnsense.recipes.kannan.heads import SequenceDecoder
from turnsense.recipes.kannan.pretraining import SequencePretraining, WindowPairs
from turnsense.recipes.kannan.scores import compute_paper_scores
from turnsense.recipes.kannan.system import KannanSystem
from turnsense.recipes.sequences import RaggedArray
from turnsense.training.sources import unlabelled

SYMPTOMS, ANSWERS = ["fever", "cough", "rash"], {"yes": "present", "no": "absent"}


def create_visits(count, seed=0, *, named=False):
    random, dialogues = Random(seed), []
    for _ in range(count):
        turns = []
        for topic in random.sample([*SYMPTOMS, "pets"], 3):
            answer = random.choice(list(ANSWERS))
            findings = [Finding(topic, ANSWERS[answer])] if topic in SYMPTOMS else []
            turns.append(Turn(f"any {topic}", "doctor", findings=[]))
            turns.append(Turn(f"{answer} {topic}" if named else answer, "patient", findings=findings))
        dialogues.append(Dialogue(turns))
    return dialogues


def train_model(output_directory, data, **options):
    options = {"recipe": "kannan-2018", "width": 32, "epochs": 8, "dev": [], "progress": False} | options
    return turnsense.train(data, output_directory, **options)


def compute_finding_f1(model, dialogues):
    return turnsense.evaluate(model, dialogues).scores["finding_f1"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    pretraining = {"unlabelled": create_visits(10, 3), "objective": "autoencoder", "steps": [120]}
    return train_model(
        tmp_path_factory.mktemp("kannan") / "model",
        create_visits(40),
        dev=create_visits(10, 2),
        **pretraining,
    )


def test_recipe_learns_findings_from_the_window(model):
    assert compute_finding_f1(model, create_visits(20, 1)) == 100
    assert model.card.training.items() >= {"objective": "autoencoder", "steps": "120"}.items()


def test_windows_span_chunks_and_unknown_speakers(model):
    turns = [turn for dialogue in create_visits(12, 4) for turn in dialogue.turns]
    renamed = [Turn(turn.text, {"doctor": "A", "patient": "B"}[turn.speaker]) for turn in turns]
    (tagged,) = model.tag(Dialogue([*renamed, Turn("", "B")]))
    assert [
        [(finding.concept, finding.status) for finding in turn.findings or ()] for turn in tagged.turns
    ] == [[(finding.concept, finding.status) for finding in turn.findings] for turn in turns] + [[]]


def test_non_causal_model_refuses_a_live_conversation(model):
    with pytest.raises(ModelError, match="cannot follow a live conversation"):
        model.conversation()


def test_a_window_of_one_turn_runs_live(tmp_path):
    model = train_model(tmp_path / "model", create_visits(40, named=True), window=1, decoder="feed-forward")
    chat = model.conversation()
    assert chat.add("doctor", "any rash").findings is None
    (finding,) = model.resume(chat.save()).add("patient", "no rash").findings
    assert (finding.concept, finding.status, finding.evidence[0].turn) == ("rash", "absent", 1)


def test_a_frozen_encoder_stays_as_pretrained_and_is_enough_to_learn_from(model, tmp_path, monkeypatch):
    weights, export = {}, KannanSystem.export_network
    monkeypatch.setattr(
        KannanSystem,
        "export_network",
        lambda self, to: (weights.update(self.network.encoder.state_dict()), export(self, to)),
    )
    frozen = train_model(tmp_path / "model", create_visits(40), encoder=model.path, frozen=True, epochs=20)
    assert all(
        torch.equal(weights[name], value) for name, value in load_file(model.path / PRETRAINED_FILE).items()
    )
    assert compute_finding_f1(frozen, create_visits(20, 1)) > 60


def test_pretrained_speaker_tokens_are_matched_by_name(model):
    tables = [
        load_pretrained(model.path, order).encoder.tokens.weight
        for order in (["doctor", "patient"], ["Patient", "doctor"])
    ]
    assert torch.equal(tables[0][[0, 1]], tables[1][[1, 0]])
    assert not torch.equal(tables[0][0], tables[0][1])


def test_an_encoder_of_another_kind_or_width_is_refused(model, tmp_path, tiny_encoder):
    with pytest.raises(InputError, match="has width 32, not 8"):
        train_model(tmp_path / "model", create_visits(3), encoder=model.path, width=8)
    with pytest.raises(InputError, match="starts only from its own encoders"):
        train_model(tmp_path / "model", create_visits(3), encoder=tiny_encoder)


def test_resumed_run_equals_uninterrupted_run(tmp_path, monkeypatch):
    options = {
        "width": 8,
        "epochs": 2,
        "unlabelled": create_visits(5, 3),
        "steps": [4],
        "dev": create_visits(4, 2),
    }
    options["config"] = TrainingConfig(schedule=ScheduleConfig(checkpoint_seconds=0))
    uninterrupted = train_model(tmp_path / "whole", create_visits(8), **options)
    steps, loss = [], KannanSystem.compute_loss

    def compute_loss_or_stop(self, rows):
        steps.append(rows)
        if len(steps) == 30:
            raise KeyboardInterrupt
        return loss(self, rows)

    monkeypatch.setattr(KannanSystem, "compute_loss", compute_loss_or_stop)
    with pytest.raises(KeyboardInterrupt):
        train_model(tmp_path / "broken", create_visits(8), **options)
    assert train_model(tmp_path / "broken", create_visits(8), **options).card == uninterrupted.card
    assert len(steps) == 51


def test_a_window_is_centred_and_stops_at_the_ends_of_its_dialogue():
    turns = [(0, [20]), (1, [21, 22]), (0, []), (1, [23])]
    assert [get_window_ids(turns, index, 3) for index in (0, 2)] == [
        [0, 20, 1, 21, 22],
        [1, 21, 22, 0, 1, 23],
    ]


@pytest.mark.parametrize(
    ("objective", "shifts"), [("autoencoder", [0]), ("next-turn", [3]), ("skip-turn", [-3, 3])]
)
def test_each_objective_predicts_its_own_windows_within_a_dialogue(objective, shifts):
    pairs = WindowPairs([[(0, [20])] * 7, [(0, [21])] * 4], 3, [objective])
    sources = pairs.sources.repeat(30)
    sampled = set(zip(sources.tolist(), pairs.sample_targets(sources, Random(0)).tolist(), strict=True))
    assert sampled == {
        (index, index + shift)
        for indices in (range(7), range(7, 11))
        for index in indices
        for shift in shifts
        if index + shift in indices
    }


def test_pretraining_reads_every_dialogue_of_a_corpus_larger_than_one_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(unlabelled, "_MAX_SAMPLE_SIZE", 2)
    source_lengths, forward = set(), SequencePretraining.forward

    def record_source_lengths(self, batch, random):
        pairs, sources = batch
        source_lengths.update(pairs.windows.lengths[sources].tolist())
        return forward(self, batch, random)

    def stop_training(self, rows):
        raise KeyboardInterrupt

    monkeypatch.setattr(SequencePretraining, "forward", record_source_lengths)
    monkeypatch.setattr(KannanSystem, "compute_loss", stop_training)
    word_counts = range(10, 15)
    corpus = [Dialogue([Turn("well " * count, "doctor"), Turn("yes", "patient")]) for count in word_counts]
    with pytest.raises(KeyboardInterrupt):
        train_model(tmp_path / "model", create_visits(2), unlabelled=corpus, width=8, window=1, steps=[30])
    assert source_lengths >= {1 + count for count in word_counts}  # with the speaker token


def test_pretraining_loss_depends_on_the_source_and_not_on_padding():
    torch.manual_seed(0)
    pretraining = SequencePretraining(WindowEncoder(30, 8)).eval()
    windows = RaggedArray([[0, 20], [1, 21, 22], [0, 23, 24, 25, 26], [0, 21]])

    def compute_losses(sources, targets):
        return pretraining.compute_token_losses(windows, np.array(sources), np.array(targets))

    losses = compute_losses([0], [1])
    assert len(losses) == 4  # the target's three tokens and the end token
    assert torch.allclose(compute_losses([0, 2], [1, 2])[:4], losses, atol=1e-6)
    assert not torch.allclose(compute_losses([3], [1]), losses, atol=1e-4)


def test_full_beam_finds_the_label_with_the_lowest_loss():
    torch.manual_seed(0)
    decoder, encodings = SequenceDecoder(8, 4, beam=4), 5 * torch.randn(12, 16)
    with torch.no_grad():
        decoder.presence.weight *= 30
        losses = [
            decoder.compute_loss(encoding[None], torch.tensor([label]))
            for encoding, label in product(encodings, range(13))
        ]
        labels, probabilities = decoder(encodings)
    best = (-torch.stack(losses)).exp().view(12, 13).max(1)
    assert labels.tolist() == best.indices.tolist()
    assert 0 < labels.count_nonzero() < 12
    assert torch.allclose(probabilities, best.values, atol=1e-5)


def test_the_papers_metrics_take_any_of_a_turns_findings():
    both = [Finding("fever", "absent"), Finding("cough", "present")]
    cases = [
        (both, [Finding("rash", "uncertain", 0.5), Finding("cough", "present", 0.9)]),
        (both, [Finding("rash", "absent")]),
        (both, []),
        (both, None),
        ([], [Finding("rash", "absent")]),
        (None, [Finding("rash", "absent")]),
    ]
    gold, predicted = ([Turn("", findings=case[side]) for case in cases] for side in (0, 1))
    assert compute_paper_scores(gold, predicted) == {
        "has_finding_f1": 57.14,
        "concept_accuracy": 25,
        "status_accuracy": 50,
    }
