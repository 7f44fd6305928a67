"""The commands around a stub model, so that what the command line adds is tested alone."""

import json
from datetime import datetime
from pathlib import Path

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

import turnsense
from turnsense.card import Card
from turnsense.cli import app
from turnsense.dialogue import Slot
from turnsense.errors import ModelError


class StubModel:
    """Calls every turn a booking, and its last word a city."""

    path, settings, uses_threads = Path("model"), None, True
    card = Card(
        encoder="tiny",
        speakers={"user": ["intent", "slots"], "agent": []},
        intents=["book"],
        slots=["city"],
        state_slots=[],
        concepts=[],
        data={"turns": 1200},
        training={"seed": 0},
        dev_scores={"intent_accuracy": 97.5},
    )

    def tag(self, dialogues, *, speakers=None, now=None):
        self.now = now
        for dialogue in dialogues:
            yield replace(dialogue, turns=[self._tag_turn(turn, speakers or {}) for turn in dialogue.turns])

    def _tag_turn(self, turn, speakers):
        city = Slot("city", turn.text.rfind(" ") + 1, len(turn.text))
        role = None if turn.speaker == "user" else speakers.get(turn.speaker, "user")
        state = {"city": turn.text[city.start :]}
        return replace(turn, speaker_role=role, intent="book", confidence=0.9, slots=[city], state=state)


@pytest.fixture(autouse=True)
def model(monkeypatch, tmp_path):
    stub = StubModel()
    monkeypatch.setattr(turnsense, "load", lambda name, **overrides: stub)
    monkeypatch.chdir(tmp_path)
    return stub


@pytest.fixture
def trainings(monkeypatch, model):
    recorded = []

    def train(data, out, **options):
        recorded.append({"data": data, "out": str(out), **options})
        return model

    monkeypatch.setattr(turnsense, "train", train)
    monkeypatch.setattr(turnsense, "pretrain", train)
    return recorded


@pytest.fixture
def write_calls(tmp_path):
    def save(*turns, name="calls.jsonl"):
        lines = (json.dumps({"turns": [{"speaker": "user", "text": "to Rome", **turn}]}) for turn in turns)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return save


def run_command(*arguments, input=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False)


def get_texts(dialogues):
    return [dialogue.turns[0].text for dialogue in dialogues]


@pytest.mark.parametrize("command", [command.callback.__name__ for command in app.registered_commands])
def test_help_has_an_example(command):
    assert f"turnsense {command} " in run_command(command, "--help").stdout.split("Example")[1]


def test_version_is_shown():
    assert run_command("--version").stdout.startswith("turnsense 0.")


def test_a_pipe_gets_json_lines_for_standard_input(write_calls):
    result = run_command("tag", "model", "-", input=write_calls({}, {}).read_text())
    assert [json.loads(line)["turns"][0]["intent"] for line in result.stdout.splitlines()] == ["book"] * 2


def test_directory_is_tagged_into_one_file(write_calls):
    write_calls({"text": "one"}, name="in/a.jsonl")
    write_calls({"text": "two"}, name="in/b.jsonl")
    assert run_command("tag", "model", "in", "--out", "out.jsonl.gz").stdout == ""
    assert get_texts(turnsense.read("out.jsonl.gz")) == ["one", "two"]


@pytest.mark.parametrize("out", ["calls.jsonl", "model/card.json"])
def test_neither_the_input_nor_the_model_is_written_over(write_calls, out):
    original = write_calls({}, name=out).read_text()
    result = run_command("tag", "model", write_calls({}), "--out", out)
    assert result.exit_code == 1
    assert "never written over" in result.stderr
    assert (write_calls({}).parent / out).read_text() == original


def test_the_table_shows_the_predictions(write_calls):
    row = run_command("tag", "model", write_calls({}), "--table").stdout.splitlines()[2]
    assert " ".join(row.split()) == "user to Rome book 90% city: Rome city: Rome"


@pytest.mark.parametrize("command", [("tag", "--table"), ("evaluate",)])
def test_text_is_never_markup_or_an_escape_sequence(write_calls, command):
    path = write_calls({"text": "[/b] :cat: \x1b[2J", "speaker": "\x1b[31m", "intent": "[red]"})
    result = run_command(*command, "model", path)
    assert "[/b] :cat: \\x1b[2J" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr


def test_the_speaker_mapping_is_shown_and_can_be_set(write_calls):
    path = write_calls({"speaker": "Kim"}, {"speaker": "Kim"}, {"speaker": "Dr. Lee"}, {})
    result = run_command("tag", "model", path, "--speaker", "Dr. Lee=agent", "--speaker", "Lea=user")
    assert result.stderr.splitlines() == [
        "Speaker Kim -> user (2)",
        "Speaker Dr. Lee -> agent",
        "Warning: --speaker names 'Lea', who has no turn in the input.",
    ]


def test_the_speaker_mapping_stays_short(write_calls):
    result = run_command("tag", "model", write_calls(*({"speaker": f"caller {n}"} for n in range(100))))
    assert len(result.stderr.splitlines()) == 21


