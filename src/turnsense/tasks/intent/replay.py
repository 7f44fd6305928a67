"""A bounded sample of the training dialogues as turn vectors, without their text.

Fine-tuning without the earlier data freezes the encoder and replays these, so that old intents stay.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor, nn

from turnsense.nn.buffers import ResizableBufferModule

MAX_REPLAY_TURN_COUNT = 2500
MAX_REPLAY_DIALOGUE_LENGTH = 24  # turns
OUT_OF_SCOPE_TARGET = -1  # the index of out of scope changes with the vocabulary


class ReplayDialogue(NamedTuple):
    vectors: Tensor  # [turns, hidden_size]
    roles: list[int]
    targets: list[int]  # an intent's index, `OUT_OF_SCOPE_TARGET` or `IGNORED`


class ReplayBuffer(ResizableBufferModule):
    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.vectors: Tensor = nn.Buffer(torch.zeros(0, hidden_size, dtype=torch.float16))
        self.labels: Tensor = nn.Buffer(torch.zeros(0, 3, dtype=torch.long))  # dialogue, role and target

    def read_dialogues(self) -> list[ReplayDialogue]:
        sizes = list(Counter(self.labels[:, 0].tolist()).values())
        return [
            ReplayDialogue(vectors.float(), labels[:, 1].tolist(), labels[:, 2].tolist())
            for vectors, labels in zip(self.vectors.split(sizes), self.labels.cpu().split(sizes), strict=True)
        ]

    def write_dialogues(self, dialogues: Sequence[ReplayDialogue]) -> None:
        self.vectors = torch.cat([self.vectors[:0], *(dialogue.vectors.half() for dialogue in dialogues)])
        labels = [
            (index, role, target)
            for index, dialogue in enumerate(dialogues)
            for role, target in zip(dialogue.roles, dialogue.targets, strict=True)
        ]
        self.labels = torch.tensor(labels, dtype=torch.long).reshape(-1, 3)


def select_replay_indices(targets: Sequence[Sequence[int]]) -> list[int]:
    """Sample dialogues evenly by intent, up to `MAX_REPLAY_TURN_COUNT` turns. `targets` is by dialogue."""
    ranks: dict[int, int] = {}
    counts: defaultdict[int, int] = defaultdict(int)
    for index in Random(0).sample(range(len(targets)), len(targets)):
        if intents := {target for target in targets[index] if target >= OUT_OF_SCOPE_TARGET}:
            ranks[index] = min(counts[intent] for intent in intents)
            for intent in intents:
                counts[intent] += 1
    selected, remaining_turn_count = [], MAX_REPLAY_TURN_COUNT
    for index in sorted(ranks, key=ranks.__getitem__):
        if (remaining_turn_count := remaining_turn_count - len(targets[index])) < 0:
            break
        selected.append(index)
    return selected
