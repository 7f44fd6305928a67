"""The intent head: cosine similarity to a prototype for each intent, plus a term from the context."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from turnsense.dialogue import split_name_words
from turnsense.nn.context import CONTEXT_SIZE
from turnsense.nn.label_embedding import LabelAxes, LabelEmbedding

LOGIT_SCALE = 20.0
_RIDGE_SCALE, _RIDGE_OFFSET = 10.0, 0.3
_RIDGE_TEMPERATURE = 1.5  # the regression correlates with the prototypes, so their sum is overconfident
_RIDGE_PENALTY = 0.05


def compute_rbf_kernel(vectors: Tensor, other_vectors: Tensor) -> Tensor:
    """Return a Gaussian kernel [vectors, other_vectors] on unit vectors."""
    return (3 * (vectors @ other_vectors.T - 1)).exp()


class IntentHead(nn.Module):
    ridge_vectors: Tensor
    ridge_weights: Tensor

    def __init__(self, intents: Sequence[str], hidden_size: int, contextual: bool) -> None:
        super().__init__()
        self._intents = list(intents)
        label_words = {name: split_name_words(name) for name in intents}
        self.prototypes = nn.Parameter(torch.randn(len(intents), hidden_size))
        self.prototype_offsets = LabelEmbedding(label_words, hidden_size, 0.0)
        self.out_of_scope_direction = nn.Parameter(torch.zeros(hidden_size))
        self.out_of_scope_similarity = nn.Parameter(torch.tensor([0.35]))  # below it, no intent fits
        self.context_weights = LabelEmbedding(label_words, CONTEXT_SIZE, 0.01) if contextual else None
        self.gate = nn.Linear(CONTEXT_SIZE, 1)
        self.dropout = nn.Dropout(0.15)
        self.register_buffer("ridge_vectors", torch.zeros(0, hidden_size), persistent=False)
        self.register_buffer("ridge_weights", torch.zeros(0, len(intents)), persistent=False)

    def get_label_axes(self) -> dict[str, LabelAxes]:
        return {"prototypes": [self._intents, None]}

    def fit_kernel_ridge(self, turn_vectors: Tensor, targets: Tensor) -> None:
        """Regress intents on the examples, since one prototype cannot cover dissimilar phrasings."""
        vectors = functional.normalize(turn_vectors, dim=-1)
        kernel = compute_rbf_kernel(vectors, vectors) + _RIDGE_PENALTY * torch.eye(len(vectors))
        one_hot = functional.one_hot(targets, len(self._intents)).float()
        self.ridge_vectors, self.ridge_weights = vectors, torch.linalg.solve(kernel, one_hot).contiguous()

    def score_without_context(self, turn_vectors: Tensor) -> Tensor:
        """Return logits [turns, intents + 1], whose last column is out of scope."""
        vectors = functional.normalize(turn_vectors, dim=-1)
        similarities = (
            vectors @ functional.normalize(self.prototypes + 3 * self.prototype_offsets(), dim=-1).T
        )
        out_of_scope = self.out_of_scope_similarity + vectors @ self.out_of_scope_direction[:, None]
        logits = LOGIT_SCALE * torch.cat([similarities, out_of_scope], 1)
        if self.training or not len(self.ridge_vectors):
            return logits
        regression = compute_rbf_kernel(vectors, self.ridge_vectors) @ self.ridge_weights
        return (
            logits + functional.pad(_RIDGE_SCALE * (regression - _RIDGE_OFFSET), (0, 1))
        ) / _RIDGE_TEMPERATURE

    def forward(self, turn_vectors: Tensor, contexts: Tensor) -> Tensor:
        logits = self.score_without_context(turn_vectors)
        if self.context_weights is None:
            return logits
        # A bare "yes" resembles no prototype, so the context gates the similarities.
        contexts = self.dropout(contexts)
        context_logits = functional.pad(contexts @ self.context_weights().T, (0, 1))
        return torch.sigmoid(self.gate(contexts)) * logits + context_logits
