"""The paper's baseline: a linear-chain CRF in which every word's label is its sentence's intent."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from turnsense.recipes.mensio.network import IntentNetwork
from turnsense.recipes.recurrent import get_token_mask


class WordCRF(IntentNetwork):
    def __init__(self, words: int | Tensor, intents: int) -> None:
        """A word's features are its identity among `words` words, or its row of a table of vectors."""
        super().__init__()
        self.emissions: nn.Module
        if isinstance(words, int):
            self.emissions = nn.Embedding.from_pretrained(torch.zeros(words, intents), freeze=False)
        else:
            self.words = nn.Embedding.from_pretrained(words)
            self.emissions = nn.Linear(words.shape[1], intents)
        self.transitions = nn.Parameter(torch.zeros(intents, intents))

    def forward(self, ids: Tensor, lengths: Tensor) -> tuple[Tensor, None]:
        """The score of each path that keeps to one intent. No other path is a sentence's label."""
        return self._score_constant_paths(
            self._compute_emissions(ids), get_token_mask(ids, lengths), lengths
        ), None

    def compute_loss(
        self, ids: Tensor, lengths: Tensor, previous: Tensor, intents: Tensor, tags: Tensor
    ) -> Tensor:
        emissions, is_token = self._compute_emissions(ids), get_token_mask(ids, lengths)
        paths = emissions[:, 0]
        for index in range(1, ids.shape[1]):
            extended = (paths[:, :, None] + self.transitions).logsumexp(1) + emissions[:, index]
            paths = torch.where(is_token[:, index, None], extended, paths)
        return paths.logsumexp(1).mean() + functional.nll_loss(
            self._score_constant_paths(emissions, is_token, lengths), intents
        )

    def _compute_emissions(self, ids: Tensor) -> Tensor:
        emissions: Tensor = self.emissions(self.words(ids) if isinstance(self.emissions, nn.Linear) else ids)
        return emissions

    def _score_constant_paths(self, emissions: Tensor, is_token: Tensor, lengths: Tensor) -> Tensor:
        self_transitions = (self.transitions * torch.eye(len(self.transitions))).sum(1)
        return (emissions * is_token[:, :, None]).sum(1) + (lengths[:, None] - 1) * self_transitions
