"""Generated conversations give the same result live, after each resume, and in a batch."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import turnsense
from turnsense import Dialogue, Turn
from turnsense.dialogue import to_dict

NOW = "2026-03-14T09:30"
PHRASES = [
    *["I want to send money to", "Nadia", "how much?", "book a flight to Oslo", "tomorrow at five", "and"],
    *["eighty", "five dollars", "four one five", "no, not", "actually", "my number is", "yes", "mm hmm"],
    *["[noise]", "<unk>", "(laughs)", "[NAME_1]", ",", "...", "İ", "😀", "\xa0", "\n"],
]
TEXTS = st.lists(st.sampled_from(PHRASES) | st.text(max_size=2), max_size=4).map(" ".join)
TURNS = st.builds(Turn, TEXTS, st.sampled_from(["user", "user", "agent"]))


@pytest.fixture(scope="module")
def model(sample_model):
    return turnsense.load(sample_model.path, entities="all")


def get_labels(turn):
    """Omit the confidences, whose last digit depends on the batch."""
    return json.loads(
        json.dumps(to_dict(turn)),
        object_hook=lambda item: {key: item[key] for key in item.keys() - {"confidence", "runners_up"}},
    )


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(TURNS, min_size=2, max_size=8))
def test_resumed_conversation_equals_batch(model, turns):
    [tagged] = model.tag([Dialogue(turns)], now=NOW)
    conversation = model.conversation(now=NOW)
    for turn in tagged.turns:
        assert get_labels(conversation.add(turn.speaker, turn.text)) == get_labels(turn)
        for span in (*(turn.slots or ()), *(turn.rejected_slots or ()), *(turn.entities or ())):
            assert span.text == turn.text[span.start : span.end]
        conversation = model.resume(conversation.save())
