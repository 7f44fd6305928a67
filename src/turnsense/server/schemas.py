"""Request and response bodies. Their docstrings and descriptions appear in the OpenAPI document."""

from typing import Annotated, TypeAlias

from msgspec import Meta, Struct

from turnsense.card import Card
from turnsense.dialogue import Dialogue, LabelDetail, Scalar, Turn
from turnsense.explore.hits import Filters, Hit
from turnsense.server.limits import MAX_NAME_LENGTH, Limits

Name: TypeAlias = Annotated[str, Meta(max_length=MAX_NAME_LENGTH)]


class TurnRequest(Struct, kw_only=True, forbid_unknown_fields=True):
    text: Annotated[str, Meta(examples=["I have to send money to Nadia"])]
    speaker: Annotated[Name | None, Meta(examples=["user"])] = None
    speakers: Annotated[
        Annotated[dict[Name, Name], Meta(max_length=64)] | None,
        Meta(description="Speaker name -> role. The first turn sets it.", examples=[None]),
    ] = None
    now: Annotated[
        Name | None,
        Meta(description="The reference time, in ISO 8601. The first turn sets it.", examples=[None]),
    ] = None


class StoredTurnRequest(TurnRequest, kw_only=True):
    """The next turn of a conversation that the server stores."""

    id: Annotated[
        Name | int | None,
        Meta(description="An idempotency key: a retry returns the first response.", examples=[None]),
    ] = None


class StatelessTurnRequest(TurnRequest, kw_only=True):
    """The next turn of a conversation that the client stores."""

    saved: Annotated[
        str | None, Meta(description="From the last response. Omit it to start.", examples=[None])
    ] = None


class TurnResponse(Struct, omit_defaults=True):
    """A tagged turn, its zero-based index, and the dialogue labels so far. Offsets are code points."""

    number: int
    turn: Turn
    labels: dict[str, Scalar | None] | None = None
    label_details: dict[str, LabelDetail] | None = None


class StatelessTurnResponse(TurnResponse, kw_only=True):
    """`saved` contains transcript text, so protect it like a transcript."""

    saved: str


class TranscriptResponse(Struct):
    """`notes` are the reader's warnings, such as skipped rows."""

    dialogues: list[Dialogue]
    notes: list[str]


class SearchRequest(Struct, kw_only=True, forbid_unknown_fields=True):
    """Set either `text`, or `like`: the `dialogue` and `position` of a hit."""

    text: Annotated[str | None, Meta(examples=["I was charged twice"])] = None
    like: Annotated[tuple[str, Annotated[int, Meta(ge=0, lt=2**31)]] | None, Meta(examples=[None])] = None
    filters: Annotated[Filters | None, Meta(examples=[None])] = None
    limit: Annotated[int, Meta(ge=1, le=200)] = 10
    around: Annotated[int, Meta(ge=0, le=20, description="The number of context turns on each side.")] = 1
    context: Annotated[bool, Meta(description="Whether a short reply also matches by its question.")] = True


class SearchResponse(Struct):
    hits: list[Hit]


class ColumnInfo(Struct):
    """A JSON key that a task adds to each turn or, with `dialogue_level`, to each dialogue."""

    key: str
    heading: str
    dialogue_level: bool


class InfoResponse(Struct):
    """`card` is null if no model is loaded. `search` is true if an index is loaded."""

    version: str
    card: Card | None
    search: bool
    limits: Limits
    columns: list[ColumnInfo]


class HealthResponse(Struct):
    status: str


class ErrorResponse(Struct):
    """`error` names the HTTP status, as in `not_found`. `message` gives the cause and the remedy."""

    error: str
    message: str
