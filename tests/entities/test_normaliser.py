import gzip
import json
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense import Dialogue, Turn
from turnsense.entities import Normaliser, ReferenceTimes, infer_value_types

VALUE_TYPES = ("number", "date", "time", "datetime")
WEDNESDAY = datetime(2025, 3, 12, 10, 5)
SERVICES = Path(__file__).parents[3] / "shared/data/services/dev.jsonl.gz"


def normalise_text(value_type, text, now=WEDNESDAY):
    return Normaliser({"slot": value_type}, {}).value("slot", text, now)


EXPECTED_VALUES = {
    "number": {
        "Two": 2,
        "twenty five dollars": 25,
        "$25": 25,
        "25 €": 25,
        "1,200": 1200,
        "3.5": 3.5,
        "three point five": 3.5,
        "£1,200.50": 1200.5,
        "a hundred and ten": 110,
        "minus five": -5,
        "0": 0,
        "four people": 4,
        "50 cents": 0.5,
        "2 dozen": 24,
        "1.5 million": 1_500_000,
    },
    "time": {
        "7:30 pm": "19:30",
        "7.30 P.M.": "19:30",
        "seven thirty pm": "19:30",
        "seven oh five am": "07:05",
        "half past 7 in the evening": "19:30",
        "quarter to 6 in the morning": "05:45",
        "quarter to 1 in the afternoon": "12:45",
        "twenty to nine at night": "20:40",
        "six o'clock in the evening": "18:00",
        "evening 6:30": "18:30",
        "night 8": "20:00",
        "2 at night": "02:00",
        "645 am": "06:45",
        "12 am": "00:00",
        "12 pm": "12:00",
        "noon": "12:00",
        "1850": "18:50",
        "quarter to midnight": "23:45",
        "at 19.30": "19:30",
        "at 07:30": "07:30",
        "in half an hour": "10:35",
    },
    "date": {
        "tomorrow": "2025-03-13",
        "last night": "2025-03-11",
        "the day after tomorrow": "2025-03-14",
        "on Friday": "2025-03-14",
        "next Monday": "2025-03-17",
        "last Friday": "2025-03-07",
        "Friday next week": "2025-03-21",
        "the twenty-first of March": "2025-03-21",
        "Sept. 3rd": "2025-09-03",
        "March 4th": "2025-03-04",
        "Friday, March 14": "2025-03-14",
        "the 20th": "2025-03-20",
        "2nd of next month": "2025-04-02",
        "in two weeks": "2025-03-26",
        "3 days ago": "2025-03-09",
        "25/12/2025": "2025-12-25",
        "12/25/2025": "2025-12-25",
        "2025/03/04": "2025-03-04",
        "4 July 1976": "1976-07-04",
    },
    "datetime": {
        "tomorrow at 7pm": "2025-03-13T19:00",
        "7 pm on Friday": "2025-03-14T19:00",
        "tomorrow morning at nine": "2025-03-13T09:00",
        "tonight at 8": "2025-03-12T20:00",
        "March 20th, 6:15 pm": "2025-03-20T18:15",
        "in 20 minutes": "2025-03-12T10:25",
        "tomorrow": "2025-03-13",
        "7 pm": "19:00",
    },
}
UNRESOLVED_TEXTS = {
    "number": "1.200|1,20|007|two fifty|2 hours|2 or 3|second|2²|nan||" + "9" * 30,
    "time": "at 7|7:30|half past 7|5 to 7 pm|quarter to 12 pm|12 in the morning|13 am|25:00|7 pm EST|"
    "after 7 pm|evening|2 hours",
    "date": "03/04|03/04/2025|next Friday|last Monday|Wednesday|Sunday next week|the 10th|December 1st|"
    "February 30th|Monday March 14|31st of next month|next week|May|today or tomorrow|2025-13-01",
    "datetime": "tomorrow at 7|Friday at midnight|tonight at 1|next Friday at 7 pm|March 7 30 pm",
}


