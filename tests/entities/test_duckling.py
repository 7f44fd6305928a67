from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from turnsense.entities import convert_to_duckling, extract_entities

NOW = datetime(2025, 3, 12, 10, 5, tzinfo=ZoneInfo("Europe/Berlin"))


def convert_text(text):
    return convert_to_duckling(extract_entities(text, NOW), NOW)


def test_money_has_the_keys_of_a_rasa_entity():
    assert convert_text("pay $25") == [
        {
            "start": 4,
            "end": 7,
            "text": "$25",
            "value": 25,
            "confidence": 1.0,
            "additional_info": {"value": 25, "type": "value", "unit": "$"},
            "entity": "amount-of-money",
            "extractor": "DucklingEntityExtractor",
        }
    ]


@pytest.mark.parametrize(
    ("text", "value", "grain"),
    [
        ("tomorrow", "2025-03-13T00:00:00.000+01:00", "day"),
        ("9 am", "2025-03-13T09:00:00.000+01:00", "hour"),
        ("7:30 pm", "2025-03-12T19:30:00.000+01:00", "minute"),
        ("next week", "2025-03-17T00:00:00.000+01:00", "week"),
        ("next month", "2025-04-01T00:00:00.000+02:00", "month"),
    ],
)
def test_time_has_offset_and_grain(text, value, grain):
    [entity] = convert_text(text)
    info = {"value": value, "grain": grain, "type": "value"}
    assert (entity["entity"], entity["value"]) == ("time", value)
    assert entity["additional_info"] == info | {"values": [info]}


def test_interval_end_is_exclusive():
    [entity] = convert_text("March 20 to 22")
    assert entity["value"] == {"from": "2025-03-20T00:00:00.000+01:00", "to": "2025-03-23T00:00:00.000+01:00"}
    assert entity["additional_info"]["type"] == "interval"


def test_ambiguous_time_lists_candidates_without_a_value():
    [entity] = convert_text("at 7")
    assert entity["value"] is None
    assert [info["value"][:16] for info in entity["additional_info"]["values"]] == [
        "2025-03-13T07:00",
        "2025-03-12T19:00",
    ]


def test_duration_uses_its_smallest_unit():
    info = convert_text("for an hour and a half")[0]["additional_info"]
    assert (info["value"], info["unit"], info["normalized"]["value"]) == (90, "minute", 5400)


def test_number_range_is_omitted():
    assert convert_text("10-20") == []
