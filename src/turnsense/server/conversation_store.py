"""Live conversations in SQLite. Threads may share a store, and processes may share its file."""

import hashlib
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec

from turnsense.dialogue import Turn
from turnsense.server.conversation_loader import ConversationSnapshot
from turnsense.server.database import open_database
from turnsense.server.errors import ApiError
from turnsense.server.schemas import TurnResponse
from turnsense.storage.paths import PathLike

_EXPIRY_BATCH_SIZE = 50
_DIALOGUE_KEY = "dialogue"  # in a stored turn; decoding it as a `Turn` ignores the key
_SELECT_CONVERSATION = "SELECT key, progress FROM conversations WHERE id = ? AND expires > ?"
_INSERT_CONVERSATION = (
    "INSERT OR IGNORE INTO conversations (expires, turns, progress, id) VALUES (?, ?, ?, ?)"
)
_UPDATE_CONVERSATION = (
    "UPDATE conversations SET expires = ?, turns = ?, progress = ? WHERE key = ? AND turns = ?"
)
_INSERT_TURN = "INSERT INTO turns (conversation, number, id, turn) VALUES (?, ?, ?, ?)"
_DELETE_EXPIRED = (
    "DELETE FROM conversations WHERE key IN (SELECT key FROM conversations WHERE expires <= ? LIMIT ?)"
)


class ConversationRow(NamedTuple):
    key: int  # never reused, even if the id of a deleted conversation is
    snapshot: ConversationSnapshot


class ConversationStore:
    def __init__(self, path: PathLike | None, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._lock = threading.Lock()
        self._connection = open_database(path)

    def find_conversation(self, conversation_id: str) -> ConversationRow | None:
        for key, snapshot in self._fetch_rows(_SELECT_CONVERSATION, _hash_id(conversation_id), time.time()):
            return ConversationRow(key, msgspec.msgpack.decode(snapshot, type=ConversationSnapshot))
        return None

    def read_turns(self, key: int, first_index: int = 0) -> list[Turn]:
        query = "SELECT turn FROM turns WHERE conversation = ? AND number >= ? ORDER BY number"
        return [_decode_turn(data) for (data,) in self._fetch_rows(query, key, first_index)]

    def find_turn(self, key: int, turn_id: str) -> TurnResponse | None:
        query = "SELECT number, turn FROM turns WHERE conversation = ? AND id = ?"
        for turn_index, data in self._fetch_rows(query, key, _hash_id(turn_id)):
            dialogue_fields = msgspec.json.decode(data).get(_DIALOGUE_KEY, {})
            return msgspec.convert(
                {"number": turn_index, "turn": _decode_turn(data), **dialogue_fields}, TurnResponse
            )
        return None

    def insert_turn(
        self,
        conversation_id: str,
        key: int | None,
        snapshot: ConversationSnapshot,
        turn_id: str | None,
        response: TurnResponse,
    ) -> bool:
        """Store a turn and the `snapshot` after it. Return False if the conversation changed concurrently."""
        turn_index, now, id_digest = snapshot.turn_count - 1, time.time(), _hash_id(conversation_id)
        values = now + self._idle_seconds, snapshot.turn_count, msgspec.msgpack.encode(snapshot)
        with self._begin_transaction() as connection:
            if key is None:
                connection.execute(
                    "DELETE FROM conversations WHERE id = ? AND expires <= ?", (id_digest, now)
                )
                cursor = connection.execute(_INSERT_CONVERSATION, (*values, id_digest))
                key = cursor.lastrowid
            else:
                cursor = connection.execute(_UPDATE_CONVERSATION, (*values, key, turn_index))
            if cursor.rowcount:
                turn_id_digest = _hash_id(turn_id) if turn_id else None
                connection.execute(_INSERT_TURN, (key, turn_index, turn_id_digest, _encode_turn(response)))
            return bool(cursor.rowcount)

    def count_conversations(self) -> int:
        """Return the number of unexpired conversations."""
        # An unfiltered count reads no rows, and few rows expire between two calls of `delete_expired`.
        count_all = "SELECT count(*) FROM conversations"
        query = f"SELECT ({count_all}) - ({count_all} WHERE expires <= ?)"
        return int(self._fetch_rows(query, time.time())[0][0])

    def delete_conversation(self, conversation_id: str) -> bool:
        with self._begin_transaction() as connection:
            cursor = connection.execute(
                "DELETE FROM conversations WHERE id = ?", (_hash_id(conversation_id),)
            )
        if not self._truncate_wal():
            raise ApiError(
                409, "Another process is reading the store, so a copy may remain. Delete it again."
            )
        return bool(cursor.rowcount)

    def expire_conversation(self, key: int) -> None:
        """Mark the conversation as expired, which frees its id. `delete_expired` erases it."""
        with self._begin_transaction() as connection:
            connection.execute("UPDATE conversations SET expires = 0 WHERE key = ?", (key,))

    def delete_expired(self) -> None:
        """Erase expired conversations in small transactions, so that turns are served in between."""
        deleted_count = 1
        while deleted_count:
            with self._begin_transaction() as connection:
                deleted_count = connection.execute(
                    _DELETE_EXPIRED, (time.time(), _EXPIRY_BATCH_SIZE)
                ).rowcount
            time.sleep(0.001)  # the lock is not fair
        self._truncate_wal()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _truncate_wal(self) -> bool:
        """Empty the write-ahead log, which holds copies of deleted rows. Return whether it succeeded."""
        return not self._fetch_rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]

    def _fetch_rows(self, query: str, *parameters: object) -> list[Any]:
        with self._lock:
            return self._connection.execute(query, parameters).fetchall()

    @contextmanager
    def _begin_transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection


def _encode_turn(response: TurnResponse) -> bytes:
    """Encode the turn, with the dialogue's labels at that turn, so that a retry gets the same response."""
    if response.labels is None:
        return msgspec.json.encode(response.turn)
    dialogue_fields = {"labels": response.labels, "label_details": response.label_details}
    return msgspec.json.encode(msgspec.to_builtins(response.turn) | {_DIALOGUE_KEY: dialogue_fields})


def _decode_turn(data: bytes) -> Turn:
    return msgspec.json.decode(data, type=Turn)


def _hash_id(id: str) -> bytes:
    return hashlib.blake2b(id.encode(), digest_size=16).digest()
