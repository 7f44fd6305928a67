"""Label transcripts with the intents and dialogue labels whose prototype texts are most similar."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import UNSET, UnsetType

from turnsense.backend.embedding import find_reply_indices
from turnsense.backend.graph import Array
from turnsense.dialogue import Dialogue
from turnsense.training.sources.frozen_encoders import EmbedTexts
from turnsense.training.sources.label_propagation import Assignment, assign_labels, compute_similarities

_MIN_SIMILARITY = 0.3  # to the nearest prototype; a turn below it states no intent
_MIN_DIALOGUE_TURN_SIMILARITY = 0.4  # in a dialogue, where most turns state none
_OUT_OF_SCOPE_SIMILARITY = 0.2  # below it, a single turn is trained as out of scope
_SWITCH_MARGIN = 0.1  # by which a new intent must be more similar to a turn than the current one
_POOLING_TEMPERATURE = 0.1
_MIN_AGREEMENT = 0.85  # with the labelled dialogues


class Transcript(NamedTuple):
    """A `dialogue` to write labels to. With `is_calibration`, they are sampled, whatever their confidence."""

    dialogue: Dialogue
    turn_indices: list[int]
    is_calibration: bool


class _TurnEvidence(NamedTuple):
    similarities: Array  # [labels]
    assignment: Assignment | None  # None if the turn is near no prototype


class DescriptionLabeller:
    def __init__(self, transcripts: Sequence[Transcript], embed_texts: EmbedTexts) -> None:
        self._transcripts, self._embed_texts = transcripts, embed_texts
        self._vectors: dict[str, Array] = {}

    def label_intents(self, prototype_texts: Mapping[str | None, Sequence[str]]) -> None:
        """Set the `intent` of the selected turns. `prototype_texts` has the texts of each intent."""
        texts = list(
            dict.fromkeys(
                dialogue.turns[index].text for dialogue, indices, _ in self._transcripts for index in indices
            )
        )
        prototypes, vectors = list(map(self._get_vectors, prototype_texts.values())), self._get_vectors(texts)
        similarities = compute_similarities(vectors, prototypes)
        is_single_turn = np.median([len(transcript.turn_indices) for transcript in self._transcripts]) <= 1
        threshold = _MIN_SIMILARITY if is_single_turn else _MIN_DIALOGUE_TURN_SIMILARITY
        rows = np.flatnonzero(similarities.max(axis=1) >= threshold)
        assignments = dict(zip(rows.tolist(), assign_labels(vectors[rows], prototypes), strict=True))
        evidence = {
            text: _TurnEvidence(similarities[row], assignments.get(row)) for row, text in enumerate(texts)
        }
        for transcript in self._transcripts:
            _write_intents(transcript, evidence, list(prototype_texts))

    def label_field(
        self,
        field: str,
        prototype_texts: Mapping[str, Sequence[str]],
        labelled: Sequence[tuple[Dialogue, str]],
    ) -> None:
        """Set `labels[field]`, unless the same method contradicts the user's values in `labelled`."""
        names, prototypes = list(prototype_texts), list(map(self._get_vectors, prototype_texts.values()))
        dialogues = [item.dialogue for item in self._transcripts] + [dialogue for dialogue, _ in labelled]
        vectors, relevances = self._pool_turns(dialogues, prototypes)
        rows = np.flatnonzero(relevances >= _MIN_SIMILARITY)
        assignments = dict(zip(rows.tolist(), assign_labels(vectors[rows], prototypes), strict=True))
        agreement_count = sum(
            row in assignments and names[assignments[row].label_index] == value
            for row, (_, value) in enumerate(labelled, len(self._transcripts))
        )
        if agreement_count < _MIN_AGREEMENT * len(labelled):
            return
        for row, (dialogue, _, is_calibration) in enumerate(self._transcripts):
            if row in assignments and (index := _select_label(assignments[row], is_calibration)) is not None:
                dialogue.labels = (dialogue.labels or {}) | {field: names[index]}

    def _pool_turns(self, dialogues: Sequence[Dialogue], prototypes: Sequence[Array]) -> tuple[Array, Array]:
        """Return a unit vector for each dialogue, dominated by the turns that are nearest to a prototype.

        Also return each dialogue's highest similarity of a turn to a prototype.
        """
        vectors = self._get_vectors(turn.text for dialogue in dialogues for turn in dialogue.turns)
        similarities = compute_similarities(vectors, prototypes).max(axis=1)
        starts = np.cumsum([0, *(len(dialogue.turns) for dialogue in dialogues[:-1])])
        sums = np.add.reduceat(vectors * np.exp(similarities / _POOLING_TEMPERATURE)[:, None], starts)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True), np.maximum.reduceat(similarities, starts)

    def _get_vectors(self, texts: Iterable[str]) -> Array:
        texts = list(texts)
        if missing_texts := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(missing_texts, self._embed_texts(missing_texts), strict=True))
        return np.array([self._vectors[text] for text in texts], np.float32)


def _select_label(assignment: Assignment, is_calibration: bool) -> int | None:
    if is_calibration:
        return assignment.sampled_index
    return assignment.label_index if assignment.is_confident else None


def _write_intents(
    transcript: Transcript, evidence: Mapping[str, _TurnEvidence], names: Sequence[str | None]
) -> None:
    """A turn that states an intent starts it, and later turns keep it until one states another."""
    turns, indices = transcript.dialogue.turns, transcript.turn_indices
    reply_indices = set(find_reply_indices(turns))
    current_index, current_similarity = None, 0.0
    intent: str | UnsetType | None = None if len(indices) > 1 else UNSET
    for index in indices:
        similarities, assignment = evidence[turns[index].text]
        if assignment:
            similarity = similarities[assignment.label_index]
            # An answer such as "savings account" resembles an intent, but less than the request did.
            is_answer = index in reply_indices and similarity < current_similarity
            if current_index is None or (
                not is_answer and similarity > similarities[current_index] + _SWITCH_MARGIN
            ):
                label_index = _select_label(assignment, transcript.is_calibration)
                current_index, current_similarity = assignment.label_index, similarity
                intent = UNSET if label_index is None else names[label_index]
            elif intent is UNSET and assignment.is_confident and assignment.label_index == current_index:
                intent = names[current_index]
        elif current_index is None and similarities.max() >= _MIN_SIMILARITY:
            intent = UNSET  # it may have stated an intent in other words
        elif (
            len(indices) == 1
            and not transcript.is_calibration
            and similarities.max() < _OUT_OF_SCOPE_SIMILARITY
        ):
            intent = None
        turns[index].intent = intent
