"""Find each dialogue's opening request, and embed the reason for the dialogue."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from turnsense.backend.graph import Array
from turnsense.backend.text_encoder import TextEncoder
from turnsense.dialogue import Dialogue
from turnsense.explore.discovery.relevance import RelevanceModel
from turnsense.explore.discovery.turn_types import TurnClassifier, TurnType

_CONTEXT_WEIGHT = 1.5  # of all other turns together, against 1 for the request
# A dialogue may go on to another subject, so weights fall by a factor of e over this many relevant turns.
_DECAY_TURN_COUNT = 2.0
_MIN_KEY_TURN_WEIGHT = 0.3
_MAX_ROUTINE_RELEVANCE = 0.3
_DIRECT_OPENING_RELEVANCE = 0.8  # the mean over the customers' first turns
_DIRECT_OPENING_FLOOR = 0.6


class Reason(NamedTuple):
    request_index: int  # of the turn
    vector: Array  # of unit length
    text: str  # the request, and the other turns that have most weight in `vector`


class AnalysedDialogue(NamedTuple):
    dialogue: Dialogue
    vectors: Array  # [turns, hidden_size]
    turn_types: Array  # a `TurnType` for each turn, with at most one request
    reason: Reason | None  # None if the customer makes only small talk
    routine_text: str  # the turns that are neither small talk nor relevant, such as introductions


class ReasonAnalyser:
    """Fitted on `sample`, which has dialogues with their turn vectors. `speakers` names the customers."""

    def __init__(
        self, sample: Sequence[tuple[Dialogue, Array]], encoder: TextEncoder, speakers: Collection[str]
    ) -> None:
        self._classifier = TurnClassifier(encoder, speakers)
        masks = [self._classifier.find_content_turns(dialogue.turns, vectors) for dialogue, vectors in sample]
        content_vectors = [vectors[mask] for (_, vectors), mask in zip(sample, masks, strict=True)]
        self._relevance_model = RelevanceModel(content_vectors)
        opening_relevances = []
        for index, ((dialogue, _), mask) in enumerate(zip(sample, masks, strict=True)):
            relevance = self._relevance_model.compute_relevance(content_vectors[index], index)
            is_customer = self._classifier.find_customer_turns(dialogue.turns, mask)
            opening_relevances += relevance[is_customer[mask]][:1].tolist()
        # Where customers nearly always open with the request, one that scores low is only a short subject.
        min_total = _DIRECT_OPENING_RELEVANCE * len(opening_relevances)
        self._has_direct_openings = sum(opening_relevances) >= min_total

    def analyse_dialogue(self, dialogue: Dialogue, vectors: Array, sample_index: int = 0) -> AnalysedDialogue:
        turns = dialogue.turns
        is_content = self._classifier.find_content_turns(turns, vectors)
        turn_types = np.where(is_content, TurnType.FOLLOW_UP, TurnType.SMALL_TALK)
        turn_types[~self._classifier.find_customer_turns(turns, is_content)] = TurnType.OTHER_SPEAKER
        relevance = np.zeros(len(turns), np.float32)
        relevance[is_content] = self._relevance_model.compute_relevance(vectors[is_content], sample_index)
        routine_indices = np.flatnonzero(is_content & (relevance < _MAX_ROUTINE_RELEVANCE))
        routine_text = "\n".join(turns[index].text for index in routine_indices)
        candidates = np.flatnonzero(turn_types == TurnType.FOLLOW_UP)
        if not len(candidates):
            return AnalysedDialogue(dialogue, vectors, turn_types, None, routine_text)

        if self._has_direct_openings:
            relevance = np.maximum(relevance, _DIRECT_OPENING_FLOOR * is_content, dtype=np.float32)
            request_index = int(candidates[0])
        else:
            request_index = int(candidates[relevance[candidates].argmax()])  # the first with full relevance
        turn_types[candidates[candidates < request_index]] = TurnType.SMALL_TALK
        turn_types[request_index] = TurnType.REQUEST
        weights = relevance * np.exp((relevance - relevance.cumsum()) / _DECAY_TURN_COUNT)
        weights[request_index] = 0
        context = weights @ vectors
        vector = relevance[request_index] * vectors[request_index]
        vector += _CONTEXT_WEIGHT * context / max(np.linalg.norm(context), 1e-9)
        key_indices = request_index, *np.flatnonzero(weights > _MIN_KEY_TURN_WEIGHT)
        text = " ".join(turns[index].text for index in key_indices)
        reason = Reason(request_index, vector / np.linalg.norm(vector), text)
        return AnalysedDialogue(dialogue, vectors, turn_types, reason, routine_text)
