"""An int8 copy of the encoder, for export only.

Scales are fixed here, from sample turns. ONNX Runtime's dynamic quantisation takes them from the batch,
which would make a turn's result depend on its neighbours.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from turnsense.nn.encoder import Encoder, Layer

_STRENGTHS = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_HEADROOM = 1.1
_OUTLIER_COUNT = (
    16  # channels after the activation that stay in float; they would cause half of all the error
)


@torch.no_grad()
def quantise_encoder(encoder: Encoder, sample_ids: Sequence[list[int]]) -> Encoder:
    """Return an int8 copy of `encoder`. `sample_ids` has the token ids of typical turns."""
    words: Tensor = encoder.words.get_parameter("weight")
    if encoder.word_projection:
        words = encoder.word_projection(words)
    replacements: dict[int, nn.Module] = {id(encoder.words): _Int8Embedding(words)}
    outlier_counts = {}
    for layer in encoder.layers:
        if isinstance(layer, Layer):
            replacements[id(layer.attend)] = _FusedAttention(encoder.config.head_count)
            outlier_counts[layer.contract] = _OUTLIER_COUNT
    for linear, inputs in _collect_statistics(encoder, sample_ids).items():
        replacements[id(linear)] = _Int8Linear(linear, inputs, outlier_counts.get(linear, 0))
    quantised = copy.deepcopy(encoder, replacements)
    quantised.word_projection = None
    return quantised.eval()


class _ActivationStatistics:
    """The range, sum and sum of squares of each input channel of a linear layer."""

    def __init__(self, linear: nn.Linear) -> None:
        self.low, self.high, self.sum, self.squares = torch.zeros(4, linear.in_features)
        self.count = 0

    def update_statistics(self, _: nn.Module, inputs: tuple[Tensor]) -> None:
        rows = inputs[0].flatten(0, 1)
        self.low, self.high = self.low.minimum(rows.amin(0)), self.high.maximum(rows.amax(0))
        self.sum, self.squares = self.sum + rows.sum(0), self.squares + rows.square().sum(0)
        self.count += len(rows)


def _collect_statistics(
    encoder: Encoder, sample_ids: Sequence[list[int]]
) -> dict[nn.Linear, _ActivationStatistics]:
    modules = (*encoder.layers.modules(), encoder.output_projection)
    linears = [module for module in modules if isinstance(module, nn.Linear)]
    inputs = {linear: _ActivationStatistics(linear) for linear in linears}
    hooks = [linear.register_forward_pre_hook(inputs[linear].update_statistics) for linear in linears]
    for length in sorted({len(ids) for ids in sample_ids}):
        encoder.encode_rows(torch.tensor([ids for ids in sample_ids if len(ids) == length]))
    for hook in hooks:
        hook.remove()
    return inputs


class _Int8Embedding(nn.Module):
    def __init__(self, words: Tensor) -> None:
        super().__init__()
        self.scales = nn.Buffer(words.abs().amax(1, keepdim=True).clamp(min=1e-8) / 127)
        self.words = nn.Buffer((words / self.scales).round().to(torch.int8))

    def forward(self, ids: Tensor) -> Tensor:
        return self.words[ids].float() * self.scales[ids]


class _Int8Linear(nn.Module):
    """A few channels are far larger than the rest, so part of their range moves into the weights.

    This is SmoothQuant, with its strength chosen for each layer by the expected rounding error.
    """

    @torch.no_grad()
    def __init__(self, linear: nn.Linear, inputs: _ActivationStatistics, outlier_count: int) -> None:
        super().__init__()
        mean = inputs.sum / inputs.count
        variance = inputs.squares / inputs.count - mean.square()
        magnitude = torch.maximum(-inputs.low, inputs.high)
        magnitude = magnitude.clamp(
            min=magnitude.median()
        )  # a channel that was small in the sample may be larger later
        self.exact = nn.Buffer(magnitude.topk(outlier_count).indices)
        self.exact_weights = nn.Buffer(linear.weight.T[self.exact])
        is_quantised = torch.ones_like(magnitude).index_fill(0, self.exact, 0)
        candidates = []
        for strength in _STRENGTHS:
            smoothing = magnitude**strength / linear.weight.abs().amax(0).clamp(min=1e-5) ** (1 - strength)
            minimum = _HEADROOM * (is_quantised * inputs.low / smoothing).min()
            step = (_HEADROOM * (is_quantised * inputs.high / smoothing).max() - minimum) / 255
            weights = (linear.weight * smoothing * is_quantised).T
            # Without VNNI, x86 adds two neighbouring products in 16 bits. This keeps that from saturating.
            pairs = (weights[0::2] + weights[1::2]).abs()
            scales = torch.maximum(weights.abs().amax(0), pairs.amax(0)).clamp(min=1e-8) / 127
            error = (
                step**2 * weights.square().sum()
                + scales.square().sum() * (is_quantised * variance / smoothing**2).sum()
            )
            candidates.append((float(error), smoothing, minimum, step, weights, scales))
        _, smoothing, minimum, step, weights, scales = min(candidates, key=lambda candidate: candidate[0])
        integers = (weights / scales).round()
        self.gain = nn.Buffer(is_quantised / smoothing)
        self.step = nn.Buffer(step)
        self.zero = nn.Buffer((-minimum / step).round().to(torch.uint8))
        self.weights = nn.Buffer(integers.to(torch.int8).contiguous())
        self.scales = nn.Buffer(scales)
        self.bias = nn.Buffer(linear.bias + (mean / smoothing) @ (weights - integers * scales))

    def forward(self, vectors: Tensor) -> Any:
        parts = self.step, self.zero, self.weights, self.scales, self.bias
        product = _Int8MatMul.apply(vectors * self.gain, *parts)  # type: ignore[no-untyped-call]
        return (
            product + vectors.index_select(2, self.exact) @ self.exact_weights if len(self.exact) else product
        )


class _FusedAttention(nn.Module):
    def __init__(self, head_count: int) -> None:
        super().__init__()
        self.head_count = head_count

    def forward(self, projected: Tensor, bias: Tensor | None) -> Any:
        parts = projected.split(int(projected.shape[-1]) // 3, -1)
        return _MultiHeadAttention.apply(self.head_count, *parts, *([] if bias is None else [bias]))  # type: ignore[no-untyped-call]


# These two stand for ONNX Runtime's own operators. Tracing only needs `forward` to give the right shape.


class _Int8MatMul(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, vectors: Tensor, *parts: Tensor) -> Tensor:
        return vectors[..., :1] + parts[-1]

    @staticmethod
    def symbolic(graph: Any, vectors: Any, step: Any, zero: Any, weights: Any, scales: Any, bias: Any) -> Any:
        integers = graph.op("QuantizeLinear", vectors, step, zero)
        weight_zero_point = graph.op("Constant", value_t=torch.tensor(0, dtype=torch.int8))
        product = graph.op(
            "com.microsoft::MatMulIntegerToFloat",
            integers,
            weights,
            step,
            scales,
            zero,
            weight_zero_point,
            bias,
        )
        return product.setType(vectors.type().with_sizes([None, None, bias.type().sizes()[0]]))


class _MultiHeadAttention(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, head_count: int, query: Tensor, *others: Tensor) -> Tensor:
        return query.clone()

    @staticmethod
    def symbolic(graph: Any, head_count: int, query: Any, key: Any, value: Any, *bias: Any) -> Any:
        if bias:
            absent = graph.op("prim::Constant").setType(torch._C.OptionalType.ofTensor())
            bias = absent, absent, *bias
        mixed = graph.op(
            "com.microsoft::MultiHeadAttention", query, key, value, *bias, num_heads_i=head_count
        )
        return mixed.setType(query.type())
