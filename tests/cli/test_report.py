"""Tests of `turnsense report` with a stub model, which returns the findings of its input."""

import csv
import json
from types import SimpleNamespace

import pytest
import typer
from typer.testing import CliRunner

import turnsense
from turnsense.cli.report import report
from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, Finding, Turn
from turnsense.errors import InputError, ModelError
from turnsense.findings.review import DRAFT_NOTICE

ANSWER = {"speaker": "B", "text": "[red]No\x1b[2J", "findings": [{"concept": "fever", "status": "absent"}]}


@pytest.fixture
def model(monkeypatch):
    def tag(dialogues, speakers, **options):
        model.speakers = speakers
        return dialogues

    model = SimpleNamespace(card=SimpleNamespace(concepts=[Concept("fever", system="general")]), tag=tag)
    monkeypatch.setitem(vars(turnsense), "load", lambda name: model)
    return model


@pytest.fixture
def run_report(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "visit.json").write_text(json.dumps({"id": "visit", "turns": [ANSWER]}))
    app = typer.Typer()
    app.command()(report)
    return lambda *options: CliRunner().invoke(app, ["model", "visit.json", *options], catch_exceptions=False)


def test_terminal_table_escapes_user_text(run_report):
    output = run_report().stdout
    assert DRAFT_NOTICE in " ".join(output.split())
    assert ["general", "fever", "absent"] in [line.split()[:3] for line in output.splitlines()]
    assert "[red]No" in output
    assert "\x1b[2J" not in output


def test_format_comes_from_suffix_or_option(run_report, tmp_path):
    assert run_report("--out", "review.html").stdout == ""
    assert (tmp_path / "review.html").read_text(encoding="utf-8").startswith("<!doctype html>")
    output = json.loads(run_report("--to", "fhir", "--subject", "7").stdout)
    assert output["entry"][0]["resource"]["subject"] == {"reference": "Patient/7"}


def test_speaker_mapping_is_passed_to_model(run_report, model):
    run_report("--speaker", "B=patient")
    assert model.speakers == {"B": "patient"}


def test_output_path_equal_to_input_raises(run_report):
    with pytest.raises(InputError, match="never written over"):
        run_report("--out", "visit.json")


def test_model_without_concepts_raises(run_report, model):
    model.card.concepts = []
    with pytest.raises(ModelError, match="has not learned findings"):
        run_report()


def test_keep_labels_replaces_predictions_on_labelled_turns_only(run_report, model, tmp_path):
    turns = [ANSWER, {"text": "Labelled as none.", "findings": []}, {"text": "Unlabelled."}]
    (tmp_path / "visit.json").write_text(json.dumps({"turns": turns}))
    predictions = [Finding("fever", "present"), Finding("rash", "present"), Finding("cough", "present")]
    model.tag = lambda dialogues, **_: (
        Dialogue([Turn("Yes.", findings=[prediction]) for prediction in predictions]) for _ in dialogues
    )

    def get_statuses(result):
        return {row["concept"]: row["status"] for row in csv.DictReader(result.stdout.splitlines())}

    labelled_result, predicted_result = run_report("--to", "csv", "--keep-labels"), run_report("--to", "csv")
    assert get_statuses(labelled_result) == {"fever": "absent", "cough": "present"}
    assert get_statuses(predicted_result) == {"fever": "present", "rash": "present", "cough": "present"}
    assert "--keep-labels" in predicted_result.stderr and not labelled_result.stderr


def test_terminal_report_has_sections_in_order(run_report, tmp_path):
    findings = [
        {"concept": "chest pain", "status": "present"},
        {"concept": "rash", "status": "absent", "confidence": 0.5},
    ]
    history = [{"category": "medication", "text": "aspirin", "status": "present"}]
    turns = [ANSWER, {"text": "I have it.", "findings": findings}]
    (tmp_path / "visit.json").write_text(json.dumps({"turns": turns, "history": history}))
    titles = ["Red flags", "Note", "Reports chest pain.", "Check", "Review of systems", "History"]
    assert [line.strip() for line in run_report().stdout.splitlines() if line.strip() in titles] == titles


def test_unreadable_transcript_is_reported_on_terminal_and_standard_error(run_report, tmp_path):
    turns = [{"text": "Tengo fiebre desde ayer por la noche.", "findings": []}]
    (tmp_path / "visit.json").write_text(json.dumps({"id": "visit", "turns": turns}))
    assert "Not read reliably" in run_report().stdout
    assert "Warning: visit: Not read reliably" in run_report("--out", "review.md").stderr


def test_redact_replaces_private_words_in_quotes(run_report, tmp_path):
    turn = ANSWER | {"text": "No fever. My name is Priya Raman, call me on 415 555 0134."}
    (tmp_path / "visit.json").write_text(json.dumps({"turns": [turn]}))
    output = run_report("--redact", "--to", "markdown").stdout
    assert "No fever" in output and "Raman" not in output and "0134" not in output
