"""A transformer of the BERT family, or a distilled encoder, with several short turns packed into one row."""

import math

import torch
from msgspec import Struct, field
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn import functional

from turnsense.text.tokens import WINDOW_TOKEN_COUNT


class EncoderConfig(Struct, frozen=True):
    vocabulary_size: int = field(name="vocabulary")
    hidden_size: int = field(name="width")
    layer_count: int = field(name="layers")
    head_count: int = field(name="heads")
    intermediate_size: int = field(name="inner")
    epsilon: float
    relative_buckets: int = 0  # MPNet also scores the distance between two tokens
    prompt_ids: tuple[int, ...] = ()  # tokens that the encoder expects before every text, as E5 does
    layer_size: int = 0  # if set, the layers have this width, between two projections from `hidden_size`
    convolution_count: int = 0  # the number of lower layers that are a `ConvolutionLayer`


class Dropout(nn.Module):
    """Draws a random byte for each entry, which on a CPU is five times as fast as torch's own."""

    def __init__(self, probability: float) -> None:
        super().__init__()
        self._threshold = round(256 * probability)

    def forward(self, vectors: Tensor) -> Tensor:
        if not self.training:
            return vectors
        if not vectors.is_cpu:
            return functional.dropout(vectors, self._threshold / 256)
        noise = (
            torch.empty(vectors.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.uint8)
        )
        mask = (noise[: vectors.numel()] >= self._threshold).view(torch.uint8).view(vectors.shape)
        return vectors * mask.to(vectors.dtype).mul_(256 / (256 - self._threshold))


