import os
import shutil
import stat

import numpy as np
import pytest
from msgspec.structs import replace

import turnsense
from turnsense import InputError, TurnsenseError
from turnsense.backend.text_encoder import TextEncoder
from turnsense.explore import index_writer
from turnsense.explore.hits import Filters
from turnsense.explore.index import Index
from turnsense.explore.index_writer import IndexUpdateCounts
from turnsense.explore.store.directory import IndexDirectory


def test_adding_unchanged_file_changes_no_byte(index, create_dialogue, tmp_path):
    turnsense.write(
        [create_dialogue("a", "Hello"), create_dialogue(None, "Hi"), create_dialogue(None, "Hi")],
        tmp_path / "calls.jsonl",
    )
    assert index.add(tmp_path / "calls.jsonl") == IndexUpdateCounts(new=3, turns=3)

    def read_files():
        return {path: path.read_bytes() for path in index.path.rglob("*") if path.is_file()}

    previous_files = read_files()
    assert index.add(tmp_path / "calls.jsonl") == IndexUpdateCounts(unchanged=3)
    assert read_files() == previous_files
    assert index.search("hi")[0].count == 2


def test_edit_replaces_only_dialogue_with_its_id_and_file(index, create_dialogue, tmp_path, read_texts):
    input_directory = tmp_path / "calls"
    turnsense.write([create_dialogue(1, "My card is lost")], input_directory / "may.jsonl")
    turnsense.write(
        [create_dialogue(1, "Book a table"), create_dialogue(1, "Play some jazz")],
        input_directory / "june.jsonl",
    )
    assert index.add(input_directory).new == 3
    turnsense.write(
        [create_dialogue(1, "Book a [THING]"), create_dialogue(1, "Play some jazz")],
        input_directory / "june.jsonl",
    )
    assert index.add(input_directory / "june.jsonl") == IndexUpdateCounts(replaced=1, unchanged=1, turns=1)
    assert [texts for name, texts in read_texts(index).items() if name.startswith("1@")] == [
        ["Play some jazz"],
        ["My card is lost"],
        ["Book a [THING]"],
    ]
    with pytest.raises(InputError, match=r"(?s)Several dialogues.*1@4 .*may\.jsonl"):
        index.delete("1")
    assert index.search(like=("1@4", 0), limit=9)[0].turn.text != "My card is lost"


def test_dialogues_without_source_replace_nothing(index, create_dialogue):
    assert [index.add([create_dialogue("a", text)]).new for text in ("Hello", "Goodbye")] == [1, 1]
    assert len(index) == 3


def test_tagged_copy_relabels_same_dialogue(index, create_dialogue):
    raw = create_dialogue("a", "My card is lost")
    tagged = replace(
        raw, turns=[replace(raw.turns[0], intent="lost_card", labels={"tone": "calm"})], findings=[]
    )
    index.add([raw], source="raw")
    assert index.add([tagged], source="tagged") == IndexUpdateCounts(replaced=1, turns=1)
    assert index.add([raw], source="raw") == IndexUpdateCounts(unchanged=1)
    assert [hit.count for hit in index.search("card", filters=Filters(intent=["lost_card"]))] == [1]


def test_repeated_text_is_encoded_once_per_run(index, create_dialogue, monkeypatch):
    encoded, encode = [], TextEncoder.encode
    monkeypatch.setattr(index_writer, "_SHARD_TURN_COUNT", 2)
    monkeypatch.setattr(
        TextEncoder, "encode", lambda self, texts, *rest: encoded.extend(texts) or encode(self, texts, *rest)
    )
    index.add(create_dialogue(number, "Hello", "Hello", f"Order {number}") for number in range(3))
    assert sorted(fragment.text for fragment in encoded if fragment.text) == [
        "Hello",
        "Order 0",
        "Order 1",
        "Order 2",
    ]


