"""Put a conversation's rows in order by turn number or time, or refuse where that would be a guess."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

from turnsense.errors import InputError
from turnsense.formats.json_records import Json
from turnsense.formats.tables.cells import format_cell
from turnsense.formats.tables.conversation_ids import IdColumns
from turnsense.formats.tables.spool import Spool
from turnsense.formats.tables.time_columns import (
    DAY_SECONDS,
    MAX_DATELESS_SPAN_SECONDS,
    TimestampColumns,
    parse_moment,
    unwrap_times,
)
from turnsense.timestamps import split_time_of_day

Keys: TypeAlias = Sequence[float | None]  # a sort key for each row, or None where its cell is invalid

_MIN_SESSION_GAP_SECONDS = 6 * 3600
_MAX_RESTART_SPREAD = 0.2  # of the range of the offsets


def parse_turn_number(cell: str) -> float | None:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def order_by_turn_number(numbers: Keys) -> list[int] | None:
    """Return the row indices in order, or None if `numbers` repeat or are missing where it matters."""
    valid_numbers = [number for number in numbers if number is not None]
    if _is_ascending(valid_numbers):
        return list(range(len(numbers)))
    return _order_by_time(numbers) if len(set(valid_numbers)) == len(valid_numbers) else None


def split_at_restarts(numbers: Keys, speakers: Sequence[str | None]) -> list[list[int]] | None:
    """Return the runs of rows if `numbers` ascend and then restart, as in concatenated conversations."""
    values = [number for number in numbers if number is not None]
    if len(values) < len(numbers):
        return None
    starts = [0, *(index for index in range(1, len(values)) if values[index] < values[index - 1])]
    runs = [list(range(start, end)) for start, end in pairwise([*starts, len(values)])]
    spread = max(values[start] for start in starts) - min(values)
    # A run with one speaker is that speaker's audio channel, or the result of sorting by speaker.
    dialogue_count = sum(len({speakers[index] or index for index in run}) > 1 for run in runs)
    is_restarted = len(runs) > 1 and spread <= (max(values) - min(values)) * _MAX_RESTART_SPREAD
    return runs if is_restarted and dialogue_count * 3 > len(runs) * 2 else None


def order_by_offset(starts: Keys, speakers: Sequence[str | None], column: str) -> list[int]:
    starts = unwrap_times(starts, periods=[DAY_SECONDS])  # for seconds since midnight
    if split_at_restarts(starts, speakers):
        raise InputError(
            f"The times in column {column!r} restart, so the rows may be several conversations. "
            "Give each an id, or keep the rows' order with --column start=none."
        )
    return _require_order(_order_by_time(starts), column)


class TimestampOrder:
    """Orders rows by one pair of date and time columns. Ambiguities are resolved from the whole `table`."""

    def __init__(self, table: Spool, columns: TimestampColumns, id_columns: IdColumns) -> None:
        self.columns = columns
        self._table = table
        self._id_column = id_columns.primary

    def compute_keys(self, records: Sequence[Json]) -> Keys:
        """Return each record's time in seconds."""
        cells = [[format_cell(record.get(name or "")).strip() for name in self.columns] for record in records]
        if self.columns.date is None:
            return unwrap_times([split_time_of_day(time)[1] for _, time in cells])
        day_first, month_first = zip(*(self._parse_cells(*pair) for pair in cells), strict=True)
        if day_first == month_first:
            return day_first
        readings = [(day_first, month_first)[index] for index in self._valid_reading_indices]
        orders = [_order_by_time(keys) for keys in readings]
        if orders[0] == orders[-1]:
            return readings[0]
        if (file_order := list(range(len(records)))) in orders:
            return readings[orders.index(file_order)]
        raise InputError(
            f"The dates in column {self.columns.date!r} could have the day or the month first, and the rows' "
            "order depends on which. Write them as 2026-03-14."
        )

    def order_rows(self, keys: Keys) -> list[int]:
        values = [key for key in keys if key is not None]
        indices = list(range(len(keys)))
        if len(set(values)) < 2:
            return indices[::-1] if len(keys) > 1 and self.columns.time and self._is_newest_first else indices
        order = _order_by_time(keys)
        if order != indices:
            # A date leaves the order within a day open, and a time of day leaves the day open.
            if self.columns.time is None and len(set(values)) < len(values):
                order = None
            elif self.columns.date is None and max(values) - min(values) > MAX_DATELESS_SPAN_SECONDS:
                order = order if order == indices[::-1] and len(set(values)) > 2 else None
        return _require_order(order, self.columns.time or self.columns.date)

    def _parse_cells(self, date: str, time: str) -> tuple[float | None, float | None]:
        if self.columns.time in (None, self.columns.date):
            return parse_moment(date, "")
        return parse_moment(date, time) if time else (None, None)

    @cached_property
    def _valid_reading_indices(self) -> list[int]:
        """The readings of `parse_moment` that are valid for the most cells of the date column."""
        invalid_counts = [0, 0]
        for cell in self._table.read_cells(self.columns.date):
            for index, moment in enumerate(parse_moment(cell, "")):
                invalid_counts[index] += moment is None
        return [index for index, count in enumerate(invalid_counts) if count == min(invalid_counts)]

    @cached_property
    def _is_newest_first(self) -> bool:
        """Whether times fall, and never rise, between adjacent rows of a conversation."""
        rows = zip(*map(self._table.read_cells, (self._id_column, *self.columns)), strict=True)
        has_fall = False
        for (id, *cells), (next_id, *next_cells) in pairwise(rows):
            if id == next_id and cells != next_cells and self.columns.date:
                keys = self._parse_cells(*cells), self._parse_cells(*next_cells)
                steps = [second - first for first, second in zip(*keys, strict=True) if first and second]
                if steps and min(steps) > 0:
                    return False
                has_fall = has_fall or (bool(steps) and max(steps) < 0)
        return has_fall


def split_sessions(moments: Keys) -> list[list[int]]:
    """Group one person's row indices into sessions, which end where the day changes after a long gap."""
    values = sorted({moment for moment in moments if moment is not None})
    session_starts = [
        second
        for first, second in pairwise(values)
        if second - first > _MIN_SESSION_GAP_SECONDS and second // DAY_SECONDS != first // DAY_SECONDS
    ]
    sessions: list[list[int]] = [[] for _ in range(len(session_starts) + 1)]
    session_index = 0
    for index, moment in enumerate(moments):
        if moment is not None:
            session_index = bisect_right(session_starts, moment)
        sessions[session_index].append(index)
    return sessions


def create_turn_number_error(column: str | None) -> InputError:
    return InputError(
        f"The rows are not in the order of column {column!r}, which has repeated or missing numbers. "
        "Correct the numbers or the conversation ids, or keep the rows' order with --column turn=none."
    )


def _order_by_time(keys: Keys) -> list[int] | None:
    values = [key for key in keys if key is not None]
    indices = list(range(len(keys)))
    if _is_ascending(values):
        return indices
    if _is_ascending(values[::-1]):  # newest first, which also reverses the rows with equal keys
        return indices[::-1]
    return sorted(indices, key=values.__getitem__) if len(values) == len(keys) else None


def _require_order(order: list[int] | None, column: str | None) -> list[int]:
    if order is None:
        raise InputError(
            f"The rows are not in the order of column {column!r}, whose cells are too imprecise or "
            "incomplete to sort by. Add turn numbers, or keep the rows' order with --column start=none."
        )
    return order


def _is_ascending(values: Sequence[float]) -> bool:
    return list(values) == sorted(values)
