"""Label vectors with a component for each word of the label's name."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import torch
from torch import Tensor, nn

# For each dimension of a tensor, the label at each index, or None if the dimension is not over labels.
LabelAxes: TypeAlias = list[list[str] | None]


class LabelEmbedding(nn.Module):
    """Shares parameters between labels: what `hotel.check_in_date` learns also helps `flight.return_date`."""

    word_mask: Tensor

    def __init__(
        self, label_words: Mapping[str, Sequence[str]], columns: int | list[str], scale: float = 0.05
    ) -> None:
        """`columns` is the vector size, or the label of each column. `scale` is the initial deviation."""
        super().__init__()
        words = list(dict.fromkeys(word for name in label_words.values() for word in name))
        word_indices = {word: index for index, word in enumerate(words)}
        word_mask = torch.zeros(len(label_words), len(words))
        for row, name in enumerate(label_words.values()):
            word_mask[row, [word_indices[word] for word in name]] = 1.0
        size, column_labels = (columns, None) if isinstance(columns, int) else (len(columns), columns)
        self.register_buffer("word_mask", word_mask, persistent=False)
        self.label_vectors = nn.Parameter(torch.randn(len(label_words), size) * scale)
        self.word_vectors = nn.Parameter(torch.randn(len(words), size) * scale)
        self._axes = {
            "label_vectors": [list(label_words), column_labels],
            "word_vectors": [words, column_labels],
        }

    def get_label_axes(self) -> dict[str, LabelAxes]:
        return self._axes

    def forward(self) -> Tensor:
        return self.label_vectors + self.word_mask @ self.word_vectors
