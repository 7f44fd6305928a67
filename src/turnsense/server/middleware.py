"""Middleware for all routes: access control, path validation, body timeout, errors, headers and metrics."""

import asyncio
import re
from time import perf_counter
from urllib.parse import unquote_to_bytes

from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turnsense.server.access import DOCS_PATH, RASA_PATHS
from turnsense.server.errors import ApiError, convert_to_api_error
from turnsense.server.limits import MIN_UPLOAD_BYTES_PER_SECOND
from turnsense.server.rasa_schemas import create_rasa_error
from turnsense.server.serialisation import create_json_response
from turnsense.server.service import get_service

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src {0}; style-src {0}; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS_BY_STATUS = {
    401: {"www-authenticate": "Bearer"},
    408: {"connection": "close"},
    429: {"retry-after": "1"},
}


def _build_security_headers(sources: str) -> list[tuple[bytes, bytes]]:
    return [
        (b"content-security-policy", _CONTENT_SECURITY_POLICY.format(sources).encode()),
        (b"x-content-type-options", b"nosniff"),
        (b"referrer-policy", b"same-origin"),
        (b"cache-control", b"no-store"),  # responses contain transcripts
    ]


_DEFAULT_HEADERS = _build_security_headers("'self'")
_SWAGGER_HEADERS = _build_security_headers("'self' 'unsafe-inline'")  # Swagger UI has an inline script


def create_error_response(connection: HTTPConnection, error: Exception) -> Response:
    api_error = convert_to_api_error(error)
    body = create_rasa_error(api_error) if connection.scope["path"] in RASA_PATHS else api_error.to_response()
    response = create_json_response(body, api_error.status)
    response.headers.update(getattr(error, "headers", None) or _HEADERS_BY_STATUS.get(api_error.status, {}))
    return response


class RequestMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        start_time, status, connection = perf_counter(), 0, HTTPConnection(scope)
        service = get_service(connection)
        if scope["type"] == "http":
            receive = _add_body_timeout(receive, service.limits.body_timeout_seconds)

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            status = status or message.get("status", 101)
            if message["type"] == "http.response.start":
                security_headers = _SWAGGER_HEADERS if scope["path"] == DOCS_PATH else _DEFAULT_HEADERS
                message["headers"] = [*message.get("headers", ()), *security_headers]
            await send(message)

        try:
            service.access.check_headers(connection)
            _validate_path(scope)
            await self.app(scope, receive, send_with_headers)
        except Exception as error:
            response = create_error_response(connection, error)
            if not status:
                await response(scope, receive, send_with_headers)
        service.metrics.record_request(scope, status, perf_counter() - start_time)


def _validate_path(scope: Scope) -> None:
    """Reject paths that would map two ids to one conversation.

    URL decoding replaces each invalid byte with U+FFFD, and route patterns ignore a trailing newline.
    """
    try:
        unquote_to_bytes(scope.get("raw_path") or b"").decode()
    except UnicodeDecodeError:
        raise ApiError(400, "The path is not valid UTF-8. Percent-encode the id's UTF-8 bytes.") from None
    if re.search(r"[\r\n]", scope["path"]):
        raise ApiError(400, "The path contains a line break. Use an id without one.")


def _add_body_timeout(receive: Receive, timeout_seconds: float) -> Receive:
    """Wrap `receive` to raise 408 if the body pauses for `timeout_seconds` or is below the minimum rate."""
    remaining_seconds, is_complete = timeout_seconds, False

    async def receive_with_timeout() -> Message:
        nonlocal remaining_seconds, is_complete
        if is_complete:  # the only further message is the disconnect
            return await receive()
        start_time = perf_counter()
        try:
            async with asyncio.timeout(min(remaining_seconds, timeout_seconds)):
                message = await receive()
        except TimeoutError:
            raise ApiError(
                408,
                f"The body paused for {timeout_seconds:g} seconds, or arrived at under "
                f"{MIN_UPLOAD_BYTES_PER_SECOND:,} bytes a second. Send the request again.",
            ) from None
        remaining_seconds += len(message.get("body", b"")) / MIN_UPLOAD_BYTES_PER_SECOND
        remaining_seconds -= perf_counter() - start_time
        is_complete = not message.get("more_body")
        return message

    return receive_with_timeout
