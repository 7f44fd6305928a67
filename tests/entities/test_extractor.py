import sys
from datetime import date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense import InputError
from turnsense.entities import ENTITY_TYPES, convert_to_duckling, extract_entities
from turnsense.entities.matcher import find_matches

WEDNESDAY = datetime(2025, 3, 12, 10, 5)


def create_range(start, end):
    return {"from": start, "to": end}


# Type -> a text with exactly one entity -> its value.
EXPECTED_VALUES = {
    "number": {
        "1,500": 1500,
        "1,00,000": 100_000,
        "1 234 567": 1_234_567,
        "1.200,50": 1200.5,
        "19.99": 19.99,
        "-7": -7,
        "2.5k": 2500,
        "3M": 3_000_000,
        "1.5 billion": 1_500_000_000,
        "2 thousand 500": 2500,
        "three hundred, um, and twelve": 312,
        "twenty-five hundred": 2500,
        "half a million": 500_000,
        "two and three quarters": 2.75,
        "oh point oh five": 0.05,
        "3/4": 0.75,
        "seven fifths": 1.4,
        "2^10": 1024,
        "a dozen eggs": 12,
        "nine four one double two": 94122,
        "it weighs 5kg": 5,
        "she is 30 years old": 30,
        "I gained 10 pounds": 10,
        "one morning": 1,
        "my account is 5550100123": 5550100123,
    },
    "ordinal": {"the 3rd floor": 3, "the twenty-second caller": 22, "one hundred and first": 101},
    "date": {
        "tomorrow": "2025-03-13",
        "Sept. 3rd": "2025-09-03",
        "Fri., 14 Mar 2025": "2025-03-14",
        "15-Mar-24": "2024-03-15",
        "July fourth nineteen seventy six": "1976-07-04",
        "on 3/25": "2025-03-25",
        "the 20th": "2025-03-20",
        "the last Friday of next month": "2025-04-25",
        "a week on Friday": "2025-03-21",
        "1 day before tomorrow": "2025-03-12",
        "two Mondays ago": "2025-03-03",
        "3 days before Christmas": "2025-12-22",
        "Good Friday 2024": "2024-03-29",
        "Thanksgiving": "2025-11-27",
        "Monday": "2025-03-17",
        "I ordered it on Monday": "2025-03-10",
        "On Monday my card stopped": "2025-03-10",
        "it has hurt since Friday": "2025-03-07",
        "I moved here on June 5th": "2024-06-05",
        "I'll leave on December 1st": "2025-12-01",
        "I booked a table for Friday": "2025-03-14",
        "I want it delivered on Friday": "2025-03-14",
        "are you closed on Friday": "2025-03-14",
        "I called earlier, can I come on Friday": "2025-03-14",
    },
    "time": {
        "eleven a m": "11:00",
        "7.30 P.M.": "19:30",
        "3:18a": "03:18",
        "15:23:24": "15:23:24",
        "1400 hours": "14:00",
        "oh eight hundred hours": "08:00",
        "7 in the late afternoon": "19:00",
        "20 to 2 am": "01:40",
        "5ish in the afternoon": "17:00",
        "twelve noon": "12:00",
    },
    "datetime": {
        "Friday at nine forty five am": "2025-03-14T09:45",
        "at 8 tonight": "2025-03-12T20:00",
        "2025-06-01T09:30": "2025-06-01T09:30",
        "an hour and a half ago": "2025-03-12T08:35",
        "right now": "2025-03-12T10:05",
    },
    "duration": {
        "for two weeks": "P2W",
        "1 hour and 20 minutes": "PT1H20M",
        "three quarters of an hour": "PT45M",
        "a year and a half": "P1Y6M",
        "it arrived in 3 days": "P3D",
        "it broke a week later": "P1W",
    },
    "range": {
        "next week": create_range("2025-03-17", "2025-03-23"),
        "Q4 2024": create_range("2024-10-01", "2024-12-31"),
        "what did I spend in November": create_range("2024-11-01", "2024-11-30"),
        "the last 10 days": create_range("2025-03-02", "2025-03-12"),
        "from Friday to Monday": create_range("2025-03-14", "2025-03-17"),
        "from the 28th to the 3rd of May": create_range("2025-04-28", "2025-05-03"),
        "July 13-15, 2026": create_range("2026-07-13", "2026-07-15"),
        "9 to 5 pm": create_range("09:00", "17:00"),
        "after 7 pm": create_range("19:00", None),
        "tomorrow between 2 and 4 pm": create_range("2025-03-13T14:00", "2025-03-13T16:00"),
        "tomorrow afternoon": create_range("2025-03-13T12:00", "2025-03-13T18:00"),
        "2 to 3 million": create_range(2_000_000, 3_000_000),
        "2-3 days": create_range("P2D", "P3D"),
    },
    "email": {
        "write to Ann.Lee+bank@example.co.uk.": "Ann.Lee+bank@example.co.uk",
        "it's ann dot lee four two at example dot com": "ann.lee42@example.com",
    },
    "phone": {
        "(650) 555-0123": "6505550123",
        "+44 20 7946 0958": "+442079460958",
        "07700 900123": "07700900123",
        "six five oh, uh, triple five, oh one two three": "6505550123",
    },
    "url": {
        "see https://example.com/a?b=1.": "https://example.com/a?b=1",
        "visit us at example dot org slash help": "example.org/help",
    },
}


