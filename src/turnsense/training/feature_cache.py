"""Data echoing (Choi et al. 2019): the heads train again on the encoder's output for recent batches.

The heads start from random weights and need more steps than the pretrained encoder, which is nine tenths
of the cost of a step.
"""

from collections.abc import Iterable, Iterator
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor

from turnsense.nn.buffers import ResizableBufferModule
from turnsense.tasks.examples import DialogueSegment

_CAPACITY = 64  # batches


class CacheKey(NamedTuple):
    entry_index: int  # in `FeatureCache`
    augmentation_seed: int  # reproduces the text that the entry encodes
    is_stored: bool  # false in the step that runs the encoder


class FeatureCache(ResizableBufferModule):
    """The token vectors of recent batches. They are buffers, so that a checkpoint includes them."""

    def __init__(self) -> None:
        super().__init__()
        for index in range(_CAPACITY):
            self.write_vectors(index, torch.zeros(0))

    def write_vectors(self, index: int, vectors: Tensor) -> None:
        self.register_buffer(f"vectors_{index}", vectors.detach().half())

    def read_vectors(self, index: int) -> Tensor:
        return self.get_buffer(f"vectors_{index}").float()


def echo_batches(
    batches: Iterable[list[DialogueSegment]], step_count: int, encoder_step_count: int, random: Random
) -> Iterator[tuple[list[DialogueSegment], CacheKey]]:
    """Yield a batch for each of `step_count` steps: `encoder_step_count` of `batches`, and their repeats.

    A repeat follows its original after a random delay, and before its cache entry is overwritten.
    """
    max_delay = min(_CAPACITY, encoder_step_count / 4)
    positions = [(float(index), index) for index in range(encoder_step_count)]
    for repeat_index in range(step_count - encoder_step_count):
        index = repeat_index * encoder_step_count // (step_count - encoder_step_count)
        positions.append((index + max_delay * random.random(), index))
    source, next_index = iter(batches), 0
    entries: dict[int, tuple[list[DialogueSegment], int]] = {}
    for _, index in sorted(positions):
        is_stored = index < next_index
        if not is_stored:
            entries[index % _CAPACITY] = next(source), random.getrandbits(63)
            next_index += 1
        segments, seed = entries[index % _CAPACITY]
        yield segments, CacheKey(index % _CAPACITY, seed, is_stored)
