"""The guides' commands run as written. Training is cut to a few steps, so nothing here tests accuracy."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import duckdb
import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

import turnsense
from turnsense.cli import app
from turnsense.config import ScheduleConfig, TrainingConfig
from turnsense.findings.vocabulary import symptoms
from turnsense.models import get_starter_directory
from turnsense.server import running

ROOT = Path(__file__).parents[1]
GUIDES = ROOT / "docs" / "guides"
needs_sed = pytest.mark.skipif(not shutil.which("sed"), reason="the guide edits a file with sed")


def read_code_blocks(guide, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (GUIDES / guide).read_text("utf-8"), re.DOTALL))


class Shell:
    """Runs a guide's lines in this process. A server opens no port, and `curl` calls its application."""

    def __init__(self, stack):
        self._stack = stack
        self.client = None
        self.step_count = 5

    def serve(self, application, port, **_):
        self.client = self._stack.enter_context(TestClient(application, f"http://localhost:{port}"))

    def run_guide(self, guide):
        """Return the output of each command of `guide`, keyed by the command's first two words."""
        lines = [shlex.split(line, comments=True) for line in read_code_blocks(guide, "sh").splitlines()]
        return {" ".join(words[:2]): getattr(self, words[0])(*words[1:]) for words in lines}

    def turnsense(self, *arguments):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False, env={"COLUMNS": "200"})
        assert result.exit_code == 0, result.output
        return result.stdout

    def curl(self, *arguments):
        address = next(
            word for word in arguments if word.startswith(f"{self.client.base_url.netloc.decode()}/")
        )
        body = json.loads(arguments[-1]) if "--json" in arguments else None
        return self.client.post(f"http://{address}", json=body).raise_for_status().json()

    def sed(self, *arguments):
        *options, _, out = arguments
        Path(out).write_bytes(subprocess.check_output(["sed", *options]))


@pytest.fixture
def shell(tiny_encoder, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_state_path", lambda name: tmp_path / name)
    monkeypatch.delenv("TURNSENSE_TOKEN", raising=False)
    train = turnsense.train

    def train_briefly(*arguments, **options):
        schedule = ScheduleConfig(epoch_count=2, min_step_count=shell.step_count, synthetic_token_count=2000)
        encoder = None if options.get("base_model") else tiny_encoder
        return train(
            *arguments, **options | {"encoder": encoder, "config": TrainingConfig(schedule=schedule)}
        )

    monkeypatch.setitem(vars(turnsense), "train", train_briefly)
    with ExitStack() as stack:
        shell = Shell(stack)
        monkeypatch.setattr(running, "run", shell.serve)
        yield shell


def test_rasa_guide_trains_and_serves_project(shell):
    shell.step_count = 60  # enough to tell a refill from nonsense
    reply = shell.run_guide("rasa.md")["curl localhost:8000/model/parse"]
    shown = json.loads(read_code_blocks("rasa.md", "json"))
    assert reply["intent"].items() >= shown["intent"].items()
    assert [entity.items() >= shown["entities"][0].items() for entity in reply["entities"]] == [True]


@needs_sed
def test_consultations_guide_reports_corrects_and_retrains(shell, findings_model_path, tmp_path, monkeypatch):
    monkeypatch.setenv("TURNSENSE_CACHE", str(tmp_path / "cache"))
    shutil.copytree(findings_model_path, get_starter_directory())
    shell.run_guide("consultations.md")

    assert "visit-4" in Path("review.html").read_text("utf-8")
    assert shell.client.get("/label").json()["counts"]["todo"] == 4
    corrected = Path("corrected.md").read_text("utf-8")
    assert re.search(r"malaise \| \*\*present\*\* \|  \|.*room goes round", corrected)
    card = turnsense.load("clinic-model").card
    assert (card.data["dialogues"], len(card.concepts)) == (4, len(symptoms()))
    assert card.speakers == {"doctor": [], "patient": ["findings"]}


@needs_sed
def test_calls_guide_discovers_trains_and_writes_row_per_call(shell):
    printed = shell.run_guide("calls.md")

    for row in read_code_blocks("calls.md", "text").splitlines():
        assert row.split() in [line.split() for line in printed["turnsense discover"].splitlines()]
    assert "internet" in printed["turnsense search"]
    reasons = turnsense.load("calls-model").card.labels["dialogue_labels.reason"]
    assert reasons == ["billing", "cancel_contract", "moving_address", "outage"]
    rows = duckdb.sql(read_code_blocks("calls.md", "sql")).fetchall()
    assert {reason for reason, *_ in rows} - {None} == set(reasons)
    assert sum(count for _, count, *_ in rows) == 32
    assert all(seconds > 0 and 0 < share < 1 for *_, seconds, share in rows)
    assert "2026-03-16" in Path("weeks.html").read_text("utf-8")


def test_schema_guide_trains_without_labels(shell):
    shell.run_guide("schema.md")
    card = turnsense.load("schema-model").card
    assert card.notes and not card.dev_scores
    assert shell.client.get("/info").status_code == 200
