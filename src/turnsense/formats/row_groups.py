"""Group rows by dialogue in bounded memory, however the dialogues' rows are interleaved."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any, TypeVar

import msgspec

from turnsense.formats.limits import MAX_CHARACTERS, MAX_TURNS
from turnsense.formats.source import Source, SourceLocation

Row = TypeVar("Row")

_MAX_BUFFERED_ROW_COUNT = 20_000
_MAX_BUFFERED_CHARACTER_COUNT = 10_000_000
_MAX_BUFFERED_ID_COUNT = 10_000


def _open_temporary_database(schema: str) -> sqlite3.Connection:
    """Open a database that SQLite keeps in an unlinked file, readable only by its owner."""
    database = sqlite3.connect("", check_same_thread=False)
    database.executescript(schema)
    return database


class SeenIds:
    """A set of ids that spills to a temporary database as it grows."""

    def __init__(self) -> None:
        self._buffered_ids: set[str] = set()
        self._database: sqlite3.Connection | None = None  # opened lazily: it costs more than a small file

    def add(self, id: str) -> bool:
        """Add `id`, and return whether it is new."""
        if id in self._buffered_ids:
            return False
        if len(self._buffered_ids) < _MAX_BUFFERED_ID_COUNT:
            self._buffered_ids.add(id)
            return True
        if self._database is None:
            self._database = _open_temporary_database("CREATE TABLE seen (id TEXT PRIMARY KEY) WITHOUT ROWID")
        return bool(self._database.execute("INSERT OR IGNORE INTO seen VALUES (?)", (id,)).rowcount)

    def add_unique(self, id: str, dialogue_number: int) -> str:
        """Add and return `id`, with `dialogue_number` appended if it is empty or already present."""
        while not (id and self.add(id)):
            id = f"{id} #{dialogue_number}".strip()
        return id

    def close(self) -> None:
        if self._database:
            self._database.close()


def group_rows_by_dialogue(
    rows: Iterable[tuple[SourceLocation, str, int, Row]], source: Source, row_type: Any = Any
) -> Iterator[tuple[str, list[Row]]]:
    """Yield each dialogue id with its rows, both in order of first appearance.

    `rows` are (location, dialogue id, size in characters, row). Beyond a fixed buffer, rows are stored as
    JSON in a temporary database and decoded as `row_type`.
    """
    groups: dict[str, list[Row]] = {}
    sizes: dict[str, int] = {}
    row_count = character_count = 0
    database = None

    def check_limits(location: SourceLocation, turn_count: int, size: int) -> None:
        if turn_count > MAX_TURNS or size > MAX_CHARACTERS:
            raise source.create_error(
                location,
                f"One conversation has more than {MAX_TURNS:,} turns or {MAX_CHARACTERS:,} characters, "
                "which is the limit. Name the id column with --column conversation=NAME.",
            )

    def spill_groups(database: sqlite3.Connection) -> None:
        database.executemany(
            "INSERT INTO runs VALUES (?, ?, ?)",
            ((id, sizes[id], msgspec.json.encode(group)) for id, group in groups.items()),
        )
        groups.clear()
        sizes.clear()

    with ExitStack() as stack:
        for location, id, size, row in rows:
            is_full = row_count > _MAX_BUFFERED_ROW_COUNT or character_count > _MAX_BUFFERED_CHARACTER_COUNT
            if is_full and id not in groups:
                schema = "CREATE TABLE runs (id TEXT, size INTEGER, rows BLOB); CREATE INDEX ids ON runs (id)"
                database = database or stack.enter_context(closing(_open_temporary_database(schema)))
                spill_groups(database)
                row_count = character_count = 0
            groups.setdefault(id, []).append(row)
            sizes[id] = sizes.get(id, 0) + size
            check_limits(location, len(groups[id]), sizes[id])
            row_count, character_count = row_count + 1, character_count + size
        if database is None:
            yield from groups.items()
            return
        spill_groups(database)
        decoder = msgspec.json.Decoder(list[row_type])
        for (id,) in database.execute("SELECT id FROM runs GROUP BY id ORDER BY min(rowid)"):
            group: list[Row] = []
            group_size = 0
            for size, data in database.execute(
                "SELECT size, rows FROM runs WHERE id = ? ORDER BY rowid", (id,)
            ):
                group += decoder.decode(data)
                group_size += size
                check_limits(f"conversation {id!r}", len(group), group_size)
            yield id, group
