import json

import pytest
from typer.testing import CliRunner

import turnsense
from turnsense import Dialogue, Finding, InputError, ModelError, Turn
from turnsense.cli import app

MENSIO, KANNAN = {"recipe": "mensio-2018"}, {"recipe": "kannan-2018"}
INTENTS = [Dialogue([Turn("hello", intent="greet")]), Dialogue([Turn("goodbye", intent="leave")])]
FINDINGS = [Dialogue([Turn("I cough", findings=[Finding("cough", "present")])])]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (INTENTS, {"recipe": "bert"}, "Choose from mensio-2018, kannan-2018"),
        (INTENTS, {"cell": "gru"}, "default model has no option cell"),
        (INTENTS, MENSIO | {"window": 3}, "mensio-2018 has no option window"),
        (INTENTS, MENSIO | {"cell": "rnn"}, "Choose lstm, gru or none"),
        (INTENTS, MENSIO | {"epochs": 0}, "epochs cannot be 0"),
        (INTENTS, MENSIO | {"crf": "words", "cell": "gru"}, "cell has no effect"),
        (INTENTS, MENSIO | {"unlabelled": INTENTS}, "has no pretraining"),
        (INTENTS, MENSIO | {"vectors": "missing.txt"}, "no file missing.txt"),
        (FINDINGS, MENSIO, "learns intents"),
        (INTENTS, KANNAN, "learns findings"),
        (FINDINGS, KANNAN | {"window": 2}, "Choose 1, 3"),
        (FINDINGS, KANNAN | {"frozen": True}, "Only a pretrained encoder"),
        (FINDINGS, KANNAN | {"concepts": "symptoms"}, "Leave out concepts"),
        (FINDINGS, KANNAN | {"unlabelled": FINDINGS, "objective": "masked-words"}, "Unknown objective"),
        (FINDINGS, KANNAN | {"unlabelled": FINDINGS, "width": 4}, "no nearby turn"),
    ],
)
def test_unused_or_invalid_arguments_are_refused(tmp_path, data, options, message):
    with pytest.raises(InputError, match=message):
        turnsense.train(data, tmp_path / "model", progress=False, **options)
    assert list(tmp_path.iterdir()) == []


def test_the_command_line_trains_a_variant_and_a_newer_one_is_refused(tmp_path, tiny_encoder, monkeypatch):
    monkeypatch.chdir(tmp_path)
    turnsense.write([*INTENTS, Dialogue([Turn("pelican", intent=None)])], "data.jsonl")

    def run_command(command):
        result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    options = f"--cell GRU --no-agent-words --width 8 --epochs 4 --encoder {tiny_encoder}"
    run_command(f"train data.jsonl --out model --recipe mensio-2018 {options}")
    assert "mensio-2018, cell gru, agent_words False" in run_command("card model")
    scores = json.loads(run_command("evaluate model data.jsonl --json"))["scores"]
    assert (scores["intent_accuracy"], scores["out_of_scope_recall"]) == (100, 100)

    card = tmp_path / "model" / "card.json"
    card.write_text(card.read_text().replace('"gru"', '"transformer"'))
    with pytest.raises(ModelError, match="Upgrade turnsense"):
        turnsense.load("model")
