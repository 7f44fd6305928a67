"""The layers that all tasks share: the encoder, mean pooling and the context GRU."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from turnsense.nn.context import CONTEXT_SIZE, ContextLayer
from turnsense.nn.encoder import Encoder


class BackboneOutput(NamedTuple):
    """Features of concatenated turns."""

    token_vectors: Tensor  # [tokens, hidden_size]
    token_ids: Tensor  # [tokens]
    token_shapes: Tensor  # [tokens]; 0 for a special token
    turn_indices: Tensor  # [tokens]
    turn_mask: Tensor  # [turns, tokens]: 1 where the token belongs to the turn
    turn_vectors: Tensor  # [turns, hidden_size]
    context_inputs: Tensor  # `turn_vectors` plus the role vectors
    contexts: Tensor  # [turns, CONTEXT_SIZE]; zero in a model without context


class Backbone(nn.Module):
    """The parameters that need no labels, which `pretrain` saves."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.context = ContextLayer(encoder.config.hidden_size)

    def forward(
        self,
        token_vectors: Tensor,
        tokens: Tensor,
        role_vectors: Tensor,
        sequences: Sequence[Sequence[int]] | None,
        initial_contexts: Tensor | None,
    ) -> BackboneOutput:
        """Pool the encoder's `token_vectors` by turn, and run the GRU unless `initial_contexts` is None.

        `tokens` [3, tokens] has ids, shapes and turn indices. `sequences` is as for `ContextLayer`.
        """
        token_ids, token_shapes, turn_indices = tokens.unbind(0)
        turn_vectors, turn_mask = pool_tokens(token_vectors, turn_indices, role_vectors.shape[0])
        context_inputs = turn_vectors + role_vectors
        if initial_contexts is None:
            contexts = torch.zeros_like(turn_vectors[:, :1]).expand(-1, CONTEXT_SIZE)
        else:
            contexts = self.context(context_inputs, sequences, initial_contexts)
        return BackboneOutput(
            token_vectors,
            token_ids,
            token_shapes,
            turn_indices,
            turn_mask,
            turn_vectors,
            context_inputs,
            contexts,
        )


def pool_tokens(token_vectors: Tensor, turn_indices: Tensor, turn_count: int) -> tuple[Tensor, Tensor]:
    """Return each turn's mean vector, scaled to unit variance, and the [turns, tokens] membership mask."""
    turn_mask = (torch.arange(turn_count)[:, None] == turn_indices).float()
    return functional.normalize(turn_mask @ token_vectors, dim=-1) * token_vectors.shape[-1] ** 0.5, turn_mask
