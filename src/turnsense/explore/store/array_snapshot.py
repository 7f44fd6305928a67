"""A NumPy copy of a small vector table. Searching it takes less time than importing LanceDB."""

from collections.abc import Sequence
from pathlib import Path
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
from turnsense.explore.store.table_snapshot import extract_vectors
from turnsense.storage.atomic import write_file_atomically

_SCORE_DECIMALS = 5  # equal vectors can differ in the last bits of their scores, and the first should win


def write_array_snapshot(arrow_table: Any, path: Path) -> None:
    arrays = {name: arrow_table[name].to_numpy() for name in COLUMN_NAMES[:4]}
    filter_keys = arrow_table["labels"].combine_chunks()
    arrays |= {
        "filter_keys": filter_keys.flatten().to_numpy(),
        "filter_key_rows": np.repeat(np.arange(len(filter_keys)), filter_keys.value_lengths().to_numpy()),
        "vectors": extract_vectors(arrow_table),
    }
    with write_file_atomically(path) as file:
        np.savez(file, **arrays)


class ArraySnapshot:
    """Has the methods of `TableSnapshot`, and compares a query with every vector."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file, np.load(file) as arrays:
            self._columns = [arrays[name] for name in COLUMN_NAMES[:4]]
            self._filter_keys, self._filter_key_rows = arrays["filter_keys"], arrays["filter_key_rows"]
            self._vectors = arrays["vectors"]
        _, _, self._is_reply, self._text_keys = self._columns

    def find_nearest(self, vector: Array, row_filter: RowFilter, count: int) -> list[Match]:
        scores = self._vectors @ vector
        rows = self._find_rows(row_filter)
        ranked_rows = rows[np.argsort(-scores[rows].round(_SCORE_DECIMALS), kind="stable")]
        rows = select_distinct_rows(ranked_rows, self._columns, row_filter)[:count]
        return create_matches(rows, self._columns, scores[rows])

    def count_repeats(self, text_keys: Sequence[int], row_filter: RowFilter) -> list[int]:
        return count_occurrences(text_keys, np.sort(self._text_keys[self._find_rows(row_filter)]))

    def has_filter_key(self, key: int) -> bool:
        return key in self._filter_keys

    def read_turn_rows(self, dialogue_numbers: Sequence[int]) -> tuple[Array, Array]:
        """Return the dialogue number and the context-free vector of each turn of the dialogues, in order."""
        numbers, positions = self._columns[:2]
        rows = np.flatnonzero(np.isin(numbers, dialogue_numbers) & ~self._is_reply)
        rows = rows[np.lexsort((positions[rows], numbers[rows]))]
        return numbers[rows], self._vectors[rows]

    def _find_rows(self, row_filter: RowFilter) -> Array:
        mask = ~np.isin(self._text_keys, np.array(row_filter.excluded_text_keys, np.int64))
        if not row_filter.include_replies:
            mask &= ~self._is_reply
        if row_filter.text_keys is not None:
            mask &= np.isin(self._text_keys, row_filter.text_keys)
        for keys in row_filter.filter_keys:
            mask &= (
                np.bincount(self._filter_key_rows[np.isin(self._filter_keys, keys)], minlength=len(mask)) > 0
            )
        return np.flatnonzero(mask)
