"""The history task: medications, allergies, conditions, family history and social history."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from turnsense.concepts import Concept
from turnsense.schema import Schema
from turnsense.tasks.findings.schema import FindingsSchema
from turnsense.tasks.protocols import Decoder, Task

_COMMON_SYMPTOMS = frozenset(
    {"fever", "cough", "headache", "nausea", "vomiting", "rash", "dizziness", "fatigue"}
)


def has_english_symptoms(concepts: Iterable[Concept]) -> bool:
    """Return whether `concepts` are symptoms with English names, and not complaints about a product."""
    names = (concept.name.casefold() for concept in concepts)
    return any(name in _COMMON_SYMPTOMS or name.endswith(" pain") for name in names)


class HistoryTask(Task):
    name = "history"
    dependencies = ("findings",)

    def create_decoder(self, schema: Schema, model_directory: Path) -> Decoder[Any] | None:
        findings_schema = schema.find_task(FindingsSchema)
        if findings_schema is None or not has_english_symptoms(findings_schema.concepts):
            return None
        from turnsense.tasks.history.decoder import HistoryDecoder

        return HistoryDecoder(findings_schema.concepts)
