"""The findings head: some token of the window names a concept, and that token has a status.

The status does not depend on the concept, so a concept with no labelled example gets one too.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from turnsense.dialogue import STATUSES
from turnsense.nn.context import CONTEXT_SIZE
from turnsense.nn.encoder import Layer
from turnsense.nn.label_embedding import LabelAxes
from turnsense.tasks.findings.decoder import CONTEXT_TURN_COUNT, FEATURE_SIZE, POSITION_BUCKET_COUNT
from turnsense.tasks.findings.reranker import ConceptReranker

_MAX_LOGIT = 30.0  # scores are capped before exp()
_PEAK_COUNT = 1024


class FindingOutputs(NamedTuple):
    odds: Tensor  # [windows, concepts, statuses]
    mention_logits: Tensor  # [windows, tokens, concepts]: each token's part in the odds
    initial_odds: Tensor  # before reranking


class FindingHead(nn.Module):
    def __init__(self, concept_names: list[str], hidden_size: int) -> None:
        super().__init__()
        self._names = concept_names
        self.queries = nn.Parameter(torch.randn(len(concept_names), hidden_size))
        self.token = nn.Linear(hidden_size, FEATURE_SIZE)
        self.marks = nn.Embedding(2 + 2 * POSITION_BUCKET_COUNT + 2 * (CONTEXT_TURN_COUNT + 1), FEATURE_SIZE)
        self.strength = nn.Linear(1, FEATURE_SIZE)
        self.other_mentions = nn.Linear(4, FEATURE_SIZE)
        self.context = nn.Linear(CONTEXT_SIZE, FEATURE_SIZE)
        self.forward_lstm = nn.LSTM(FEATURE_SIZE, FEATURE_SIZE // 2, batch_first=True)
        self.backward_lstm = nn.LSTM(FEATURE_SIZE, FEATURE_SIZE // 2, batch_first=True)
        self.layer = Layer(FEATURE_SIZE, 4, FEATURE_SIZE)
        self.contextual_match = nn.Linear(FEATURE_SIZE, len(concept_names))
        self.reference_weights = nn.Linear(FEATURE_SIZE, 2)
        self.status = nn.Linear(FEATURE_SIZE, len(STATUSES))
        self.listed_weight = nn.Parameter(torch.tensor(0.4))
        self.reranker = ConceptReranker(concept_names)
        self.peaks: Tensor = nn.Buffer(torch.full((_PEAK_COUNT,), -_MAX_LOGIT))
        nn.init.normal_(self.marks.weight, std=0.2)
        nn.init.zeros_(self.contextual_match.weight)
        nn.init.zeros_(self.reference_weights.weight)

    def get_label_axes(self) -> dict[str, LabelAxes]:
        rows: LabelAxes = [self._names, None]
        return {"queries": rows, "contextual_match.weight": rows, "contextual_match.bias": rows[:1]}

    def project_tokens(self, vectors: Tensor) -> Tensor:
        """Return [tokens, FEATURE_SIZE + concepts]: each token's features, then its match to each concept."""
        similarity = functional.normalize(vectors, dim=-1) @ functional.normalize(self.queries, dim=-1).T
        return torch.cat([self.token(vectors), 24 * similarity - 14], 1)

    def record_peaks(self, peaks: Tensor) -> None:
        """Keep the best match score of the latest turns that had a finding."""
        self.peaks = torch.cat([peaks.detach(), self.peaks])[:_PEAK_COUNT]

    def compute_match_threshold(self) -> float:
        """Return a match score that 99% of the recorded findings exceed, less a margin."""
        return round(float(self.peaks.quantile(0.01)) - 1, 2)

    def forward(
        self,
        vectors: Tensor,
        marks: Tensor,
        turn_distances: Tensor,
        is_other_speaker: Tensor,
        contexts: Tensor,
        history: Tensor,
        is_token: Tensor | None = None,
    ) -> FindingOutputs:
        """The inputs are those of findings.onnx, with a row for each window. `is_token` masks padding."""
        token_features, match = vectors[..., :FEATURE_SIZE], vectors[..., FEATURE_SIZE:]
        listed, from_start, to_end = marks.unbind(2)
        speaker_indices = 2 + 2 * POSITION_BUCKET_COUNT + 2 * turn_distances + is_other_speaker
        indices = torch.stack(
            [(listed > 0).long(), 2 + from_start, 2 + POSITION_BUCKET_COUNT + to_end, speaker_indices], 2
        )
        hidden = token_features + self.marks(indices).sum(2) + self.context(contexts)[:, None]
        hidden = hidden + self.strength(match.amax(2, keepdim=True) / 8)
        match = match + 10 * self.listed_weight * (
            listed[..., None] == torch.arange(1, len(self.queries) + 1)
        )
        # [windows, 2, tokens]: the turn itself, and the earlier ones.
        sides = torch.stack(
            [
                turn_distances == 0 if is_token is None else (turn_distances == 0) & is_token,
                turn_distances > 0,
            ],
            1,
        ).float()
        recent_counts = torch.stack([history.clamp(max=1), history / 3], 1)
        hidden = hidden + self._encode_other_mentions(match.detach(), sides, recent_counts)
        hidden = self.layer(
            self._encode_order(hidden, is_token), None if is_token is None else is_token[:, None, None].log()
        )
        # "It hurts" names the pain that was reported earlier.
        mention_logits = (
            match + self.contextual_match(hidden) + self.reference_weights(hidden) @ recent_counts
        ).clamp(max=_MAX_LOGIT)
        status = self.status(hidden).float().clamp(-_MAX_LOGIT, _MAX_LOGIT).exp()
        status = status if is_token is None else status * is_token[..., None]
        with torch.autocast("cpu", enabled=False):
            weights = mention_logits.exp().transpose(1, 2)
            odds = weights @ status
            final = self.reranker(odds, weights, hidden.float(), sides, recent_counts)
            return FindingOutputs(final, mention_logits + status.sum(2, keepdim=True).log(), odds)

    def _encode_other_mentions(self, match: Tensor, sides: Tensor, recent_counts: Tensor) -> Tensor:
        """Tell each token whether the question, the answer or an earlier finding has its concept too."""
        names = match.softmax(2) * torch.sigmoid(match.amax(2, keepdim=True))
        mentioned = (sides[..., None] * names[:, None]).amax(2)
        features: Tensor = self.other_mentions(
            2 * names @ torch.cat([mentioned, recent_counts], 1).transpose(1, 2)
        )
        return features

    def _encode_order(self, hidden: Tensor, is_token: Tensor | None) -> Tensor:
        """Add a BiLSTM: the scope of a negation depends on word order, which attention learns slowly."""
        indices = torch.arange(hidden.shape[1])
        length = hidden.shape[1] if is_token is None else is_token.sum(1, keepdim=True)
        reversed_indices = (length - 1 - indices).clamp(min=0)[..., None].expand_as(hidden)
        with torch.autocast("cpu", enabled=False):
            backward_states = self.backward_lstm(hidden.float().gather(1, reversed_indices))[0]
            backward_states = backward_states.gather(1, reversed_indices[..., : FEATURE_SIZE // 2])
            return hidden + 3 * torch.cat([self.forward_lstm(hidden.float())[0], backward_states], 2)
