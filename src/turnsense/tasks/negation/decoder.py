"""Withdraw an intent that the turn negates, and mark the slots of the negated clause as rejected."""

import re
from collections.abc import Sequence

from msgspec import UNSET, Struct

from turnsense.dialogue import RunnerUp, Turn
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.negation.requests import NegatedClause, find_negated_clauses, get_request_verbs
from turnsense.tasks.protocols import Decoder
from turnsense.tasks.slots.mentions import Mention, write_slots


class NegationMemory(Struct):
    intents: list[str] | None = None  # of the previous turn, after this task


class NegationDecoder(Decoder[NegationMemory]):
    memory_type = NegationMemory
    uses_network = False

    def annotate_turns(self, chunk: TurnChunk, memory: NegationMemory) -> None:
        for row, turn in enumerate(chunk.turns):
            if turn.intent is UNSET:
                continue
            if turn.intent and (clauses := find_negated_clauses(chunk.texts[row])):
                _apply_negation(
                    turn, clauses, chunk.results["slots"][row] if "slots" in chunk.results else []
                )
            intents = sorted(turn.intents or ([turn.intent] if turn.intent else []))
            if memory.intents is not None and turn.intent_changed is not None:
                turn.intent_changed = memory.intents != intents
            memory.intents = intents


def _apply_negation(turn: Turn, clauses: Sequence[NegatedClause], mentions: list[Mention]) -> None:
    assert isinstance(turn.intent, str)
    negated_verbs = {clause.verb for clause in clauses}
    edges = [0, *(offset for clause in clauses for offset in clause[:2]), len(turn.text)]
    affirmed_text = " ".join(turn.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    affirmed_words = set(re.findall(r"[a-z]+", affirmed_text.lower()))

    def is_negated(intent: str) -> bool:
        verbs = get_request_verbs(intent)
        return not verbs.isdisjoint(negated_verbs) and verbs.isdisjoint(affirmed_words)

    if turn.intents:
        turn.intents = [intent for intent in turn.intents if not is_negated(intent)]
        if turn.intent_confidences:
            turn.intent_confidences = {
                name: confidence
                for name, confidence in turn.intent_confidences.items()
                if not is_negated(name)
            }
    verbs = get_request_verbs(turn.intent)
    relevant = [clause for clause in clauses if clause.verb in verbs]
    for mention in mentions:
        mention.is_rejected = any(clause.start <= mention.slot.start < clause.end for clause in relevant)
    # "Don't send 40, make it 50" replaces a value, and still asks to send.
    rejected_names = {mention.slot.name for mention in mentions if mention.is_rejected}
    has_replacement = any(
        not mention.is_rejected and mention.slot.name in rejected_names for mention in mentions
    )
    if is_negated(turn.intent) and not has_replacement:
        _replace_intent(turn, affirmed_words)
        if turn.intent is None:
            mentions[:] = [mention for mention in mentions if mention.is_rejected]
    write_slots(turn, mentions)


def _replace_intent(turn: Turn, affirmed_words: set[str]) -> None:
    """Take another intent that the turn asks for, or else out of scope."""
    if turn.intents:
        turn.intent = turn.intents[0]
        turn.confidence = (turn.intent_confidences or {}).get(turn.intent, turn.confidence)
        return
    others = turn.runners_up or []
    replacement = next(
        (
            other
            for other in others
            if other.intent and not affirmed_words.isdisjoint(get_request_verbs(other.intent))
        ),
        None,
    )
    if replacement:  # its probability, given that the negated intent is excluded
        remaining = max(1 - (turn.confidence or 0), sum(other.confidence for other in others), 1e-4)
        replacement = RunnerUp(replacement.intent, round(replacement.confidence / remaining, 4))
    turn.intent = replacement.intent if replacement else None
    turn.confidence = replacement.confidence if replacement else turn.confidence
    if turn.runners_up is not None:
        turn.runners_up = [other for other in others if other.intent != turn.intent]