def test_the_reference_time_reaches_the_model(write_calls, model):
    run_command("tag", "model", write_calls({}), "--now", "2026-03-14T09:30")
    assert model.now == datetime(2026, 3, 14, 9, 30)


@pytest.mark.parametrize(
    "options",
    [
        ("--now", "someday"),
        ("--speaker", "Kim"),
        ("--speaker", "Kim=user", "--speaker", "Kim=agent"),
        ("--table", "--out", "out.jsonl"),
    ],
)
def test_a_wrong_option_is_a_usage_error(write_calls, options):
    result = run_command("tag", "model", write_calls({}), *options)
    assert result.exit_code == 2
    assert options[0] in result.stderr


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (ModelError("No model here."), 1, "Error: No model here.\n"),
        (OSError("No space left"), 1, "Error: No space left\n"),
        (KeyboardInterrupt(), 130, "Interrupted.\n"),
    ],
)
def test_a_failure_midway_gets_a_message_and_keeps_the_earlier_output(
    write_calls, model, error, code, message
):
    def fail(dialogues, **options):
        yield from dialogues
        raise error

    model.tag = fail
    output_path = write_calls({"text": "earlier"}, name="out.jsonl")
    result = run_command("tag", "model", write_calls({}), "--out", output_path)
    assert (result.exit_code, result.stderr) == (code, message)
    assert get_texts(turnsense.read(output_path)) == ["earlier"]


def test_evaluate_prints_scores_per_label_and_confusions(write_calls):
    path = write_calls({"intent": "book"}, {"intent": "pay", "text": "settle up"})
    lines = [" ".join(line.split()) for line in run_command("evaluate", "model", path).stdout.splitlines()]
    assert {"book 50.0 100.0 66.7 1", "pay book 1, turn 0: settle up 1", "intent_accuracy 50.00"} <= set(
        lines
    )


def test_evaluate_prints_json(write_calls):
    result = json.loads(run_command("evaluate", "model", write_calls({"intent": "book"}), "--json").stdout)
    assert result["scores"]["intent_accuracy"] == 100
    assert result["labels"]["intent"][0]["support"] == 1


def test_evaluate_refuses_data_without_labels(write_calls):
    result = run_command("evaluate", "model", write_calls({}))
    assert result.exit_code == 1
    assert "labelled" in result.stderr


def test_the_card_is_shown():
    output = run_command("card", "model").stdout
    assert all(text in output for text in ("tiny", "user (intent, slots)", "turns 1,200", "97.50"))
    assert json.loads(run_command("card", "model", "--json").stdout)["intents"] == ["book"]


def test_train_passes_on_every_option(write_calls, trainings):
    data, dev, extra = (
        write_calls({"text": name}, name=f"{name}.jsonl") for name in ("data", "dev", "extra")
    )
    options = "--concepts symptoms --minutes 1.5 --steps 7,9 --objective a,b --encoder tiny --seed 3 --quiet"
    options += " --from base --device cpu --config config.yml --trust-predictions"
    result = run_command(
        "train", data, "--out", "model", "--dev", dev, "--unlabelled", extra, *options.split()
    )
    (call,) = trainings
    unlabelled = call.pop("unlabelled")
    assert (get_texts(call.pop("data")), get_texts(call.pop("dev"))) == (["data"], ["dev"])
    assert get_texts(unlabelled()) == get_texts(unlabelled()) == ["extra"]
    assert call == {
        "out": "model",
        "concepts": "symptoms",
        "minutes": 1.5,
        "steps": [7, 9],
        "recipe": None,
        "base_model": "base",
        "device": "cpu",
        "config": Path("config.yml"),
        "trust_predictions": True,
        "schema": None,
        "objective": "a,b",
        "encoder": "tiny",
        "seed": 3,
        "progress": False,
    }
    assert result.output == ""


@pytest.mark.parametrize("option", ["--dev", "--unlabelled", "--concepts", "--encoder"])
def test_train_refuses_an_output_directory_that_holds_an_input(write_calls, trainings, option):
    result = run_command(
        "train", write_calls({}), "--out", "model", option, write_calls({}, name="model/input.jsonl")
    )
    assert (result.exit_code, trainings) == (1, [])


def test_pretrain_reads_its_files_afresh_on_each_pass(write_calls, trainings):
    assert run_command("pretrain", write_calls({}), "--out", "encoder", "--steps", "5").exit_code == 0
    assert get_texts(trainings[0]["data"]()) == get_texts(trainings[0]["data"]()) == ["to Rome"]


def test_steps_must_be_counts(write_calls, trainings):
    result = run_command("pretrain", write_calls({}), "--out", "encoder", "--steps", "1e3")
    assert (result.exit_code, trainings) == (2, [])


def test_unlabelled_data_cannot_come_from_a_pipe(trainings):
    result = run_command("pretrain", "-", "--out", "encoder")
    assert (result.exit_code, trainings) == (1, [])
    assert "not a pipe" in result.stderr
