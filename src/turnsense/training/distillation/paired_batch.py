"""Run the teacher's heads on cached vectors, and the student on the same texts."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from turnsense.nn.backbone import BackboneOutput, pool_tokens
from turnsense.nn.context import CONTEXT_SIZE
from turnsense.nn.packed_batch import PackedBatch, encode_fragments
from turnsense.training.distillation.corpus import InputSegment
from turnsense.training.distillation.vector_cache import VectorCache
from turnsense.training.network import MultiTaskNetwork


class NetworkOutput(NamedTuple):
    network: MultiTaskNetwork
    features: BackboneOutput
    outputs: dict[str, Tensor]


class PairedBatch(NamedTuple):
    """Concatenated segments after the forward pass of both networks."""

    texts: list[str]
    roles: Tensor  # [turns]
    sequences: list[range]  # the rows of each segment
    packed: PackedBatch
    teacher: NetworkOutput
    student: NetworkOutput

    def select_role_rows(self, role_indices: Sequence[int]) -> Tensor:
        """Return a mask [turns] of the turns whose role is in `role_indices`."""
        return torch.isin(self.roles, torch.tensor(role_indices, dtype=torch.long))


def run_paired_batch(
    teacher: MultiTaskNetwork,
    student: MultiTaskNetwork,
    cache: VectorCache,
    segments: Sequence[InputSegment],
) -> PairedBatch:
    """The teacher infers the role of an unknown speaker."""
    fragments = [item.fragment for segment in segments for item in segment]
    sequences = [range(*pair) for pair in pairwise(accumulate(map(len, segments), initial=0))]
    packed = encode_fragments(student.backbone.encoder, student.tokenizer, fragments)
    teacher_vectors = torch.as_tensor(cache.read_vectors(fragments))
    roles = torch.tensor([item.role for segment in segments for item in segment])
    if (is_unknown := roles == len(teacher.role_names)).any():
        turn_vectors, _ = pool_tokens(teacher_vectors, packed.tokens[2], len(fragments))
        roles = torch.where(is_unknown, teacher.role_classifier(turn_vectors).argmax(1), roles)

    def run_heads(network: MultiTaskNetwork, vectors: Tensor) -> NetworkOutput:
        initial_contexts = torch.zeros(len(segments), CONTEXT_SIZE)
        features, task_outputs = network(vectors, packed.tokens, roles, sequences, initial_contexts)
        outputs = {name: tensor for part in task_outputs.values() for name, tensor in part.items()}
        return NetworkOutput(network, features, outputs)

    texts = [fragment.text for fragment in fragments]
    return PairedBatch(
        texts,
        roles,
        sequences,
        packed,
        run_heads(teacher, teacher_vectors),
        run_heads(student, packed.vectors),
    )
