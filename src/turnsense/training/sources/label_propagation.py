"""Assign labels to unlabelled vectors from a few prototypes for each label, on a nearest-neighbour graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from turnsense.backend.graph import Array
from turnsense.backend.neighbours import find_nearest

_ROUND_COUNT = 3  # further rounds drift away from the prototypes
_TEMPERATURE = 0.05
_PROTOTYPE_WEIGHT = 0.4  # against the centroid of the label's vectors
_BALANCE_EXPONENT = 0.3  # 1 gives all labels the same frequency, which real traffic does not have
_BALANCE_ITERATION_COUNT = 20
_MAX_NEIGHBOUR_COUNT, _NEIGHBOUR_WEIGHT, _HOP_COUNT = 12, 0.7, 3
_KERNEL_SCALE, _RIDGE_PENALTY, _RIDGE_TEMPERATURE = 1.5, 0.1, 0.08
_MAX_SIMILARITY_DEFICIT = 0.15  # to the best label; balancing would otherwise fill a label that never occurs
_SAMPLING_TEMPERATURE = 1.25  # at which the probabilities from names alone match their accuracy
_MAX_SAMPLING_PROBABILITY = 0.9  # a name can mislead, however close it is
_CONFIDENT_QUANTILE = 0.1
_MIN_CONFIDENT_PROBABILITY, _SUFFICIENT_PROBABILITY = 0.3, 0.8


class Assignment(NamedTuple):
    """`sampled_index` is drawn from the probabilities, so it differs about as often as the label is wrong."""

    label_index: int
    is_confident: bool
    sampled_index: int


class _NeighbourGraph:
    """A symmetric graph, in which mutual neighbours have two edges."""

    def __init__(self, vectors: Array, label_count: int) -> None:
        count = 1 + min(len(vectors) // (3 * label_count), _MAX_NEIGHBOUR_COUNT)
        neighbours, similarities = find_nearest(vectors, vectors, count)
        rows, columns = np.repeat(np.arange(len(vectors)), count), neighbours.ravel()
        sources, targets = np.concatenate([rows, columns]), np.concatenate([columns, rows])
        # Rank 0 is the row itself, which matters only if no other row is similar.
        rank_weights = np.array([0.01, *np.arange(1, count) ** -0.5], np.float32)
        weights = np.tile((rank_weights * similarities.clip(1e-6)).ravel(), 2)
        edges = np.split(sources.argsort(kind="stable"), np.bincount(sources).cumsum()[:-1])
        self._edges = [(targets[indices], weights[indices] / weights[indices].sum()) for indices in edges]

    def smooth_rows(self, values: Array) -> Array:
        """Mix each row of `values` with those of its neighbours, by personalised PageRank."""
        smoothed = values
        for _ in range(_HOP_COUNT):
            means = np.array([weights @ smoothed[rows] for rows, weights in self._edges])
            smoothed = (1 - _NEIGHBOUR_WEIGHT) * values + _NEIGHBOUR_WEIGHT * means
        return smoothed


def compute_similarities(vectors: Array, prototypes: Sequence[Array]) -> Array:
    """Return [vectors, labels]: the similarity to the nearest of each label's unit `prototypes`."""
    return np.stack([(vectors @ group.T).max(axis=1) for group in prototypes], axis=1)


def assign_labels(
    vectors: Array, prototypes: Sequence[Array], has_examples: bool = False
) -> list[Assignment]:
    """Return a label for each of the unit `vectors`. `prototypes` has an array of vectors for each label.

    `has_examples` says that every label has several real examples among its prototypes.
    """
    if not len(vectors):
        return []
    probabilities = (_regress_labels if has_examples else _cluster_around_prototypes)(vectors, prototypes)
    labels, confidences = probabilities.argmax(axis=1), probabilities.max(axis=1)
    similarities = compute_similarities(vectors, prototypes)
    deficits = similarities.max(axis=1) - similarities[np.arange(len(labels)), labels]
    is_confident = deficits <= _MAX_SIMILARITY_DEFICIT
    for label in np.unique(labels):
        rows = labels == label
        threshold = np.quantile(confidences[rows], _CONFIDENT_QUANTILE)
        threshold = np.clip(threshold, _MIN_CONFIDENT_PROBABILITY, _SUFFICIENT_PROBABILITY)
        is_confident[rows] &= confidences[rows] >= threshold
    sampled = _sample_labels(probabilities)
    return list(map(Assignment, labels.tolist(), is_confident.tolist(), sampled.tolist()))


