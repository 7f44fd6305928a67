"""Live conversations, stored by the server or by the client."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response, WebSocket, WebSocketDisconnect

from turnsense.dialogue import Dialogue
from turnsense.server.conversation_token import MAX_STATELESS_BODY_BYTES
from turnsense.server.errors import ApiError, convert_to_api_error
from turnsense.server.openapi import describe_operation
from turnsense.server.schemas import (
    StatelessTurnRequest,
    StatelessTurnResponse,
    StoredTurnRequest,
    TurnResponse,
)
from turnsense.server.serialisation import create_json_response, decode_json, encode_json, read_json
from turnsense.server.service import get_service
from turnsense.server.stored_conversations import NOT_FOUND_MESSAGE

router = APIRouter(tags=["Live conversations"])
_CONVERSATION_PATH = "/conversations/{id:path}"  # a sender id may contain a slash


@router.post(
    f"{_CONVERSATION_PATH}/turns",
    openapi_extra=describe_operation(request_type=StoredTurnRequest, response_type=TurnResponse),
)
async def add_turn(id: str, request: Request) -> Response:
    """Tag the next turn. The first turn creates the conversation, under an `id` of your choice.

    A WebSocket on this path takes the same bodies as messages, and responds to each in order.
    """
    turn_request = await read_json(request, StoredTurnRequest)
    return create_json_response(await get_service(request).add_turn(id, turn_request))


@router.websocket(f"{_CONVERSATION_PATH}/turns")
async def stream_turns(id: str, socket: WebSocket) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        while (message := await socket.receive())["type"] == "websocket.receive":
            response: object
            try:
                turn_request = decode_json(
                    message.get("text") or message.get("bytes") or "", StoredTurnRequest
                )
                response = await get_service(socket).add_turn(id, turn_request)
            except Exception as error:
                response = convert_to_api_error(error).to_response()
            await socket.send_text(encode_json(response).decode())


@router.get(_CONVERSATION_PATH, openapi_extra=describe_operation(response_type=Dialogue))
async def read_conversation(id: str, request: Request) -> Response:
    """Return the tagged turns, and the dialogue's labels, findings and history so far."""
    return create_json_response(await get_service(request).read_dialogue(id))


@router.delete(_CONVERSATION_PATH, status_code=204, openapi_extra=describe_operation())
async def delete_conversation(id: str, request: Request) -> Response:
    """Erase the conversation from the store's files."""
    if not await get_service(request).conversations.delete_conversation(id):
        raise ApiError(404, NOT_FOUND_MESSAGE)
    return Response(status_code=204)


@router.post(
    "/turns",
    openapi_extra=describe_operation(request_type=StatelessTurnRequest, response_type=StatelessTurnResponse),
)
async def add_stateless_turn(request: Request) -> Response:
    """Tag the next turn and store nothing. Send the response's `saved` with the next turn, to any replica."""
    turn_request = await read_json(request, StatelessTurnRequest, MAX_STATELESS_BODY_BYTES)
    return create_json_response(await get_service(request).add_stateless_turn(turn_request))