class Attention(nn.Module):
    def __init__(self, head_count: int) -> None:
        super().__init__()
        self.head_count = head_count

    def forward(self, projected: Tensor, bias: Tensor | None) -> Tensor:
        """Map concatenated queries, keys and values [rows, tokens, 3 * size] to [rows, tokens, size]."""
        rows, tokens, hidden_size = projected.shape
        split = projected.reshape(rows, tokens, 3, self.head_count, hidden_size // 3 // self.head_count)
        query, key, value = split.permute(2, 0, 3, 1, 4).contiguous().unbind(0)
        # For rows this short, torch's fused attention is several times slower in bfloat16.
        scores = query * (hidden_size // 3 // self.head_count) ** -0.5 @ key.transpose(2, 3)
        mixed: Tensor = (scores if bias is None else scores + bias.to(scores.dtype)).softmax(3) @ value
        return mixed.transpose(1, 2).reshape(rows, tokens, hidden_size // 3)


class Layer(nn.Module):
    """A post-norm transformer layer. Its attribute names are the tensor keys of stored encoders."""

    def __init__(
        self, hidden_size: int, head_count: int, intermediate_size: int, epsilon: float = 1e-5
    ) -> None:
        super().__init__()
        self.project: nn.Module = nn.Linear(hidden_size, 3 * hidden_size)
        self.attend: nn.Module = Attention(head_count)
        self.mix: nn.Module = nn.Linear(hidden_size, hidden_size)
        self.mixed_norm = nn.LayerNorm(hidden_size, epsilon)
        self.expand: nn.Module = nn.Linear(hidden_size, intermediate_size)
        self.contract: nn.Module = nn.Linear(intermediate_size, hidden_size)
        self.final_norm = nn.LayerNorm(hidden_size, epsilon)
        self.dropout = Dropout(0.1)

    def forward(self, vectors: Tensor, bias: Tensor | None) -> Tensor:
        vectors = self.mixed_norm(vectors + self.dropout(self.mix(self.attend(self.project(vectors), bias))))
        output: Tensor = self.final_norm(
            vectors + self.dropout(self.contract(functional.gelu(self.expand(vectors))))
        )
        return output


class ConvolutionLayer(nn.Module):
    """Combines each token with its two neighbours and with the mean of its text."""

    def __init__(self, hidden_size: int, intermediate_size: int, epsilon: float) -> None:
        super().__init__()
        self.expand: nn.Module = nn.Linear(3 * hidden_size, intermediate_size)
        self.summary: nn.Module = nn.Linear(hidden_size, intermediate_size)
        self.contract: nn.Module = nn.Linear(intermediate_size, hidden_size)
        self.final_norm = nn.LayerNorm(hidden_size, epsilon)

    def forward(self, vectors: Tensor, bias: Tensor | None) -> Tensor:
        """`bias` [rows, 1, tokens, tokens] is 0 within a text and -inf between texts."""
        before, after = vectors[:, :-1], vectors[:, 1:]
        if bias is None:
            means = vectors.mean(1, keepdim=True)
        else:
            is_adjacent = bias[:, 0].diagonal(1, 1, 2)[..., None] == 0
            before, after = before * is_adjacent, after * is_adjacent
            means = bias[:, 0].softmax(2) @ vectors
        padding = vectors[:, :1] * 0
        windows = torch.cat([torch.cat([padding, before], 1), vectors, torch.cat([after, padding], 1)], 2)
        hidden = functional.gelu(self.expand(windows) + self.summary(means))
        output: Tensor = self.final_norm(vectors + self.contract(hidden))
        return output


class WordProjection(nn.Module):
    """Maps a word vector to `layer_size`. It reads no context, so export folds it into the word table."""

    def __init__(self, hidden_size: int, layer_size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(hidden_size, layer_size)
        self.network = nn.Sequential(
            nn.Linear(hidden_size, 4 * layer_size), nn.GELU(), nn.Linear(4 * layer_size, layer_size)
        )

    def forward(self, vectors: Tensor) -> Tensor:
        vectors = functional.layer_norm(vectors, vectors.shape[-1:])
        output: Tensor = self.linear(vectors) + self.network(vectors)
        return output


class Encoder(nn.Module):
    buckets: Tensor

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        # Word vectors stay fixed: few words are seen in training, and they should stay near the unseen ones.
        self.words: nn.Module = nn.Embedding.from_pretrained(
            torch.empty(config.vocabulary_size, config.hidden_size)
        )
        size = config.layer_size or config.hidden_size
        self.word_projection = WordProjection(config.hidden_size, size) if config.layer_size else None
        self.positions = nn.Embedding(WINDOW_TOKEN_COUNT + len(config.prompt_ids), size)
        self.norm = nn.LayerNorm(size, config.epsilon)
        self.dropout = Dropout(0.1)
        self.layers = nn.ModuleList(
            ConvolutionLayer(size, config.intermediate_size, config.epsilon)
            if index < config.convolution_count
            else Layer(size, config.head_count, config.intermediate_size, config.epsilon)
            for index in range(config.layer_count)
        )
        self.output_projection: nn.Module = (
            nn.Linear(size, config.hidden_size) if config.layer_size else nn.Identity()
        )
        self.distances = (
            nn.Embedding(config.relative_buckets, config.head_count) if config.relative_buckets else None
        )
        if config.relative_buckets:
            self.register_buffer(
                "buckets", _compute_distance_buckets(config.relative_buckets), persistent=False
            )

    def freeze_lower_layers(self, trainable_layer_count: int) -> None:
        """Freeze all but the top layers, which saves the backward pass: two thirds of a layer's cost."""
        if trainable_layer_count < len(self.layers):
            self.requires_grad_(False)
            self.layers[len(self.layers) - trainable_layer_count :].requires_grad_(True)

    def reduce_layers(self, layer_count: int) -> None:
        """Keep the lowest layers and the top one, without which similarities lose their pretrained scale."""
        if layer_count < len(self.layers):
            del self.layers[layer_count - 1 : -1]
            self.config = replace(self.config, layer_count=layer_count)

    def encode_rows(self, ids: Tensor) -> Tensor:
        """Encode one text in each row of `ids`, after the prompt. The result has no rows for the prompt."""
        if not (prompt_ids := self.config.prompt_ids):
            return self.forward(ids)
        prompt = torch.tensor(prompt_ids).expand(ids.shape[0], -1)
        vectors = self.forward(torch.cat([ids[:, :1], prompt, ids[:, 1:]], 1))
        return torch.cat([vectors[:, :1], vectors[:, 1 + len(prompt_ids) :]], 1)

    def forward(
        self, ids: Tensor, positions: Tensor | None = None, text_indices: Tensor | None = None
    ) -> Tensor:
        """Map `ids` [rows, tokens] to [rows, tokens, hidden_size], attending within equal `text_indices`."""
        length = ids.shape[1]
        positions = torch.arange(length) if positions is None else positions
        vectors: Tensor = self.dropout(self.norm(self._embed_words(ids) + self.positions(positions)))
        bias = None
        if self.distances is not None:
            bias = self.distances(self.buckets[:length, :length]).permute(2, 0, 1)[None]
        if text_indices is not None:
            is_same_text = (text_indices[:, :, None] == text_indices[:, None, :])[:, None]
            bias = torch.where(is_same_text, 0.0 if bias is None else bias, -math.inf)
        for layer in self.layers:
            vectors = layer(vectors, bias)
        output: Tensor = self.output_projection(vectors)
        return output

    def _embed_words(self, ids: Tensor) -> Tensor:
        if self.word_projection is None:
            vectors: Tensor = self.words(ids)
            return vectors
        distinct_ids, indices = ids.unique(return_inverse=True)
        return functional.embedding(indices, self.word_projection(self.words(distinct_ids)))


def _compute_distance_buckets(count: int) -> Tensor:
    """Return T5's buckets: half for each direction, exact when near, then logarithmic up to 128."""
    offset = torch.arange(WINDOW_TOKEN_COUNT)[None] - torch.arange(WINDOW_TOKEN_COUNT)[:, None]
    half, exact, distance = count // 2, count // 4, offset.abs()
    far = exact + ((distance.clamp(min=1) / exact).log() / math.log(128 / exact) * (half - exact)).long()
    return (offset > 0) * half + torch.where(distance < exact, distance, far.clamp(max=half - 1))