@pytest.mark.parametrize(
    ("entity_type", "text", "expected"),
    [(name, *case) for name, cases in EXPECTED_VALUES.items() for case in cases.items()],
)
def test_unambiguous_phrase_has_expected_value(entity_type, text, expected):
    [entity] = extract_entities(text, now=WEDNESDAY)
    assert (entity.type, entity.value, entity.candidates) == (entity_type, expected, None)
    assert type(entity.value) is type(expected)


@pytest.mark.parametrize(
    ("text", "amount", "currency"),
    [
        ("a hundred and nine dollars", 109, "USD"),
        ("640€", 640, "EUR"),
        ("Rs. 2 lakh", 200_000, "INR"),
        ("$1.2m", 1_200_000, "USD"),
        ("two pounds fifty", 2.5, "GBP"),
        ("20 dollars and 43 cents", 20.43, "USD"),
        ("A$20", 20, "AUD"),
        ("50p", 0.5, "GBP"),
        ("3 Canadian dollars", 3, "CAD"),
        ("five grand", 5000, None),
    ],
)
def test_money_has_amount_and_currency(text, amount, currency):
    [entity] = extract_entities(text)
    assert (entity.type, entity.text, entity.value, entity.currency) == ("money", text, amount, currency)


@pytest.mark.parametrize(
    ("text", "candidates"),
    [
        ("at 7", ["07:00", "19:00"]),
        ("03/04/2025", ["2025-03-04", "2025-04-03"]),
        ("next Friday", ["2025-03-21", "2025-03-14"]),
        ("I ordered it for Friday", ["2025-03-14", "2025-03-07"]),
        ("1.200", [1.2, 1200]),
        ("nineteen ninety nine dollars", [1999, 19.99]),
        ("007", [7, "007"]),
        ("4111111111111111", ["4111111111111111"]),
        ("7 pm EST", ["19:00"]),
        ("ann lee at gmail dot com", ["annlee@gmail.com", "lee@gmail.com"]),
        ("I was born on May 2", None),
        ("February 30th", None),
        ("a few days ago", None),
    ],
)
def test_ambiguous_phrase_has_candidates_and_no_value(text, candidates):
    [entity] = extract_entities(text, now=WEDNESDAY)
    assert (entity.value, entity.candidates) == (None, candidates)


