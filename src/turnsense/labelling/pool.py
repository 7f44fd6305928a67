"""Partition the input into labelled and pending dialogues."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from turnsense.dialogue import Dialogue
from turnsense.labelling.labels import compute_dialogue_key, is_labelled, is_predicted, remove_confidences
from turnsense.runtime.sampling import Sample

MAX_POOL_TURN_COUNT = 100_000  # far more than one person labels between two restarts


class Pool(NamedTuple):
    labelled: list[Dialogue]
    pending: dict[str, Dialogue]  # may hold a model's predictions
    is_sampled: bool


def build_pool(dialogues: Iterable[Dialogue], known_keys: Container[str]) -> Pool:
    """Keep labelled dialogues, those with `known_keys`, and a deterministic sample of the others."""
    pending: dict[str, Dialogue] = {}
    labelled, sample, max_hash = [], Sample(MAX_POOL_TURN_COUNT), -1
    for dialogue in dialogues:
        if is_labelled(dialogue) and not is_predicted(dialogue):
            labelled.append(remove_confidences(dialogue))
        elif (key := compute_dialogue_key(dialogue)) in known_keys:
            pending.setdefault(key, dialogue)
        elif dialogue.turns:
            sample.add_dialogue(int(key, 16), dialogue)
            max_hash = max(max_hash, int(key, 16))
    sampled = sample.get_dialogues()
    pending |= {compute_dialogue_key(dialogue): dialogue for dialogue in sampled.values()}
    return Pool(labelled, pending, is_sampled=max_hash > max(sampled, default=-1))
