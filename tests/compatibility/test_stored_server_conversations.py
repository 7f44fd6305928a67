"""Conversation databases and `saved` tokens of each release."""

import pytest
from fastapi.testclient import TestClient

import turnsense
from turnsense.server.app import create_app

CONVERSATION_PATH = "/conversations/Customer-17"

pytestmark = pytest.mark.parametrize(
    ("version", "name"), [("v1", "rule-state"), ("v1", "findings"), ("v2", "dialogue")]
)


@pytest.fixture
def client(name, copy_fixture):
    app = create_app(turnsense.load(copy_fixture(f"models/{name}")), store=copy_fixture(f"server/{name}.db"))
    with TestClient(app, base_url="http://localhost") as client:
        yield client


@pytest.fixture
def expected(name, read_fixture):
    return read_fixture(f"server/{name}.expected.json")


def post_turn(client, path, turn, **fields):
    response = client.post(path, json={"speaker": turn["speaker"], "text": turn["text"], **fields})
    assert response.status_code == 200, response.text
    return response.json()


def test_database_returns_stored_turns(client, expected, assert_preserved, assert_predicted):
    dialogue = client.get(CONVERSATION_PATH).json()
    assert_preserved(dialogue["turns"], expected["dialogue"]["turns"])
    assert_predicted(dialogue, expected["dialogue"])


def test_database_recognises_stored_turn_ids(client, expected, assert_preserved):
    for index, stored_response in enumerate(expected["stored_responses"]):
        response = post_turn(
            client, f"{CONVERSATION_PATH}/turns", stored_response["turn"], id=f"turn-{index}"
        )
        assert_preserved(response, stored_response)


def test_database_conversation_continues(client, expected, assert_predicted):
    for expected_response in expected["next_responses"]:
        response = post_turn(client, f"{CONVERSATION_PATH}/turns", expected_response["turn"])
        assert_predicted(response, expected_response)


def test_saved_token_continues(name, client, expected, copy_fixture, assert_predicted):
    token = copy_fixture(f"server/{name}.token.txt").read_text("ascii")
    for expected_response in expected["next_responses"]:
        response = post_turn(client, "/turns", expected_response["turn"], saved=token)
        assert_predicted(response, expected_response)
        token = response["saved"]
