import json
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import turnsense
from turnsense.cli.redact import redact

app = typer.Typer()
app.command()(redact)


@pytest.fixture(autouse=True)
def working_directory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("calls.csv").write_text(
        "id,speaker,text,customer,original\n"
        "1,caller,my name is amara okafor,Amara Okafor,My name is Amara Okafor.\n"
        "1,agent,thanks amara,Amara Okafor,Thanks Amara.\n"
    )


def run_redact(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_table_columns_keep_no_copy():
    assert run_redact("calls.csv", "--out", "redacted.csv").exit_code == 0
    output = Path("redacted.csv").read_text().lower()
    assert "thanks [name_1]" in output and "amara" not in output and "okafor" not in output


def test_input_is_not_overwritten():
    with pytest.raises(turnsense.InputError):
        run_redact("calls.csv", "--out", "calls.csv")
    assert "amara" in Path("calls.csv").read_text()


def test_workers_give_the_same_output():
    long_turn = {"text": "x" * 400_000}  # fills a shard
    lines = (json.dumps({"turns": [{"text": f"my pin is {index}421"}, long_turn]}) for index in range(1, 4))
    Path("calls.jsonl").write_text("\n".join(lines))
    output = run_redact("calls.jsonl", "--workers", "2").stdout
    assert output.count("my pin is [NUMBER_1]") == 3
    assert output == run_redact("calls.jsonl", "--workers", "1").stdout


def test_model_slots_are_replaced_without_adding_predictions(sample_model, sample):
    unlabelled = [dialogue.unlabelled() for dialogue in sample[:10]]
    name = next(
        slot.name
        for dialogue in sample_model.tag(unlabelled)
        for turn in dialogue.turns
        for slot in turn.slots or ()
    )
    turnsense.write(unlabelled, "chats.jsonl")
    output = run_redact("chats.jsonl", "--model", str(sample_model.path), "--slots", name).stdout
    assert f"[{name.upper()}_1]" in output and '"slots"' not in output


def test_unknown_slot_name_is_reported(sample_model_path):
    assert "no turn has the slot 'typo'" in run_redact("calls.csv", "--slots", "typo").stderr
    result = run_redact("calls.csv", "--model", str(sample_model_path), "--slots", "typo")
    assert result.exit_code == 2 and "the model has no slot 'typo'" in result.stderr
