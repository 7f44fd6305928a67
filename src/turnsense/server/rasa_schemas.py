"""The request and response bodies of Rasa's NLU API."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from turnsense.server.errors import ApiError

RASA_VERSION = "3.6.21"  # the release whose API this implements


class RasaMessage(Struct):
    text: Annotated[str | Annotated[list[str], Meta(min_length=1)], Meta(examples=["send 40 to Ana"])]
    message_id: Annotated[
        str | int | None,
        Meta(description="The sender, whose earlier turns are the context.", examples=["ana"]),
    ] = None
    token: Annotated[str | None, Meta(examples=[None])] = None


class RasaIntent(Struct):
    name: str
    confidence: float


class RasaEntity(Struct, omit_defaults=True):
    """`value` is the text or its synonym, as in Rasa. `normalised` is the number, date or time.

    A built-in entity has Duckling's keys instead: `text`, `confidence` and `additional_info`.
    """

    entity: str
    start: int
    end: int
    value: Any
    extractor: str
    confidence_entity: float | None = None
    role: str | None = None
    group: str | None = None
    normalised: Any = None
    text: str | None = None
    confidence: float | None = None
    additional_info: dict[str, Any] | None = None


class RasaParse(Struct):
    text: str
    intent: RasaIntent
    entities: list[RasaEntity]
    intent_ranking: list[RasaIntent]
    response_selector: dict[str, Any] | UnsetType = UNSET
    state: dict[str, Any] | UnsetType = UNSET
    intents: list[str] | UnsetType = UNSET


class RasaStatus(Struct):
    model_file: str
    model_id: str
    num_active_training_jobs: int


class RasaVersion(Struct):
    version: str
    minimum_compatible_version: str
    turnsense: str


class RasaErrorResponse(Struct):
    version: str
    status: str
    message: str
    reason: str
    details: dict[str, Any]
    help: str | None
    code: int


def create_rasa_error(error: ApiError) -> RasaErrorResponse:
    reason = error.to_response().error.title().replace("_", "")
    return RasaErrorResponse(RASA_VERSION, "failure", str(error), reason, {}, None, error.status)
