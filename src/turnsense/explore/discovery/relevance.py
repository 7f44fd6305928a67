"""Estimate, without labels, how much each turn says about the reason for its dialogue.

A ridge regression predicts the rest of a dialogue from one turn. Greetings, names and identity checks occur
in dialogues on every subject, so their prediction is near the mean. That of a request is far from it.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.preprocessing import normalize

from turnsense.backend.graph import Array

MIN_DIALOGUE_COUNT = 20  # with several turns; with fewer, every turn has the relevance 1
_FOLD_COUNT = 5
_WINDOW_RADIUS = 1
_BASE_PENALTY = 5.0  # added to the mean variance of a dimension
# As fractions of a typical dialogue's highest score, the scores that give a relevance of 0 and of 1.
_MIN_SCORE, _MAX_SCORE = 0.3, 0.6


class RelevanceModel:
    """Fitted on `dialogue_vectors`, which has each dialogue's content turns as [turns, hidden_size]."""

    def __init__(self, dialogue_vectors: Sequence[Array]) -> None:
        self._fold_weights: list[Array] = []
        indices = [index for index, vectors in enumerate(dialogue_vectors) if len(vectors) > 1]
        if len(indices) < MIN_DIALOGUE_COUNT:
            return
        self._mean = np.concatenate([dialogue_vectors[index] for index in indices]).mean(axis=0)
        centred = [dialogue_vectors[index] - self._mean for index in indices]
        inputs = np.concatenate(centred)
        targets = normalize(np.concatenate(list(map(_sum_distant_turns, centred))))
        targets -= targets.mean(axis=0)
        # Weight each direction by how much dialogues differ in it. Otherwise a greeting would score high
        # merely by predicting that the rest of its dialogue has no greeting.
        means = normalize(np.array([vectors.sum(axis=0) for vectors in centred]))
        variances, directions = np.linalg.eigh(np.cov(means.T))
        targets = targets @ (directions * np.sqrt(np.maximum(variances, 0))).astype(np.float32)
        folds = np.repeat(indices, list(map(len, centred))) % _FOLD_COUNT
        # A dialogue is scored by a regression that has not seen it, or its rare words would score high.
        for fold in range(_FOLD_COUNT):
            fold_inputs = inputs[folds != fold]
            covariance = fold_inputs.T @ fold_inputs
            covariance += (covariance.diagonal().mean() + _BASE_PENALTY) * np.eye(len(covariance))
            weights = np.linalg.solve(covariance, fold_inputs.T @ targets[folds != fold])
            self._fold_weights.append(weights.astype(np.float32))
        maxima = [self._score_turns(dialogue_vectors[index], index).max() for index in indices]
        self._typical_score = float(np.median(maxima))

    def compute_relevance(self, vectors: Array, dialogue_index: int) -> Array:
        """Return a weight from 0 to 1 for each content turn of one dialogue.

        `dialogue_index` is its index in `dialogue_vectors`, or any number for a new dialogue.
        """
        if self._fold_weights and len(vectors) > 1:
            scores = self._score_turns(vectors, dialogue_index)
            if (scale := min(self._typical_score, scores.max())) > 1e-6:
                relevance: Array = np.clip((scores / scale - _MIN_SCORE) / (_MAX_SCORE - _MIN_SCORE), 0, 1)
                return relevance
        return np.ones(len(vectors), np.float32)

    def _score_turns(self, vectors: Array, dialogue_index: int) -> Array:
        predictions = (vectors - self._mean) @ self._fold_weights[dialogue_index % _FOLD_COUNT]
        scores: Array = np.linalg.norm(predictions, axis=1)
        return scores


def _sum_distant_turns(vectors: Array) -> Array:
    """Return, for each turn, the sum of the `vectors` more than `_WINDOW_RADIUS` turns away.

    Adjacent turns are excluded, because a routine question predicts its answer.
    """
    totals = np.concatenate([np.zeros_like(vectors[:1]), vectors.cumsum(axis=0)])
    rows = np.arange(len(vectors))
    before = totals[np.maximum(rows - _WINDOW_RADIUS, 0)]
    sums: Array = before + (totals[-1] - totals[np.minimum(rows + _WINDOW_RADIUS + 1, len(vectors))])
    return sums
