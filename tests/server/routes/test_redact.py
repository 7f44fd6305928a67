import pytest

from turnsense.dialogue import from_dict, to_dict
from turnsense.redaction import redact_dialogue

TEXT = "mail kim@example.org about the blue van"
CALL = {"turns": [{"speaker": "user", "text": TEXT, "slots": [{"name": "vehicle", "start": 31, "end": 39}]}]}


def test_json_is_redacted_as_by_the_library_without_a_model(create_client):
    response = create_client(None).post("/redact?slot=vehicle", json=[CALL])
    assert response.json() == [to_dict(redact_dialogue(from_dict(CALL), ["vehicle"]))]
    assert "example.org" not in response.text and "blue van" not in response.text


@pytest.mark.parametrize(
    "path", ["/redact/file?name=call.txt", "/tag/file?name=call.txt&entities=all&redact=true"]
)
def test_uploaded_file_is_redacted(create_client, path):
    response = create_client().post(path, content=f"user: {TEXT}")
    assert "[EMAIL_1]" in response.json()["dialogues"][0]["turns"][0]["text"]
    assert "example.org" not in response.text


def test_oversized_request_is_rejected(create_client):
    assert create_client(turns=1).post("/redact", json=[CALL] * 2).status_code == 413