@pytest.mark.parametrize(
    "text",
    ["May I march on?", "he sat in the sun", "which one", "my first name", "covid-19", "B12", "good morning"],
)
def test_homograph_is_not_an_entity(text):
    assert extract_entities(text, now=WEDNESDAY) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a table for 2 tomorrow", [("number", "2"), ("date", "tomorrow")]),
        ("move it from Monday to Friday", [("date", "Monday"), ("date", "Friday")]),
        ("2 $5 bills", [("number", "2"), ("money", "$5")]),
        ("one, two, three", [("number", "one"), ("number", "two"), ("number", "three")]),
        ("İ🙂 5 €, then 6", [("money", "5 €"), ("number", "6")]),
    ],
)
def test_adjacent_entities_stay_separate(text, expected):
    assert [(entity.type, entity.text) for entity in extract_entities(text, now=WEDNESDAY)] == expected


def test_relative_date_has_no_value_without_reference_time():
    assert [entity.value for entity in extract_entities("tomorrow or 4 July 1976")] == [None, "1976-07-04"]


@pytest.mark.parametrize("now", [date(2025, 3, 12), "2025-03-12", "2025-03-12T23:30+05:00"])
def test_reference_time_may_be_a_date_or_a_string(now):
    assert extract_entities("tomorrow", now=now)[0].value == "2025-03-13"


def test_unselected_type_yields_parts_with_inherited_values():
    entities = extract_entities("tonight at 8, or 5 to 7 pm, for $20", WEDNESDAY, types="date, time")
    assert [(entity.text, entity.value) for entity in entities] == [
        ("tonight", "2025-03-12"),
        ("8", "20:00"),
        ("5", "17:00"),
        ("7 pm", "19:00"),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"types": "colour"}, "Unknown entity type"), ({"now": "soon"}, "now must"), ({"text": 5}, "text must")],
)
def test_invalid_argument_raises_input_error(arguments, message):
    with pytest.raises(InputError, match=message):
        extract_entities(**{"text": "today"} | arguments)


WORDS = sorted({word for cases in EXPECTED_VALUES.values() for text in cases for word in text.split()})
TEXTS = st.text() | st.lists(st.sampled_from(WORDS) | st.integers(0).map(str), max_size=9).map(" ".join)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(TEXTS, st.none() | st.datetimes(), st.none() | st.sets(st.sampled_from(ENTITY_TYPES)))
def test_entities_have_valid_ordered_offsets(text, now, types):
    entities, previous_end = extract_entities(text, now, types=types), 0
    for entity in entities:
        assert previous_end <= entity.start < entity.end <= len(text)
        assert entity.text == text[entity.start : entity.end]
        assert types is None or entity.type in types
        assert entity.value is None or entity.candidates is None
        previous_end = entity.end
    assert len(convert_to_duckling(entities, now)) <= len(entities)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.integers(0, 10**12), st.integers(0, 99))
def test_formatted_amount_round_trips(units, cents):
    [entity] = extract_entities(f"send ${units:,}.{cents:02} today.", types=["money"])
    assert entity.value == float(f"{units}.{cents:02}")


def count_calls(text):
    call_count = 0

    def count_call(*_):
        nonlocal call_count
        call_count += 1

    find_matches.cache_clear()
    sys.setprofile(count_call)
    try:
        extract_entities(text, WEDNESDAY)
    finally:
        sys.setprofile(None)
    return call_count


@pytest.mark.parametrize("unit", ["one ", "1 ", "2 days after ", "May 5 to ", "a dot com at ", "9"])
def test_call_count_is_linear_in_text_length(unit):
    count_calls(unit)  # builds the grammar
    assert count_calls(unit * 400) < 5 * count_calls(unit * 100)


@pytest.mark.parametrize("marked", ["\u200b9th", "\u202a9th\u202c", "**9th**"])
def test_formatting_marks_do_not_change_an_entity(marked):
    now = datetime(2026, 3, 5)
    (entity,) = extract_entities(f"book it on the {marked} please", now)
    assert (entity.type, entity.value) == ("date", "2026-03-09")
