import shutil
from pathlib import Path

import pytest

from turnsense import Dialogue, Turn
from turnsense.explore import index_writer
from turnsense.explore.index import Index

FIXTURE_DIRECTORY = Path(__file__).parents[2] / "compatibility/fixtures/v1"


@pytest.fixture(scope="session")
def create_dialogue():
    """Return a function that builds a dialogue in which a user and an agent alternate."""

    def build_dialogue(id, *texts, **meta):
        turns = [Turn(text, ("user", "agent")[index % 2]) for index, text in enumerate(texts)]
        return Dialogue(turns, id, meta or None)

    return build_dialogue


@pytest.fixture(scope="session")
def template_index(tmp_path_factory, create_dialogue):
    index = Index(tmp_path_factory.mktemp("template") / "index", create=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            index_writer, "get_default_encoder_directory", lambda _: FIXTURE_DIRECTORY / "models/findings"
        )
        index.add([create_dialogue("first", "The museum opens at nine.")])
    return index


@pytest.fixture
def index(template_index, tmp_path):
    """An index with a tiny encoder and one turn."""
    return Index(shutil.copytree(template_index.path, tmp_path / "index"))


@pytest.fixture
def copy_fixture(tmp_path):
    """Return a function that copies a directory that release 0.1.0 wrote."""
    return lambda name: shutil.copytree(FIXTURE_DIRECTORY / name, tmp_path / name)


@pytest.fixture(scope="session")
def read_texts():
    return lambda index: {
        dialogue.id: [turn.text for turn in dialogue.turns] for dialogue, _ in index.dialogues()
    }
