"""Turns whose intent differs from that of their nearest neighbours."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from turnsense.checks.report import Example
from turnsense.checks.turns import IndexedTurn
from turnsense.checks.vectors import compute_tfidf_vectors
from turnsense.dialogue import OUT_OF_SCOPE

MAX_TURN_COUNT = 100_000
_MAX_CANDIDATE_COUNT = 5000
_NEIGHBOUR_COUNT = 10
_BATCH_SIZE = 250
_MAX_SHORT_REPLY_BYTES = 20  # about four words of UTF-8 in any script
_MIN_MAJORITY_VOTE = 0.6
_MAX_LABEL_VOTE = 0.05
_MIN_SIMILARITY = 0.3


def find_label_errors(turns: Sequence[IndexedTurn]) -> Iterator[Example]:
    """Yield the single-intent `turns` that a leave-one-out neighbour vote contradicts, most likely first."""
    # Duplicates of a turn would vote for each other.
    unique_turns: dict[tuple[str, str | None], IndexedTurn] = {}
    for indexed in turns:
        has_one_intent = indexed.intent is not None and len(indexed.turn.intents or ()) <= 1
        if has_one_intent and len(unique_turns) < MAX_TURN_COUNT:
            unique_turns.setdefault((indexed.normalised_text, indexed.intent), indexed)
    labelled = list(unique_turns.values())
    names, labels = np.unique([str(indexed.intent) for indexed in labelled], return_inverse=True)
    if len(names) < 2:
        return
    vectors = compute_tfidf_vectors([indexed.normalised_text for indexed in labelled])
    is_context_free = np.array([_is_context_free(indexed) for indexed in labelled])
    candidates = _select_candidates(vectors, labels, is_context_free & ~_has_discriminative_word(labelled))
    scored_examples = []
    for batch_start in range(0, len(candidates), _BATCH_SIZE):
        batch = candidates[batch_start : batch_start + _BATCH_SIZE]
        for index, similarities in zip(batch, vectors[batch] @ vectors.T, strict=True):
            similarities[index] = -1
            neighbours = np.argpartition(-similarities, min(_NEIGHBOUR_COUNT, len(labels) - 1))
            neighbours = neighbours[:_NEIGHBOUR_COUNT]
            weights = np.maximum(similarities[neighbours], 0) ** 3
            votes = np.bincount(labels[neighbours], weights, len(names)) / max(weights.sum(), 1e-9)
            majority = int(votes.argmax())
            voters = neighbours[
                (labels[neighbours] == majority) & (similarities[neighbours] >= _MIN_SIMILARITY)
            ]
            if (
                votes[majority] < _MIN_MAJORITY_VOTE
                or votes[labels[index]] > _MAX_LABEL_VOTE
                or len(voters) < 2
            ):
                continue
            indexed, nearest = labelled[index], labelled[voters[similarities[voters].argmax()]]
            # Neighbours that mostly take their intent from context are no evidence against a later turn.
            if not indexed.turn_index or is_context_free[voters].mean() > 0.5:
                detail = f"labelled {indexed.intent}, but like {nearest.intent}: {nearest.turn.text[:100]!r}"
                score = votes[majority] * similarities[voters].max()
                scored_examples.append((score, indexed.create_example(detail)))
    yield from (example for _, example in sorted(scored_examples, key=lambda pair: -pair[0]))


def _is_context_free(indexed: IndexedTurn) -> bool:
    """Return whether the text alone should determine the intent: a first turn, or a long intent change."""
    if indexed.intent == OUT_OF_SCOPE:  # Out-of-scope turns are not similar to each other.
        return False
    return not indexed.turn_index or (
        indexed.intent != indexed.previous_intent
        and len(indexed.normalised_text.encode()) > _MAX_SHORT_REPLY_BYTES
    )


def _has_discriminative_word(turns: Sequence[IndexedTurn]) -> NDArray[np.bool_]:
    """Mark the `turns` with a word that predicts their intent, as "fares" does among flight requests."""
    turn_words = [set(indexed.normalised_text.split()) for indexed in turns]
    intents = [indexed.intent for indexed in turns]
    intent_counts = Counter(intents)
    pair_counts = Counter(
        (word, intent) for words, intent in zip(turn_words, intents, strict=True) for word in words
    )
    word_counts = Counter(word for words in turn_words for word in words)

    def predicts_intent(word: str, intent: str | None) -> bool:
        other_count = pair_counts[word, intent] - 1
        # The leave-one-out probability of `intent` given `word` is at least halfway from its prior to 1.
        min_probability = (1 + intent_counts[intent] / len(turns)) / 2
        return other_count >= 2 and other_count / (word_counts[word] - 1) >= min_probability

    return np.array(
        [
            any(predicts_intent(word, intent) for word in words)
            for words, intent in zip(turn_words, intents, strict=True)
        ]
    )


def _select_candidates(
    vectors: NDArray[np.float32], labels: NDArray[np.intp], is_eligible: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """Return up to `_MAX_CANDIDATE_COUNT` eligible indices with the lowest centroid margin."""
    candidates = np.flatnonzero(is_eligible)
    if len(candidates) <= _MAX_CANDIDATE_COUNT:
        return candidates
    centroids = np.stack([vectors[labels == label].sum(axis=0) for label in range(labels.max() + 1)])
    norms = np.maximum(np.linalg.norm(centroids, axis=1), 1e-9)
    margins = []
    for batch in np.array_split(candidates, len(candidates) // _BATCH_SIZE):
        rows, batch_labels = np.arange(len(batch)), labels[batch]
        similarities = vectors[batch] @ centroids.T
        similarities[rows, batch_labels] -= 1  # the vector's own contribution to its centroid
        similarities /= norms
        label_similarities = similarities[rows, batch_labels]
        similarities[rows, batch_labels] = -1
        margins.append(label_similarities - similarities.max(axis=1))
    return candidates[np.argsort(np.concatenate(margins), kind="stable")[:_MAX_CANDIDATE_COUNT]]
