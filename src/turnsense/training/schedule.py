"""The phases of a run: their order, their length and the mix of data in each."""

from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from itertools import repeat
from math import ceil
from random import Random
from typing import NamedTuple

from torch import Tensor

from turnsense.config import SELF_TRAINING, ScheduleConfig
from turnsense.registry import get_task
from turnsense.tasks.examples import DialogueSegment, estimate_token_count, iterate_batches
from turnsense.tasks.protocols import Task
from turnsense.training.dataset import TrainingDataset
from turnsense.training.feature_cache import CacheKey, echo_batches
from turnsense.training.label_correction import apply_corrections, find_corrections
from turnsense.training.multitask_loss import MultiTaskLoss
from turnsense.training.sources.unlabelled import UnlabelledCorpus
from turnsense.training.teachers.pseudo_labels import PseudoLabelTeacher
from turnsense.training.trainer import Trainer, create_decay_schedule, create_warmup_schedule

_EPOCH_COUNT, _REFERENCE_TOKEN_COUNT = 15, 60_000  # larger data gets fewer epochs
_MIN_EPOCH_COUNT, _MAX_EPOCH_COUNT = 2, 16
_PSEUDO_LABEL_TOKEN_COUNT = 200_000  # trained on, where a frozen encoder supplied most sentence labels
_FINE_TUNING_EPOCH_FRACTION = 0.4
_MIN_BATCH_TOKEN_COUNT = 64  # a batch holds tiny data once, or repeats it up to this size
# Beyond this many epochs, steps train only the heads, on the feature cache.
_ENCODER_EPOCH_COUNT, _MIN_ENCODER_STEP_FRACTION = 8, 0.5
_SMALL_DATA_TRAINABLE_LAYER_COUNT = 4
_CORRECTION_POINT = 0.4  # the fraction of the first phase after which wrong labels are replaced
_VALIDATION_POINT = 0.7  # the fraction of the last phase after which held-out dialogues are trained on too
_SELF_TRAINING_TOKEN_COUNT, _SELF_TRAINING_EPOCH_COUNT, _SELF_TRAINING_RATE_FACTOR = 400_000, 3, 0.6
_LABELLED_BATCH_FRACTION = 0.25  # during self-training


class Phase(StrEnum):
    """The values seed each step, and are shown as progress."""

    TRAINING = "training"
    REFINEMENT = "refining"
    SELF_TRAINING = SELF_TRAINING
    DECAY = "settling"
    FINAL = "finishing"


class _Step(NamedTuple):
    segments: list[DialogueSegment]
    is_labelled: bool = True
    cache_key: CacheKey | None = None


