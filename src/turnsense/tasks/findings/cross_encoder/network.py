"""The cross-encoder in torch. Some token of a window names a concept, and that token has a status.

The status does not depend on the concept, so a concept with no labelled example gets one too.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from turnsense.dialogue import STATUSES
from turnsense.nn.encoder import Dropout, Encoder
from turnsense.tasks.findings.cross_encoder.windows import SEGMENT_COUNT, TOPIC_SEGMENT

_MAX_LOGIT = 25.0  # logits are clamped before exp()
_SIMILARITY_SCALE = 20.0
_SIMILARITY_BIAS = -17.0
_WORD_SCALE = 12.0
_RECURRENT_INPUT_SIZE = 128
_STATE_SIZE = 192
_STATE_SCALE = 3.0
_CONCEPT_DROPOUT = 0.05  # trains the case of a user's new concept, whose offset and query are zero


class CrossEncoderOutput(NamedTuple):
    odds: Tensor  # [windows, concepts, statuses], against no finding
    token_logits: Tensor  # [windows, tokens, concepts]: each token's log contribution to a concept's odds


class FeatureEmbedding(nn.Module):
    """Embeds the segment id of each token, and whether the token is part of a synonym."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.segments = nn.Embedding.from_pretrained(torch.zeros(SEGMENT_COUNT, size), freeze=False)
        self.matches = nn.Embedding.from_pretrained(torch.zeros(2, size), freeze=False)

    def forward(self, inputs: Tensor) -> Tensor:
        vectors: Tensor = self.segments(inputs[..., 1]) + self.matches((inputs[..., 2] > 0).long())
        return vectors


