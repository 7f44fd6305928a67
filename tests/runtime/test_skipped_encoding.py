"""The encoder runs only for the texts whose vectors are needed."""

import pytest

import turnsense
from turnsense import Dialogue, InputError, Turn
from turnsense.backend import text_encoder
from turnsense.backend.graph import OnnxGraph
from turnsense.dialogue import ModelSettings
from turnsense.runtime import model as model_module
from turnsense.tasks.entities.decoder import EntityDecoder


@pytest.fixture
def encoded_row_counts(monkeypatch):
    row_counts, run_graph = [], OnnxGraph.__call__

    def record_call(graph, **arrays):
        row_counts.append(len(arrays.get("ids", ())))
        return run_graph(graph, **arrays)

    monkeypatch.setattr(OnnxGraph, "__call__", record_call)
    return row_counts


@pytest.fixture
def rule_model(assistant_model, monkeypatch):
    monkeypatch.setattr(model_module, "create_decoders", lambda *_: {"entities": EntityDecoder(["number"])})
    return turnsense.Model(assistant_model.path, ModelSettings(entity_types=["number"]))


def test_no_graph_runs_if_no_decoder_uses_the_network(rule_model, encoded_row_counts):
    (tagged,) = rule_model.tag(Dialogue([Turn("for 12 people", "user")]))
    assert tagged.turns[0].entities[0].value == 12
    assert rule_model.conversation().add("user", "for 12 people") == tagged.turns[0]
    assert encoded_row_counts == []


def test_only_turns_of_unknown_speakers_are_encoded(rule_model, assistant_model, encoded_row_counts):
    dialogue = Dialogue([Turn("I need a table", "user"), Turn("For how many people?", "Sam")])
    (tagged,) = rule_model.tag(dialogue)
    assert sum(encoded_row_counts) == 1
    assert tagged.turns[1].speaker_role == next(assistant_model.tag(dialogue)).turns[1].speaker_role


def test_invalid_text_is_refused_without_the_encoder(rule_model):
    with pytest.raises(InputError, match="valid Unicode"):
        rule_model.conversation().add("user", "\ud800")


def test_short_text_is_encoded_once_in_a_stream(sample_model, encoded_row_counts, monkeypatch):
    monkeypatch.setattr(text_encoder, "_CHUNK_LENGTH", 1)
    first, *others = sample_model.tag([Dialogue([Turn("yes please", "user")])] * 10)
    assert others == [first] * 9
    assert sum(encoded_row_counts) == 2  # the second chunk starts before the first is finished
