"""Redact personal data in whole dialogues. These routes need no model."""

from collections.abc import Iterable
from typing import Annotated, TypeAlias

from fastapi import APIRouter, Query, Request, Response

from turnsense.dialogue import Dialogue
from turnsense.redaction import redact
from turnsense.server.bulk_requests import (
    DIALOGUES_TYPE,
    DialogueFunction,
    collect_within_limits,
    map_json_dialogues,
    process_body,
)
from turnsense.server.openapi import describe_operation
from turnsense.server.schemas import TranscriptResponse
from turnsense.server.service import get_service
from turnsense.server.uploads import ColumnParameter, FormatParameter, NameParameter, process_upload

router = APIRouter(tags=["Whole dialogues"])

SlotParameter: TypeAlias = Annotated[
    list[str] | None, Query(description="The name of a labelled slot whose values are redacted too.")
]


@router.post(
    "/redact", openapi_extra=describe_operation(request_type=DIALOGUES_TYPE, response_type=DIALOGUES_TYPE)
)
async def redact_json(request: Request, slot: SlotParameter = None) -> Response:
    """Replace personal data with placeholders, in one dialogue or a list. Labels keep their spans."""
    redact_dialogues = _create_redactor(request, slot)
    return await process_body(
        request, lambda body: map_json_dialogues(body, redact_dialogues, check_offsets=True)
    )


@router.post(
    "/redact/file", openapi_extra=describe_operation(request_type=bytes, response_type=TranscriptResponse)
)
async def redact_file(
    request: Request,
    name: NameParameter = "transcript",
    format: FormatParameter = None,
    column: ColumnParameter = None,
    slot: SlotParameter = None,
) -> Response:
    """Redact a transcript in any supported format. The body is the file itself, not a form."""
    return await process_upload(request, name, format, column, _create_redactor(request, slot))


def _create_redactor(request: Request, slot_names: list[str] | None) -> DialogueFunction:
    def redact_dialogues(dialogues: Iterable[Dialogue]) -> list[Dialogue]:
        return list(
            redact(collect_within_limits(dialogues, get_service(request).limits), slots=slot_names or ())
        )

    return redact_dialogues
