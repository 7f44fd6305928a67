"""Interpret a table's time columns: the unit of its offsets, and its dates and times of day."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from turnsense.errors import InputError
from turnsense.formats.tables.cells import parse_field
from turnsense.formats.tables.columns import MILLISECOND_UNITS, SECOND_UNITS, normalise_column_name
from turnsense.formats.tables.spool import Spool
from turnsense.timestamps import parse_date_readings, split_time_of_day

DAY_SECONDS = 86_400
MAX_DATELESS_SPAN_SECONDS = 4 * 3600  # times of day further apart than this may be on different days
SAMPLE_CELL_COUNT = 200

_TIMESTAMP_NAME = re.compile(
    r"(?:message|msg|event|turn|utterance|chat|local|start|date)?(?:sent|created|creation|received|posted)?"
    r"(?:timestamp|datetime|time|date|day|at|on|ts)?(?:utc|gmt|local|ms)?"
)
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_GROUPED_THOUSANDS = re.compile(r"\d{1,3}[.,]\d{3}")
_SPREADSHEET_TIME = re.compile(r"[3-5]\d{4}(?:\.\d+)?")  # days since 1900
# Speech takes about 65 ms a character, so seconds and milliseconds are three orders of magnitude apart.
_MIN_MILLISECONDS_PER_CHARACTER = 10
_MIN_MILLISECOND_STEP = 200
_MAX_FIRST_OFFSET_MINUTES = 5  # of a recording's first turn


class TimestampColumns(NamedTuple):
    """The columns that give a row's date and time of day. Both are the same column if it has both."""

    date: str | None = None
    time: str | None = None


def find_timestamp_columns(table: Spool, fields: Mapping[str, str]) -> list[TimestampColumns]:
    """Return the ways to date each row, most precise first. `fields` maps fields to columns by name."""
    datetimes: list[str] = []
    dates: list[str] = []
    times: list[str] = []
    for column in table.names:
        name = normalise_column_name(column)
        if not (name and _TIMESTAMP_NAME.fullmatch(name)) and column != fields.get("start"):
            continue
        sample = list(islice(table.read_cells(column), SAMPLE_CELL_COUNT))
        parts = [split_time_of_day(cell) for cell in sample if cell]
        min_count = len(sample) / 2  # a column of booking dates or times has a value in few rows
        if sum(not rest and seconds is not None for rest, seconds in parts) > min_count:
            times.append(column)
        elif column == fields.get("start") and _has_offsets([cell for cell in sample if cell]):
            continue
        elif sum(any(parse_moment(cell, "")) for cell in sample if cell) > min_count:
            has_time = any(seconds is not None or _has_numeric_time(rest) for rest, seconds in parts)
            (datetimes if has_time else dates).append(column)
    date = dates[0] if dates else None
    return [
        *(TimestampColumns(column, column) for column in datetimes),
        *(TimestampColumns(date, column) for column in times if _is_time_of_day(table, column, date)),
        *(TimestampColumns(column) for column in dates[:1]),
    ]


def parse_moment(date_cell: str, time_cell: str) -> tuple[float | None, float | None]:
    """Return the seconds since 1970 if the day is written first, and if the month is. None is invalid."""
    if _has_numeric_time(date_cell) and any(_parse_days(date_cell)):
        integer_digits = date_cell.partition(".")[0]
        if len(integer_digits) in (10, 13, 16, 19):
            return (float(date_cell) / 10 ** (len(integer_digits) - 10),) * 2
        if len(integer_digits) == 5:  # a spreadsheet's day number
            return ((_parse_days(date_cell)[0] or 0) + float(date_cell) % 1 * DAY_SECONDS,) * 2
    try:
        moment = datetime.fromisoformat(date_cell)
    except ValueError:
        date_text, seconds = split_time_of_day(date_cell)
        day_first, month_first = _parse_days(date_text)
    else:
        seconds = None
        day_first = month_first = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if time_cell:
        seconds = split_time_of_day(time_cell)[1]
    return day_first and day_first + (seconds or 0), month_first and month_first + (seconds or 0)


