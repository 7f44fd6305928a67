"""Build the ASGI application."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from fastapi import APIRouter, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from turnsense.runtime.model import Model
from turnsense.server.access import DOCS_FILES_PATH, DOCS_PATH, PAGE_FILES_PATH, AccessControl
from turnsense.server.limits import Limits
from turnsense.server.middleware import RequestMiddleware, create_error_response
from turnsense.server.openapi import finalise_document
from turnsense.server.routes import live, rasa, redact, report, search, status, tag
from turnsense.server.service import Service
from turnsense.storage.paths import PathLike

if TYPE_CHECKING:
    from turnsense.explore.index import Index

_PAGE_DIRECTORY = Path(__file__).with_name("page")


def create_app(
    model: Model | None = None,
    *,
    token: str | None = None,
    store: PathLike | None = None,
    index: "Index | None" = None,
    routers: Sequence[APIRouter] = (),
    limits: Limits | None = None,
) -> FastAPI:
    """Return an application that serves the API, and the page at `/` with its assets under `/page/`.

    `store` is the SQLite file of live conversations; without it they are kept in memory. `routers` get the
    same access control as the built-in routes. `app.state.service.set_model(model)` replaces the model.
    """
    service = Service(model, AccessControl(token), store, index, limits or Limits())

    @asynccontextmanager
    async def manage_lifespan(_: FastAPI) -> AsyncIterator[None]:
        expiry_task = asyncio.create_task(service.run_expiry_loop())
        try:
            yield
        finally:
            expiry_task.cancel()
            service.close()

    app = FastAPIOffline(
        title="turnsense",
        version=version("turnsense"),
        summary="Understand conversations turn by turn: intents, slots, state and findings.",
        docs_url=DOCS_PATH,
        redoc_url=None,
        static_url=DOCS_FILES_PATH,
        lifespan=manage_lifespan,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # Otherwise an OpenTelemetry provider in the process, or in the environment, gets URLs and errors.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    app.add_middleware(RequestMiddleware)
    for exception_type in (HTTPException, RequestValidationError):
        app.add_exception_handler(exception_type, create_error_response)
    for router in (
        *(module.router for module in (live, rasa, tag, redact, report, search, status)),
        *routers,
    ):
        app.include_router(router)
    app.add_route("/", _get_page, include_in_schema=False)
    app.mount(PAGE_FILES_PATH, StaticFiles(directory=_PAGE_DIRECTORY, check_dir=False))
    finalise_document(app.openapi(), has_token=service.access.has_token)
    return app


async def _get_page(_: Request) -> FileResponse:
    return FileResponse(_PAGE_DIRECTORY / "index.html")
