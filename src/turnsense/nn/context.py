"""The causal layer over turns: a GRU that reads the turn vectors of all speakers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

CONTEXT_SIZE = 256


class ContextLayer(nn.Module):
    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.15)
        self.recurrence = nn.GRU(hidden_size, CONTEXT_SIZE, batch_first=True)

    def forward(
        self, turn_vectors: Tensor, sequences: Sequence[Sequence[int]] | None, initial_contexts: Tensor
    ) -> Tensor:
        """Return the concatenated contexts [turns, CONTEXT_SIZE] of `sequences`, which index `turn_vectors`.

        `initial_contexts` has a row for each sequence. `sequences` of None is one sequence of all rows.
        """
        if sequences is None:
            return self._run_recurrence(turn_vectors[None], initial_contexts)[0]
        length = max(map(len, sequences))
        rows = torch.tensor([[*sequence, *[-1] * (length - len(sequence))] for sequence in sequences])
        padded = turn_vectors.index_select(0, rows.clamp(min=0).flatten()).unflatten(0, rows.shape)
        contexts = self._run_recurrence(padded, initial_contexts)
        return contexts.flatten(0, 1).index_select(0, (rows.flatten() >= 0).nonzero()[:, 0])

    def _run_recurrence(self, inputs: Tensor, initial_contexts: Tensor) -> Tensor:
        contexts: Tensor = self.recurrence(self.dropout(inputs), initial_contexts[None])[0]
        return contexts
