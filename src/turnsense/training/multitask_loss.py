"""One supervised step: augment a batch, run the network, and sum the tasks' losses."""

from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor, nn

from turnsense.config import AugmentationConfig
from turnsense.nn.context import CONTEXT_SIZE
from turnsense.nn.losses import IGNORED, compute_mean_loss
from turnsense.registry import get_task
from turnsense.tasks.examples import DialogueSegment, get_target_names
from turnsense.tasks.module import Batch
from turnsense.tasks.protocols import Task
from turnsense.training.augment import augment_text
from turnsense.training.feature_cache import CacheKey, FeatureCache
from turnsense.training.network import MultiTaskNetwork

_STORED_CONTEXT_COUNT = 32
_ROLE_LOSS_WEIGHT = 0.2


class MultiTaskLoss(nn.Module):
    """A segment may start from an earlier one's context, so that a change of subject needs no boundary."""

    def __init__(self, network: MultiTaskNetwork, config: AugmentationConfig) -> None:
        super().__init__()
        self.network, self._config = network, config
        self.stored_contexts: Tensor = nn.Buffer(torch.zeros(_STORED_CONTEXT_COUNT, CONTEXT_SIZE))
        self.feature_cache = FeatureCache()

    def forward(
        self, segments: Sequence[DialogueSegment], random: Random, cache_key: CacheKey | None = None
    ) -> Tensor:
        """With `cache_key`, the encoder's output is written to the feature cache, or read from it."""
        modules = self.network.task_modules.values()
        augmented = self._augment_batch(
            segments, Random(cache_key.augmentation_seed) if cache_key else random
        )
        batch = self.network.run_batch(
            augmented,
            self._config.mask_probability,
            [random.random() < _get_join_probability(segment) for segment in augmented],
            lambda is_joined: self.stored_contexts[random.randrange(_STORED_CONTEXT_COUNT)] * is_joined,
            self.feature_cache.read_vectors(cache_key.entry_index)
            if cache_key and cache_key.is_stored
            else None,
        )
        if cache_key and not cache_key.is_stored:
            self.feature_cache.write_vectors(cache_key.entry_index, batch.packed.vectors)
        batch.data_count = len(segments)
        losses = [module.inputs.config.loss_weight * module.compute_loss(batch, random) for module in modules]
        rows = [
            rows[-1] if random.random() < 0.7 else random.choice(rows)
            for rows in batch.sequences[: len(segments)]
        ]
        contexts = torch.cat([batch.features.contexts.detach()[rows], self.stored_contexts])
        self.stored_contexts = contexts[:_STORED_CONTEXT_COUNT]
        return sum(losses, self._compute_role_loss(batch))

    def _augment_batch(self, segments: Sequence[DialogueSegment], random: Random) -> list[DialogueSegment]:
        modules = self.network.task_modules.values()
        negatives = [segment for module in modules for segment in module.sample_negatives(segments, random)]
        return [self._augment_segment(segment, random) for segment in (*segments, *negatives)]

    def _augment_segment(self, segment: DialogueSegment, random: Random) -> DialogueSegment:
        for module in self.network.task_modules.values():
            segment = module.augment_segment(segment, random)
        return augment_text(segment, self._config, random)

    def _compute_role_loss(self, batch: Batch) -> Tensor:
        if (role_count := len(self.network.role_names)) == 1:
            return torch.zeros(())
        examples = batch.examples[: batch.sequences[batch.data_count - 1].stop]
        targets = [example.role if example.role < role_count else IGNORED for example in examples]
        logits = self.network.role_classifier(batch.features.turn_vectors[: len(examples)])
        return _ROLE_LOSS_WEIGHT * compute_mean_loss(logits, targets)


def _get_join_probability(segment: DialogueSegment) -> float:
    return min(
        (get_task(name).join_probability for name in get_target_names(segment)), default=Task.join_probability
    )
