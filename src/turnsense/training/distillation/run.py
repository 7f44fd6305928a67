"""A distillation run, from a teacher and transcripts to a saved student."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat, takewhile
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch
from msgspec.structs import replace
from torch import Tensor

from turnsense.backend.text_encoder import load_tokenizer
from turnsense.card import FORMAT
from turnsense.chunks import split_into_chunks
from turnsense.config import OptimiserConfig, TrainingConfig
from turnsense.dialogue import Dialogue
from turnsense.nn.device import move_to_cpu, select_device, use_device
from turnsense.nn.encoder import Encoder
from turnsense.nn.packed_batch import encode_fragments
from turnsense.runtime.model import Model
from turnsense.storage.atomic import replace_owned_files
from turnsense.storage.model_directory import WEIGHTS_FILE, list_model_files, write_card
from turnsense.storage.training_digests import DIGESTS_FILE, read_digests, write_digests
from turnsense.training.checkpoint import compute_run_digest, open_checkpoint_directory
from turnsense.training.distillation.agreement import compare_models, describe_disagreement
from turnsense.training.distillation.corpus import (
    InputSegment,
    convert_dialogues,
    estimate_segment_size,
    generate_segments,
    iterate_batches,
)
from turnsense.training.distillation.heads import TrainableHeads, copy_heads
from turnsense.training.distillation.losses import compute_vector_loss
from turnsense.training.distillation.options import DistillationOptions
from turnsense.training.distillation.student import StudentArchitecture, create_student_encoder
from turnsense.training.distillation.transcripts import MIN_TURN_COUNT, sample_transcripts
from turnsense.training.distillation.vector_cache import VectorCache
from turnsense.training.export import write_encoder
from turnsense.training.fine_tuning import BaseModel
from turnsense.training.progress import ProgressReporter
from turnsense.training.trainer import Trainer


class _Phase(NamedTuple):
    name: str  # seeds each step, and is shown as progress
    deadline: float  # a fraction of the time limit
    first_rate: float = 0.0  # the learning rate factor goes linearly from this to `last_rate`
    last_rate: float = 0.0


_ENCODING = _Phase("running the teacher", 0.25)
_VECTORS = _Phase("training the encoder", 0.7, 1.0, 0.4)
_HEADS = _Phase("training the heads", 0.95, 0.4, 0.0)
_HEAD_STEP_FRACTION = 0.15  # such a step takes three times as long
_CORPUS_TOKEN_COUNT = 1_500_000  # the teacher's vectors take about 400 bytes of disk for each
_TRAINING_TOKEN_COUNT, _MAX_EPOCH_COUNT = 4_000_000, 8
_TIMED_SCALE = 3  # a run with a time limit may use this many times the corpus and the epochs
_BATCH_TOKEN_COUNT = 600
_ENCODING_GROUP_SIZE = 16  # texts, which take about as long as one training step
_WARMUP_STEP_COUNT = 30
DEFAULT_OPTIMISER = OptimiserConfig(encoder_learning_rate=3e-3, head_learning_rate=2e-4)
_QUANTISATION_TURN_COUNT = 1000


def distill_model(
    teacher: Model,
    dialogues: Iterable[Dialogue],
    options: DistillationOptions,
    output_directory: Path,
    show_progress: bool,
) -> None:
    with (
        use_device(select_device(options.device), options.seed),
        open_checkpoint_directory(output_directory) as checkpoint_directory,
        ProgressReporter(show_progress) as progress,
    ):
        encoder = create_student_encoder(teacher.path, StudentArchitecture())
        run = DistillationRun(teacher, encoder, dialogues, options, checkpoint_directory, progress)
        run.encode_corpus()
        run.train_student()
        with replace_owned_files(output_directory, list_model_files) as temporary_directory:
            run.save_model(temporary_directory)


class DistillationRun:
    def __init__(
        self,
        teacher: Model,
        encoder: Encoder,
        dialogues: Iterable[Dialogue],
        options: DistillationOptions,
        checkpoint_directory: Path,
        progress: ProgressReporter,
        optimiser: OptimiserConfig = DEFAULT_OPTIMISER,
    ) -> None:
        start_time = time.monotonic()
        self._teacher, self._options, self._progress = teacher, options, progress
        self._encoder, self._tokenizer = encoder, load_tokenizer(teacher.path / "tokenizer.json")
        scale = _TIMED_SCALE if options.minutes else 1
        token_count = scale * _CORPUS_TOKEN_COUNT
        sample = sample_transcripts(dialogues, token_count, options.seed)
        if options.steps:
            step_ratio = options.steps * _BATCH_TOKEN_COUNT / _TRAINING_TOKEN_COUNT
            token_count = min(token_count, math.ceil(step_ratio * _CORPUS_TOKEN_COUNT))
        self._held_out_dialogues = sample.held_out
        self._held_out = convert_dialogues(sample.held_out, teacher.schema)
        self._segments = list(
            generate_segments(
                sample.training,
                teacher.schema,
                teacher.card.intents,
                self._tokenizer,
                token_count,
                options.seed,
            )
        )
        segments = self._held_out + self._segments
        corpus_digest = compute_run_digest(teacher.card.fingerprint, segments)
        self._cache = VectorCache(
            checkpoint_directory / corpus_digest,
            (item.fragment for segment in segments for item in segment),
            encoder.config.hidden_size,
        )
        has_weights = (teacher.path / WEIGHTS_FILE).is_file()
        self._heads = TrainableHeads(BaseModel(teacher.path), encoder, self._cache) if has_weights else None
        config = TrainingConfig(seed=options.seed, optimiser=optimiser)
        run_digest = compute_run_digest(corpus_digest, options, encoder.config, has_weights, config)
        module = self._heads.network if self._heads else encoder
        self._trainer = Trainer(module, config, checkpoint_directory, run_digest, progress)
        self._seconds = options.minutes and max(60 * options.minutes - time.monotonic() + start_time, 1e-3)
        progress.total_seconds = self._seconds

    def encode_corpus(self) -> None:
        """Store the teacher's vectors. With a time limit, drop the segments that it did not reach."""
        trainer, cache = self._trainer, self._cache
        finished_count = trainer.step_counts.get(_ENCODING.name, 0)
        group_count = finished_count + len(cache.list_remaining()) // _ENCODING_GROUP_SIZE
        self._progress.total_step_count = group_count + self._count_steps()
        required = [
            item.fragment
            for segment in next(split_into_chunks(self._segments, len, MIN_TURN_COUNT))
            for item in segment
        ]

        def has_time(_: object) -> bool:
            is_late = self._seconds and trainer.seconds > _ENCODING.deadline * self._seconds
            return not (is_late and all(fragment in cache for fragment in required))

        # As a phase with no loss, this gets the trainer's progress reports and checkpoints.
        groups = cache.encode_remaining(self._teacher.encoder, _ENCODING_GROUP_SIZE)
        steps = chain(repeat(None, finished_count), takewhile(has_time, groups))
        trainer.run_phase(_ENCODING.name, steps, lambda *_: torch.zeros(()), repeat(0.0))
        self._segments = list(
            takewhile(lambda segment: all(item.fragment in cache for item in segment), self._segments)
        )

    def train_student(self) -> None:
        """Train the encoder alone on distinct turns, and then together with the heads."""
        heads, step_count = self._heads, self._count_steps()
        head_step_count = math.ceil(_HEAD_STEP_FRACTION * step_count) if heads else 0
        phase = _VECTORS if heads else _HEADS._replace(name=_VECTORS.name, first_rate=_VECTORS.first_rate)
        turns = {item.fragment: [item] for segment in self._segments for item in segment}
        self._run_phase(phase, step_count - head_step_count, list(turns.values()), self._compute_vector_loss)
        if heads:
            self._run_phase(_HEADS, head_step_count, self._segments, heads.compute_loss)

    def save_model(self, output_directory: Path) -> None:
        teacher, counts = self._teacher, self._trainer.step_counts
        texts = [item.fragment.text for segment in self._segments for item in segment]
        with move_to_cpu(self._encoder):
            write_encoder(self._encoder, self._tokenizer, texts[:_QUANTISATION_TURN_COUNT], output_directory)
        if self._heads:
            self._heads.write_graphs(self._held_out, output_directory)
        else:
            copy_heads(teacher.path, output_directory)
        card = replace(teacher.card, format=FORMAT, base_model=None, dev_scores={}, notes=[])
        card.data = card.data | {"distillation_turns": len(texts)}
        step_count = counts[_VECTORS.name] + counts.get(_HEADS.name, 0)
        card.training = {"seed": self._options.seed, "steps": step_count}
        write_card(card, output_directory)
        card.distillation = compare_models(teacher, Model(output_directory), self._held_out_dialogues)
        card.notes = list(describe_disagreement(card.distillation))
        if self._heads:
            self._heads.write_weights(card.fingerprint, output_directory)
        # The student inherits what its teacher memorised, so `evaluate` reports overlap with that data.
        if (digests := read_digests(teacher.path)) is not None:
            write_digests(digests, output_directory)
        write_card(card, output_directory, (DIGESTS_FILE, WEIGHTS_FILE))

    def _run_phase(
        self,
        phase: _Phase,
        step_count: int,
        segments: Sequence[InputSegment],
        compute_loss: Callable[[Sequence[InputSegment]], Tensor],
    ) -> None:
        batches = iterate_batches(segments, _BATCH_TOKEN_COUNT, Random(self._options.seed))
        rate_factors = self._iterate_rate_factors(phase, step_count)
        self._trainer.run_phase(phase.name, batches, lambda batch, _: compute_loss(batch), rate_factors)

    def _count_steps(self) -> int:
        corpus_size = sum(map(estimate_segment_size, self._segments))
        token_count = min(_MAX_EPOCH_COUNT * corpus_size, _TRAINING_TOKEN_COUNT)
        if self._seconds:
            token_count = _TIMED_SCALE * _MAX_EPOCH_COUNT * corpus_size
        return self._options.steps or 1 + token_count // _BATCH_TOKEN_COUNT

    def _iterate_rate_factors(self, phase: _Phase, step_count: int) -> Iterator[float]:
        """Follow the line of `phase` to `step_count` or to its deadline, whichever is first."""
        trainer = self._trainer
        start = trainer.run_stage_once(f"{phase.name} start", lambda: trainer.seconds)
        duration = max(phase.deadline * self._seconds - start, 1e-3) if self._seconds else math.inf
        for step in range(step_count):
            if (fraction := max(step / step_count, (trainer.seconds - start) / duration)) >= 1 and step:
                return
            factor = phase.first_rate + min(fraction, 1) * (phase.last_rate - phase.first_rate)
            yield factor * min((step + 1) / _WARMUP_STEP_COUNT, 1)

    def _compute_vector_loss(self, segments: Sequence[InputSegment]) -> Tensor:
        fragments = [item.fragment for segment in segments for item in segment]
        # The student underfits, so it trains without dropout.
        packed = encode_fragments(self._encoder.eval(), self._tokenizer, fragments)
        return compute_vector_loss(packed, torch.as_tensor(self._cache.read_vectors(fragments)))
