from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense.timestamps import parse_date_readings, parse_timestamp


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14 21:30",
        "2026/3/14 21:30:00",
        "14/03/2026 21:30",
        "3/14/26, 9:30\u202fPM",
        "9:30 p.m. on 14.03.2026",
        "Saturday, March 14, 2026 9:30pm",
        "14-Mar-2026 21:30",
    ],
)
def test_timestamp_spellings_give_same_time(text):
    assert parse_timestamp(text) == datetime(2026, 3, 14, 21, 30)


@pytest.mark.parametrize("text", ["2026-03-14", " 14 March 2026 ", "20260314", "46095", "14/3/2026 99:99"])
def test_date_without_time_is_midnight(text):
    assert parse_timestamp(text) == datetime(2026, 3, 14)


def test_iso_timestamp_keeps_time_zone():
    assert parse_timestamp("2026-03-14T21:30Z") == datetime(2026, 3, 14, 21, 30, tzinfo=UTC)


def test_unix_milliseconds_take_precedence_over_compact_iso_date():
    assert parse_timestamp("1701011200000") == datetime(2023, 11, 26)


@pytest.mark.parametrize("text", ["03/04/2026 21:30", "March 2026", "21:30", ""])
def test_incomplete_or_ambiguous_date_is_none(text):
    assert parse_timestamp(text) is None


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text(" 0123456789-/.:,+TZMarpm", max_size=30) | st.text(max_size=12))
def test_arbitrary_text_gives_date_or_none(text):
    days = parse_date_readings(text)
    assert all(day is None or type(day) is date for day in days)
    assert (timestamp := parse_timestamp(text)) is None or timestamp.date() in days
