"""Search one version of the LanceDB table.

Reading a row's values from disk costs LanceDB far more than ranking it. LanceDB therefore only ranks, the
small columns stay in memory, and one vector is read for each distinct text.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from turnsense.backend.graph import Array
from turnsense.explore.store.rows import (
    COLUMN_NAMES,
    Match,
    RowFilter,
    count_occurrences,
    create_matches,
    select_distinct_rows,
)

_MIN_PROBE_COUNT = 24
_INITIAL_ROWS_PER_TEXT = 10  # many rows repeat a text
_MAX_EXHAUSTIVE_TEXT_COUNT = 2_000  # a longer `RowFilter.text_keys` is applied after the ranking


class TableSnapshot:
    """Holds 37 bytes for each row. Row ids are valid in one version only, so `table` must stay at it."""

    def __init__(self, table: Any) -> None:
        self._table, self.version = table, table.version
        rows = table.search().select(list(COLUMN_NAMES[:4])).with_row_id(True).limit(None).to_arrow()
        order = np.argsort(rows["_rowid"].to_numpy(), kind="stable")
        self._row_ids, *self._columns = (
            rows[name].to_numpy()[order] for name in ("_rowid", *COLUMN_NAMES[:4])
        )
        self._text_keys = self._columns[3]
        self._sorted_text_keys = np.sort(self._text_keys)

    def find_nearest(self, vector: Array, row_filter: RowFilter, count: int) -> list[Match]:
        """Return a row for each of the `count` nearest texts, best first, or fewer if there are no more."""
        text_keys = row_filter.text_keys
        if text_keys is not None and len(text_keys) <= _MAX_EXHAUSTIVE_TEXT_COUNT:
            rows = select_distinct_rows(self._find_rows(text_keys, row_filter), self._columns, row_filter)
            return self._score_rows(vector, rows)[:count]
        selected_rows: dict[int, int] = {}  # by text key
        limit = _INITIAL_ROWS_PER_TEXT * count
        while len(selected_rows) < count:
            excluded_text_keys = [*row_filter.excluded_text_keys, *selected_rows]
            ranked_rows = self._rank_rows(
                vector, row_filter._replace(excluded_text_keys=excluded_text_keys), limit
            )
            rows = select_distinct_rows(ranked_rows, self._columns, row_filter)
            if text_keys is not None:
                rows = rows[np.isin(self._text_keys[rows], text_keys)]
            rows = rows[: count - len(selected_rows)]
            selected_rows.update(zip(self._text_keys[rows].tolist(), rows.tolist(), strict=True))
            if len(ranked_rows) < limit:
                break
            limit *= 4
        return self._score_rows(vector, np.array(list(selected_rows.values()), np.int64))

    def count_repeats(self, text_keys: Sequence[int], row_filter: RowFilter) -> list[int]:
        """Return the number of rows that pass `row_filter` for each of `text_keys`."""
        if not row_filter.filter_keys:
            return count_occurrences(text_keys, self._sorted_text_keys)
        return count_occurrences(text_keys, np.sort(self._text_keys[self._find_rows(text_keys, row_filter)]))

    def _find_rows(self, text_keys: Sequence[int], row_filter: RowFilter) -> Array:
        query = self._table.search().where(build_sql(row_filter, f"wording IN ({join_integers(text_keys)})"))
        return np.sort(self._get_row_indices(query.select([]).with_row_id(True).limit(None).to_arrow()))

    def _rank_rows(self, vector: Array, row_filter: RowFilter, limit: int) -> Array:
        query = (
            self._table.search(vector, vector_column_name="vector").select(["_distance"]).with_row_id(True)
        )
        # With a selective filter, more partitions are searched until there are enough rows.
        query = query.minimum_nprobes(_MIN_PROBE_COUNT).maximum_nprobes(0).limit(limit)
        if sql := build_sql(row_filter):
            query = query.where(sql, prefilter=True)
        return self._get_row_indices(query.to_arrow())

    def _score_rows(self, vector: Array, row_indices: Array) -> list[Match]:
        if not len(row_indices):
            return []
        query = self._table.take_row_ids(self._row_ids[row_indices].tolist())
        result = query.select(["vector"]).with_row_id().to_arrow()
        return create_matches(self._get_row_indices(result), self._columns, extract_vectors(result) @ vector)

    def _get_row_indices(self, result: Any) -> Array:
        row_indices: Array = self._row_ids.searchsorted(result["_rowid"].to_numpy())
        return row_indices


def build_sql(row_filter: RowFilter, *conditions: str) -> str:
    """Return the SQL condition for `row_filter`, except for its `text_keys` and `excluded_turns`."""
    clauses = [
        *conditions,
        *(f"array_has_any(labels, [{join_integers(keys)}])" for keys in row_filter.filter_keys),
    ]
    if not row_filter.include_replies:
        clauses.append("reply = false")
    if row_filter.excluded_text_keys:
        clauses.append(f"wording NOT IN ({join_integers(row_filter.excluded_text_keys)})")
    return " AND ".join(clauses)


def extract_vectors(result: Any) -> Array:
    """Return the `vector` column [rows, width] of an Arrow table."""
    column = result["vector"].combine_chunks()
    vectors: Array = column.flatten().to_numpy().reshape(-1, column.type.list_size)
    return vectors


def join_integers(values: Iterable[int]) -> str:
    return ", ".join(f"{value:d}" for value in values)
