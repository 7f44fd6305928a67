import time
from pathlib import Path

import pytest

import turnsense
from turnsense import Dialogue, Turn
from turnsense.labelling import annotation_queue
from turnsense.labelling.changes import Change
from turnsense.labelling.labels import compute_dialogue_key
from turnsense.labelling.project import AnnotationProject

FIXTURE_MODELS = Path(__file__).parents[1] / "compatibility/fixtures/v1/models"


@pytest.fixture(scope="session")
def tiny_model():
    return turnsense.load(FIXTURE_MODELS / "rule-state")


@pytest.fixture(scope="session")
def tiny_findings_model():
    return turnsense.load(FIXTURE_MODELS / "findings")


@pytest.fixture
def label_path(tmp_path):
    return tmp_path / "labels.jsonl"


@pytest.fixture
def read_labels(label_path):
    return lambda: list(turnsense.read(label_path))


@pytest.fixture
def calls():
    return [
        Dialogue([Turn(f"🙂 send {amount} to Ana", "user"), Turn("Done.", "agent")], f"call-{amount}")
        for amount in range(10, 20)
    ]


@pytest.fixture
def open_project(label_path, calls, monkeypatch):
    """Open a project without ranking, which would export an encoder if there is no model."""
    monkeypatch.setattr(annotation_queue, "suggest", lambda *_, **__: [])
    return lambda dialogues=calls, **options: AnnotationProject(dialogues, label_path, **options)


@pytest.fixture
def edit_dialogue():
    return lambda project, dialogue, *changes: project.edit_dialogues(
        {compute_dialogue_key(dialogue): changes}
    )


@pytest.fixture
def set_intent(edit_dialogue):
    return lambda project, dialogue, intent="send_money": edit_dialogue(
        project, dialogue, Change(0, "intent", after=intent)
    )


@pytest.fixture
def wait_until():
    def poll_condition(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return poll_condition
