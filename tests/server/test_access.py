"""Token authentication, and the Host and Origin checks."""

import pytest
from fastapi import APIRouter
from starlette.testclient import WebSocketDenialResponse

TOKEN = "a-long-token"
AUTH_HEADERS = {"authorization": f"Bearer {TOKEN}"}
WEBSOCKET_URL = "ws://localhost:8000/conversations/a/turns"


def get_websocket_status(client, url=WEBSOCKET_URL, **headers):
    try:
        with client.websocket_connect(url, headers=headers):
            return 101
    except WebSocketDenialResponse as denial:
        return denial.status_code


def test_only_public_routes_work_without_the_token(create_client):
    router = APIRouter()
    router.get("/added")(lambda: "private")
    client = create_client(token=TOKEN, routers=[router])
    paths = client.get("/openapi.json").json()["paths"]
    for invalid_headers in ({}, {"authorization": f"Bearer {TOKEN}x"}, {"authorization": b"Bearer \xe9"}):
        public_paths = {
            path
            for path, methods in paths.items()
            for method in methods
            if client.request(method, path, headers=invalid_headers).status_code != 401
        }
        assert public_paths == {"/health", "/version"}
    assert client.get("/added", headers=AUTH_HEADERS).json() == "private"
    assert client.get("/").status_code == 200


def test_query_token_is_accepted_only_on_websocket_and_rasa_routes(create_client):
    client = create_client(token=TOKEN)
    assert [client.get(f"{path}?token={TOKEN}").status_code for path in ("/status", "/info")] == [200, 401]
    statuses = (
        get_websocket_status(client),
        get_websocket_status(client, f"{WEBSOCKET_URL}?token={TOKEN}"),
        get_websocket_status(client, **AUTH_HEADERS),
    )
    assert statuses == (401, 101, 101)


@pytest.mark.parametrize(
    ("headers", "is_allowed"),
    [
        ({"origin": "http://localhost:8000"}, True),
        ({"origin": "http://[::1]:8000", "host": "[::1]:8000"}, True),
        ({"origin": "https://behind.example", "sec-fetch-site": "same-origin"}, True),
        ({"origin": "http://other.example"}, False),
        ({"origin": "http://localhost:3000"}, False),
        ({"origin": "null"}, False),
        ({"sec-fetch-site": "same-site"}, False),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, False),
        ({"origin": "http://rebound.example:8000", "host": "rebound.example:8000"}, False),
        ({"host": "127.0.0.1.example"}, False),
    ],
)
def test_cross_origin_requests_are_rejected(create_client, headers, is_allowed):
    client = create_client()
    response = client.post("/conversations/a/turns", content='{"text": "hello"}', headers=headers)
    assert (response.status_code, get_websocket_status(client, **headers)) == (
        (200, 101) if is_allowed else (403, 403)
    )
    assert client.get("/conversations/a").status_code == (200 if is_allowed else 404)
    assert "access-control-allow-origin" not in response.headers


def test_page_allows_navigation_and_has_strict_content_security_policy(create_client):
    page = create_client().get("/", headers={"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"})
    policy = page.headers["content-security-policy"]
    assert (page.status_code, "default-src 'none'" in policy, "unsafe" in policy) == (200, True, False)


def test_any_host_header_is_allowed_with_a_token(create_client):
    assert (
        create_client(token=TOKEN).get("/info", headers=AUTH_HEADERS | {"host": "nlu.example"}).status_code
        == 200
    )
