"""Cross-entropy over partly labelled rows."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

IGNORED = -100  # the target of an unlabelled row


def compute_mean_loss(
    logits: Tensor,
    targets: Sequence[int] | Tensor | NDArray[Any],
    min_count: int = 1,
    row_weights: Tensor | float = 1.0,
) -> Tensor:
    """Divide by at least `min_count`, so that a batch with few labels weighs less than a full one."""
    targets = torch.as_tensor(targets, dtype=torch.long)
    label_count = (targets != IGNORED).sum().clamp(min=min_count)
    return (row_weights * functional.cross_entropy(logits, targets, reduction="none")).sum() / label_count
