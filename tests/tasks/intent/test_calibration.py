import numpy as np
import pytest

from turnsense.tasks.intent.calibration import (
    estimate_out_of_scope_fraction,
    fit_calibration,
    fit_traffic_shift,
)
from turnsense.tasks.intent.decoder import compute_probabilities


def sample_logits(count, margin, seed):
    """Two intents and out of scope. The first intent's logit exceeds the last by about `margin`."""
    return np.random.default_rng(seed).normal([margin, -5, 0], [2, 1, 0], (count, 3))


@pytest.mark.parametrize("fraction", [0, 0.3, 0.7])
def test_out_of_scope_fraction_of_traffic_is_estimated_from_below(fraction):
    count = round(2000 * fraction)
    traffic = np.concatenate([sample_logits(2000 - count, 10, 1), sample_logits(count, 3, 2)])
    estimate = estimate_out_of_scope_fraction(sample_logits(300, 10, 0), traffic)
    assert fraction - 0.12 <= estimate <= fraction


def test_shift_rejects_the_requested_fraction():
    traffic = sample_logits(1000, 5, 0)
    probabilities = compute_probabilities(traffic, 2.0, fit_traffic_shift(traffic, 2.0, 0.4))
    assert (probabilities.argmax(axis=1) == 2).mean() == pytest.approx(0.4, abs=0.01)


def test_overconfident_logits_get_a_higher_temperature():
    targets = np.array([0] * 700 + [1] * 300)
    temperature, _ = fit_calibration(np.tile([2.0, 0, -20], (1000, 1)), targets, 0)
    assert temperature == pytest.approx(2 / np.log(7 / 3), rel=0.1)


def test_wrong_validation_labels_do_not_raise_the_temperature():
    logits = np.tile(np.array([8.0] + [0] * 9 + [-20]), (900, 1))
    targets = np.array([0] * 765 + list(range(1, 10)) * 15)
    assert fit_calibration(logits, targets, 0)[0] > 1.5
    assert fit_calibration(logits, targets, 0, noise_rate=0.14)[0] < 1.3


def test_requests_that_score_below_the_training_phrases_are_not_counted_as_out_of_scope():
    traffic = np.concatenate([sample_logits(1200, 7, 1), sample_logits(800, 0, 2)])
    assert estimate_out_of_scope_fraction(sample_logits(300, 10, 0), traffic) == pytest.approx(0.4, abs=0.05)
