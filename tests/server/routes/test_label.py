"""`turnsense label` as a process, and its routes."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx2
import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

import turnsense
from turnsense import Dialogue, Turn
from turnsense.cli import app
from turnsense.labelling import annotation_queue, line_file
from turnsense.labelling.labels import compute_dialogue_key
from turnsense.labelling.project import AnnotationProject
from turnsense.server import running
from turnsense.server.app import create_app
from turnsense.server.routes.label import create_label_router

CALLS = [Dialogue([Turn(f"send {amount} to Ana", "user")], amount) for amount in range(4)]
DIALOGUE_PATH = f"/label/dialogues/{compute_dialogue_key(CALLS[0])}"
PAY_CHANGES = [{"turn": 0, "field": "intent", "after": "pay"}]


@pytest.fixture
def client(tmp_path):
    router = create_label_router(AnnotationProject(CALLS, tmp_path / "labels.jsonl"))
    with TestClient(create_app(routers=[router]), base_url="http://127.0.0.1") as client:
        yield client


def test_killing_two_servers_loses_no_acknowledged_edit(tmp_path, tiny_model):
    input_path, label_path = tmp_path / "calls.jsonl", tmp_path / "labels.jsonl"
    turnsense.write(CALLS, input_path)
    input_bytes = input_path.read_bytes()
    command = [
        sys.executable,
        "-m",
        "turnsense",
        "label",
        input_path,
        "--model",
        tiny_model.path,
        "--port",
        "0",
    ]
    servers = [subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    acknowledged = dict.fromkeys(range(len(CALLS)), 0)

    def send_edits(url, call):
        with (
            httpx2.Client(base_url=url, timeout=60, trust_env=False) as client,
            suppress(httpx2.TransportError),
        ):
            for edit_count in count(1):
                change = {"turn": 0, "field": "intent", "after": str(edit_count)}
                change |= {"before": str(edit_count - 1)} if edit_count > 1 else {}
                client.patch(
                    f"/label/dialogues/{compute_dialogue_key(call)}", json=[change]
                ).raise_for_status()
                acknowledged[call.id] = edit_count
                if min(acknowledged.values()) >= 5 or edit_count > 2000:
                    for server in servers:
                        server.kill()

    try:
        urls = [re.search(r"http://[\d.:]+", server.stderr.readline())[0] for server in servers]
        with ThreadPoolExecutor(len(CALLS)) as pool:
            list(pool.map(send_edits, urls * 2, CALLS))
    finally:
        for server in servers:
            server.kill()
            server.communicate()

    # An edit that was in flight may have been saved too.
    surplus_counts = [
        int(call.turns[0].intent) - acknowledged[call.id] for call in turnsense.read(label_path)
    ]
    assert len(surplus_counts) == len(CALLS) and set(surplus_counts) <= {0, 1}
    assert (
        AnnotationProject(CALLS, label_path).get_dialogue_view(compute_dialogue_key(CALLS[0])).turns[0].labels
    )
    assert input_path.read_bytes() == input_bytes


def test_errors_map_to_status_codes(client):
    assert client.patch(DIALOGUE_PATH, json=PAY_CHANGES).status_code == 200
    assert client.patch(DIALOGUE_PATH, json=[PAY_CHANGES[0] | {"after": "lend"}]).status_code == 409
    assert client.patch(DIALOGUE_PATH, json=[PAY_CHANGES[0] | {"field": "text"}]).status_code == 422
    assert client.patch("/label/dialogues/other", json=PAY_CHANGES).status_code == 404
    assert client.get("/label/dialogues?list=all").status_code == 422


def test_full_disk_returns_retryable_status(client, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(line_file, "write_file_atomically", raise_disk_full)
    response = client.patch(DIALOGUE_PATH, json=PAY_CHANGES)
    assert (response.status_code, "No space left" in response.json()["message"]) == (503, True)


def test_cross_site_requests_cannot_label_or_train(client, tmp_path):
    headers = {"sec-fetch-site": "cross-site"}
    assert client.patch(DIALOGUE_PATH, json=PAY_CHANGES, headers=headers).status_code == 403
    assert client.post("/label/training", headers=headers).status_code == 403
    assert not (tmp_path / "labels.jsonl").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ["calls.jsonl", "--out", "calls.jsonl"],
        [".", "--also-train", "."],
        ["calls.jsonl", "--out", "other.jsonl", "--also-train", "other.jsonl"],
        ["calls.jsonl", "--model", "labels.labelling/model-1"],
    ],
)
def test_command_rejects_output_that_is_an_input(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    for name in ("calls.jsonl", "other.jsonl"):
        turnsense.write(CALLS, name)
    (tmp_path / "labels.labelling" / "model-1").mkdir(parents=True)
    result = CliRunner().invoke(app, ["label", *arguments])
    assert (result.exit_code, "input" in result.output) == (1, True)


def test_label_file_may_be_inside_the_input_directory(tmp_path, monkeypatch):
    overviews = []

    def edit_first_dialogue(server_app, **_):
        with TestClient(server_app, base_url="http://127.0.0.1") as client:
            client.patch(DIALOGUE_PATH, json=PAY_CHANGES).raise_for_status()
            overviews.append(client.get("/label").json())

    monkeypatch.setattr(running, "run", edit_first_dialogue)
    monkeypatch.setattr(annotation_queue, "suggest", lambda *_, **__: [])
    monkeypatch.chdir(tmp_path)
    turnsense.write(CALLS, "calls.jsonl")
    results = [CliRunner().invoke(app, ["label", "."]) for _ in range(2)]
    assert [(result.exit_code, result.output) for result in results] == [(0, "")] * 2
    assert [(item["counts"]["todo"], item["labelled_turns"]) for item in overviews] == [(len(CALLS), 1)] * 2
