"""Heads from a window's encoding to its label: no finding, or a concept with a status."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from turnsense.dialogue import STATUSES
from turnsense.recipes.kannan.decoder import NO_FINDING
from turnsense.recipes.recurrent import create_lstm

_NO, _YES, _START, _FIRST_CONCEPT = range(4)  # the decoder's tokens


class SequenceDecoder(nn.Module):
    """Writes "no", or "yes", a concept and a status. Each position has an output layer of its own tokens."""

    def __init__(self, hidden_size: int, concept_count: int, beam: int) -> None:
        super().__init__()
        self._beam = min(beam, concept_count)
        self.bridge = nn.Linear(2 * hidden_size, hidden_size)
        self.tokens = nn.Embedding(_FIRST_CONCEPT + concept_count, hidden_size // 2)
        self.recurrent = create_lstm(hidden_size // 2, hidden_size)
        self.presence, self.concept = nn.Linear(hidden_size, 2), nn.Linear(hidden_size, concept_count)
        self.status = nn.Linear(hidden_size, len(STATUSES))

    def compute_loss(self, encodings: Tensor, labels: Tensor) -> Tensor:
        has_finding, finding_labels = labels != NO_FINDING, (labels - 1).clamp(min=0)
        concepts, statuses = finding_labels // len(STATUSES), finding_labels % len(STATUSES)
        states = self._compute_states(encodings, concepts[:, None])[0]
        finding_loss = functional.cross_entropy(self.concept(states[:, 1]), concepts, reduction="none")
        finding_loss = finding_loss + functional.cross_entropy(
            self.status(states[:, 2]), statuses, reduction="none"
        )
        return (
            functional.cross_entropy(self.presence(states[:, 0]), has_finding.long())
            + (finding_loss * has_finding).mean()
        )

    def forward(self, encodings: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's most probable label under beam search, and its probability."""
        states, memory = self._compute_states(encodings, torch.zeros_like(encodings[:, :0]).long())
        has_finding = self.presence(states[:, 0]).softmax(1)
        probabilities, concepts = (has_finding[:, _YES:] * self.concept(states[:, 1]).softmax(1)).topk(
            self._beam
        )
        if self._beam == 1:  # a beam of one has room for only the likelier of "yes" and "no"
            probabilities = probabilities * (has_finding[:, _YES:] > has_finding[:, :_YES])
            has_finding = has_finding * (has_finding[:, _YES:] <= has_finding[:, :_YES])
        status_logits = [
            self.status(
                self.recurrent(self.tokens(_FIRST_CONCEPT + concepts[:, index : index + 1]), memory)[0]
            )
            for index in range(self._beam)
        ]
        probabilities = (probabilities[:, :, None] * torch.cat(status_logits, 1).softmax(2)).flatten(1)
        labels = (1 + concepts[:, :, None] * len(STATUSES) + torch.arange(len(STATUSES))).flatten(1)
        probability, best = torch.cat([has_finding[:, :_YES], probabilities], 1).max(1)
        return functional.pad(labels, (1, 0), value=NO_FINDING).gather(1, best[:, None])[:, 0], probability

    def _compute_states(self, encodings: Tensor, concepts: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Return the LSTM states after the start token, "yes", and `concepts` [rows, 1 or 0]."""
        memory = self.bridge(encodings)[None]
        start_tokens = torch.tensor([[_START, _YES]]).expand(encodings.shape[0], -1)
        inputs = self.tokens(torch.cat([start_tokens, _FIRST_CONCEPT + concepts], 1))
        states, final_state = self.recurrent(inputs, (memory.tanh(), memory))
        return states, final_state


class FeedForwardDecoder(nn.Module):
    """Picks the whole label as one token."""

    def __init__(self, hidden_size: int, concept_count: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2 * hidden_size, hidden_size),
            nn.ReLU(),
            nn.Linear(hidden_size, 1 + concept_count * len(STATUSES)),
        )

    def compute_loss(self, encodings: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(self.layers(encodings), labels)

    def forward(self, encodings: Tensor) -> tuple[Tensor, Tensor]:
        probability, labels = self.layers(encodings).softmax(1).max(1)
        return labels, probability
