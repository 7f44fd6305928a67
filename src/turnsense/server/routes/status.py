"""Routes for health, model information, metrics and model reload."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from turnsense.server.openapi import describe_operation
from turnsense.server.schemas import ColumnInfo, HealthResponse, InfoResponse
from turnsense.server.serialisation import create_json_response
from turnsense.server.service import get_service
from turnsense.tasks.columns import get_columns

router = APIRouter(tags=["The server"])


@router.get(
    "/health",
    name="health",
    openapi_extra=describe_operation(response_type=HealthResponse) | {"security": [{}]},
)
async def get_health() -> Response:
    """Report liveness. Needs no token."""
    return create_json_response(HealthResponse("ok"))


@router.get("/info", name="info", openapi_extra=describe_operation(response_type=InfoResponse))
async def get_info(request: Request) -> Response:
    """Return the model's card and the server's limits."""
    service = get_service(request)
    card = service.model.card if service.model else None
    columns = [
        ColumnInfo(column.key, column.heading, column.is_dialogue_level)
        for column in (*get_columns(), *get_columns(is_dialogue_level=True))
    ]
    return create_json_response(
        InfoResponse(request.app.version, card, service.index is not None, service.limits, columns)
    )


@router.post("/model/reload", openapi_extra=describe_operation(response_type=InfoResponse))
async def reload_model(request: Request) -> Response:
    """Load the model's directory again. The active model serves meanwhile, and stays if loading fails."""
    service = get_service(request)
    with service.bulk_queue.reserve_slot():
        await service.bulk_queue.run(service.reload_model)
    return await get_info(request)


@router.get("/metrics", name="metrics", response_class=PlainTextResponse, openapi_extra=describe_operation())
def get_metrics(request: Request) -> Response:
    """Return metrics in Prometheus's text format."""
    return Response(generate_latest(get_service(request).metrics.registry), media_type=CONTENT_TYPE_LATEST)
