"""Fit a `KeyTurnClassifier` in closed form from labels on whole dialogues, and calibrate it."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from math import log1p
from typing import NamedTuple

import numpy as np

from turnsense.backend.graph import Array
from turnsense.tasks.classification.key_turns import (
    KeyTurnClassifier,
    centre_vectors,
    compute_sigmoid,
    compute_softmax,
)

NULL_INDEX = -1
_CANDIDATE_COUNT, _MIN_CANDIDATES_PER_VALUE = 4000, 60
_KEY_COUNT, _MIN_KEYS_PER_VALUE = 1024, 8
_MIN_DIALOGUES_PER_VALUE = 3  # that supply candidates, however long they are
_SINGLE_EXAMPLE_SIMILARITY = 0.6  # assumed between a turn and other dialogues of a value that has no others
_RIDGE_PENALTY = 0.2  # relative to the mean squared norm of the features
_CONTRAST_EXPONENT = 3  # concentrates the coverage on the most distinctive key turns
_FOLD_COUNT = 5
_MAX_HELD_OUT_GROUP_COUNT = 8
_UNKNOWN_FRACTION = 0.15  # the assumed fraction of dialogues whose value is not in the training data
_NO_EVIDENCE_COVERAGE = 0.25
_DEFAULT_CALIBRATION = 6.0, 0.5, 10.0, 1.0  # with too few dialogues to cross-validate
_THRESHOLD_PRIOR_SCALE = 0.03
_MIN_VALIDATION_COUNT = 6


class _Candidates(NamedTuple):
    mean_vector: Array
    vectors: Array  # [candidates, hidden_size]
    dialogues: Array  # [candidates], ascending
    maxima: Array  # [dialogues, candidates]: each dialogue's highest similarity to each candidate


def fit_classifier(dialogue_vectors: Sequence[Array], value_indices: Sequence[int]) -> KeyTurnClassifier:
    """Fit on each dialogue's unit turn vectors [turns, hidden_size] and its value index or `NULL_INDEX`."""
    values = np.array(value_indices)
    candidates = _select_candidates(dialogue_vectors, values)
    classifier, _ = _fit_weights(candidates, values, np.ones(len(values), bool))
    return classifier._replace(calibration=_fit_calibration(candidates, values))


def rank_within_groups(groups: Sequence[int]) -> Array:
    """Return, for each item, the number of earlier items in the same one of `groups`."""
    counts: Counter[int] = Counter()
    ranks = []
    for group in groups:
        ranks.append(counts[group])
        counts[group] += 1
    return np.array(ranks, np.int64)


