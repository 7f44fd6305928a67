import pytest

from turnsense import Turn
from turnsense.dialogue import RunnerUp
from turnsense.tasks.intent.schema import IntentSchema
from turnsense.tasks.intent.smoother import ForwardBackwardSmoother

SEARCH, BOOK, PAY = range(3)
SCHEMA = IntentSchema(
    ["search", "book", "pay"], [(SEARCH, SEARCH, 30), (SEARCH, BOOK, 20), (BOOK, BOOK, 40), (PAY, PAY, 40)]
)


def create_turn(intent, confidence=1.0, runner_up="search"):
    runners_up = [RunnerUp(runner_up, round(1 - confidence, 4))] if confidence < 1 else []
    return Turn("words", intent=intent, confidence=confidence, runners_up=runners_up)


def smooth_intents(turns, has_intent_role=None, contextual=True):
    posteriors = ForwardBackwardSmoother(SCHEMA, contextual).compute_posteriors(
        turns, has_intent_role or [True] * len(turns)
    )
    return {row: int(posterior.argmax()) for row, posterior in posteriors.items()}


def test_later_turns_correct_an_early_prediction():
    assert smooth_intents([create_turn("pay", 0.8), create_turn("search"), create_turn("book")]) == {
        0: SEARCH,
        1: SEARCH,
        2: BOOK,
    }


def test_reply_corrects_the_turn_that_it_answers():
    assert smooth_intents([create_turn("pay", 0.8), create_turn("search", 0.99, "pay")], [True, False]) == {
        0: SEARCH
    }


def test_confident_change_stays_and_out_of_scope_turn_gets_no_label():
    assert smooth_intents([create_turn("book"), create_turn(None), create_turn("pay")]) == {0: BOOK, 2: PAY}


def test_out_of_scope_probability_is_unchanged():
    turns = [create_turn("book"), create_turn("book", 0.6, None), create_turn("book")]
    posteriors = ForwardBackwardSmoother(SCHEMA, True).compute_posteriors(turns, [True] * 3)
    assert posteriors[1].max() == pytest.approx(0.6, abs=0.01)


def test_model_without_context_is_not_smoothed():
    assert smooth_intents([create_turn("pay", 0.8), create_turn("search")], contextual=False) == {
        0: PAY,
        1: SEARCH,
    }