@pytest.mark.parametrize(
    ("value_type", "text"),
    [(value_type, text) for value_type in VALUE_TYPES for text in EXPECTED_VALUES[value_type]],
)
def test_unambiguous_phrase_has_expected_value(value_type, text):
    actual, expected = normalise_text(value_type, text), EXPECTED_VALUES[value_type][text]
    assert (actual, type(actual)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("value_type", "text"), [(k, text) for k in VALUE_TYPES for text in UNRESOLVED_TEXTS[k].split("|")]
)
def test_ambiguous_or_partly_parsed_phrase_stays_text(value_type, text):
    assert normalise_text(value_type, text) == text


@pytest.mark.parametrize("text", ["tomorrow", "Friday", "March 4th", "the 20th", "in 20 minutes"])
def test_relative_date_stays_text_without_reference_time(text):
    assert normalise_text("datetime", text, None) == text


def test_absolute_date_needs_no_reference_time():
    assert normalise_text("date", "4th of March 2020", None) == "2020-03-04"


@pytest.mark.parametrize(
    ("value_type", "text", "span_text", "expected"),
    [
        ("date", "it has hurt since Friday", "Friday", "2025-03-07"),
        ("date", "I paid on the 10th", "10th", "2025-03-10"),
        ("date", "from the 2nd to the 6th of May", "2nd", "2025-05-02"),
        ("time", "tomorrow evening at 8", "8", "20:00"),
        ("time", "at 8", "8", "8"),
    ],
)
def test_normalise_span_uses_the_sentence(value_type, text, span_text, expected):
    start, normaliser = text.index(span_text), Normaliser({"slot": value_type}, {})
    assert normaliser.normalise_span("slot", text, start, start + len(span_text), WEDNESDAY) == expected


def test_dates_cross_the_year_boundary():
    now = datetime(2025, 12, 29)
    assert [normalise_text("date", text, now) for text in ("January 3rd", "the 2nd")] == [
        "2026-01-03",
        "2026-01-02",
    ]


def test_offset_needs_time_of_day_and_follows_daylight_saving():
    assert normalise_text("time", "in an hour", datetime(2025, 3, 12)) == "in an hour"
    assert (
        normalise_text("time", "in an hour", datetime(2025, 3, 30, 0, 30, tzinfo=ZoneInfo("Europe/London")))
        == "02:30"
    )


def test_birth_date_without_year_stays_text():
    assert Normaliser({"date_of_birth": "date"}, {}).value("date_of_birth", "May 2", WEDNESDAY) == "May 2"


def test_cached_phrase_follows_reference_time():
    normaliser = Normaliser({"day": "date"}, {})
    days = [normaliser.value("day", "tomorrow", datetime(2025, 3, day)) for day in (1, 2)]
    assert days == ["2025-03-02", "2025-03-03"]


def test_synonyms_ignore_case_and_a_wording_of_two_values_stays_text():
    synonyms = {"ibuprofen": ["advil", "painkiller"], "aspirin": ["painkiller"], "2": ["a couple"]}
    normaliser = Normaliser({"seats": "number"}, synonyms)
    actual = [normaliser.value("drug", text, None) for text in ("Advil", "IBUPROFEN", "Painkiller", "Seven")]
    assert actual == ["ibuprofen", "ibuprofen", "Painkiller", "Seven"]
    assert normaliser.value("seats", "A  couple", None) == 2


def test_value_types_are_inferred_from_texts_and_names():
    examples = {
        "party": ["two", "4", "six"],
        "amount": ["$25"],
        "checkIn": ["tomorrow", "March 4th", "next Friday"],
        "time": ["7", "8"],
        "alarm": ["7 am", "noon", "6:30"],
        "when": ["tomorrow at 7 pm", "Friday"],
        "fee": ["19.30", "14.15", "20.45"],
    }
    expected = ["number", "number", "date", "time", "time", "datetime", "number"]
    assert infer_value_types(examples) == dict(zip(examples, expected, strict=True))


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("film", ["Seven", "300", "Nine"]),
        ("watch", ["Seven", "Alien", "Friday", "Jaws"]),
        ("payee", ["April", "May", "June"]),
        ("callback", ["5550100123", "5550100987", "5550100456"]),
        ("area", ["02139", "941", "12"]),
        ("orderId", ["17", "4471", "803"]),
        ("floor", ["the 2nd", "third", "11th"]),
        ("price", ["3,50", "1,200", "12"]),
        ("date", []),
    ],
)
def test_names_and_codes_stay_text(name, texts):
    assert infer_value_types({name: texts}) == {}


