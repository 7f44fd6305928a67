"""The consultation report that the page's Try view shows."""

from fastapi import APIRouter, Request, Response
from msgspec import Struct

from turnsense.findings.reports.note import format_note
from turnsense.findings.review import DRAFT_NOTICE, Item, reviews
from turnsense.server.bulk_requests import collect_within_limits, convert_dialogue, process_body
from turnsense.server.serialisation import decode_json
from turnsense.server.service import get_service

router = APIRouter(include_in_schema=False)


class ReportResponse(Struct):
    notice: str
    message: str | None
    note: list[str]
    sections: dict[str, list[Item]]


@router.post("/report")
async def create_report(request: Request) -> Response:
    """Return the report of one tagged dialogue."""
    service = get_service(request)
    concepts = service.require_model().card.concepts

    def review_dialogue(body: bytes) -> ReportResponse:
        dialogues = collect_within_limits([convert_dialogue(decode_json(body, object))], service.limits)
        (review,) = reviews(dialogues, concepts)
        return ReportResponse(DRAFT_NOTICE, review.message, format_note(review), review.get_sections())

    return await process_body(request, review_dialogue)
