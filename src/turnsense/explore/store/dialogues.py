"""The dialogues and their full-text index, in SQLite. A commit here adds a dialogue to the index."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from turnsense.dialogue import Dialogue, Turn
from turnsense.errors import InputError
from turnsense.explore.store.directory import FORMAT, create_index_error
from turnsense.explore.store.keys import compute_text_key, list_turn_terms
from turnsense.explore.store.tokens import Phrase, build_match_expression, tokenise_text
from turnsense.storage.sqlite import build_sqlite_uri

_POSITION_BITS = 28  # a rowid of `words` is the dialogue's number, followed by the turn's position
# `leaving` has the dialogues that are deleted but not yet purged from disk.
_FORMAT_1_SCHEMA = """
CREATE TABLE dialogues (
    number INTEGER PRIMARY KEY AUTOINCREMENT, turns INTEGER NOT NULL, id TEXT, source TEXT NOT NULL,
    identity BLOB NOT NULL UNIQUE, form BLOB NOT NULL, head BLOB NOT NULL);
CREATE INDEX by_id ON dialogues (id);
CREATE TABLE turns (dialogue INTEGER, position INTEGER, turn BLOB NOT NULL, PRIMARY KEY (dialogue, position));
CREATE TABLE leaving (number INTEGER PRIMARY KEY);
CREATE TRIGGER remove AFTER DELETE ON dialogues BEGIN
    DELETE FROM turns WHERE dialogue = old.number;
    INSERT INTO leaving VALUES (old.number);
