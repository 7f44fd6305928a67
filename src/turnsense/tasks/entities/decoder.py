"""Write `Turn.entities` for every speaker."""

from collections.abc import Iterable
from datetime import datetime

from turnsense.dialogue import Entity
from turnsense.entities import extract_entities, parse_entity_types
from turnsense.entities.continuation import SpeechTail, find_continued_matches
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.protocols import Decoder


class EntityDecoder(Decoder[SpeechTail]):
    memory_type = SpeechTail
    uses_network = False

    def __init__(self, entity_types: Iterable[str]) -> None:
        self._types = parse_entity_types(entity_types)

    def annotate_turns(self, chunk: TurnChunk, memory: SpeechTail) -> None:
        for turn, text, linked_prefix in zip(chunk.turns, chunk.texts, chunk.prefixes, strict=True):
            prefix = memory.append_turn(turn.speaker, text, linked_prefix)
            # A linked prefix also supplies the tense; other turns matter only if an entity continues.
            is_joined = linked_prefix or find_continued_matches(prefix, text)
            turn.entities = self._extract_entities(prefix if is_joined else "", text, chunk.now)
            for entity in turn.entities:
                entity.text = turn.text[entity.start : entity.end]

    def _extract_entities(self, prefix: str, text: str, now: datetime | None) -> list[Entity]:
        """An entity that starts in `prefix` has its span in `text`, and the value of the whole."""
        if not prefix:
            return extract_entities(text, now, types=self._types)
        offset, first_start = len(prefix) + 1, len(text) - len(text.lstrip())
        entities = extract_entities(f"{prefix} {text}", now, types=self._types)
        for entity in entities:
            entity.start, entity.end = max(entity.start - offset, first_start), entity.end - offset
        return [entity for entity in entities if entity.start < entity.end]