class WindowEncoder(Encoder):
    """An `Encoder` whose input is `Window.inputs`, not token ids alone."""

    def __init__(self, pretrained: Encoder) -> None:
        super().__init__(pretrained.config)
        self.load_state_dict(pretrained.state_dict())
        self.features = FeatureEmbedding(self.config.hidden_size)

    def forward(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:  # type: ignore[override]
        """[windows, tokens, 3] -> [windows, tokens, hidden_size]. `mask` is false on padding."""
        length = inputs.shape[1]
        positions = self.positions(torch.arange(length, device=inputs.device))
        vectors: Tensor = self.dropout(
            self.norm(self.words(inputs[..., 0]) + positions + self.features(inputs))
        )
        bias = None if mask is None else torch.where(mask, 0.0, -math.inf)[:, None, None]
        if self.distances is not None:
            distances = self.distances(self.buckets[:length, :length]).permute(2, 0, 1)[None]
            bias = distances if bias is None else distances + bias
        for layer in self.layers:
            vectors = layer(vectors, bias)
        return vectors


class RecurrentHead(nn.Module):
    """A bidirectional LSTM over word embeddings, which learns the scope of a denial sooner than attention."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.word_projection = nn.Linear(hidden_size, _RECURRENT_INPUT_SIZE)
        self.encoder_projection = nn.Linear(hidden_size, _RECURRENT_INPUT_SIZE, bias=False)
        self.segments = nn.Embedding(SEGMENT_COUNT, _RECURRENT_INPUT_SIZE)
        self.matches = nn.Embedding(5, _RECURRENT_INPUT_SIZE)
        self.lstm = nn.LSTM(_RECURRENT_INPUT_SIZE, _STATE_SIZE // 2, 2, batch_first=True, bidirectional=True)
        self.dropout = Dropout(0.1)
        self.status = _create_status_head(_STATE_SIZE)
        nn.init.zeros_(self.encoder_projection.weight)
        nn.init.normal_(self.segments.weight, std=0.5)
        nn.init.normal_(self.matches.weight, std=0.5)

    def forward(self, word_vectors: Tensor, inputs: Tensor, encoder_vectors: Tensor | None) -> Tensor:
        """Return a state for each token."""
        segments, concepts = inputs[..., 1], inputs[..., 2]
        # A mention in a question gives way to one in the answer, so each is told of the other.
        is_same = concepts[:, :, None] == concepts[:, None]
        is_in_other_turn = (is_same & (segments[:, :, None] != segments[:, None])).long()
        repeats = is_in_other_turn.triu().amax(2) + 2 * is_in_other_turn.tril().amax(2)
        vectors = self.word_projection(word_vectors) + self.segments(segments)
        vectors = vectors + self.matches((concepts > 0).long() * (1 + repeats))
        if encoder_vectors is not None:
            vectors = vectors + self.encoder_projection(encoder_vectors)
        states: Tensor = _STATE_SCALE * self.lstm(self.dropout(vectors))[0]
        return states


class CrossEncoder(nn.Module):
    """Combines the logits of a recurrent head and a transformer. The head alone serves as a cheap gate."""

    def __init__(self, pretrained: Encoder, concept_embeddings: Tensor) -> None:
        """`concept_embeddings` has a row from `pretrained` for each concept. Training adds offsets."""
        super().__init__()
        hidden_size = pretrained.config.hidden_size
        self.encoder: Encoder = WindowEncoder(pretrained)
        self.head = RecurrentHead(hidden_size)
        self.concept_embeddings = nn.Buffer(concept_embeddings)
        self.concept_offsets = nn.Parameter(torch.zeros_like(concept_embeddings))
        self.concept_queries = nn.Parameter(torch.zeros(len(concept_embeddings), _STATE_SIZE))
        self.naming_projection = nn.Linear(hidden_size, hidden_size)
        self.status = _create_status_head(hidden_size)
        nn.init.eye_(self.naming_projection.weight)

    def forward(
        self, inputs: Tensor, mask: Tensor | None = None, uses_encoder: bool = True
    ) -> CrossEncoderOutput:
        encoder_vectors = self.encoder(inputs, mask).float() if uses_encoder else None
        with torch.autocast(inputs.device.type, enabled=False):
            naming_logits, status_logits = self._score_tokens(inputs, encoder_vectors)
            is_text = inputs[..., 1] != TOPIC_SEGMENT  # also false on padding
            status_odds = status_logits.clamp(-_MAX_LOGIT, _MAX_LOGIT).exp() * is_text[..., None]
            return CrossEncoderOutput(
                naming_logits.clamp(-_MAX_LOGIT, _MAX_LOGIT).exp().transpose(1, 2) @ status_odds,
                naming_logits + (status_odds.sum(2, keepdim=True) + 1e-30).log(),
            )

    def _score_tokens(self, inputs: Tensor, encoder_vectors: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return each token's logits for the concepts that it names, and for the statuses."""
        is_match = inputs[..., 2:] == torch.arange(1, len(self.concept_offsets) + 1, device=inputs.device)
        is_kept = torch.rand_like(self.concept_offsets[:, :1]) > _CONCEPT_DROPOUT if self.training else 1
        word_vectors = functional.normalize(self.encoder.words(inputs[..., 0]), dim=2)
        states = self.head(_WORD_SCALE * word_vectors, inputs, encoder_vectors)
        status_logits, match_weights = self.head.status(states).split([len(STATUSES), 1], 2)
        naming_logits = states @ (self.concept_queries * is_kept).T + (7 + match_weights) * is_match - 11
        naming_logits = naming_logits + _WORD_SCALE * word_vectors @ self.concept_embeddings.T
        if encoder_vectors is None:
            return naming_logits, status_logits
        queries = functional.normalize(self.concept_embeddings + self.concept_offsets * is_kept, dim=1)
        similarities = functional.normalize(self.naming_projection(encoder_vectors), dim=2) @ queries.T
        encoder_status_logits, match_weights = self.status(encoder_vectors).split([len(STATUSES), 1], 2)
        encoder_logits = _SIMILARITY_SCALE * similarities + _SIMILARITY_BIAS + (3 + match_weights) * is_match
        return (naming_logits + encoder_logits) / 2, status_logits + encoder_status_logits / 2


def _create_status_head(size: int) -> nn.Module:
    """The last output is the weight of a synonym match at that token."""
    return nn.Sequential(nn.Linear(size, size), nn.GELU(), nn.Linear(size, len(STATUSES) + 1))
