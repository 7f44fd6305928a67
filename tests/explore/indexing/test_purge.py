import pytest
from msgspec.structs import replace

from turnsense import Dialogue, InputError, Turn
from turnsense.explore import index_writer
from turnsense.explore.index import Index
from turnsense.explore.store import vectors
from turnsense.explore.store.dialogues import DialogueStore
from turnsense.explore.store.vectors import VectorStore

SECRETS = ("my pin is zebra-4471", "Okoye")


class SimulatedKill(BaseException):
    pass


def find_traces(index, private_bytes):
    file_contents = [
        path.read_bytes() for path in index.path.rglob("*") if path.is_file() and "models" not in path.parts
    ]
    return [value for value in private_bytes if any(value in content for content in file_contents)]


@pytest.fixture
def private_bytes(index, create_dialogue, monkeypatch):
    """The bytes of a private dialogue, in an index that is large enough to have partitions."""
    monkeypatch.setattr(vectors, "_MAX_UNINDEXED_ROW_COUNT", 100)
    monkeypatch.setattr(vectors, "_ROWS_PER_PARTITION", 100)
    other_dialogues = [create_dialogue(number, f"Order {number % 20}", "Thanks") for number in range(150)]
    index.add(
        [
            *other_dialogues[:70],
            create_dialogue("private", SECRETS[0], customer=SECRETS[1]),
            *other_dialogues[70:],
        ],
        source="calls",
    )
    vector = next(rows for dialogue, rows in index.dialogues() if dialogue.id == "private")
    values = [*map(str.encode, SECRETS), b"zebra", vector.tobytes()[:64]]
    assert find_traces(index, values) == values
    return values


def test_deleted_dialogue_is_absent_from_files_and_open_reader(index, private_bytes):
    reader = Index(index.path)
    assert reader.search(SECRETS[0])[0].dialogue == "private"
    with pytest.raises(InputError, match="no dialogue 'nobody'"):
        index.delete(["1", "nobody"])
    assert index.delete("private") == 1
    assert find_traces(index, private_bytes) == []
    assert "private" not in [hit.dialogue for hit in reader.search(SECRETS[0])]
    assert reader.search("thanks")[0].count == 150


def test_redacted_text_is_purged_by_rerun_of_killed_run(index, private_bytes, create_dialogue, monkeypatch):
    redacted = [create_dialogue("private", "my pin is [removed]")]
    with monkeypatch.context() as patch, pytest.raises(SimulatedKill):
        patch.setattr(VectorStore, "purge", raise_kill)
        index.add(redacted, source="calls")
    assert index.search(SECRETS[0])[0].turn.text == "my pin is [removed]"
    index.add(redacted, source="calls")
    assert find_traces(index, private_bytes) == []


def test_index_is_usable_and_resumable_after_kill_between_vectors_and_dialogues(
    index, create_dialogue, read_texts, monkeypatch
):
    dialogues = [
        create_dialogue("a", "My card is lost"),
        create_dialogue("b", "Play some jazz"),
        create_dialogue("c", "Will it rain?"),
    ]
    monkeypatch.setattr(index_writer, "_SHARD_TURN_COUNT", 1)
    insert = DialogueStore.insert_dialogue
    with monkeypatch.context() as patch, pytest.raises(SimulatedKill):
        patch.setattr(
            DialogueStore,
            "insert_dialogue",
            lambda *arguments: raise_kill() if arguments[2].id == "b" else insert(*arguments),
        )
        index.add(dialogues)
    assert {hit.dialogue for hit in index.search("jazz")} == {"first", "a"}
    assert index.add(reversed(dialogues))[:3] == (2, 0, 1)
    assert list(read_texts(index)) == ["first", "a", "c", "b"]
    assert [(hit.dialogue, hit.count) for hit in index.search("Play some jazz") if hit.score > 0.999] == [
        ("b", 1)
    ]


def raise_kill(*_):
    raise SimulatedKill


def test_redacted_word_is_purged_from_recogniser_words(index):
    words = [{"text": text, "start": position} for position, text in enumerate(["I", "am", "Okoye."])]
    index.add([Dialogue([Turn("I am Okoye.", extra={"words": words})], "a")], source="calls")
    assert index.search("Okoye")[0].turn.extra == {"words": words}
    index.add([Dialogue([Turn("I am [NAME].", extra={"words": words})], "a")], source="calls")
    assert find_traces(index, [b"Okoye", b"okoye"]) == []


def test_redaction_replaces_stored_dialogue_and_applies_to_later_runs(index, create_dialogue):
    dialogues = [
        create_dialogue(name, f"Write to {name}@example.com", "Done") for name in ("zebra", "walrus")
    ]
    dialogues = [replace(dialogue, id=number) for number, dialogue in enumerate(dialogues)]
    index.add(dialogues[:1], source="calls")
    assert index.add(dialogues[:1], source="calls", redacted_slots=()).replaced == 1
    assert index.add(dialogues, source="calls")[:3] == (1, 0, 1)
    assert find_traces(index, [b"zebra", b"walrus", b"Write to"]) == [b"Write to"]
