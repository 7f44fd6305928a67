import shutil

import pytest

import turnsense
from turnsense import TurnsenseError
from turnsense.explore.index import Index


@pytest.mark.parametrize("damage", ["empty", "truncate", "delete"])
def test_damaged_file_gives_error_or_correct_result(copy_fixture, create_dialogue, tmp_path, damage):
    original = Index(tmp_path / "original", create=True)
    original.add(
        [create_dialogue("a", "Hello", "Pay Omar")], model=turnsense.load(copy_fixture("models/rule-state"))
    )
    expected_hits = original.search("pay")
    operations = [
        lambda index: index.search("pay") == expected_hits,
        lambda index: [len(vectors) for _, vectors in index.dialogues()] == [2],
        lambda index: index.add([create_dialogue("b", "Goodbye")]).new == 1,
    ]
    error_count = 0
    for original_path in filter(lambda path: path.is_file(), sorted(original.path.rglob("*"))):
        directory = shutil.copytree(original.path, tmp_path / "damaged")
        path = directory / original_path.relative_to(original.path)
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 if damage == "truncate" else 0])
        if damage == "delete":
            path.unlink()
        for operation in operations:
            try:
                assert operation(Index(directory)), path
            except TurnsenseError:
                error_count += 1
        shutil.rmtree(directory)
    assert error_count > 10


def test_damaged_model_copy_is_reported_with_remedy(copy_fixture, create_dialogue):
    index, model = Index(copy_fixture("index/calls")), turnsense.load(copy_fixture("models/rule-state"))
    (index.path / "data/models/tagger/card.json").write_text("")
    with pytest.raises(TurnsenseError, match=r"Delete .*tagger"):
        index.add([create_dialogue("a", "Hello")], model=model)
    shutil.rmtree(index.path / "data/models/tagger")
    assert index.add([create_dialogue("a", "Hello")], model=model).new == 1


def test_swapped_encoder_is_detected(index, copy_fixture):
    shutil.copy(copy_fixture("models/rule-state") / "encoder.onnx", index.path / "data/models/encoder")
    with pytest.raises(TurnsenseError, match="not the encoder that computed"):
        index.search("museum")
