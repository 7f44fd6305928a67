"""Priors from pair counts in the training data. Counting learns from one example what a network cannot."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from turnsense.backend.graph import Array

PairCounts: TypeAlias = list[tuple[int, int, int]]  # row, column and count
_RESTART_PROBABILITY = 0.1  # that a turn is independent of the last, as where a stream changes subject


def compute_transition_prior(pairs: PairCounts, intent_count: int) -> Array:
    """Return P(next intent | intent) as [intents, intents]."""
    uniform = np.full(intent_count, 1 / intent_count, np.float32)
    observed = _smooth_counts(_create_count_matrix(pairs, intent_count, intent_count), uniform)
    return (1 - _RESTART_PROBABILITY) * observed + _RESTART_PROBABILITY / intent_count


def compute_slot_prior(pairs: PairCounts, intent_count: int, type_count: int) -> Array:
    """Return P(slot type | intent) / P(slot type) as [intents, slot types]."""
    counts = _create_count_matrix(pairs, intent_count, type_count)
    marginal = (counts.sum(axis=0) + 1) / (counts.sum() + type_count)
    ratios: Array = _smooth_counts(counts, marginal) / marginal
    return ratios


def add_pair_counts(pairs: PairCounts, new_pairs: Sequence[tuple[int, int]]) -> PairCounts:
    counts = Counter({(row, column): count for row, column, count in pairs}) + Counter(new_pairs)
    return sorted((*pair, count) for pair, count in counts.items())


def _create_count_matrix(pairs: PairCounts, row_count: int, column_count: int) -> Array:
    counts = np.zeros((row_count, column_count), np.float32)
    for row, column, count in pairs:
        counts[row, column] = count
    return counts


def _smooth_counts(counts: Array, backoff: Array) -> Array:
    """Return each row's probabilities, with Witten-Bell smoothing towards `backoff`."""
    type_counts = (counts > 0).sum(axis=1, keepdims=True, dtype=np.float32).clip(min=1)
    probabilities: Array = (counts + type_counts * backoff) / (
        counts.sum(axis=1, keepdims=True) + type_counts
    )
    return probabilities
