"""Tagging whole dialogues."""

import gzip
from pathlib import Path

import pytest

import turnsense
from turnsense.dialogue import from_dict, to_dict

SAMPLES = Path(__file__).parents[2] / "formats/samples"
FLIGHT = {"id": 7, "queue": "web", "turns": [{"speaker": "Kim", "text": "🙂🙂 fly to Oslo", "extra": [1]}]}


def test_response_has_the_form_of_the_request(create_client, sample_model):
    client, (expected,) = create_client(sample_model), map(to_dict, sample_model.tag(from_dict(FLIGHT)))
    assert client.post("/tag", json=FLIGHT).json() == expected
    assert client.post("/tag", json=[FLIGHT] * 2).json() == [expected] * 2
    assert (expected["queue"], expected["turns"][0]["slots"][0]["start"]) == ("web", 10)
    assert client.post("/tag?speaker=Kim=agent", json=FLIGHT).json()["turns"][0]["speaker_role"] == "agent"


def test_uploaded_file_is_read_as_by_the_library(create_client, tiny_model, sample, tmp_path):
    client = create_client()
    turnsense.write(sample[:2], tmp_path / "calls.xlsx")
    turnsense.write(sample[:2], tmp_path / "calls.jsonl.gz")
    for path in [*SAMPLES.iterdir(), *tmp_path.glob("calls.*")]:
        response = client.post("/tag/file", params={"name": path.name}, content=path.read_bytes())
        assert response.json()["dialogues"] == list(map(to_dict, tiny_model.tag(turnsense.read(path))))


@pytest.mark.parametrize("name", ["../../up.txt", "C:\\calls\\up.txt", "..", "a\0b", "é" * 900])
def test_file_name_is_sanitised(create_client, name):
    (dialogue,) = (
        create_client().post("/tag/file", params={"name": name}, content="User: hello").json()["dialogues"]
    )
    assert dialogue["id"] in ("up", "transcript", "a_b", "é" * 60)


def test_error_names_the_uploaded_file(create_client):
    client = create_client()
    response = client.post("/tag/file?name=calls.jsonl", content='{"turns": []}\n{"turns": 1}')
    assert (response.status_code, response.json()["message"][:20]) == (422, "calls.jsonl, line 2:")
    assert "--data-binary" in client.post("/tag/file", files={"file": b"User: hello"}).json()["message"]


def test_reader_warnings_go_to_the_client_not_the_log(create_client, caplog):
    response = create_client().post("/tag/file?name=Nadia.txt", content="").json()
    assert response == {"dialogues": [], "notes": ["Nadia.txt: The file has no conversations."]}
    assert "Nadia" not in caplog.text


def test_invalid_bodies_return_error_messages(create_client):
    client = create_client()
    deeply_nested_body = b'{"turns": [], "meta": {"a": %b}}' % (b"[" * 200 + b"]" * 200)
    for path in ("/tag", "/turns", "/conversations/a/turns", "/model/parse"):
        for body in (
            b"",
            b"{",
            b"7",
            b"[7]",
            b"\xff",
            b'{"text": "\\ud83d"}',
            b'{"text": "\xff"}',
            deeply_nested_body,
            b"[" * 10**5,
        ):
            response = client.post(path, content=body)
            assert (response.status_code in (400, 422), bool(response.json()["message"])) == (True, True), (
                path,
                body,
            )


def test_oversized_request_is_rejected_before_tagging(create_client):
    client = create_client(body_bytes=1000, turns=3)
    responses = [
        client.post("/tag", content=b" " * 1001),
        client.post("/tag", content=iter([b" " * 600] * 2)),  # without Content-Length
        client.post("/tag", json=[FLIGHT] * 4),
        client.post("/tag/file", content=gzip.compress(b"User: hello" + b" " * 1000)),
    ]
    assert [(response.status_code, response.json()["error"]) for response in responses] == [
        (413, "too_large")
    ] * 4
    assert "turnsense_turns_total 0.0" in client.get("/metrics").text