def _sample_labels(probabilities: Array) -> Array:
    """Draw a label for each row. The probability above `_MAX_SAMPLING_PROBABILITY` goes to the runner-up."""
    random, log_probabilities = np.random.default_rng(0), np.log(probabilities + 1e-30)
    scaled = log_probabilities / _SAMPLING_TEMPERATURE
    sampled = (scaled + random.gumbel(size=scaled.shape)).argmax(axis=1)
    excess = np.exp(scaled).max(axis=1) / np.exp(scaled).sum(axis=1) - _MAX_SAMPLING_PROBABILITY
    runners_up = scaled.argsort(axis=1)[:, -2:][:, 0]
    return np.where(random.random(len(sampled)) < excess, runners_up, sampled)


def _cluster_around_prototypes(vectors: Array, prototypes: Sequence[Array]) -> Array:
    """Return probabilities [vectors, labels]. Each round balances, smooths and moves the centroids."""
    means = _normalise_rows(np.array([group.mean(axis=0) for group in prototypes]))
    centred = _normalise_rows(vectors - np.concatenate([vectors, means]).mean(axis=0))
    scores = prototype_scores = (
        centred @ _normalise_rows(means - means.mean(axis=0)).T + vectors @ means.T
    ) / 2
    graph = _NeighbourGraph(centred, len(prototypes))
    smoothed = _normalise_rows(graph.smooth_rows(centred))
    for _ in range(_ROUND_COUNT):
        probabilities = graph.smooth_rows(_compute_balanced_softmax(scores / _TEMPERATURE))
        centroids = _normalise_rows(np.square(probabilities).T @ smoothed)
        scores = _PROTOTYPE_WEIGHT * prototype_scores + (1 - _PROTOTYPE_WEIGHT) * smoothed @ centroids.T
    return probabilities


def _regress_labels(vectors: Array, prototypes: Sequence[Array]) -> Array:
    """Return probabilities [vectors, labels], from kernel ridge regression on plain and smoothed vectors."""
    targets = np.repeat(np.eye(len(prototypes), dtype=np.float32), list(map(len, prototypes)), axis=0)
    count, stacked = len(targets), np.concatenate([*prototypes, vectors])
    centred = _normalise_rows(stacked - stacked.mean(axis=0))
    graph = _NeighbourGraph(centred, len(prototypes))
    scores = np.zeros((len(stacked), len(prototypes)), np.float32)
    for features in (centred, _normalise_rows(graph.smooth_rows(centred))):
        kernel = np.exp(_KERNEL_SCALE * (features @ features[:count].T - 1))
        penalty = _RIDGE_PENALTY * np.eye(count, dtype=np.float32)
        scores += kernel @ np.linalg.solve(kernel[:count] + penalty, targets) / 2
    probabilities = _compute_balanced_softmax(scores / _RIDGE_TEMPERATURE)
    probabilities[:count] = targets
    return graph.smooth_rows(probabilities)[count:]


def _compute_balanced_softmax(logits: Array) -> Array:
    """Scale the columns towards equal sums, by Sinkhorn iterations with a soft constraint."""
    kernel = np.exp(logits - logits.max(axis=1, keepdims=True))
    scales = np.ones(logits.shape[1], np.float32)
    for _ in range(_BALANCE_ITERATION_COUNT):
        # The added 1 bounds the scale of a label that no vector is near.
        scales = (1 / (kernel @ scales) @ kernel + 1 / scales) ** -_BALANCE_EXPONENT
        scales /= scales.mean()
    probabilities: Array = kernel * scales / (kernel @ scales)[:, None]
    return probabilities


def _normalise_rows(vectors: Array) -> Array:
    """A zero row, such as the centred prototype of a single label, stays zero."""
    normalised: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return normalised
