import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import turnsense
from turnsense.cli import app
from turnsense.explore import index_writer
from turnsense.explore.index import Index

PROJECT_ROOT = Path(__file__).parents[2]
TINY_MODEL_DIRECTORY = PROJECT_ROOT / "tests/compatibility/fixtures/v1/models/rule-state"


def run_command(*arguments, input=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False)


def test_documented_examples_run(tmp_path, monkeypatch):
    shutil.copytree(PROJECT_ROOT / "examples", tmp_path / "examples")
    shutil.copytree(TINY_MODEL_DIRECTORY, tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    documentation = (PROJECT_ROOT / "docs/search.md").read_text("utf-8")
    commands = re.findall(r"^turnsense (.*)", documentation, re.MULTILINE)
    assert commands
    for command in commands:
        result = run_command(*shlex.split(command))
        assert result.exit_code == 0, result.output
        assert command.startswith("index") or result.stdout
    exec("".join(re.findall(r"```python\n(.*?)```", documentation, re.DOTALL)), {})


def test_hits_are_printed_as_escaped_text_or_json(tmp_path):
    turn = {"speaker": "[/b]", "text": "[red]refund\x1b[2J", "mood": "cross"}
    lines = "".join(
        json.dumps({"id": f"a:{number}", "turns": [turn], "labels": {"reason": number}}) + "\n"
        for number in range(2)
    )
    assert "2 new conversations" in run_command("index", "-", "--out", tmp_path, input=lines).stderr
    output = run_command("search", tmp_path, "refund").stdout
    assert "said 2 times" in output
    assert re.search(r"> +\[/b\] +\[red\]refund\\x1b\[2J", output)
    hit = json.loads(run_command("search", tmp_path, "--like", "a:0:0", "--json").stdout)
    assert (hit["dialogue"], hit["position"], hit["turn"]) == ("a:1", 0, turn)
    hit = json.loads(run_command("search", tmp_path, "refund", "--label", "reason=1", "--json").stdout)
    assert (hit["dialogue"], hit["labels"], hit["matches"]) == ("a:1", {"reason": 1}, [[5, 11]])
    empty_result = run_command("search", tmp_path, "refund", "--intent", "refund", "--json")
    assert (empty_result.exit_code, empty_result.stdout) == (0, "")
    assert "index --model" in empty_result.stderr


def test_worker_processes_give_same_index(sample, tmp_path, monkeypatch):
    model = turnsense.load(TINY_MODEL_DIRECTORY)
    monkeypatch.setattr(index_writer, "_SHARD_TURN_COUNT", 10)
    turnsense.write(sample[:8], tmp_path / "calls.jsonl")
    run_command(
        "index",
        tmp_path / "calls.jsonl",
        "-o",
        tmp_path / "index",
        "--model",
        TINY_MODEL_DIRECTORY,
        "--workers",
        2,
    )
    contents = list(Index(tmp_path / "index").dialogues())
    assert [dialogue for dialogue, _ in contents] == list(model.tag(sample[:8]))
    assert all((vectors == model.embed(dialogue, context=False)).all() for dialogue, vectors in contents)


@pytest.mark.parametrize(
    "arguments",
    ["index -o x", "index a -o x --delete b", "search x", "search x --like a", "search x hi --meta queue"],
)
def test_invalid_arguments_are_refused(arguments):
    assert run_command(*arguments.split()).exit_code == 2
