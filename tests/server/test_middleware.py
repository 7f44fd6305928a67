"""Path validation and the body timeout."""

import asyncio

import httpx2
import pytest

from turnsense.server.app import create_app
from turnsense.server.limits import BULK_QUEUE_SIZE, Limits


@pytest.mark.parametrize(("stored_id", "other_id"), [("%EF%BF%BD", "%E8"), ("kim", "kim%0A")])
def test_different_ids_never_name_one_conversation(create_client, stored_id, other_id):
    client = create_client()
    assert client.post(f"/conversations/{stored_id}/turns", json={"text": "hello"}).status_code == 200
    responses = [
        client.get(f"/conversations/{other_id}"),
        client.delete(f"/conversations/{other_id}"),
        client.post(f"/conversations/{other_id}/turns", json={"text": "hello"}),
    ]
    assert [response.status_code for response in responses] == [400] * 3
    assert len(client.get(f"/conversations/{stored_id}").json()["turns"]) == 1


async def stream_stalled_body():
    yield b" " * 100_000
    await asyncio.Event().wait()


async def stream_slow_body():
    while True:
        yield b" "
        await asyncio.sleep(0.01)


@pytest.mark.parametrize("stream_body", [stream_stalled_body, stream_slow_body])
@pytest.mark.parametrize("path", ["/tag", "/tag/file", "/turns", "/model/parse"])
def test_incomplete_bodies_time_out_and_release_the_queue(tiny_model, path, stream_body):
    async def send_requests():
        transport = httpx2.ASGITransport(create_app(tiny_model, limits=Limits(body_timeout_seconds=0.05)))
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as client:
            requests = [client.post(path, content=stream_body()) for _ in range(BULK_QUEUE_SIZE)]
            return await asyncio.gather(*requests), await client.post("/tag", json={"turns": []})

    timed_out_responses, next_response = asyncio.run(send_requests())
    assert {(item.status_code, item.headers["connection"]) for item in timed_out_responses} == {
        (408, "close")
    }
    assert next_response.status_code == 200
