"""The routes of the page's Label and Discover views. Only `turnsense label` serves them."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from msgspec import Struct

from turnsense.labelling.changes import Change
from turnsense.labelling.discovery import DiscoveredGroup, GroupDiscovery
from turnsense.labelling.project import AnnotationProject, UnknownDialogueError
from turnsense.labelling.renames import Rename
from turnsense.labelling.views import ListName
from turnsense.server.errors import ApiError
from turnsense.server.serialisation import create_json_response, read_json
from turnsense.server.service import get_service


class ModelSelection(Struct, forbid_unknown_fields=True):
    number: int


def create_label_router(project: AnnotationProject) -> APIRouter:
    router = APIRouter(prefix="/label", include_in_schema=False)
    discovery = GroupDiscovery(project)

    @router.get("")
    async def get_overview(request: Request) -> Response:
        return await _run_in_thread(request, project.get_overview)

    @router.get("/dialogues")
    async def list_dialogues(
        request: Request,
        list_name: Annotated[ListName, Query(alias="list")] = "todo",
        limit: Annotated[int, Query(ge=1)] = 30,
    ) -> Response:
        return await _run_in_thread(request, lambda: project.list_entries(list_name, limit))

    @router.get("/dialogues/{key}")
    async def get_dialogue(request: Request, key: str) -> Response:
        return await _run_in_thread(request, lambda: project.get_dialogue_view(key))

    @router.patch("/dialogues/{key}")
    async def edit_dialogue(request: Request, key: str) -> Response:
        changes = await read_json(request, list[Change], get_service(request).limits.body_bytes)
        return await _run_in_thread(request, lambda: project.edit_dialogues({key: changes}))

    @router.post("/dialogues/{key}/close")
    async def close_dialogue(request: Request, key: str) -> Response:
        return await _run_in_thread(request, lambda: project.close_dialogues([key]))

    @router.post("/renames")
    async def rename_label(request: Request) -> Response:
        rename = await read_json(request, Rename)
        return await _run_in_thread(request, lambda: project.rename_label(rename))

    @router.post("/review")
    async def start_review(request: Request) -> Response:
        return await _run_in_thread(request, project.start_review)

    @router.get("/discovery")
    async def get_discovery_status() -> Response:
        return create_json_response(discovery.status)

    @router.post("/discovery")
    async def start_discovery(request: Request) -> Response:
        return await _run_in_thread(request, discovery.start)

    @router.put("/discovery")
    async def replace_groups(request: Request) -> Response:
        discovery.replace_groups(
            await read_json(request, list[DiscoveredGroup], get_service(request).limits.body_bytes)
        )
        return create_json_response(None)

    @router.post("/discovery/labels")
    async def save_groups_as_labels(request: Request) -> Response:
        return await _run_in_thread(request, discovery.save_labels)

    @router.post("/training")
    async def start_training(request: Request) -> Response:
        return await _run_in_thread(request, project.start_retraining)

    @router.delete("/training")
    async def stop_training(request: Request) -> Response:
        return await _run_in_thread(request, project.retraining.stop)

    @router.put("/model")
    async def activate_model(request: Request) -> Response:
        selection = await read_json(request, ModelSelection)
        return await _run_in_thread(request, lambda: project.activate_model(selection.number))

    return router


async def _run_in_thread(request: Request, function: Callable[[], object]) -> Response:
    try:
        with get_service(request).live_queue.reserve_slot():
            # Not on the inference threads, which must not block on the store's lock or on the disk.
            return create_json_response(await asyncio.to_thread(function))
    except UnknownDialogueError as error:
        raise ApiError(404, str(error)) from None
    except OSError as error:
        # The edit itself is valid, so the page keeps it and retries.
        raise ApiError(503, f"Cannot access the label file: {error.strerror}.") from None
