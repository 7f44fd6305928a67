"""Tag whole dialogues, sent as JSON or as a transcript file."""

from collections.abc import Iterable
from typing import Annotated, TypeAlias

from fastapi import APIRouter, Query, Request, Response

from turnsense.dialogue import Dialogue
from turnsense.entities import ReferenceTimes, extract_entities, parse_entity_types, parse_reference_time
from turnsense.redaction import redact_dialogue
from turnsense.server.bulk_requests import (
    DIALOGUES_TYPE,
    DialogueFunction,
    collect_within_limits,
    map_json_dialogues,
    parse_query_pairs,
    process_body,
)
from turnsense.server.openapi import describe_operation
from turnsense.server.schemas import TranscriptResponse
from turnsense.server.service import Service, get_service
from turnsense.server.uploads import ColumnParameter, FormatParameter, NameParameter, process_upload

router = APIRouter(tags=["Whole dialogues"])

SpeakerParameter: TypeAlias = Annotated[
    list[str] | None, Query(description="NAME=ROLE: maps a speaker name to one of the model's roles.")
]
NowParameter: TypeAlias = Annotated[
    str | None, Query(description="The reference time of relative dates. The default is `meta.date`.")
]
RedactParameter: TypeAlias = Annotated[bool, Query(description="Whether to redact the tagged dialogues.")]
EntitiesParameter: TypeAlias = Annotated[
    str | None, Query(description="The built-in entity types to extract: `all`, or a comma-separated list.")
]


@router.post(
    "/tag",
    name="tag",
    openapi_extra=describe_operation(request_type=DIALOGUES_TYPE, response_type=DIALOGUES_TYPE),
)
async def tag_json(
    request: Request,
    speaker: SpeakerParameter = None,
    now: NowParameter = None,
    entities: EntitiesParameter = None,
    redact: RedactParameter = False,
) -> Response:
    """Tag one dialogue in the native format, or a list of them. The response has the same form."""
    tag_dialogues = _create_tagger(get_service(request), speaker, now, entities, redact)
    return await process_body(request, lambda body: map_json_dialogues(body, tag_dialogues))


@router.post(
    "/tag/file", openapi_extra=describe_operation(request_type=bytes, response_type=TranscriptResponse)
)
async def tag_file(
    request: Request,
    name: NameParameter = "transcript",
    format: FormatParameter = None,
    column: ColumnParameter = None,
    speaker: SpeakerParameter = None,
    now: NowParameter = None,
    entities: EntitiesParameter = None,
    redact: RedactParameter = False,
) -> Response:
    """Tag a transcript in any supported format. The body is the file itself, not a form."""
    tag_dialogues = _create_tagger(get_service(request), speaker, now, entities, redact)
    return await process_upload(request, name, format, column, tag_dialogues)


def _create_tagger(
    service: Service,
    speaker_pairs: list[str] | None,
    now: str | None,
    entities: str | None,
    should_redact: bool,
) -> DialogueFunction:
    model, reference_time = service.require_model(), parse_reference_time(now)
    speakers = parse_query_pairs(speaker_pairs, "speaker=NAME=ROLE", str.rpartition)
    entity_types = parse_entity_types(entities) if entities else None

    def tag_dialogues(dialogues: Iterable[Dialogue]) -> list[Dialogue]:
        dialogues = collect_within_limits(dialogues, service.limits)
        tagged_dialogues = list(model.tag(dialogues, speakers=speakers, now=reference_time))
        for dialogue in tagged_dialogues if entity_types else ():
            dialogue_time = reference_time or ReferenceTimes(["date"]).get_reference_time(dialogue)
            for turn in dialogue.turns:
                turn.entities = extract_entities(turn.text, dialogue_time, types=entity_types)
        service.metrics.turns.inc(sum(len(dialogue.turns) for dialogue in tagged_dialogues))
        return list(map(redact_dialogue, tagged_dialogues)) if should_redact else tagged_dialogues

    return tag_dialogues