def test_index_tags_with_its_copy_of_deleted_model(copy_fixture, create_dialogue, tmp_path):
    index = Index(tmp_path / "index", create=True)
    model_directory = copy_fixture("models/rule-state")
    model, other_model = turnsense.load(model_directory), turnsense.load(copy_fixture("models/single-turn"))
    index.add([create_dialogue("a", "I want to send money to Omar")], model=model)
    shutil.rmtree(model_directory)
    index.add([create_dialogue("b", "I want to send money to Ana")])
    index.add([create_dialogue("c", "Find me a restaurant")], model=other_model)
    dialogues, vectors = zip(*Index(index.path).dialogues(), strict=True)
    intents = [dialogue.turns[0].intent for dialogue in dialogues]
    assert intents[:2] == ["send_money", "send_money"]
    assert dialogues[2] == next(other_model.tag(create_dialogue("c", "Find me a restaurant")))
    np.testing.assert_array_equal(np.concatenate(vectors), model.embed(dialogues))


def test_sample_is_deterministic_and_has_whole_dialogues(index, create_dialogue):
    index.add(create_dialogue(number, "Hello", f"Order {number}") for number in range(20))
    names = [dialogue.id for dialogue, vectors in index.dialogues(10) if len(vectors) == len(dialogue.turns)]
    assert len(names) in (5, 6)
    assert names == [dialogue.id for dialogue, _ in index.dialogues(10)]
    assert names[-1] not in ("4", "5")


def test_unrelated_locked_or_later_format_directory_is_refused(index, create_dialogue, tmp_path):
    with pytest.raises(InputError, match="is not an index"):
        Index(tmp_path)
    with pytest.raises(InputError, match="holds other files"):
        Index(tmp_path, create=True)
    with (
        IndexDirectory(index.path, create=False).lock_for_writing(),
        pytest.raises(TurnsenseError, match="Another run"),
    ):
        index.add([create_dialogue("a", "Hello")])
    shutil.rmtree(index.path / "data/vectors")
    with pytest.raises(TurnsenseError, match="make a new index"):
        Index(index.path).search("hello")
    (index.path / "index.json").write_text('{"format": 3}')
    with pytest.raises(InputError, match="Upgrade turnsense"):
        Index(index.path)


def test_other_dialogues_with_reused_ids_are_kept_beside_earlier_ones(
    index, create_dialogue, read_texts, caplog
):
    exports = [
        ["Hello", "How can I help?", request, f"{request}, I see.", answer]
        for request, answer in [("My card is lost", "Yes"), ("Book a table", "Two people")]
    ]
    exports[1].append("Booked.")
    exports[0].append("It is blocked.")
    for texts in exports:
        assert index.add([create_dialogue(1, *texts)], source="export") == IndexUpdateCounts(new=1, turns=6)
    assert "Both conversations are kept" in caplog.text
    edited_texts = [*exports[0][:-1], "Goodbye"]
    assert index.add([create_dialogue(1, *edited_texts)], source="export").replaced == 1
    assert list(read_texts(index).values())[1:] == [exports[1], edited_texts]


def test_edit_without_id_replaces_its_earlier_version(index, create_dialogue, read_texts):
    texts = ["This is Okoye", "Play some jazz", "Pay Lindqvist now", "Will it rain?"]
    index.add([create_dialogue(None, text) for text in texts], source="calls")
    new_texts = ["This is [NAME]", "Play some jazz", "Pay [NAME] now", "Book a table"]
    counts = index.add([create_dialogue(None, text) for text in new_texts], source="calls")
    assert counts[:3] == (1, 2, 1)
    assert {text for (text,) in list(read_texts(index).values())[1:]} == {*new_texts, "Will it rain?"}


def test_changed_dialogue_labels_replace_earlier_ones_in_index_with_model(
    copy_fixture, create_dialogue, tmp_path
):
    index, model = Index(tmp_path / "new", create=True), turnsense.load(copy_fixture("models/rule-state"))
    for reason in ("refund", "complaint"):
        index.add([replace(create_dialogue("a", "Hello"), labels={"reason": reason})], model=model)
    assert [dialogue.labels for dialogue, _ in index.dialogues()] == [{"reason": "complaint"}]


@pytest.mark.skipif(os.name != "posix", reason="needs permission bits")
def test_only_owner_can_read_index(template_index):
    paths = template_index.path, template_index.path / "data/turns.sqlite"
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o600]
