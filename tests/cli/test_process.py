"""The command line as a real process, with a model trained on the sample."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "examples/sample.jsonl"
CONVERSATION = ROOT / "examples/conversation.txt"
TURNSENSE = [sys.executable, "-m", "turnsense"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def run_command(*arguments, **options):
    return subprocess.run([*TURNSENSE, *arguments], encoding="utf-8", **PIPES | options)


def test_help_imports_no_heavy_library():
    code = "import sys, turnsense.cli; print(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "turnsense.cli" in imported
    assert not imported & {"numpy", "onnxruntime", "openpyxl", "rich", "tokenizers", "torch"}


def test_a_missing_model_gets_a_message(tmp_path):
    result = run_command("tag", tmp_path / "absent", CONVERSATION)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("Error: ")
    assert "absent" in result.stderr


def test_the_example_conversation_is_understood_from_a_pipe(sample_model_path):
    result = run_command("tag", sample_model_path, "-", input=CONVERSATION.read_text("utf-8"))
    turns = json.loads(result.stdout)["turns"]
    assert [turn["intent"] for turn in turns[::2]] == ["book_flight"] * 2 + ["send_money"] * 2
    assert (turns[-1]["state"]["payee"], turns[-1]["state"]["amount"]) == ("Nadia", "85")


def test_a_model_agrees_with_its_own_output(sample_model_path, tmp_path):
    assert run_command("tag", sample_model_path, SAMPLE, "--out", tmp_path / "tagged.jsonl").returncode == 0
    scores = json.loads(
        run_command("evaluate", sample_model_path, tmp_path, "--json", "--trust-predictions").stdout
    )["scores"]
    assert scores["intent_accuracy"] == scores["slot_f1"] == scores["joint_state_accuracy"] == 100


@posix
def test_a_terminal_gets_a_table(sample_model_path):
    controller, terminal = os.openpty()
    command = [*TURNSENSE, "tag", sample_model_path, CONVERSATION]
    output = b""
    with subprocess.Popen(command, stdout=terminal, env=os.environ | {"COLUMNS": "160"}):
        os.close(terminal)
        with suppress(OSError):  # how Linux reports the end of a terminal's output
            while chunk := os.read(controller, 4096):
                output += chunk
    os.close(controller)
    assert re.search(r"85 +send_money \d+% +amount: 85", output.decode())


@posix
@pytest.mark.parametrize("options", [[], ["--table"]])
def test_a_closed_pipe_ends_the_run_quietly(sample_model_path, options):
    with subprocess.Popen([*TURNSENSE, "tag", sample_model_path, SAMPLE, *options], **PIPES) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@posix
@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_stopped_run_leaves_no_file_and_no_traceback(sample_model_path, tmp_path, stop, code):
    with subprocess.Popen(
        [*TURNSENSE, "tag", sample_model_path, "-", "--out", tmp_path / "tagged.jsonl"],
        stdin=subprocess.PIPE,
        # A test run in the background would hand down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **PIPES,
    ) as process:
        # More than a pipe holds, so the write ends only once the command is reading.
        process.stdin.write(SAMPLE.read_bytes() * 5)
        process.stdin.flush()
        process.send_signal(stop)
        _, errors = process.communicate()
    assert process.returncode == code
    assert b"Traceback" not in errors
    assert list(tmp_path.iterdir()) == []
