from itertools import combinations

import numpy as np
import pytest

import turnsense
from turnsense import Dialogue, InputError, Slot, Turn
from turnsense.config import ScheduleConfig, TrainingConfig
from turnsense.dialogue import ModelSettings
from turnsense.evaluation import score
from turnsense.schema import Schema
from turnsense.tasks.multi_intent.decoder import MultiIntentDecoder, MultiIntentMemory
from turnsense.tasks.multi_intent.schema import MultiIntentSchema


@pytest.fixture
def decode_turns(create_chunk):
    def decode(*logits, threshold=None):
        tasks = {"multi_intent": MultiIntentSchema(["card", "lost", "pin"])}
        schema = Schema(
            roles=[], contextual=False, tasks=tasks, settings=ModelSettings(out_of_scope_threshold=threshold)
        )
        chunk = create_chunk(
            [Turn("words") for _ in logits], ["multi_intent"], multi_intents=np.array(logits)
        )
        MultiIntentDecoder(schema).annotate_turns(chunk, MultiIntentMemory())
        return chunk.turns

    return decode


def test_intents_are_ordered_by_confidence_and_intent_is_the_first(decode_turns):
    first, same, empty = decode_turns([1, 3, -4], [3, 1, -4], [-3, -4, -5])
    assert (first.intent, first.intent_confidences) == ("lost", {"lost": 0.9526, "card": 0.7311})
    assert (same.intents, same.intent_changed) == (["card", "lost"], False)
    assert (empty.intents, empty.intent, empty.confidence, empty.intent_changed) == ([], None, 0.9526, True)


def test_threshold_decides_only_whether_a_turn_is_in_scope(decode_turns):
    accepted, rejected = decode_turns([1, 3, -4], [1, 1, -4], threshold=0.9)
    assert (accepted.intents, rejected.intents) == (["lost", "card"], [])


def test_single_intent_counts_as_a_set_of_one():
    expected = Dialogue([Turn("a", intents=["card", "lost"]), Turn("b", intent="pin")])
    predicted = Dialogue(
        [Turn("a", intents=["card"], intent="card"), Turn("b", intents=["pin"], intent="pin")]
    )
    scores = score([expected], [predicted]).scores
    assert (scores["intents_f1"], scores["intents_exact_match"]) == (80, 50)


def test_lists_train_a_multi_label_head_that_finds_unseen_pairs(train_tiny_model):
    words = ["card", "lost", "pin", "fee"]
    pairs = [
        Dialogue([Turn(" and ".join(pair), intents=list(pair), slots=[])]) for pair in combinations(words, 2)
    ]
    singles = [Dialogue([Turn(word, intent=word, slots=[])]) for word in words]
    slot_only = Dialogue([Turn("monday", intents=[], slots=[Slot("day", 0, 6)])])
    config = TrainingConfig(schedule=ScheduleConfig(epoch_count=0, min_step_count=80))
    model = train_tiny_model([*pairs[1:], *singles, slot_only], config=config)
    assert (model.card.intents, "intent" in model.schema.tasks) == (sorted(words), False)
    assert turnsense.evaluate(model, pairs).scores["intents_f1"] > 90
    turn = model.conversation().add(None, "monday")
    assert (turn.intent, [slot.text for slot in turn.slots]) == (None, ["monday"])
    with pytest.raises(InputError, match="one intent for each turn"):
        train_tiny_model(pairs, "second", base_model=train_tiny_model(singles, "single").path)
