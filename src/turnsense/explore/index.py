"""An index of turns, searched by meaning and by exact words."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from turnsense.backend.embedding import embed_items
from turnsense.backend.graph import Array
from turnsense.backend.text_encoder import TextEncoder
from turnsense.batch import Workers
from turnsense.dialogue import Dialogue
from turnsense.errors import InputError, TurnsenseError
from turnsense.explore.hits import Filters, Hit
from turnsense.explore.index_scan import scan_index
from turnsense.explore.query import parse_query
from turnsense.explore.search import SearchQuery, find_hits
from turnsense.explore.store.dialogues import DialogueStore, open_dialogue_store
from turnsense.explore.store.directory import (
    ENCODER_NAME,
    IndexDirectory,
    compute_encoder_checksum,
    create_index_error,
)
from turnsense.explore.store.keys import hash_filters
from turnsense.explore.store.migration import migrate_index
from turnsense.explore.store.rows import RowFilter
from turnsense.explore.store.vectors import VectorStore
from turnsense.extras import require_extra
from turnsense.formats.reader import InputFiles, find_input_files
from turnsense.logs import logger
from turnsense.storage.paths import PathLike, protect_inputs

if TYPE_CHECKING:
    from turnsense.explore.index_writer import IndexUpdateCounts
    from turnsense.runtime.model import Model

MAX_HIT_COUNT = 10_000
MAX_LISTED_VALUE_COUNT = 200


class Index:
    """Threads may share an instance, and another process may write to its directory while it is open."""

    def __init__(self, directory: PathLike, *, create: bool = False) -> None:
        """With `create`, a `directory` that is missing or empty is an empty index."""
        require_extra("explore", "An index", "lancedb")
        self._directory = IndexDirectory(directory, create=create)
        self._vectors = VectorStore(self._directory.vectors_path)
        self._migration_lock = threading.Lock()
        self._migration_error: TurnsenseError | None = None
        self.path = self._directory.path

    @cached_property
    def encoder(self) -> TextEncoder:
        """The index's copy of the encoder that computed its vectors."""
        self._verify_encoder()
        return TextEncoder(self._directory.models_path / ENCODER_NAME)

    def __len__(self) -> int:
        """Return the number of turns."""
        if self._directory.is_empty:
            return 0
        with open_dialogue_store(self._directory.database_path) as store:
            return store.count_turns()

    def add(
        self,
        data: PathLike | InputFiles | Iterable[Dialogue],
        *,
        source: str = "",
        model: "Model | None" = None,
        speakers: Mapping[str, str] | None = None,
        redacted_slots: Collection[str] | None = None,
        workers: Workers | None = None,
        progress: "Callable[[IndexUpdateCounts], None] | None" = None,
    ) -> "IndexUpdateCounts":
        """Add a path or dialogues. An edit replaces the dialogue with the same id and file or `source`.

        `model` tags these dialogues and later ones, with `speakers` as in `Model.tag`. With `redacted_slots`,
        which may be empty, personal data and those slots are redacted in these dialogues and later ones.
        """
        from turnsense.explore import index_writer

        if isinstance(data, str | os.PathLike):
            protect_inputs(self.path, [data])
            data = find_input_files(data)
        inputs = index_writer.read_input_dialogues(data, source)
        protect_inputs(self.path, [model.path if model else None])
        with self._lock_for_writing():
            if self._directory.is_empty:
                inputs = index_writer.initialise_index(self._directory, inputs, model)
            if self._directory.is_empty:
                return index_writer.IndexUpdateCounts()
            self._verify_encoder()
            return index_writer.add_dialogues(
                self._directory,
                self._vectors,
                inputs,
                model,
                speakers,
                redacted_slots,
                workers or Workers(),
                progress,
            )

    def delete(self, names: Iterable[str] | str) -> int:
        """Purge dialogues from disk and return their count. If one of `names` is unknown, none is deleted."""
        from turnsense.explore.index_writer import finish_purge

        self._require_dialogues()
        with self._lock_for_writing(), open_dialogue_store(self._directory.database_path) as store:
            finish_purge(self._directory, store, self._vectors)
            numbers = {
                store.resolve_name(str(name)) for name in ([names] if isinstance(names, str) else names)
            }
            with store.connection:
                store.delete_dialogues(numbers)
            finish_purge(self._directory, store, self._vectors)
            self._vectors.optimise()
        return len(numbers)

    def search(
        self,
        text: str | None = None,
        *,
        like: tuple[str, int] | None = None,
        filters: Filters | None = None,
        limit: int = 10,
        around: int = 1,
        context: bool = True,
    ) -> list[Hit]:
        """Return the turns nearest to `text`, or to the turn that `like` names by dialogue and position.

        A hit must contain each quoted phrase of `text`. Turns that contain a short `text`, or its numbers or
        names, come first. With `context`, a short reply is also found by the question that it answers.
        """
        if bool(text and text.strip()) == (like is not None):
            raise InputError("Give either `text` to search for, or `like`, a turn that hits should resemble.")
        if not 0 < limit <= MAX_HIT_COUNT or around < 0:
            raise InputError(
                f"Expected `limit` from 1 to {MAX_HIT_COUNT:,} and `around` of 0 or more, "
                f"and got {limit} and {around}."
            )
        filters, (query_text, required_phrases, preferred_phrase_sets) = (
            filters or Filters(),
            parse_query(text or ""),
        )
        row_filter = RowFilter(hash_filters(filters, self._has_filter_key), context)
        if like is None and self._directory.is_empty:
            return []
        self._require_dialogues()
        if not self._try_migration(required=bool(required_phrases or filters.labels)):
            preferred_phrase_sets = []
        with open_dialogue_store(self._directory.database_path) as store:
            item: str | Dialogue = query_text
            if like is not None:
                item, turn_key = _read_example_turn(store, *like)
                row_filter = row_filter._replace(excluded_turns=[turn_key])
            vector = embed_items(self.encoder, item, context=context)[-1]
            query = SearchQuery(vector, row_filter, limit, around, required_phrases, preferred_phrase_sets)
            return find_hits(store, self._vectors, query)

    def list_filter_values(self) -> Filters:
        """Return the values that each filter can match, in sorted order.

        Each list, and the keys of `meta` and `labels`, are cut off at `MAX_LISTED_VALUE_COUNT` entries.
        """
        if self._directory.is_empty or not self._try_migration():
            return Filters()
        with open_dialogue_store(self._directory.database_path) as store:

            def list_distinct(column: str, **conditions: str) -> list[str]:
                return list(islice(store.iterate_distinct(column, **conditions), MAX_LISTED_VALUE_COUNT))

            speakers, intents, findings = (
                list_distinct("value", field=field, key="") for field in ("speaker", "intent", "finding")
            )
            meta, labels = (
                {
                    key: list_distinct("value", field=field, key=key)
                    for key in list_distinct("key", field=field)
                }
                for field in ("meta", "labels")
            )
        return Filters(speaker=speakers, intent=intents, finding=findings, meta=meta, labels=labels)

    def dialogues(self, turns: int | None = None) -> Iterator[tuple[Dialogue, Array]]:
        """Yield each dialogue with its unit vectors [turns, width], without context, in insertion order.

        With `turns`, yields a fixed random sample of dialogues with about that many turns. Ids are unique.
        """
        if self._directory.is_empty:
            return iter(())
        self._try_migration()
        return scan_index(self._directory, self._vectors, turns)

    @contextmanager
    def _lock_for_writing(self) -> Iterator[None]:
        with self._directory.lock_for_writing():
            if not self._directory.is_empty:
                with open_dialogue_store(self._directory.database_path) as store:
                    if not store.is_current_format:
                        migrate_index(self._directory, store, self._vectors)
            yield

    def _try_migration(self, *, required: bool = False) -> bool:
        """Return whether the index has the current format, after migrating it if necessary.

        A read-only or locked index of format 1 is still searched by meaning, unless `required` is set.
        """
        with self._migration_lock:
            with open_dialogue_store(self._directory.database_path) as store:
                if store.is_current_format:
                    return True
            if self._migration_error is None:
                try:
                    with self._lock_for_writing():
                        return True
                except TurnsenseError as error:
                    self._migration_error = error
                    logger.warning("%s could not be upgraded for exact words and label filters.", self.path)
            if required:
                raise TurnsenseError(
                    f"Quoted phrases and label filters need an upgrade of the index: {self._migration_error}"
                )
            return False

    def _verify_encoder(self) -> None:
        encoder_path = self._directory.models_path / ENCODER_NAME
        with open_dialogue_store(self._directory.database_path) as store:
            if store.is_current_format and store.get_encoder_checksum() != compute_encoder_checksum(
                encoder_path
            ):
                raise create_index_error(encoder_path, "it is not the encoder that computed the vectors")

    def _has_filter_key(self, key: int) -> bool:
        return not self._directory.is_empty and self._vectors.has_filter_key(key)

    def _require_dialogues(self) -> None:
        if self._directory.is_empty:
            raise InputError(f"{self.path} has no dialogues. Add some with `turnsense index`.")


def _read_example_turn(store: DialogueStore, name: str, position: int) -> tuple[Dialogue, tuple[int, int]]:
    """Return a dialogue that ends with the named turn, and that turn's dialogue number and position."""
    number = store.resolve_name(str(name))
    if position < 0 or not store.read_turns(number, position, position + 1):
        raise InputError(f"Dialogue {name!r} has no turn {position}. Turns count from 0.")
    first_position = position - 8  # enough for the earlier fragments of its utterance
    return Dialogue(store.read_turns(number, first_position, position + 1)), (number, position)
