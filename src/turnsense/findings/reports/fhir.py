"""A report as a FHIR R4 bundle of unconfirmed resources."""

import json
import re
import textwrap
import uuid
from collections.abc import Iterable, Iterator
from itertools import islice

from turnsense.errors import InputError
from turnsense.findings.reports.fhir_resources import create_resources
from turnsense.findings.review import DRAFT_NOTICE, Review

_ID_PATTERN = r"[A-Za-z0-9.-]{1,64}"


def parse_references(subject: str | None, encounter: str | None) -> dict[str, dict[str, str]]:
    """Return the FHIR references for the arguments that are not None, by parameter name."""
    arguments = {"subject": ("Patient", subject), "encounter": ("Encounter", encounter)}
    return {
        name: {"reference": _parse_reference(name, resource_type, value.strip())}
        for name, (resource_type, value) in arguments.items()
        if value is not None
    }


def _parse_reference(name: str, resource_type: str, value: str) -> str:
    if re.fullmatch(_ID_PATTERN, value):
        return f"{resource_type}/{value}"
    if re.fullmatch(rf"(https?://\S+/)?{resource_type}/{_ID_PATTERN}|urn:uuid:[0-9a-f-]{{36}}", value):
        return value
    raise InputError(
        f"Invalid {name} {value!r}. Expected an id such as 123, {resource_type}/123 or its full URL."
    )


def render_bundle(reviews: Iterable[Review], subject: str | None, encounter: str | None) -> Iterator[str]:
    references = parse_references(subject, encounter)
    if references:
        reviews = list(islice(reviews, 2))
        if len(reviews) > 1:
            raise InputError(
                "The input has several conversations, and one subject or encounter for all of them could "
                "file findings under the wrong patient. Report each conversation by itself."
            )
    header = {"resourceType": "Bundle", "meta": {"tag": [{"display": DRAFT_NOTICE}]}, "type": "collection"}
    yield json.dumps(header, indent=2).removesuffix("\n}")
    # Entries are streamed. FHIR forbids an empty list, so the first entry opens it.
    has_entries = False
    for review in reviews:
        for resource in create_resources(review, references.get("subject"), references.get("encounter")):
            entry = {"fullUrl": uuid.uuid4().urn, "resource": resource}
            yield ",\n" if has_entries else ',\n  "entry": [\n'
            yield textwrap.indent(json.dumps(entry, indent=2, ensure_ascii=False), "    ")
            has_entries = True
    yield "\n  ]\n}\n" if has_entries else "\n}\n"
