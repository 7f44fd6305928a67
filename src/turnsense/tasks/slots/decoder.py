"""Decode token tags into slots with values."""

from datetime import datetime

from msgspec import Struct, field

from turnsense.backend.graph import Array
from turnsense.entities import Normaliser
from turnsense.entities.continuation import SpeechTail, find_continued_matches
from turnsense.entities.normaliser import match_value
from turnsense.schema import Schema
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.priors import compute_slot_prior
from turnsense.tasks.protocols import Decoder
from turnsense.tasks.slots.entity_spans import EntitySpanRefiner
from turnsense.tasks.slots.lexicon import LexiconMatcher
from turnsense.tasks.slots.mentions import Mention, is_out_of_scope, write_slots
from turnsense.tasks.slots.schema import SlotsSchema, SlotType, get_state_key
from turnsense.tasks.slots.spans import (
    BEGIN,
    INSIDE,
    OUTSIDE,
    OUTSIDE_THRESHOLD,
    TaggerOutput,
    decode_scored_spans,
)
from turnsense.tasks.slots.trimming import trim_span
from turnsense.text.tokens import get_token_span


class OpenValue(Struct):
    """A value at the very end of a turn, which the speaker's next turn may continue."""

    slot_type: SlotType
    text: str
    confidence: float


class SlotMemory(Struct):
    tail: SpeechTail = field(default_factory=SpeechTail)
    open_value: OpenValue | None = None


