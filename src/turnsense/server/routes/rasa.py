"""Routes that implement the API of a Rasa NLU server."""

from fastapi import APIRouter, Request, Response

from turnsense.card import Card
from turnsense.dialogue import Turn
from turnsense.formats.rasa.markup import USER
from turnsense.server.access import RASA_PARSE_PATH
from turnsense.server.conversation_loader import check_text_length
from turnsense.server.errors import ApiError
from turnsense.server.openapi import describe_operation
from turnsense.server.rasa_parse import convert_turn, parse_payload
from turnsense.server.rasa_schemas import (
    RASA_VERSION,
    RasaErrorResponse,
    RasaMessage,
    RasaParse,
    RasaStatus,
    RasaVersion,
)
from turnsense.server.schemas import StoredTurnRequest
from turnsense.server.serialisation import create_json_response, read_json
from turnsense.server.service import Service, get_service
from turnsense.server.stored_conversations import ConversationLimitError, TurnLimitError

router = APIRouter(tags=["Rasa"])
_DEFAULT_SESSION_MINUTES = 60  # Rasa's default `session_expiration_time`
_RESTART_INTENTS = frozenset({"restart", "session_start"})
# Ids that identify no user: Rasa's DEFAULT_SENDER_ID, the example in its API docs, and nulls as strings.
_PLACEHOLDER_SENDER_IDS = frozenset(
    {"default", "b2831e73-1407-4ba0-a861-0f30a42a2a5a", "", "none", "null", "undefined"}
)


@router.post(
    RASA_PARSE_PATH,
    name="parse",
    openapi_extra=describe_operation(
        request_type=RasaMessage, response_type=RasaParse, error_type=RasaErrorResponse
    ),
)
async def parse_message(request: Request) -> Response:
    """Tag a user's message. With `message_id`, it is added to the live conversation with that id."""
    service = get_service(request)
    try:
        message = await read_json(request, RasaMessage)
    except ApiError:
        service.access.check_token(request)
        raise
    service.access.check_token(request, message.token)
    if "emulation_mode" in request.query_params:
        raise ApiError(400, "`emulation_mode` is not supported. Omit it to get Rasa's own response format.")
    text = message.text if isinstance(message.text, str) else message.text[0]
    check_text_length(text)
    sender_id = _get_sender_id(message)
    if parse := parse_payload(text, service.model.card.intents if service.model else ()):
        if sender_id and parse.intent.name in _RESTART_INTENTS:
            await service.conversations.delete_conversation(sender_id)
        return create_json_response(parse)
    model = service.require_model()
    turn = await _tag_message(
        service, sender_id, StoredTurnRequest(text=text, speaker=_get_user_role(model.card))
    )
    return create_json_response(convert_turn(turn, model.schema.lexicon.synonyms, model.schema.settings))


def _get_sender_id(message: RasaMessage) -> str | None:
    sender_id = str(message.message_id)
    return None if sender_id.strip().lower() in _PLACEHOLDER_SENDER_IDS else sender_id


async def _tag_message(service: Service, sender_id: str | None, request: StoredTurnRequest) -> Turn:
    """Tag `request` even at a storage limit, because Rasa treats an error as a message without an intent."""
    if sender_id is None:
        return await service.tag_without_context(request)
    session_seconds = _get_session_seconds(service)
    try:
        return (await service.add_turn(sender_id, request, session_seconds)).turn
    except ConversationLimitError:
        return await service.tag_without_context(request)
    except TurnLimitError:
        await service.conversations.delete_conversation(sender_id)
        return (await service.add_turn(sender_id, request, session_seconds)).turn


def _get_session_seconds(service: Service) -> float:
    if service.limits.session_seconds is not None:
        return service.limits.session_seconds
    minutes = service.require_model().schema.settings.session_expiration_minutes
    return 60 * (_DEFAULT_SESSION_MINUTES if minutes is None else minutes)


def _get_user_role(card: Card) -> str | None:
    """Return the model's role whose turns get an intent."""
    roles = [role for role, tasks in card.speakers.items() if "intent" in tasks]
    roles = roles or [role for role, tasks in card.speakers.items() if tasks]
    return next((role for role in roles if role.casefold() == USER), next(iter(roles), USER)) or None


@router.get(
    "/status",
    name="status",
    openapi_extra=describe_operation(response_type=RasaStatus, error_type=RasaErrorResponse),
)
async def get_status(request: Request) -> Response:
    model = get_service(request).require_model()
    return create_json_response(RasaStatus(model.path.absolute().name, model.card.fingerprint, 0))


@router.get(
    "/version",
    name="version",
    openapi_extra=describe_operation(response_type=RasaVersion, error_type=RasaErrorResponse)
    | {"security": [{}]},
)
async def get_version(request: Request) -> Response:
    """Return the release of Rasa whose API this implements. Needs no token."""
    return create_json_response(RasaVersion(RASA_VERSION, RASA_VERSION, request.app.version))
