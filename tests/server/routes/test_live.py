"""Conversations that the server stores."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest

import turnsense
from turnsense.dialogue import Dialogue, LabelDetail, to_dict
from turnsense.runtime.conversation import Conversation
from turnsense.server import conversation_loader, stored_conversations

PAYMENT_TEXTS = ("I need to send money to Ana", "How much?", "40")
WEBSOCKET_URL = "ws://localhost:8000/conversations/a/turns"


def post_turn(client, text, speaker="user", conversation_id="a", **fields):
    return client.post(
        f"/conversations/{conversation_id}/turns", json={"speaker": speaker, "text": text} | fields
    )


def post_turns(client, texts, **fields):
    return [
        post_turn(client, *arguments, **fields).json() for arguments in zip(texts, cycle(("user", "agent")))
    ]


def tag_with_library(model, texts):
    conversation = model.conversation()
    return [to_dict(conversation.add(*arguments)) for arguments in zip(cycle(("user", "agent")), texts)]


def test_live_turns_match_the_library(create_client, other_tiny_model, assistant_dialogues):
    client, texts = create_client(other_tiny_model), [turn.text for turn in assistant_dialogues[0].turns]
    responses, expected = (
        post_turns(client, texts, conversation_id="web/ä 1"),
        tag_with_library(other_tiny_model, texts),
    )
    assert responses == [{"number": index, "turn": turn} for index, turn in enumerate(expected)]
    assert client.get("/conversations/web%2Fä 1").json() == {"id": "web/ä 1", "turns": expected}


def test_offsets_are_code_points(create_client, sample_model):
    (slot,) = post_turn(create_client(sample_model), "🙂🙂 fly to Oslo").json()["turn"]["slots"]
    assert (slot["start"], slot["end"], slot["text"]) == (10, 14, "Oslo")


@pytest.mark.parametrize("text", ["how long do I boil an egg", ""])
def test_out_of_scope_turn_keeps_the_state(create_client, sample_model, text):
    turn = post_turns(create_client(sample_model), [*PAYMENT_TEXTS[:2], text])[-1]["turn"]
    assert (turn["intent"], turn["slots"], turn["state"]) == (None, [], {"payee": "Ana"})


def test_findings_match_the_library(create_client, tiny_findings_model):
    client, conversation = create_client(tiny_findings_model), tiny_findings_model.conversation()
    for speaker, text in (("doctor", "Any fever?"), ("patient", "No."), ("patient", "I have a cough.")):
        assert post_turn(client, text, speaker).json()["turn"] == to_dict(conversation.add(speaker, text))


def test_retried_turn_is_added_once_across_servers(create_client, sample_model):
    first_client, second_client = create_client(sample_model), create_client(sample_model)
    first_response = post_turn(first_client, PAYMENT_TEXTS[0], id="x")
    post_turn(first_client, PAYMENT_TEXTS[1], "agent", id=0)
    assert post_turn(second_client, PAYMENT_TEXTS[0], id="x").content == first_response.content
    assert post_turn(second_client, PAYMENT_TEXTS[1], "agent", id=0).json()["number"] == 1
    assert post_turn(second_client, "something else", id="x").status_code == 409
    assert post_turn(second_client, "40").json()["turn"]["state"] == {"payee": "Ana", "amount": "40"}


def test_concurrent_turns_are_serialised(create_client, tiny_model):
    clients = create_client(), create_client()
    with ThreadPoolExecutor(12) as pool:  # each turn goes to both servers at once
        responses = list(
            pool.map(
                lambda index: post_turn(clients[index % 2], f"send {index // 2}", id=index // 2).json(),
                range(24),
            )
        )
    assert responses[::2] == responses[1::2]
    turns = [response["turn"] for response in sorted(responses[::2], key=lambda response: response["number"])]
    assert clients[0].get("/conversations/a").json()["turns"] == turns
    conversation = tiny_model.conversation()
    assert turns == [to_dict(conversation.add("user", turn["text"])) for turn in turns]


def test_websocket_responds_in_order_and_survives_invalid_message(create_client, sample_model):
    client = create_client(sample_model)
    post_turn(client, PAYMENT_TEXTS[0])
    with client.websocket_connect(WEBSOCKET_URL) as socket:
        socket.send_json({"speaker": "agent", "text": PAYMENT_TEXTS[1]})
        socket.send_text("{")
        socket.send_json({"speaker": "user", "text": "40"}, mode="binary")
        responses = [socket.receive_json() for _ in range(3)]
    assert [response.get("number", response.get("error")) for response in responses] == [1, "bad_request", 2]
    assert responses[2]["turn"]["state"] == {"payee": "Ana", "amount": "40"}


def test_first_turn_sets_speakers_and_now(create_client, sample_model):
    client, settings = create_client(sample_model), {"speakers": {"Kim": "agent"}, "now": "2026-03-14"}
    assert post_turn(client, "hello", now="soon").status_code == 422
    assert post_turn(client, "hello", speakers={"Kim": "pilot"}).status_code == 422
    assert post_turn(client, PAYMENT_TEXTS[0], "Kim", **settings).json()["turn"]["speaker_role"] == "agent"
    (slot,) = post_turn(client, "move my appointment to Friday", **settings).json()["turn"]["slots"]
    assert slot["value"] == "2026-03-20"
    assert post_turn(client, "hello", now="2026-03-15").status_code == 409


def test_deleted_conversation_restarts_at_zero(create_client):
    client = create_client()
    post_turn(client, PAYMENT_TEXTS[0])
    assert [client.delete("/conversations/a").status_code for _ in range(2)] == [204, 404]
    assert client.get("/conversations/a").status_code == 404
    assert post_turn(client, "hello").json()["number"] == 0


def test_limits_reject_requests_without_data_loss(create_client):
    client = create_client(turns=2, conversations=1)
    assert post_turn(client, "x" * 20_001).status_code == 413
    assert post_turn(client, "hello", conversation_id="x" * 257).status_code == 422
    assert [post_turn(client, "hello", id=id).status_code for id in (0, 1, 2, 1)] == [200, 200, 413, 200]
    rejected_response = post_turn(client, "hello", conversation_id="b")
    assert (rejected_response.status_code, rejected_response.headers["retry-after"]) == (429, "1")
    assert len(client.get("/conversations/a").json()["turns"]) == 2


def test_full_queue_returns_429_and_health_stays_200(create_client, monkeypatch):
    client, started, can_continue = create_client(queue=1), threading.Event(), threading.Event()
    monkeypatch.setattr(
        stored_conversations, "check_settings_unchanged", lambda *_: (started.set(), can_continue.wait(30))
    )
    with ThreadPoolExecutor() as pool:
        slow_request = pool.submit(post_turn, client, "hello")
        assert started.wait(30)
        statuses = (
            post_turn(client, "hello", conversation_id="b").status_code,
            client.get("/health").status_code,
        )
        can_continue.set()
    assert (*statuses, slow_request.result().status_code) == (429, 200, 200)


def test_reload_replaces_model_without_failed_requests(create_client, tiny_model, other_tiny_model, tmp_path):
    model_directory = shutil.copytree(tiny_model.path, tmp_path / "model")
    client, texts = create_client(turnsense.load(model_directory)), ["A table for two", "Where?", "In Leeds"]
    post_turns(client, texts[:2])
    shutil.copytree(other_tiny_model.path, model_directory, dirs_exist_ok=True)
    with ThreadPoolExecutor() as pool:
        reload_request = pool.submit(client.post, "/model/reload")
        while not reload_request.done():
            assert post_turn(client, "hello", conversation_id="b").status_code == 200
    assert reload_request.result().json()["card"]["fingerprint"] == other_tiny_model.card.fingerprint
    assert post_turn(client, texts[2]).json()["turn"] == tag_with_library(other_tiny_model, texts)[2]


@pytest.mark.parametrize("file_name", ["schema.json", "turns.onnx"])
@pytest.mark.parametrize("damage", ["truncated", "replaced"])
def test_reload_of_damaged_model_keeps_active_model(
    create_client, tiny_model, other_tiny_model, tmp_path, file_name, damage
):
    model_directory = shutil.copytree(tiny_model.path, tmp_path / "model")
    client = create_client(turnsense.load(model_directory))
    content = b"" if damage == "truncated" else (other_tiny_model.path / file_name).read_bytes()
    (model_directory / file_name).write_bytes(content)
    assert client.post("/model/reload").status_code == 409
    turns = [response["turn"] for response in post_turns(client, PAYMENT_TEXTS)]
    assert turns == tag_with_library(tiny_model, PAYMENT_TEXTS)


def test_replay_reads_last_turns_and_keeps_turn_indices(
    create_client, sample_model, other_tiny_model, monkeypatch
):
    monkeypatch.setattr(stored_conversations, "REPLAY_TURN_COUNT", 2)
    post_turns(create_client(other_tiny_model), ["fly to Oslo", "When?", *PAYMENT_TEXTS[:2]])
    details = post_turn(create_client(sample_model), "40").json()["turn"]["state_details"]
    assert {name: detail["turn"] for name, detail in details.items()} == {"payee": 2, "amount": 4}


def test_responses_have_the_dialogue_labels_so_far(create_client, monkeypatch):
    details = {"reason": LabelDetail(0.9, [0])}
    results = (Dialogue([], labels={"reason": reason}, label_details=details) for reason in "abcd")
    monkeypatch.setattr(Conversation, "get_result", lambda _: next(results))
    monkeypatch.setattr(conversation_loader, "get_card_fields", lambda *_: {"reason": []})
    client = create_client()
    first_response = post_turn(client, "hello", id=0).json()
    responses = [
        first_response,
        post_turn(client, "my bill").json(),
        client.get("/conversations/a").json(),
        client.post("/turns", json={"text": "hello"}).json(),
    ]
    assert [response["labels"]["reason"] for response in responses] == list("abcd")
    assert post_turn(client, "hello", id=0).json() == first_response
