"""The reference time, from which relative dates such as "tomorrow" are resolved."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time
from functools import lru_cache
from typing import Any

from turnsense.dialogue import Dialogue, split_name_words
from turnsense.errors import InputError
from turnsense.logs import logger
from turnsense.timestamps import CALENDAR_DATE_FIELDS, parse_timestamp

_AMBIGUOUS_DATE_WARNING = (
    "A conversation's date is ambiguous (as 03/04/2026 is) or invalid, so relative values such as "
    '"tomorrow" are not resolved there. Write dates as 2026-03-14, or give --now.'
)


def parse_reference_time(now: datetime | date | str | None) -> datetime | None:
    """Return `now` as a datetime. A date becomes midnight, which means that the time of day is unknown."""
    if now is None or isinstance(now, datetime):
        return now
    if isinstance(now, date):
        return datetime.combine(now, time.min)
    if isinstance(now, str) and (parsed := parse_timestamp(now)):
        return parsed
    raise InputError(
        f"now must be a datetime, a date or an ISO string such as 2026-03-14T10:00, not {now!r}."
    )


class ReferenceTimes:
    """Reads dialogues' reference times for a model with the value types `kinds`.

    It logs one warning for all dates that it cannot use.
    """

    def __init__(self, kinds: Iterable[str]) -> None:
        self._is_needed = any(kind != "number" for kind in kinds)
        self._has_warned = False

    def get_reference_time(self, dialogue: Dialogue) -> datetime | None:
        """Return the `date` in the dialogue's meta, or in a table's column, which may vary by turn."""
        if not self._is_needed:
            return None
        written = _get_dates([dialogue.meta or {}]) or _get_dates(turn.extra for turn in dialogue.turns)
        timestamps = set(map(parse_timestamp, written))
        days = {timestamp and timestamp.date() for timestamp in timestamps}
        if len(days) == 1 and (day := days.pop()):
            return timestamps.pop() if len(timestamps) == 1 else datetime.combine(day, time.min)
        if written and not self._has_warned:
            self._has_warned = True
            logger.warning(_AMBIGUOUS_DATE_WARNING)
        return None


def _get_dates(records: Iterable[Mapping[str, Any]]) -> set[str]:
    """Return the values of the first of `CALENDAR_DATE_FIELDS` that `records` have."""
    values_by_field = defaultdict(set)
    for record in records:
        for key, value in record.items():
            if value and (field := _normalise_key(key)) in CALENDAR_DATE_FIELDS:
                values_by_field[field].add(str(value))
    return next((values_by_field[field] for field in CALENDAR_DATE_FIELDS if field in values_by_field), set())


@lru_cache(maxsize=1024)
def _normalise_key(key: str) -> str:
    return "_".join(split_name_words(str(key)))
