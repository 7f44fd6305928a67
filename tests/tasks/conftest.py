import re
from datetime import datetime

import numpy as np
import pytest

from turnsense import Turn
from turnsense.schema import Role, Schema
from turnsense.tasks.negation.decoder import NegationDecoder
from turnsense.tasks.slots.decoder import SlotDecoder
from turnsense.tasks.slots.schema import SlotsSchema, SlotType
from turnsense.tasks.state.rule_decoder import RuleStateDecoder
from turnsense.tasks.state.schema import StateSchema

SLOT_NAMES = ["amount", "day", "time", "payee", "side", "phone"]
SLOT_MARKUP = re.compile(r"\[(.*?)\]\((\w+)\)")


@pytest.fixture
def create_slot_schema():
    """A function that builds a schema with `SLOT_NAMES`. Its keywords are fields of `SlotsSchema`."""

    def create_schema(state=None, **fields):
        fields = {"list_slots": ["side"], "offered_slots": SLOT_NAMES} | fields
        slots = SlotsSchema([SlotType(name) for name in SLOT_NAMES], True, **fields)
        return Schema(
            roles=[],
            contextual=True,
            value_types={"amount": "number", "day": "date", "time": "time"},
            tasks={"slots": slots, "state": state or StateSchema()},
        )

    return create_schema


@pytest.fixture
def create_tagged_chunk(create_chunk):
    """A function that builds a chunk whose network outputs tag each `[text](slot)` in `lines`.

    A line that starts with "> " is the agent's. The reference time is Wednesday 12 March 2025.
    """

    def create_tagged(lines, intent="order", first_index=0):
        turns, spans = [], []
        for line in lines:
            markup = line.removeprefix("> ")
            speaker = "user" if markup == line else "agent"
            turns.append(Turn(SLOT_MARKUP.sub(r"\1", markup), speaker))
            if speaker == "user":
                turns[-1].intent, turns[-1].confidence = intent, 0.9
            spans.append(
                [
                    (
                        start := len(SLOT_MARKUP.sub(r"\1", markup[: match.start()])),
                        start + len(match[1]),
                        match[2],
                    )
                    for match in SLOT_MARKUP.finditer(markup)
                ]
            )
        chunk = create_chunk(turns, [], first_index, datetime(2025, 3, 12, 10, 5))
        roles = {"user": ["intent", "slots", "state"], "agent": []}
        chunk.roles = [Role(turn.speaker, roles[turn.speaker], 0.5, []) for turn in turns]
        tags = np.tile([0.998, 0.001, 0.001], (chunk.token_slices[-1].stop, 1))
        types = np.full((len(tags), len(SLOT_NAMES)), 1 / len(SLOT_NAMES))
        for tokens, rows, turn_spans in zip(chunk.tokens, chunk.token_slices, spans, strict=True):
            for row, (token_start, token_end) in enumerate(tokens.offsets, rows.start):
                for start, end, name in turn_spans:
                    if start <= token_start < token_end <= end:
                        tags[row] = [0.05, 0.94, 0.01] if token_start == start else [0.05, 0.01, 0.94]
                        types[row] = [0.95 if name == other else 0.01 for other in SLOT_NAMES]
        chunk.outputs = {"tags": tags, "types": types}
        return chunk

    return create_tagged


@pytest.fixture
def decode_lines(create_slot_schema, create_tagged_chunk):
    """A function that runs the slot, negation and rule state decoders, and returns the last turn.

    It also checks that one chunk and one chunk for each turn give the same turns.
    """

    def decode(*lines, intent="order", **fields):
        schema = create_slot_schema(**fields)
        decoders = [SlotDecoder(schema), NegationDecoder(), RuleStateDecoder(schema)]
        results = []
        for size in (len(lines), 1):
            memories, turns = [decoder.memory_type() for decoder in decoders], []
            for start in range(0, len(lines), size):
                chunk = create_tagged_chunk(lines[start : start + size], intent, start)
                for decoder, memory in zip(decoders, memories, strict=True):
                    decoder.annotate_turns(chunk, memory)
                turns += chunk.turns
            results.append(turns)
        assert results[0] == results[1]
        return results[0][-1]

    return decode
