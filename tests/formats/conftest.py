"""The files in samples/ and the texts in these tests are model-written."""

import json
from pathlib import Path

import pytest

from turnsense.formats import read


@pytest.fixture
def samples():
    return Path(__file__).parent / "samples"


@pytest.fixture
def save_file(tmp_path):
    """Return a function that writes text, bytes or a JSON value to a file and returns its path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict | list):
            content = json.dumps(content, indent=1)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def load_dialogues(save_file):
    """Return a function that reads the dialogues of a file with the given name and content."""
    return lambda name, content, **options: list(read(save_file(name, content), **options))


@pytest.fixture
def load_turns(load_dialogues):
    """Return a function that reads a file with one dialogue as (speaker, text) pairs."""

    def read_pairs(name, content, **options):
        (dialogue,) = load_dialogues(name, content, **options)
        return [(turn.speaker, turn.text) for turn in dialogue.turns]

    return read_pairs
