"""Rerank a window's most probable concepts against each other.

Token-level scores cannot suppress "cough" for "coughing up blood", or a list for the item chosen from it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from turnsense.dialogue import STATUSES
from turnsense.nn.encoder import Layer
from turnsense.nn.label_embedding import LabelAxes
from turnsense.tasks.findings.decoder import FEATURE_SIZE

_CANDIDATE_COUNT = 8
_MAX_LOGIT_CHANGE = 15.0  # the most that the log odds can move


class ConceptReranker(nn.Module):
    def __init__(self, names: list[str]) -> None:
        super().__init__()
        self._names = names
        self.candidate = nn.Linear(2 * FEATURE_SIZE + 4 + len(STATUSES), FEATURE_SIZE)
        self.concept = nn.Embedding(len(names), FEATURE_SIZE)
        self.attention = Layer(FEATURE_SIZE, 4, FEATURE_SIZE)
        self.logit_change = nn.Linear(FEATURE_SIZE, len(STATUSES))
        nn.init.normal_(self.concept.weight, std=0.05)
        nn.init.zeros_(self.logit_change.weight)

    def get_label_axes(self) -> dict[str, LabelAxes]:
        return {"concept.weight": [self._names, None]}

    def forward(
        self, odds: Tensor, weights: Tensor, hidden: Tensor, sides: Tensor, recent_counts: Tensor
    ) -> Tensor:
        """Return new `odds`. `weights` [windows, concepts, tokens] is the strength of each mention."""
        concept_count = self.concept.num_embeddings
        best = odds.sum(2).topk(min(_CANDIDATE_COUNT, concept_count), 1).indices
        selection = functional.one_hot(best, concept_count).float()
        mention_weights = (selection @ weights)[:, :, None] * sides[
            :, None
        ]  # [windows, candidates, 2, tokens]
        strength = 1 + mention_weights.sum(3, keepdim=True)
        parts = [
            (mention_weights / strength @ hidden[:, None]).flatten(2),
            strength.flatten(2).log() / 4,
            (selection @ odds + 1e-4).log() / 4,
            selection @ recent_counts.transpose(1, 2),
        ]
        candidates = self.attention(self.candidate(torch.cat(parts, 2)) + self.concept(best), None)
        reranked: Tensor = (
            odds
            * (selection.transpose(1, 2) @ self.logit_change(candidates))
            .clamp(-_MAX_LOGIT_CHANGE, _MAX_LOGIT_CHANGE)
            .exp()
        )
        return reranked
