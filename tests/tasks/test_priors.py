import numpy as np
import pytest

from turnsense import Dialogue, Slot, Turn
from turnsense.schema import Schema
from turnsense.tasks.intent.schema import IntentSchema
from turnsense.tasks.priors import compute_slot_prior, compute_transition_prior
from turnsense.tasks.slots.decoder import SlotDecoder
from turnsense.tasks.slots.schema import SlotsSchema, SlotType

BUS, GREET, HOTEL = range(3)
FARE, RATE = range(2)
SLOT_COUNTS = [(BUS, FARE, 9), (HOTEL, RATE, 9)]


def test_intent_with_no_counts_has_a_flat_prior():
    prior = compute_transition_prior([(BUS, HOTEL, 5)], 3)
    assert prior.sum(axis=1) == pytest.approx(1)
    assert prior[GREET] == pytest.approx(1 / 3)
    assert compute_slot_prior(SLOT_COUNTS, 3, 2)[GREET] == pytest.approx(1)


def test_slot_prior_changes_an_uncertain_type_only():
    tasks = {
        "intent": IntentSchema(["bus", "greet", "hotel"]),
        "slots": SlotsSchema([SlotType("fare"), SlotType("rate")], True, SLOT_COUNTS),
    }
    decoder, types = (
        SlotDecoder(Schema(roles=[], contextual=True, tasks=tasks)),
        np.array([[0.3, 0.7], [0.001, 0.999]]),
    )
    posterior = decoder.apply_slot_prior(types, np.eye(3)[BUS])
    assert posterior.argmax(axis=1).tolist() == [FARE, RATE]
    assert posterior.sum(axis=1) == pytest.approx(1)
    assert decoder.apply_slot_prior(types, None).argmax(axis=1).tolist() == [RATE, RATE]


def test_counts_skip_out_of_scope_turns_include_replies_and_stay_within_a_dialogue(train_tiny_model):
    turns = [
        Turn("bus", "user", intent="bus"),
        Turn("nine", "agent", slots=[Slot("fare", 0, 4)]),
        Turn("sorry", "user", intent=None),
        Turn("ten two", "user", intent="hotel", slots=[Slot("rate", 0, 3), Slot("rate", 4, 7)]),
    ]
    tasks = train_tiny_model([Dialogue(turns), Dialogue([Turn("hi", "user", intent="greet")])]).schema.tasks
    assert tasks["intent"].transition_counts == [(BUS, HOTEL, 1)]
    assert tasks["slots"].intent_counts == [(BUS, FARE, 1), (HOTEL, RATE, 2)]
