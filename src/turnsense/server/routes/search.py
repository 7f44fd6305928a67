"""Search the server's index."""

from functools import partial
from pathlib import PurePath

from fastapi import APIRouter, Request, Response
from msgspec.structs import asdict, replace

from turnsense.explore.hits import Filters
from turnsense.server.conversation_loader import check_text_length
from turnsense.server.openapi import describe_operation
from turnsense.server.schemas import SearchRequest, SearchResponse
from turnsense.server.serialisation import create_json_response, read_json
from turnsense.server.service import get_service

router = APIRouter(tags=["Search"])


@router.post(
    "/search",
    name="search",
    openapi_extra=describe_operation(request_type=SearchRequest, response_type=SearchResponse),
)
async def search_index(request: Request) -> Response:
    """Return the turns that match a query, best first."""
    service = get_service(request)
    index = service.require_index()
    query = await read_json(request, SearchRequest)
    check_text_length(query.text or "")
    with service.live_queue.reserve_slot():
        hits = await service.live_queue.run(partial(index.search, **asdict(query)))
    # The server's directory names are not disclosed to clients.
    return create_json_response(
        SearchResponse([replace(hit, source=PurePath(hit.source).name) for hit in hits])
    )


@router.get("/search/filters", openapi_extra=describe_operation(response_type=Filters))
async def list_filter_values(request: Request) -> Response:
    """Return the values that the index holds for each filter."""
    service = get_service(request)
    with service.live_queue.reserve_slot():
        return create_json_response(await service.live_queue.run(service.require_index().list_filter_values))