def unwrap_times(
    times: Sequence[float | None], periods: Sequence[int] = (DAY_SECONDS, DAY_SECONDS // 2)
) -> Sequence[float | None]:
    """Continue `times` past midnight, or past 12:59 on a 12-hour clock, if that makes them adjacent."""
    values = [time for time in times if time is not None]
    for period in periods if values and max(values) - min(values) > MAX_DATELESS_SPAN_SECONDS else ():
        shifted_values = [time + period * (time < period / 2) for time in values]
        if max(shifted_values) - min(shifted_values) <= MAX_DATELESS_SPAN_SECONDS:
            return [None if time is None else time + period * (time < period / 2) for time in times]
    return times


def find_millisecond_fields(table: Spool, fields: Mapping[str, str]) -> list[str]:
    """Return which of `start` and `end` are in milliseconds, by their names or else by the speech rate."""
    names = {field: normalise_column_name(fields[field]) for field in ("start", "end") if field in fields}
    has_unit = names.get("start", "s").endswith(MILLISECOND_UNITS + SECOND_UNITS)
    if has_unit or "details" in fields:
        return [field for field, name in names.items() if name.endswith(MILLISECOND_UNITS)]
    duration = character_count = row_count = 0.0
    min_step = math.inf
    previous_start: float | None = None
    previous_end: float | None = None
    for *cells, text in zip(
        *(table.read_cells(fields.get(field)) for field in ("start", "end", "text")), strict=True
    ):
        start, end = map(_parse_offset, cells)
        if start is None or not text:
            continue
        if ":" in cells[0] or start % 1 or (end or 0) % 1:
            if end is not None and end < start and _GROUPED_THOUSANDS.fullmatch(cells[1]):
                raise InputError(
                    f"Column {fields['end']!r} has {cells[1]}, which is before its start unless it "
                    "has a thousands separator. Write the times without one."
                )
            return []
        row_count, character_count = row_count + 1, character_count + len(text)
        if end is not None and (start, end) != (previous_start, previous_end):  # a call's times can repeat
            duration += end - start
        if previous_start is not None and start != previous_start:
            min_step = min(min_step, abs(start - previous_start))
        previous_start, previous_end = start, end
    if "end" not in names and row_count > 2 and _MIN_MILLISECOND_STEP <= min_step < math.inf:
        raise InputError(
            f"Column {fields['start']!r} has whole numbers that could be seconds or milliseconds. "
            "Rename it start_ms or start_seconds."
        )
    return list(names) if duration > character_count * _MIN_MILLISECONDS_PER_CHARACTER else []


def _parse_offset(cell: str) -> float | None:
    with suppress(InputError):
        return parse_field("start", cell, "", decimal_comma=True).get("start")
    return None


def _read_filled(table: Spool, column: str) -> Iterator[str]:
    return filter(None, table.read_cells(column))


def _has_offsets(cells: Sequence[str]) -> bool:
    """Return whether `cells` are numbers other than Unix times and a spreadsheet's serial dates."""
    if all(map(_SPREADSHEET_TIME.fullmatch, cells)) and any(len(cell) > 10 for cell in cells):
        return False
    return all(_NUMBER.fullmatch(cell) and len(cell.partition(".")[0]) < 10 for cell in cells)


def _has_numeric_time(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) and ("." in cell or len(cell) >= 10)


@lru_cache(maxsize=4096)
def _parse_days(text: str) -> tuple[float | None, ...]:
    return tuple(
        datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp() if day else None
        for day in parse_date_readings(text)
    )


def _is_time_of_day(table: Spool, column: str, date_column: str | None) -> bool:
    """Return whether clock values such as 14:30 are times of day, and not offsets into a recording."""
    times: dict[int, None] = {}  # the distinct seconds, in order
    for cell in _read_filled(table, column):
        rest, seconds = split_time_of_day(cell)
        if seconds is None or rest:
            if ":" in cell:
                return False
        elif not cell[-1].isdigit():  # AM or PM
            return True
        else:
            times[int(seconds)] = None
    name = normalise_column_name(column)
    if name.startswith(("start", "begin", "onset", "timecode")):
        return False
    if date_column and name != "timestamp" and max(times) >= 3600:
        return True
    earliest = min(next(iter(times)), *(time or 0 for time in unwrap_times(list(times))))
    # The minutes of an offset such as 14:30 were parsed as hours.
    return earliest >= (1 if date_column else _MAX_FIRST_OFFSET_MINUTES) * 3600
