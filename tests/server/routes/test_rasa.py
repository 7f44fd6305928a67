"""The routes of Rasa's NLU API."""

import time

import pytest

import turnsense


def parse_message(client, text, sender_id=None):
    return client.post("/model/parse", json={"text": text, "message_id": sender_id, "token": None}).json()


def test_each_sender_has_a_context_that_includes_bot_turns(create_client, sample_model):
    client = create_client(sample_model)
    parse_message(client, "I need to send money to Ana", "ana")
    assert parse_message(client, "🙂🙂 fly to Oslo", "ben")["entities"][0]["start"] == 10
    client.post("/conversations/ana/turns", json={"speaker": "agent", "text": "How much?"})
    parse = parse_message(client, "40", "ana")
    assert (parse["text"], parse["intent"]["name"]) == ("40", "send_money")
    assert parse["intent"] == parse["intent_ranking"][0]
    assert [(entity["entity"], entity["value"], entity["normalised"]) for entity in parse["entities"]] == [
        ("amount", "40", 40)
    ]
    assert parse["state"] == {"payee": "Ana", "amount": "40"}


def test_message_without_sender_has_no_context(create_client, sample_model):
    client = create_client(sample_model)
    assert parse_message(client, ["I need to send money to Ana"])["state"] == {"payee": "Ana"}
    parse = parse_message(client, "how long do I boil an egg")
    assert (parse["intent"]["name"], parse["entities"], parse["state"]) == ("nlu_fallback", [], {})


def test_restart_or_turn_limit_starts_new_conversation(create_client, sample_model):
    client = create_client(sample_model, turns=2)
    states = [
        parse_message(client, text, 7).get("state")
        for text in ("fly to Oslo", "/restart", "", "fly to Oslo", "")
    ]
    assert states == [{"city.to": "Oslo"}, None, {}, {"city.to": "Oslo"}, {}]


def test_token_is_accepted_in_query_or_body(create_client):
    client, body = create_client(token="secret"), {"text": "hello"}
    assert client.post("/model/parse?token=secret", json=body).status_code == 200
    assert client.post("/model/parse", json=body | {"token": "secret"}).status_code == 200
    error = client.post("/model/parse?token=wrong", json=body | {"token": "wrong"}).json()
    assert (error["code"], error["status"], error["reason"]) == (401, "failure", "NotAuthenticated")
    assert client.get("/version").json()["minimum_compatible_version"] == "3.6.21"
    assert set(client.get("/status?token=secret").json()) == {
        "model_file",
        "model_id",
        "num_active_training_jobs",
    }


def read_texts(client, sender_id):
    return [turn["text"] for turn in client.get(f"/conversations/{sender_id}").json().get("turns", [])]


@pytest.mark.parametrize(
    "sender_id", ["default", "None", "undefined", "b2831e73-1407-4ba0-a861-0f30a42a2a5a"]
)
def test_placeholder_sender_id_shares_no_context(create_client, sender_id):
    client = create_client()
    parse_message(client, "send 40 to Ana", sender_id)
    assert parse_message(client, "yes", sender_id) == parse_message(client, "yes")
    assert read_texts(client, sender_id) == []


@pytest.mark.parametrize(
    ("session_seconds", "expected"), [(None, ["third"]), (0, ["first", "second", "bot", "third"])]
)
def test_session_expires_after_the_last_user_message(create_client, monkeypatch, session_seconds, expected):
    client, start_time = create_client(session_seconds=session_seconds), time.time()

    def set_clock(minutes):
        monkeypatch.setattr(time, "time", lambda: start_time + 60 * minutes)

    parse_message(client, "first", "ana")
    set_clock(59)
    parse_message(client, "second", "ana")
    set_clock(110)
    client.post("/conversations/ana/turns", json={"speaker": "agent", "text": "bot"})
    assert read_texts(client, "ana") == ["first", "second", "bot"]
    set_clock(120)
    parse_message(client, "third", "ana")
    assert read_texts(client, "ana") == expected


def test_message_is_parsed_without_context_at_the_conversation_limit(create_client):
    client = create_client(conversations=1)
    parse_message(client, "hello", "ana")
    assert parse_message(client, "send 40 to Ana", "ben") == parse_message(client, "send 40 to Ana")


def test_built_in_entities_have_ducklings_form_and_settings_survive_a_reload(create_client, tiny_model):
    client = create_client(turnsense.load(tiny_model.path, entities="money", threshold=1))
    assert client.post("/model/reload").status_code == 200
    parse = parse_message(client, "hmm $40")
    (entity,) = [entity for entity in parse["entities"] if entity["extractor"] == "DucklingEntityExtractor"]
    assert (entity["entity"], entity["value"], entity["additional_info"]["unit"]) == (
        "amount-of-money",
        40,
        "$",
    )
    assert parse["intent"]["name"] == "nlu_fallback"
    turn = client.post("/conversations/a/turns", json={"text": "hmm $40"}).json()["turn"]
    assert [(entity["type"], entity["value"]) for entity in turn["entities"]] == [("money", 40)]
