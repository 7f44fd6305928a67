"""In-place edits of a large label file."""

import json
import random

import pytest

from turnsense import Dialogue, Turn
from turnsense.labelling import line_file
from turnsense.labelling.labels import assign_keys
from turnsense.labelling.store import LabelStore


class SimulatedCrash(BaseException):
    pass


def create_dialogue(index, intent="greet"):
    return Dialogue([Turn(f"héllo {index}", intent=intent)], index)


def save_dialogue(store, dialogue, *, remove=False):
    with store.lock():
        ((key, _),) = assign_keys([dialogue])
        store.save_dialogues({key: None if remove else dialogue})


def read_intents(path):
    """Parse strictly, as a user's script would: every line is one JSON object."""
    records = [json.loads(line) for line in path.read_text("utf-8").rstrip(" ").splitlines()]
    assert len({record["id"] for record in records}) == len(records)
    return {record["id"]: record["turns"][0]["intent"] for record in records}


@pytest.fixture
def store(label_path, monkeypatch):
    monkeypatch.setattr(line_file, "MIN_PATCHED_FILE_BYTES", 100)
    store = LabelStore(label_path)
    with store.lock():
        store.save_dialogues(dict(assign_keys(map(create_dialogue, range(8)))))
    return store


def test_random_edits_by_two_stores_match_a_dictionary(store, label_path, read_labels):
    generator, stores = random.Random(0), [store, LabelStore(label_path)]
    expected = dict.fromkeys(range(8), "greet")
    for _ in range(150):
        index, intent = generator.randrange(12), "x" * generator.randrange(1, 40)
        remove = generator.random() < 0.2
        save_dialogue(generator.choice(stores), create_dialogue(index, intent), remove=remove)
        expected[index] = intent
        if remove:
            del expected[index]
        assert read_intents(label_path) == expected
    assert {dialogue.id: dialogue.turns[0].intent for dialogue in read_labels()} == expected


def test_edit_does_not_rewrite_the_file_and_compaction_restores_the_order(store, label_path):
    inode = label_path.stat().st_ino
    save_dialogue(store, create_dialogue(2, "a_longer_intent"))
    assert (label_path.stat().st_ino, list(read_intents(label_path))[-1]) == (inode, 2)
    store.compact_file()
    assert (list(read_intents(label_path)), b"  " in label_path.read_bytes()) == (list(range(8)), False)


def test_duplicates_keep_their_order(store, read_labels):
    (key, _), duplicate = assign_keys([create_dialogue(2), create_dialogue(2, "duplicate")])
    with store.lock():
        store.save_dialogues(dict([duplicate]))
        store.save_dialogues({key: create_dialogue(2, "a_longer_intent")})
    assert [item.turns[0].intent for item in read_labels() if item.id == 2] == [
        "a_longer_intent",
        "duplicate",
    ]


def interrupt_next_write(monkeypatch, byte_count, error):
    write_patches = line_file._write_patches

    def write_prefix(file, patches):
        monkeypatch.setattr(line_file, "_write_patches", write_patches)
        remaining_count = byte_count
        for patch in patches:
            write_patches(file, [patch._replace(new=patch.new[:remaining_count])])
            remaining_count = max(0, remaining_count - len(patch.new))
        raise error

    monkeypatch.setattr(line_file, "_write_patches", write_prefix)


@pytest.mark.parametrize("byte_count", [0, 20, 70, 90])
@pytest.mark.parametrize(("error", "expected"), [(SimulatedCrash, "a_longer_intent"), (OSError, "greet")])
def test_interrupted_edit_is_completed_after_a_crash_and_reverted_after_an_error(
    store, label_path, monkeypatch, byte_count, error, expected
):
    interrupt_next_write(monkeypatch, byte_count, error)
    with pytest.raises(error):
        save_dialogue(store, create_dialogue(2, "a_longer_intent"))
    with LabelStore(label_path).lock():
        assert read_intents(label_path) == dict.fromkeys(range(8), "greet") | {2: expected}
    assert (store.work_directory / "journal").read_bytes() == b""


def test_journal_is_not_replayed_over_a_later_manual_edit(store, label_path, monkeypatch):
    interrupt_next_write(monkeypatch, 0, SimulatedCrash)
    with pytest.raises(SimulatedCrash):
        save_dialogue(store, create_dialogue(2, "a_longer_intent"))
    label_path.write_bytes(content := label_path.read_bytes().replace(b"greet", b"hi"))
    with LabelStore(label_path).lock():
        assert label_path.read_bytes() == content


def test_immediate_manual_edit_of_the_same_size_is_detected(store, label_path):
    save_dialogue(store, create_dialogue(2, "pya"))
    label_path.write_bytes(label_path.read_bytes().replace(b"pya", b"pay"))
    with store.lock():
        assert list(store.dialogues.values())[2].turns[0].intent == "pay"
