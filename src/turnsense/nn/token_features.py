"""Token features for the heads that label spans."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from turnsense.nn.backbone import BackboneOutput
from turnsense.nn.context import CONTEXT_SIZE
from turnsense.nn.encoder import Dropout
from turnsense.text.tokens import SHAPE_COUNT

TOKEN_FEATURE_SIZE = 192


class TokenFeatures(nn.Module):
    """Combines each token's vector with its shape, its two neighbours and its turn's context."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.token = nn.Linear(hidden_size, TOKEN_FEATURE_SIZE)
        self.shape = nn.Embedding(SHAPE_COUNT, TOKEN_FEATURE_SIZE)
        self.context = nn.Linear(CONTEXT_SIZE, TOKEN_FEATURE_SIZE)
        self.convolution = nn.Linear(3 * TOKEN_FEATURE_SIZE, TOKEN_FEATURE_SIZE)
        self.norm = nn.LayerNorm(TOKEN_FEATURE_SIZE)
        self.dropout = Dropout(0.1)
        nn.init.normal_(self.shape.weight, std=0.2)

    def forward(self, features: BackboneOutput) -> Tensor:
        """Return [tokens, TOKEN_FEATURE_SIZE]."""
        shapes = features.token_shapes
        contexts = self.context(features.contexts).index_select(0, features.turn_indices)
        hidden = functional.gelu(
            self.token(self.dropout(features.token_vectors)) + self.shape(shapes) + contexts
        )
        # Special tokens are zeroed, so that nothing leaks between adjacent turns.
        padded = functional.pad(hidden * (shapes > 0)[:, None], (0, 0, 1, 1))
        convolved = functional.gelu(self.convolution(torch.cat([padded[:-2], hidden, padded[2:]], 1)))
        output: Tensor = self.dropout(self.norm(hidden + convolved))
        return output