class TrainingSchedule:
    def __init__(
        self, loss: MultiTaskLoss, dataset: TrainingDataset, config: ScheduleConfig, has_base: bool
    ) -> None:
        self._loss, self._dataset, self._config = loss, dataset, config
        modules = loss.network.task_modules
        seeds = [segment for module in modules.values() for segment in module.create_seed_segments()]
        self.segments = dataset.training_segments + seeds
        size = estimate_token_count(self.segments + dataset.held_out_segments)
        has_synthetic = dataset.synthetic_source.is_enabled
        default_batch_size = (
            256 if 0 < size < 25_000 and not has_synthetic else 640 if size > 400_000 else 448
        )
        if not has_synthetic:
            default_batch_size = min(default_batch_size, max(size, _MIN_BATCH_TOKEN_COUNT))
        self._batch_token_count = config.batch_token_count or default_batch_size
        epoch_count = _EPOCH_COUNT * (_REFERENCE_TOKEN_COUNT / max(size, 1)) ** 0.65
        epoch_count, self._peak = min(max(epoch_count, _MIN_EPOCH_COUNT), _MAX_EPOCH_COUNT), 1.0
        is_sentence_level = all(get_task(name).is_sentence_level for name in modules)
        if not dataset.schema.contextual and is_sentence_level:
            # The pretrained encoder nearly separates such labels already, and few examples overfit it.
            epoch_count *= 0.6
            self._peak = min(max(size / 150_000, 0.05) ** 0.5, 1.0)
            if dataset.is_mostly_derived:
                epoch_count = min(epoch_count, max(_PSEUDO_LABEL_TOKEN_COUNT / size, 1))
        scale = _FINE_TUNING_EPOCH_FRACTION if has_base else 1.0
        token_count = size * (scale * epoch_count if config.epoch_count is None else config.epoch_count)
        # Synthetic data matters less as the labelled data grows.
        synthetic_count = has_synthetic * scale * config.synthetic_token_count / (1 + size / 200_000)
        self.synthetic_fraction = synthetic_count / max(synthetic_count + token_count, 1)
        step_counts = [
            Task.min_step_count,
            *(get_task(name).min_step_count for name in modules if not has_base),
        ]
        step_count = round((token_count + synthetic_count) / self._batch_token_count)
        self.step_count = max(step_count, config.min_step_count or max(step_counts))
        if not any(module.needs_gradient_steps for module in modules.values()):
            self.step_count = 0
        self._encoder_step_fraction = 1.0
        if config.encoder_step_fraction and not has_synthetic:  # synthetic dialogues do not repeat
            self._encoder_step_fraction = config.encoder_step_fraction
        elif self.step_count and is_sentence_level:  # span labels lose accuracy with fewer encoder steps
            fraction = _ENCODER_EPOCH_COUNT * size / (self.step_count * self._batch_token_count)
            self._encoder_step_fraction = min(max(fraction, _MIN_ENCODER_STEP_FRACTION), 1.0)
        self.corrected_turn_indices: set[int] = set()
        self._teacher: PseudoLabelTeacher | None = None
        self._corpus: UnlabelledCorpus | None = None

    def count_self_training_steps(self, corpus: UnlabelledCorpus) -> int:
        """Return the most steps at a constant learning rate. The decay takes half as many again."""
        if not self._config.has_self_training:
            return 0
        if (step_count := self._config.get_step_count(SELF_TRAINING)) is not None:
            return step_count
        token_count = _SELF_TRAINING_EPOCH_COUNT * corpus.token_count
        if not self._config.seconds:
            token_count = min(token_count, _SELF_TRAINING_TOKEN_COUNT)
        return token_count // self._batch_token_count

    def run_supervised_training(self, trainer: Trainer, validate: Callable[[], object]) -> None:
        encoder = self._loss.network.backbone.encoder
        if self._encoder_step_fraction < 1 and any(tensor.requires_grad for tensor in encoder.parameters()):
            encoder.freeze_lower_layers(_SMALL_DATA_TRAINABLE_LAYER_COUNT)
        rates = create_decay_schedule(self.step_count, self._peak)
        step = self._run_first_phase(trainer, rates)
        self._run_last_phases(trainer, Phase.REFINEMENT, rates, validate, step)

    def run_self_training(
        self,
        trainer: Trainer,
        corpus: UnlabelledCorpus,
        create_teacher: Callable[[], PseudoLabelTeacher],
        validate: Callable[[], object],
    ) -> None:
        """Train on the labels, pseudo-label `corpus` with that model, and continue on both."""
        rates = create_decay_schedule(self.step_count, self._peak)
        step = self._run_first_phase(trainer, rates)
        self._run_phase(trainer, Phase.REFINEMENT, rates[step:], self.segments, (step, len(rates)))
        self._teacher, self._corpus = create_teacher(), corpus
        peak, deadline = _SELF_TRAINING_RATE_FACTOR * self._peak, None
        if seconds := self._config.seconds:
            deadline = trainer.run_stage_once(
                "deadline", lambda: trainer.seconds + 0.62 * (seconds - trainer.seconds)
            )
        warmup = create_warmup_schedule(self.count_self_training_steps(corpus), peak)
        step_count = self._run_phase(
            trainer, Phase.SELF_TRAINING, warmup, self.segments, deadline_seconds=deadline
        )
        if not step_count:
            self._corpus, peak = None, peak / 3
        self._run_last_phases(
            trainer, Phase.DECAY, create_decay_schedule(max(step_count // 2, 100), peak, 0), validate
        )

    def _run_first_phase(self, trainer: Trainer, rates: list[float]) -> int:
        """Take the first steps of `rates`, correct the labels, and return the step count."""
        step = int(_CORRECTION_POINT * len(rates))
        self._run_phase(trainer, Phase.TRAINING, rates[:step], self.segments, (0, len(rates)))
        self._correct_labels(trainer, Phase.TRAINING)
        return step

    def _correct_labels(self, trainer: Trainer, phase: Phase) -> None:
        network, dataset = self._loss.network, self._dataset
        dialogues = dataset.training_segments + dataset.held_out_segments
        corrections = trainer.run_stage_once(
            f"{phase} corrections", lambda: find_corrections(network, dialogues)
        )
        apply_corrections(network, dialogues, corrections)
        self.corrected_turn_indices.update(index for pairs in corrections.values() for index, _ in pairs)

    def _run_last_phases(
        self,
        trainer: Trainer,
        phase: Phase,
        rates: list[float],
        validate: Callable[[], object],
        first_step: int = 0,
    ) -> None:
        """Validate while the held-out dialogues are unseen, then train on them too."""
        held_out = self._dataset.held_out_segments
        split = int(_VALIDATION_POINT * len(rates)) if held_out else len(rates)
        total = len(rates) if phase is Phase.REFINEMENT else 0
        self._run_phase(trainer, phase, rates[first_step:split], self.segments, (first_step, total))
        self._correct_labels(trainer, phase)
        validate()
        self._run_phase(trainer, Phase.FINAL, rates[split:], self.segments + 2 * held_out, (split, total))

    def _run_phase(
        self,
        trainer: Trainer,
        phase: Phase,
        rates: Iterable[float],
        segments: list[DialogueSegment],
        position: tuple[int, int] = (0, 0),
        deadline_seconds: float | None = None,
    ) -> int:
        random = Random(f"{trainer.seed} {phase}")
        steps = self._mix_batches(random, segments, *position)
        fraction = 1.0 if self._corpus else self._encoder_step_fraction
        if fraction < 1:
            rates = list(rates)
            encoder_step_count = ceil(fraction * len(rates))
            echoed = echo_batches((step.segments for step in steps), len(rates), encoder_step_count, random)
            steps = (_Step(batch, cache_key=cache_key) for batch, cache_key in echoed)
        # The encoder takes fewer and larger steps, so that the sum of its learning rates stays the same.
        return trainer.run_phase(
            phase.value, steps, self._compute_loss, rates, deadline_seconds, 1 / fraction
        )

    def _mix_batches(
        self, random: Random, segments: list[DialogueSegment], step: int, step_count: int
    ) -> Iterator[_Step]:
        """Yield a new batch for each step. Synthetic ones get rarer towards `step_count`."""
        size, encode, mean = (
            self._batch_token_count,
            self._dataset.example_encoder.encode_dialogue,
            self.synthetic_fraction,
        )
        labelled = iterate_batches(repeat(segments), size, random)
        epochs = (list(map(encode, epoch)) for epoch in self._dataset.synthetic_source.iterate_epochs(random))
        synthetic = iterate_batches(epochs, size, random)
        unlabelled = iterate_batches(self._corpus.iterate_epochs(), size, random) if self._corpus else None
        while True:
            step += 1
            fraction = (
                mean + 0.8 * min(mean, 1 - mean) * (1 - 2 * step / step_count) if step_count else 0.5 * mean
            )
            if unlabelled and random.random() >= _LABELLED_BATCH_FRACTION:
                yield _Step(next(unlabelled), is_labelled=False)
            else:
                yield _Step(next(synthetic if not segments or random.random() < fraction else labelled))

    def _compute_loss(self, step: _Step, random: Random) -> Tensor:
        segments = step.segments
        if not step.is_labelled and self._teacher:
            segments = self._teacher.label_segments(segments)
        loss: Tensor = self._loss(segments, random, step.cache_key)
        return loss
