"""The vector table, in LanceDB."""

import math
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from turnsense.backend.graph import Array
from turnsense.explore.store.array_snapshot import ArraySnapshot, write_array_snapshot
from turnsense.explore.store.directory import create_index_error
from turnsense.explore.store.rows import COLUMN_NAMES, Match, RowFilter, VectorRows
from turnsense.explore.store.table_snapshot import TableSnapshot, build_sql, extract_vectors, join_integers

_TABLE_NAME = "turns"
_ARRAY_SNAPSHOT_NAME = "snapshot.npz"
_MAX_ARRAY_ROW_COUNT = 30_000  # 46 MB with the default encoder
_MAX_UNINDEXED_ROW_COUNT = 10_000  # an exhaustive search of these is about as fast as an indexed one
_MAX_VERSION_COUNT = 16
_ROWS_PER_FRAGMENT = 250_000  # a purge rewrites each fragment that it touches
_ROWS_PER_PARTITION = 1_500
_CACHE_BYTE_COUNT = 1 << 30
_RETRY_COUNT = 2
_LANCEDB_ERRORS = OSError, RuntimeError, ValueError  # LanceDB defines no exception types
Result = TypeVar("Result")


class VectorStore:
    """Only one process may write at a time. Other processes see its writes after `refresh`.

    A small table also has a NumPy copy for searches, which is deleted before each write.
    """

    def __init__(self, directory: Path) -> None:
        self._directory, self._lock = directory, threading.Lock()
        self._array_path = directory / _ARRAY_SNAPSHOT_NAME
        self._array_snapshot: ArraySnapshot | None = None
        self._array_file_id: tuple[int, ...] | None = None
        self._table_snapshot: TableSnapshot | None = None
        self._version = 0

    @cached_property
    def _table(self) -> Any:
        with self._translate_errors():
            return self._database.open_table(_TABLE_NAME)

    @cached_property
    def _database(self) -> Any:
        os.environ.setdefault("LANCEDB_LOG", "error")  # it would warn about small partitions
        # Ray forks to start its subprocesses, which do not use LanceDB.
        warnings.filterwarnings("ignore", "lancedb fork support", module="subprocess")
        import lancedb

        session = lancedb.Session(index_cache_size_bytes=_CACHE_BYTE_COUNT)
        return lancedb.connect(self._directory, session=session)

    def refresh(self) -> None:
        """Make later searches see the latest version."""
        with self._lock:
            try:
                status = self._array_path.stat()
                file_id = status.st_ino, status.st_mtime_ns, status.st_size
                if file_id != self._array_file_id:
                    self._array_snapshot, self._array_file_id = ArraySnapshot(self._array_path), file_id
                return
            except Exception:  # the copy is missing or damaged; NumPy and zipfile raise many types
                self._array_snapshot = self._array_file_id = None
        self._refresh_table()

    def find_nearest(self, vector: Array, row_filter: RowFilter, count: int) -> list[Match]:
        return self._read_with_retries(lambda: self._get_snapshot().find_nearest(vector, row_filter, count))

    def count_repeats(self, text_keys: Sequence[int], row_filter: RowFilter) -> list[int]:
        return self._read_with_retries(lambda: self._get_snapshot().count_repeats(text_keys, row_filter))

    def has_filter_key(self, key: int) -> bool:
        self.refresh()
        if snapshot := self._array_snapshot:
            return snapshot.has_filter_key(key)
        return bool(self._read_with_retries(lambda: self._table.count_rows(build_sql(RowFilter([[key]])))))

    def read_turn_vectors(self, dialogue_numbers: Iterable[int]) -> dict[int, Array]:
        """Return each dialogue's vectors [turns, width], without context."""
        self.refresh()
        if snapshot := self._array_snapshot:
            row_numbers, vectors = snapshot.read_turn_rows(list(dialogue_numbers))
        else:
            condition = f"dialogue IN ({join_integers(dialogue_numbers)}) AND reply = false"
            query = (
                self._table.search().where(condition).select(["dialogue", "position", "vector"]).limit(None)
            )
            result = self._read_with_retries(query.to_arrow)
            result = result.sort_by([("dialogue", "ascending"), ("position", "ascending")])
            row_numbers, vectors = result["dialogue"].to_numpy(), extract_vectors(result).copy()
        numbers, offsets = np.unique(row_numbers, return_index=True)
        return dict(zip(numbers.tolist(), np.split(vectors, offsets)[1:], strict=True))

    def count_turns(self, last_dialogue_number: int) -> tuple[int, int]:
        """Return the number of turns up to the dialogue `last_dialogue_number`, and the number after it."""
        self._refresh_table()
        with self._translate_errors():
            conditions = (
                f"reply = false AND dialogue {sign} {last_dialogue_number:d}" for sign in ("<=", ">")
            )
            committed_count, uncommitted_count = map(self._table.count_rows, conditions)
        return committed_count, uncommitted_count

    def create_table(self, width: int) -> None:
        import pyarrow as pa

        types = (
            pa.int64(),
            pa.int32(),
            pa.bool_(),
            pa.int64(),
            pa.list_(pa.int64()),
            pa.list_(pa.float32(), width),
        )
        self._database.create_table(_TABLE_NAME, schema=pa.schema(zip(COLUMN_NAMES, types, strict=True)))

    def append_rows(self, rows: VectorRows) -> None:
        with self._open_for_writing() as table:
            table.add(self._convert_rows(rows))

    def update_rows(self, rows: VectorRows) -> None:
        with self._open_for_writing() as table:
            table.merge_insert(list(COLUMN_NAMES[:3])).when_matched_update_all().execute(
                self._convert_rows(rows)
            )

    def purge(self, dialogue_numbers: Sequence[int], last_dialogue_number: int) -> None:
        """Remove from disk the rows of `dialogue_numbers` and of all numbers above `last_dialogue_number`."""
        with self._open_for_writing() as table:
            # No dialogue has the number 0, which keeps the list non-empty.
            numbers = join_integers([*dialogue_numbers, 0])
            table.delete(f"dialogue IN ({numbers}) OR dialogue > {last_dialogue_number:d}")
            self._compact_table()

    def optimise(self) -> None:
        """After writes, rebuild whichever of the partitions and the NumPy copy has become outdated."""
        with self._translate_errors():
            statistics, row_count = self._table.index_stats("vector_idx"), self._table.count_rows()
            has_many_unindexed = (
                statistics.num_unindexed_rows if statistics else row_count
            ) > _MAX_UNINDEXED_ROW_COUNT
            # Partitions that were trained on a fraction of the rows fit the later rows less well.
            has_doubled = (
                statistics is None or row_count.bit_length() > statistics.num_indexed_rows.bit_length()
            )
            if has_many_unindexed and has_doubled:
                self._build_indices()
            elif has_many_unindexed or len(self._table.list_versions()) > _MAX_VERSION_COUNT:
                self._compact_table()
            if 0 < row_count <= _MAX_ARRAY_ROW_COUNT:
                self.refresh()
                if self._array_snapshot is None:
                    write_array_snapshot(self._table.to_arrow(), self._array_path)

    def _convert_rows(self, rows: VectorRows) -> Any:
        import pyarrow as pa

        vectors = pa.FixedSizeListArray.from_arrays(rows.vectors.ravel(), rows.vectors.shape[1])
        return pa.table(dict(zip(COLUMN_NAMES, (*rows[:-1], vectors), strict=True)), self._table.schema)

    def _build_indices(self) -> None:
        from lancedb.index import Bitmap, BTree, IvfRq, LabelList

        table, row_count = self._table, self._table.count_rows()
        for index in table.list_indices():
            table.drop_index(index.name)
        self._compact_table()
        table.create_index("wording", config=BTree())
        table.create_index("labels", config=LabelList())
        table.create_index("reply", config=Bitmap())
        partition_count = min(row_count // _ROWS_PER_PARTITION, 2 * math.isqrt(row_count))
        table.create_index(
            "vector", config=IvfRq("l2", partition_count, num_bits=1, max_iterations=10, sample_rate=64)
        )

    def _compact_table(self) -> None:
        """Rewrite the fragments that have deleted rows, merge small ones, and delete all older versions."""
        options = {"target_rows_per_fragment": _ROWS_PER_FRAGMENT, "materialize_deletions_threshold": 0.0}
        with warnings.catch_warnings():
            # It warns about other writers, which the lock excludes, and about readers, which retry.
            warnings.filterwarnings("ignore", "optimize.cleanup_older_than")
            self._table.optimize(
                cleanup_older_than=timedelta(0), delete_unverified=True, compaction_options=options
            )

    def _refresh_table(self) -> None:
        with self._translate_errors():
            self._table.checkout_latest()
            self._version = self._table.version

    def _get_snapshot(self) -> ArraySnapshot | TableSnapshot:
        with self._lock:
            if self._array_snapshot:
                return self._array_snapshot
            if self._table_snapshot is None or self._table_snapshot.version < self._version:
                self._table_snapshot = TableSnapshot(self._database.open_table(_TABLE_NAME))
            return self._table_snapshot

    def _read_with_retries(self, run_query: Callable[[], Result]) -> Result:
        """A writer may delete the version that a query started with. The retry uses the new version."""
        for _ in range(_RETRY_COUNT):
            with suppress(*_LANCEDB_ERRORS):
                return run_query()
            self._refresh_table()
        with self._translate_errors():
            return run_query()

    @contextmanager
    def _open_for_writing(self) -> Iterator[Any]:
        with self._translate_errors():
            self._array_path.unlink(missing_ok=True)
            self._array_snapshot = self._array_file_id = None
            yield self._table

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except _LANCEDB_ERRORS as error:
            raise create_index_error(self._directory, error) from None
