import pytest

from turnsense.dialogue import RunnerUp, Turn
from turnsense.tasks.negation.decoder import NegationDecoder, NegationMemory


@pytest.mark.parametrize(
    ("intent", "line"),
    [
        ("cancel_order", "Please don’t cancel my order"),
        ("cancel_order", "um no do not delete it"),
        ("Restaurants.ReserveRestaurant", "I don't want to book anything"),
        ("freeze_card", "there's no need to block my card"),
    ],
)
def test_negated_request_is_out_of_scope(decode_lines, intent, line):
    assert decode_lines(line, intent=intent).intent is None


@pytest.mark.parametrize(
    ("intent", "line"),
    [
        ("cancel_order", "why don't you cancel it"),
        ("cancel_order", "I don't know how to cancel"),
        ("cancel_order", "don't order it"),
        ("cancel_order", "don't cancel the first one, cancel the second"),
        ("send_money", "don't forget to send it"),
        ("stop_send", "don't send me any more"),
        ("transfer_fee_charged", "I don't want to pay that fee"),
    ],
)
def test_other_negation_keeps_the_intent(decode_lines, intent, line):
    assert decode_lines(line, intent=intent).intent == intent


def test_values_of_a_negated_request_leave_the_state(decode_lines):
    turn = decode_lines(
        "send it to [Ana](payee).", "wait, don't send it to [Ana](payee)", intent="send_money"
    )
    assert (turn.intent, turn.slots, turn.state) == (None, [], {})
    assert [slot.text for slot in turn.rejected_slots] == ["Ana"]


def test_replaced_value_keeps_the_request(decode_lines):
    turn = decode_lines("don't send [40](amount), make it [45](amount)", intent="send_money")
    assert (turn.intent, turn.state) == ("send_money", {"amount": "45"})


def test_affirmed_request_replaces_the_negated_one(create_chunk):
    runners_up = [RunnerUp("track_order", 0.2), RunnerUp("move_booking", 0.15)]
    first = Turn("cancel it", intent="cancel_booking", intent_changed=False)
    second = Turn("don't cancel it, reschedule it", intent="cancel_booking", intent_changed=False)
    second.confidence, second.runners_up = 0.6, runners_up
    NegationDecoder().annotate_turns(create_chunk([first, second], ["intent"]), NegationMemory())
    assert (second.intent, second.confidence, second.intent_changed) == ("move_booking", 0.375, True)


def test_negated_intent_leaves_the_list_of_intents(create_chunk):
    confidences = {"cancel": 0.9, "card": 0.8}
    turn = Turn(
        "don't cancel my card", intent="cancel", intents=list(confidences), intent_confidences=confidences
    )
    NegationDecoder().annotate_turns(create_chunk([turn], ["intent"]), NegationMemory())
    assert (turn.intent, turn.intents, turn.intent_confidences) == ("card", ["card"], {"card": 0.8})
