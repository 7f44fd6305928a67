"""Fit the intent temperature and the out-of-scope shift, on validation turns and unlabelled traffic."""

from itertools import product

import numpy as np

from turnsense.backend.graph import Array
from turnsense.tasks.intent.decoder import compute_probabilities

_IN_SCOPE_QUANTILE = 0.3


def fit_calibration(
    logits: Array, targets: Array, out_of_scope_fraction: float, noise_rate: float = 0.0
) -> tuple[float, float]:
    """Return the temperature and shift that maximise the likelihood of `targets`.

    Rows are weighted so that `out_of_scope_fraction` of the total weight is on out-of-scope targets.
    `noise_rate` of `targets` are taken to be wrong, so that they do not flatten the confidences.
    """
    if (logits.argmax(axis=1) != targets).mean() < noise_rate:
        noise_rate = 0.0  # the dev file is cleaner than the training data
    is_out_of_scope = targets == logits.shape[1] - 1
    weights = np.where(
        is_out_of_scope,
        out_of_scope_fraction / max(is_out_of_scope.sum(), 1),
        (1 - out_of_scope_fraction) / (~is_out_of_scope).sum(),
    )

    def compute_cost(setting: tuple[float, float]) -> float:
        probabilities = compute_probabilities(logits, *setting)[np.arange(len(targets)), targets]
        likelihoods = (1 - noise_rate) * probabilities + noise_rate * (1 - probabilities) / (
            logits.shape[1] - 1
        )
        # With few validation turns, the penalty keeps the fit near temperature 1 and shift 0.
        penalty = (10 * np.log(setting[0]) ** 2 + 0.1 * setting[1] ** 2) / len(targets)
        return float(penalty - weights @ np.log(likelihoods + 1e-3))

    grid = product(np.geomspace(0.5, 3, 19).tolist(), np.linspace(-5, 5, 21).tolist())
    temperature, shift = min(grid, key=compute_cost)
    return round(temperature, 3), shift


def estimate_out_of_scope_fraction(in_scope_logits: Array, traffic_logits: Array) -> float:
    """Return a cautious estimate of the fraction of `traffic_logits` that is out of scope.

    Few out-of-scope turns score as high as a typical in-scope one, so the traffic above a quantile of the
    in-scope scores measures the in-scope fraction. Real requests score lower than training phrases, which
    inflates that estimate, so it is capped by the size of the traffic's own lower cluster.
    """
    cutoff = np.quantile(_compute_margins(in_scope_logits), _IN_SCOPE_QUANTILE)
    in_scope_fraction = (_compute_margins(traffic_logits) > cutoff).mean() / (1 - _IN_SCOPE_QUANTILE)
    relative_error = np.sqrt(_IN_SCOPE_QUANTILE / (1 - _IN_SCOPE_QUANTILE) / len(in_scope_logits))
    estimate = 1 - in_scope_fraction * (1 + 2 * relative_error)
    return float(np.clip(estimate, 0, _measure_lower_cluster(_compute_margins(traffic_logits))))


def fit_traffic_shift(traffic_logits: Array, temperature: float, out_of_scope_fraction: float) -> float:
    """Return the shift at which `out_of_scope_fraction` of `traffic_logits` is decoded as out of scope."""
    return round(float(np.quantile(_compute_margins(traffic_logits), out_of_scope_fraction)) / temperature, 3)


def _measure_lower_cluster(values: Array) -> float:
    """Return the fraction of `values` below the split that maximises between-class variance (Otsu)."""
    sums = np.cumsum(np.sort(values) - values.mean())[:-1]
    counts = np.arange(1, len(values))
    return float(counts[np.argmax(sums**2 / (counts * (len(values) - counts)))] / len(values))


def _compute_margins(logits: Array) -> Array:
    margins: Array = logits[:, :-1].max(axis=1) - logits[:, -1]
    return margins
