"""Select the column that orders a conversation's rows: turn numbers, then offsets, then timestamps."""

import re
from collections.abc import Sequence

from turnsense.dialogue import Turn
from turnsense.formats.json_records import Json
from turnsense.formats.tables.cells import format_cell
from turnsense.formats.tables.ordering import (
    Keys,
    TimestampOrder,
    create_turn_number_error,
    order_by_offset,
    order_by_turn_number,
    parse_turn_number,
    split_at_restarts,
    split_sessions,
)
from turnsense.formats.tables.spool import Spool
from turnsense.formats.tables.table_layout import TableLayout
from turnsense.formats.tables.time_columns import DAY_SECONDS, TimestampColumns

_TWO_PART_CLOCK = re.compile(r"\d+:\d+")


class RowOrder:
    def __init__(self, table: Spool, layout: TableLayout) -> None:
        self._layout = layout
        self._start_column = layout.fields.get("start")
        self._timestamp_orders = [
            TimestampOrder(table, columns, layout.id_columns) for columns in layout.timestamps
        ]

    def parse_turn_numbers(self, records: Sequence[Json]) -> Keys:
        if (column := self._layout.turn_column) is None:
            return [None] * len(records)
        return [parse_turn_number(format_cell(record.get(column))) for record in records]

    def order_rows(self, records: Sequence[Json], turns: Sequence[Turn]) -> list[list[int]]:
        """Return the ordered row indices of each conversation in `records`, which share an id.

        There are several if the id is missing or a person's, and the turn numbers restart or the day changes.
        Sets the `start` of `turns` if the table has times of day.
        """
        numbers = self.parse_turn_numbers(records)
        speakers = [turn.speaker for turn in turns]
        id_column, _, is_person = self._layout.id_columns
        number_order = order_by_turn_number(numbers) if _has_distinct_keys(numbers) else None
        has_invalid_numbers = number_order is None and _has_distinct_keys(numbers)
        may_restart = has_invalid_numbers and (is_person or id_column is None)
        if may_restart and (runs := split_at_restarts(numbers, speakers)):
            return runs

        timestamp_order, moments = self._select_timestamps(records)
        has_dates = timestamp_order and timestamp_order.columns.date
        if is_person and has_dates and len(sessions := split_sessions(moments)) > 1:
            return [
                [session[index] for index in indices]
                for session in sessions
                for indices in self.order_rows([records[i] for i in session], [turns[i] for i in session])
            ]
        if timestamp_order and self._start_column is None:
            _set_times_of_day(turns, moments, timestamp_order.columns)

        if number_order:
            return [number_order]
        starts = [turn.start for turn in turns]
        if self._start_column and _has_distinct_keys(starts) and starts.count(None) * 2 <= len(starts):
            return [order_by_offset(starts, speakers, self._start_column)]
        if timestamp_order and (_has_distinct_keys(moments) or not has_invalid_numbers):
            return [timestamp_order.order_rows(moments)]
        if has_invalid_numbers:
            raise create_turn_number_error(self._layout.turn_column)
        return [list(range(len(records)))]

    def _select_timestamps(self, records: Sequence[Json]) -> tuple[TimestampOrder | None, Keys]:
        """Return the first timestamp columns that vary within `records`, or else the first ones."""
        candidates = []
        for timestamp_order in self._timestamp_orders:
            candidates.append((timestamp_order, timestamp_order.compute_keys(records)))
            if _has_distinct_keys(candidates[-1][1]):
                return candidates[-1]
        return candidates[0] if candidates else (None, [])


def _has_distinct_keys(keys: Keys) -> bool:
    return len(set(keys) - {None}) > 1


def _set_times_of_day(turns: Sequence[Turn], moments: Keys, columns: TimestampColumns) -> None:
    """Set each `start` to the seconds since the first day's midnight, if there is a time-of-day column."""
    if columns.time is None or columns.time == columns.date or not any(moments):
        return
    midnight = min(moment for moment in moments if moment is not None) // DAY_SECONDS * DAY_SECONDS
    for turn, moment in zip(turns, moments, strict=True):
        # Without a date, 14:30 can also be minutes and seconds, so it only orders the rows.
        is_ambiguous = not columns.date and _TWO_PART_CLOCK.fullmatch(str(turn.extra.get(columns.time)))
        if moment is not None and not is_ambiguous:
            turn.start = round(moment - midnight, 6)
