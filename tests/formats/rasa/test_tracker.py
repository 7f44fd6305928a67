import json

import pytest

from turnsense.dialogue import Turn
from turnsense.formats import row_groups

SESSION_STARTED = {"event": "session_started", "timestamp": 1e9}


def create_event(kind, text, seconds=0, **fields):
    return {"event": kind, "text": text, "timestamp": 1e9 + seconds, **fields}


@pytest.fixture
def load_texts(load_dialogues):
    def load_texts(*events):
        return [
            [turn.text for turn in dialogue.turns]
            for dialogue in load_dialogues("a.json", {"events": events})
        ]

    return load_texts


def test_tracker_and_event_stream_yield_one_dialogue_per_session(load_dialogues):
    events = [
        SESSION_STARTED,
        create_event("user", "to Oslo"),
        {"event": "action", "timestamp": 1e9 + 1, "name": "utter_when"},
        create_event("bot", "When?", 2),
        SESSION_STARTED,
        create_event("user", "eggs", 9),
    ]
    first, second = load_dialogues("a.json", {"sender_id": "s", "events": events})
    assert first.turns == [Turn("to Oslo", "user", 0), Turn("When?", "bot", 2)]
    assert (first.id, second.id) == ("s", "s/2")
    stream = "\n".join(json.dumps(event | {"sender_id": "s"}) for event in events)
    assert load_dialogues("b.jsonl", stream) == [first, second]


def test_predictions_are_stored_as_source_fields(load_dialogues):
    entities = [{"entity": "day", "start": 5, "end": 11, "value": "Sunday"}]
    parse_data = {
        "intent": {"name": "faq", "confidence": 0.9},
        "entities": entities,
        "response_selector": {
            "all_retrieval_intents": ["chat", "faq"],
            "chat": {"response": {"intent_response_key": "chat/name"}},
            "faq": {"response": {"intent_response_key": "faq/hours"}},
        },
    }
    (dialogue,) = load_dialogues(
        "a.json", {"events": [create_event("user", "open Sunday?", parse_data=parse_data)]}
    )
    extra = {"source_intent": "faq/hours", "source_confidence": 0.9, "source_entities": entities}
    assert dialogue.turns == [Turn("open Sunday?", "user", 0, extra=extra)]


def test_default_session_timeout_applies_only_without_session_events(load_texts):
    events = [create_event("user", text, seconds) for text, seconds in (("a", 0), ("b", 3000), ("c", 7000))]
    assert load_texts(*events) == [["a", "b"], ["c"]]
    assert load_texts(SESSION_STARTED, *events) == [["a", "b", "c"]]


def test_external_events_are_skipped(load_texts, caplog):
    reminder = create_event("user", "EXTERNAL: remind", metadata={"is_external": True})
    assert load_texts(reminder, create_event("bot", "Time to go.")) == [["Time to go."]]
    assert "External events" in caplog.text


@pytest.mark.parametrize(
    ("message", "intent", "expected"),
    [
        ('/pick{"size":"L"}', "pick", ["Large"]),
        ("/SetSlots(size=S)", None, ["Small"]),
        ("/greet", "greet", []),
        ('/pick{"size": "M"} medium please', "pick", ["medium please"]),
        ("/greet hello there", "greet", ["/greet hello there"]),
        ("/usr/bin", "nlu_fallback", ["/usr/bin"]),
    ],
)
def test_payload_is_replaced_by_button_title(load_texts, message, intent, expected):
    data = {
        "buttons": [{"title": "Large", "payload": '/pick{"size": "L"}'}],
        "elements": [{"buttons": [{"title": "Small", "payload": "/SetSlots(size=S)"}]}],
    }
    assert load_texts(
        create_event("bot", "Size?"),
        create_event("bot", None, data=data),
        create_event("user", message, parse_data={"intent": {"name": intent}}),
    ) == [["Size?", *expected]]


def test_event_name_case_and_millisecond_timestamps_are_normalised(load_dialogues):
    events = [
        {"event": "User ", "text": "a", "timestamp": 1e12},
        {"event": "BOT", "text": "b", "timestamp": 1e12 + 500},
    ]
    assert load_dialogues("a.json", {"events": events})[0].turns == [
        Turn("a", "user", 0),
        Turn("b", "bot", 0.5),
    ]


def test_event_stream_larger_than_row_buffer_yields_equal_dialogues(load_dialogues, monkeypatch):
    events = [
        SESSION_STARTED,
        create_event("user", "Hi", input_channel="web"),
        create_event("bot", "Hello", 1),
    ]
    stream = "\n".join(json.dumps(event | {"sender_id": sender}) for event in events for sender in "ab")
    expected = load_dialogues("a.jsonl", stream)
    monkeypatch.setattr(row_groups, "_MAX_BUFFERED_ROW_COUNT", 2)
    assert [len(dialogue.turns) for dialogue in expected] == [2, 2]
    assert load_dialogues("a.jsonl", stream) == expected
