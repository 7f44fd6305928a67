"""Give each turn's findings their attributes, and the dialogue its reconciled findings."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.dialogue import Attribute, Dialogue, Evidence, Finding, Turn
from turnsense.tasks.attributes.linker import AttributeLinker
from turnsense.tasks.attributes.topics import AttributeMemory
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.findings.readability import get_readability_warning
from turnsense.tasks.findings.reconciliation import FindingReconciler
from turnsense.tasks.protocols import Decoder

WARNING_KEY = "findings_warning"

Span = TypeVar("Span", Attribute, Evidence)


class VisitMemory(Struct):
    linker: AttributeMemory = field(default_factory=AttributeMemory)
    reconciler: FindingReconciler = field(default_factory=FindingReconciler)

    def get_attributes(self, finding: Finding) -> list[Attribute] | None:
        """Return the scope of the reconciled `finding` if it is absent, or else all of its attributes."""
        if finding.status == "absent":
            return finding.attributes
        return list(self.linker.attributes.get(finding.concept.casefold(), ())) or None


class AttributeDecoder(Decoder[VisitMemory]):
    memory_type = VisitMemory
    uses_network = False

    def __init__(self, concepts: Sequence[Concept]) -> None:
        self._concepts = concepts
        self._linker = AttributeLinker(concepts)

    def annotate_turns(self, chunk: TurnChunk, memory: VisitMemory) -> None:
        for turn_index, turn in enumerate(chunk.turns, chunk.first_index):
            self.annotate_turn(turn_index, turn, memory)

    def annotate_turn(self, turn_index: int, turn: Turn, memory: VisitMemory) -> None:
        self._linker.annotate_turn(memory.linker, turn_index, turn)
        memory.reconciler.add_turn(turn_index, turn)

    def annotate_dialogue(self, dialogue: Dialogue, memory: VisitMemory) -> None:
        dialogue.findings = [
            replace(
                finding,
                evidence=_copy_records(finding.evidence),
                attributes=_copy_records(memory.get_attributes(finding)),
            )
            for finding in memory.reconciler.get_findings()
        ]
        dialogue.extra.pop(WARNING_KEY, None)
        if dialogue.turns and (warning := get_readability_warning(dialogue.turns, self._concepts)):
            dialogue.extra[WARNING_KEY] = warning


def _copy_records(records: list[Span] | None) -> list[Span] | None:
    """Return copies, so that a change to the dialogue's findings affects neither its turns nor the memory."""
    return records and [replace(record) for record in records]
