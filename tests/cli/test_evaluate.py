import json

import pytest
from typer.testing import CliRunner

import turnsense
from turnsense import Dialogue, Turn
from turnsense.cli import app

TEXTS = {"greet": ["hello there", "good morning"], "leave": ["bye now", "see you later"]}
TRAINING = [Dialogue([Turn(text, intent=intent)]) for intent, texts in TEXTS.items() for text in texts]


@pytest.fixture
def run_evaluate(train_tiny_model, tmp_path, monkeypatch):
    """The test file has a training text in another case, and one under the wrong intent."""
    monkeypatch.chdir(tmp_path)
    train_tiny_model(TRAINING)
    test = [Dialogue([Turn("Hello there", intent="greet")]), Dialogue([Turn("bye now", intent="greet")])]
    turnsense.write(test, "test.jsonl")
    return lambda options: CliRunner().invoke(app, ["evaluate", "model", "test.jsonl", *options.split()])


def test_release_checks(run_evaluate):
    result = run_evaluate("--fail-under intent_accuracy=50 --errors errors.csv --compare model")
    assert result.exit_code == 0
    assert "2 of the 2 conversations are in the model's training data" in result.stderr
    assert "Threshold" in result.stdout and "Broken turns: 0" in result.stdout
    assert [
        (dialogue.turns[0].text, dialogue.turns[0].intent) for dialogue in turnsense.read("errors.csv")
    ] == [("bye now", "greet")]

    for minimum, message in [
        ("intent_accuracy=51", "is 50, below 51"),
        ("slot_f1=50", "no labels for slot_f1"),
    ]:
        result = run_evaluate(f"--json --fail-under {minimum}")
        assert (result.exit_code, json.loads(result.stdout)["training_overlap"]) == (1, 2)
        assert message in result.stderr
    for minimum in ("intent_accuracy=0.9", "accuracy=90", "calibration_error=5", "intent_accuracy"):
        assert run_evaluate(f"--fail-under {minimum}").exit_code == 2
    assert "is the input" in run_evaluate("--errors test.jsonl").stderr


def test_folds_train_with_the_models_config(run_evaluate, tiny_encoder, tmp_path):
    (tmp_path / tiny_encoder.name).symlink_to(tiny_encoder)  # a config names a local encoder without its path
    turnsense.write(TRAINING, "test.jsonl")
    result = run_evaluate("--folds 2 --json")
    assert result.exit_code == 0, result.output
    assert [
        (row["label"], row["support"])
        for row in json.loads(result.stdout)["labels"]["intent"]
        if row["label"]
    ] == [("greet", 2), ("leave", 2)]


def test_intent_that_the_model_lacks_is_reported(run_evaluate):
    assert "does not have" not in run_evaluate("--json").stderr
    turnsense.write([Dialogue([Turn("hi", intent="Greet")])], "test.jsonl")
    assert "their turns count as errors: 'Greet'" in run_evaluate("--json").stderr
