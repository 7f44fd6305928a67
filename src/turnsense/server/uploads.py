"""Read an uploaded transcript file, through a temporary copy for the format readers."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, TypeAlias

from fastapi import Query, Request, Response

from turnsense import formats
from turnsense.errors import InputError
from turnsense.formats.streams import open_binary_stream
from turnsense.logs import redirect_warnings
from turnsense.server.bulk_requests import DialogueFunction, parse_query_pairs, process_body
from turnsense.server.errors import ApiError
from turnsense.server.schemas import TranscriptResponse
from turnsense.server.service import get_service

NameParameter: TypeAlias = Annotated[str, Query(description="The file name, which determines the format.")]
FormatParameter: TypeAlias = Annotated[
    str | None, Query(description=f"One of: {', '.join(formats.READERS)}.")
]
ColumnParameter: TypeAlias = Annotated[list[str] | None, Query(description="FIELD=NAME, for a table.")]


async def process_upload(
    request: Request,
    file_name: str,
    format: str | None,
    column_pairs: list[str] | None,
    function: DialogueFunction,
) -> Response:
    """Apply `function` to the dialogues of the file that is the body of `request`."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError("Send the file itself as the body, as `curl --data-binary @FILE` does, not a form.")
    columns = parse_query_pairs(column_pairs, "column=FIELD=NAME", str.partition)

    def process_file(body: bytes) -> TranscriptResponse:
        with _store_upload(file_name, body, get_service(request).limits.body_bytes) as (path, warnings):
            return TranscriptResponse(function(formats.read(path, format=format, columns=columns)), warnings)

    return await process_body(request, process_file)


@contextmanager
def _store_upload(file_name: str, body: bytes, max_bytes: int) -> Iterator[tuple[Path, list[str]]]:
    """Yield the path of an owner-only copy of `body`, and a list that collects the reader's warnings.

    The warnings go to the client and not to the log, because `file_name` may contain a patient's name.
    """
    warnings: list[str] = []
    with TemporaryDirectory(prefix="turnsense-") as directory:

        def rewrite_message(message: str) -> str:
            """Remove the temporary directory, and name query parameters instead of command-line options."""
            return re.sub(r"--(format|column) ?", r"?\1=", message.replace(directory + os.sep, ""))

        path = Path(directory, _sanitise_file_name(file_name))
        path.write_bytes(body)
        try:
            with open_binary_stream(path) as stream:
                if len(stream.read(max_bytes + 1)) > max_bytes:
                    raise ApiError(413, f"The decompressed file exceeds {max_bytes:,} bytes. Split it.")
            with redirect_warnings(lambda message: warnings.append(rewrite_message(message))):
                yield path, warnings
        except InputError as error:
            raise InputError(rewrite_message(str(error))) from None


def _sanitise_file_name(file_name: str) -> str:
    base_name = re.split(r"[/\\]", file_name)[-1]
    return re.sub(r'[\x00-\x1f<>:"|?*]', "_", base_name)[-60:].strip(". ") or "transcript"
