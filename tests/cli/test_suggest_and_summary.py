import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import turnsense
from turnsense import Dialogue, Turn
from turnsense.cli import app

TEXTS = ["Send $15 to Tom.", "I want to send money to Priya", "Is it raining?"]


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def write_input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    turnsense.write(
        (Dialogue([Turn(text, "user")], f"c{index}") for index, text in enumerate(TEXTS)), "calls.jsonl"
    )
    tagged = (
        Dialogue(
            [Turn("…", intent="[red]pay\x1b[2J")],
            meta={"queue": "AB"[index % 2], "date": f"2026-03-{index:02}"},
        )
        for index in range(7)
    )
    turnsense.write(tagged, "tagged.jsonl")


def test_suggest_skips_labelled_dialogues_and_never_overwrites_output(sample_model_path):
    assert run_command("suggest", "none", "calls.jsonl", "-n", 2, "--out", "first.csv").exit_code == 0
    second = run_command("suggest", sample_model_path, "calls.jsonl", "--labelled", "first.csv", "--guesses")
    last = json.loads(second.stdout)
    assert {last["id"], *(dialogue.id for dialogue in turnsense.read("first.csv"))} == {"c0", "c1", "c2"}
    assert "intent" in last["turns"][0]
    assert "may hold labels" in run_command("suggest", "none", "calls.jsonl", "--out", "first.csv").stderr


def test_suggest_removes_earlier_predictions(sample_model, sample_model_path):
    turnsense.write(sample_model.tag(turnsense.read("calls.jsonl")), "guessed.jsonl")
    lines = run_command("suggest", sample_model_path, "guessed.jsonl").stdout.splitlines()
    assert [set(json.loads(line)["turns"][0]) for line in lines] == [{"text", "speaker"}] * 3


def test_suggest_reports_missing_candidates_or_model():
    assert "nothing to suggest" in run_command("suggest", "none", "tagged.jsonl").stderr
    assert "requires a model" in run_command("suggest", "none", "calls.jsonl", "--guesses").stderr


def test_summary_shows_few_split_values_as_columns_and_many_as_rows():
    rows = [
        line.split() for line in run_command("summary", "tagged.jsonl", "--by", "queue").stdout.splitlines()
    ]
    assert ["[red]pay\\x1b[2J", "4", "3", "7", "100.0%"] in rows
    daily = run_command("summary", "tagged.jsonl", "--by", "day")
    assert ["2026-03-06", "[red]pay\\x1b[2J", "1", "1"] in [
        line.split() for line in daily.stdout.splitlines()
    ]
    assert "(unreadable): 1" in daily.stderr


def test_summary_writes_to_file_or_standard_output():
    assert run_command("summary", "tagged.jsonl", "--out", "-").stdout.splitlines()[1].endswith(",7,7,1.0")
    assert run_command("summary", "tagged.jsonl", "--by", "week", "--out", "weeks.html").exit_code == 0
    assert "2026-02-23" in Path("weeks.html").read_text("utf-8")
    assert ".csv, .svg or .html" in run_command("summary", "tagged.jsonl", "--out", "chart.png").stderr


def test_summary_of_long_dialogue_skips_state_and_keeps_counts():
    state = {f"slot{index}": "café" for index in range(50)}
    turns = [Turn("…", intent="pay" if index else "greet", state=state) for index in range(500)]
    turnsense.write([Dialogue(turns, meta={"queue": "A"})], "long.jsonl")
    output = run_command("summary", "long.jsonl", "--by", "queue", "--out", "-").stdout
    assert output.replace('"', "").splitlines()[1:] == ["A,intent,pay,,1,1,1.0"]
