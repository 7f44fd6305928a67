"""Classify a dialogue by its highest similarity to each of a set of key turns from the training data.

The features are running maxima, so memory is bounded and a live conversation gives the batch result. A
linear layer selects the value. The value stands only if its *coverage* is high enough: the similarity to
that value's distinctive key turns, scaled so that its own dialogues average about 1 and the others 0.
"""

import io
from typing import NamedTuple

import numpy as np

from turnsense.backend.graph import Array

_SCORE_FRACTION = 1 / 3  # the weight of the linear score in the coverage, which separates similar values
_MAX_SUPPORTING_TURN_COUNT = 3
_MIN_SUPPORT_RATIO = 0.25  # of a supporting turn's evidence to that of the strongest


class Prediction(NamedTuple):
    value_index: int | None  # None if no known value applies
    confidence: float
    turn_indices: list[int]


class KeyTurnClassifier(NamedTuple):
    mean_vector: Array  # [hidden_size]
    key_vectors: Array  # [keys, hidden_size], before `centre_vectors`
    key_dialogues: Array  # [keys]: the index of the training dialogue that each comes from
    key_columns: Array  # [keys]: the column of that dialogue's value
    column_values: Array  # [columns]: the value index, or -1 for None
    baselines: Array  # [keys]: the mean feature of the dialogues with other values
    coverage_weights: Array  # [keys]
    weights: Array  # [keys, columns]
    biases: Array  # [columns]
    calibration: (
        Array  # the logit scale; the coverage threshold and slope; the mean acceptance of known values
    )

    def compute_scores(self, maxima: Array) -> tuple[Array, Array]:
        """Return uncalibrated scores and coverages [dialogues, columns] for `maxima` [dialogues, keys]."""
        is_own_key = self.key_columns[:, None] == np.arange(len(self.biases))
        coverages = (self.coverage_weights * (maxima - self.baselines)) @ is_own_key.astype(np.float32)
        scores = maxima @ self.weights + self.biases
        return scores, (1 - _SCORE_FRACTION) * coverages + _SCORE_FRACTION * scores

    def predict_value(self, maxima: Array, turn_indices: Array) -> Prediction:
        """Classify one dialogue. `turn_indices` [keys] has the turn that gave each of `maxima` [keys]."""
        logit_scale, threshold, slope, mean_acceptance = self.calibration.tolist()
        (scores,), (coverages,) = self.compute_scores(maxima[None])
        column = int(scores.argmax())
        probability = float(compute_softmax(logit_scale * scores)[column])
        acceptance = float(compute_sigmoid(slope * (coverages[column] - threshold)))
        if self.column_values[column] < 0:
            return Prediction(None, max(probability, 1 - acceptance), [])
        if acceptance < 0.5:
            return Prediction(None, 1 - acceptance, [])
        keys = self.key_columns == column
        turns, rows = np.unique(turn_indices[keys], return_inverse=True)
        evidence = np.bincount(rows, (self.coverage_weights * np.maximum(maxima - self.baselines, 0))[keys])
        strongest = np.argsort(-evidence, kind="stable")[:_MAX_SUPPORTING_TURN_COUNT]
        supporting = turns[strongest[evidence[strongest] > _MIN_SUPPORT_RATIO * evidence.max()]]
        confidence = probability * min(acceptance / mean_acceptance, 1.0)
        return Prediction(int(self.column_values[column]), confidence, sorted(supporting.tolist()))


def centre_vectors(vectors: Array, mean_vector: Array) -> Array:
    """Subtract `mean_vector`, which has what all turns of the domain share, and scale to unit length."""
    centred: Array = vectors - mean_vector
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6
    return centred


def serialise_classifier(classifier: KeyTurnClassifier) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **classifier._replace(key_vectors=classifier.key_vectors.astype(np.float16))._asdict())
    return buffer.getvalue()


def deserialise_classifier(content: bytes) -> KeyTurnClassifier:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        classifier = KeyTurnClassifier(**arrays)
    return classifier._replace(key_vectors=classifier.key_vectors.astype(np.float32))


def compute_softmax(logits: Array) -> Array:
    exponentials: Array = np.exp(logits - logits.max(axis=-1, keepdims=True))
    exponentials /= exponentials.sum(axis=-1, keepdims=True)
    return exponentials


def compute_sigmoid(logits: Array) -> Array:
    probabilities: Array = 0.5 * (1 + np.tanh(0.5 * logits))
    return probabilities
