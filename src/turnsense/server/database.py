"""The SQLite file of live conversations: its schema and connection settings."""

import os
import sqlite3
import time
from pathlib import Path

from turnsense.errors import InputError
from turnsense.storage.paths import PathLike

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"tsLC")
_PAGE_SIZE = 2048
_LOCK_TIMEOUT_SECONDS = 5

# secure_delete zeroes a deleted row, but not stale copies left by page rebalancing. Overflow pages are never
# rebalanced, so the padding column pushes transcript text onto them, and ids are stored as digests.
_PADDING_COLUMN = f"padding BLOB NOT NULL DEFAULT (zeroblob({_PAGE_SIZE}))"
_SCHEMA_STATEMENTS = (
    f"""CREATE TABLE conversations (
        key INTEGER PRIMARY KEY AUTOINCREMENT, id BLOB NOT NULL UNIQUE,
        expires REAL NOT NULL, turns INTEGER NOT NULL, {_PADDING_COLUMN}, progress BLOB NOT NULL)""",
    "CREATE INDEX by_expiry ON conversations (expires)",
    f"""CREATE TABLE turns (
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        number INTEGER NOT NULL, id BLOB, {_PADDING_COLUMN}, turn BLOB NOT NULL,
        UNIQUE (conversation, number))""",
    "CREATE UNIQUE INDEX by_id ON turns (conversation, id) WHERE id IS NOT NULL",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
# In WAL mode, NORMAL passes each commit to the operating system, so it survives a crash of this process.
_PRAGMAS = (
    f"page_size = {_PAGE_SIZE}",
    "synchronous = NORMAL",
    "wal_autocheckpoint = 4000",
    "secure_delete = ON",
    "foreign_keys = ON",
)


def open_database(path: PathLike | None) -> sqlite3.Connection:
    """Open or create the database at `path`, or an in-memory one if `path` is None."""
    try:
        location = ":memory:" if path is None else _create_private_file(Path(path).absolute())
        connection = sqlite3.connect(
            location, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            _initialise_database(connection, path)
        except BaseException:
            connection.close()
            raise
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"Cannot open the conversation store {path} ({error}). Choose another file."
        ) from None
    return connection


def _create_private_file(path: Path) -> Path:
    """Create `path` with owner-only permissions, which SQLite copies to its WAL and shared-memory files."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    elif path.is_file() and not path.stat().st_size:
        path.chmod(0o600)
    return path


def _initialise_database(connection: sqlite3.Connection, path: PathLike | None) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
            for statement in _SCHEMA_STATEMENTS:
                connection.execute(statement)
        if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise InputError(f"{path} is another application's database. Choose another file.")
        if (version := connection.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
            raise InputError(f"{path} has format {version}; this release reads {FORMAT}. Upgrade turnsense.")
    deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
    while True:  # this pragma ignores the lock timeout when another server is opening the file
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
