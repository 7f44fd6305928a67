"""The loss of a student: the distance to its teacher's vectors, and to its probabilities for each task.

A task that has no term here keeps the teacher's head, and relies on the vectors alone.
"""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from turnsense.backend.graph import Array
from turnsense.nn.backbone import pool_tokens
from turnsense.nn.packed_batch import PackedBatch
from turnsense.schema import Schema
from turnsense.tasks.slots.spans import BEGIN, OUTSIDE
from turnsense.tasks.state.decoder import UNREACHABLE_BUCKET, compute_distance_buckets
from turnsense.training.distillation.classifiers import Classifier, list_classifiers
from turnsense.training.distillation.findings_loss import FindingsLoss
from turnsense.training.distillation.paired_batch import PairedBatch

_TOKEN_WEIGHT, _TURN_WEIGHT, _ROLE_WEIGHT = 10.0, 6.0, 0.2
_TAG_WEIGHT, _TYPE_WEIGHT, _STATE_WEIGHT = 4.5, 1.5, 1.5
_OTHER_SPEAKER_WEIGHT = 0.3  # such a turn gets no label, but its probabilities condition the other heads


class DistillationLoss:
    def __init__(self, schema: Schema, module_names: Collection[str]) -> None:
        """`module_names` are the tasks that have a head. State that follows the rule has none."""
        self._terms: list[Callable[[PairedBatch], Tensor]] = [_compute_context_loss, _compute_role_loss]
        self._terms += [
            partial(_compute_classifier_loss, classifier) for classifier in list_classifiers(schema)
        ]
        if "slots" in module_names:
            self._terms.append(_compute_slots_loss)
        if "state" in module_names:
            self._terms.append(partial(_compute_state_loss, schema.get_role_indices("state")))
        if "findings" in module_names:
            self._terms.append(FindingsLoss(schema))

    def __call__(self, batch: PairedBatch) -> Tensor:
        vector_loss = compute_vector_loss(batch.packed, batch.teacher.features.token_vectors)
        return sum((compute_term(batch) for compute_term in self._terms), vector_loss)


def compute_vector_loss(packed: PackedBatch, teacher_vectors: Tensor) -> Tensor:
    """Compare the student's token vectors in `packed`, and their means by turn. This needs no head."""
    student_means, teacher_means = (
        pool_tokens(vectors, packed.tokens[2], len(packed.turns))[0]
        for vectors in (packed.vectors, teacher_vectors)
    )
    token_loss = _compute_relative_error(packed.vectors, teacher_vectors)
    return _TOKEN_WEIGHT * token_loss + _TURN_WEIGHT * _compute_relative_error(student_means, teacher_means)


def _compute_context_loss(batch: PairedBatch) -> Tensor:
    return _compute_relative_error(batch.student.features.contexts, batch.teacher.features.contexts)


def _compute_role_loss(batch: PairedBatch) -> Tensor:
    sides = batch.student, batch.teacher
    logits = (side.network.role_classifier(side.features.turn_vectors) for side in sides)
    return _ROLE_WEIGHT * _compute_cross_entropy(*logits).mean()


def _compute_classifier_loss(classifier: Classifier, batch: PairedBatch) -> Tensor:
    student, teacher = (classifier.select_logits(side.outputs) for side in (batch.student, batch.teacher))
    weights = torch.where(batch.select_role_rows(classifier.role_indices), 1.0, _OTHER_SPEAKER_WEIGHT)
    return _compute_weighted_mean(classifier.compute_loss(student, teacher), weights)


def _compute_relative_error(actual: Tensor, expected: Tensor) -> Tensor:
    return functional.mse_loss(actual, expected) / (expected.square().mean() + 1e-8)


def _compute_cross_entropy(student_logits: Tensor, teacher_logits: Tensor) -> Tensor:
    return functional.cross_entropy(student_logits, teacher_logits.softmax(1), reduction="none")


def _compute_weighted_mean(losses: Tensor, weights: Tensor, min_weight: float = 1.0) -> Tensor:
    return (losses * weights).sum() / weights.sum().clamp(min=min_weight)


def _compute_slots_loss(batch: PairedBatch) -> Tensor:
    student, teacher = batch.student.outputs, batch.teacher.outputs
    is_word = batch.teacher.features.token_shapes > 0
    presence = (1 - teacher["tags"].softmax(1)[:, OUTSIDE]) * is_word
    tag_loss = _compute_weighted_mean(_compute_cross_entropy(student["tags"], teacher["tags"]), is_word)
    type_loss = _compute_weighted_mean(
        _compute_cross_entropy(student["types"], teacher["types"]), presence, 20
    )
    return _TAG_WEIGHT * tag_loss + _TYPE_WEIGHT * type_loss


def _compute_state_loss(role_indices: list[int], batch: PairedBatch) -> Tensor:
    """Compare the distributions over each slot's updates, given the teacher's mentions."""
    rows = np.flatnonzero(batch.select_role_rows(role_indices).cpu().numpy())
    if not len(rows):
        return torch.zeros(())
    pooling, mention_rows = _pool_mentions(batch)
    # One call for all segments is several times as fast as a call for each.
    buckets = compute_distance_buckets(rows, mention_rows, 0, len(batch.texts))
    first_rows = np.array([sequence.start for sequence in batch.sequences for _ in sequence])[rows, None]
    buckets["mention_distances"][mention_rows < first_rows] = UNREACHABLE_BUCKET
    buckets["turn_distances"][np.arange(len(batch.texts)) < first_rows] = UNREACHABLE_BUCKET
    heads = [side.network.get_submodule("tasks.state.head") for side in (batch.student, batch.teacher)]
    actual, expected = (
        head(
            pooling @ side.outputs["state_tokens"],
            side.outputs["state_turns"],
            *map(torch.as_tensor, buckets.values()),
        )
        for head, side in zip(heads, (batch.student, batch.teacher), strict=True)
    )
    copy = expected.copy / expected.total[..., None]
    closed = expected.closed.sum(2) / expected.total.index_select(1, heads[1].get_buffer("slot_indices"))
    loss: Tensor = actual.total.log().sum() - (copy * (actual.copy + 1e-20).log()).sum()
    loss -= (closed * (actual.closed.sum(2) + 1e-20).log()).sum()
    return _STATE_WEIGHT * loss / max(len(rows), 8)


def _pool_mentions(batch: PairedBatch) -> tuple[Tensor, Array]:
    """Return mean-pooling weights [mentions + 1, tokens] and each one's row. The last is out of reach."""
    features, outputs = batch.teacher.features, batch.teacher.outputs
    tags = outputs["tags"].argmax(1) if "tags" in outputs else torch.full_like(features.token_ids, OUTSIDE)
    is_inside = (tags != OUTSIDE) & (features.token_shapes > 0)
    is_first = is_inside & ((tags == BEGIN) | ~is_inside.roll(1))
    mask = (torch.arange(1, int(is_first.sum()) + 2)[:, None] == is_first.cumsum(0)) & is_inside
    rows = np.append(features.turn_indices[is_first].cpu().numpy(), len(batch.texts))
    return mask / mask.sum(1, keepdim=True).clamp(min=1), rows
