import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from turnsense.cli import app


@pytest.fixture(autouse=True)
def working_directory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("calls.csv").write_text("Ref,Said\n1,Hello\n1,too,many\n2,Bye\n")


def run_convert(*arguments, input=None):
    return CliRunner().invoke(app, ["convert", *arguments], input=input, catch_exceptions=False)


def test_stdin_is_converted_to_json_lines_on_stdout():
    result = run_convert("-", input="Doctor: Any fever?\nPatient: No.\n")
    assert json.loads(result.stdout)["turns"][1] == {"speaker": "Patient", "text": "No."}


def test_to_option_selects_output_format():
    result = run_convert("-", "--to", "Label Studio", input="Doctor: Any fever?\n")
    assert json.loads(result.stdout)[0]["data"]["dialogue"][0]["author"] == "Doctor"


def test_bad_line_fails_without_output():
    result = run_convert("calls.csv", "--column", "text=Said", "--out", "out.jsonl")
    assert result.exit_code == 1
    assert "calls.csv, line 3" in result.stderr
    assert [path.name for path in Path().iterdir()] == ["calls.csv"]


def test_skip_bad_continues_and_counts():
    result = run_convert("calls.csv", "--column", "text=Said", "--column", "conversation=Ref", "--skip-bad")
    assert [json.loads(line)["id"] for line in result.stdout.splitlines()] == ["1", "2"]
    assert "Skipped 1 bad item in all" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["calls.csv", "--out", "./calls.csv"], "never written over"),
        ([".", "--out", "out.jsonl"], "inside the input directory"),
        (["calls.csv", "--column", "Said"], "FIELD=NAME"),
    ],
)
def test_invalid_command_changes_no_file(arguments, message):
    result = run_convert(*arguments)
    assert result.exit_code == 1
    assert message in result.stderr
    assert Path("calls.csv").read_text().startswith("Ref,Said")
