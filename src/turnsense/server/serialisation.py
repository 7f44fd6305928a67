"""Decode requests and encode responses with msgspec, so that routes use the data model directly."""

from typing import Any, TypeVar

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from turnsense.dialogue import Record, to_dict
from turnsense.formats.limits import NESTING_LIMIT_MESSAGE
from turnsense.server.errors import ApiError
from turnsense.server.limits import MAX_MESSAGE_BYTES

Body = TypeVar("Body")


async def read_body(request: Request, max_bytes: int) -> bytes:
    """Return the body, raising 413 as soon as Content-Length or the received size exceeds `max_bytes`."""
    body = bytearray()
    if int(request.headers.get("content-length", 0)) <= max_bytes:
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > max_bytes:
                    break
            else:
                return bytes(body)
        except ClientDisconnect:
            raise ApiError(400, "The client disconnected before the end of the body.") from None
    raise ApiError(413, f"The body exceeds this route's limit of {max_bytes:,} bytes. Send it in parts.")


async def read_json(request: Request, body_type: type[Body], max_bytes: int = MAX_MESSAGE_BYTES) -> Body:
    return decode_json(await read_body(request, max_bytes), body_type)


def decode_json(data: bytes | str, body_type: type[Body]) -> Body:
    try:
        return msgspec.json.decode(data, type=body_type)
    except msgspec.ValidationError as error:
        raise ApiError(422, f"{error}. /docs shows each route's request schema.") from None
    except msgspec.DecodeError as error:
        raise ApiError(400, f"Expected JSON. {error}.") from None
    except UnicodeError:
        raise ApiError(400, "Expected JSON in the UTF-8 encoding.") from None
    except RecursionError:
        raise ApiError(400, NESTING_LIMIT_MESSAGE) from None


def encode_json(value: Any) -> bytes:
    data = msgspec.json.encode(value)
    # The native format differs only for records with unknown keys, which a live turn never has.
    return msgspec.json.encode(_convert_records(value)) if b'"extra":' in data else data


def create_json_response(value: Any, status: int = 200) -> Response:
    return Response(encode_json(value), status, media_type="application/json")


def _convert_records(value: Any) -> Any:
    """Return `value` with each nested `Record` converted to the native format's JSON form."""
    if isinstance(value, Record):
        return to_dict(value)
    if isinstance(value, msgspec.Struct):
        fields = {name: _convert_records(item) for name, item in msgspec.structs.asdict(value).items()}
        return msgspec.structs.replace(value, **fields)
    if isinstance(value, dict):
        return {key: _convert_records(item) for key, item in value.items()}
    return [_convert_records(item) for item in value] if isinstance(value, list) else value