END;
"""
_FORMAT_2_STATEMENTS = (
    "CREATE VIRTUAL TABLE words USING fts5 (tokens, text_key UNINDEXED, tokenize = ascii, columnsize = 0)",
    f"""CREATE TRIGGER remove_words AFTER DELETE ON dialogues BEGIN
        DELETE FROM words WHERE rowid >= old.number << {_POSITION_BITS}
            AND rowid < (old.number + 1) << {_POSITION_BITS};
    END""",
    """CREATE TABLE filter_values (field TEXT, key TEXT, value TEXT, dialogue INTEGER,
        PRIMARY KEY (field, key, value, dialogue)) WITHOUT ROWID""",
    "CREATE TABLE encoder (checksum INTEGER NOT NULL)",
    f"PRAGMA user_version = {FORMAT}",
)
_BUSY_TIMEOUT_SECONDS = 600  # a purge rewrites the whole file
_MAX_LISTED_NAME_COUNT = 10
_MAX_POSITION = 2**31
_NUMBERED_NAME_PATTERN = re.compile(r"(.*)@([0-9]{1,18})", re.DOTALL)
_TURN_DECODER, _HEADER_DECODER = msgspec.json.Decoder(Turn), msgspec.json.Decoder(Dialogue)


class DialogueKey(NamedTuple):
    """The columns `id`, `source`, `identity` and `form`."""

    id: str | None
    source: str
    content_digest: bytes  # of the id, `meta` and unlabelled turns
    label_digest: bytes  # of the labels, or of the model that predicts them; empty if there are none


class SerialisedDialogue(NamedTuple):
    """The column values of one dialogue. Workers compute them."""

    id: str | None  # differs from the input's id if that was redacted
    header: bytes  # the dialogue without its turns
    turns: list[bytes]
    words: list[tuple[str, int]]  # each turn's tokens and text key
    filter_values: list[tuple[str, str, str]]  # (field of `Filters`, key, value)


class DialogueHeader(NamedTuple):
    name: str  # the id, followed by @NUMBER if the id is missing or not unique
    source: str
    dialogue: Dialogue  # without its turns


def get_stored_id(dialogue: Dialogue) -> str | None:
    return None if dialogue.id in (None, "") else str(dialogue.id)


def serialise_dialogue(dialogue: Dialogue) -> SerialisedDialogue:
    terms = {term for turn_terms in list_turn_terms(dialogue) for term in turn_terms}
    filter_values = {
        (field, parts[0], parts[1])
        if field in ("meta", "labels")
        else (field, "", "=".join(filter(None, parts)))
        for field, *parts in terms
    }
    return SerialisedDialogue(
        id=get_stored_id(dialogue),
        header=msgspec.json.encode(replace(dialogue, turns=[])),
        turns=list(map(msgspec.json.encode, dialogue.turns)),
        words=[(" ".join(tokenise_text(turn.text)), compute_text_key(turn.text)) for turn in dialogue.turns],
        filter_values=sorted(filter_values),
    )


class DialogueStore:
    """Wraps one connection, for use by one thread."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    @property
    def is_current_format(self) -> bool:
        return self._query_integer("PRAGMA user_version") == FORMAT

    def create_tables(self, encoder_checksum: int) -> None:
        self.connection.executescript(_FORMAT_1_SCHEMA)
        with self.connection:
            self.create_format_2_tables(encoder_checksum)

    def create_format_2_tables(self, encoder_checksum: int) -> None:
        """Begin a transaction, which the caller commits, and add the tables that format 1 lacks."""
        for statement in ("BEGIN IMMEDIATE", *_FORMAT_2_STATEMENTS):
            self.connection.execute(statement)
        self.connection.execute("INSERT INTO encoder VALUES (?)", (encoder_checksum,))

    def get_encoder_checksum(self) -> int:
        return self._query_integer("SELECT total(checksum) FROM encoder")

    def count_turns(self) -> int:
        return self._query_integer("SELECT total(turns) FROM dialogues")

    def get_last_number(self) -> int:
        return self._query_integer("SELECT total(seq) FROM sqlite_sequence")

    def iterate_turn_counts(self, *, shuffled: bool) -> Iterator[tuple[int, int]]:
        """Yield each dialogue's number and turn count. `shuffled` orders them by digest."""
        order = "identity" if shuffled else "number"
        return self.connection.execute(f"SELECT number, turns FROM dialogues ORDER BY {order}")

    def read_header(self, number: int) -> DialogueHeader | None:
        row = self.connection.execute(
            """SELECT id, source, head,
                EXISTS (SELECT 1 FROM dialogues WHERE id = selected.id AND number != selected.number)
            FROM dialogues selected WHERE number = ?""",
            (number,),
        ).fetchone()
        if row is None:
            return None
        dialogue_id, source, header, is_shared_id = row
        name = dialogue_id if dialogue_id and not is_shared_id else f"{dialogue_id or ''}@{number}"
        return DialogueHeader(name, source, _HEADER_DECODER.decode(header))

    def read_turns(self, number: int, start: int = 0, stop: int = _MAX_POSITION) -> list[Turn]:
        rows = self.connection.execute(
            "SELECT turn FROM turns WHERE dialogue = ? AND position >= ? AND position < ? ORDER BY position",
            (number, min(start, _MAX_POSITION), min(stop, _MAX_POSITION)),
        )
        return [_TURN_DECODER.decode(turn) for (turn,) in rows]

    def resolve_name(self, name: str) -> int:
        """Return the number of the dialogue `name`. Raises `InputError` if there is none, or several."""
        name = name.encode(errors="replace").decode()
        select = "SELECT number, source FROM dialogues WHERE"
        rows = self.connection.execute(f"{select} id = ? LIMIT {_MAX_LISTED_NAME_COUNT}", (name,)).fetchall()
        if not rows and (match := _NUMBERED_NAME_PATTERN.fullmatch(name)):
            rows = self.connection.execute(
                f"{select} ifnull(id, '') = ? AND number = ?", match.groups()
            ).fetchall()
        if not rows:
            raise InputError(f"The index has no dialogue {name!r}. Give its name as a search shows it.")
        if len(rows) > 1:
            names = (f"\n  {name}@{number}  {source}" for number, source in rows)
            raise InputError(f"Several dialogues have the id {name!r}. Name one, such as:{''.join(names)}")
        return int(rows[0][0])

    def find_text_keys(self, phrases: Sequence[Phrase], max_turn_count: int | None = None) -> list[int]:
        """Return the text keys of the turns with all `phrases`, or none if they exceed `max_turn_count`."""
        limit = -1 if max_turn_count is None else max_turn_count + 1
        query = "SELECT text_key FROM words WHERE words MATCH ? LIMIT ?"
        text_keys = [
            key for (key,) in self.connection.execute(query, (build_match_expression(phrases), limit))
        ]
        return [] if len(text_keys) == limit else list(dict.fromkeys(text_keys))

    def iterate_distinct(self, column: str, **conditions: str) -> Iterator[str]:
        """Yield the sorted distinct values of a `column` of `filter_values`, with one index seek for each."""
        clauses = "".join(f"{name} = ? AND " for name in conditions)
        comparison, value = ">=", ""
        while row := self.connection.execute(
            f"SELECT {column} FROM filter_values WHERE {clauses}{column} {comparison} ? "
            f"ORDER BY {column} LIMIT 1",
            (*conditions.values(), value),
        ).fetchone():
            comparison, value = ">", row[0]
            yield value

    def insert_dialogue(self, number: int, key: DialogueKey, dialogue: SerialisedDialogue) -> None:
        self.connection.execute(
            "INSERT INTO dialogues VALUES (?, ?, ?, ?, ?, ?, ?)",
            (number, len(dialogue.turns), *key, dialogue.header),
        )
        self.write_turns(number, dialogue)
        self.index_dialogue(number, dialogue)

    def write_turns(self, number: int, dialogue: SerialisedDialogue) -> None:
        rows = [(number, position, turn) for position, turn in enumerate(dialogue.turns)]
        self.connection.executemany("INSERT OR REPLACE INTO turns VALUES (?, ?, ?)", rows)

    def index_dialogue(self, number: int, dialogue: SerialisedDialogue) -> None:
        """Add the words and the filter values of `dialogue`."""
        self.connection.executemany(
            "INSERT INTO words (rowid, tokens, text_key) VALUES (?, ?, ?)",
            [(row_id, *words) for row_id, words in enumerate(dialogue.words, number << _POSITION_BITS)],
        )
        self.connection.executemany(
            "INSERT INTO filter_values VALUES (?, ?, ?, ?)",
            [(*values, number) for values in dialogue.filter_values],
        )

    def delete_dialogues(self, numbers: Iterable[int]) -> None:
        self.connection.executemany(
            "DELETE FROM dialogues WHERE number = ?", [(number,) for number in numbers]
        )

    def list_unpurged_numbers(self) -> list[int]:
        return [number for (number,) in self.connection.execute("SELECT number FROM leaving")]

    def purge(self) -> None:
        """Remove every copy of the deleted dialogues from the file."""
        with self.connection:
            self.connection.execute("DELETE FROM filter_values WHERE dialogue IN leaving")
            # FTS5 keeps the tokens of deleted rows until it merges its segments.
            self.connection.execute("INSERT INTO words (words) VALUES ('optimize')")
        # secure_delete is not enough: rebalancing a B-tree leaves copies of rows in its pages' free space.
        self.connection.execute("VACUUM")
        with self.connection:
            self.connection.execute("DELETE FROM leaving")

    def _query_integer(self, query: str) -> int:
        return int(self.connection.execute(query).fetchone()[0])


@contextmanager
def open_dialogue_store(path: Path) -> Iterator[DialogueStore]:
    """Open the existing file `path`. Damage that shows within the block raises `TurnsenseError`."""
    uri = build_sqlite_uri(path.absolute(), "rw")
    try:
        with closing(sqlite3.connect(uri, _BUSY_TIMEOUT_SECONDS, uri=True)) as connection:
            connection.execute("PRAGMA secure_delete = ON")
            yield DialogueStore(connection)
    except (sqlite3.DatabaseError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise create_index_error(path, error) from None