class SlotDecoder(Decoder[SlotMemory]):
    """Sets `chunk.results["slots"]` to the mentions of each turn."""

    memory_type = SlotMemory

    def __init__(self, schema: Schema) -> None:
        self._schema: SlotsSchema = schema.tasks["slots"]
        slot_types = self._schema.slot_types
        self._value_types = schema.value_types
        self._normaliser = Normaliser(schema.value_types, schema.lexicon.synonyms)
        self._refiner = EntitySpanRefiner(slot_types, schema.value_types, self._schema.entity_counts)
        self._lexicon = LexiconMatcher(schema.lexicon, slot_types)
        self._feeds_state = "state" in schema.tasks  # which takes offers, so all speakers' slots count
        self._prior = None
        if pairs := self._schema.intent_counts:
            self._prior = compute_slot_prior(pairs, len(schema.tasks["intent"].intents), len(slot_types))

    def annotate_turns(self, chunk: TurnChunk, memory: SlotMemory) -> None:
        posteriors = chunk.results.get("intent") or [None] * len(chunk.turns)
        chunk.results["slots"] = []
        outside = chunk.outputs["tags"][:, OUTSIDE].tolist()
        for row, (turn, rows) in enumerate(zip(chunk.turns, chunk.token_slices, strict=True)):
            has_slots, text = "slots" in chunk.roles[row].tasks, chunk.texts[row]
            prefix = memory.tail.append_turn(turn.speaker, text, chunk.prefixes[row])
            mentions: list[Mention] = []
            has_candidate = min(outside[rows][1:-1], default=1.0) < OUTSIDE_THRESHOLD
            if (has_slots or self._feeds_state) and (has_candidate or prefix or not self._lexicon.is_empty):
                types = self.apply_slot_prior(chunk.outputs["types"][rows], posteriors[row])
                output = TaggerOutput(text, chunk.tokens[row], chunk.outputs["tags"][rows], types)
                if not is_out_of_scope(turn):
                    mentions = self.decode_mentions(output)
                if prefix:
                    mentions = self._continue_value(prefix, output, mentions, memory.open_value)
                for mention in mentions:
                    mention.slot.text = turn.text[mention.slot.start : mention.slot.end]
                    self._set_value(mention, chunk.prefixes[row], text, chunk.now)
                _remember_open_value(memory, text, mentions)
            if has_slots:
                turn.slots = []
                write_slots(turn, mentions)
            chunk.results["slots"].append(mentions)

    def apply_slot_prior(self, types: Array, intent_posterior: Array | None) -> Array:
        """Return the probabilities `types` [tokens, slot types], conditioned on the intent."""
        if self._prior is not None and intent_posterior is not None:
            weights = intent_posterior @ self._prior
            types = types * weights / (types @ weights)[:, None]
        return types

    def decode_mentions(self, output: TaggerOutput) -> list[Mention]:
        """Return the mentions of one turn in order, without their texts and values."""
        mentions = []
        for span in self._refiner.refine_spans(output, decode_scored_spans(output, self._schema.whole_words)):
            slot_type = self._schema.slot_types[span.label]
            edge_tokens = self._schema.edge_tokens.get(slot_type.name, ())
            is_list = get_state_key(slot_type) in (self._schema.list_slots or ())
            start, end = trim_span(output.text, span.start, span.end, edge_tokens, is_list=is_list)
            first, stop = get_token_span(output.tokens, start, end)
            if start < end and first < stop:
                slot = slot_type.create_slot(start, end, span.confidence)
                mentions.append(Mention(slot, first, stop, slot_type.hidden))
        return self._lexicon.merge_mentions(output, mentions)

    def _set_value(self, mention: Mention, linked_prefix: str, text: str, now: datetime | None) -> None:
        slot = mention.slot
        if mention.joined_text:
            slot.value = self._normaliser.value(slot.name, mention.joined_text, now)
        else:
            joined = f"{linked_prefix} {text}" if linked_prefix else text
            offset = len(joined) - len(text)
            slot.value = self._normaliser.normalise_span(
                slot.name, joined, offset + slot.start, offset + slot.end, now
            )

    def _continue_value(
        self, prefix: str, output: TaggerOutput, mentions: list[Mention], open_value: OpenValue | None
    ) -> list[Mention]:
        """Return `mentions`, with the first one joined to the end of `prefix` if they are one value."""
        text, offset = output.text, len(prefix) + 1
        start = len(text) - len(text.lstrip())
        if open_value and not prefix.endswith(open_value.text):
            open_value = None
        first = mentions[0] if mentions else None
        for match in find_continued_matches(prefix, text):
            end = match.end - offset
            owner = open_value or (first and first.slot.start < end and _create_open_value(first))
            phrase = f"{prefix[match.start :]} {text[start:end]}"
            if owner and self._can_hold(owner.slot_type.name, match.type, phrase):
                return _replace_first(output, mentions, owner, (start, end), phrase)
        if (
            open_value
            and first
            and first.slot.start == start
            and first.slot.name == open_value.slot_type.name
        ):
            is_text = first.slot.name not in self._value_types
            if is_text and output.tags[first.first, INSIDE] > output.tags[first.first, BEGIN]:
                phrase = f"{open_value.text} {text[start : first.slot.end]}"
                return _replace_first(output, mentions, open_value, (start, first.slot.end), phrase)
        return mentions

    def _can_hold(self, name: str, entity_type: str, phrase: str) -> bool:
        if value_type := self._value_types.get(name):
            return match_value(value_type, phrase) is not None
        return entity_type in ("number", "phone", "email", "url")  # an identifier that is read out in parts


def _create_open_value(mention: Mention) -> OpenValue:
    slot = mention.slot
    return OpenValue(
        SlotType(slot.name, slot.role, slot.group, mention.hidden), mention.text, slot.confidence or 0
    )


def _remember_open_value(memory: SlotMemory, text: str, mentions: list[Mention]) -> None:
    """A turn without one leaves the earlier value, which may continue after a backchannel."""
    if mentions and not text[mentions[-1].slot.end :].strip() and mentions[-1].text in memory.tail.text:
        memory.open_value = _create_open_value(mentions[-1])


def _replace_first(
    output: TaggerOutput, mentions: list[Mention], owner: OpenValue, span: tuple[int, int], joined_text: str
) -> list[Mention]:
    first, stop = get_token_span(output.tokens, *span)
    if first == stop:
        return mentions
    slot = owner.slot_type.create_slot(*span, owner.confidence)
    joined = Mention(slot, first, stop, owner.slot_type.hidden, joined_text)
    return [joined, *(mention for mention in mentions if mention.slot.start >= slot.end)]