@pytest.mark.parametrize("text", ["Los\xa0Angeles", "Los  Angeles", "Los\r\nAngeles"])
def test_whitespace_is_normalised(text):
    assert Normaliser({}, {}).value("city", text, None) == "Los Angeles"


def get_reference_time(meta, *columns, value_types=("date",)):
    turns = [Turn("tomorrow", extra=row) for row in columns]
    return ReferenceTimes(value_types).get_reference_time(Dialogue(turns, meta=meta))


def test_the_reference_time_is_the_date_in_the_meta_or_a_tables_column(caplog):
    assert get_reference_time({"date": "2025-03-12T10:05"}, {"date": "2020-01-01"}) == WEDNESDAY
    assert get_reference_time(None, {"Date": "12 March 2025 10:05"}, {}) == WEDNESDAY
    # No one time of day holds for all of these turns.
    assert get_reference_time(None, {"date": "2025-03-12 09:00"}, {"date": "2025-03-12 17:00"}) == datetime(
        2025, 3, 12
    )
    assert [get_reference_time(meta) for meta in (None, {}, {"date": None})] == [None] * 3
    assert get_reference_time({"date": "03/04/2025"}, value_types=["number"]) is None
    assert not caplog.records


@pytest.mark.parametrize("dates", [["03/04/2025"], ["soon"], ["2025-03-12", "2025-03-13"]])
def test_ambiguous_reference_date_logs_one_warning(dates, caplog):
    times, dialogue = ReferenceTimes(["time"]), Dialogue([Turn("", extra={"date": day}) for day in dates])
    assert [times.get_reference_time(dialogue), times.get_reference_time(dialogue)] == [None, None]
    assert ["2026-03-14" in message for message in caplog.messages] == [True]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dates(datetime(1900, 1, 1).date(), datetime(2100, 1, 1).date()), st.times())
def test_formatted_datetime_round_trips(day, clock):
    timestamp = datetime.combine(day, clock)
    assert (
        normalise_text("datetime", f"{timestamp:%A, %d %B %Y at %I:%M %p}", None)
        == f"{timestamp:%Y-%m-%dT%H:%M}"
    )


WORDS = sorted({word for readings in EXPECTED_VALUES.values() for text in readings for word in text.split()})


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(VALUE_TYPES), st.text() | st.lists(st.sampled_from(WORDS), max_size=5).map(" ".join))
def test_result_is_the_text_or_has_the_value_type(value_type, text):
    actual = normalise_text(value_type, text)
    if actual != " ".join(text.split()) and value_type == "number":
        assert isinstance(actual, int | float)
    elif actual != " ".join(text.split()):
        assert datetime.fromisoformat(actual if "-" in actual else f"2025-01-01T{actual}")


@pytest.mark.skipif(not SERVICES.exists(), reason="needs the services data")
def test_equivalent_spellings_in_state_labels_have_one_value():
    spellings, examples = set(), defaultdict(list)
    with gzip.open(SERVICES, "rt", encoding="utf-8") as lines:
        for turn in (turn for line in lines for turn in json.loads(line)["turns"]):
            for slot in turn.get("slots", []):
                examples[slot["name"]].append(turn["text"][slot["start"] : slot["end"]])
            spellings |= {
                (n, *texts) for n, texts in turn.get("state", {}).items() if isinstance(texts, list)
            }
    normaliser, today = Normaliser(infer_value_types(examples), {}), datetime(2019, 3, 1)
    compared = 0
    for name, *texts in spellings:
        values = [actual for text in texts if (actual := normaliser.value(name, text, today)) != text]
        assert len(set(values)) <= 1, texts
        compared += len(values) > 1
    assert compared > 50


@pytest.mark.parametrize(
    "meta", [{"Call Date": "2026-03-14"}, {"callDate": "2026-01-01", "date": "2026-03-14"}]
)
def test_reference_time_comes_from_the_first_date_field_in_any_spelling(meta):
    assert ReferenceTimes(["date"]).get_reference_time(Dialogue([Turn("")], meta=meta)) == datetime(
        2026, 3, 14
    )
