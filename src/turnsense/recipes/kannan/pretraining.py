"""Sequence-to-sequence pretraining: from a window of turns, decode that window or an adjacent one."""

from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from turnsense.backend.graph import Array
from turnsense.errors import InputError
from turnsense.nn.losses import IGNORED
from turnsense.recipes.kannan.decoder import TokenisedTurn, get_window_ids
from turnsense.recipes.kannan.encoder import WindowEncoder
from turnsense.recipes.recurrent import create_lstm
from turnsense.recipes.sequences import RaggedArray
from turnsense.recipes.vocabulary import SPECIAL_TOKENS

_TARGETS = {"autoencoder": (0,), "next-turn": (1,), "skip-turn": (-1, 1)}  # in windows from the source
_EPOCH_COUNT = 8
_HEAD_TOKEN_COUNT, _FIRST_CLUSTER_END = 256, 1500  # tokens; adaptive softmax cutoffs
_MAX_TARGET_TOKEN_COUNT = 64  # tokens of a target


class WindowPairs:
    """Every window with each of its targets. Windows are numbered by their centres, across dialogues."""

    def __init__(
        self, dialogues: Sequence[list[TokenisedTurn]], size: int, objectives: Sequence[str]
    ) -> None:
        shifts = sorted({size * shift for objective in objectives for shift in _TARGETS[objective]})
        self.windows = RaggedArray(
            get_window_ids(turns, index, size) for turns in dialogues for index in range(len(turns))
        )
        lengths = np.array([len(turns) for turns in dialogues])
        ends = np.repeat(np.cumsum(lengths), lengths)[:, None]
        self._targets = np.arange(len(self.windows))[:, None] + shifts
        self._exists = (self._targets < ends) & (self._targets >= ends - np.repeat(lengths, lengths)[:, None])
        self.sources = np.flatnonzero(self._exists.any(1))
        if not len(self.sources):
            raise InputError(
                f"No dialogue has more than {size} turns, so there is no nearby turn to predict. "
                "Give whole conversations, or the objective autoencoder."
            )

    def sample_targets(self, sources: Array, random: Random) -> Array:
        """Sample one target for each of `sources`, so that a step costs the same with any objective."""
        noise = np.random.default_rng(random.getrandbits(63)).random(self._exists[sources].shape)
        targets: Array = self._targets[sources, (noise + self._exists[sources]).argmax(1)]
        return targets


PairBatch: TypeAlias = tuple[WindowPairs, Array]  # the pairs of an epoch, and some of their sources


class SequencePretraining(nn.Module):
    def __init__(self, encoder: WindowEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        vocabulary, inputs = encoder.tokens.weight.shape
        self._end = vocabulary - 1  # the tokenizer's end token starts and closes a target
        hidden_size = encoder.recurrent.onward.hidden_size
        self.tokens = nn.Embedding(vocabulary, inputs)
        self.bridge = nn.Linear(2 * hidden_size, hidden_size)
        self.recurrent = create_lstm(inputs + hidden_size, hidden_size)
        self.dropout = nn.Dropout(0.1)
        cutoffs = [cutoff for cutoff in (_HEAD_TOKEN_COUNT, _FIRST_CLUSTER_END) if cutoff < vocabulary] or [
            vocabulary - 1
        ]
        self.softmax = nn.AdaptiveLogSoftmaxWithLoss(hidden_size, vocabulary, cutoffs, 1.0, head_bias=True)
        # A narrow network runs on a CPU, where small batches are better.
        self.batch_size = max(hidden_size // 2, 32)

    def compute_default_step_count(self, pairs: WindowPairs) -> int:
        return _EPOCH_COUNT * -(-len(pairs.sources) // self.batch_size)

    def iterate_batches(self, epochs: Iterable[WindowPairs], seed: int) -> Iterator[PairBatch]:
        """Yield every source of each of `epochs` once, in shuffled batches."""
        generator = np.random.default_rng(Random(seed).getrandbits(63))
        for pairs in epochs:
            for sources in pairs.windows.shuffle_into_batches(pairs.sources, self.batch_size, generator):
                yield pairs, sources

    def forward(self, batch: PairBatch, random: Random) -> Tensor:
        pairs, sources = batch
        return self.compute_token_losses(pairs.windows, sources, pairs.sample_targets(sources, random)).mean()

    def compute_token_losses(self, windows: RaggedArray, sources: Array, target_rows: Array) -> Tensor:
        """Return the negative log-likelihood of each token of the windows `target_rows`, given `sources`."""
        targets = functional.pad(
            windows.pad_rows(target_rows, IGNORED, _MAX_TARGET_TOKEN_COUNT), (1, 1), value=IGNORED
        )
        is_end = (targets[:, 1:] == IGNORED) & (targets[:, :-1] != IGNORED)
        decoder_ids = targets[:, :-1].masked_fill(targets[:, :-1] == IGNORED, self._end)
        targets = targets[:, 1:].masked_fill(is_end, self._end)
        # The encoding starts the decoder and is also shown at each step, which little data needs.
        encoding = self.bridge(self.encoder(*windows.get_batch(sources)))
        inputs = torch.cat(
            [self.tokens(decoder_ids), encoding[:, None].expand(-1, decoder_ids.shape[1], -1)], 2
        )
        states = self.recurrent(self.dropout(inputs), (encoding.tanh()[None], encoding[None]))[0]
        is_token = targets != IGNORED
        # Words are in order of frequency, but the special tokens, also frequent, come last.
        ranks = (targets[is_token] + len(SPECIAL_TOKENS)) % self.softmax.n_classes
        losses: Tensor = -self.softmax(self.dropout(states[is_token]), ranks).output
        return losses
