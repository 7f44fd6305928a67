import os
import random
import re
import sqlite3
import time
from contextlib import closing

import pytest

from turnsense import InputError, Turn
from turnsense.server.conversation_loader import ConversationSnapshot
from turnsense.server.conversation_store import ConversationStore
from turnsense.server.schemas import TurnResponse


def append_turn(store, id, text):
    row = store.find_conversation(id)
    index = row.snapshot.turn_count if row else 0
    return store.insert_turn(
        id,
        row and row.key,
        ConversationSnapshot(None, None, index + 1, "f", text),
        text,
        TurnResponse(0, Turn(text)),
    )


def read_all_files(directory):
    return b"".join(path.read_bytes() for path in directory.iterdir()).decode("latin-1")


@pytest.fixture
def store(tmp_path):
    with closing(ConversationStore(tmp_path / "live.connection", 100)) as store:
        yield store


@pytest.fixture
def advance_clock(monkeypatch):
    now = time.time()
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: now + seconds)


def test_deleted_conversation_leaves_no_bytes_in_files(store, tmp_path):
    """Uses enough inserts and deletes that SQLite rebalances its pages."""
    store._connection.execute("PRAGMA synchronous = OFF")
    generator, live_ids = random.Random(0), [f"<{index}>" for index in range(60)]
    for step in range(4000):
        conversation_id = generator.choice(live_ids)
        append_turn(store, conversation_id, f"{conversation_id} {step} {'x' * generator.randrange(400)}")
        if step % 12 == 0:
            assert store.delete_conversation(conversation_id)
            live_ids[live_ids.index(conversation_id)] = f"<{step + 100}>"
    assert store.delete_conversation(conversation_id)
    assert set(re.findall(r"<\d+> ", read_all_files(tmp_path))) == {
        f"{conversation_id} " for conversation_id in live_ids if store.find_conversation(conversation_id)
    }


def test_idle_conversation_expires_and_is_erased(store, tmp_path, advance_clock):
    append_turn(store, "idle", "a rash")
    append_turn(store, "back", "a fever")
    append_turn(store, "busy", "hello")
    advance_clock(60)
    append_turn(store, "busy", "a cough")
    advance_clock(130)
    assert (store.find_conversation("idle"), store.count_conversations()) == (None, 1)
    assert append_turn(store, "back", "hello")
    assert store.find_conversation("back").snapshot.turn_count == 1
    store.delete_expired()
    assert [text in read_all_files(tmp_path) for text in ("a rash", "a fever", "a cough")] == [
        False,
        False,
        True,
    ]


def test_insert_fails_after_concurrent_change(store):
    append_turn(store, "a", "one")
    stale_row, second_snapshot = store.find_conversation("a"), ConversationSnapshot(None, None, 2)
    store.delete_conversation("a")
    append_turn(store, "a", "another one")
    assert not store.insert_turn("a", stale_row.key, second_snapshot, None, TurnResponse(0, Turn("two")))
    assert not store.insert_turn(
        "a", None, ConversationSnapshot(None, None, 1), None, TurnResponse(0, Turn("one again"))
    )


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_files_are_owner_only(tmp_path):
    with closing(ConversationStore(tmp_path / "new/live.connection", 100)) as store:
        append_turn(store, "a", "hello")
        modes = {path.name: path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")}
    assert modes == dict.fromkeys(["new", "live.connection", "live.connection-wal", "live.connection-shm"], 0)


@pytest.mark.parametrize(
    ("pragma", "message"), [("user_version = 2", "Upgrade"), ("application_id = 7", "another application")]
)
def test_newer_or_foreign_database_is_rejected_unchanged(tmp_path, pragma, message):
    path = tmp_path / "live.connection"
    ConversationStore(path, 100).close()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA {pragma}")
    original_bytes = path.read_bytes()
    with pytest.raises(InputError, match=message):
        ConversationStore(path, 100)
    assert path.read_bytes() == original_bytes


def test_non_database_path_is_rejected(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes")
    for path in (tmp_path / "notes.txt", tmp_path):
        with pytest.raises(InputError, match="Choose another file"):
            ConversationStore(path, 100)
    assert (tmp_path / "notes.txt").read_text() == "my notes"
