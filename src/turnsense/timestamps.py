"""Parse dates and times of day as people and programs write them."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

_EVENTS = ("call", "conversation", "chat", "contact", "interaction", "visit", "encounter", "consultation")
# The names of a conversation's date, in order of preference. The first group never holds only a time of day.
CALENDAR_DATE_FIELDS = (
    "date",
    *(name for event in (*_EVENTS, "service") for name in (f"{event}_date", f"date_of_{event}")),
)
DATE_FIELDS = (
    *CALENDAR_DATE_FIELDS,
    *("datetime", "timestamp", "created_at", "created", "started_at", "start_time", "time"),
    *(f"{event}_{suffix}" for suffix in ("datetime", "timestamp", "start", "time") for event in _EVENTS),
)
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)(?!\d)")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_TIME_OF_DAY = re.compile(
    r"(?<![\d:+-])(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?![\d:])(?: ?([ap])\.? ?m\b\.?)?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d{1,19}(?:\.\d+)?")
_SPREADSHEET_DAYS, _SPREADSHEET_EPOCH = range(20_000, 80_000), date(1899, 12, 30)  # 1954 to 2119
_VALID_YEARS = range(1900, 2200)  # programs write 0001-01-01 and 9999-12-31 for a missing date
_MAX_TEXT_LENGTH = 100


class DateReadings(NamedTuple):
    """A date under each field order, or None where that order is invalid."""

    day_first: date | None
    month_first: date | None


def parse_date_readings(text: str) -> DateReadings:
    """Return the date in `text` without time zone conversion. A Unix time is in UTC."""
    text = _normalise_text(text)
    if match := _YEAR_FIRST.match(text):
        day = _create_date(*map(int, match.groups()))
    elif match := _YEAR_LAST.search(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        year += 0 if year > 99 else 2000 if year < 69 else 1900
        day = _create_date(year, second, first)
        if match[2] != "." or not day:  # with full stops, the day is first if that is valid
            return DateReadings(day, _create_date(year, first, second))
    else:
        day = _parse_other_date(text)
    return DateReadings(day, day)


def parse_timestamp(text: str) -> datetime | None:
    """Return the time in `text`, by default midnight, or None unless its date is unambiguous."""
    days = set(filter(None, parse_date_readings(text)))
    if len(days) != 1:
        return None
    midnight = datetime.combine(days.pop(), time.min)
    with suppress(ValueError):
        if (timestamp := datetime.fromisoformat(text.strip())).date() == midnight.date():
            return timestamp
    return midnight + timedelta(seconds=int(split_time_of_day(text)[1] or 0))


def split_time_of_day(text: str) -> tuple[str, float | None]:
    """Return `text` without its time of day, and that time in seconds since midnight or None."""
    text = _normalise_text(text)
    match = _TIME_OF_DAY.search(text)
    if not match or int(match[1]) > 23:
        return text, None
    hour = int(match[1])
    if match[4] and hour <= 12:
        hour = hour % 12 + 12 * (match[4] in "Pp")
    seconds = hour * 3600 + int(match[2]) * 60 + float((match[3] or "0").replace(",", "."))
    return f"{text[: match.start()]} {text[match.end() :]}".strip(), seconds


def _normalise_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:_MAX_TEXT_LENGTH]).strip()


def _create_date(year: int, month: int, day: int) -> date | None:
    with suppress(ValueError):
        return date(year, month, day) if year in _VALID_YEARS else None
    return None


def _parse_other_date(text: str) -> date | None:
    if _NUMBER.fullmatch(text):
        number = int(digits := text.partition(".")[0])
        if number in _SPREADSHEET_DAYS:
            return _SPREADSHEET_EPOCH + timedelta(days=number)
        if len(digits) in (10, 13, 16, 19):  # a Unix time in seconds, ms, µs or ns
            return datetime.fromtimestamp(int(digits[:10]), UTC).date()
        if len(digits) not in (8, 12, 14):  # as 20260314, with or without the time
            return None
    from dateutil.parser import parse  # slow to import, and most dates do not need it

    with suppress(ValueError, OverflowError):
        # dateutil takes missing fields from `default`, so a complete date is the same for two defaults.
        first, second = (parse(text, default=datetime(2000 + n, n, n), ignoretz=True) for n in (1, 3))
        return _create_date(first.year, first.month, first.day) if first.date() == second.date() else None
    return None
