"""Lists of integers in one array, read as padded batches of similar length."""

from collections.abc import Iterable, Iterator
from itertools import chain
from random import Random

import numpy as np
import torch
from torch import Tensor

from turnsense.backend.graph import Array

_SORT_POOL_SIZE = 16  # batches that are sorted together: more would pad less, and shuffle less


class RaggedArray:
    def __init__(self, lists: Iterable[list[int]]) -> None:
        lists = list(lists)
        self.lengths = np.array([len(numbers) for numbers in lists], np.int64)
        self._starts = np.cumsum(self.lengths) - self.lengths
        self._flat = np.fromiter(chain.from_iterable(lists), np.int32)

    def __len__(self) -> int:
        return len(self.lengths)

    def pad_rows(self, rows: Array, fill: int = 0, max_length: int | None = None) -> Tensor:
        """Return [rows, longest length], truncated to `max_length`."""
        indices = np.arange(self.lengths[rows].max())[:max_length]
        numbers = self._flat.take(self._starts[rows, None] + indices, mode="clip")
        return torch.as_tensor(np.where(indices < self.lengths[rows, None], numbers, fill).astype(np.int64))

    def get_batch(self, rows: Array) -> tuple[Tensor, Tensor]:
        """Return the padded `rows` and their lengths."""
        return self.pad_rows(rows), torch.as_tensor(self.lengths[rows])

    def iterate_by_length(self, size: int) -> Iterator[Array]:
        """Yield every row once, in batches of `size`."""
        return _split_rows(np.argsort(self.lengths, kind="stable"), size)

    def iterate_shuffled(self, size: int, random: Random) -> Iterator[Array]:
        """Yield shuffled batches of `size` rows, for unlimited epochs."""
        generator = np.random.default_rng(random.getrandbits(63))
        while len(self):
            yield from self.shuffle_into_batches(np.arange(len(self)), size, generator)

    def shuffle_into_batches(self, rows: Array, size: int, generator: np.random.Generator) -> list[Array]:
        """Return each of `rows` once, in shuffled batches of `size` rows of similar length."""
        batches = [
            batch
            for pool in _split_rows(generator.permutation(rows), size * _SORT_POOL_SIZE)
            for batch in _split_rows(pool[np.argsort(self.lengths[pool], kind="stable")], size)
        ]
        return [batches[index] for index in generator.permutation(len(batches))]


def _split_rows(rows: Array, size: int) -> Iterator[Array]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
