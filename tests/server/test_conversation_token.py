"""Stateless conversations and their `saved` token."""

import hashlib
import json
from itertools import cycle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense import InputError
from turnsense.dialogue import to_dict
from turnsense.server import conversation_token
from turnsense.server.conversation_loader import ConversationLoader, ConversationSnapshot, RawTurn
from turnsense.server.errors import ApiError
from turnsense.server.schemas import StatelessTurnRequest

PAYMENT_TEXTS = ("I need to send money to Ana", "How much?", "40")


def post_stateless_turns(clients, texts, speakers=("user", "agent")):
    response = {}
    for client, speaker, text in zip(cycle(clients), cycle(speakers), texts):
        response = client.post(
            "/turns", json={"speaker": speaker, "text": text, "saved": response.get("saved")}
        ).json()
    return response


def test_replicas_alternate_and_store_nothing(create_client, other_tiny_model, assistant_dialogues):
    replicas, conversation = (
        (create_client(other_tiny_model), create_client(other_tiny_model)),
        other_tiny_model.conversation(),
    )
    texts = [turn.text for turn in assistant_dialogues[0].turns[:5]]
    expected = [conversation.add(*arguments) for arguments in zip(cycle(("user", "agent")), texts)][-1]
    response = post_stateless_turns(replicas, texts)
    assert (response["number"], response["turn"]) == (len(texts) - 1, to_dict(expected))
    assert "turnsense_conversations 0.0" in replicas[0].get("/metrics").text


def test_token_resumes_under_another_model(create_client, other_tiny_model, sample_model):
    old_client = create_client(other_tiny_model)
    assert post_stateless_turns([old_client, old_client, create_client(sample_model)], PAYMENT_TEXTS)["turn"][
        "state"
    ] == {"payee": "Ana", "amount": "40"}


def test_oversized_memory_is_rebuilt_by_replay(create_client, sample_model, monkeypatch):
    monkeypatch.setattr(conversation_token, "_MAX_MEMORY_LENGTH", 10)
    response = post_stateless_turns([create_client(sample_model)], PAYMENT_TEXTS)
    assert response["turn"]["state"] == {"payee": "Ana", "amount": "40"}
    assert len(response["saved"]) < 400


def test_damaged_token_is_rejected(tiny_model):
    loader = ConversationLoader(tiny_model, bool)
    saved = conversation_token.tag_stateless_turn(
        loader, b"key", StatelessTurnRequest(text=PAYMENT_TEXTS[0])
    ).saved

    @settings(derandomize=True, max_examples=200, deadline=None)
    @given(st.integers(2, len(saved) - 5), st.integers(0, 900), st.text(max_size=3))
    def assert_rejected(start, length, inserted):
        if (damaged_token := saved[:start] + inserted + saved[start + length :]) != saved:
            with pytest.raises(ApiError, match="damaged"):
                conversation_token.tag_stateless_turn(
                    loader, b"key", StatelessTurnRequest(text="40", saved=damaged_token)
                )

    assert_rejected()


@pytest.mark.parametrize(
    ("saved", "message"), [("{}", "damaged"), ("1.0.é", "damaged"), ("2.0.AA==", "format 2")]
)
def test_malformed_token_is_rejected(create_client, saved, message):
    response = create_client().post("/turns", json={"text": "hello", "saved": saved})
    assert (response.status_code, message in response.json()["message"]) == (422, True)


def test_invalid_memory_is_rejected_even_with_valid_signature(create_client, tiny_findings_model):
    client, conversation, key = (
        create_client(tiny_findings_model),
        tiny_findings_model.conversation(),
        conversation_token.derive_hmac_key(tiny_findings_model.path),
    )
    conversation.add("doctor", "Any fever?")
    memory, loader_fingerprint = (
        json.loads(conversation.save()),
        ConversationLoader(tiny_findings_model, bool).fingerprint,
    )

    def post_token(key=key, fingerprint=loader_fingerprint, recent_turns=(), **changes):
        snapshot = ConversationSnapshot(None, None, 200, fingerprint, json.dumps(memory | changes))
        saved = conversation_token.encode_token(
            conversation_token.TokenPayload(snapshot, list(recent_turns)), key
        )
        return client.post("/turns", json={"speaker": "patient", "text": "No", "saved": saved}).status_code

    assert post_token() == 200
    assert post_token(key=b"another key") == 422
    assert post_token(context=["float32", [1], "AAAAAA=="]) == 422
    assert post_token(fingerprint="other", recent_turns=[RawTurn(None, "x" * 5_000)] * 100) == 422
    memory["tasks"]["findings"]["recent"][0]["marks"] = ["int64", [10**8, 0], ""]
    with pytest.raises(InputError, match="no columns"):
        tiny_findings_model.resume(json.dumps(memory))
    assert post_token() == 422


def test_hmac_key_is_not_a_hash_of_published_digests(tiny_model, other_tiny_model):
    digests = b"".join(
        hashlib.sha256(path.read_bytes()).digest() for path in sorted(tiny_model.path.glob("*.onnx"))
    )
    assert conversation_token.derive_hmac_key(tiny_model.path) not in (
        hashlib.sha256(digests).digest(),
        hashlib.sha256(b"saved conversations" + digests).digest(),
        conversation_token.derive_hmac_key(other_tiny_model.path),
    )
