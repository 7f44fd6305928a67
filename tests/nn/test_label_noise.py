import pytest
import torch
from torch.nn import functional

from turnsense.nn.label_noise import LabelNoiseModel
from turnsense.nn.losses import IGNORED

CLASSES = torch.arange(20) % 10
LOGITS = 10.0 * functional.one_hot(CLASSES)


def create_targets(wrong_count):
    return (CLASSES + (torch.arange(20) < wrong_count)) % 10


def fit_noise_model(logits, targets, batch_count=250):
    model = LabelNoiseModel()
    for _ in range(batch_count):
        model(logits, targets)
    return model


def test_wrong_labels_are_counted_and_lose_their_weight():
    model = fit_noise_model(LOGITS, create_targets(3))
    assert model.is_noisy
    assert model(LOGITS, create_targets(3)).tolist() == pytest.approx([0] * 3 + [1] * 17, abs=0.01)


def test_after_clean_labels_a_confident_error_keeps_its_weight():
    model = fit_noise_model(LOGITS, CLASSES)
    assert not model.is_noisy
    assert model(LOGITS, create_targets(1)).min() > 0.9


def test_a_few_batches_report_no_noise():
    assert not fit_noise_model(LOGITS, create_targets(3), batch_count=20).is_noisy


def test_a_single_class_has_no_noise():
    assert not fit_noise_model(torch.zeros(4, 1), torch.zeros(4).long()).is_noisy


def test_trusted_and_unlabelled_rows_have_full_weight():
    targets = create_targets(3).index_fill(0, torch.tensor(1), IGNORED)
    weights = LabelNoiseModel()(LOGITS, targets, torch.arange(20) == 0)
    assert weights[:3].tolist() == pytest.approx([1, 1, 0], abs=0.01)
