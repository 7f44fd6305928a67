"""Write reviews as Markdown, CSV, HTML or FHIR."""

import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

from turnsense.errors import InputError
from turnsense.findings.reports.fhir import parse_references, render_bundle
from turnsense.findings.reports.markdown import render_markdown
from turnsense.findings.reports.page import render_html
from turnsense.findings.reports.spreadsheet import render_csv
from turnsense.findings.review import Review
from turnsense.storage.atomic import write_file_atomically
from turnsense.storage.paths import STANDARD_STREAM, PathLike

_RENDERERS = {"markdown": render_markdown, "csv": render_csv, "html": render_html}
FORMATS = (*_RENDERERS, "fhir")
_FORMATS_BY_SUFFIX = {"md": "markdown", "htm": "html", "json": "fhir"} | {name: name for name in FORMATS}


def write_report(
    reviews: Iterable[Review],
    path: PathLike,
    *,
    format: str | None = None,
    subject: str | None = None,
    encounter: str | None = None,
) -> None:
    """Write one file, or to standard output for "-". Without `format`, the suffix of `path` gives it.

    `subject` and `encounter` are FHIR references, and need `reviews` to hold one conversation.
    """
    is_standard_output = os.fspath(path) == STANDARD_STREAM
    format = resolve_report_format(path, format)
    validate_references(format, subject, encounter)
    parts = render_bundle(reviews, subject, encounter) if format == "fhir" else _RENDERERS[format](reviews)
    # Excel reads UTF-8 only after a byte order mark. Tools in a pipe do not expect one.
    byte_order_mark = b"\xef\xbb\xbf" if format == "csv" and not is_standard_output else b""
    file: BinaryIO
    with nullcontext(sys.stdout.buffer) if is_standard_output else write_file_atomically(path) as file:
        file.write(byte_order_mark)
        file.writelines(part.encode() for part in parts)
        file.flush()


def resolve_report_format(path: PathLike, format: str | None) -> str:
    resolved_format = _FORMATS_BY_SUFFIX.get((format or Path(path).suffix).strip().lstrip(".").lower())
    if resolved_format is None:
        problem = f"There is no report format {format!r}" if format else f"The name {path} gives no format"
        raise InputError(
            f"{problem}. End the name in .md, .csv, .html or .json (for FHIR), "
            f"or choose one of these with --to: {', '.join(FORMATS)}."
        )
    return resolved_format


def validate_references(format: str, subject: str | None, encounter: str | None) -> None:
    if format != "fhir" and (subject, encounter) != (None, None):
        raise InputError(
            "Only a FHIR report has a subject and an encounter. Add --to fhir, or leave them out."
        )
    parse_references(subject, encounter)
