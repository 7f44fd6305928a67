import shutil
from pathlib import Path

import pytest

import turnsense
from turnsense import Dialogue, InputError, Lexicon, ModelError, Turn

FORMAT_1_MODELS = Path(__file__).parents[1] / "compatibility/fixtures/v1/models"
DATA = [Dialogue([Turn("hello", "user", intent="greet"), Turn("Welcome", "agent")])]


def test_training_replaces_only_the_files_of_the_earlier_model(train_tiny_model, tmp_path):
    directory = shutil.copytree(FORMAT_1_MODELS / "learned-state", tmp_path / "model")
    (directory / "labels").mkdir()
    user_files = [directory / "notes.txt", directory / "labels" / "a.jsonl", directory / "mine.onnx"]
    for path in user_files:
        path.write_text("keep")
    assert turnsense.load(directory).card.format == 1
    for _ in range(2):
        assert train_tiny_model(DATA).card.intents == ["greet"]
    assert [path.read_text() for path in user_files] == ["keep"] * 3
    assert not (directory / "state.onnx").exists()


@pytest.mark.parametrize("card", ['{"title": "Birthday"}', '{"format": 1}', ""])
def test_directory_with_an_unrelated_card_is_refused(train_tiny_model, tmp_path, card):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "card.json").write_text(card)
    with pytest.raises(InputError, match="holds other files"):
        train_tiny_model(DATA)
    assert (tmp_path / "model" / "card.json").read_text() == card


def test_file_of_another_model_is_refused(train_tiny_model, tmp_path):
    model = train_tiny_model(DATA)
    other = train_tiny_model([*DATA, Dialogue([Turn("bye", "user", intent="leave")])], "other")
    for name in ("schema.json", "encoder.onnx", "speaker.onnx", "turns.onnx"):
        directory = shutil.copytree(model.path, tmp_path / f"with-{name}")
        shutil.copy(other.path / name, directory)
        with pytest.raises(ModelError, match=name):
            turnsense.load(directory)


@pytest.mark.parametrize("name", ["card.json", "schema.json", "encoder.onnx", "speaker.onnx", "turns.onnx"])
def test_format_1_file_of_another_model_is_refused(tmp_path, name):
    directory = shutil.copytree(FORMAT_1_MODELS / "rule-state", tmp_path / "model")
    shutil.copy(FORMAT_1_MODELS / "learned-state" / name, directory)
    with pytest.raises(ModelError, match="from another model"):
        turnsense.load(directory)


def test_truncated_file_is_named(train_tiny_model):
    model = train_tiny_model(DATA)
    for name in (*model.card.files, "card.json"):
        content = (model.path / name).read_bytes()
        (model.path / name).write_bytes(content[:100])
        with pytest.raises(ModelError, match=name):
            turnsense.load(model.path)
        (model.path / name).write_bytes(content)


def test_fingerprint_covers_the_lexicon(train_tiny_model):
    lexicon = Dialogue([], lexicon=Lexicon(synonyms={"Oslo": ["OSL"]}))
    assert (
        train_tiny_model(DATA).card.fingerprint
        != train_tiny_model([*DATA, lexicon], "other").card.fingerprint
    )


def test_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "card.json").write_text('{"format": 99}')
    with pytest.raises(ModelError, match="Upgrade"):
        turnsense.load(tmp_path)
