import json

from typer.testing import CliRunner

from turnsense.cli import app


def check(*arguments, input=None):
    return CliRunner().invoke(app, ["check", *map(str, arguments)], input=input, catch_exceptions=False)


def test_every_bad_offset_is_listed_as_plain_text_and_fails_the_check():
    turn = {"text": "[red]\x1b[2J", "intent": "[/b]", "slots": [{"name": "city", "start": 3, "end": 70}]}
    lines = f"{json.dumps({'turns': [turn]})}\n" * 12
    result = check("-", input=lines)
    assert result.exit_code == 1
    assert "#1, turn 0: [red]\\x1b[2J" in result.stdout
    assert "[/b]" in result.stdout
    assert "And 2 more" in result.stdout
    assert "#12, turn 0" in check("-", "--all", input=lines).stdout


def test_warnings_pass_and_come_as_json(tmp_path):
    for name in ("train.csv", "test.csv"):
        (tmp_path / name).write_text("text,intent\nhello there,greet\n")
    result = check(tmp_path / "train.csv", "--test", tmp_path / "test.csv", "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 0
    assert report["counts"]["intents"] == {"greet": 1}
    assert [problem["kind"] for problem in report["problems"]] == ["test_in_training", "rare_labels"]
