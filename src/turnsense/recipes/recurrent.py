"""The bidirectional LSTM that both papers read words with."""

import torch
from torch import Tensor, nn


def create_lstm(input_size: int, hidden_size: int) -> nn.LSTM:
    """Return an LSTM whose forget gates have a bias of 1, as in TensorFlow."""
    layer = nn.LSTM(input_size, hidden_size, batch_first=True)
    nn.init.ones_(layer.get_parameter("bias_hh_l0")[hidden_size : 2 * hidden_size])
    return layer


class BiLSTM(nn.Module):
    """Two one-way LSTMs, whose attribute names are stored keys. Unlike packed sequences, they export."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.onward, self.backward = (
            create_lstm(input_size, hidden_size),
            create_lstm(input_size, hidden_size),
        )

    def forward(self, vectors: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """[rows, tokens, inputs] -> states [rows, tokens, 2 * width], and final ones [rows, 2 * width]."""
        reversed_indices = (lengths[:, None] - 1 - torch.arange(vectors.shape[1])).clamp(min=0)
        onward = self.onward(vectors)[0]
        backward = _gather_positions(
            self.backward(_gather_positions(vectors, reversed_indices))[0], reversed_indices
        )
        final = torch.cat([_gather_positions(onward, reversed_indices[:, :1])[:, 0], backward[:, 0]], 1)
        return torch.cat([onward, backward], 2), final


def get_token_mask(ids: Tensor, lengths: Tensor) -> Tensor:
    """Return [rows, tokens], false on padding."""
    return torch.arange(ids.shape[1]) < lengths[:, None]


def _gather_positions(vectors: Tensor, indices: Tensor) -> Tensor:
    return vectors.gather(1, indices[:, :, None].expand(-1, -1, vectors.shape[2]))
