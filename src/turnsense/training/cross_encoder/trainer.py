"""The cross-encoder's data stream, loss and optimisation loop."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from turnsense.backend.graph import Array
from turnsense.chunks import split_into_chunks
from turnsense.tasks.findings.cross_encoder.network import CrossEncoder
from turnsense.tasks.findings.cross_encoder.windows import WindowBuilder
from turnsense.training.cross_encoder.augmenter import NO_FINDING, LabelledTurn, augment_turns
from turnsense.training.cross_encoder.batches import Batch, Sample, collate_samples, create_samples
from turnsense.training.progress import ProgressReporter

_BUFFERED_BATCH_COUNT = 24  # batches that are shuffled and sorted by length together
_GATE_BATCH_SIZE = 48
_MIN_KEEP_PROBABILITY = 0.08
_ALWAYS_KEPT_LOSS = 0.5
_WARMUP_FRACTION = 0.02
_DECAY_FRACTION = 0.6
_EVIDENCE_LOSS_WEIGHT = 0.2
_GATE_LOSS_WEIGHT = 0.5


class DataSource(NamedTuple):
    draw_dialogue: Callable[[Random], list[LabelledTurn]]
    weight: float  # the fraction of the samples that come from this source
    unlabelled_concepts: Collection[int] = ()


class BatchStream:
    """An endless stream of augmented batches from `sources`."""

    def __init__(
        self, sources: Sequence[DataSource], builder: WindowBuilder, concept_count: int, size: int, seed: int
    ) -> None:
        self._sources, self._builder = sources, builder
        self._concept_count, self._size, self._seed = concept_count, size, seed

    def iterate_batches(self, gate: CrossEncoder | None = None) -> Iterator[Batch]:
        """With `gate`, omit most samples that its recurrent head gets right, and weight the others up.

        The expected gradient is the same, and the encoder runs on about a third of the samples.
        """
        random = Random(self._seed)
        streams = [self._iterate_samples(source, random) for source in self._sources]
        weights = [source.weight for source in self._sources]
        buffer_size = self._size * _BUFFERED_BATCH_COUNT
        samples: list[Sample] = []
        while True:
            while len(samples) < buffer_size:
                drawn = _sort_by_length(map(next, random.choices(streams, weights, k=buffer_size)))
                samples += self._select_samples(drawn, gate, random) if gate else drawn
            samples, buffered = samples[buffer_size:], _sort_by_length(samples[:buffer_size])
            starts = range(0, buffer_size, self._size)
            for start in random.sample(starts, len(starts)):
                yield collate_samples(buffered[start : start + self._size], self._concept_count)

    @torch.no_grad()
    def _select_samples(self, samples: list[Sample], gate: CrossEncoder, random: Random) -> list[Sample]:
        selected = []
        for chunk in split_into_chunks(samples, lambda sample: len(sample.windows), _GATE_BATCH_SIZE):
            batch = collate_samples(chunk, self._concept_count).to(gate.concept_offsets.device)
            odds = _sum_window_odds(gate(batch.inputs, batch.mask, uses_encoder=False).odds, batch)
            for sample, loss in zip(chunk, _compute_finding_losses(odds, batch).tolist(), strict=True):
                probability = min(_MIN_KEEP_PROBABILITY + loss / _ALWAYS_KEPT_LOSS, 1)
                if random.random() < probability:
                    selected.append(sample._replace(weight=1 / probability))
        return random.sample(selected, len(selected))

    def iterate_windows(self) -> Iterator[Array]:
        """Yield unpadded `Window.inputs`, taking from each source in turn."""
        random = Random(self._seed)
        for samples in zip(*(self._iterate_samples(source, random) for source in self._sources), strict=True):
            yield from (sample.windows[0][:, :3] for sample in samples)

    def _iterate_samples(self, source: DataSource, random: Random) -> Iterator[Sample]:
        while True:
            turns = augment_turns(source.draw_dialogue(random), random)
            yield from create_samples(turns, self._builder, random, source.unlabelled_concepts)


def _sort_by_length(samples: Iterable[Sample]) -> list[Sample]:
    return sorted(samples, key=lambda sample: max(map(len, sample.windows)))


def _compute_finding_losses(odds: Tensor, batch: Batch) -> Tensor:
    """Return each sample's negative log probability of a correct outcome for every concept."""
    is_correct = (batch.targets[..., None] >> torch.arange(odds.shape[2], device=odds.device)) & 1
    return (odds.sum(2).log() - ((odds * is_correct).sum(2) + 1e-30).log()).sum(1)


def _sum_window_odds(window_odds: Tensor, batch: Batch) -> Tensor:
    """Return [samples, concepts, outcomes], where outcome 0 is no finding and has the odds 1."""
    odds = window_odds.new_zeros(*batch.targets.shape, window_odds.shape[2])
    return functional.pad(odds.index_add(0, batch.sample_indices, window_odds), (1, 0), value=1.0)


def compute_loss(network: CrossEncoder, batch: Batch, uses_encoder: bool = True) -> Tensor:
    """Return the sum of the finding and evidence losses."""
    window_odds, token_logits = network(batch.inputs, batch.mask, uses_encoder)
    odds = _sum_window_odds(window_odds, batch)
    finding_loss = _compute_finding_losses(odds, batch) @ batch.weights

    # The evidence loss raises the share of a finding's odds that comes from the words that name it.
    is_required = batch.targets[batch.sample_indices] & NO_FINDING == 0
    rows, concepts = is_required.nonzero().unbind(1)
    is_name = batch.named_concepts[rows] == concepts[:, None] + 1
    log_shares = token_logits[rows, :, concepts].log_softmax(1).masked_fill(~is_name, -100).logsumexp(1)
    evidence_loss = -(log_shares * is_name.any(1)) @ batch.weights[batch.sample_indices[rows]]
    loss: Tensor = (finding_loss + _EVIDENCE_LOSS_WEIGHT * evidence_loss) / len(odds)
    return loss


def iterate_progress(step_count: int, reporter: ProgressReporter) -> Iterator[float]:
    """Yield the fraction of the run at each step, and report the step when it is complete."""
    reporter.total_step_count, start_time = step_count, time.monotonic()
    for step in range(step_count):
        yield (step + 0.5) / step_count
        reporter.report_step("training", step + 1, time.monotonic() - start_time)


def train_network(
    network: CrossEncoder,
    batches: Iterable[Batch],
    progress: Iterable[float],
    learning_rate: float,
    uses_encoder: bool = True,
) -> int:
    """Take one step for each item of `progress`, which rises from 0 to 1 and sets the learning rate.

    Without `uses_encoder` only the recurrent head is trained, at about a tenth of the cost. Returns the
    step count.
    """
    device = network.concept_offsets.device
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
    network.train()
    network.encoder.train(device.type != "cpu")  # a CPU run is too short to need dropout
    step_count = 0
    for fraction, cpu_batch in zip(progress, batches, strict=False):
        factor = min(fraction / _WARMUP_FRACTION, 1, (1 - fraction) / _DECAY_FRACTION)
        optimiser.param_groups[0]["lr"] = learning_rate * factor
        batch = cpu_batch.to(device)
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            loss = compute_loss(network, batch, uses_encoder)
            if uses_encoder:
                loss = loss + _GATE_LOSS_WEIGHT * compute_loss(network, batch, uses_encoder=False)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        step_count += 1
    network.eval()
    return step_count