def _select_candidates(dialogue_vectors: Sequence[Array], values: Array) -> _Candidates:
    """Take about equally many turns from each value's dialogues."""
    random = np.random.default_rng(0)
    quota = max(_CANDIDATE_COUNT // len(set(values.tolist())), _MIN_CANDIDATES_PER_VALUE)
    counts: Counter[int] = Counter()
    selected: dict[int, Array] = {}
    for index in random.permutation(len(values)).tolist():
        if counts[values[index]] < quota:
            selected[index] = random.permutation(dialogue_vectors[index])[: quota // _MIN_DIALOGUES_PER_VALUE]
            counts[values[index]] += len(selected[index])
    indices = sorted(selected)
    vectors = np.concatenate([selected[index] for index in indices])
    mean_vector = vectors.mean(axis=0)
    centred = centre_vectors(vectors, mean_vector)
    maxima = np.array(
        [(centre_vectors(turns, mean_vector) @ centred.T).max(axis=0) for turns in dialogue_vectors]
    )
    return _Candidates(
        mean_vector, vectors, np.repeat(indices, [len(selected[index]) for index in indices]), maxima
    )


def _fit_weights(candidates: _Candidates, values: Array, is_used: Array) -> tuple[KeyTurnClassifier, Array]:
    """Fit on the dialogues where `is_used`. Also return the key turns' indices into `candidates`."""
    column_values, columns = np.unique(values[is_used], return_inverse=True)
    one_hot = np.eye(len(column_values), dtype=np.float32)[columns]
    keys = np.flatnonzero(is_used[candidates.dialogues])
    key_rows = (np.cumsum(is_used) - 1)[candidates.dialogues[keys]]
    features = candidates.maxima[np.ix_(is_used, keys)]

    # A key turn's similarity to its own dialogue is 1, so use its mean over the value's other dialogues.
    own_entries, own_columns = (key_rows, np.arange(len(keys))), (columns[key_rows], np.arange(len(keys)))
    features[own_entries] = 0
    sums, counts = one_hot.T @ features, one_hot.sum(axis=0)
    other_counts = counts[columns[key_rows]] - 1
    own_means = np.where(
        other_counts, sums[own_columns] / np.maximum(other_counts, 1), _SINGLE_EXAMPLE_SIMILARITY
    )
    features[own_entries] = own_means
    means = sums / counts[:, None]
    baselines = (means.sum(axis=0) - means[own_columns]) / max(len(column_values) - 1, 1)
    contrasts = np.maximum(own_means - baselines, 1e-3)

    selected = _select_keys(contrasts, key_rows, columns[key_rows], len(column_values))
    keys, contrasts, key_columns = keys[selected], contrasts[selected], columns[key_rows[selected]]
    features = features[:, selected]
    scales = np.sqrt(contrasts)
    centred = (features - features.mean(axis=0)) * scales
    penalty = _RIDGE_PENALTY * np.square(centred).sum() / len(centred) + 1e-6
    weights = scales[:, None] * _solve_ridge(centred, one_hot - one_hot.mean(axis=0), penalty)
    coverage_weights = contrasts.astype(np.float64) ** _CONTRAST_EXPONENT
    totals = np.bincount(key_columns, coverage_weights * contrasts, len(column_values))
    classifier = KeyTurnClassifier(
        mean_vector=candidates.mean_vector,
        key_vectors=candidates.vectors[keys],
        key_dialogues=candidates.dialogues[keys],
        key_columns=key_columns,
        column_values=column_values,
        baselines=baselines[selected].astype(np.float32),
        coverage_weights=(coverage_weights / totals[key_columns]).astype(np.float32),
        weights=weights.astype(np.float32),
        biases=(one_hot.mean(axis=0) - features.mean(axis=0) @ weights).astype(np.float32),
        calibration=np.array(_DEFAULT_CALIBRATION),
    )
    return classifier, keys


def _select_keys(contrasts: Array, dialogues: Array, columns: Array, column_count: int) -> Array:
    """Return indices: for each column, each dialogue's most distinctive turn, then its second, and so on."""
    order = np.argsort(-contrasts, kind="stable")
    order = order[np.argsort(rank_within_groups(dialogues[order].tolist()), kind="stable")]
    quota = max(_KEY_COUNT // column_count, _MIN_KEYS_PER_VALUE)
    return np.sort(order[rank_within_groups(columns[order].tolist()) < quota])


def _solve_ridge(features: Array, targets: Array, penalty: float) -> Array:
    """Solve the smaller of the primal and the dual system."""
    row_count, column_count = features.shape
    if row_count < column_count:
        weights: Array = features.T @ np.linalg.solve(
            features @ features.T + penalty * np.eye(row_count), targets
        )
        return weights
    return np.linalg.solve(features.T @ features + penalty * np.eye(column_count), features.T @ targets)


def _predict_held_out(
    candidates: _Candidates, values: Array, is_held_out: Array
) -> tuple[Array, Array, Array]:
    """Fit on the other dialogues, and return the column values and the held-out scores and coverages."""
    classifier, keys = _fit_weights(candidates, values, ~is_held_out)
    return classifier.column_values, *classifier.compute_scores(candidates.maxima[np.ix_(is_held_out, keys)])


def _fit_calibration(candidates: _Candidates, values: Array) -> Array:
    """Cross-validate over dialogues for known values, and over values for unknown ones."""
    distinct, columns, counts = np.unique(values, return_inverse=True, return_counts=True)
    # Candidates are dealt to the folds first, so that each fold leaves some of every value.
    order = np.argsort(~np.isin(np.arange(len(values)), candidates.dialogues), kind="stable")
    folds = np.empty(len(values), np.int64)
    folds[order] = (rank_within_groups(values[order].tolist()) + columns[order]) % _FOLD_COUNT
    is_validated = counts[columns] > 1
    if is_validated.sum() < _MIN_VALIDATION_COUNT or len(distinct) < 2:
        return np.array(_DEFAULT_CALIBRATION)
    scores, coverages = np.zeros((2, len(values), len(distinct)))
    for fold in np.unique(folds[is_validated]):
        rows = is_validated & (folds == fold)
        _, scores[rows], coverages[rows] = _predict_held_out(candidates, values, rows)
    is_correct = is_validated & (scores.argmax(axis=1) == columns)
    known = _get_top_coverages(distinct, scores[is_correct], coverages[is_correct])
    if len(distinct) == 2:  # one value cannot be fitted alone
        unknown = coverages[is_validated, 1 - columns[is_validated]]
    else:
        group_count = min(len(distinct), _MAX_HELD_OUT_GROUP_COUNT)
        results = (
            _predict_held_out(candidates, values, columns % group_count == group)
            for group in range(group_count)
        )
        unknown = np.concatenate([_get_top_coverages(*result) for result in results])
    logit_scale = _fit_logit_scale(scores[is_validated], columns[is_validated])
    return np.array([logit_scale, *_fit_acceptance(known, unknown)])


def _get_top_coverages(column_values: Array, scores: Array, coverages: Array) -> Array:
    """Return the coverage of each row's highest-scoring column, unless that is the column of None."""
    columns = scores.argmax(axis=1)
    top_coverages: Array = coverages[np.arange(len(columns)), columns][column_values[columns] != NULL_INDEX]
    return top_coverages


def _fit_logit_scale(scores: Array, columns: Array) -> float:
    """Maximise the likelihood of targets that are smoothed by Laplace's rule of succession."""
    row_count, column_count = scores.shape
    smoothing = 1 / (row_count + 2)
    targets = np.where(np.eye(column_count)[columns], 1 - smoothing, smoothing / (column_count - 1))
    return float(
        max(
            np.geomspace(0.1, 60, 60),
            key=lambda scale: (targets * np.log(compute_softmax(scale * scores) + 1e-9)).sum(),
        )
    )


def _fit_acceptance(known: Array, unknown: Array) -> tuple[float, float, float]:
    """Fit a sigmoid that separates `known` from `unknown` coverages.

    Returns its threshold, its slope and its mean over `known`.
    """
    if not (len(known) and len(unknown)):
        return _DEFAULT_CALIBRATION[1:]

    def compute_likelihood(parameters: tuple[float, float]) -> float:
        threshold, slope = parameters
        # A heavy-tailed prior keeps the threshold near its default unless the data disagrees clearly.
        deviation = (threshold - _DEFAULT_CALIBRATION[1]) / _THRESHOLD_PRIOR_SCALE
        likelihood = -log1p(deviation**2) / (len(known) + len(unknown))
        for coverages, sign, weight in ((known, 1, 1 - _UNKNOWN_FRACTION), (unknown, -1, _UNKNOWN_FRACTION)):
            smoothing = 1 / (len(coverages) + 2)
            probabilities = compute_sigmoid(sign * slope * (coverages - threshold)).clip(1e-3, 1 - 1e-3)
            likelihood += weight * np.mean(
                (1 - smoothing) * np.log(probabilities) + smoothing * np.log1p(-probabilities)
            )
        return likelihood

    # Even where coverage separates nothing, a dialogue far below every known one has no evidence yet.
    min_threshold = min(float(known.min()), _NO_EVIDENCE_COVERAGE)
    grid = product(
        [min_threshold, *np.arange(max(min_threshold, -1), 1, 0.01).tolist()],
        np.geomspace(0.25, 40, 14).tolist(),
    )
    threshold, slope = max(grid, key=compute_likelihood)
    return threshold, slope, float(compute_sigmoid(slope * (known - threshold)).mean())
