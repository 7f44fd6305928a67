"""Run the encoder on turns of mixed lengths with almost no padding."""

from collections.abc import Sequence
from itertools import accumulate
from math import sqrt
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from turnsense.nn.device import create_autocast_context
from turnsense.nn.encoder import Encoder
from turnsense.text.tokens import Tokens, insert_prefix, split_into_windows, tokenise_prefix, tokenise_texts
from turnsense.text.transcript import Fragment

_EMBEDDING_BATCH_SIZE = 64


class PackedBatch(NamedTuple):
    """Concatenated turns."""

    turns: list[Tokens]
    offsets: list[int]  # the index of each turn's first token, then the token count
    tokens: Tensor  # [3, tokens]: ids, shapes and turn indices
    vectors: Tensor  # [tokens, hidden_size]
    is_masked: Tensor  # [tokens]: whether the encoder read the mask token instead


def encode_fragments(
    encoder: Encoder, tokenizer: Tokenizer, fragments: Sequence[Fragment], mask_probability: float = 0.0
) -> PackedBatch:
    turns = tokenise_texts(tokenizer, [fragment.text for fragment in fragments])
    prompt_ids = list(encoder.config.prompt_ids)
    inputs: list[list[int]] = []
    turn_locations: list[tuple[int, int]] = []  # for each token of `turns`: its input, and its index there
    for turn, fragment in zip(turns, fragments, strict=True):
        prefix_ids = tokenise_prefix(tokenizer, fragment.prefix)
        locations = []
        for ids, kept in split_into_windows(insert_prefix(turn.ids, prefix_ids)):
            indices = range(kept.start, kept.stop)
            locations += [(len(inputs), index and index + len(prompt_ids)) for index in indices]
            inputs.append(insert_prefix(ids, prompt_ids))
        turn_locations += [locations[0], *locations[1 + len(prefix_ids) :]]
    grid, starts = _pack_rows(inputs)
    grid_ids, positions, text_indices = grid.unbind(2)
    grid_indices = torch.tensor([starts[input_index] + index for input_index, index in turn_locations])
    offsets, tokens = _concatenate_tokens(turns)
    is_masked = (torch.rand(len(grid_indices)) < mask_probability) & (tokens[1] > 0)
    mask_id = tokenizer.token_to_id("[MASK]") or tokenizer.token_to_id("<mask>") or 0
    grid_ids = grid_ids.flatten().index_fill(0, grid_indices[is_masked], mask_id).view_as(positions)
    with create_autocast_context():
        vectors = encoder(grid_ids, positions, text_indices).flatten(0, 1).index_select(0, grid_indices)
    return PackedBatch(turns, offsets, tokens, vectors.float(), is_masked)


def restore_packed_batch(tokenizer: Tokenizer, fragments: Sequence[Fragment], vectors: Tensor) -> PackedBatch:
    """Rebuild a batch from the `vectors` that `encode_fragments` returned. No token is marked as masked."""
    turns = tokenise_texts(tokenizer, [fragment.text for fragment in fragments])
    return PackedBatch(
        turns, *_concatenate_tokens(turns), vectors, torch.zeros(len(vectors), dtype=torch.bool)
    )


def _concatenate_tokens(turns: Sequence[Tokens]) -> tuple[list[int], Tensor]:
    """Return the `offsets` and `tokens` of a `PackedBatch`."""
    rows = [
        (token_id, shape, turn_index)
        for turn_index, turn in enumerate(turns)
        for token_id, shape in zip(turn.ids, turn.shapes, strict=True)
    ]
    return list(accumulate((len(turn.ids) for turn in turns), initial=0)), torch.tensor(rows).T


def _pack_rows(inputs: Sequence[list[int]]) -> tuple[Tensor, list[int]]:
    """Pack first-fit into [rows, length, 3] of id, position and input index. Also return each flat start."""
    length = -(-max(32, *map(len, inputs)) // 16) * 16  # few distinct shapes, so that kernels are reused
    rows: list[list[tuple[int, int, int]]] = []
    starts = [0] * len(inputs)
    for input_index, ids in sorted(enumerate(inputs), key=lambda item: -len(item[1])):
        row = next((index for index, row in enumerate(rows) if len(row) + len(ids) <= length), len(rows))
        rows += [[]] * (row == len(rows))
        starts[input_index] = row * length + len(rows[row])
        rows[row] += [(token_id, position, input_index) for position, token_id in enumerate(ids)]
    return torch.tensor([row + [(0, 0, -1)] * (length - len(row)) for row in rows]), starts


@torch.no_grad()
def embed_texts(encoder: Encoder, tokenizer: Tokenizer, texts: Sequence[str]) -> Tensor:
    """Return unit vectors [texts, hidden_size]."""
    encoder.eval()
    parts = [torch.zeros(0, encoder.config.hidden_size)]
    for start in range(0, len(texts), _EMBEDDING_BATCH_SIZE):
        fragments = [Fragment(text) for text in texts[start : start + _EMBEDDING_BATCH_SIZE]]
        packed = encode_fragments(encoder, tokenizer, fragments)
        sums = torch.zeros(len(fragments), encoder.config.hidden_size)
        parts.append(sums.index_add(0, packed.tokens[2], packed.vectors))
    return functional.normalize(torch.cat(parts), dim=1)


def embed_centroids(encoder: Encoder, tokenizer: Tokenizer, groups: Sequence[Sequence[str]]) -> Tensor:
    """Return the mean embedding of up to 24 texts of each group, scaled to unit variance."""
    groups = [group[:24] for group in groups]
    vectors = embed_texts(encoder, tokenizer, [text for group in groups for text in group])
    means = [part.mean(0) for part in vectors.split([len(group) for group in groups])]
    return functional.normalize(torch.stack(means)) * sqrt(vectors.shape[1])
