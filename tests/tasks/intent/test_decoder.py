import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense import Turn
from turnsense.dialogue import ModelSettings
from turnsense.schema import Schema
from turnsense.tasks.intent.decoder import IntentDecoder, IntentMemory
from turnsense.tasks.intent.schema import IntentSchema

SEARCH, BOOK, PAY, OUT_OF_SCOPE = np.eye(4) * 12
BOOK_OR_PAY = np.array([0, 6, 6.5, 0])
TRANSITIONS = [(0, 0, 30), (0, 1, 20), (1, 1, 40), (2, 2, 40)]


@pytest.fixture(scope="module")
def decode_last_turn(create_chunk):
    def decode(*logits, transitions=TRANSITIONS, threshold=None):
        """A row of None is an empty turn."""
        tasks = {"intent": IntentSchema(["search", "book", "pay"], transitions)}
        schema = Schema(
            roles=[], contextual=True, tasks=tasks, settings=ModelSettings(out_of_scope_threshold=threshold)
        )
        turns = [Turn("" if row is None else "words") for row in logits]
        chunk = create_chunk(
            turns, ["intent"], intents=np.array([PAY if row is None else row for row in logits])
        )
        IntentDecoder(schema).annotate_turns(chunk, IntentMemory())
        return turns[-1]

    return decode


def test_transition_prior_breaks_a_near_tie(decode_last_turn):
    assert decode_last_turn(BOOK_OR_PAY).intent == "pay"
    assert decode_last_turn(SEARCH, BOOK_OR_PAY).intent == "book"
    assert decode_last_turn(SEARCH, BOOK_OR_PAY, transitions=[]).intent == "pay"


def test_confident_intent_overrides_an_unseen_transition(decode_last_turn):
    turn = decode_last_turn(*[BOOK] * 50, PAY)
    assert turn.intent == "pay" and turn.confidence > 0.99 and turn.intent_changed


@pytest.mark.parametrize("interruption", [OUT_OF_SCOPE, None])
def test_out_of_scope_or_empty_turn_keeps_the_posterior(decode_last_turn, interruption):
    assert decode_last_turn(SEARCH, interruption).intent is None
    assert (
        decode_last_turn(SEARCH, interruption, BOOK_OR_PAY).confidence
        == decode_last_turn(SEARCH, BOOK_OR_PAY).confidence
    )


def test_intent_below_the_threshold_becomes_the_first_runner_up(decode_last_turn):
    turn = decode_last_turn(BOOK_OR_PAY, threshold=0.8)
    assert (turn.intent, turn.runners_up[0].intent) == (None, "pay")
    assert decode_last_turn(PAY, threshold=0.8).intent == "pay"


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.floats(-1000, 1000), min_size=4, max_size=4), min_size=1, max_size=6))
def test_confidences_sum_to_one(decode_last_turn, logits):
    turn = decode_last_turn(*logits)
    assert turn.confidence + sum(other.confidence for other in turn.runners_up) == pytest.approx(1, abs=1e-3)
